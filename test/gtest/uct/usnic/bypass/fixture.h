/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef TEST_BYPASS_FIXTURE_H_
#define TEST_BYPASS_FIXTURE_H_

/* The ring back ends, between stand-ins for the engine and for the kernel UDP
 * back end. The far end is a plain socket, so the kernel judges our frames. */

#include <common/veth_pair.h>
#include <uct/usnic/usnic_bypass.h>

#include <memory>
#include <vector>

using packets_t = std::vector<std::string>;


/* Non-blocking UDP sockets on one port of both addresses of a namespace */
struct udp_port {
    udp_port(const ucsx_ip_t &ipv4, const ucsx_ip_t &ipv6, uint16_t number);
    udp_port(const udp_port &) = delete;
    ~udp_port();

    void send(const ucsx_sockaddr_t &to, const std::string &data) const;

    /* All that is waiting */
    packets_t receive() const;

    uint16_t port;
    int fds[UCT_USNIC_NUM_FAMILIES];
};


/* One iface. It is also its own kernel back end, and its own engine. */
struct rank : uct_dgram_backend_t {
    rank(const uct_usnic_device_t *device, uint16_t port);
    ~rank();

    /* Sends one burst and kicks. Returns how many packets were taken. */
    unsigned send(const ucsx_sockaddr_t &to, const packets_t &packets);

    /* One round, @a step after the last */
    void progress(rdg_time_t step = RDG_SEC);

    uct_usnic_bypass_t *bypass() const;

    udp_port sockets;
    uct_dgram_backend_t *backend = nullptr; /* Set by the test */
    rdg_peer_t peer              = {};
    rdg_time_t now               = 1;
    unsigned kernel_polls        = 0;
    packets_t received;
    ucsx_sockaddr_t source = {};
};


/* The parameter is the family. */
class bypass_test : public veth_pair, public testing::WithParamInterface<int> {
protected:
    static constexpr uint16_t NEAR_PORT = 7000, FAR_PORT = 7100;

    void SetUp() override;
    void TearDown() override;

    /* The one for this test's family */
    static std::string either(const char *ipv4, const char *ipv6);

    /* Of host 1, 2 or any other on the link */
    static ucsx_sockaddr_t address(unsigned host, uint16_t port);

    /* Distinct packets of one size */
    static packets_t make_packets(unsigned count, size_t size);

    /* Sends to @a to until a packet leaves by the ring. */
    static void warm_up(rank &sender, const ucsx_sockaddr_t &to);

    packets_t far_receive(size_t count);

    const uct_usnic_device_t *m_device = nullptr;
    std::unique_ptr<udp_port> m_far_port;
    std::unique_ptr<rank> m_rank;

private:
    uct_usnic_device_list_t m_devices = {};
};

#endif
