/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "fixture.h"

#include <netinet/tcp.h>
#include <sys/un.h>

/* Ports, addresses, settings and the memory domain. */

static bool has_ipv6()
{
    ucsx_sockaddr_t loopback = address("::1");
    int fd                   = socket(AF_INET6, SOCK_STREAM, 0);
    bool bound = bind(fd, &loopback.sa, sizeof(loopback.in6)) == 0;

    close(fd);
    return bound;
}


TEST_F(sockcm, a_restarted_server_listens_at_once)
{
    node &first = new_server();

    expect_service(first);
    first.close(); /* Its end of the connection lingers on the port */
    run_for(0);

    node &second = new_node();
    ASSERT_EQ(UCS_OK, second.listen(first.bound));
    expect_service(second);
}

TEST_F(sockcm, a_port_in_use_is_busy)
{
    node &first = new_server();

    EXPECT_EQ(UCS_ERR_BUSY, new_node().listen(first.bound));
    expect_log(ucsx_sockaddr_str(&first.bound.sa).text);
}

TEST_F(sockcm, the_tcp_cm_keeps_its_port)
{
    node &stock = new_node({}, "tcp"), &ours = new_node();

    ASSERT_EQ(UCS_OK, stock.listen(address("127.0.0.1")));
    size_t descriptors = count_descriptors();
    EXPECT_EQ(UCS_ERR_NO_DEVICE, ours.listen(stock.bound));
    EXPECT_EQ(descriptors, count_descriptors());
}

TEST_F(sockcm, tcp_behind_sockcm_is_refused)
{
    const std::pair<const char *, ucs_status_t> lists[] = {
            {"sockcm,tcp", UCS_ERR_INVALID_PARAM},
            {"sockcm,rdmacm,*", UCS_ERR_INVALID_PARAM},
            {"rdmacm,sockcm", UCS_OK},
            {"tcp,sockcm,*", UCS_OK}};

    for (const auto &[list, status] : lists) {
        setenv("UCX_SOCKADDR_TLS_PRIORITY", list, 1);
        EXPECT_EQ(status, new_node().listen(address("127.0.0.1"))) << list;
    }

    unsetenv("UCX_SOCKADDR_TLS_PRIORITY");
    expect_log("take tcp out of UCX_SOCKADDR_TLS_PRIORITY");
}

TEST_F(sockcm, an_unused_cm_holds_no_descriptor)
{
    EXPECT_EQ(UCS_OK, new_node().open_status);
    EXPECT_EQ(m_descriptors, count_descriptors());
}

TEST_F(sockcm, the_backlog_reaches_the_socket)
{
    int fd = dup(0); /* The next socket gets this number */
    tcp_info info;
    socklen_t length = sizeof(info);

    close(fd);
    EXPECT_EQ(UCS_ERR_INVALID_PARAM,
              new_node().listen(address("127.0.0.1"), -1));
    ASSERT_EQ(UCS_OK, new_node().listen(address("127.0.0.1"), 7));
    ASSERT_EQ(0, getsockopt(fd, SOL_TCP, TCP_INFO, &info, &length));
    EXPECT_EQ(7u, info.tcpi_sacked); /* The backlog, on a listening socket */
}

TEST_F(sockcm, any_loopback_address_is_on_lo)
{
    node &server = new_node();

    ASSERT_EQ(UCS_OK, server.listen(address("127.0.0.2")));
    new_node().dial(server.bound);
    EXPECT_EQ("lo", accept(server).device);
}

TEST_F(sockcm, ipv6)
{
    if (!has_ipv6()) {
        GTEST_SKIP() << "loopback has no IPv6 address";
    }

    node &server = new_node();
    ASSERT_EQ(UCS_OK, server.listen(address("::1")));
    endpoint &client = new_node().dial(server.bound);
    expect(accept(server), {"notify"});
    EXPECT_EQ(std::string({0, AF_INET6}) + std::string(15, 0) + '\1',
              client.device_address);
}

TEST_F(sockcm, bad_settings_are_named)
{
    const settings bad = {{"PRIV_DATA_LEN", "inf"},
                          {"TIMEOUT", "0"},
                          {"REQUEST_TIMEOUT", "auto"},
                          {"PEER_TIMEOUT", "100000s"},
                          {"MAX_SILENT", "0"}};

    for (const auto &setting : bad) {
        EXPECT_EQ(UCS_ERR_INVALID_PARAM, new_node({setting}).open_status);
        expect_log("UCX_SOCKCM_" + setting.first + " must");
    }
}

TEST_F(sockcm, the_memory_domain_knows_addresses_only)
{
    const sockaddr_un path = {AF_UNIX, "socket"};
    const auto local = UCT_SOCKADDR_ACC_LOCAL, remote = UCT_SOCKADDR_ACC_REMOTE;
    ucsx_sockaddr_t busy = new_server().bound;
    uct_md_config_t *config;
    uct_md_attr_t attr;
    uct_mem_h memh;
    uct_md_h md;

    ASSERT_EQ(UCS_OK,
              uct_md_config_read(component(), nullptr, nullptr, &config));
    ASSERT_EQ(UCS_OK, uct_md_open(component(), "sockcm", config, &md));
    uct_config_release(config);
    ASSERT_EQ(UCS_OK, uct_md_query(md, &attr));
    EXPECT_EQ((UCT_API < UCT_VERSION(1, 16)) ? UCT_MD_FLAG_SOCKADDR : 0,
              attr.cap.flags);
    EXPECT_EQ(0u, attr.cap.reg_mem_types);
    EXPECT_EQ(UCS_ERR_UNSUPPORTED,
              uct_md_mem_reg(md, &attr, 1, UCT_MD_MEM_ACCESS_ALL, &memh));

    auto asks = [md](const auto &sa, uct_sockaddr_accessibility_t mode,
                     socklen_t cut = 0) {
        ucs_sock_addr_t which = {(const sockaddr *)&sa,
                                 (socklen_t)sizeof(sa) - cut};

        return uct_md_is_sockaddr_accessible(md, &which, mode);
    };

    EXPECT_FALSE(asks(path, local));
    EXPECT_FALSE(asks(path, remote));
    EXPECT_FALSE(asks(busy.in, local, 1));
    EXPECT_FALSE(asks(address("::1"), local, 1));
    if (UCT_API < UCT_VERSION(1, 16)) {
        EXPECT_TRUE(asks(busy, local));
        EXPECT_TRUE(asks(busy, remote));
        EXPECT_TRUE(asks(address("0.0.0.0"), local));
        EXPECT_TRUE(asks(address("::ffff:127.0.0.1"), local));
        EXPECT_EQ(has_ipv6(), asks(address("::1"), remote));
    }
    uct_md_close(md);
}
