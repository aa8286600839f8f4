/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_DGRAM_ASYNC_FSM_H_
#define UCT_DGRAM_ASYNC_FSM_H_

/*
 * The state machine of async progress. It decides who runs the engine, the
 * application or the async thread, and when the thread's one timer fires. It
 * reads no clock and makes no system call: each event is given the time, and
 * returns what to do with the timer.
 *
 *                urgent work                    application is absent
 *   SLOW_TIMER ---------------> FAST_TIMER     ----------------------->
 *              <---------------                 (from either)  BACKGROUND
 *        ^     fired, or renewed                                  |
 *        |     with nothing urgent                                |
 *        +----------------- the application calls ----------------+
 *
 * In the two timer states the application's calls do the work. Its progress
 * calls renew the timer before it fires, because that costs less than a wake-up
 * of the thread. So the timer fires only once the application has stopped
 * calling. The fast timer bounds the wait of urgent work, such as a batch of
 * messages or an ack that the engine holds for its next round.
 *
 * In BACKGROUND the thread watches the back end's descriptors, and the timer
 * follows the engine's deadlines.
 *
 * The worker's async lock is held for every event, unless its comment says
 * otherwise. The fields that the thread reads without the lock are atomic.
 */

#include <ucs_ext/rdg/io.h>

BEGIN_C_DECLS

/* The slow timer's delay. Every timer repeats at this interval, which makes up
 * for a turn in which the thread did not get the lock. */
#define UCT_DGRAM_SLOW_DELAY (4 * RDG_MSEC)

/* One thread serves all the ifaces of a process. With hundreds of them, setting
 * and serving their timers would take longer than the delay, and every iface
 * would seem abandoned between two calls. So the delay grows with their number.
 */
#define UCT_DGRAM_SLOW_DELAY_PER_IFACE (125 * RDG_USEC)
#define UCT_DGRAM_MAX_SLOW_DELAY       (100 * RDG_MSEC)

/* The fast timer's delay. Setting a timer costs microseconds, so the delay
 * doubles while urgent work keeps coming. */
#define UCT_DGRAM_MIN_FAST_DELAY (150 * RDG_USEC)
#define UCT_DGRAM_MAX_FAST_DELAY (900 * RDG_USEC)

/* A round that moves bulk data may take this long. */
#define UCT_DGRAM_BULK_ROUND (250 * RDG_USEC)

/* The least that the async thread sleeps, so that it leaves the core */
#define UCT_DGRAM_MIN_SLEEP (20 * RDG_USEC)

/* How long a renewal may wait for a progress call that has found nothing */
#define UCT_DGRAM_RENEWAL_SLACK (20 * RDG_USEC)

/* An event returns the timer's new delay, or one of these. */
#define UCT_DGRAM_TIMER_KEEP ((rdg_time_t)0)
#define UCT_DGRAM_TIMER_STOP RDG_NEVER


typedef enum {
    UCT_DGRAM_ASYNC_SLOW_TIMER,
    UCT_DGRAM_ASYNC_FAST_TIMER,
    UCT_DGRAM_ASYNC_BACKGROUND,
    /* UCS's signal and polling modes have no thread. A periodic UCS timer takes
     * its place, and this state never changes. */
    UCT_DGRAM_ASYNC_PERIODIC
} uct_dgram_async_state_t;


typedef struct {
    rdg_time_t last_call;          /* Atomic: the application's last call */
    uct_dgram_async_state_t state; /* Atomic */
    unsigned fast_delay;           /* Atomic: in nanoseconds */
    unsigned slow_delay;           /* Atomic: in nanoseconds */
    unsigned core_wait;            /* In nanoseconds: added to all delays */
    bool urgent;       /* Atomic: some work cannot wait for the slow timer */
    bool urgent_again; /* More has come since the fast timer was set */
    rdg_time_t fast_timer_set; /* When that was */
    rdg_time_t renew_at;       /* A progress call after this renews the timer */
    rdg_time_t expiry;         /* The timer's in BACKGROUND; 0 if not known */
    rdg_time_t poll_interval;  /* In BACKGROUND, for work with no event */
} uct_dgram_async_fsm_t;


/* What the async thread found in one turn, and what it has left */
typedef struct {
    bool timer_fired;
    bool received;       /* It has taken in datagrams */
    bool drained;        /* None is left, and the next one raises an event */
    bool must_poll;      /* The back end has work that no event will announce */
    bool urgent;         /* Some work cannot wait for the slow timer */
    rdg_time_t deadline; /* The engine's next one */
} uct_dgram_async_turn_t;


/* The caller then sets the timer, if there is one, to UCT_DGRAM_SLOW_DELAY. */
void uct_dgram_fsm_init(uct_dgram_async_fsm_t *fsm, bool has_thread);

/* The process now has @a num_ifaces, and @a crowding threads share its core. An
 * application that waits for its turn is not absent, and the async thread would
 * only lengthen that wait. So the delays grow with both, from the next timer
 * on. */
void uct_dgram_fsm_set_load(uct_dgram_async_fsm_t *fsm, unsigned num_ifaces,
                            unsigned crowding);

/* The part of uct_dgram_fsm_on_call() that may change the state */
rdg_time_t uct_dgram_fsm_on_call_slow(uct_dgram_async_fsm_t *fsm,
                                      rdg_time_t now, bool urgent);

/* A progress call has done the work for which the timer was set. */
rdg_time_t uct_dgram_fsm_on_renewal(uct_dgram_async_fsm_t *fsm, rdg_time_t now);

/* A progress call has moved bulk data, and another such round is likely to
 * follow. The timer must not fire during that round: the thread would take the
 * core from a call that is doing the very same work. This leaves BACKGROUND,
 * and uct_dgram_fsm_on_call() still follows at the end of the call. */
rdg_time_t uct_dgram_fsm_on_bulk_round(uct_dgram_async_fsm_t *fsm,
                                       rdg_time_t now, bool urgent);

/* Another iface has left work that no event will announce. */
rdg_time_t
uct_dgram_fsm_on_handover(uct_dgram_async_fsm_t *fsm, rdg_time_t now);

/* The thread has woken, and does not hold the lock. Returns whether it should
 * take the lock and run a turn. */
bool uct_dgram_fsm_on_wakeup(uct_dgram_async_fsm_t *fsm, rdg_time_t now,
                             bool timer_fired);

/* The timer has fired, but another thread holds the lock. */
rdg_time_t uct_dgram_fsm_on_lock_busy(const uct_dgram_async_fsm_t *fsm);

/* Whether the thread should start to watch the back end, and then call
 * uct_dgram_fsm_enter_background() */
bool uct_dgram_fsm_wants_background(const uct_dgram_async_fsm_t *fsm,
                                    rdg_time_t now);

void uct_dgram_fsm_enter_background(uct_dgram_async_fsm_t *fsm);

/* The thread has run the engine. */
rdg_time_t uct_dgram_fsm_on_turn_end(uct_dgram_async_fsm_t *fsm, rdg_time_t now,
                                     const uct_dgram_async_turn_t *turn);


/* The lock need not be held. */
static inline uct_dgram_async_state_t
uct_dgram_fsm_state(const uct_dgram_async_fsm_t *fsm)
{
    return __atomic_load_n(&fsm->state, __ATOMIC_SEQ_CST);
}

/* The lock need not be held. */
static inline rdg_time_t
uct_dgram_fsm_slow_delay(const uct_dgram_async_fsm_t *fsm)
{
    return __atomic_load_n(&fsm->slow_delay, __ATOMIC_RELAXED);
}

/* A call of the application ends, and leaves work that is @a urgent or not.
 * This always leaves BACKGROUND, so the caller must stop watching the back end.
 */
static inline rdg_time_t
uct_dgram_fsm_on_call(uct_dgram_async_fsm_t *fsm, rdg_time_t now, bool urgent)
{
    __atomic_store_n(&fsm->last_call, now, __ATOMIC_RELAXED);
    if (urgent ||
        ucs_unlikely(uct_dgram_fsm_state(fsm) == UCT_DGRAM_ASYNC_BACKGROUND)) {
        return uct_dgram_fsm_on_call_slow(fsm, now, urgent);
    }

    __atomic_store_n(&fsm->urgent, false, __ATOMIC_RELAXED);
    return UCT_DGRAM_TIMER_KEEP;
}

/* A renewal is a system call. If possible it does not delay a progress call
 * that @a has_events for the application to act on. */
static inline bool
uct_dgram_fsm_renewal_is_due(const uct_dgram_async_fsm_t *fsm, rdg_time_t now,
                             bool has_events)
{
    return ucs_unlikely(now > fsm->renew_at) &&
           (!has_events || (now > fsm->renew_at + UCT_DGRAM_RENEWAL_SLACK));
}

END_C_DECLS

#endif
