/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/*
 * Preloaded into a driver's process, this leads the uverbs device to the model.
 * It knows no rule of the card. The BAR is mapped read-only, so each write to a
 * register faults, and the model sees it in order and with its width.
 */

/* Both forms of open and mmap are defined here. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE

#include "channel.h"
#include "store.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <rdma/ib_user_verbs.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#define SHIM_EXPORT   __attribute__((visibility("default")))
#define SHIM_MAX_FDS  4096
#define SHIM_MAX_BARS 64

/* The function that ours hides */
#define SHIM_NEXT(_name)                                         \
    ({                                                           \
        static __typeof__(&_name) next;                          \
        if (next == NULL) {                                      \
            next = (__typeof__(&_name))dlsym(RTLD_NEXT, #_name); \
        }                                                        \
        next;                                                    \
    })


typedef struct {
    uintptr_t start;
    size_t length; /* Zero if the entry is free */
    unsigned vf;
    int channel;
} shim_bar_t;


/* UCX overwrites the code of whichever mmap and munmap dlsym finds. These have
 * a version that is not the default, so callers find them and dlsym does not.
 */
SHIM_EXPORT __typeof__(mmap) shim_mmap;
SHIM_EXPORT __typeof__(munmap) shim_munmap;
__asm__(".symver shim_mmap, mmap@GLIBC_2.2.5\n"
        ".symver shim_mmap, mmap64@GLIBC_2.2.5\n"
        ".symver shim_munmap, munmap@GLIBC_2.2.5");

static bool is_channel[SHIM_MAX_FDS];
static shim_bar_t bars[SHIM_MAX_BARS];
static struct sigaction displaced_action;

/* Pairs each request with its reply. Held with all signals blocked. */
static pthread_mutex_t channel_lock = PTHREAD_MUTEX_INITIALIZER;


static bool shim_owns(int fd)
{
    return (fd >= 0) && (fd < SHIM_MAX_FDS) && is_channel[fd];
}

/* Returns an errno. @a fd_p holds a descriptor or -1, before and after. */
static int shim_call(int channel, channel_request_t *request, int *fd_p)
{
    size_t size = offsetof(channel_request_t, data) +
                  ((request->op == CHANNEL_COMMAND) ? request->length : 0);
    int passed = *fd_p;
    int error  = 0;
    sigset_t all, saved;

    *fd_p = -1;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    pthread_mutex_lock(&channel_lock);
    if ((channel_send(channel, request, size, passed) < 0) ||
        ((request->op != CHANNEL_POST) &&
         (channel_receive(channel, &error, sizeof(error), 0, fd_p) <= 0))) {
        error = EIO; /* As for a device that was removed */
    }
    pthread_mutex_unlock(&channel_lock);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return error;
}

/* UCX replaces sigaction with one that keeps its own handler of SIGSEGV. */
static void
shim_set_action(const struct sigaction *action, struct sigaction *old)
{
    void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);

    ((__typeof__(&sigaction))dlsym(libc, "sigaction"))(SIGSEGV, action, old);
}

static void shim_on_fault(int signal_number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uintptr_t address = (uintptr_t)info->si_addr;
    int saved_errno   = errno;
    store_t store     = {0};
    int fd            = -1;
    channel_request_t request;
    const shim_bar_t *bar;
    bool decoded;

    for (bar = bars; bar < bars + SHIM_MAX_BARS; ++bar) {
        if (address - bar->start >= bar->length) {
            continue;
        }

        /* The model reports a width of zero as an access that it cannot take.
         */
        decoded        = store_decode(registers, &store);
        request.vf     = bar->vf;
        request.offset = address - bar->start;
        request.length = store.width;
        request.value  = store.value;
        request.op     = (request.offset % CHANNEL_QUEUE_STRIDE ==
                      CHANNEL_DOORBELL) ?
                                 CHANNEL_POST :
                                 CHANNEL_STORE;
        shim_call(bar->channel, &request, &fd);
        if (decoded) {
            registers[REG_RIP] += store.code_length;
            errno = saved_errno;
            return;
        }
    }

    /* A true fault: it happens again, for the program's own handler. */
    shim_set_action(&displaced_action, NULL);
}

static void shim_watch_bar(const shim_bar_t *mapped)
{
    struct sigaction action = {.sa_sigaction = shim_on_fault,
                               .sa_flags     = SA_SIGINFO};
    struct sigaction old;
    shim_bar_t *bar;

    pthread_mutex_lock(&channel_lock);
    for (bar = bars; (bar < bars + SHIM_MAX_BARS - 1) && (bar->length > 0);
         ++bar) {
    }
    *bar = *mapped;

    sigfillset(&action.sa_mask);
    shim_set_action(&action, &old);
    if (old.sa_sigaction != shim_on_fault) {
        displaced_action = old;
    }
    pthread_mutex_unlock(&channel_lock);
}

static int shim_open(const char *path, int flags, va_list arguments)
{
    struct sockaddr_un address = channel_address();
    bool has_mode = (flags & O_CREAT) || ((flags & O_TMPFILE) == O_TMPFILE);
    int fd;

    if (strcmp(path, "/dev/infiniband/" CHANNEL_UVERBS) != 0) {
        return openat(AT_FDCWD, path, flags,
                      has_mode ? va_arg(arguments, mode_t) : 0);
    }

    fd = socket(AF_UNIX,
                SOCK_SEQPACKET | ((flags & O_CLOEXEC) ? SOCK_CLOEXEC : 0), 0);
    if ((fd < 0) || (fd >= SHIM_MAX_FDS) ||
        (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)) {
        close(fd);
        errno = ENOENT;
        return -1;
    }

    is_channel[fd] = true;
    return fd;
}

SHIM_EXPORT int open(const char *file, int oflag, ...)
{
    va_list arguments;
    int fd;

    va_start(arguments, oflag);
    fd = shim_open(file, oflag, arguments);
    va_end(arguments);
    return fd;
}

SHIM_EXPORT int open64(const char *file, int oflag, ...)
        __attribute__((alias("open")));

SHIM_EXPORT int close(int fd)
{
    if (shim_owns(fd)) {
        is_channel[fd] = false;
    }
    return SHIM_NEXT(close)(fd);
}

/* Two commands name a descriptor, which has to travel beside them. */
SHIM_EXPORT ssize_t write(int fd, const void *buf, size_t n)
{
    const size_t socket_offset = sizeof(struct ib_uverbs_cmd_hdr) +
                                 sizeof(struct ib_uverbs_create_qp) + 4;
    struct ib_uverbs_get_context_resp *context_reply;
    channel_request_t request;
    uint32_t command;
    int passed = -1;
    int error;

    if (!shim_owns(fd)) {
        return SHIM_NEXT(write)(fd, buf, n);
    } else if (n > CHANNEL_MAX_COMMAND) {
        errno = EINVAL;
        return -1;
    }

    request = (channel_request_t){.op = CHANNEL_COMMAND, .length = n};
    memcpy(request.data, buf, n);
    memcpy(&command, request.data, sizeof(command));
    if (command == IB_USER_VERBS_CMD_CREATE_QP) {
        memcpy(&passed, request.data + socket_offset, sizeof(passed));
    }

    error = shim_call(fd, &request, &passed);
    if (error != 0) {
        errno = error;
        return -1;
    }

    if (command == IB_USER_VERBS_CMD_GET_CONTEXT) {
        memcpy(&context_reply, request.data + sizeof(struct ib_uverbs_cmd_hdr),
               sizeof(context_reply));
        context_reply->async_fd = passed;
    }
    return n;
}

void *
shim_mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    channel_request_t request;
    int bar_fd = -1;
    void *bar;
    int error;

    if ((flags & MAP_ANONYMOUS) || !shim_owns(fd)) {
        return SHIM_NEXT(mmap)(addr, len, prot, flags, fd, offset);
    }

    request = (channel_request_t){
            .op = CHANNEL_MAP, .offset = offset, .length = len};
    error = (flags & MAP_SHARED) ? shim_call(fd, &request, &bar_fd) : EINVAL;
    if (error != 0) {
        errno = error;
        return MAP_FAILED;
    }

    bar = SHIM_NEXT(mmap)(addr, len, PROT_READ, flags, bar_fd, 0);
    close(bar_fd);
    if ((bar != MAP_FAILED) && (prot & PROT_WRITE)) {
        shim_watch_bar(
                &(shim_bar_t){(uintptr_t)bar, len, offset / getpagesize(), fd});
    }
    return bar;
}

int shim_munmap(void *addr, size_t len)
{
    shim_bar_t *bar;

    for (bar = bars; bar < bars + SHIM_MAX_BARS; ++bar) {
        if ((bar->length > 0) && (bar->start == (uintptr_t)addr)) {
            bar->length = 0;
        }
    }
    return SHIM_NEXT(munmap)(addr, len);
}
