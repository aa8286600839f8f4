/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "dgram_wakeup.h"
#include "dgram_epoll.h"

#include <ucs/sys/sock.h>

#include <sys/eventfd.h>

/* A socket in an epoll set slows every packet, so the back end stays there no
 * longer than this after the last arming. */
#define UCT_DGRAM_WAKEUP_WATCH_TIME (50 * RDG_MSEC)


bool uct_dgram_wakeup_open(uct_dgram_wakeup_t *wakeup)
{
    int error;

    *wakeup = (uct_dgram_wakeup_t){.epoll_fd  = epoll_create1(EPOLL_CLOEXEC),
                                   .signal_fd = -1};
    if (wakeup->epoll_fd < 0) {
        return false;
    }

    wakeup->signal_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if ((wakeup->signal_fd < 0) ||
        !uct_dgram_epoll_add(wakeup->epoll_fd, wakeup->signal_fd)) {
        error = errno;
        uct_dgram_wakeup_close(wakeup);
        errno = error;
        return false;
    }
    return true;
}

void uct_dgram_wakeup_close(uct_dgram_wakeup_t *wakeup)
{
    ucs_close_fd(&wakeup->epoll_fd);
    ucs_close_fd(&wakeup->signal_fd);
}

bool uct_dgram_wakeup_has_events(const uct_dgram_iface_t *iface,
                                 unsigned events)
{
    const ucs_list_link_t *ready_eps = &iface->pending.ready_eps;
    const unsigned wanted            = RDG_EVENT_CALLBACK | RDG_EVENT_RECEIVED |
                            ((events & UCT_EVENT_SEND_COMP) ? RDG_EVENT_ACKED :
                                                              0);

    return (rdg_engine_events(iface->engine) & wanted) ||
           (ready_eps->next != ready_eps);
}

ucs_status_t uct_dgram_wakeup_prepare(uct_dgram_iface_t *iface)
{
    uct_dgram_wakeup_t *wakeup = &iface->wakeup;
    eventfd_t value;

    if (wakeup->signalled) {
        wakeup->signalled = false;
        eventfd_read(wakeup->signal_fd, &value);
    }

    if (!wakeup->watches_backend &&
        !uct_dgram_epoll_add_backend(wakeup->epoll_fd, iface->backend)) {
        ucs_error("%s: cannot watch %s for events: %m", iface->transport->name,
                  iface->link.address);
        return UCS_ERR_IO_ERROR;
    }

    wakeup->watches_backend = true;
    return UCS_OK;
}

/* A sleeper must arm the iface again, which watches the new descriptor too. */
void uct_dgram_wakeup_watch_again(uct_dgram_iface_t *iface)
{
    uct_dgram_wakeup_t *wakeup = &iface->wakeup;

    if (wakeup->watches_backend) {
        wakeup->watches_backend = false;
        uct_dgram_epoll_remove_backend(wakeup->epoll_fd, iface->backend);
    }
    if (wakeup->armed != 0) {
        uct_dgram_wakeup_signal(wakeup);
    }
}

void uct_dgram_wakeup_arm(uct_dgram_wakeup_t *wakeup, unsigned events,
                          rdg_time_t now)
{
    UCSX_ASSERT(wakeup->watches_backend);

    wakeup->armed |= events;
    wakeup->last_armed  = now;
    wakeup->signal_owed = false;
}

void uct_dgram_wakeup_signal(uct_dgram_wakeup_t *wakeup)
{
    wakeup->armed       = 0;
    wakeup->signal_owed = false;
    wakeup->signalled   = (eventfd_write(wakeup->signal_fd, 1) == 0);
}

/* The only thread of a worker is awake if it calls progress, and a signal would
 * delay its reply by a system call. It usually arms again. If not, the async
 * thread signals when it takes over. But UCP's async thread may call an iface
 * whose progress is disabled. */
static bool
uct_dgram_wakeup_is_awake(const uct_dgram_iface_t *iface, rdg_time_t now)
{
    return (iface->super.worker->thread_mode == UCS_THREAD_MODE_SINGLE) &&
           uct_dgram_iface_has_thread(iface) &&
           (iface->super.progress_flags != 0) &&
           (now <= iface->wakeup.last_armed + UCT_DGRAM_WAKEUP_WATCH_TIME);
}

void uct_dgram_wakeup_after_progress(uct_dgram_iface_t *iface, rdg_time_t now,
                                     unsigned num_events)
{
    uct_dgram_wakeup_t *wakeup = &iface->wakeup;

    /* Another thread may be asleep, waiting for what this one has taken. */
    if ((wakeup->armed != 0) && (num_events > 0)) {
        if (uct_dgram_wakeup_is_awake(iface, now)) {
            wakeup->signal_owed = true;
        } else {
            uct_dgram_wakeup_signal(wakeup);
        }
    }

    if ((wakeup->armed == 0) &&
        (now > wakeup->last_armed + UCT_DGRAM_WAKEUP_WATCH_TIME)) {
        wakeup->watches_backend = false;
        uct_dgram_epoll_remove_backend(wakeup->epoll_fd, iface->backend);
    }
}
