/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* The parts of congestion control, and ECN between two engines. The fabric
 * suite judges how the controller shares a link. */

#include "fixture.h"

#include <ucs_ext/rdg/path/cc_ops.h>
#include <ucs_ext/rdg/path/one_way.h>
#include <ucs_ext/rdg/path/rx_window.h>

#include <cmath>

class rdg_congestion : public sim_test {
protected:
    /* 4 MB from a to b. Returns how many packets left as ECN-capable. */
    unsigned transfer(const std::function<bool(sim_packet &)> &on_ect = nullptr)
    {
        unsigned count = 0;

        net.filter = [&](sim_packet &packet) {
            count += (packet.ecn == RDG_ECN_ECT0);
            return (packet.ecn != RDG_ECN_ECT0) || !on_ect || on_ect(packet);
        };
        net.connect(a, b).send(64 * KIB, 64);
        EXPECT_TRUE(finish(50 * RDG_MSEC));
        net.filter = nullptr;
        return count;
    }
};


TEST_F(rdg_congestion, marks_cut_the_rate_before_the_queue_overflows)
{
    a.tx_gbps         = 40;
    b.link.queue      = 200;
    b.link.mark_above = 4;

    EXPECT_GT(transfer(), 2000u);
    net.run(RDG_MSEC); /* The last report is still on its way. */
    EXPECT_GT(b.counter(RDG_COUNTER_RX_MARKS), 0u);
    EXPECT_EQ(b.counter(RDG_COUNTER_RX_MARKS), a.counter(RDG_COUNTER_TX_MARKS));
    EXPECT_GT(a.counter(RDG_COUNTER_CUTS_ECN), 0u);
    EXPECT_EQ(0u, net.overflowed);
}

TEST_F(rdg_congestion, ecn_ends_where_the_bits_are_cleared)
{
    EXPECT_LT(transfer([](sim_packet &packet) {
                  packet.ecn = RDG_ECN_NOT_ECT;
                  return true;
              }),
              100u);
    EXPECT_EQ(1u, a.counter(RDG_COUNTER_ECN_FAILURES));
}

TEST_F(rdg_congestion, ecn_ends_where_its_packets_are_dropped)
{
    EXPECT_LT(transfer([](sim_packet &) { return false; }), 200u);
    EXPECT_EQ(1u, a.counter(RDG_COUNTER_ECN_FAILURES));
    EXPECT_TRUE(a.reduced_mtus.empty());

    /* An idle connection remembers it. */
    net.run(RDG_SEC);
    EXPECT_EQ(0u, transfer());
}

TEST_F(rdg_congestion, ecn_needs_both_ends)
{
    b.config.features = RDG_FEATURE_REPORTS;
    restart(b);
    EXPECT_EQ(0u, transfer());
}

TEST_F(rdg_congestion, the_controller_stays_finite_whatever_it_is_told)
{
    const rdg_cc_ops_t &ops = rdg_cc_fabric;
    const auto any         = [this] { return net.random(1 << net.random(31)); };
    rdg_cc_memory_t memory = {};
    rdg_cc_t cc;

    for (int i = 0; i < 200000; ++i) {
        const rdg_time_t sent        = net.now - any();
        const rdg_cc_signal_t signal = {
                sent,
                any(),
                net.chance(0.9),
                net.chance(0.1) ? unsigned(any()) : 0,
                {net.chance(0.3) ? float(any()) / 1e6f : 0, net.chance(0.1),
                 net.chance(0.1)}};
        const rdg_cc_ack_t ack   = {unsigned(1 + any()), sent, net.now - sent,
                                    net.now, net.chance(0.8)};
        const rdg_cc_loss_t loss = {unsigned(1 + net.random(65000)), 65000,
                                    sent, net.now};

        if (i % 2000 == 0) {
            ops.start(&cc, &memory, 1472, 65487);
        }
        if (net.chance(0.2)) {
            ops.on_lost(&cc, &loss);
        } else if (net.chance(0.02)) {
            ops.on_spurious(&cc);
        } else if (net.chance(0.5)) {
            ops.on_signal(&cc, &signal);
        } else {
            ops.on_acked(&cc, &ack);
        }

        ops.stop(&cc, &memory);
        net.now += any();
        ASSERT_TRUE(std::isfinite(cc.limits.rate) && (cc.limits.rate >= 0))
                << i;
        ASSERT_TRUE((cc.model.window > 0) && (cc.limits.in_flight < 128 * MIB))
                << i;
    }
}

TEST_F(rdg_congestion, waits_on_the_way_back_are_taken_out)
{
    /* The peer's clock is far off, and gains or loses 100 parts in a million.
     */
    for (double drift : {1e-4, -1e-4}) {
        const uint64_t offset = net.random();
        rdg_one_way_t filter  = {};

        for (uint64_t i = 0; i < 100000; ++i) {
            const rdg_time_t sent  = RDG_SEC + (i * 100 * RDG_USEC);
            const rdg_time_t there = (10 * RDG_USEC) + net.random(RDG_MSEC);
            const rdg_time_t wait  = (i % 50 == 0) ? 0 : net.random(RDG_MSEC);
            const uint32_t arrival = offset +
                                     uint64_t((sent + there) * (1 + drift));

            ASSERT_NEAR(
                    there + 1000,
                    rdg_one_way_filter(&filter, sent, arrival, there + wait),
                    1200);
        }
    }
}

TEST_F(rdg_congestion, the_buffer_is_shared_among_those_with_a_backlog)
{
    rdg_rx_sender_t senders[200] = {};
    rdg_rx_window_t window;

    rdg_rx_window_init(&window, 100);
    for (unsigned count : {4, 200, 1}) {
        net.now += RDG_SEC;
        for (unsigned i = 0; i < 2 * count; ++i) {
            rdg_rx_window_on_backlog(&window, &senders[i % count], 1000, 1,
                                     net.now);
        }
        EXPECT_EQ(std::max(100 / count, 1u), window.share);
    }
}

TEST_F(rdg_congestion, the_mean_rate_leaves_out_senders_that_pause)
{
    rdg_rx_sender_t senders[3] = {};
    rdg_rx_window_t window;

    rdg_rx_window_init(&window, 100);
    for (int i = 0; i < 2000; ++i, net.now += 10 * RDG_USEC) {
        rdg_rx_window_on_backlog(&window, &senders[0], 1000, 1, net.now);
        rdg_rx_window_on_backlog(&window, &senders[1], 3000, 1, net.now);
        rdg_rx_window_on_backlog(&window, &senders[2], 9000, 1, net.now);
        if (i % 100 == 50) {
            rdg_rx_window_on_pause(&window, &senders[2]);
        }
    }
    EXPECT_NEAR(0.2, window.crowd.mean_rate, 0.002);
}

TEST_F(rdg_congestion, the_receive_window_follows_the_buffer)
{
    rdg_rx_sender_t sender = {};
    rdg_rx_window_t window;
    const auto receive = [&](unsigned packets, float fill, unsigned dropped) {
        for (unsigned i = 0; i < packets; ++i) {
            rdg_rx_window_on_backlog(&window, &sender, 1000, window.share,
                                     ++net.now);
        }
        rdg_rx_window_on_buffer(&window, fill, dropped);
        return window.share;
    };

    rdg_rx_window_init(&window, 100);
    EXPECT_EQ(100u, receive(80, 0.6, 0));
    EXPECT_EQ(110u, receive(80, 0.1, 0));
    EXPECT_EQ(80u, receive(80, 1, 30));
    EXPECT_EQ(80u, receive(1000, 0.1, 0));
    EXPECT_EQ(90u, receive(1000, 0.1, 0));
}


/* The first ack comes after a second, and a loss then ends slow start. */
TEST(rdg_first_rounds, a_peer_that_starts_late_leaves_no_low_rate_behind)
{
    const rdg_time_t start = RDG_SEC, now = start + RDG_SEC;
    const rdg_cc_memory_t memory = {};
    const rdg_cc_ack_t late      = {1000, start, RDG_SEC, now, true};
    const rdg_cc_loss_t loss     = {1000, 30000, start, now};
    const rdg_cc_ack_t prompt    = {1000, now, RDG_MSEC, now + RDG_MSEC, true};
    rdg_cc_t cc;

    rdg_cc_fabric.start(&cc, &memory, 1000, 64000);
    rdg_cc_fabric.on_acked(&cc, &late);
    ASSERT_EQ(RDG_CC_CUT_LOSS, rdg_cc_fabric.on_lost(&cc, &loss));
    rdg_cc_fabric.on_acked(&cc, &prompt);
    EXPECT_GT(cc.limits.rate * RDG_MSEC, 1000);
}

/* An outage has left a tiny window and a large debt. Afterwards one packet in
 * @a interval is damaged. Returns the window after at most 20 s. */
static float window_after_outage(bool policed, int interval)
{
    const rdg_cc_memory_t memory = {};
    rdg_time_t now               = RDG_SEC;
    rdg_cc_t cc;

    rdg_cc_fabric.start(&cc, &memory, 1000, 64000);
    cc.model.slow_start = false;
    cc.model.policed    = policed;
    cc.model.window = cc.model.peak = 100;
    cc.losses.policed_window        = 10;
    cc.losses.quiet_rounds          = 0;
    cc.losses.debt                  = policed ? 0 : 2e6;

    for (int i = 1; (now < 21 * RDG_SEC) && (cc.model.window < 1000); ++i) {
        const rdg_time_t back        = now + RDG_MSEC;
        const rdg_cc_signal_t signal = {now, RDG_MSEC, true};
        const rdg_cc_ack_t ack       = {1000, now, RDG_MSEC, back, true};
        const rdg_cc_loss_t loss     = {1000, 1000, now, back};

        if (i % interval == 0) {
            rdg_cc_fabric.on_lost(&cc, &loss);
        } else {
            rdg_cc_fabric.on_signal(&cc, &signal);
            rdg_cc_fabric.on_acked(&cc, &ack);
        }
        now += rdg_time_t(1000 / cc.limits.rate);
    }
    return cc.model.window;
}

TEST(rdg_outage, that_has_passed_for_a_policer_is_found_out_under_damage)
{
    for (int interval : {100, 200}) {
        EXPECT_GE(window_after_outage(true, interval), 1000) << interval;
    }
}

TEST(rdg_outage, leaves_no_debt_that_takes_minutes_to_pay)
{
    EXPECT_GE(window_after_outage(false, 1000000), 1000);
}

TEST(rdg_host_delay, is_no_queue_and_does_not_lower_the_base)
{
    const rdg_cc_memory_t memory = {};
    rdg_cc_signal_t signal       = {RDG_SEC, 10 * RDG_USEC, true};
    rdg_cc_t cc;

    rdg_cc_fabric.start(&cc, &memory, 1000, 64000);
    rdg_cc_fabric.on_signal(&cc, &signal);
    signal.host_delay = 30 * RDG_USEC;
    for (const unsigned usec : {35, 35, 60, 60}) {
        signal.rtt = usec * RDG_USEC;
        rdg_cc_fabric.on_signal(&cc, &signal);
        EXPECT_EQ(10.0f * RDG_USEC, cc.delay.base);
        EXPECT_LE(cc.delay.queue, (usec == 35) ? 0 : (20.0f * RDG_USEC));
    }
    EXPECT_EQ(20.0f * RDG_USEC, cc.delay.queue);
}


class rdg_crowding : public sim_test {};

/* Both send at once, so each ack can ride only on the next message. */
TEST_F(rdg_crowding, ranks_that_wait_for_cores_send_no_lone_acks_or_probes)
{
    sim_ep &forth = established(a, b), &back = established(b, a);
    const auto overhead = [this] {
        return a.counter(RDG_COUNTER_TX_ACKS) +
               a.counter(RDG_COUNTER_TX_PROBES) + a.resent();
    };

    rdg_engine_set_crowding(a.engine, 8);
    rdg_engine_set_crowding(b.engine, 8);
    const uint64_t before = overhead();

    for (int i = 0; i < 100; ++i) {
        forth.send(100);
        back.send(100);
        net.run(3 * RDG_MSEC);
    }
    EXPECT_LT(overhead() - before, 5u);

    set_loss(0.2);
    forth.send(100, 100);
    EXPECT_TRUE(finish(RDG_SEC));
}
