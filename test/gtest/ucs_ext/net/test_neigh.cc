/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include <common/veth_pair.h>
#include <ucs_ext/net/neigh.h>


class neigh : public veth_pair {
protected:
    void SetUp() override
    {
        veth_pair::SetUp();
        if (!IsSkipped()) {
            reopen();
        }
    }

    void TearDown() override
    {
        close_table();
        veth_pair::TearDown();
    }

    void close_table()
    {
        if (m_table != nullptr) {
            ucsx_neigh_table_destroy(m_table);
        }
    }

    void reopen()
    {
        close_table();
        ASSERT_EQ(UCS_OK, ucsx_neigh_table_create(if_nametoindex("eth0"),
                                                  &m_table, nullptr));
    }

    const ucsx_neigh_t *get(const std::string &text)
    {
        ucsx_ip_t address = ip(text);

        return ucsx_neigh_get(m_table, &address);
    }

    /* Makes the kernel look for it. */
    static void send_to(const ucsx_neigh_t *entry)
    {
        ucsx_sockaddr_t to = ucsx_sockaddr_make(&entry->ip, 9, 0);
        int fd             = socket(entry->ip.family, SOCK_DGRAM, 0);

        EXPECT_EQ(0, sendto(fd, "", 0, 0, &to.sa, ucsx_sockaddr_size(&to.sa)));
        close(fd);
    }

    unsigned poll()
    {
        return ucsx_neigh_table_poll(m_table);
    }

    bool becomes(const ucsx_neigh_t *entry, ucsx_neigh_state_t state)
    {
        return eventually([&] {
            poll();
            return entry->state == state;
        });
    }

    ucsx_neigh_table_t *m_table = nullptr;
};

TEST_F(neigh, resolves_once_a_socket_sends)
{
    for (const char *text : {"10.77.0.2", "fd77::2"}) {
        const ucsx_neigh_t *entry = get(text);

        EXPECT_EQ(UCSX_NEIGH_UNKNOWN, entry->state);
        send_to(entry);
        ASSERT_TRUE(becomes(entry, UCSX_NEIGH_VALID)) << text;
        EXPECT_EQ(0, memcmp(entry->mac, "\2\0\0\0\0\2", UCSX_MAC_SIZE));
    }
}

TEST_F(neigh, knows_what_the_kernel_knew_before)
{
    run("ip neigh add 10.77.0.9 lladdr 02:00:00:00:00:09 dev eth0 nud stale");
    reopen();
    EXPECT_EQ(UCSX_NEIGH_STALE, get("10.77.0.9")->state);
    EXPECT_EQ(9, get("10.77.0.9")->mac[5]);
}

TEST_F(neigh, follows_a_change_and_a_deletion)
{
    const ucsx_neigh_t *entry = get("10.77.0.9");

    run("ip neigh add 10.77.0.9 lladdr 02:00:00:00:00:09 dev eth0");
    run("ip neigh replace 10.77.0.9 lladdr 02:00:00:00:00:19 dev eth0");
    EXPECT_TRUE(poll() & UCSX_NEIGH_NEWS_NEIGHBOUR);
    EXPECT_EQ(UCSX_NEIGH_VALID, entry->state);
    EXPECT_EQ(0x19, entry->mac[5]);

    run("ip neigh del 10.77.0.9 dev eth0");
    EXPECT_TRUE(poll() & UCSX_NEIGH_NEWS_NEIGHBOUR);
    EXPECT_EQ(UCSX_NEIGH_UNKNOWN, entry->state);
}

TEST_F(neigh, fails_when_nobody_answers_and_recovers)
{
    const ucsx_neigh_t *entry = get("10.77.0.9");

    run("ip ntable change name arp_cache dev eth0 retrans 20");
    send_to(entry);
    ASSERT_TRUE(becomes(entry, UCSX_NEIGH_FAILED));

    run_far("ip addr add 10.77.0.9/24 dev eth0");
    send_to(entry);
    EXPECT_TRUE(becomes(entry, UCSX_NEIGH_VALID));
}

TEST_F(neigh, other_links_and_strangers_are_no_news)
{
    const ucsx_neigh_t *entry = get("10.77.0.9");

    run("ip link add other type veth peer name other2 && "
        "ip neigh add 10.77.0.9 lladdr 02:00:00:00:00:09 dev other && "
        "ip neigh add 10.77.0.8 lladdr 02:00:00:00:00:08 dev eth0");
    poll();
    EXPECT_EQ(UCSX_NEIGH_UNKNOWN, entry->state);

    run("ip neigh replace 10.77.0.8 lladdr 02:00:00:00:00:18 dev eth0");
    EXPECT_FALSE(poll() & UCSX_NEIGH_NEWS_NEIGHBOUR);
}

TEST_F(neigh, follows_its_own_address)
{
    EXPECT_EQ(1, ucsx_neigh_table_mac(m_table)[5]);
    run("ip link set eth0 address 02:00:00:00:00:11");
    EXPECT_TRUE(poll() & UCSX_NEIGH_NEWS_NEIGHBOUR);
    EXPECT_EQ(0x11, ucsx_neigh_table_mac(m_table)[5]);
}

TEST_F(neigh, tells_of_routes)
{
    for (const char *change : {"ip route add 10.88.0.0/16 via 10.77.0.2",
                               "ip route add fd88::/64 via fd77::2",
                               "ip rule add to 10.88.0.1 table 7"}) {
        poll();
        run(change);
        EXPECT_TRUE(poll() & UCSX_NEIGH_NEWS_ROUTES) << change;
    }
}

TEST_F(neigh, catches_up_after_lost_announcements)
{
    const ucsx_neigh_t *gone = get("10.77.0.8"), *come = get("10.77.0.9");

    run("ip neigh add 10.77.0.8 lladdr 02:00:00:00:00:08 dev eth0");
    ASSERT_TRUE(becomes(gone, UCSX_NEIGH_VALID));

    /* Far more than the socket holds */
    run("seq 5000 | awk '{ printf \"neigh replace 10.77.0.7 dev eth0 lladdr "
        "02:00:00:00:01:%02x\\n\", $1 % 256 }' | ip -batch - && "
        "ip neigh del 10.77.0.8 dev eth0 && "
        "ip neigh add 10.77.0.9 lladdr 02:00:00:00:00:09 dev eth0");
    EXPECT_TRUE(becomes(come, UCSX_NEIGH_VALID));
    EXPECT_EQ(UCSX_NEIGH_UNKNOWN, gone->state);
}
