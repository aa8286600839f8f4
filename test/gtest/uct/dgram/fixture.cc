/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "fixture.h"

#include <ucs/config/global_opts.h>
#include <ucs/debug/log_def.h>

#include <chrono>
#include <dlfcn.h>
#include <filesystem>
#include <linux/filter.h>
#include <mutex>
#include <netinet/in.h>
#include <poll.h>
#include <sys/mman.h>
#include <thread>
#include <utility>

namespace {

constexpr double TIME_LIMIT = 20;
constexpr uint8_t AM_ID     = 3;

std::mutex log_lock;
std::string log_text;

ucs_log_func_rc_t
keep_log(const char *, unsigned, const char *, ucs_log_level_t level,
         const ucs_log_component_config_t *, const char *format, va_list args)
{
    const std::lock_guard<std::mutex> guard(log_lock);
    char line[1024];

    vsnprintf(line, sizeof(line), format, args);
    log_text.append(ucs_log_level_names[level]).append(" ").append(line);
    log_text += '\n';
    return UCS_LOG_FUNC_RC_STOP;
}

std::set<int> open_descriptors()
{
    std::set<int> fds;

    for (const auto &entry :
         std::filesystem::directory_iterator("/proc/self/fd")) {
        fds.insert(std::stoi(entry.path().filename()));
    }
    return fds;
}

std::set<int> udp_sockets()
{
    socklen_t size = sizeof(int);
    std::set<int> found;
    int protocol;

    for (int fd : open_descriptors()) {
        if ((getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0) &&
            (protocol == IPPROTO_UDP)) {
            found.insert(fd);
        }
    }
    return found;
}

uct_component_h usnic_component()
{
    uct_component_attr_t attr = {UCT_COMPONENT_ATTR_FIELD_NAME};
    static uct_component_h usnic;
    uct_component_h *list;
    unsigned left;

    if ((usnic == nullptr) && (uct_query_components(&list, &left) == UCS_OK)) {
        while ((left-- > 0) && (usnic == nullptr)) {
            uct_component_query(list[left], &attr);
            usnic = (strcmp(attr.name, "usnic") == 0) ? list[left] : nullptr;
        }
        uct_release_component_list(list);
    }
    return usnic;
}

ucs_status_t message_cb(void *arg, void *data, size_t length, unsigned flags)
{
    auto self = static_cast<node *>(arg);

    self->messages.emplace_back(static_cast<char *>(data), length);
    return self->on_message ?
                   self->on_message(static_cast<char *>(data), length, flags) :
                   UCS_OK;
}

ucs_status_t failure_cb(void *arg, uct_ep_h ep, ucs_status_t status)
{
    auto self = static_cast<node *>(arg);

    self->failures.emplace(ep, status);
    if (self->on_failure) {
        self->on_failure(ep);
    }
    return UCS_OK;
}

void completion_cb(uct_completion_t *comp)
{
    auto self = static_cast<completion *>(comp);

    ++self->calls;
    if (self->then) {
        self->then();
    }
}

size_t pack_cb(void *buffer, void *arg)
{
    return static_cast<const std::string *>(arg)->copy(
            static_cast<char *>(buffer), std::string::npos);
}

uct_iov_t iov_of(const std::string &data)
{
    return {const_cast<char *>(data.data()), data.size(), UCT_MEM_HANDLE_NULL,
            0, 1};
}

} // namespace


double now()
{
    const std::chrono::duration<double> time =
            std::chrono::steady_clock::now().time_since_epoch();

    return time.count();
}

void compute(double seconds)
{
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

void wait_for(const condition &done, const std::function<void()> &step)
{
    const double deadline = now() + TIME_LIMIT;

    while (!done()) {
        if (now() > deadline) {
            throw std::runtime_error("the wait timed out");
        }
        step ? step() : compute(100e-6);
    }
}

bool is_readable(int fd, double seconds)
{
    const double deadline = now() + seconds;
    pollfd entry          = {fd, POLLIN, 0};
    int count;

    /* The signal mode interrupts every wait. */
    do {
        count = poll(&entry, 1, std::max(0, (int)((deadline - now()) * 1e3)));
    } while ((count < 0) && (now() < deadline));
    return count > 0;
}

std::string pattern(size_t length, uint64_t seed)
{
    std::string bytes(length + sizeof(seed), 0);

    for (size_t i = 0; i < length; i += sizeof(seed)) {
        seed = (seed * 6364136223846793005u) + 1442695040888963407u;
        memcpy(&bytes[i], &seed, sizeof(seed));
    }
    bytes.resize(length);
    return bytes;
}

size_t logged(const std::string &text)
{
    const std::lock_guard<std::mutex> guard(log_lock);
    size_t count = 0;

    for (size_t at = 0; (at = log_text.find(text, at)) != std::string::npos;
         ++at) {
        ++count;
    }
    return count;
}


socket_set::socket_set() : fds(udp_sockets())
{
}

void socket_set::collect()
{
    const std::set<int> earlier = std::exchange(fds, udp_sockets());

    for (int fd : earlier) {
        fds.erase(fd);
    }
}

void socket_set::deafen(bool deaf) const
{
    sock_filter verdict      = BPF_STMT(BPF_RET | BPF_K, deaf ? 0 : ~0u);
    const sock_fprog program = {1, &verdict};

    ASSERT_FALSE(fds.empty());
    for (int fd : fds) {
        ASSERT_EQ(0, setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program,
                                sizeof(program)));
    }
}

void socket_set::set_option(int name, int value) const
{
    for (int fd : fds) {
        ASSERT_EQ(0, setsockopt(fd, SOL_SOCKET, name, &value, sizeof(value)));
    }
}

uint16_t socket_set::port() const
{
    sockaddr_in6 name = {}; /* The port is in the same place for IPv4 */
    socklen_t size    = sizeof(name);

    getsockname(*fds.begin(), reinterpret_cast<sockaddr *>(&name), &size);
    return ntohs(name.sin6_port);
}


completion::completion(int operations)
    : uct_completion_t{completion_cb, operations, UCS_OK}
{
}


region::region(uct_md_h md, size_t length, unsigned access)
    : data(static_cast<char *>(mmap(nullptr, length, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
      length(length), m_md(md)
{
    uct_rkey_bundle_t bundle = {};
    char packed[64];

    if (uct_md_mem_reg(md, data, length, access, &memh) == UCS_OK) {
        EXPECT_EQ(UCS_OK, uct_md_mkey_pack(md, memh, packed));
        EXPECT_EQ(UCS_OK, uct_rkey_unpack(usnic_component(), packed, &bundle));
    }
    at = {reinterpret_cast<uintptr_t>(data), bundle.rkey};
}

region::~region()
{
    deregister();
    munmap(data, length);
}

void region::deregister()
{
    if (memh != UCT_MEM_HANDLE_NULL) {
        EXPECT_EQ(UCS_OK, uct_md_mem_dereg(m_md, memh));
        memh = UCT_MEM_HANDLE_NULL;
    }
}

void region::forbid() const
{
    ASSERT_EQ(0, mprotect(data, length, PROT_NONE));
}

void region::fill(const std::string &content) const
{
    content.copy(data, length);
}

std::string region::bytes() const
{
    return {data, length};
}


node::node(const node_options &options) : md(options.md)
{
    EXPECT_EQ(UCS_OK, ucs_async_context_create(options.mode, &async));
    EXPECT_EQ(UCS_OK, uct_worker_create(async, options.threads, &worker));
    for (const auto &[name, value] : options.changes) {
        setenv(("UCX_USNIC_UD_" + name).c_str(), value.c_str(), 1);
    }

    open_status = (md == nullptr) ? open_md() : UCS_OK;
    open_status = (open_status == UCS_OK) ? open_iface(options) : open_status;
    for (const auto &change : options.changes) {
        unsetenv(("UCX_USNIC_UD_" + change.first).c_str());
    }
    sockets.collect();
}

ucs_status_t node::open_md()
{
    uct_md_config_t *config;
    ucs_status_t status;

    status = uct_md_config_read(usnic_component(), nullptr, nullptr, &config);
    if (status == UCS_OK) {
        status    = uct_md_open(usnic_component(), "usnic", config, &md);
        m_owns_md = (status == UCS_OK);
        uct_config_release(config);
    }
    return status;
}

ucs_status_t node::open_iface(const node_options &options)
{
    uct_iface_params_t params = {};
    uct_iface_config_t *config;
    uct_iface_attr_t attr;
    ucs_status_t status;

    params.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE |
                        UCT_IFACE_PARAM_FIELD_DEVICE |
                        UCT_IFACE_PARAM_FIELD_RX_HEADROOM;
    if (options.handles_errors) {
        params.field_mask |= UCT_IFACE_PARAM_FIELD_ERR_HANDLER |
                             UCT_IFACE_PARAM_FIELD_ERR_HANDLER_ARG;
    }
    if (options.alignment != 0) {
        params.field_mask |= UCT_IFACE_PARAM_FIELD_AM_ALIGNMENT |
                             UCT_IFACE_PARAM_FIELD_AM_ALIGN_OFFSET;
    }
    params.open_mode       = UCT_IFACE_OPEN_MODE_DEVICE;
    params.mode.device     = {"usnic_ud", "lo"};
    params.rx_headroom     = options.headroom;
    params.am_alignment    = options.alignment;
    params.am_align_offset = options.align_offset;
    params.err_handler     = failure_cb;
    params.err_handler_arg = this;

    status = uct_md_iface_config_read(md, "usnic_ud", nullptr, nullptr,
                                      &config);
    if (status == UCS_OK) {
        status = uct_iface_open(md, worker, &params, config, &iface);
        uct_config_release(config);
    }
    if (status != UCS_OK) {
        iface = nullptr;
        return status;
    }

    uct_iface_query(iface, &attr);
    address.resize(attr.iface_addr_len);
    uct_iface_get_address(iface,
                          reinterpret_cast<uct_iface_addr_t *>(&address[0]));
    uct_iface_event_fd_get(iface, &event_fd);
    uct_iface_progress_enable(iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
    return uct_iface_set_am_handler(iface, AM_ID, message_cb, this, 0);
}

node::~node()
{
    close();
    if (m_owns_md) {
        uct_md_close(md);
    }
    uct_worker_destroy(worker);
    ucs_async_context_destroy(async);
}

void node::close()
{
    while (!m_eps.empty()) {
        destroy(*m_eps.begin());
    }

    if (iface != nullptr) {
        uct_iface_close(std::exchange(iface, nullptr));
    }
}

unsigned node::progress() const
{
    return uct_worker_progress(worker);
}

void node::sleep(unsigned events) const
{
    if ((progress() == 0) && (uct_iface_event_arm(iface, events) == UCS_OK) &&
        !is_readable(event_fd, TIME_LIMIT / 4)) {
        throw std::runtime_error("nothing woke the sleeper");
    }
}

ucs_status_t node::try_connect(const std::string &peer, uct_ep_h *ep_p)
{
    uct_ep_params_t params = {
            UCT_EP_PARAM_FIELD_IFACE | UCT_EP_PARAM_FIELD_IFACE_ADDR, iface};
    ucs_status_t status;

    params.iface_addr = reinterpret_cast<const uct_iface_addr_t *>(peer.data());
    status            = uct_ep_create(&params, ep_p);
    if (status == UCS_OK) {
        m_eps.insert(*ep_p);
    }
    return status;
}

uct_ep_h node::connect(const std::string &peer)
{
    uct_ep_h ep;

    if (try_connect(peer, &ep) != UCS_OK) {
        throw std::runtime_error("no endpoint");
    }
    return ep;
}

void node::destroy(uct_ep_h ep)
{
    m_eps.erase(ep);
    uct_ep_destroy(ep);
}


ucs_status_t send(uct_ep_h ep, const std::string &message)
{
    const ssize_t result = uct_ep_am_bcopy(
            ep, AM_ID, pack_cb, const_cast<std::string *>(&message), 0);

    return static_cast<ucs_status_t>(std::min<ssize_t>(result, UCS_OK));
}

ucs_status_t send(uct_ep_h ep, const std::string &message, completion &done)
{
    const uct_iov_t iov = iov_of(message);

    return uct_ep_am_zcopy(ep, AM_ID, nullptr, 0, &iov, 1, 0, &done);
}

ucs_status_t
put(uct_ep_h ep, const std::string &data, remote to, completion &done)
{
    const uct_iov_t iov = iov_of(data);

    return uct_ep_put_zcopy(ep, &iov, 1, to.address, to.key, &done);
}

ucs_status_t get(uct_ep_h ep, std::string &data, remote from, completion &done)
{
    const uct_iov_t iov = iov_of(data);

    return uct_ep_get_zcopy(ep, &iov, 1, from.address, from.key, &done);
}

ucs_status_t
fetch_add(uct_ep_h ep, remote word, uint64_t *old, completion &done)
{
    return uct_ep_atomic64_fetch(ep, UCT_ATOMIC_OP_ADD, 1, old, word.address,
                                 word.key, &done);
}


void usnic_test::SetUp()
{
    ASSERT_NE(nullptr, dlopen(USNIC_MODULE, RTLD_NOW)) << dlerror();
    ASSERT_NE(nullptr, usnic_component());
    setenv("UCX_USNIC_UD_BACKEND", "udp", 1);
    ucs_global_opts.log_component.log_level = UCS_LOG_LEVEL_DIAG;
    log_text.clear();
    ucs_log_push_handler(keep_log);
    m_descriptors = open_descriptors().size();
}

void usnic_test::TearDown()
{
    ucs_log_pop_handler();
    EXPECT_TRUE(m_may_warn || (logged("WARN ") + logged("ERROR ") == 0));
    EXPECT_EQ(m_descriptors, open_descriptors().size());
    if (HasFailure()) {
        std::cout << log_text.substr(0, 4000);
    }
}


void dgram::TearDown()
{
    /* A failed case may have left callbacks whose captures are gone. */
    for (node &each : m_nodes) {
        each.on_message = nullptr;
        each.on_failure = nullptr;
        each.close();
    }

    m_regions.clear();
    m_nodes.clear();
    usnic_test::TearDown();
}

node &dgram::new_node(node_options options)
{
    options.mode = GetParam();
    options.changes.emplace("LINGER", "50ms");
    if (m_nodes.emplace_back(options).open_status != UCS_OK) {
        throw std::runtime_error("no iface");
    }
    return m_nodes.back();
}

region &dgram::new_region(const node &owner, size_t length, unsigned access)
{
    return m_regions.emplace_back(owner.md, length, access);
}

uct_ep_h dgram::link(node &from, node &to)
{
    uct_ep_h ep = from.connect(to.address);

    expect_service(ep, to);
    to.messages.clear();
    return ep;
}

void dgram::wait(const condition &done)
{
    wait_for(done, [this] {
        unsigned events = 0;

        for (const node &each : m_nodes) {
            events += (&each == m_busy) ? 0 : each.progress();
        }
        if (events == 0) {
            compute(10e-6);
        }
    });
}

void dgram::run_for(double seconds)
{
    const double end = now() + seconds;

    wait([end] { return now() > end; });
}

ucs_status_t dgram::wait(const completion &done)
{
    wait([&] { return done.calls > 0; });
    return done.status;
}

ucs_status_t dgram::retry(const std::function<ucs_status_t()> &operation)
{
    ucs_status_t status;

    wait([&] { return (status = operation()) != UCS_ERR_NO_RESOURCE; });
    return status;
}

ucs_status_t dgram::flush(uct_ep_h ep)
{
    completion done;
    const ucs_status_t status = retry(
            [&] { return uct_ep_flush(ep, 0, &done); });

    return (status == UCS_INPROGRESS) ? wait(done) : status;
}

void dgram::expect_service(uct_ep_h ep, node &peer)
{
    const std::string message = pattern(100, peer.messages.size());

    ASSERT_EQ(UCS_OK, retry([&] { return send(ep, message); }));
    wait([&] {
        return !peer.messages.empty() && (peer.messages.back() == message);
    });
    EXPECT_EQ(UCS_OK, flush(ep));
}
