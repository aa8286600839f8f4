/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* UCP over usnic_ud, and everything with threads. */

#include "fixture.h"

#include <ucp/api/ucp.h>

#include <atomic>
#include <thread>

namespace {

const ucp_request_param_t no_params = {};

void check(ucs_status_t status)
{
    if (status != UCS_OK) {
        throw std::runtime_error(ucs_status_string(status));
    }
}

void run_threads(size_t count, const std::function<void(size_t)> &body)
{
    std::vector<std::thread> threads;

    for (size_t i = 0; i < count; ++i) {
        threads.emplace_back([&body, i] { EXPECT_NO_THROW(body(i)); });
    }
    for (std::thread &thread : threads) {
        thread.join();
    }
}


class worker {
public:
    worker(ucp_context_h context, ucs_thread_mode_t mode)
    {
        const ucp_worker_params_t params = {UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                            mode};
        size_t length;

        check(ucp_worker_create(context, &params, &handle));
        check(ucp_worker_get_address(handle, &m_address, &length));
        sockets.collect();
    }

    ~worker()
    {
        ucp_worker_release_address(handle, m_address);
        ucp_worker_destroy(handle);
    }

    void connect(const worker &peer, ucp_err_handling_mode_t mode)
    {
        ucp_ep_params_t params = {UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                  peer.m_address, mode};

        if (mode == UCP_ERR_HANDLING_MODE_PEER) {
            params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                 UCP_EP_PARAM_FIELD_ERR_HANDLER;
            params.err_handler = {[](void *arg, ucp_ep_h, ucs_status_t) {
                                      ++static_cast<worker *>(arg)->failures;
                                  },
                                  this};
        }
        check(ucp_ep_create(handle, &params, &ep));
    }

    void *send(const std::string &data, ucp_tag_t tag = 0) const
    {
        return ucp_tag_send_nbx(ep, data.data(), data.size(), tag, &no_params);
    }

    void *receive(std::string &data, ucp_tag_t tag = 0) const
    {
        return ucp_tag_recv_nbx(handle, &data[0], data.size(), tag, ~0ull,
                                &no_params);
    }

    /* A lost wake-up hangs here, until the suite's limit ends it. */
    void sleep() const
    {
        if (ucp_worker_progress(handle) == 0) {
            check(ucp_worker_wait(handle));
        }
    }

    void poll() const
    {
        if (ucp_worker_progress(handle) == 0) {
            compute(10e-6);
        }
    }

    socket_set sockets;
    ucp_worker_h handle = nullptr;
    ucp_ep_h ep         = nullptr;
    int failures        = 0;

private:
    ucp_address_t *m_address = nullptr;
};


/* Calls @a step until the request is done, and frees it. */
ucs_status_t finish(void *request, const std::function<void()> &step)
{
    ucs_status_t status;

    if (!UCS_PTR_IS_PTR(request)) {
        return UCS_PTR_STATUS(request);
    }

    wait_for(
            [&] {
                return (status = ucp_request_check_status(request)) !=
                       UCS_INPROGRESS;
            },
            step);
    ucp_request_free(request);
    return status;
}


class dgram_ucp : public usnic_test {
protected:
    void SetUp() override
    {
        ucp_params_t params = {UCP_PARAM_FIELD_FEATURES |
                                       UCP_PARAM_FIELD_MT_WORKERS_SHARED,
                               UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP};

        ASSERT_NO_FATAL_FAILURE(usnic_test::SetUp());
        setenv("UCX_TLS", "usnic_ud", 1);
        setenv("UCX_NET_DEVICES", "lo", 1);
        setenv("UCX_RNDV_THRESH", "128k", 1);
        setenv("UCX_USNIC_UD_LINGER", "50ms", 1);
        params.mt_workers_shared = 1;
        ASSERT_EQ(UCS_OK, ucp_init(&params, nullptr, &m_context));
    }

    void TearDown() override
    {
        m_workers.clear();
        if (m_context != nullptr) {
            ucp_cleanup(m_context);
        }
        unsetenv("UCX_USNIC_UD_LINGER");
        usnic_test::TearDown();
    }

    /* Two connected workers that have exchanged a message */
    void start(ucp_err_handling_mode_t errors = UCP_ERR_HANDLING_MODE_NONE,
               ucs_thread_mode_t mode         = UCS_THREAD_MODE_SINGLE)
    {
        std::string hello = "hello";

        m_one = &m_workers.emplace_back(m_context, mode);
        m_two = &m_workers.emplace_back(m_context, mode);
        m_one->connect(*m_two, errors);
        m_two->connect(*m_one, errors);
        for (auto [from, to] : {std::pair(m_one, m_two), {m_two, m_one}}) {
            check(finish(from->send(hello), m_poll_both));
            check(finish(to->receive(hello), m_poll_both));
            check(finish(ucp_ep_flush_nbx(from->ep, &no_params), m_poll_both));
        }
    }

    /* Starts a rendezvous, of which the second worker has heard on return. */
    void *announce(const std::string &data)
    {
        void *request = m_one->send(data);
        ucp_tag_recv_info_t tag;

        wait_for([&] { return ucp_tag_probe_nb(m_two->handle, 0, 0, 0, &tag); },
                 m_poll_both);
        return request;
    }

    ucp_context_h m_context = nullptr;
    std::deque<worker> m_workers;
    worker *m_one = nullptr, *m_two = nullptr;
    const std::function<void()> m_poll_both = [this] {
        ucp_worker_progress(m_one->handle);
        m_two->poll();
    };
};

class dgram_ucp_mt : public dgram_ucp {};
class dgram_mt : public dgram {};

} // namespace


/* Only a get can finish while the sender makes no progress. */
TEST_F(dgram_ucp, rendezvous_is_zero_copy_with_error_handling)
{
    const std::string data = pattern(8 << 20);
    std::string copy(data.size(), 0);

    start(UCP_ERR_HANDLING_MODE_PEER);
    void *sending = announce(data);
    EXPECT_EQ(UCS_OK, finish(m_two->receive(copy), [&] { m_two->poll(); }));
    EXPECT_TRUE(data == copy);
    EXPECT_EQ(UCS_OK, finish(sending, m_poll_both));
}

TEST_F(dgram_ucp, a_closed_sender_revokes_its_buffer)
{
    ucp_request_param_t force = {UCP_OP_ATTR_FIELD_FLAGS,
                                 UCP_EP_CLOSE_FLAG_FORCE};
    std::string data          = pattern(1 << 20), copy(data.size(), 0);

    start(UCP_ERR_HANDLING_MODE_PEER);
    void *sending = announce(data);
    finish(ucp_ep_close_nbx(m_one->ep, &force), m_poll_both);
    EXPECT_NE(UCS_OK, finish(sending, m_poll_both));

    EXPECT_NE(UCS_OK, finish(m_two->receive(copy), m_poll_both));
    EXPECT_TRUE(std::string(copy.size(), 0) == copy);
    wait_for([&] { return m_two->failures > 0; }, m_poll_both);
    EXPECT_EQ(1, m_two->failures);
}

TEST_F(dgram_ucp_mt, a_loss_is_repaired_while_both_sleep)
{
    std::string question(8, 0), answer(6, 0);

    start();
    m_two->sockets.deafen();
    run_threads(3, [&](size_t i) {
        if (i == 0) {
            check(finish(m_one->send("question"), [&] { m_one->sleep(); }));
            check(finish(m_one->receive(answer), [&] { m_one->sleep(); }));
        } else if (i == 1) {
            check(finish(m_two->receive(question), [&] { m_two->sleep(); }));
            check(finish(m_two->send("answer"), [&] { m_two->sleep(); }));
        } else {
            compute(0.05);
            m_one->sockets.deafen();
            m_two->sockets.deafen(false);
            compute(0.1);
            m_one->sockets.deafen(false);
        }
    });
    EXPECT_EQ("question answer", question + " " + answer);
}

/* The pauses straddle the moment at which async progress takes over. */
TEST_F(dgram_ucp_mt, sleepers_lose_no_event)
{
    start();
    run_threads(2, [&](size_t side) {
        const worker &self = m_workers[side];
        const auto sleep   = [&] { self.sleep(); };

        for (size_t i = 0; i < 600; ++i) {
            const size_t sizes[]   = {8, 3000, 20000, 8, 300000};
            const std::string data = pattern(sizes[i % 5], i);
            std::string copy(data.size(), 0);

            compute((i % 7 == 0) ? (i % 50) * 100e-6 : 0);
            if (i % 2 == side) {
                check(finish(self.send(data), sleep));
                check(finish(ucp_worker_flush_nbx(self.handle, &no_params),
                             sleep));
            } else {
                check(finish(self.receive(copy), sleep));
                ASSERT_TRUE(data == copy) << i;
            }
        }
    });
}

TEST_F(dgram_ucp_mt, threads_share_workers)
{
    ucp_worker_attr_t attr = {UCP_WORKER_ATTR_FIELD_THREAD_MODE};

    start(UCP_ERR_HANDLING_MODE_NONE, UCS_THREAD_MODE_MULTI);
    check(ucp_worker_query(m_one->handle, &attr));
    if (attr.thread_mode != UCS_THREAD_MODE_MULTI) {
        GTEST_SKIP() << "this UCX was built without --enable-mt";
    }

    run_threads(6, [&](size_t thread) {
        const worker &self  = m_workers[thread % 2];
        const ucp_tag_t tag = 1 + (thread / 2);
        const auto poll     = [&] { self.poll(); };

        for (size_t i = 0; i < 60; ++i) {
            const std::string data = pattern(size_t(8) << (i % 16), tag + i);
            std::string copy(data.size(), 0);
            void *receiving = self.receive(copy, tag);

            check(finish(self.send(data, tag), poll));
            check(finish(receiving, poll));
            ASSERT_TRUE(data == copy) << i;
        }
    });
}


/* Each worker serves the others in its own calls, or in async progress. */
TEST_P(dgram_mt, workers_share_a_domain_and_a_counter)
{
    constexpr size_t WORKERS = 4, ROUNDS = 150;
    const region &counter = new_region(new_node(), 8);
    std::vector<uint64_t> seen(WORKERS * ROUNDS);
    node_options shared;

    shared.md = m_nodes[0].md;
    while (m_nodes.size() < WORKERS) {
        new_node(shared);
    }

    run_threads(WORKERS, [&](size_t index) {
        node &self  = m_nodes[index];
        uct_ep_h ep = self.connect(m_nodes[(index + 1) % WORKERS].address);

        for (size_t i = 0; i < ROUNDS; ++i) {
            const std::string data = pattern(20000, i);
            const region memory(self.md, data.size());
            std::string copy(data.size(), 0);
            completion done(3);

            put(ep, data, memory.at, done);
            get(ep, copy, memory.at, done);
            fetch_add(ep, counter.at, &seen[(index * ROUNDS) + i], done);
            compute((i % 10 == index) ? 5e-3 : 0);
            wait_for([&] { return done.calls > 0; }, [&] { self.sleep(); });
            ASSERT_TRUE((done.status == UCS_OK) && (data == copy)) << i;
        }
    });
    EXPECT_EQ(seen.size(), std::set<uint64_t>(seen.begin(), seen.end()).size());
}

/* Whichever comes first, a get brings the whole content or fails. */
TEST_P(dgram_mt, deregistration_races_with_gets)
{
    node &target = new_node(), &self = new_node();
    const std::string data = pattern(1 << 20);

    m_busy = &target;
    for (size_t i = 0; i < 40; ++i) {
        uct_ep_h ep = self.connect(target.address);
        region memory(target.md, data.size());
        std::string copy(data.size(), 0);
        completion done;

        memory.fill(data);
        run_threads(2, [&](size_t side) {
            if (side == 0) {
                get(ep, copy, memory.at, done);
                ASSERT_TRUE((wait(done) != UCS_OK) || (data == copy));
            } else {
                compute(i * 30e-6);
                memory.deregister();
                memory.forbid();
            }
        });
        self.destroy(ep);
    }
}

TEST_P(dgram_mt, another_thread_releases_descriptors)
{
    constexpr size_t COUNT = 300;
    node &receiver = new_node(), &sender = new_node();
    uct_ep_h ep               = link(sender, receiver);
    const std::string message = pattern(65536);
    std::vector<std::atomic<char *>> kept(COUNT);
    completion done(COUNT);

    receiver.on_message = [&](char *data, size_t, unsigned flags) {
        EXPECT_TRUE(flags & UCT_CB_PARAM_FLAG_DESC);
        kept.at(receiver.messages.size() - 1) = data;
        return UCS_INPROGRESS;
    };
    run_threads(2, [&](size_t side) {
        for (size_t i = 0; i < COUNT; ++i) {
            if (side == 0) {
                retry([&] { return send(ep, message, done); });
            } else {
                wait_for([&] { return kept[i] != nullptr; });
                EXPECT_EQ(0, memcmp(kept[i], message.data(), message.size()));
                uct_iface_release_desc(kept[i]);
            }
        }
        if (side == 0) {
            wait([&] { return done.calls && (kept.back() != nullptr); });
        }
    });
}

INSTANTIATE_TEST_SUITE_P(, dgram_mt,
                         testing::Values(UCS_ASYNC_MODE_THREAD_SPINLOCK,
                                         UCS_ASYNC_MODE_THREAD_MUTEX),
                         async_mode_name);
