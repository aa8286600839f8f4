/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* Address handles and port events, which involve other threads. */

#include "fixture.h"

#include <atomic>
#include <unistd.h>

using namespace fake;

class ibud_paths_mt : public ibud {
protected:
    void change(ibv_event_type event, const std::function<void(port &)> &how)
    {
        guard held(world.lock);

        how(a.ports[0]);
        raise_event(a, event);
    }

    static unsigned read(const unsigned &counter)
    {
        guard held(world.lock);

        return counter;
    }

    device &a = add_roce("a", {{1, {"10.0.0.1"}}});
    device &b = add_roce("b", {{0, {"10.0.0.2"}}});
};

TEST_F(ibud_paths_mt, the_queue_pairs_of_a_port_share_a_handle)
{
    node &from = open(a, {{"ECN", "n"}});

    for (int i = 0; i < 4; ++i) {
        exchange(from, open(b));
    }
    EXPECT_EQ(read(a.ah_attempts), 1u);
}

TEST_F(ibud_paths_mt, bulk_data_with_ecn_takes_one_more_handle_for_a_host)
{
    node &from = open(a);

    for (int i = 0; i < 4; ++i) {
        transfer(from, open(b));
    }
    EXPECT_EQ(read(a.ah_attempts), 2u);
    EXPECT_EQ(read(a.ahs), 2u);
}

TEST_F(ibud_paths_mt, slow_peers_do_not_stall_the_others)
{
    static std::atomic<bool> answer;
    std::vector<node *> slow;
    node &from = open(a, {{"ECN", "n"}});

    answer             = false;
    world.on_create_ah = [](const ibv_ah_attr &attr) {
        for (int i = 0; (attr.grh.dgid.raw[13] == 9) && !answer && (i < 40000);
             ++i) {
            usleep(1000);
        }
        return 0;
    };
    for (int i = 1; i <= 8; ++i) {
        std::string number = std::to_string(i);

        slow.push_back(
                &open(add_roce("s" + number, {{0, {"10.9.0." + number}}})));
        send(from, *slow.back(), number);
    }

    exchange(from, open(b));
    EXPECT_EQ(read(a.ahs), 1u);
    answer = true;
    for (node *peer : slow) {
        wait_for([&] { return peer->received.size() == 1; });
    }
}

TEST_F(ibud_paths_mt, an_absent_peer_is_reported_with_both_gids)
{
    node &from = open(a, {{"TIMEOUT", "300ms"}});

    world.on_create_ah = [](const ibv_ah_attr &) { return ETIMEDOUT; };
    send(from, open(b), "anyone?");
    wait_for([&] { return from.num_failures == 1; });

    std::string log = take_log();
    EXPECT_HAS(log, "GID 10.0.0.1");
    EXPECT_HAS(log, "GID 10.0.0.2");
    EXPECT_HAS(log, strerror(EHOSTUNREACH));
}

TEST_F(ibud_paths_mt, a_peer_that_answers_late_is_reached)
{
    static std::atomic<int> attempts;

    attempts           = 0;
    world.on_create_ah = [](const ibv_ah_attr &) {
        return (++attempts < 3) ? ETIMEDOUT : 0;
    };
    exchange(open(a), open(b));
}

TEST_F(ibud_paths_mt, handles_are_refreshed_under_traffic)
{
    node &from = open(a, {{"AH_LIFETIME", "1ms"}, {"ECN", "n"}}), &to = open(b);

    wait_for([&] {
        transfer(from, to, 3);
        EXPECT_LE(read(a.ahs), 2u);
        return read(a.ah_attempts) > 10;
    });
}

TEST_F(ibud_paths_mt, a_failed_refresh_keeps_the_old_handle)
{
    static std::atomic<bool> refuse;

    refuse             = false;
    world.on_create_ah = [](const ibv_ah_attr &) {
        return refuse ? ETIMEDOUT : 0;
    };
    node &from = open(a, {{"AH_LIFETIME", "1ms"}}), &to = open(b);

    transfer(from, to);
    refuse            = true;
    unsigned attempts = read(a.ah_attempts);
    wait_for([&] {
        transfer(from, to, 3);
        return read(a.ah_attempts) > attempts + 2;
    });
}

TEST_F(ibud_paths_mt, unused_handles_are_bounded)
{
    device &ib              = add_ib("ib", 1);
    node &from              = open(ib);
    uct_ibud_paths_t *paths = &from.backend().paths;

    UCS_ASYNC_BLOCK(from.async);
    for (uint16_t lid = 2; lid < 1000; ++lid) {
        uct_ibud_host_t host  = {{}, lid};
        uct_ibud_path_t *path = uct_ibud_path_get(paths, &host);

        uct_ibud_path_resolve(paths, path, 1);
        uct_ibud_path_put(paths, path);
    }
    UCS_ASYNC_UNBLOCK(from.async);
    EXPECT_EQ(read(ib.ahs), 257u);
}

TEST_F(ibud_paths_mt, a_link_flap_that_fails_the_queue_pair)
{
    node &from = open(a), &to = open(b);

    exchange(from, to);
    for (unsigned flap = 1; flap <= 3; ++flap) {
        /* The send finds the link down before the event comes. */
        change(IBV_EVENT_COMM_EST, [](port &p) { p.active = false; });
        to.received.clear();
        send(from, to, "through");
        run_for(0.03);
        raise_event(a, IBV_EVENT_PORT_ERR);
        run_for(0.01);
        change(IBV_EVENT_PORT_ACTIVE, [](port &p) { p.active = true; });
        wait_for([&] {
            return to.received == std::vector<std::string>{"through"};
        });
        exchange(from, to);
        EXPECT_EQ(read(a.starts), 1 + flap);
    }
}

TEST_F(ibud_paths_mt, a_flap_while_the_application_makes_no_progress)
{
    node &from = open(a), &to = open(b);

    exchange(from, to);
    change(IBV_EVENT_COMM_EST, [](port &p) { p.active = false; });
    to.received.clear();
    send(from, to, "through");
    usleep(100000);
    change(IBV_EVENT_PORT_ACTIVE, [](port &p) { p.active = true; });
    for (int i = 0; (i < 20000) && to.received.empty(); ++i) {
        uct_worker_progress(to.worker);
        usleep(1000);
    }
    EXPECT_EQ(to.received.size(), 1u);
    EXPECT_EQ(read(a.starts), 2u);
}

TEST_F(ibud_paths_mt, the_gid_and_the_pkey_move_in_their_tables)
{
    node &from = open(a), &to = open(b);

    exchange(from, to);
    change(IBV_EVENT_GID_CHANGE, [](port &p) {
        p.gids  = {{1, {"10.5.0.1"}}, {7, {"10.0.0.1"}}};
        p.pkeys = {0x8001, 0xffff};
    });
    wait_for([&] {
        transfer(from, to, 1);

        guard held(world.lock);
        return a.last_ah.grh.sgid_index != 1;
    });
    exchange(from, to);

    guard held(world.lock);
    EXPECT_EQ(a.last_ah.grh.sgid_index, 7);
    EXPECT_EQ(a.last_init.pkey_index, 1);
}

TEST_F(ibud_paths_mt, the_mtu_shrinks)
{
    node &from = open(a), &to = open(b);

    exchange(from, to);
    change(IBV_EVENT_COMM_EST, [](port &p) { p.mtu = IBV_MTU_1024; });
    exchange(from, to);
    EXPECT_EQ(read(a.starts), 2u);
    take_log();
}

TEST_F(ibud_paths_mt, a_lost_gid_is_reported)
{
    std::string log;

    open(a);
    change(IBV_EVENT_GID_CHANGE, [](port &p) { p.gids.clear(); });
    wait_for([&] { return !(log = take_log()).empty(); });
    EXPECT_HAS(log, "a:1 is out of use: it has lost its GID");
}

/* A real port keeps its link-local GID when its address is changed. */
TEST_F(ibud_paths_mt, another_address_takes_the_entry_of_our_gid)
{
    a.ports[0].gids[0] = {"fe80::1"};
    node &from = open(a, {{"TIMEOUT", "300ms"}}), &to = open(b);

    change(IBV_EVENT_GID_CHANGE, [](port &p) { p.gids[1] = {"10.5.0.1"}; });
    wait_for([&] {
        UCS_ASYNC_BLOCK(from.async);
        bool noticed = from.backend().check_at != 0;
        UCS_ASYNC_UNBLOCK(from.async);
        return noticed;
    });
    send(from, to, "from whom?");
    wait_for([&] { return from.num_failures + to.received.size() == 1; });
    EXPECT_EQ(read(a.ah_attempts), 0u);
    EXPECT_HAS(take_log(), strerror(EADDRNOTAVAIL));

    change(IBV_EVENT_GID_CHANGE, [](port &p) { p.gids[2] = {"10.0.0.1"}; });
    transfer(open(b), from);
}
