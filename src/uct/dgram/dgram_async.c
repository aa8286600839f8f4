/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "dgram_iface.h"
#include "dgram_visit.h"

#include <ucs/sys/sock.h>

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

/* How often the timer looks whether the application is still there */
#define UCT_DGRAM_TICK (4 * RDG_MSEC)

/* A hurried timer fires after the short delay. Setting it and being woken cost
 * microseconds, so a steady stream of needs stretches that to the long one. */
#define UCT_DGRAM_SHORT_DELAY (150 * RDG_USEC)
#define UCT_DGRAM_LONG_DELAY  (900 * RDG_USEC)

/* The least that the async thread sleeps, so that it leaves the core */
#define UCT_DGRAM_MIN_SLEEP (20 * RDG_USEC)

/* A descriptor in an epoll set slows every packet, so it stays no longer than
 * this after the last arming. */
#define UCT_DGRAM_EXPOSURE (50 * RDG_MSEC)

#define UCT_DGRAM_MAX_ROUNDS 4

#define UCT_DGRAM_LOAD(_field) __atomic_load_n(&(_field), __ATOMIC_SEQ_CST)
#define UCT_DGRAM_STORE(_field, _value) \
    __atomic_store_n(&(_field), _value, __ATOMIC_SEQ_CST)


/* 0 stops it. Otherwise it goes on ticking, so a lost turn is made up for. */
static void
uct_dgram_async_set_timer(const uct_dgram_async_t *async, rdg_time_t delay)
{
    const struct itimerspec spec = {
            .it_interval = {0, UCT_DGRAM_TICK},
            .it_value = {(time_t)(delay / RDG_SEC), (long)(delay % RDG_SEC)}};

    timerfd_settime(async->timer_fd, 0, &spec, NULL);
}

static bool uct_dgram_async_add_fd(int epoll_fd, int fd)
{
    struct epoll_event event = {.events = EPOLLIN};

    return (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0) ||
           (errno == EEXIST);
}

static bool
uct_dgram_async_watch(const uct_dgram_backend_t *backend, int epoll_fd)
{
    unsigned i;

    for (i = 0; i < backend->num_fds; ++i) {
        if (!uct_dgram_async_add_fd(epoll_fd, backend->fds[i])) {
            return false;
        }
    }
    return true;
}

static void
uct_dgram_async_unwatch(const uct_dgram_backend_t *backend, int epoll_fd)
{
    unsigned i;

    for (i = 0; i < backend->num_fds; ++i) {
        epoll_ctl(epoll_fd, EPOLL_CTL_DEL, backend->fds[i], NULL);
    }
}

static bool
uct_dgram_async_has_news(const uct_dgram_iface_t *iface, unsigned events)
{
    const unsigned wanted = RDG_NEWS_CALLBACK | RDG_NEWS_RECEIVED |
                            ((events & UCT_EVENT_SEND_COMP) ? RDG_NEWS_ACKED :
                                                              0);

    return (rdg_engine_news(iface->engine) & wanted) ||
           (iface->ready_eps.next != &iface->ready_eps);
}

static void uct_dgram_async_wake(uct_dgram_async_t *async)
{
    async->armed     = 0;
    async->signalled = (eventfd_write(async->wake_fd, 1) == 0);
}

void uct_dgram_async_notify(uct_dgram_iface_t *iface)
{
    if ((iface->async.armed != 0) &&
        uct_dgram_async_has_news(iface, iface->async.armed)) {
        uct_dgram_async_wake(&iface->async);
    }
}

static bool uct_dgram_async_is_unfinished(const uct_dgram_iface_t *iface)
{
    return rdg_engine_is_holding(iface->engine) || iface->backend->unfinished;
}

/* Whether something cannot wait for the slow timer. A sleeper keeps none of the
 * engine's deadlines itself. */
static bool
uct_dgram_async_is_urgent(const uct_dgram_iface_t *iface, rdg_time_t now)
{
    if (iface->async.armed == 0) {
        return uct_dgram_async_is_unfinished(iface);
    }

    return (rdg_engine_deadline(iface->engine) < now + UCT_DGRAM_TICK) ||
           iface->backend->unfinished || iface->backend->polled;
}

static void uct_dgram_async_set_slow(uct_dgram_async_t *async, rdg_time_t now)
{
    async->renew_at = now + (UCT_DGRAM_TICK * 7 / 8);
    uct_dgram_async_set_timer(async, UCT_DGRAM_TICK);
}

static void uct_dgram_async_set_soon(uct_dgram_async_t *async, rdg_time_t now)
{
    unsigned delay = UCT_DGRAM_LOAD(async->delay);

    delay = (now < async->last_hurried + delay + UCT_DGRAM_SHORT_DELAY) ?
                    ucs_min(2 * delay, (unsigned)UCT_DGRAM_LONG_DELAY) :
                    UCT_DGRAM_SHORT_DELAY;
    async->last_hurried = now;
    UCT_DGRAM_STORE(async->delay, delay);
    UCT_DGRAM_STORE(async->hurried, true);
    async->renew_at = now + (delay * 3 / 4);
    uct_dgram_async_set_timer(async, delay);
}

/* The handler clears hurried and then reads needed, and this does the reverse,
 * so one of the two sees the other. */
static void uct_dgram_async_hurry(uct_dgram_async_t *async, rdg_time_t now)
{
    if (!UCT_DGRAM_LOAD(async->needed)) {
        UCT_DGRAM_STORE(async->needed, true);
    }

    if (UCT_DGRAM_LOAD(async->hurried)) {
        async->was_needed = true;
    } else if (async->threaded) {
        uct_dgram_async_set_soon(async, now);
    }
}

void uct_dgram_async_renew(uct_dgram_iface_t *iface, rdg_time_t now)
{
    uct_dgram_async_t *async = &iface->async;

    /* Needs that come and go, as in a ping-pong, will be back in a moment. */
    const bool hurry = async->was_needed;

    async->was_needed = false;
    UCT_DGRAM_STORE(async->hurried, false);
    if (!async->threaded) {
        async->renew_at = RDG_NEVER;
    } else if (hurry || UCT_DGRAM_LOAD(async->needed)) {
        uct_dgram_async_set_soon(async, now);
    } else {
        uct_dgram_async_set_slow(async, now);
    }
}

static UCS_F_NOINLINE void
uct_dgram_async_return(uct_dgram_iface_t *iface, rdg_time_t now, bool hurry)
{
    uct_dgram_async_t *async = &iface->async;

    UCT_DGRAM_STORE(async->away, false);
    UCT_DGRAM_STORE(async->hurried, false);
    uct_dgram_async_unwatch(iface->backend, async->watch_fd);
    if (!hurry) {
        uct_dgram_async_set_slow(async, now);
    }
}

void uct_dgram_async_leave(uct_dgram_iface_t *iface, rdg_time_t now)
{
    uct_dgram_async_t *async = &iface->async;
    const bool hurry         = uct_dgram_async_is_urgent(iface, now);

    __atomic_store_n(&async->last_seen, now, __ATOMIC_RELAXED);
    if (ucs_unlikely(UCT_DGRAM_LOAD(async->away))) {
        uct_dgram_async_return(iface, now, hurry);
    }

    if (hurry) {
        uct_dgram_async_hurry(async, now);
    } else {
        __atomic_store_n(&async->needed, false, __ATOMIC_RELAXED);
    }

    if (ucs_unlikely(async->armed != 0)) {
        uct_dgram_async_notify(iface);
    }
}

void uct_dgram_async_progressed(uct_dgram_iface_t *iface, rdg_time_t now,
                                unsigned num_events)
{
    uct_dgram_async_t *async = &iface->async;

    /* Another thread may be asleep, waiting for what this one has taken. */
    if ((async->armed != 0) && (num_events > 0)) {
        uct_dgram_async_wake(async);
    }

    if ((async->armed == 0) && (now > async->last_armed + UCT_DGRAM_EXPOSURE)) {
        async->exposed = false;
        uct_dgram_async_unwatch(iface->backend, async->event_fd);
    }
}

/* Returns whether the back end is quiet, and armed if @a arm. */
static bool
uct_dgram_async_catch_up(uct_dgram_iface_t *iface, rdg_round_t round, bool arm)
{
    uct_dgram_backend_t *backend = iface->backend;
    unsigned i, num_received;

    for (i = 0; i < UCT_DGRAM_MAX_ROUNDS; ++i) {
        uct_dgram_iface_round(iface, round, uct_dgram_iface_now(iface),
                              &num_received);
        if (num_received > 0) {
            iface->async.poll_interval = UCT_DGRAM_MIN_SLEEP;
        } else if (!arm || (backend->ops->arm == NULL) ||
                   (backend->ops->arm(backend) == UCS_OK)) {
            return true;
        }
    }
    return false;
}

void uct_dgram_async_exchange(uct_dgram_iface_t *iface)
{
    if (!iface->in_round) {
        uct_dgram_async_catch_up(iface, RDG_ROUND_BACKGROUND,
                                 iface->async.armed != 0);
        uct_dgram_async_leave(iface, uct_dgram_iface_now(iface));
    }
}

static bool
uct_dgram_async_is_absent(const uct_dgram_async_t *async, rdg_time_t now)
{
    return now > UCT_DGRAM_LOAD(async->last_seen) +
                         (UCT_DGRAM_LOAD(async->delay) * 3 / 4);
}

/* Sets the timer for the engine's next deadline, unless it is set earlier. */
static void uct_dgram_async_sleep(uct_dgram_iface_t *iface, bool busy)
{
    uct_dgram_async_t *async = &iface->async;
    const rdg_time_t now     = uct_dgram_iface_now(iface);
    rdg_time_t due           = rdg_engine_deadline(iface->engine);

    if (busy) {
        due = now;
    } else if (iface->backend->polled || iface->backend->unfinished) {
        due                  = ucs_min(due, now + async->poll_interval);
        async->poll_interval = ucs_min(2 * async->poll_interval,
                                       UCT_DGRAM_TICK);
    }

    due = ucs_max(due, now + UCT_DGRAM_MIN_SLEEP);
    if ((async->due == 0) || (due < async->due)) {
        async->due = due;
        uct_dgram_async_set_timer(async, (due == RDG_NEVER) ? 0 : (due - now));
    }
}

/* The async thread has the lock. */
static void uct_dgram_async_work(uct_dgram_iface_t *iface, bool fired)
{
    uct_dgram_async_t *async = &iface->async;
    const rdg_time_t now     = uct_dgram_iface_now(iface);
    bool away                = UCT_DGRAM_LOAD(async->away);
    bool quiet;

    if (!away && uct_dgram_async_is_absent(async, now)) {
        away = uct_dgram_async_watch(iface->backend, async->watch_fd);
        UCT_DGRAM_STORE(async->away, away);
        async->poll_interval = UCT_DGRAM_MIN_SLEEP;
        async->due           = 0;
        if (!away) {
            uct_dgram_async_unwatch(iface->backend, async->watch_fd);
        }
    }

    quiet = uct_dgram_async_catch_up(iface, RDG_ROUND_BACKGROUND,
                                     away || (async->armed != 0));
    uct_dgram_async_notify(iface);

    UCT_DGRAM_STORE(async->needed, false);
    if (away) {
        async->due = fired ? 0 : async->due;
        uct_dgram_async_sleep(iface, !quiet);
    } else if (uct_dgram_async_is_unfinished(iface) || (async->armed != 0)) {
        uct_dgram_async_hurry(async, now);
    }
}

/* It is registered with no async context, so UCS takes no lock for it. An
 * application that polls holds the lock nearly always, and UCS would spin on
 * the event until it got it, only for us to find nothing to do. */
static void uct_dgram_async_take_turn(uct_dgram_iface_t *iface)
{
    uct_dgram_async_t *async = &iface->async;
    uint64_t expirations;
    bool fired;

    fired = read(async->timer_fd, &expirations, sizeof(expirations)) > 0;
    if (fired) {
        UCT_DGRAM_STORE(async->hurried, false);
    }

    if (!UCT_DGRAM_LOAD(async->away) && !UCT_DGRAM_LOAD(async->needed) &&
        !uct_dgram_async_is_absent(async, uct_dgram_iface_now(iface))) {
        return;
    }

    if (uct_dgram_visit_begin(iface->super.worker->async)) {
        uct_dgram_async_work(iface, fired);
        uct_dgram_visit_end(iface->super.worker->async);
    } else if (!fired) {
        sched_yield();
    } else if (UCT_DGRAM_LOAD(async->needed)) {
        uct_dgram_async_set_timer(async, UCT_DGRAM_LOAD(async->delay));
    }
}

static void
uct_dgram_async_handler(int id, ucs_event_set_types_t events, void *arg)
{
    uct_dgram_iface_t *iface = arg;

    uct_dgram_async_take_turn(iface);
    UCT_DGRAM_STORE(iface->async.turn_ended, true);
}

/* For the signal and polling modes. UCS holds the lock. */
static void
uct_dgram_async_tick(int id, ucs_event_set_types_t events, void *arg)
{
    uct_dgram_iface_t *iface = arg;
    rdg_regions_t *regions   = iface->engine_config.regions;
    const int saved_errno    = errno;

    uct_dgram_stats_tick(iface);
    if (!iface->in_round &&
        (iface->async.needed ||
         uct_dgram_async_is_absent(&iface->async,
                                   uct_dgram_iface_now(iface))) &&
        rdg_regions_trylock(regions)) {
        uct_dgram_async_catch_up(iface, RDG_ROUND_SIGNAL,
                                 iface->async.armed != 0);
        uct_dgram_async_notify(iface);
        rdg_regions_unlock(regions);
    }
    errno = saved_errno;
}

ucs_status_t uct_dgram_iface_event_fd_get(uct_iface_h tl_iface, int *fd_p)
{
    *fd_p = ucs_derived_of(tl_iface, uct_dgram_iface_t)->async.event_fd;
    return UCS_OK;
}

static ucs_status_t
uct_dgram_async_arm(uct_dgram_iface_t *iface, unsigned events)
{
    uct_dgram_async_t *async = &iface->async;
    eventfd_t value;
    bool quiet;

    if (iface->in_round || uct_dgram_async_has_news(iface, events)) {
        return UCS_ERR_BUSY;
    }

    if (async->signalled) {
        async->signalled = false;
        eventfd_read(async->wake_fd, &value);
    }

    if (!async->exposed &&
        !uct_dgram_async_watch(iface->backend, async->event_fd)) {
        ucs_error("%s: cannot watch %s for events: %m", iface->transport->name,
                  iface->link.address);
        return UCS_ERR_IO_ERROR;
    }

    /* This also sends the batches and acks that were being held. */
    async->exposed = true;
    quiet        = uct_dgram_async_catch_up(iface, RDG_ROUND_BACKGROUND, true);
    quiet        = quiet && !uct_dgram_async_has_news(iface, events);
    async->armed = quiet ? (async->armed | events) : async->armed;
    async->last_armed = uct_dgram_iface_now(iface);
    uct_dgram_async_leave(iface, async->last_armed);
    return quiet ? UCS_OK : UCS_ERR_BUSY;
}

ucs_status_t uct_dgram_iface_event_arm(uct_iface_h tl_iface, unsigned events)
{
    uct_dgram_iface_t *iface = ucs_derived_of(tl_iface, uct_dgram_iface_t);
    ucs_status_t status;

    /* UCP takes any other error for fatal. */
    if (uct_dgram_iface_is_inherited(iface)) {
        return UCS_ERR_BUSY;
    }

    uct_dgram_iface_lock(iface);
    status = uct_dgram_async_arm(iface, events);

    /* When UCP arms an iface that it has parked, it does not pass "busy" on to
     * the application, which would then sleep. An event does get through. */
    if ((status == UCS_ERR_BUSY) && (iface->super.progress_flags == 0)) {
        uct_dgram_async_wake(&iface->async);
        status = UCS_OK;
    }
    uct_dgram_iface_unlock(iface);
    return status;
}

void uct_dgram_iface_progress_enable(uct_iface_h tl_iface, unsigned flags)
{
    uct_dgram_iface_t *iface = ucs_derived_of(tl_iface, uct_dgram_iface_t);

    /* UCP arms an iface that it parks, and nothing disarms one. A thread may be
     * asleep on it by now, so the arming ends with an event. */
    uct_dgram_iface_lock(iface);
    if ((iface->super.progress_flags == 0) && (iface->async.armed != 0) &&
        !uct_dgram_iface_is_inherited(iface)) {
        uct_dgram_async_wake(&iface->async);
    }
    uct_base_iface_progress_enable(tl_iface, flags);
    uct_dgram_iface_unlock(iface);
}

static void uct_dgram_async_close(uct_dgram_async_t *async)
{
    ucs_close_fd(&async->event_fd);
    ucs_close_fd(&async->wake_fd);
    ucs_close_fd(&async->watch_fd);
    ucs_close_fd(&async->timer_fd);
}

static bool uct_dgram_async_open(uct_dgram_async_t *async)
{
    async->event_fd = epoll_create1(EPOLL_CLOEXEC);
    if (async->event_fd < 0) {
        return false;
    }

    async->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if ((async->wake_fd < 0) ||
        !uct_dgram_async_add_fd(async->event_fd, async->wake_fd)) {
        return false;
    }

    if (!async->threaded) {
        return true;
    }

    async->watch_fd = epoll_create1(EPOLL_CLOEXEC);
    if (async->watch_fd < 0) {
        return false;
    }

    async->timer_fd = timerfd_create(CLOCK_MONOTONIC,
                                     TFD_NONBLOCK | TFD_CLOEXEC);
    return (async->timer_fd >= 0) &&
           uct_dgram_async_add_fd(async->watch_fd, async->timer_fd);
}

ucs_status_t uct_dgram_async_init(uct_dgram_iface_t *iface)
{
    ucs_async_context_t *context = iface->super.worker->async;
    uct_dgram_async_t *async     = &iface->async;
    ucs_status_t status;

    *async = (uct_dgram_async_t){
            .threaded = (context->mode == UCS_ASYNC_MODE_THREAD_SPINLOCK) ||
                        (context->mode == UCS_ASYNC_MODE_THREAD_MUTEX),
            .delay    = UCT_DGRAM_SHORT_DELAY,
            .timer_fd = -1,
            .watch_fd = -1,
            .wake_fd  = -1,
            .event_fd = -1};

    if (uct_dgram_visit_init() != UCS_OK) {
        ucs_error("%s: no memory for a handler of fork()",
                  iface->transport->name);
        return UCS_ERR_NO_MEMORY;
    }

    if (!uct_dgram_async_open(async)) {
        ucs_error("%s: cannot create the event descriptors of %s: %m%s",
                  iface->transport->name, iface->link.device,
                  (errno == EMFILE) ? "; raise 'ulimit -n'" : "");
        uct_dgram_async_close(async);
        return UCS_ERR_IO_ERROR;
    }

    if (async->threaded) {
        async->handler_id = async->watch_fd;
        status            = ucs_async_set_event_handler(
                           context->mode, async->watch_fd, UCS_EVENT_SET_EVREAD,
                           uct_dgram_async_handler, iface, NULL);
    } else {
        status = ucs_async_add_timer(context->mode, ucs_time_from_msec(1),
                                     uct_dgram_async_tick, iface, context,
                                     &async->handler_id);
    }

    if (status != UCS_OK) {
        uct_dgram_async_close(async);
    } else if (async->threaded) {
        uct_dgram_async_set_timer(async, UCT_DGRAM_TICK);
    }
    return status;
}

void uct_dgram_async_cleanup(uct_dgram_iface_t *iface)
{
    ucs_async_remove_handler(iface->async.handler_id, 1);

    /* UCS has waited for the last turn, but ThreadSanitizer cannot see that. */
    (void)UCT_DGRAM_LOAD(iface->async.turn_ended);
    uct_dgram_async_close(&iface->async);
}
