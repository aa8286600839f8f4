/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* Delivery, descriptors, pending requests, and waking a sleeper. */

#include "fixture.h"

#include <fstream>
#include <netinet/in.h>
#include <sys/resource.h>
#include <utility>

namespace {

struct request : uct_pending_req_t {
    explicit request(std::function<ucs_status_t()> action)
        : uct_pending_req_t{[](uct_pending_req_t *self) {
              return static_cast<request *>(self)->action();
          }},
          action(std::move(action))
    {
    }

    std::function<ucs_status_t()> action;
};


class dgram_pair : public dgram {
protected:
    void start(const node_options &receiver = {})
    {
        m_receiver = &new_node(receiver);
        m_sender   = &new_node();
        m_ep       = link(*m_sender, *m_receiver);
    }

    /* Sends messages of every size that takes a path of its own. */
    std::vector<std::string> send_assortment()
    {
        std::vector<std::string> sent;

        for (size_t i = 0; i < 120; ++i) {
            const size_t sizes[] = {0, 1, 100 + i, 8000 + i, 20000, 65536};
            const std::string &message = sent.emplace_back(
                    pattern(sizes[i % 6], i));
            completion done;

            if (retry([&] { return send(m_ep, message, done); }) != UCS_OK) {
                EXPECT_EQ(UCS_OK, wait(done));
            }
        }
        wait([&] { return m_receiver->messages.size() >= sent.size(); });
        EXPECT_TRUE(sent == m_receiver->messages);
        return sent;
    }

    /* Nothing arrives, until the endpoint takes no more. */
    size_t block()
    {
        size_t count = 0;

        m_receiver->sockets.deafen();
        while (send(m_ep, pattern(8000)) == UCS_OK) {
            ++count;
        }
        return count;
    }

    void expect_kept_descriptors(const node_options &options);

    node *m_sender = nullptr, *m_receiver = nullptr;
    uct_ep_h m_ep = nullptr;
};

class dgram_messages : public dgram_pair {};
class dgram_wakeup : public dgram_pair {
protected:
    void arm_and_take_a_message(ucs_thread_mode_t threads);
};

void dgram_pair::expect_kept_descriptors(const node_options &options)
{
    const size_t headroom = options.headroom;
    std::map<size_t, char *> kept;

    start(options);
    m_receiver->on_message = [&](char *data, size_t, unsigned flags) {
        if (options.alignment != 0) {
            EXPECT_EQ(0u, ((uintptr_t)data + options.align_offset) %
                                  options.alignment);
        }
        if (!(flags & UCT_CB_PARAM_FLAG_DESC)) {
            return UCS_OK;
        }
        memset(data - headroom, 'h', headroom);
        kept[m_receiver->messages.size() - 1] = data;
        return UCS_INPROGRESS;
    };

    const std::vector<std::string> sent = send_assortment();
    EXPECT_GE(kept.size(), sent.size() / 6);
    for (const auto &[index, data] : kept) {
        EXPECT_TRUE(std::string(headroom, 'h') + sent[index] ==
                    std::string(data - headroom, data + sent[index].size()));
        uct_iface_release_desc(data - headroom);
    }
}

long context_switches()
{
    rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

} // namespace


TEST_P(dgram_messages, kept_descriptors)
{
    expect_kept_descriptors({});
}

TEST_P(dgram_messages, kept_descriptors_with_headroom)
{
    node_options options;

    options.headroom = 1001;
    expect_kept_descriptors(options);
}

TEST_P(dgram_messages, kept_descriptors_with_alignment)
{
    node_options options;

    options.headroom     = 40;
    options.alignment    = 512;
    options.align_offset = 24;
    expect_kept_descriptors(options);
}

TEST_P(dgram_messages, a_burst_leaves_without_progress)
{
    start();
    m_busy = m_sender;
    for (size_t burst = 1; burst <= 5; ++burst) {
        for (size_t i = 0; i < 7; ++i) {
            ASSERT_EQ(UCS_OK, send(m_ep, "one of seven"));
        }
        wait([&] { return m_receiver->messages.size() == 7 * burst; });
        compute(0.01 * burst);
    }
}

TEST_P(dgram_messages, a_loss_is_repaired_while_both_compute)
{
    start();
    m_receiver->sockets.deafen();
    ASSERT_EQ(UCS_OK, send(m_ep, "lost at first"));
    m_receiver->sockets.deafen(false);
    wait_for([&] { return uct_ep_flush(m_ep, 0, nullptr) == UCS_OK; });
    EXPECT_TRUE(m_receiver->messages.empty());
    wait([&] { return m_receiver->messages.size() == 1; });
}

TEST_P(dgram_messages, to_itself)
{
    m_sender = m_receiver = &new_node();
    m_ep                  = link(*m_sender, *m_sender);
    send_assortment();
}

/* The kernel refuses to segment for a socket that sends no checksums. */
TEST_P(dgram_messages, refused_segmentation_offload)
{
    m_may_warn = true;
    start();
    m_sender->sockets.set_option(SO_NO_CHECK, 1);
    send_assortment();

    /* A refusal that a signal handler meets cannot be logged. */
    if (GetParam() != UCS_ASYNC_MODE_SIGNAL) {
        EXPECT_EQ(1u, logged("refuses segmentation offload"));
    }
}

TEST_P(dgram_messages, a_handler_may_do_anything)
{
    start();
    uct_ep_h back = link(*m_receiver, *m_sender);

    m_receiver->on_message = [&](char *data, size_t length, unsigned) {
        const std::string before(data, length);

        m_receiver->progress();
        uct_iface_event_arm(m_receiver->iface, UCT_EVENT_RECV);
        EXPECT_EQ(before, std::string(data, length));
        EXPECT_EQ(UCS_OK, send(back, before));
        uct_iface_flush(m_receiver->iface, 0, nullptr);
        m_receiver->destroy(back);
        back = m_receiver->connect(m_sender->address);
        return UCS_OK;
    };

    for (size_t i = 0; i < 50; ++i) {
        ASSERT_EQ(UCS_OK, send(m_ep, std::to_string(i)));
    }
    wait([&] { return m_sender->messages.size() >= 50; });
    EXPECT_EQ(m_receiver->messages, m_sender->messages);
}

TEST_P(dgram_messages, nothing_passes_a_pending_request)
{
    request first([&] { return send(m_ep, "first"); });
    request last([&] {
        m_sender->destroy(std::exchange(m_ep, nullptr));
        return UCS_OK;
    });

    start();
    EXPECT_EQ(UCS_ERR_BUSY, uct_ep_pending_add(m_ep, &first, 0));
    const size_t count = block();
    ASSERT_EQ(UCS_OK, uct_ep_pending_add(m_ep, &first, 0));
    ASSERT_EQ(UCS_OK, uct_ep_pending_add(m_ep, &last, 0));

    m_receiver->sockets.deafen(false);
    m_busy = m_sender;
    wait([&] { return m_receiver->messages.size() == count; });
    EXPECT_EQ(UCS_ERR_NO_RESOURCE, send(m_ep, "intruder"));
    EXPECT_EQ(UCS_ERR_NO_RESOURCE, uct_ep_flush(m_ep, 0, nullptr));

    m_busy = nullptr;
    wait([&] { return !m_ep && (m_receiver->messages.size() > count); });
    EXPECT_EQ("first", m_receiver->messages.back());
}


/* Either the sleeper or async progress may be the one that takes it in. */
TEST_P(dgram_wakeup, by_a_message)
{
    start();
    for (size_t i = 0; i < 60; ++i) {
        wait([&] {
            return uct_iface_event_arm(m_receiver->iface, UCT_EVENT_RECV) ==
                   UCS_OK;
        });
        compute((i % 10) * 0.7e-3);
        ASSERT_EQ(UCS_OK, send(m_ep, "wake up"));
        compute((i % 3) * 2e-3);
        ASSERT_TRUE(is_readable(m_receiver->event_fd, 5)) << i;
        wait_for([&] { return m_receiver->messages.size() > i; },
                 [&] {
                     m_receiver->progress();
                     sched_yield();
                 });
    }
}

TEST_P(dgram_wakeup, no_arming_over_a_message)
{
    start();
    m_busy = m_receiver;
    ASSERT_EQ(UCS_OK, send(m_ep, "waiting"));
    ASSERT_EQ(UCS_OK, flush(m_ep));
    EXPECT_EQ(UCS_ERR_BUSY,
              uct_iface_event_arm(m_receiver->iface, UCT_EVENT_RECV));
}

/* In the next three, what the sleeper polls for comes about between its look
 * and its progress, which must not then report that nothing has happened. */
TEST_P(dgram_wakeup, by_the_end_of_a_flush)
{
    start();
    m_receiver->sockets.deafen();
    ASSERT_EQ(UCS_OK, send(m_ep, "to be acknowledged"));
    ASSERT_EQ(UCS_INPROGRESS, uct_ep_flush(m_ep, 0, nullptr));
    m_receiver->sockets.deafen(false);
    wait_for([&] { return uct_ep_flush(m_ep, 0, nullptr) == UCS_OK; });
    EXPECT_NO_THROW(m_sender->sleep());
}

TEST_P(dgram_wakeup, by_room_to_send)
{
    start();
    const size_t count = block();

    m_receiver->sockets.deafen(false);
    m_busy = m_sender;
    wait([&] { return m_receiver->messages.size() == count; });
    compute(0.02);
    EXPECT_NO_THROW(m_sender->sleep());
}

TEST_P(dgram_wakeup, by_a_put)
{
    start();
    const remote flag = new_region(*m_receiver, 8).at;

    m_busy = m_receiver;
    ASSERT_EQ(UCS_OK, uct_ep_put_short(m_ep, "1", 1, flag.address, flag.key));
    ASSERT_EQ(UCS_OK, flush(m_ep));
    EXPECT_NO_THROW(m_receiver->sleep(UCT_EVENT_RECV));
}

TEST_P(dgram_wakeup, by_a_pending_request)
{
    bool sent = false;
    request waiting([&] {
        const ucs_status_t status = send(m_ep, pattern(8000));

        sent = (status == UCS_OK);
        return status;
    });

    start();
    block();
    ASSERT_EQ(UCS_OK, uct_ep_pending_add(m_ep, &waiting, 0));
    m_receiver->sockets.deafen(false);
    wait_for([&] { return sent; },
             [&] {
                 m_receiver->progress();
                 m_sender->sleep();
             });
}

TEST_P(dgram_wakeup, by_a_timeout)
{
    node &sender = new_node({{{"TIMEOUT", "100ms"}}}), &peer = new_node();

    peer.sockets.deafen();
    ASSERT_EQ(UCS_OK, send(sender.connect(peer.address), "unheard"));
    wait_for([&] { return !sender.failures.empty(); },
             [&] { sender.sleep(UCT_EVENT_RECV); });
}

TEST_P(dgram_wakeup, idle_sleepers_are_left_alone)
{
    start();
    run_for(0.1);
    for (const node &each : m_nodes) {
        ASSERT_EQ(UCS_OK, uct_iface_event_arm(each.iface, UCT_EVENT_RECV));
    }

    compute(0.02);
    const long before = context_switches();
    EXPECT_FALSE(is_readable(m_sender->event_fd, 0.2));
    EXPECT_FALSE(is_readable(m_receiver->event_fd, 0));
    if (GetParam() != UCS_ASYNC_MODE_SIGNAL) {
        EXPECT_LT(context_switches() - before, 15);
    }
}

void dgram_wakeup::arm_and_take_a_message(ucs_thread_mode_t threads)
{
    node_options options;

    options.threads = threads;
    start(options);
    run_for(0.1);

    const size_t before = m_receiver->messages.size();

    ASSERT_EQ(UCS_OK, uct_iface_event_arm(m_receiver->iface, UCT_EVENT_RECV));
    ASSERT_EQ(UCS_OK, send(m_ep, "first"));
    wait([&] { return m_receiver->messages.size() > before; });
}

TEST_P(dgram_wakeup, by_another_thread_that_has_taken_the_message)
{
    arm_and_take_a_message(UCS_THREAD_MODE_SERIALIZED);
    EXPECT_TRUE(is_readable(m_receiver->event_fd, 0));
}

TEST_P(dgram_wakeup, by_a_message_that_its_only_thread_has_taken_since_it_armed)
{
    arm_and_take_a_message(UCS_THREAD_MODE_SINGLE);
    EXPECT_TRUE(is_readable(m_receiver->event_fd, 10));
}

/* The descriptors in the epoll set @a fd */
static size_t num_watched(int fd)
{
    std::ifstream info("/proc/self/fdinfo/" + std::to_string(fd));
    size_t count = 0;

    for (std::string word; info >> word;) {
        count += (word == "tfd:");
    }
    return count;
}

/* A socket in an epoll set slows every packet. */
TEST_P(dgram_wakeup, an_iface_out_of_parking_is_watched_no_more)
{
    const unsigned both = UCT_PROGRESS_SEND | UCT_PROGRESS_RECV;
    const node &parked  = new_node();
    const size_t before = num_watched(parked.event_fd);

    uct_iface_progress_disable(parked.iface, both);
    ASSERT_EQ(UCS_OK, uct_iface_event_arm(parked.iface, UCT_EVENT_RECV));
    ASSERT_GT(num_watched(parked.event_fd), before);

    uct_iface_progress_enable(parked.iface, both);
    EXPECT_TRUE(is_readable(parked.event_fd, 0));
    wait([&] { return num_watched(parked.event_fd) == before; });
}

INSTANTIATE_TEST_SUITE_P(, dgram_messages, ASYNC_MODES, async_mode_name);
INSTANTIATE_TEST_SUITE_P(, dgram_wakeup, ASYNC_MODES, async_mode_name);
