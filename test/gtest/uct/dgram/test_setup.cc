/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/*
 * Makes each allocation and system call of the module fail in turn. The
 * functions below take the place of the C library's and of UCS's. Where the
 * module calls malloc itself, leaks are left to the build with ASan.
 */

#include "fixture.h"

#include <dlfcn.h>
#include <mutex>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

namespace {

/* Only the thread of the test meets failures. */
thread_local long calls_left = -1;
thread_local const char *failed_call;

std::mutex blocks_lock;
std::set<void *> *blocks; /* That the module holds; NULL outside the test */

bool is_module(const void *caller)
{
    Dl_info info;

    return (dladdr(caller, &info) != 0) &&
           (strstr(info.dli_fname, "libuct_usnic") ||
            strstr(info.dli_fname, "libnl"));
}

bool must_fail(const char *name, const void *caller)
{
    if ((calls_left < 0) || !is_module(caller) || (calls_left-- > 0)) {
        return false;
    }

    failed_call = name;
    errno       = ENOMEM;
    return true;
}

void *track(void *block, const void *caller)
{
    if ((block != nullptr) && is_module(caller)) {
        const std::lock_guard<std::mutex> guard(blocks_lock);

        if (blocks != nullptr) {
            blocks->insert(block);
        }
    }
    return block;
}

} // namespace

#define CALLER      __builtin_return_address(0)
#define REAL(_name) reinterpret_cast<decltype(&_name)>(dlsym(RTLD_NEXT, #_name))

#define SYSTEM_CALL(_type, _name, _parameters, ...)                       \
    extern "C" _type _name _parameters                                    \
    {                                                                     \
        return must_fail(#_name, CALLER) ? -1 : REAL(_name)(__VA_ARGS__); \
    }

#define ALLOCATOR(_name, _parameters, ...)                      \
    extern "C" void *_name _parameters                          \
    {                                                           \
        return must_fail(#_name, CALLER) ?                      \
                       nullptr :                                \
                       track(REAL(_name)(__VA_ARGS__), CALLER); \
    }

/* clang-format off */
SYSTEM_CALL(int, socket, (int a, int b, int c), a, b, c)
SYSTEM_CALL(int, bind, (int a, const sockaddr *b, socklen_t c), a, b, c)
SYSTEM_CALL(int, connect, (int a, const sockaddr *b, socklen_t c), a, b, c)
SYSTEM_CALL(int, getsockname, (int a, sockaddr *b, socklen_t *c), a, b, c)
SYSTEM_CALL(int, getsockopt, (int a, int b, int c, void *d, socklen_t *e), a, b, c, d, e)
SYSTEM_CALL(int, setsockopt, (int a, int b, int c, const void *d, socklen_t e), a, b, c, d, e)
SYSTEM_CALL(ssize_t, sendmsg, (int a, const msghdr *b, int c), a, b, c)
SYSTEM_CALL(ssize_t, recvmsg, (int a, msghdr *b, int c), a, b, c)
SYSTEM_CALL(int, epoll_create1, (int a), a)
SYSTEM_CALL(int, epoll_ctl, (int a, int b, int c, epoll_event *d), a, b, c, d)
SYSTEM_CALL(int, eventfd, (unsigned a, int b), a, b)
SYSTEM_CALL(int, timerfd_create, (int a, int b), a, b)
SYSTEM_CALL(ssize_t, getrandom, (void *a, size_t b, unsigned c), a, b, c)
ALLOCATOR(ucs_malloc, (size_t a, const char *b), a, b)
ALLOCATOR(ucs_calloc, (size_t a, size_t b, const char *c), a, b, c)
ALLOCATOR(ucs_class_malloc, (void *a), a)
/* clang-format on */

extern "C" int
ucs_posix_memalign(void **block, size_t boundary, size_t size, const char *name)
{
    if (must_fail("ucs_posix_memalign", CALLER)) {
        return ENOMEM;
    }

    const int error = REAL(ucs_posix_memalign)(block, boundary, size, name);
    track((error == 0) ? *block : nullptr, CALLER);
    return error;
}

extern "C" void ucs_free(void *block)
{
    {
        const std::lock_guard<std::mutex> guard(blocks_lock);

        if (blocks != nullptr) {
            blocks->erase(block);
        }
    }
    REAL(ucs_free)(block);
}


namespace {

class dgram_setup : public dgram {
protected:
    /* From opening the domain to the first put; it talks to itself. */
    ucs_status_t first_steps()
    {
        node_options options   = {{{"LINGER", "0"}}, GetParam()};
        const std::string data = pattern(20000);
        completion done;
        node self(options);
        ucs_status_t status;
        uct_ep_h ep;

        status = self.open_status;
        status = (status == UCS_OK) ? self.try_connect(self.address, &ep) :
                                      status;
        if (status != UCS_OK) {
            return status;
        }

        const region memory(self.md, data.size());
        status = (memory.memh == UCT_MEM_HANDLE_NULL) ?
                         UCS_ERR_NO_MEMORY :
                         put(ep, data, memory.at, done);
        if (status != UCS_INPROGRESS) {
            return status;
        }

        wait_for([&] { return done.calls > 0; }, [&] { self.progress(); });
        EXPECT_TRUE((done.status != UCS_OK) || (data == memory.bytes()));
        return done.status;
    }
};

void watch_blocks(std::set<void *> *set)
{
    const std::lock_guard<std::mutex> guard(blocks_lock);

    blocks = set;
}

} // namespace


TEST_P(dgram_setup, any_call_may_fail)
{
    std::set<std::string> fatal;
    static std::set<void *> held;
    ucs_status_t status;
    long index = 0;

    m_may_warn = true;
    watch_blocks(&held);
    do {
        failed_call = nullptr;
        calls_left  = index++;
        status      = first_steps();
        calls_left  = -1;
        if ((status != UCS_OK) && (failed_call != nullptr)) {
            fatal.insert(failed_call);
        }
        EXPECT_EQ(0u, held.size()) << "call " << index << ", " << failed_call;
        held.clear();
    } while (failed_call != nullptr);
    watch_blocks(nullptr);

    EXPECT_EQ(UCS_OK, status);
    for (const char *name : {"socket", "bind", "recvmsg", "epoll_create1",
                             "getrandom", "ucs_malloc", "ucs_class_malloc"}) {
        EXPECT_EQ(1u, fatal.count(name)) << name;
    }
}

INSTANTIATE_TEST_SUITE_P(, dgram_setup, ASYNC_MODES, async_mode_name);
