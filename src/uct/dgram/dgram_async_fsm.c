/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "dgram_async_fsm.h"

#include <ucs_ext/assert.h>

#include <ucs/sys/math.h>

#define UCT_DGRAM_LOAD(_field) __atomic_load_n(&(_field), __ATOMIC_SEQ_CST)
#define UCT_DGRAM_STORE(_field, _value) \
    __atomic_store_n(&(_field), _value, __ATOMIC_SEQ_CST)


void uct_dgram_fsm_init(uct_dgram_async_fsm_t *fsm, bool has_thread)
{
    *fsm = (uct_dgram_async_fsm_t){.state      = UCT_DGRAM_ASYNC_SLOW_TIMER,
                                   .fast_delay = UCT_DGRAM_MIN_FAST_DELAY,
                                   .slow_delay = UCT_DGRAM_SLOW_DELAY};
    if (!has_thread) {
        fsm->state    = UCT_DGRAM_ASYNC_PERIODIC;
        fsm->renew_at = RDG_NEVER;
    }
}

void uct_dgram_fsm_set_load(uct_dgram_async_fsm_t *fsm, unsigned num_ifaces,
                            unsigned crowding)
{
    const rdg_time_t wait  = rdg_core_wait(crowding);
    const rdg_time_t delay = ucs_max(num_ifaces *
                                             UCT_DGRAM_SLOW_DELAY_PER_IFACE,
                                     UCT_DGRAM_SLOW_DELAY + wait);

    fsm->core_wait = wait;
    __atomic_store_n(&fsm->slow_delay, ucs_min(delay, UCT_DGRAM_MAX_SLOW_DELAY),
                     __ATOMIC_RELAXED);
}

static rdg_time_t
uct_dgram_fsm_start_slow_timer(uct_dgram_async_fsm_t *fsm, rdg_time_t now)
{
    const rdg_time_t delay = uct_dgram_fsm_slow_delay(fsm);

    UCT_DGRAM_STORE(fsm->state, UCT_DGRAM_ASYNC_SLOW_TIMER);
    fsm->renew_at = now + (delay * 7 / 8);
    return delay;
}

static rdg_time_t uct_dgram_fsm_set_fast_timer(uct_dgram_async_fsm_t *fsm,
                                               rdg_time_t now, rdg_time_t delay)
{
    UCT_DGRAM_STORE(fsm->fast_delay, delay);
    UCT_DGRAM_STORE(fsm->state, UCT_DGRAM_ASYNC_FAST_TIMER);
    fsm->fast_timer_set = now;
    fsm->renew_at       = now + (delay * 3 / 4);
    return delay;
}

static rdg_time_t
uct_dgram_fsm_start_fast_timer(uct_dgram_async_fsm_t *fsm, rdg_time_t now)
{
    const rdg_time_t least = UCT_DGRAM_MIN_FAST_DELAY + fsm->core_wait;
    rdg_time_t delay       = UCT_DGRAM_LOAD(fsm->fast_delay);

    if (now < fsm->fast_timer_set + delay + least) {
        delay = ucs_min(ucs_max(2 * delay, least),
                        UCT_DGRAM_MAX_FAST_DELAY + fsm->core_wait);
    } else {
        delay = least;
    }
    return uct_dgram_fsm_set_fast_timer(fsm, now, delay);
}

/* This stores `urgent` and then loads `state`. When the timer fires, the thread
 * stores `state` and then loads `urgent`. So either this sees that the fast
 * timer is spent and sets it again, or the thread sees the work. */
static rdg_time_t
uct_dgram_fsm_add_urgent_work(uct_dgram_async_fsm_t *fsm, rdg_time_t now)
{
    if (!UCT_DGRAM_LOAD(fsm->urgent)) {
        UCT_DGRAM_STORE(fsm->urgent, true);
    }

    switch (uct_dgram_fsm_state(fsm)) {
    case UCT_DGRAM_ASYNC_FAST_TIMER:
        fsm->urgent_again = true;
        return UCT_DGRAM_TIMER_KEEP;
    case UCT_DGRAM_ASYNC_PERIODIC:
        return UCT_DGRAM_TIMER_KEEP;
    default:
        return uct_dgram_fsm_start_fast_timer(fsm, now);
    }
}

rdg_time_t uct_dgram_fsm_on_call_slow(uct_dgram_async_fsm_t *fsm,
                                      rdg_time_t now, bool urgent)
{
    if (urgent) {
        return uct_dgram_fsm_add_urgent_work(fsm, now);
    }

    UCSX_ASSERT(uct_dgram_fsm_state(fsm) == UCT_DGRAM_ASYNC_BACKGROUND);
    UCT_DGRAM_STORE(fsm->urgent, false);
    return uct_dgram_fsm_start_slow_timer(fsm, now);
}

rdg_time_t uct_dgram_fsm_on_renewal(uct_dgram_async_fsm_t *fsm, rdg_time_t now)
{
    /* Urgent work that comes and goes, as in a ping-pong, will soon be back. */
    const bool stay_fast = fsm->urgent_again || UCT_DGRAM_LOAD(fsm->urgent);

    UCSX_ASSERT(uct_dgram_fsm_state(fsm) != UCT_DGRAM_ASYNC_BACKGROUND);
    UCSX_ASSERT(uct_dgram_fsm_state(fsm) != UCT_DGRAM_ASYNC_PERIODIC);

    fsm->urgent_again = false;
    return stay_fast ? uct_dgram_fsm_start_fast_timer(fsm, now) :
                       uct_dgram_fsm_start_slow_timer(fsm, now);
}

rdg_time_t uct_dgram_fsm_on_bulk_round(uct_dgram_async_fsm_t *fsm,
                                       rdg_time_t now, bool urgent)
{
    const uct_dgram_async_state_t state = uct_dgram_fsm_state(fsm);
    const rdg_time_t round_end          = now + UCT_DGRAM_BULK_ROUND;

    __atomic_store_n(&fsm->last_call, now, __ATOMIC_RELAXED);
    if (state == UCT_DGRAM_ASYNC_PERIODIC) {
        return UCT_DGRAM_TIMER_KEEP;
    }

    if (state == UCT_DGRAM_ASYNC_FAST_TIMER) {
        if (round_end < fsm->fast_timer_set + UCT_DGRAM_LOAD(fsm->fast_delay)) {
            return UCT_DGRAM_TIMER_KEEP;
        }
        urgent            = urgent || fsm->urgent_again;
        fsm->urgent_again = false;
    }

    if (urgent) {
        return uct_dgram_fsm_set_fast_timer(
                fsm, now, UCT_DGRAM_MAX_FAST_DELAY + fsm->core_wait);
    }
    return ((state == UCT_DGRAM_ASYNC_SLOW_TIMER) && (now <= fsm->renew_at)) ?
                   UCT_DGRAM_TIMER_KEEP :
                   uct_dgram_fsm_start_slow_timer(fsm, now);
}

rdg_time_t uct_dgram_fsm_on_handover(uct_dgram_async_fsm_t *fsm, rdg_time_t now)
{
    if (uct_dgram_fsm_state(fsm) != UCT_DGRAM_ASYNC_BACKGROUND) {
        return uct_dgram_fsm_add_urgent_work(fsm, now);
    }

    /* A timer that is about to fire must not be put off again and again. */
    UCT_DGRAM_STORE(fsm->urgent, true);
    if ((fsm->expiry > now) && (fsm->expiry <= now + UCT_DGRAM_MIN_SLEEP)) {
        return UCT_DGRAM_TIMER_KEEP;
    }

    fsm->expiry = now + UCT_DGRAM_MIN_SLEEP;
    return UCT_DGRAM_MIN_SLEEP;
}

/* An application that polls would have renewed a fast timer by now. */
static bool
uct_dgram_fsm_is_absent(const uct_dgram_async_fsm_t *fsm, rdg_time_t now)
{
    return now > UCT_DGRAM_LOAD(fsm->last_call) +
                         (UCT_DGRAM_LOAD(fsm->fast_delay) * 3 / 4);
}

bool uct_dgram_fsm_on_wakeup(uct_dgram_async_fsm_t *fsm, rdg_time_t now,
                             bool timer_fired)
{
    uct_dgram_async_state_t fast = UCT_DGRAM_ASYNC_FAST_TIMER;

    /* A timer that has fired repeats at the slow interval. */
    if (timer_fired) {
        __atomic_compare_exchange_n(&fsm->state, &fast,
                                    UCT_DGRAM_ASYNC_SLOW_TIMER, false,
                                    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    }

    return (uct_dgram_fsm_state(fsm) == UCT_DGRAM_ASYNC_BACKGROUND) ||
           UCT_DGRAM_LOAD(fsm->urgent) || uct_dgram_fsm_is_absent(fsm, now);
}

rdg_time_t uct_dgram_fsm_on_lock_busy(const uct_dgram_async_fsm_t *fsm)
{
    return UCT_DGRAM_LOAD(fsm->urgent) ? UCT_DGRAM_LOAD(fsm->fast_delay) :
                                         UCT_DGRAM_TIMER_KEEP;
}

bool uct_dgram_fsm_wants_background(const uct_dgram_async_fsm_t *fsm,
                                    rdg_time_t now)
{
    return (uct_dgram_fsm_state(fsm) != UCT_DGRAM_ASYNC_BACKGROUND) &&
           uct_dgram_fsm_is_absent(fsm, now);
}

void uct_dgram_fsm_enter_background(uct_dgram_async_fsm_t *fsm)
{
    UCSX_ASSERT(uct_dgram_fsm_state(fsm) != UCT_DGRAM_ASYNC_PERIODIC);

    UCT_DGRAM_STORE(fsm->state, UCT_DGRAM_ASYNC_BACKGROUND);
    fsm->poll_interval = UCT_DGRAM_MIN_SLEEP;
    fsm->expiry        = 0;
}

/* When the thread must next run in BACKGROUND, if no datagram wakes it. Polling
 * backs off for as long as it finds nothing. */
static rdg_time_t uct_dgram_fsm_next_turn(uct_dgram_async_fsm_t *fsm,
                                          rdg_time_t now,
                                          const uct_dgram_async_turn_t *turn)
{
    rdg_time_t next = turn->deadline;

    if (turn->received) {
        fsm->poll_interval = UCT_DGRAM_MIN_SLEEP;
    }

    if (!turn->drained) {
        next = now;
    } else if (turn->must_poll) {
        next               = ucs_min(next, now + fsm->poll_interval);
        fsm->poll_interval = ucs_min(2 * fsm->poll_interval,
                                     UCT_DGRAM_SLOW_DELAY);
    }
    return ucs_max(next, now + UCT_DGRAM_MIN_SLEEP);
}

rdg_time_t uct_dgram_fsm_on_turn_end(uct_dgram_async_fsm_t *fsm, rdg_time_t now,
                                     const uct_dgram_async_turn_t *turn)
{
    rdg_time_t next;

    UCT_DGRAM_STORE(fsm->urgent, false);
    if (uct_dgram_fsm_state(fsm) != UCT_DGRAM_ASYNC_BACKGROUND) {
        return turn->urgent ? uct_dgram_fsm_add_urgent_work(fsm, now) :
                              UCT_DGRAM_TIMER_KEEP;
    }

    /* A timer that is set too early costs one idle turn, which is less than to
     * move it after every datagram. */
    next = uct_dgram_fsm_next_turn(fsm, now, turn);
    if (!turn->timer_fired && (fsm->expiry != 0) && (fsm->expiry <= next)) {
        return UCT_DGRAM_TIMER_KEEP;
    }

    fsm->expiry = next;
    return (next == RDG_NEVER) ? UCT_DGRAM_TIMER_STOP : (next - now);
}
