/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_DGRAM_ROUND_H_
#define UCT_DGRAM_ROUND_H_

/*
 * Runs the engine. One round takes a batch of datagrams from the back end, and
 * then lets the engine send and serve its timers. Only a foreground round calls
 * the application's handlers, completions and pending requests. Rounds do not
 * nest, and the lock is held.
 */

#include "dgram_pending.h"
#include "dgram_siblings.h"

BEGIN_C_DECLS

/* The back end polls a quiet socket only at intervals. An application that
 * wakes this soon after arming must find its packet, so then every socket is
 * polled if the busy ones have none. */
#define UCT_DGRAM_JUST_ARMED RDG_MSEC


typedef struct {
    bool received; /* Some datagrams came in */
    bool drained;  /* None is left, and the back end is armed if that was asked
                    */
} uct_dgram_drain_result_t;


/* Runs a few rounds that are not foreground ones, until no datagram is left.
 * With @a arm, the next datagram then raises an event. */
uct_dgram_drain_result_t
uct_dgram_round_drain(uct_dgram_iface_t *iface, rdg_round_t round, bool arm);

/* Goes on receiving while bulk data keeps coming, up to a budget of bytes.
 * Returns the number of datagrams. */
unsigned uct_dgram_round_receive_more(uct_dgram_iface_t *iface, rdg_time_t now);

/* Returns the number of events, as uct_iface_progress() does. */
static UCS_F_ALWAYS_INLINE unsigned
uct_dgram_round_run(uct_dgram_iface_t *iface, rdg_round_t round, rdg_time_t now,
                    unsigned *num_received_p)
{
    uct_dgram_backend_t *backend = iface->backend;
    const bool foreground        = (round == RDG_ROUND_FOREGROUND);
    const bool thorough = !foreground || (now < iface->wakeup.last_armed +
                                                        UCT_DGRAM_JUST_ARMED);
    unsigned count;

    UCSX_ASSERT(!iface->in_round);
    UCSX_ASSERT(!uct_dgram_iface_is_inherited(iface));

    iface->in_round    = true;
    backend->in_signal = (round == RDG_ROUND_SIGNAL);
    rdg_engine_begin(iface->engine, round, now);
    if (ucs_unlikely(iface->siblings.busy)) {
        *num_received_p = uct_dgram_siblings_receive(iface, now, thorough);
    } else {
        *num_received_p = backend->ops->receive(backend, now, !foreground);
        if (ucs_unlikely(thorough) && foreground && (*num_received_p == 0)) {
            *num_received_p = backend->ops->receive(backend, now, true);
        }
        if (*num_received_p > 0) {
            *num_received_p += uct_dgram_round_receive_more(iface, now);
        }
    }
    count = rdg_engine_end(iface->engine);
    if (foreground &&
        ucs_unlikely(!ucs_list_is_empty(&iface->pending.ready_eps))) {
        count += uct_dgram_pending_dispatch(iface);
    }
    backend->in_signal = false;
    iface->in_round    = false;
    return count;
}

END_C_DECLS

#endif
