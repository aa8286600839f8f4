/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef TEST_DGRAM_FIXTURE_H_
#define TEST_DGRAM_FIXTURE_H_

#include <ucs/async/async_fwd.h>
#include <uct/api/uct.h>

#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

/* usnic_ud is used as a program would use it, and only over loopback. */

using condition = std::function<bool()>;
using settings  = std::map<std::string, std::string>; /* After UCX_USNIC_UD_ */

double now();

/* Time passes, and no progress is made. */
void compute(double seconds);

/* Throws if the condition stays false, and calls @a step in between. */
void wait_for(const condition &done, const std::function<void()> &step = {});

bool is_readable(int fd, double seconds);

/* Bytes that differ with the seed and the position */
std::string pattern(size_t length, uint64_t seed = 0);

/* How often the log of this case has @a text */
size_t logged(const std::string &text);


/* The UDP sockets that were opened between its creation and `collect` */
class socket_set {
public:
    socket_set();
    void collect();
    /* While deaf, they lose every datagram. */
    void deafen(bool deaf = true) const;
    void set_option(int name, int value) const;
    uint16_t port() const;

    std::set<int> fds;
};


struct completion : uct_completion_t {
    explicit completion(int operations = 1);

    int calls = 0;
    std::function<void()> then;
};


struct remote {
    remote operator+(int64_t offset) const
    {
        return {address + offset, key};
    }

    uint64_t address;
    uct_rkey_t key;
};


/* Registered memory */
class region {
public:
    region(uct_md_h md, size_t length, unsigned access = UCT_MD_MEM_ACCESS_ALL);
    ~region();
    void deregister();
    /* Any later access ends the test. */
    void forbid() const;
    void fill(const std::string &content) const;
    std::string bytes() const;

    char *data;
    size_t length;
    remote at      = {};
    uct_mem_h memh = UCT_MEM_HANDLE_NULL;

private:
    uct_md_h m_md;
};


struct node_options {
    settings changes;
    ucs_async_mode_t mode     = UCS_ASYNC_MODE_THREAD_SPINLOCK;
    uct_md_h md               = nullptr; /* Another node's, or else its own */
    bool handles_errors       = true;
    size_t headroom           = 0;
    size_t alignment          = 0;
    size_t align_offset       = 0;
    ucs_thread_mode_t threads = UCS_THREAD_MODE_SINGLE;
};


/* A worker with an iface. It keeps what it receives, and what has failed. */
class node {
public:
    explicit node(const node_options &options = {});
    ~node();
    void close();
    unsigned progress() const;
    /* Blocks unless there is work. Throws if nothing wakes it. */
    void sleep(unsigned events = UCT_EVENT_RECV | UCT_EVENT_SEND_COMP) const;
    ucs_status_t try_connect(const std::string &peer, uct_ep_h *ep_p);
    uct_ep_h connect(const std::string &peer);
    void destroy(uct_ep_h ep);

    ucs_status_t open_status;
    ucs_async_context_t *async = nullptr;
    uct_worker_h worker        = nullptr;
    uct_md_h md                = nullptr;
    uct_iface_h iface          = nullptr;
    int event_fd               = -1;
    std::string address;
    socket_set sockets;
    std::vector<std::string> messages;
    std::multimap<uct_ep_h, ucs_status_t> failures;
    std::function<ucs_status_t(char *, size_t, unsigned)> on_message;
    std::function<void(uct_ep_h)> on_failure;

private:
    ucs_status_t open_md();
    ucs_status_t open_iface(const node_options &options);

    bool m_owns_md = false;
    std::set<uct_ep_h> m_eps;
};


/* One attempt each. A message is copied, unless it has a completion. */
ucs_status_t send(uct_ep_h ep, const std::string &message);
ucs_status_t send(uct_ep_h ep, const std::string &message, completion &done);
ucs_status_t
put(uct_ep_h ep, const std::string &data, remote to, completion &done);
ucs_status_t get(uct_ep_h ep, std::string &data, remote from, completion &done);
ucs_status_t
fetch_add(uct_ep_h ep, remote word, uint64_t *old, completion &done);


/* Loads the module, keeps the log, and checks that no descriptor is left. */
class usnic_test : public testing::Test {
protected:
    void SetUp() override;
    void TearDown() override;

    bool m_may_warn      = false;
    size_t m_descriptors = 0;
};


/* Runs in each async mode. */
class dgram : public usnic_test,
              public testing::WithParamInterface<ucs_async_mode_t> {
protected:
    void TearDown() override;

    node &new_node(node_options options = {});
    region &new_region(const node &owner, size_t length,
                       unsigned access = UCT_MD_MEM_ACCESS_ALL);
    /* The endpoint has carried a message, which is forgotten. */
    uct_ep_h link(node &from, node &to);
    /* These progress every node but m_busy. */
    void wait(const condition &done);
    void run_for(double seconds);
    ucs_status_t wait(const completion &done);
    ucs_status_t retry(const std::function<ucs_status_t()> &operation);
    ucs_status_t flush(uct_ep_h ep);
    void expect_service(uct_ep_h ep, node &peer);

    const node *m_busy = nullptr;
    std::deque<node> m_nodes;
    std::deque<region> m_regions;
};

#define ASYNC_MODES                                 \
    testing::Values(UCS_ASYNC_MODE_THREAD_SPINLOCK, \
                    UCS_ASYNC_MODE_THREAD_MUTEX, UCS_ASYNC_MODE_SIGNAL)

inline std::string
async_mode_name(const testing::TestParamInfo<ucs_async_mode_t> &info)
{
    return (info.param == UCS_ASYNC_MODE_SIGNAL)       ? "signal" :
           (info.param == UCS_ASYNC_MODE_THREAD_MUTEX) ? "mutex" :
                                                         "spinlock";
}

#endif
