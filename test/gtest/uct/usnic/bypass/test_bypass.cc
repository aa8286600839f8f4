/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "fixture.h"


/* A ring that keeps the frames that it is given */
struct fake_ring : uct_usnic_bypass_t {
    char buffer[1000];
    size_t room = 1000;
    packets_t posted;
    packets_t started;
};

static fake_ring *as_ring(uct_usnic_bypass_t *bypass)
{
    return static_cast<fake_ring *>(bypass);
}

static const uct_usnic_ring_ops_t fake_ring_ops = {
        .reserve = [](uct_usnic_bypass_t *bypass) -> void * {
            return (as_ring(bypass)->room > 0) ? as_ring(bypass)->buffer :
                                                 nullptr;
        },
        .post =
                [](uct_usnic_bypass_t *bypass, unsigned length) {
                    as_ring(bypass)->posted.emplace_back(
                            as_ring(bypass)->buffer, length);
                    --as_ring(bypass)->room;
                },
        .kick =
                [](uct_usnic_bypass_t *bypass) {
                    EXPECT_FALSE(as_ring(bypass)->posted.empty());
                    as_ring(bypass)->started = std::move(
                            as_ring(bypass)->posted);
                    as_ring(bypass)->posted.clear();
                },
        .receive = [](uct_usnic_bypass_t *, rdg_time_t) { return 0u; },
        .destroy = [](uct_usnic_bypass_t *bypass) { delete as_ring(bypass); }};


class bypass : public bypass_test {
protected:
    void SetUp() override
    {
        bypass_test::SetUp();
        if (!IsSkipped()) {
            start(UCS_BIT(UCT_USNIC_IPV4) | UCS_BIT(UCT_USNIC_IPV6));
        }
    }

    void start(unsigned families)
    {
        const uct_usnic_ring_params_t params = {"fake",
                                                &fake_ring_ops,
                                                families,
                                                sizeof(m_ring->buffer),
                                                8,
                                                50,
                                                UCSX_FRAME_SUMS_SOFTWARE};

        m_rank.reset();
        m_rank = std::make_unique<rank>(m_device, NEAR_PORT);
        m_ring = new fake_ring();
        ASSERT_EQ(UCS_OK, uct_usnic_bypass_init(m_ring, m_device, m_rank.get(),
                                                &params, nullptr));
        m_rank->backend = &m_ring->super;
    }

    /* Whether the kernel carried all of @a packets to the far socket */
    bool goes_by_kernel(const packets_t &packets)
    {
        uint64_t ring_tx = m_ring->counters.ring_tx;

        return (m_rank->send(m_far, packets) == packets.size()) &&
               (m_ring->counters.ring_tx == ring_tx) &&
               (far_receive(packets.size()) == packets);
    }

    /* The last bytes of the MAC addresses on a frame for @a to */
    std::pair<int, int> macs_for(const ucsx_sockaddr_t &to)
    {
        warm_up(*m_rank, to);
        return {m_ring->started.at(0)[11], m_ring->started.at(0)[5]};
    }

    const ucsx_sockaddr_t m_far = address(2, FAR_PORT);
    fake_ring *m_ring           = nullptr;
};

TEST_P(bypass, nothing_is_lost_while_the_neighbour_is_sought)
{
    EXPECT_TRUE(goes_by_kernel(make_packets(3, 100)));
    EXPECT_EQ(std::make_pair(1, 2), macs_for(m_far));
}

TEST_P(bypass, a_burst_becomes_frames)
{
    ucsx_frame_filter_t filter = {ip("10.77.0.2"), ip("fd77::2"), FAR_PORT, 0};
    packets_t packets          = make_packets(3, 301);
    ucsx_frame_datagram_t datagram;

    packets.push_back("last");
    warm_up(*m_rank, m_far);
    ASSERT_EQ(4u, m_rank->send(m_far, packets));
    ASSERT_EQ(4u, m_ring->started.size());
    for (size_t i = 0; i < packets.size(); ++i) {
        const std::string &frame = m_ring->started[i];

        ASSERT_EQ(UCSX_FRAME_OK,
                  ucsx_frame_parse(&filter, frame.data(), frame.size(),
                                   UCSX_FRAME_SUMS_SOFTWARE, &datagram));
        EXPECT_EQ(packets[i], frame.substr(datagram.offset));
        EXPECT_EQ(NEAR_PORT, ucsx_sockaddr_port(&datagram.source.sa));
    }
}

TEST_P(bypass, a_full_ring_takes_fewer)
{
    warm_up(*m_rank, m_far);
    m_ring->room = 2;
    EXPECT_EQ(2u, m_rank->send(m_far, make_packets(5, 100)));
    EXPECT_EQ(0u, m_rank->send(m_far, make_packets(3, 100)));
}

TEST_P(bypass, the_kernel_takes_what_the_ring_cannot)
{
    warm_up(*m_rank, m_far);
    EXPECT_TRUE(goes_by_kernel(make_packets(9, 100)));
    EXPECT_TRUE(goes_by_kernel(make_packets(1, 959)));

    m_ring->ring_down = true;
    EXPECT_TRUE(goes_by_kernel(make_packets(1, 100)));

    start(UCS_BIT((GetParam() == AF_INET) ? UCT_USNIC_IPV6 : UCT_USNIC_IPV4));
    EXPECT_TRUE(goes_by_kernel(make_packets(1, 100)));
}

TEST_P(bypass, this_host_is_reached_by_the_kernel)
{
    m_rank->send(address(1, NEAR_PORT), {"to myself"});
    m_rank->progress(1);
    EXPECT_EQ(packets_t{"to myself"}, m_rank->received);
    EXPECT_EQ(0u, m_ring->counters.ring_tx);
}

TEST_P(bypass, headers_follow_both_mac_addresses)
{
    warm_up(*m_rank, m_far);
    run("ip link set eth0 address 02:00:00:00:00:11");
    run("ip neigh replace " + either("10.77.0.2", "fd77::2") +
        " lladdr 02:00:00:00:00:12 dev eth0");
    EXPECT_EQ(std::make_pair(0x11, 0x12), macs_for(m_far));
}

TEST_P(bypass, headers_follow_the_route)
{
    const std::string host    = either("10.77.0.2", "fd77::2");
    const std::string gateway = either("10.77.0.9", "fd77::9");

    EXPECT_EQ(2, macs_for(m_far).second);
    run("ip neigh add " + gateway + " lladdr 02:00:00:00:00:09 dev eth0");
    run("ip route add " + host + " via " + gateway);
    EXPECT_EQ(9, macs_for(m_far).second);

    run("ip link add other up type veth peer name other2 && ip link set other2 "
        "up");
    run("ip route replace " + host + " dev other");
    m_rank->progress();
    m_ring->started.clear();
    m_rank->send(m_far, {"elsewhere"});
    EXPECT_TRUE(m_ring->started.empty());
}

TEST_P(bypass, a_stale_neighbour_is_shown_to_the_kernel_once)
{
    warm_up(*m_rank, m_far);
    run("ip neigh change " + either("10.77.0.2", "fd77::2") +
        " dev eth0 nud stale lladdr 02:00:00:00:00:02");
    m_rank->progress();
    EXPECT_TRUE(goes_by_kernel(make_packets(1, 100)));
    run("ip neigh show dev eth0 | grep -q DELAY");

    m_ring->started.clear();
    m_rank->send(m_far, {"again"});
    EXPECT_EQ(1u, m_ring->started.size());
}

static packets_t warnings;

static ucs_log_func_rc_t keep_warning(const char *, unsigned, const char *,
                                      ucs_log_level_t level,
                                      const ucs_log_component_config_t *,
                                      const char *format, va_list args)
{
    char text[500];

    if (level != UCS_LOG_LEVEL_WARN) {
        return UCS_LOG_FUNC_RC_CONTINUE;
    }
    vsnprintf(text, sizeof(text), format, args);
    warnings.emplace_back(text);
    return UCS_LOG_FUNC_RC_STOP;
}

/* A send begins the next search. Without a pause, that may come before the
 * kernel has reported that the last one failed. */
constexpr unsigned PAUSE_USEC = 500;

TEST_P(bypass, an_unanswered_search_is_reported_once_and_may_heal)
{
    const std::string absent = either("10.77.0.9", "fd77::9");
    unsigned failures        = 0;

    run("ip ntable change name " + either("arp_cache", "ndisc_cache") +
        " dev eth0 retrans 10");
    warnings.clear();
    ucs_log_push_handler(keep_warning);
    EXPECT_TRUE(eventually([&] {
        usleep(PAUSE_USEC);
        m_rank->progress();
        m_rank->send(address(9, FAR_PORT), {"anyone?"});
        return (m_rank->peer.error == EHOSTUNREACH) && (++failures > 300);
    }));
    ucs_log_pop_handler();
    ASSERT_EQ(1u, warnings.size());
    EXPECT_NE(std::string::npos, warnings[0].find(absent + " does not answer"));

    run_far("ip addr add " + absent + either("/24", "/64 nodad") + " dev eth0");
    warm_up(*m_rank, address(9, FAR_PORT));
    EXPECT_EQ(0, m_rank->peer.error);
}

TEST_P(bypass, an_unanswered_search_is_forgotten_with_its_route)
{
    run("ip ntable change name " + either("arp_cache", "ndisc_cache") +
        " dev eth0 retrans 10");
    ucs_log_push_handler(keep_warning);
    EXPECT_TRUE(eventually([&] {
        usleep(PAUSE_USEC);
        m_rank->progress();
        m_rank->send(address(9, FAR_PORT), {"anyone?"});
        return m_rank->peer.error == EHOSTUNREACH;
    }));
    ucs_log_pop_handler();

    run("ip link add other up type veth peer name other2 && ip link set other2 "
        "up");
    run("ip route add " + either("10.77.0.9", "fd77::9") + " dev other");
    m_rank->progress();
    m_rank->send(address(9, FAR_PORT), {"elsewhere"});
    EXPECT_EQ(0, m_rank->peer.error);
}

TEST_P(bypass, quiet_sockets_get_few_looks_and_busy_ones_all)
{
    for (int i = 0; i < 1000; ++i) {
        m_rank->progress(RDG_USEC);
    }
    EXPECT_LE(m_rank->kernel_polls, 100u);

    m_rank->sockets.send(address(1, NEAR_PORT), "hello");
    for (int i = 0; i < 50; ++i) {
        m_rank->progress(RDG_USEC);
    }
    ASSERT_EQ(1u, m_rank->received.size());

    m_rank->sockets.send(address(1, NEAR_PORT), "again");
    m_rank->progress(1);
    EXPECT_EQ(2u, m_rank->received.size());
}

TEST_P(bypass, a_look_that_is_nearly_due_follows_a_send)
{
    warm_up(*m_rank, m_far);
    m_rank->progress();
    m_rank->progress();
    m_rank->kernel_polls = 0;
    m_rank->progress(15 * RDG_USEC);
    EXPECT_EQ(0u, m_rank->kernel_polls);

    m_rank->send(m_far, {"ping"});
    m_rank->progress(1);
    EXPECT_EQ(1u, m_rank->kernel_polls);
}

TEST_P(bypass, bad_frames_are_counted)
{
    warm_up(*m_rank, m_far);
    std::string frame = m_ring->started.at(0);

    uct_usnic_bypass_input(m_ring, frame.data(), frame.size(),
                           UCSX_FRAME_SUMS_SOFTWARE);
    uct_usnic_bypass_input(m_ring, frame.data(), 20, UCSX_FRAME_SUMS_SOFTWARE);
    EXPECT_EQ(1u, m_ring->counters.ring_rx[UCSX_FRAME_FOREIGN]);
    EXPECT_EQ(1u, m_ring->counters.ring_rx[UCSX_FRAME_MALFORMED]);
    EXPECT_TRUE(m_rank->received.empty());
}

INSTANTIATE_TEST_SUITE_P(families, bypass, testing::Values(AF_INET, AF_INET6));
