/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "dgram_async.h"
#include "dgram_epoll.h"
#include "dgram_fork.h"
#include "dgram_round.h"
#include "dgram_wakeup.h"
#include "stats/dgram_sample.h"

#include <ucs/sys/sock.h>

#include <sys/timerfd.h>

/* The period of the UCS timer in the signal and polling modes */
#define UCT_DGRAM_ASYNC_TICK_MSEC 1

/* Atomic: the ifaces of this process that the async thread serves */
static unsigned uct_dgram_async_num_ifaces;


static UCS_F_NOINLINE void
uct_dgram_async_set_timer(const uct_dgram_async_t *async, rdg_time_t delay)
{
    struct itimerspec spec = {
            .it_interval = {0, (long)uct_dgram_fsm_slow_delay(&async->fsm)}};

    UCSX_ASSERT(async->timer_fd >= 0);

    if (delay != UCT_DGRAM_TIMER_STOP) {
        spec.it_value.tv_sec  = (time_t)(delay / RDG_SEC);
        spec.it_value.tv_nsec = (long)(delay % RDG_SEC);
    }
    timerfd_settime(async->timer_fd, 0, &spec, NULL);
}

/* Carries out what an event of the state machine has returned. */
static UCS_F_ALWAYS_INLINE void
uct_dgram_async_update_timer(const uct_dgram_async_t *async, rdg_time_t delay)
{
    if (ucs_unlikely(delay != UCT_DGRAM_TIMER_KEEP)) {
        uct_dgram_async_set_timer(async, delay);
    }
}

/* An application that sleeps on events is not waiting for a core. */
static void uct_dgram_async_note_load(uct_dgram_iface_t *iface)
{
    const unsigned crowding = (iface->wakeup.armed == 0) ?
                                      iface->backend->crowding :
                                      0;

    rdg_engine_set_crowding(iface->engine, crowding);
    uct_dgram_fsm_set_load(
            &iface->async.fsm,
            __atomic_load_n(&uct_dgram_async_num_ifaces, __ATOMIC_RELAXED),
            crowding);
}

static bool uct_dgram_async_in_background(const uct_dgram_async_t *async)
{
    return uct_dgram_fsm_state(&async->fsm) == UCT_DGRAM_ASYNC_BACKGROUND;
}

/* Whether messages, acks or the back end's work are waiting for the next round
 */
static bool uct_dgram_async_holds_work(const uct_dgram_iface_t *iface)
{
    return rdg_engine_is_holding(iface->engine) || iface->backend->unfinished;
}

/* Whether the back end has work that no event will announce */
static bool uct_dgram_async_must_poll(const uct_dgram_iface_t *iface)
{
    return iface->backend->unfinished || iface->backend->polled;
}

/* An application that has armed the iface is about to sleep, and will then meet
 * none of the engine's deadlines itself. */
static bool
uct_dgram_async_is_urgent(const uct_dgram_iface_t *iface, rdg_time_t now)
{
    if (ucs_likely(iface->wakeup.armed == 0)) {
        return uct_dgram_async_holds_work(iface);
    }

    return (rdg_engine_deadline(iface->engine) <
            now + uct_dgram_fsm_slow_delay(&iface->async.fsm)) ||
           uct_dgram_async_must_poll(iface);
}

void uct_dgram_async_after_call(uct_dgram_iface_t *iface, rdg_time_t now)
{
    uct_dgram_async_t *async = &iface->async;
    const bool urgent        = uct_dgram_async_is_urgent(iface, now);

    if (ucs_unlikely(uct_dgram_async_in_background(async))) {
        uct_dgram_epoll_remove_backend(async->epoll_fd, iface->backend);
    }

    uct_dgram_async_update_timer(
            async, uct_dgram_fsm_on_call(&async->fsm, now, urgent));
    uct_dgram_wakeup_notify(iface);
}

void uct_dgram_async_after_bulk_round(uct_dgram_iface_t *iface, rdg_time_t now)
{
    uct_dgram_async_t *async = &iface->async;
    const bool urgent        = uct_dgram_async_holds_work(iface);

    if (uct_dgram_async_in_background(async)) {
        uct_dgram_epoll_remove_backend(async->epoll_fd, iface->backend);
    }

    uct_dgram_async_update_timer(
            async, uct_dgram_fsm_on_bulk_round(&async->fsm, now, urgent));
}

void uct_dgram_async_wake(uct_dgram_iface_t *iface)
{
    uct_dgram_async_update_timer(
            &iface->async,
            uct_dgram_fsm_on_handover(&iface->async.fsm,
                                      uct_dgram_iface_now(iface)));
}

void uct_dgram_async_renew_timer(uct_dgram_iface_t *iface, rdg_time_t now)
{
    uct_dgram_async_note_load(iface);
    uct_dgram_async_update_timer(
            &iface->async, uct_dgram_fsm_on_renewal(&iface->async.fsm, now));
}

/* The async thread holds the lock. */
static void uct_dgram_async_run_turn(uct_dgram_iface_t *iface, bool timer_fired)
{
    uct_dgram_async_t *async = &iface->async;
    uct_dgram_drain_result_t result;
    uct_dgram_async_turn_t turn;

    if (uct_dgram_fsm_wants_background(&async->fsm,
                                       uct_dgram_iface_now(iface)) &&
        uct_dgram_epoll_add_backend(async->epoll_fd, iface->backend)) {
        uct_dgram_async_note_load(iface);
        uct_dgram_fsm_enter_background(&async->fsm);
    }

    result = uct_dgram_round_drain(iface, RDG_ROUND_BACKGROUND,
                                   uct_dgram_async_in_background(async) ||
                                           (iface->wakeup.armed != 0));
    if (iface->wakeup.signal_owed) {
        uct_dgram_wakeup_signal(&iface->wakeup);
    }
    uct_dgram_wakeup_notify(iface);

    turn.timer_fired = timer_fired;
    turn.received    = result.received;
    turn.drained     = result.drained;
    turn.must_poll   = uct_dgram_async_must_poll(iface);
    turn.urgent      = uct_dgram_async_holds_work(iface) ||
                  (iface->wakeup.armed != 0);
    turn.deadline = rdg_engine_deadline(iface->engine);
    uct_dgram_async_update_timer(
            async, uct_dgram_fsm_on_turn_end(
                           &async->fsm, uct_dgram_iface_now(iface), &turn));
}

/* For the thread modes. It is registered with no async context, so UCS takes no
 * lock for it. An application that polls holds the lock nearly always, and UCS
 * would spin until it got the lock, only for us to find nothing to do. */
static void
uct_dgram_async_handler(int id, ucs_event_set_types_t events, void *arg)
{
    uct_dgram_iface_t *iface     = arg;
    uct_dgram_async_t *async     = &iface->async;
    ucs_async_context_t *context = iface->super.worker->async;
    uint64_t expirations;
    bool timer_fired;

    timer_fired = read(async->timer_fd, &expirations, sizeof(expirations)) > 0;
    if (uct_dgram_fsm_on_wakeup(&async->fsm, uct_dgram_iface_now(iface),
                                timer_fired)) {
        if (uct_dgram_fork_safe_trylock(context)) {
            uct_dgram_async_run_turn(iface, timer_fired);
            uct_dgram_fork_safe_unlock(context);
        } else if (timer_fired) {
            uct_dgram_async_update_timer(
                    async, uct_dgram_fsm_on_lock_busy(&async->fsm));
        } else {
            /* The datagram that woke us is still there, and will do so again.
             */
            sched_yield();
        }
    }

    __atomic_store_n(&async->turn_ended, true, __ATOMIC_SEQ_CST);
}

/* For the signal and polling modes. UCS holds the lock. A signal may have
 * interrupted a registration, which holds the lock of the regions. */
static void
uct_dgram_async_tick(int id, ucs_event_set_types_t events, void *arg)
{
    uct_dgram_iface_t *iface = arg;
    rdg_regions_t *regions   = iface->engine_config.regions;
    const int saved_errno    = errno;

    if (uct_dgram_iface_is_inherited(iface)) {
        return;
    }

    uct_dgram_sample_serve_request(iface);
    if (!iface->in_round &&
        uct_dgram_fsm_on_wakeup(&iface->async.fsm, uct_dgram_iface_now(iface),
                                true) &&
        rdg_regions_trylock(regions)) {
        uct_dgram_round_drain(iface, RDG_ROUND_SIGNAL,
                              iface->wakeup.armed != 0);
        uct_dgram_wakeup_notify(iface);
        rdg_regions_unlock(regions);
    }
    errno = saved_errno;
}

static bool uct_dgram_async_open(uct_dgram_async_t *async)
{
    async->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (async->epoll_fd < 0) {
        return false;
    }

    async->timer_fd = timerfd_create(CLOCK_MONOTONIC,
                                     TFD_NONBLOCK | TFD_CLOEXEC);
    return (async->timer_fd >= 0) &&
           uct_dgram_epoll_add(async->epoll_fd, async->timer_fd);
}

static void uct_dgram_async_close(uct_dgram_async_t *async)
{
    ucs_close_fd(&async->epoll_fd);
    ucs_close_fd(&async->timer_fd);
}

static ucs_status_t uct_dgram_async_start_thread(uct_dgram_iface_t *iface)
{
    uct_dgram_async_t *async = &iface->async;
    ucs_status_t status;

    if (uct_dgram_fork_init() != UCS_OK) {
        ucs_error("%s: no memory for a handler of fork()",
                  iface->transport->name);
        return UCS_ERR_NO_MEMORY;
    }

    if (uct_dgram_async_open(async)) {
        async->handler_id = async->epoll_fd;
        status            = ucs_async_set_event_handler(
                           iface->super.worker->async->mode, async->epoll_fd,
                           UCS_EVENT_SET_EVREAD, uct_dgram_async_handler, iface, NULL);
    } else {
        ucs_error("%s: cannot create the event descriptors of %s: %m%s",
                  iface->transport->name, iface->link.device,
                  (errno == EMFILE) ? "; raise 'ulimit -n'" : "");
        status = UCS_ERR_IO_ERROR;
    }

    if (status != UCS_OK) {
        uct_dgram_async_close(async);
        return status;
    }

    __atomic_add_fetch(&uct_dgram_async_num_ifaces, 1, __ATOMIC_RELAXED);
    uct_dgram_async_set_timer(async, UCT_DGRAM_SLOW_DELAY);
    return UCS_OK;
}

ucs_status_t uct_dgram_async_init(uct_dgram_iface_t *iface)
{
    ucs_async_context_t *context = iface->super.worker->async;
    const bool has_thread        = uct_dgram_iface_has_thread(iface);

    iface->async = (uct_dgram_async_t){.timer_fd = -1, .epoll_fd = -1};
    uct_dgram_fsm_init(&iface->async.fsm, has_thread);
    if (has_thread) {
        return uct_dgram_async_start_thread(iface);
    }

    return ucs_async_add_timer(
            context->mode, ucs_time_from_msec(UCT_DGRAM_ASYNC_TICK_MSEC),
            uct_dgram_async_tick, iface, context, &iface->async.handler_id);
}

void uct_dgram_async_cleanup(uct_dgram_iface_t *iface)
{
    ucs_async_remove_handler(iface->async.handler_id, 1);
    if (uct_dgram_iface_has_thread(iface)) {
        __atomic_sub_fetch(&uct_dgram_async_num_ifaces, 1, __ATOMIC_RELAXED);
    }

    /* UCS has waited for the last turn, but ThreadSanitizer cannot see that. */
    (void)__atomic_load_n(&iface->async.turn_ended, __ATOMIC_SEQ_CST);
    uct_dgram_async_close(&iface->async);
}
