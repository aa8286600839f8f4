/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef TEST_SOCKCM_FIXTURE_H_
#define TEST_SOCKCM_FIXTURE_H_

#include <ucs/async/async_fwd.h>
#include <ucs_ext/net/ip.h>
#include <uct/api/uct.h>

#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

/* The module is used as a program would use it, and only over loopback. */

using events   = std::vector<std::string>;
using settings = std::map<std::string, std::string>;

/* As docs/sockcm.md gives them, independently of the module's source. */
enum {
    HELLO = 1,
    REQUEST,
    ACCEPT,
    REJECT,
    NOTIFY
};

std::string header(int type, uint32_t value, uint32_t length, int version = 1);
std::string message(int type, uint32_t value = 0, const std::string &data = "");

/* An entry of endpoint::seen. */
std::string event(const std::string &callback, ucs_status_t status);

ucsx_sockaddr_t address(const std::string &ip, uint16_t port = 0);
uct_component_h component(const std::string &name = "sockcm");
size_t count_descriptors();


/* A UCT endpoint. By default its callbacks carry the handshake on. */
struct endpoint {
    ~endpoint();
    void destroy();
    ucs_status_t connect(const std::string &data);

    uct_ep_h ep = nullptr;
    std::string sends, received, device, device_address;
    events seen;
    /* In place of the default, by the callback's name. */
    std::map<std::string, std::function<void()>> on;
};


struct request {
    uct_conn_request_h handle;
    std::string data, device, client;
};


/* A worker with a CM. */
class node {
public:
    node(ucs_async_mode_t mode, const settings &changes,
         const std::string &name);
    ~node();

    ucs_status_t listen(const ucsx_sockaddr_t &where, int backlog = 0);
    void stop_listening();
    void close();
    endpoint &dial(const ucsx_sockaddr_t &where, const std::string &data = "");
    ucs_status_t accept(const request &which, endpoint &result);
    endpoint &new_endpoint();

    ucs_async_context_t *async = nullptr;
    uct_worker_h worker        = nullptr;
    uct_cm_h cm                = nullptr;
    uct_listener_h listener    = nullptr;
    ucs_status_t open_status;
    bool packs = false; /* Dial with a pack callback, which fails on no data */
    ucsx_sockaddr_t bound = {};
    std::deque<request> requests;
    std::function<void()> on_request;
    std::deque<endpoint> endpoints;
};


/* The other end of a connection, played by the test. */
class raw_socket {
public:
    explicit raw_socket(int fd);
    raw_socket(raw_socket &&other) noexcept;
    ~raw_socket();

    static raw_socket bound_to(ucsx_sockaddr_t &where);
    static raw_socket connected_to(const ucsx_sockaddr_t &where);

    void send(const std::string &bytes) const;
    /* Appends to `received`, and tells whether the peer has closed. */
    bool poll_closed();
    /* How a process's death, or a host's, looks from the other end. */
    void close();
    void reset();
    void vanish() const;

    int fd;
    std::string received;
};


class sockcm : public testing::Test {
protected:
    void SetUp() override;
    void TearDown() override;

    node &
    new_node(const settings &changes = {}, const std::string &name = "sockcm");
    /* Listens on loopback. */
    node &new_server(const settings &changes = {});

    /* Progresses all nodes until the condition holds, or fails the test. */
    void wait(const std::function<bool()> &condition);
    void run_for(double seconds);
    /* Waits for the callbacks, and checks that no other follows. */
    void expect(const endpoint &which, const events &wanted);
    void expect(raw_socket &peer, const std::string &bytes);
    request next_request(node &server);
    endpoint &accept(node &server, const std::string &data = "");
    raw_socket accept(const raw_socket &listening);
    /* A new client makes a whole connection. */
    void expect_service(node &server);
    void expect_log(const std::string &text);

    ucs_async_mode_t m_mode = UCS_ASYNC_MODE_POLL;
    std::deque<node> m_nodes;
    size_t m_descriptors = 0;
};

#endif
