/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "fixture.h"

#include <common/seed.h>
#include <uct/api/v2/uct_v2.h>

#include <atomic>
#include <random>
#include <sys/resource.h>

/* Both ends are sockcm. */

static std::string random_bytes(size_t length)
{
    static std::mt19937_64 random(test_seed());
    std::string bytes(length, 0);

    for (char &byte : bytes) {
        byte = random();
    }
    return bytes;
}

static std::string text(const void *sa)
{
    return ucsx_sockaddr_str(static_cast<const sockaddr *>(sa)).text;
}


TEST_F(sockcm, tells_both_ends_of_each_other)
{
    node &server       = new_server();
    endpoint &client   = new_node().dial(server.bound, "ping");
    request asked      = next_request(server);
    endpoint &other    = server.new_endpoint();
    uct_ep_attr_t near = {UCT_EP_ATTR_FIELD_LOCAL_SOCKADDR |
                          UCT_EP_ATTR_FIELD_REMOTE_SOCKADDR};
    uct_ep_attr_t far  = near;

    other.sends = "pong";
    ASSERT_EQ(UCS_OK, server.accept(asked, other));
    expect(other, {"notify"});
    EXPECT_EQ("ping", asked.data);
    EXPECT_EQ("pong", client.received);
    EXPECT_EQ("lo", asked.device);
    EXPECT_EQ("lo", client.device);
    EXPECT_EQ((std::string{0, AF_INET, 127, 0, 0, 1}), client.device_address);

    ASSERT_EQ(UCS_OK, uct_ep_query(client.ep, &near));
    ASSERT_EQ(UCS_OK, uct_ep_query(other.ep, &far));
    EXPECT_EQ(text(&server.bound), text(&near.remote_address));
    EXPECT_EQ(text(&server.bound), text(&far.local_address));
    EXPECT_EQ(asked.client, text(&near.local_address));
    EXPECT_EQ(asked.client, text(&far.remote_address));
}

TEST_F(sockcm, disconnects_from_either_side_or_both)
{
    node &server = new_server();

    for (int sides = 1; sides <= 3; ++sides) {
        endpoint &client = new_node().dial(server.bound);
        endpoint &other  = accept(server);

        EXPECT_EQ(UCS_ERR_BUSY, uct_ep_disconnect(client.ep, 0));
        expect(other, {"notify"});
        if (sides & 1) {
            EXPECT_EQ(UCS_OK, uct_ep_disconnect(client.ep, 0));
            EXPECT_EQ(UCS_INPROGRESS, uct_ep_disconnect(client.ep, 0));
        }
        if (sides & 2) {
            EXPECT_EQ(UCS_OK, uct_ep_disconnect(other.ep, 0));
        }

        expect(client, {"resolve", "connect", "disconnect"});
        expect(other, {"notify", "disconnect"});
        EXPECT_EQ(UCS_ERR_NOT_CONNECTED, uct_ep_disconnect(client.ep, 0));
        EXPECT_EQ(UCS_ERR_NOT_CONNECTED, uct_ep_disconnect(other.ep, 0));
    }
}

TEST_F(sockcm, a_rejection_is_one_callback)
{
    node &server     = new_server();
    endpoint &client = new_node().dial(server.bound);

    server.on_request = [&] {
        EXPECT_EQ(UCS_OK, uct_listener_reject(server.listener,
                                              next_request(server).handle));
    };
    expect(client, {"resolve", event("connect", UCS_ERR_REJECTED)});
    expect_log("DIAG sockcm: connection to " + text(&server.bound));
    EXPECT_EQ(UCS_ERR_NOT_CONNECTED, uct_ep_disconnect(client.ep, 0));
}

TEST_F(sockcm, applications_may_take_longer_than_the_timeout)
{
    const settings hasty = {{"TIMEOUT", "300ms"}};
    node &server         = new_server(hasty);
    endpoint &client     = new_node(hasty).dial(server.bound);

    client.on["resolve"] = client.on["connect"] = [] {};
    run_for(0.35);
    EXPECT_EQ(UCS_OK, client.connect("late"));
    EXPECT_EQ(UCS_ERR_ALREADY_EXISTS, client.connect("again"));
    run_for(0.35);
    endpoint &other = accept(server);
    run_for(0.35);
    EXPECT_EQ(UCS_OK, uct_cm_client_ep_conn_notify(client.ep));
    expect(other, {"notify"});
    EXPECT_EQ("late", other.received);
}

TEST_F(sockcm, private_data_up_to_the_limit)
{
    for (size_t limit : {0, 4096, 8 << 20}) {
        const settings same = {{"PRIV_DATA_LEN", std::to_string(limit)}};
        node &server        = new_server(same);

        for (size_t length : {size_t(0), limit}) {
            endpoint &client = new_node(same).dial(server.bound,
                                                   random_bytes(length));
            endpoint &other  = accept(server, random_bytes(length));

            expect(other, {"notify"});
            EXPECT_TRUE(client.sends == other.received) << length;
            EXPECT_TRUE(other.sends == client.received) << length;
        }
    }
}

TEST_F(sockcm, one_byte_over_the_own_limit)
{
    node &server     = new_server();
    endpoint &client = new_node().dial(server.bound);
    endpoint &other  = server.new_endpoint();

    client.on["resolve"] = [&] {
        EXPECT_EQ(UCS_ERR_BUFFER_TOO_SMALL, client.connect(random_bytes(4097)));
        EXPECT_EQ(UCS_OK, client.connect("short"));
    };
    other.sends = random_bytes(4097);
    EXPECT_EQ(UCS_ERR_BUFFER_TOO_SMALL,
              server.accept(next_request(server), other));
    expect(client, {"resolve", event("connect", UCS_ERR_REJECTED)});
    expect_log("4097 bytes of private data exceed UCX_SOCKCM_PRIV_DATA_LEN");
}

TEST_F(sockcm, the_server_has_the_lower_limit)
{
    node &server = new_server({{"PRIV_DATA_LEN", "100"}});
    node &big    = new_node();

    expect(big.dial(server.bound, random_bytes(101)),
           {"resolve", event("connect", UCS_ERR_EXCEEDS_LIMIT)});
    expect_log("exceed the server's UCX_SOCKCM_PRIV_DATA_LEN=100");
    EXPECT_TRUE(server.requests.empty());

    big.dial(server.bound, random_bytes(100));
    EXPECT_EQ(100u, accept(server).received.size());
}

TEST_F(sockcm, the_client_has_the_lower_limit)
{
    node &server     = new_server();
    node &small      = new_node({{"PRIV_DATA_LEN", "100"}});
    endpoint &client = small.dial(server.bound);
    endpoint &other  = server.new_endpoint();

    other.sends = random_bytes(101);
    EXPECT_EQ(UCS_ERR_EXCEEDS_LIMIT,
              server.accept(next_request(server), other));
    expect(client, {"resolve", event("connect", UCS_ERR_EXCEEDS_LIMIT)});
    expect_log("exceed the client's UCX_SOCKCM_PRIV_DATA_LEN=100");

    endpoint &second = small.dial(server.bound);
    expect(accept(server, random_bytes(100)), {"notify"});
    EXPECT_EQ(100u, second.received.size());
}

/* Each callback in turn destroys its endpoint, or closes its whole CM. */
TEST_F(sockcm, destroy_inside_each_callback)
{
    for (bool whole : {false, true}) {
        for (std::string name :
             {"resolve", "connect", "notify", "disconnect"}) {
            SCOPED_TRACE(name);
            node &server = new_server(), &dialer = new_node();
            endpoint &client = dialer.dial(server.bound);
            endpoint &other  = server.new_endpoint();
            endpoint &victim = (name == "notify") ? other : client;
            node &owner      = (name == "notify") ? server : dialer;

            server.on_request = [&] {
                server.accept(next_request(server), other);
            };
            other.on["notify"] = [&] { uct_ep_disconnect(other.ep, 0); };
            victim.on[name] = [&] { whole ? owner.close() : victim.destroy(); };
            wait([&] { return victim.ep == nullptr; });

            if (name == "resolve") {
                expect(other, {});
            } else if (name == "connect") {
                expect(other, {event("notify", UCS_ERR_CONNECTION_RESET)});
            } else if (name == "notify") {
                expect(client, {"resolve", "connect", "disconnect"});
            } else {
                expect(other, {"notify", "disconnect"});
            }
            EXPECT_EQ(name, victim.seen.back());
            m_nodes.clear();
        }
    }
}

TEST_F(sockcm, disconnect_inside_each_callback)
{
    node &server     = new_server();
    endpoint &client = new_node().dial(server.bound);
    endpoint &other  = server.new_endpoint();

    client.on["resolve"] = [&] {
        EXPECT_EQ(UCS_ERR_BUSY, uct_ep_disconnect(client.ep, 0));
        EXPECT_EQ(UCS_OK, client.connect(""));
    };
    server.on_request = [&] {
        EXPECT_EQ(UCS_OK, server.accept(next_request(server), other));
        EXPECT_EQ(UCS_ERR_BUSY, uct_ep_disconnect(other.ep, 0));
    };
    client.on["connect"] = [&] {
        EXPECT_EQ(UCS_OK, uct_cm_client_ep_conn_notify(client.ep));
        EXPECT_EQ(UCS_OK, uct_ep_disconnect(client.ep, 0));
    };
    other.on["notify"] = [&] {
        EXPECT_EQ(UCS_OK, uct_ep_disconnect(other.ep, 0));
    };
    expect(client, {"resolve", "connect", "disconnect"});
    expect(other, {"notify", "disconnect"});
}

TEST_F(sockcm, the_pack_callback_succeeds_fails_or_destroys)
{
    node &server = new_server(), &dialer = new_node();

    dialer.packs       = true;
    endpoint &good     = dialer.dial(server.bound, "ping");
    endpoint &failing  = dialer.dial(server.bound);
    endpoint &destroys = dialer.dial(server.bound, "never");

    destroys.on["pack"] = [&] { destroys.destroy(); };
    EXPECT_EQ("ping", accept(server).received);
    expect(good, {"pack", "connect"});
    expect(failing, {"pack", event("connect", UCS_ERR_CANCELED)});
    expect(destroys, {"pack"});
    EXPECT_EQ("lo", good.device);
    EXPECT_TRUE(server.requests.empty());
}

TEST_F(sockcm, a_callback_destroys_other_ready_endpoints)
{
    node &server = new_server(), &dialer = new_node();
    int calls = 0;

    for (int i = 0; i < 10; ++i) {
        dialer.dial(server.bound).on["resolve"] = [&] {
            ++calls;
            for (endpoint &each : dialer.endpoints) {
                each.destroy();
            }
        };
    }

    wait([&] { return calls > 0; });
    run_for(0);
    EXPECT_EQ(1, calls);
}

TEST_F(sockcm, a_request_outlives_its_listener)
{
    node &server     = new_server();
    endpoint &client = new_node().dial(server.bound);

    server.on_request = [&] { server.stop_listening(); };
    expect(accept(server), {"notify"});
    expect(client, {"resolve", "connect"});
}

TEST_F(sockcm, a_destroyed_listener_leaves_no_client_waiting)
{
    const events refused = {"resolve", event("connect", UCS_ERR_NOT_CONNECTED)};
    node &server = new_server({{"TIMEOUT", "300ms"}}), &dialer = new_node();
    endpoint &held = dialer.dial(server.bound);
    endpoint &slow = dialer.dial(server.bound);

    slow.on["resolve"] = [] {};
    request unanswered = next_request(server);
    run_for(0);
    server.stop_listening();
    expect(slow, refused);
    expect(held, refused);
    EXPECT_EQ(UCS_ERR_CONNECTION_RESET,
              server.accept(unanswered, server.new_endpoint()));
}

TEST_F(sockcm, closing_the_cm_answers_waiting_requests)
{
    node &server     = new_server();
    endpoint &client = new_node().dial(server.bound);

    server.on_request = [&] { server.close(); };
    expect(client, {"resolve", event("connect", UCS_ERR_NOT_CONNECTED)});
}

TEST_F(sockcm, another_worker_accepts)
{
    node &server = new_server(), &worker = new_node();
    endpoint &client = new_node().dial(server.bound);
    endpoint &other  = worker.new_endpoint();

    server.on_request = [&] {
        EXPECT_EQ(UCS_OK, worker.accept(next_request(server), other));
        server.close();
    };
    expect(other, {"notify"});
    client.destroy();
    expect(other, {"notify", "disconnect"});
}


class sockcm_mt : public sockcm {
protected:
    /* Nobody progresses the workers: the callbacks do all. */
    void connect_many(ucs_async_mode_t mode, int count)
    {
        rlimit files;

        getrlimit(RLIMIT_NOFILE, &files);
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
        if (files.rlim_max < (rlim_t)(2 * count + 100)) {
            GTEST_SKIP() << "ulimit -Hn is too low";
        }

        m_mode       = mode;
        node &server = new_node(), &dialer = new_node();
        server.on_request = [&] {
            endpoint &other = server.new_endpoint();

            other.on["notify"] = [this] { ++m_connected; };
            EXPECT_EQ(UCS_OK, server.accept(server.requests.back(), other));
        };

        ASSERT_EQ(UCS_OK, server.listen(address("127.0.0.1")));
        for (int i = 0; i < count; ++i) {
            dialer.dial(server.bound);
        }

        for (int ms = 0; (m_connected < count) && (ms < 60000); ++ms) {
            usleep(1000);
        }

        EXPECT_EQ(count, m_connected);
        dialer.close();
        server.close();
        for (const endpoint &each : server.endpoints) {
            ASSERT_EQ("notify", each.seen.at(0));
        }
    }

    std::atomic<int> m_connected{0};
};

/* More than the 1024 handlers that UCS allows one worker. */
TEST_F(sockcm_mt, many_clients_with_a_spinlock)
{
    connect_many(UCS_ASYNC_MODE_THREAD_SPINLOCK, 2000);
}

TEST_F(sockcm_mt, many_clients_with_a_mutex)
{
    connect_many(UCS_ASYNC_MODE_THREAD_MUTEX, 200);
}

using sockcm_signal = sockcm_mt;

/* One only: the CM allocates in the handler, which may interrupt a dial. */
TEST_F(sockcm_signal, one_client)
{
    connect_many(UCS_ASYNC_MODE_SIGNAL, 1);
}
