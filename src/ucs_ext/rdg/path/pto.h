/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_PTO_H_
#define RDG_PTO_H_

/*
 * The probe timer (RFC 9002, section 6.2), and the clock that runs toward the
 * connection's timeout. While packets await an answer, it expires after a round
 * trip and then at doubling intervals. Each expiry sends a probe, whose ack
 * lets loss detection work.
 */

#include "rtt.h"

BEGIN_C_DECLS

typedef struct {
    rdg_time_t base;          /* The wait for the next probe starts here */
    rdg_time_t waiting_since; /* For an answer that counts, or 0 */
    rdg_time_t answered;      /* When anything was last acknowledged */
    /* When the first packet left that ICMP has rejected since then, or 0 */
    rdg_time_t rejected_since;
    rdg_time_t rejected_again; /* The same for a second occasion, or 0 */
    unsigned backoff;          /* Times that the interval has doubled */
    unsigned num_probes;       /* Since waiting_since */
} rdg_pto_t;


/* The interval of a timer that has backed off, or has no round trip to go by.
 * It is below @a timeout / 8, and @a salt spreads it. */
rdg_time_t rdg_pto_backed_off(const rdg_pto_t *pto, const rdg_rtt_t *rtt,
                              rdg_time_t timeout, uint64_t salt);

/* Whether enough probes have stayed unanswered for @a timeout */
bool rdg_pto_has_timed_out(const rdg_pto_t *pto, rdg_time_t timeout,
                           rdg_time_t now);

/* The timer has expired, and a probe leaves. */
void rdg_pto_on_probe(rdg_pto_t *pto, rdg_time_t now);

/* The timer is served @a late. If that shows that this process was stopped, the
 * time does not count toward the timeout: the peer was not asked. */
void rdg_pto_on_late_timer(rdg_pto_t *pto, rdg_time_t late, rdg_time_t now);

/* ICMP says that the port was closed for a packet that left at @a sent. Returns
 * whether that has gone on for long enough to give the peer up. */
bool rdg_pto_on_rejection(rdg_pto_t *pto, rdg_time_t sent, rdg_time_t timeout);


static UCS_F_ALWAYS_INLINE rdg_time_t rdg_pto_deadline(const rdg_pto_t *pto,
                                                       const rdg_rtt_t *rtt,
                                                       rdg_time_t timeout,
                                                       uint64_t salt)
{
    return pto->base + 1 +
           (ucs_likely((pto->backoff == 0) && (rtt->smoothed != 0)) ?
                    rdg_rtt_probe_timeout(rtt) :
                    rdg_pto_backed_off(pto, rtt, timeout, salt));
}

/* A packet that needs an answer has left. Once the timer has backed off, that
 * does not put the next probe off. */
static UCS_F_ALWAYS_INLINE void rdg_pto_on_sent(rdg_pto_t *pto, rdg_time_t now)
{
    if (pto->waiting_since == 0) {
        pto->waiting_since = now;
    }
    if (pto->backoff == 0) {
        pto->base = now;
    }
}

/* An ack has acknowledged something new. */
static UCS_F_ALWAYS_INLINE void
rdg_pto_on_answer(rdg_pto_t *pto, rdg_time_t now)
{
    pto->answered       = now;
    pto->rejected_since = 0;
}

/* The timeout starts again, or stops unless the sender is @a still_waiting. */
static UCS_F_ALWAYS_INLINE void
rdg_pto_restart_timeout(rdg_pto_t *pto, bool still_waiting, rdg_time_t now)
{
    pto->num_probes    = 0;
    pto->waiting_since = still_waiting ? now : 0;
}

/* The peer has made room, so the next probe need not wait long. */
static inline void rdg_pto_forget_backoff(rdg_pto_t *pto)
{
    pto->backoff = 0;
}

/* Lost data is about to be resent, which does a probe's job. */
static inline void rdg_pto_postpone(rdg_pto_t *pto, rdg_time_t now)
{
    pto->base = now;
}

/* Nothing awaits an answer any more. */
static inline void rdg_pto_stop(rdg_pto_t *pto)
{
    pto->waiting_since = 0;
    pto->backoff       = 0;
}

/* The peer has taken data, or has answered all that we asked. */
static UCS_F_ALWAYS_INLINE void
rdg_pto_end_backoff(rdg_pto_t *pto, rdg_time_t now)
{
    pto->backoff = 0;
    pto->base    = ucs_max(pto->base, now);
}

END_C_DECLS

#endif
