/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* Spraying over source ports, on networks that hash them to several links. */

#include "put_stream.h"
#include "sim_fabric.h"

#include <set>

static constexpr unsigned FLOWS = 32;


class rdg_spray : public sim_test {
protected:
    static constexpr double LINK_GBPS = 0.2;

    rdg_spray() : links(net, 4, {LINK_GBPS, 10 * RDG_USEC, 200 * KIB})
    {
        set_flows(a, FLOWS);
        set_flows(b, FLOWS);
    }

    static void set_flows(sim_node &node, unsigned count)
    {
        node.config.num_flows  = count;
        node.config.max_cached = 4 * MIB;
        restart(node);
    }

    /* How many links' worth of new data reaches b in the next @a time */
    double links_worth(rdg_time_t time)
    {
        const auto arrived = [this] {
            return b.counter(RDG_COUNTER_RX_BYTES) -
                   (1472.0 * b.counter(RDG_COUNTER_DUPLICATES));
        };
        const double before = arrived();

        net.run(time);
        return (arrived() - before) * (1472 + sim_node::FRAMING) / 1472 * 8 /
               time / LINK_GBPS;
    }

    /* The longest time without a finished put, in the next @a time */
    rdg_time_t longest_pause(const put_stream &stream, rdg_time_t time)
    {
        const rdg_time_t end = net.now + time;
        rdg_time_t longest   = 0;

        while (net.now < end) {
            const rdg_time_t start = net.now;
            const uint64_t done    = stream.done;

            net.run_until([&] { return stream.done > done; }, RDG_SEC);
            longest = std::max(longest, net.now - start);
        }
        return longest;
    }

    /* Collects the flows of all packets from now on. */
    void watch_flows()
    {
        net.filter = [this](sim_packet &packet) {
            flows.insert(packet.flow);
            return true;
        };
    }

    sim_bundle links;
    std::set<unsigned> flows;
};


TEST_F(rdg_spray, one_connection_fills_four_links)
{
    put_stream stream(net.connect(a, b));

    net.run(100 * RDG_MSEC);
    const double worth = links_worth(300 * RDG_MSEC);

    report("%.2f links of 4, %lu resent", worth, a.resent());
    EXPECT_GT(worth, 3.0);
    EXPECT_LT(a.resent(), a.counter(RDG_COUNTER_TX_PACKETS) / 100);
    EXPECT_EQ(FLOWS, a.peer().num_paths);
    EXPECT_TRUE(stream.is_intact());
}

TEST_F(rdg_spray, a_slow_link_does_not_hold_the_others_back)
{
    put_stream stream(net.connect(a, b));

    net.run(100 * RDG_MSEC);
    links.out[links.main_link(a, b)].gbps /= 10;
    net.run(100 * RDG_MSEC);
    const double worth = links_worth(300 * RDG_MSEC);

    report("%.2f links of 3.1, %lu resent", worth, a.resent());
    EXPECT_GT(worth, 1.9);
}

TEST_F(rdg_spray, a_dead_link_is_left_and_is_used_again_when_it_heals)
{
    put_stream stream(net.connect(a, b));

    net.run(100 * RDG_MSEC);

    /* The first carries the acks, and the second the sender's main port. */
    for (unsigned link : {links.main_link(b, a), links.main_link(a, b)}) {
        links.set_dead(link, true);
        const rdg_time_t pause = longest_pause(stream, 100 * RDG_MSEC);
        const uint64_t wasted  = links.out[link].swallowed;
        const double without   = links_worth(200 * RDG_MSEC);

        EXPECT_LT(pause, 100 * RDG_MSEC);
        EXPECT_GT(without, 1.9);
        EXPECT_LT(links.out[link].swallowed, wasted + (20 * 1472));
        EXPECT_GT(a.peer().paths_down, 0u);

        links.set_dead(link, false);
        net.run(300 * RDG_MSEC);
        const double healed = links_worth(100 * RDG_MSEC);

        report("a put of 1.4 ms took up to %.1f ms; then %.2f links of 3, and "
               "%.2f of 4",
               1e-6 * pause, without, healed);
        EXPECT_GT(healed, 3.0);
        EXPECT_EQ(0u, a.peer().paths_down);
    }

    EXPECT_GT(a.counter(RDG_COUNTER_PATHS_FAILED), 0u);
    EXPECT_EQ(a.counter(RDG_COUNTER_PATHS_FAILED),
              a.counter(RDG_COUNTER_PATHS_HEALED));
    EXPECT_TRUE(stream.is_intact());
}

TEST_F(rdg_spray, a_quiet_connection_leaves_a_dead_link_and_remembers_that)
{
    sim_ep &ep = established(a, b);

    for (unsigned link : {links.main_link(b, a), links.main_link(a, b)}) {
        net.run(RDG_SEC);
        links.set_dead(link, true);

        const rdg_time_t start = net.now;
        ep.send(8);
        EXPECT_TRUE(wait(ep.flush(), 200 * RDG_MSEC));
        report("the first message took %.1f ms", 1e-6 * (net.now - start));

        net.run(RDG_SEC);
        ep.send(8);
        EXPECT_TRUE(wait(ep.flush(), RDG_MSEC));
        links.set_dead(link, false);
    }

    /* The sender finds its main port again. */
    for (int i = 0; i < 20; ++i) {
        ep.send(8);
        net.run(30 * RDG_MSEC);
    }
    net.filter = [this](sim_packet &packet) {
        EXPECT_TRUE((packet.from == &b) || (packet.flow == 0));
        return true;
    };
    ep.send(8);
    EXPECT_TRUE(wait(ep.flush()));
    net.filter = nullptr;
    expect_clean_close();
}

TEST_F(rdg_spray, a_port_is_probed_before_it_carries_data)
{
    std::set<unsigned> probed = {0};

    net.filter = [&](sim_packet &packet) {
        rdg_packet_t parsed;

        EXPECT_EQ(RDG_PARSE_OK,
                  rdg_wire_parse(packet.data(), packet.size, &parsed));
        if ((packet.from == &a) && (type_of(packet) == RDG_TYPE_PING) &&
            (packet.flow != 0)) {
            EXPECT_TRUE(rdg_packet_has(&parsed, RDG_EXT_PATH));
            probed.insert(packet.flow);
        }
        EXPECT_EQ(1u, probed.count(packet.flow));
        return true;
    };

    put_stream stream(net.connect(a, b), 2 * MIB);
    ASSERT_TRUE(finish(RDG_SEC));
    EXPECT_EQ(FLOWS, probed.size());
    net.filter = nullptr;
}

TEST_F(rdg_spray, ports_are_not_probed_again_after_a_pause)
{
    sim_ep &ep = established(a, b);

    for (int phase = 0; phase < 20; ++phase) {
        ep.send(60000, 2);
        ASSERT_TRUE(wait(ep.flush()));
        net.run(RDG_SEC);
    }
    EXPECT_LT(a.counter(RDG_COUNTER_PATH_PROBES), 10 * FLOWS);
    /* It also remembers by how much one link may lag behind another. */
    EXPECT_LT(a.resent(), a.counter(RDG_COUNTER_TX_PACKETS) / 4);

    /* A link that has died in the pause is found by the data that it loses. */
    links.set_dead(1, true);
    ep.send(60000, 20);
    EXPECT_TRUE(wait(ep.flush(), 200 * RDG_MSEC));
}

TEST_F(rdg_spray, a_firewall_that_drops_the_extra_ports_costs_a_few_probes)
{
    net.filter = [](sim_packet &packet) { return packet.flow == 0; };
    put_stream stream(net.connect(a, b));

    net.run(100 * RDG_MSEC);
    EXPECT_GT(links_worth(400 * RDG_MSEC), 0.9);
    EXPECT_EQ(0u, a.counter(RDG_COUNTER_TX_SPRAYED));
    EXPECT_EQ(0u, a.counter(RDG_COUNTER_PATHS_FAILED));
    EXPECT_EQ(0u, a.resent());
    EXPECT_LT(a.counter(RDG_COUNTER_PATH_PROBES), 10u);
}

TEST_F(rdg_spray, packets_that_the_device_refuses_are_not_counted)
{
    uint64_t sprayed = 0;

    a.tx_refusal = 0.5;
    net.filter   = [&](sim_packet &packet) {
        sprayed += (packet.flow != 0) && (type_of(packet) == RDG_TYPE_REQUEST);
        return true;
    };

    put_stream stream(net.connect(a, b), 2 * MIB);
    ASSERT_TRUE(finish(RDG_SEC));
    EXPECT_GT(sprayed, 0u);
    EXPECT_EQ(sprayed, a.counter(RDG_COUNTER_TX_SPRAYED));
    net.filter = nullptr;
}

TEST_F(rdg_spray, small_messages_stay_on_the_main_port)
{
    sim_ep &ep = established(a, b);

    watch_flows();
    for (int i = 0; i < 200; ++i) {
        ep.send(8 + net.random(1000));
        ASSERT_TRUE(wait(ep.flush()));
    }
    EXPECT_EQ(std::set<unsigned>{0}, flows);

    /* They go back to it after a large one. */
    for (int i = 0; i < 16; ++i) {
        ep.send_zcopy(64 * KIB);
    }
    ASSERT_TRUE(wait(ep.flush()));
    EXPECT_GT(a.counter(RDG_COUNTER_TX_SPRAYED), 0u);

    const uint64_t sprayed = a.counter(RDG_COUNTER_TX_SPRAYED);
    ep.send(8);
    ASSERT_TRUE(wait(ep.flush()));
    EXPECT_EQ(sprayed, a.counter(RDG_COUNTER_TX_SPRAYED));
}

TEST_F(rdg_spray, no_more_ports_are_used_than_either_end_allows)
{
    for (const auto &[ours, theirs, used] :
         {std::array<unsigned, 3>{1, FLOWS, 1},
          {FLOWS, 1, 1},
          {2, 2, 2},
          {64, 2, 64}}) {
        set_flows(a, ours);
        set_flows(b, theirs);
        flows.clear();
        watch_flows();

        put_stream stream(net.connect(a, b), 2 * MIB);
        ASSERT_TRUE(
                net.run_until([&] { return stream.done == 2 * MIB; }, RDG_SEC));
        EXPECT_EQ(used, flows.size());
        EXPECT_EQ(used - 1, *flows.rbegin());
    }
}

TEST_F(rdg_spray, release_1_0_sees_one_port)
{
    if (!use_release(b)) {
        GTEST_SKIP() << sim_release_problem();
    }

    watch_flows();
    put_stream stream(net.connect(a, b), 2 * MIB);

    net.run(20 * RDG_MSEC);
    b.set_mode(sim_mode::STOPPED);
    net.run(RDG_SEC);
    b.set_mode(sim_mode::POLLING);
    ASSERT_TRUE(finish(RDG_SEC));
    EXPECT_EQ(std::set<unsigned>{0}, flows);
}

/* Four fast links end in one narrow link, which another connection with one
 * port shares. The receivers differ, so neither evens its senders out. */
TEST_F(rdg_spray, many_paths_through_one_bottleneck_take_one_share)
{
    sim_node &c = net.add(), &d = net.add();
    const auto bundle = net.fabric;

    for (sim_hop &hop : links.out) {
        hop.gbps = 1;
    }

    for (size_t mark_above : {SIZE_MAX, 10 * KIB}) {
        sim_hop narrow = {0.3, 100 * RDG_USEC, 100 * KIB, mark_above};

        net.fabric = [&](sim_packet &packet) {
            if ((packet.hop == 1) && (packet.from->index < packet.to->index)) {
                ++packet.hop;
                return narrow.cross(packet, net.now);
            }
            return bundle(packet);
        };

        put_stream sprayed(net.connect(a, b)), plain(net.connect(c, d));
        net.run(RDG_SEC);

        const double share = double(sprayed.done) / (sprayed.done + plain.done);
        report("%s ECN, the connection with %u ports has %.2f of the link",
               (mark_above == SIZE_MAX) ? "without" : "with",
               a.peer().num_paths, share);
        EXPECT_GT(a.peer().num_paths, FLOWS / 2);
        EXPECT_LT(share, 0.6);
        EXPECT_GT(share, 0.25);
        net.fabric = bundle;
    }
}
