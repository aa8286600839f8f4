/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* Networks and peers that misbehave. */

#include "fixture.h"
#include "sim_fabric.h"

class rdg_faults : public sim_test {
protected:
    /* It must come at the timeout, counted from now. */
    void expect_timeout(const sim_ep &ep, rdg_fault_t fault);
    void set_max_packet(sim_node &node, unsigned size);
};


void rdg_faults::expect_timeout(const sim_ep &ep, rdg_fault_t fault)
{
    EXPECT_FALSE(wait_failure(ep, a.config.timeout - RDG_SEC));
    EXPECT_TRUE(wait_failure(ep, 2 * RDG_SEC));
    EXPECT_EQ(fault, ep.fault);
}

void rdg_faults::set_max_packet(sim_node &node, unsigned size)
{
    node.config.max_packet = size;
    restart(node);
}

TEST_F(rdg_faults, an_outage_shorter_than_the_timeout_at_any_point)
{
    for (unsigned passed = 0; passed < 30; ++passed) {
        const rdg_time_t end = net.now + (29 * RDG_SEC);

        net.filter = [=, count = 0u](sim_packet &) mutable {
            return (count++ < passed) || (net.now > end);
        };
        net.connect(a, b).send(10000, 3);
        ASSERT_TRUE(wait(net.eps.back()->flush(), 30 * RDG_SEC)) << passed;
        ASSERT_TRUE(finish(0));
        expect_clean_close();
    }
}

TEST_F(rdg_faults, heavy_loss_duplication_and_reordering)
{
    const rdg_time_t start = net.now;
    sim_link link;

    link.loss = link.duplication = link.reordering = 0.3;
    set_links(link);
    net.connect(a, b).send(8 * KIB, 200);
    net.connect(b, a).send(100, 5000);
    ASSERT_TRUE(finish(20 * RDG_SEC));
    report("2 MB at 30%% of each: %.2f s", double(net.now - start) / RDG_SEC);
    EXPECT_TRUE(a.reduced_mtus.empty());
    expect_clean_close();
}

TEST_F(rdg_faults, a_receiver_that_computes_past_the_timeout)
{
    b.set_mode(sim_mode::COMPUTING);
    net.connect(a, b).send(8 * KIB, 500);
    net.run(300 * RDG_SEC);
    b.set_mode(sim_mode::POLLING);
    EXPECT_TRUE(finish(20 * RDG_MSEC));
}

TEST_F(rdg_faults, a_receiver_whose_memory_is_full_past_the_timeout)
{
    sim_node &c = net.add();

    b.config.max_rx_memory = 100 * KIB;
    restart(b);

    sim_ep &first = established(a, b), &second = established(c, b);
    b.set_mode(sim_mode::COMPUTING);
    first.send(8 * KIB, 100);
    net.run(RDG_SEC);
    second.send(8 * KIB, 100);
    net.run(300 * RDG_SEC);
    EXPECT_LT(rdg_engine_memory(b.engine), 200 * KIB);
    EXPECT_GT(b.counter(RDG_COUNTER_DROP_MEMORY), 0u);
    EXPECT_EQ(c.config.max_packet, c.peer().packet_size);

    b.set_mode(sim_mode::POLLING);
    EXPECT_TRUE(finish(RDG_SEC));
}

TEST_F(rdg_faults, a_receiver_with_no_room_for_gaps_on_a_narrow_lossy_path)
{
    b.config.max_rx_memory = 1;
    restart(b);
    b.link.mtu = 1400;
    set_loss(0.1);
    net.connect(a, b).send(8 * KIB, 100);
    EXPECT_TRUE(finish(10 * RDG_SEC));
}

TEST_F(rdg_faults, a_gap_of_one_peer_does_not_keep_out_the_others)
{
    sim_node &c = net.add();

    b.config.max_rx_memory = 10 * KIB;
    restart(b);

    sim_ep &stuck = established(a, b), &other = established(c, b);
    net.filter = [&, count = 0](sim_packet &packet) mutable {
        return (packet.from != &a) || (++count > 1 && count < 20);
    };
    stuck.send(30000);
    net.run(RDG_MSEC);
    other.send(30000, 10);
    EXPECT_TRUE(wait(other.flush(), 5 * RDG_MSEC));
}

TEST_F(rdg_faults, the_whole_job_stops_past_the_timeout_at_any_point)
{
    for (rdg_time_t delay = 0; delay < 60 * RDG_USEC; delay += 3 * RDG_USEC) {
        sim_ep &ep = net.connect(a, b);

        set_loss(0.2);
        ep.send(30000, 3);
        net.run(delay);
        a.set_mode(sim_mode::STOPPED);
        b.set_mode(sim_mode::STOPPED);
        net.run(1000 * RDG_SEC);
        (net.chance(0.5) ? a : b).set_mode(sim_mode::POLLING);
        net.run(5 * RDG_SEC);
        a.set_mode(sim_mode::POLLING);
        b.set_mode(sim_mode::POLLING);
        ASSERT_TRUE(finish(10 * RDG_SEC)) << delay;
        expect_clean_close();
    }
}

TEST_F(rdg_faults, idleness_is_no_fault)
{
    sim_ep &ep = established(a, b);

    set_loss(0.1);
    net.run(3600 * RDG_SEC);
    ep.send(8);
    EXPECT_TRUE(finish(RDG_SEC));
    EXPECT_EQ(1u, rdg_engine_num_peers(b.engine));
}

TEST_F(rdg_faults, an_idle_connection_outlives_an_outage_of_any_length)
{
    for (bool released : {false, true}) {
        if (released && !use_release(b)) {
            GTEST_SKIP() << sim_release_problem();
        }

        sim_region region(b, 8);
        sim_ep &ep     = established(a, b);
        uint64_t count = 0;

        for (unsigned seconds : {5, 15, 35, 45, 60, 3600}) {
            /* The sender is back at work before the outage has ended. */
            set_loss(1);
            net.run(seconds * RDG_SEC);
            ep.post(region.at(0), RDG_ATOMIC_ADD, 8, 1);
            sim_comp &fetched = ep.fetch(region.at(0), RDG_ATOMIC_ADD, 8, 0);
            sim_comp &flushed = ep.flush(), &checked = ep.check();
            ep.send_zcopy(60000);
            net.run(10 * RDG_SEC);
            set_loss(0.1);

            ASSERT_TRUE(finish(10 * RDG_SEC)) << seconds;
            EXPECT_EQ(++count, fetched.value);
            EXPECT_EQ(UCS_OK, flushed.status);
            EXPECT_EQ(UCS_OK, checked.status);
            ASSERT_EQ(RDG_FAULT_NONE, ep.fault) << seconds;
            net.run(RDG_SEC);
        }
        EXPECT_EQ(0u, a.counter(RDG_COUNTER_PEERS_FAILED));
        expect_clean_close();
    }
}

/* The peer has the shorter timeout, so it forgets us while we still wait. */
TEST_F(rdg_faults, a_connection_with_a_read_under_way_does_not_open_afresh)
{
    a.config.timeout = 180 * RDG_SEC;
    restart(a);

    sim_region region(b, 16);
    sim_ep &ep = established(a, b);

    std::copy_n(pattern(0, 16).begin(), 16, region.bytes.begin());
    net.filter = [](sim_packet &packet) {
        return type_of(packet) != RDG_TYPE_REPLY;
    };
    sim_comp &first = ep.get(region.at(0), pattern(0, 8));
    net.run(50 * RDG_MSEC);
    net.filter = nullptr;
    set_loss(1);
    net.run(50 * RDG_SEC);
    set_loss(0);
    ep.get(region.at(8), pattern(8, 8));
    EXPECT_TRUE(wait_failure(ep, 200 * RDG_SEC));
    EXPECT_TRUE(UCS_STATUS_IS_ERR(first.status));
}

TEST_F(rdg_faults,
       a_connection_that_stopped_within_a_message_does_not_open_afresh)
{
    a.config.timeout = 180 * RDG_SEC;
    restart(a);

    sim_ep &ep = established(a, b);

    b.set_mode(sim_mode::COMPUTING);
    ep.send(60001, 40);
    net.run(RDG_SEC);
    set_loss(1);
    b.set_mode(sim_mode::POLLING);
    net.run(50 * RDG_SEC);
    set_loss(0);
    EXPECT_TRUE(wait_failure(ep, 200 * RDG_SEC));
    EXPECT_EQ(RDG_AM_CREDIT / 60005, ep.delivered - 1);
}

TEST_F(rdg_faults, a_process_that_was_stopped_asks_whether_it_is_still_known)
{
    sim_ep &ep = established(a, b);

    ep.send(8);
    a.set_mode(sim_mode::STOPPED);
    net.run(100 * RDG_SEC);
    a.set_mode(sim_mode::POLLING);
    net.run(RDG_SEC);
    ep.send(8);
    EXPECT_TRUE(finish(RDG_SEC));
}

TEST_F(rdg_faults, a_shutdown_waits_for_a_device_that_is_full)
{
    sim_ep &ep = established(a, b);

    b.tx_refusal = 0.99;
    b.shut_down();
    ep.send(8);
    EXPECT_TRUE(wait_failure(ep, RDG_MSEC));
    EXPECT_EQ(RDG_FAULT_CLOSED, ep.fault);
}

TEST_F(rdg_faults, a_peer_that_forgot_us_may_connect_while_we_resume)
{
    for (int i = 0; i < 30; ++i) {
        sim_ep &ep = established(a, b);

        /* Its offers to close arrive, and our answers do not. */
        b.link.loss = 1;
        net.run(60 * RDG_SEC);
        set_loss(0.2);
        ep.send(3000, 3);
        net.run(net.random(30 * RDG_USEC));
        net.connect(b, a).send(3000, 3);
        ASSERT_TRUE(finish(10 * RDG_SEC));
        set_loss(0);
        expect_clean_close();
    }
}

TEST_F(rdg_faults, a_peer_that_dropped_our_messages_does_not_let_us_resume)
{
    sim_ep &ep = established(a, b);

    b.set_mode(sim_mode::COMPUTING);
    ep.send(30000);
    ASSERT_TRUE(wait(ep.flush()));
    set_loss(1);
    sim_heap::fails = [] { return true; };
    b.set_mode(sim_mode::POLLING);
    net.run(60 * RDG_SEC);
    sim_heap::fails = nullptr;
    set_loss(0);
    ep.send(8);
    EXPECT_TRUE(wait_failure(ep, 31 * RDG_SEC));
}

TEST_F(rdg_faults, a_reply_from_a_handler_grants_only_credit_that_is_honoured)
{
    sim_ep &ep = established(a, b), &back = established(b, a);

    /* Each round takes 64 messages from the backlog, and then is slow. */
    b.set_mode(sim_mode::COMPUTING);
    ep.send(100, 40000);
    net.run(RDG_SEC);
    ep.on_message = [&] { back.send(8); };
    for (int i = 0; i < 20; ++i) {
        b.set_mode(sim_mode::POLLING);
        net.run(1);
        b.set_mode(sim_mode::COMPUTING);
        net.run(40 * RDG_SEC);
    }

    b.set_mode(sim_mode::POLLING);
    EXPECT_TRUE(finish(RDG_SEC));
    EXPECT_EQ(RDG_FAULT_NONE, ep.fault);
    EXPECT_EQ(0u, b.counter(RDG_COUNTER_DROP_STALE));
}

TEST_F(rdg_faults, blocked_from_the_start)
{
    sim_ep &ep = net.connect(a, b);

    b.link.loss    = 1;
    sim_comp &sent = ep.send_zcopy(60000);
    expect_timeout(ep, RDG_FAULT_NEVER_HEARD);
    EXPECT_EQ(UCS_ERR_ENDPOINT_TIMEOUT, sent.status);
    EXPECT_LT(a.counter(RDG_COUNTER_TX_PACKETS), 300u);
    ep.send(8);
    EXPECT_EQ(UCS_ERR_ENDPOINT_TIMEOUT, ep.error);
    expect_clean_close();
}

TEST_F(rdg_faults, blocked_one_way_in_mid_run)
{
    sim_ep &out = established(a, b), &in = established(b, a);

    b.link.loss = 1;
    out.send(8);
    net.run(RDG_SEC / 2);
    in.send(8);
    expect_timeout(out, RDG_FAULT_ONE_WAY);
    EXPECT_TRUE(wait_failure(in, 2 * RDG_SEC));
    EXPECT_EQ(RDG_FAULT_SILENT, in.fault);
}

TEST_F(rdg_faults, steady_sending_does_not_put_the_timeout_off)
{
    for (rdg_time_t pause : {20 * RDG_USEC, 100 * RDG_MSEC}) {
        sim_ep &ep             = established(a, b);
        const rdg_time_t start = net.now;

        set_loss(1);
        while (!wait_failure(ep, ep.is_blocked() ? (RDG_SEC / 10) : pause) &&
               (net.now < start + (60 * RDG_SEC))) {
            ep.send(100);
        }

        EXPECT_EQ(RDG_FAULT_SILENT, ep.fault);
        EXPECT_NEAR(30.5, double(net.now - start) / RDG_SEC, 0.5);
        set_loss(0);
    }
}

TEST_F(rdg_faults, a_path_that_passes_probes_only)
{
    sim_ep &ep = established(a, b);

    b.link.mtu = 100;
    ep.send(1000);
    expect_timeout(ep, RDG_FAULT_DATA_LOST);
}

TEST_F(rdg_faults, a_device_that_takes_nothing)
{
    a.config.timeout = 200 * RDG_MSEC;
    restart(a);
    a.tx_refusal = 1;
    net.connect(a, b).send(8);
    EXPECT_TRUE(wait_failure(*net.eps[0], 300 * RDG_MSEC));
}

TEST_F(rdg_faults, a_peer_dies_while_it_owes_a_reply_or_credit)
{
    sim_node &c = net.add();
    sim_region region(b, MIB);
    sim_ep &reader = established(a, b), &sender = established(a, c);
    sim_ep &healthy = established(a, net.add());

    c.set_mode(sim_mode::COMPUTING);
    sender.send(8 * KIB, 500);
    net.run(RDG_SEC);
    reader.get(region.at(0), region.bytes);
    net.run(100 * RDG_USEC);
    b.kill();
    c.kill();

    expect_timeout(reader, RDG_FAULT_SILENT);
    EXPECT_TRUE(wait_failure(sender, RDG_SEC));
    EXPECT_TRUE(wait(healthy.send_zcopy(5000)));
}

TEST_F(rdg_faults, icmp_tells_of_a_killed_peer_in_three_seconds)
{
    sim_ep &busy = established(a, b), &idle = established(a, b);

    b.bounces = true;
    b.kill();
    busy.send_zcopy(60000);
    EXPECT_FALSE(wait_failure(busy, 3 * RDG_SEC));
    EXPECT_TRUE(wait_failure(busy, 300 * RDG_MSEC));
    EXPECT_EQ(RDG_FAULT_NO_LISTENER, busy.fault);

    EXPECT_FALSE(wait_failure(idle, 100 * RDG_SEC));
    EXPECT_FALSE(wait(idle.check()));
    EXPECT_TRUE(wait_failure(idle, RDG_MSEC));
}

/* The fast link gives the round trip, and the answers by the others come late.
 */
TEST_F(rdg_faults, late_answers_to_probes_bring_on_no_further_probes)
{
    sim_bundle links(net, 4, {10, 5 * RDG_USEC, 256 * KIB, 0});

    for (sim_node *node : {&a, &b}) {
        node->config.num_flows = 32;
        restart(*node);
    }

    for (int round = 0; round < 500; ++round) {
        sim_ep &ep = established(a, (round % 2) ? a : b);

        ep.send(60000, 10);
        ASSERT_TRUE(wait(ep.flush(), 10 * RDG_SEC));
        for (unsigned link = 0; link < 8; ++link) {
            sim_hop &hop = ((link < 4) ? links.out : links.back)[link % 4];

            hop.delay = net.chance(0.4) ? (2 * RDG_MSEC) : (5 * RDG_USEC);
            hop.gbps  = net.chance(0.3) ? 0.1 : 10;
        }
        ep.check();
        ep.send(8);
        ASSERT_TRUE(wait(ep.flush(), 10 * RDG_SEC));
        ASSERT_TRUE(wait(ep.check(), 10 * RDG_SEC));
        net.run(200 * RDG_MSEC);

        const uint64_t sent = a.counter(RDG_COUNTER_TX_PACKETS);
        net.run(50 * RDG_MSEC);
        ASSERT_LT(a.counter(RDG_COUNTER_TX_PACKETS) - sent, 20u) << round;
        expect_clean_close();
        for (unsigned link = 0; link < 4; ++link) {
            links.out[link].delay = links.back[link].delay = 5 * RDG_USEC;
        }
    }
}

TEST_F(rdg_faults, a_firewall_that_rejects_for_a_while_is_survived)
{
    sim_ep &ep = net.connect(a, b);

    /* The first round is the first contact. */
    for (rdg_time_t length : {100, 100, 2500, 2500, 2500}) {
        a.rejects = b.rejects = true;
        ep.send(60000, 10);
        net.run(length * RDG_MSEC);
        a.rejects = b.rejects = false;
        ASSERT_TRUE(wait(ep.flush(), 300 * RDG_MSEC));
    }
}

TEST_F(rdg_faults, so_is_one_that_rejects_as_it_stops_and_as_it_starts)
{
    sim_ep &ep = established(a, b);

    for (rdg_time_t silence : {3, 5, 20}) {
        a.rejects = b.rejects = true;
        ep.send(60000, 10);
        net.run(300 * RDG_MSEC);
        a.rejects = b.rejects = false;
        set_loss(1);
        net.run(silence * RDG_SEC);
        a.rejects = b.rejects = true;
        set_loss(0);
        net.run(300 * RDG_MSEC);
        a.rejects = b.rejects = false;
        ASSERT_TRUE(wait(ep.flush(), RDG_SEC));
    }
}

TEST_F(rdg_faults, rejections_that_are_read_late_do_not_add_up)
{
    sim_ep &ep = established(a, b);
    std::vector<sim_bytes> log;

    record(a, log);
    b.link.loss = 1;
    ep.send(5000);
    for (const sim_bytes &packet : std::vector(log)) {
        net.run(2 * RDG_SEC);
        rdg_engine_icmp_error(a.engine, packet.data(), packet.size(),
                              ECONNREFUSED, true);
    }
    b.link.loss = 0;
    EXPECT_TRUE(wait(ep.flush()));
}

TEST_F(rdg_faults, an_outage_is_reported_once_and_so_is_its_end)
{
    using events = std::vector<rdg_peer_event_t>;

    a.config.timeout = b.config.timeout = 150 * RDG_SEC;
    restart(a);
    restart(b);

    sim_ep &ep = established(a, b);
    set_loss(1);
    ep.send(8);
    net.run(9 * RDG_SEC);
    EXPECT_EQ(events{}, a.peer_events);
    net.run(111 * RDG_SEC);
    EXPECT_EQ(events{RDG_PEER_SILENT}, a.peer_events);
    set_loss(0);
    EXPECT_TRUE(wait(ep.flush()));
    EXPECT_EQ((events{RDG_PEER_SILENT, RDG_PEER_BACK}), a.peer_events);
}

TEST_F(rdg_faults, a_peer_that_was_never_heard_is_named_early_and_fails_sooner)
{
    a.config.timeout         = 150 * RDG_SEC;
    a.config.connect_timeout = 30 * RDG_SEC;
    restart(a);
    set_loss(1);

    sim_ep &ep = net.connect(a, b);
    ep.send(8);
    net.run(5 * RDG_SEC);
    EXPECT_EQ(std::vector{RDG_PEER_UNHEARD}, a.peer_events);
    EXPECT_FALSE(wait_failure(ep, 24 * RDG_SEC));
    EXPECT_TRUE(wait_failure(ep, 2 * RDG_SEC));
    EXPECT_EQ(RDG_FAULT_NEVER_HEARD, a.peer().fault);
}

TEST_F(rdg_faults, a_check_finds_a_silent_peer)
{
    sim_ep &ep = net.connect(a, b);

    EXPECT_TRUE(wait(ep.check(), RDG_MSEC));
    net.run(RDG_SEC);
    b.kill();
    EXPECT_EQ(UCS_OK, rdg_ep_check(ep.raw(), nullptr));
    a.wake();
    expect_timeout(ep, RDG_FAULT_SILENT);
}

TEST_F(rdg_faults, a_shutdown_makes_up_for_a_lost_last_ack)
{
    sim_ep &ep = established(a, b);

    a.link.loss = 1;
    ep.send(8);

    sim_comp &done = ep.flush();
    net.run(RDG_MSEC);
    a.link.loss = 0;
    b.shut_down();
    EXPECT_TRUE(wait(done, RDG_MSEC));
    EXPECT_FALSE(wait_failure(ep, 100 * RDG_SEC));

    ep.send(8);
    EXPECT_TRUE(wait_failure(ep, RDG_MSEC));
    EXPECT_EQ(RDG_FAULT_CLOSED, ep.fault);
}

TEST_F(rdg_faults, what_was_acknowledged_is_delivered_after_its_sender_has_gone)
{
    sim_ep &ep = net.connect(a, b);

    b.set_mode(sim_mode::COMPUTING);
    ep.send(1000, 500);
    ASSERT_TRUE(wait(ep.flush()));
    a.shut_down();
    net.run(100 * RDG_SEC);
    b.set_mode(sim_mode::POLLING);
    EXPECT_TRUE(finish(RDG_MSEC));
    expect_clean_close();
}

TEST_F(rdg_faults, a_peer_restarted_on_the_same_port_gets_nothing_old)
{
    sim_ep &old = established(a, b);

    restart(b);
    old.send(8);

    sim_ep &fresh = net.connect(a, b);
    fresh.send(3000, 100);
    expect_timeout(old, RDG_FAULT_SILENT);
    EXPECT_TRUE(fresh.is_done());
    EXPECT_EQ(1u, old.delivered);
    EXPECT_GT(b.counter(RDG_COUNTER_DROP_FOREIGN), 0u);
}

TEST_F(rdg_faults, late_duplicates_of_a_closed_connection_do_nothing)
{
    sim_region region(b, 8);
    std::vector<sim_bytes> log;

    record(a, log);
    net.connect(a, b).post(region.at(0), RDG_ATOMIC_ADD, 8, 1);
    net.connect(a, b).send(3000, 3);
    expect_clean_close();
    net.filter = nullptr;

    /* Alone at first, then amid the handshakes of new connections */
    for (int i = 0; i < 50; ++i) {
        const uint64_t heard = a.counter(RDG_COUNTER_RX_PACKETS);

        for (const sim_bytes &packet : log) {
            net.replay(a, b, packet, net.random(40 * RDG_USEC));
        }
        if (i > 0) {
            net.connect(a, b).send(3000, 3);
            net.connect(b, a).send(3000, 3);
        }

        ASSERT_TRUE(finish(RDG_SEC));
        expect_clean_close();
        ASSERT_TRUE((i > 0) || (a.counter(RDG_COUNTER_RX_PACKETS) == heard));
    }
    EXPECT_EQ(1u, region.word(0));
}

TEST_F(rdg_faults, a_late_offer_to_close_does_not_end_a_connection_in_use)
{
    sim_ep &keeper = established(b, a);
    sim_bytes offer;

    net.filter = [&](sim_packet &packet) {
        if (offer.empty() && (type_of(packet) == RDG_TYPE_CLOSE)) {
            offer.assign(packet.data(), packet.data() + packet.size);
            return false;
        }
        return true;
    };
    net.run_until([&] { return !offer.empty(); }, 60 * RDG_SEC);
    net.run(RDG_SEC);

    sim_ep &ep = net.connect(a, b);
    keeper.close();
    b.inject(offer, a);
    ep.send(8);
    EXPECT_TRUE(finish(RDG_SEC));
}

TEST_F(rdg_faults, a_thousand_cycles_of_connect_send_and_close)
{
    rdg_time_t worst = 0;

    set_loss(0.1);
    for (int i = 0; i < 1000; ++i) {
        const rdg_time_t start = net.now;
        sim_ep &ep             = net.connect(a, b);

        ep.send(8 + net.random(5000), 3);
        ep.close();
        ASSERT_TRUE(net.run_until(
                [&] { return rdg_engine_unacked(a.engine) == 0; }, RDG_SEC));
        worst = std::max(worst, net.now - start);

        if (net.chance(0.5)) {
            a.shut_down();
            ASSERT_EQ(UCS_OK, a.start());
        }
        net.run(net.random(UINT64_C(1) << net.random(34)));
    }

    report("the slowest took %.1f ms", double(worst) / RDG_MSEC);
    EXPECT_TRUE(finish(RDG_MSEC));
    expect_clean_close();
}

TEST_F(rdg_faults, ends_with_different_mtus_use_the_smaller)
{
    set_max_packet(a, 8972);
    b.link.mtu = b.config.max_packet;
    net.connect(a, b).send(60000, 10);
    net.connect(b, a).send(60000, 10);
    ASSERT_TRUE(finish(2 * RDG_MSEC));
    EXPECT_EQ(0u, a.resent());
    EXPECT_TRUE(a.reduced_mtus.empty());
}

TEST_F(rdg_faults, a_narrow_hop_is_found_to_the_byte)
{
    set_max_packet(b, 8972);
    for (unsigned mtu : {8971u, 4000u, 1472u, 1232u, 1000u, 548u}) {
        const rdg_time_t start = net.now;

        set_max_packet(a, 8972);
        a.reduced_mtus.clear();
        b.link.mtu = mtu;
        net.connect(a, b).send(60000, 20);
        ASSERT_TRUE(finish(RDG_SEC));
        report("%u: %.1f ms", mtu, double(net.now - start) / RDG_MSEC);
        net.run(RDG_SEC);
        EXPECT_EQ(std::vector<unsigned>{mtu}, a.reduced_mtus);
        EXPECT_EQ(mtu, a.peer().packet_size);
    }
}

TEST_F(rdg_faults, a_path_shrinks_and_grows_under_a_transfer)
{
    set_max_packet(a, 8972);
    set_max_packet(b, 8972);

    sim_ep &ep = net.connect(a, b);
    for (unsigned mtu : {1472u, 800u, 3000u, 8972u}) {
        ep.send(60000, 40);
        net.run(500 * RDG_USEC);
        b.link.mtu = mtu;
        ASSERT_TRUE(finish(RDG_SEC));

        net.run(40 * RDG_SEC);
        ep.send(60000, 10);
        net.run(RDG_SEC);
        EXPECT_EQ(mtu, a.peer().packet_size);
    }
}

TEST_F(rdg_faults, either_side_can_ask_for_checksums)
{
    for (sim_node *asker : {&a, &b}) {
        a.config.checksum = b.config.checksum = false;
        asker->config.checksum                = true;
        restart(a);
        restart(b);
        a.link.damage = b.link.damage = 0;

        sim_ep &ep    = established(a, b);
        a.link.damage = b.link.damage = 0.1;
        ep.send(5000, 100);
        net.connect(b, a).send(5000, 100);
        ASSERT_TRUE(finish(RDG_SEC));
        EXPECT_GT(a.counter(RDG_COUNTER_DROP_CHECKSUM), 10u);
        EXPECT_GT(b.counter(RDG_COUNTER_DROP_CHECKSUM), 10u);
    }
}

TEST_F(rdg_faults, the_request_for_checksums_may_itself_be_damaged)
{
    b.config.checksum = true;
    restart(b);
    net.filter = [&, first = true](sim_packet &packet) mutable {
        if (packet.from == &a) {
            packet.data()[packet.size - 1] ^= (packet.size > 500) && first;
        } else if (std::exchange(first, false)) {
            packet.data()[sizeof(rdg_wire_header_t)] = 0x41;
        }
        return true;
    };

    net.connect(a, b).send(1000);
    EXPECT_TRUE(finish(100 * RDG_MSEC));
}
