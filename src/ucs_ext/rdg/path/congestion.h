/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_CONGESTION_H_
#define RDG_CONGESTION_H_

/*
 * The sender's side of congestion control on one path. It turns acks, losses
 * and the peer's reports into what the controller is told, and the controller's
 * limits into packets and times.
 */

#include "cc_ops.h"
#include "ecn.h"
#include "one_way.h"
#include "pacer.h"

#include <ucs_ext/rdg/recovery/flight.h>

BEGIN_C_DECLS

/* A small packet with fewer than this in flight is a lone message. */
#define RDG_CONGESTION_LONE_FLIGHT 3


/* What lasts while the path is idle */
typedef struct {
    rdg_cc_memory_t cc;
    rdg_ecn_check_t ecn;
} rdg_congestion_memory_t;


typedef struct {
    /* The controller's limits, in packets */
    unsigned window;
    unsigned burst;
    unsigned ack_interval;
    bool engaged; /* More than lone messages are in flight */
    bool reports; /* The peer sends congestion reports */
    bool one_by_one;
    rdg_pacer_t pacer;
    rdg_time_t limited_at;    /* When the limits last held data back */
    rdg_time_t largest_sent;  /* When the largest acknowledged number left */
    rdg_time_t overflowed_at; /* When the peer last said its buffer had */
    uint64_t report_end;      /* One past the number in the last report */
    rdg_time_t host_delay;    /* As in rdg_cc_signal_t */
    rdg_one_way_t one_way;
    rdg_congestion_memory_t *memory;
    uint64_t *counters;          /* The engine's */
    const uint16_t *packet_size; /* The path's */
    unsigned max_burst;
    const rdg_cc_ops_t *controller;
    rdg_cc_t cc;
} rdg_congestion_t;


/* The fields from memory to controller are set, and the rest are zero. */
void rdg_congestion_start(rdg_congestion_t *congestion);

void rdg_congestion_stop(rdg_congestion_t *congestion);

/* Follows a change of the packet size. */
void rdg_congestion_update(rdg_congestion_t *congestion);

/* A peer with no room takes only a stream's next bytes, so it gets one packet
 * at a time. Refusals of later packets would hide that this one is too large.
 */
void rdg_congestion_set_busy(rdg_congestion_t *congestion, bool busy);

/* Takes a report that came at @a arrival, before the ack that it came with.
 * @a multipath is as in rdg_cc_signal_t. */
void rdg_congestion_on_report(rdg_congestion_t *congestion,
                              const rdg_flight_t *flight,
                              const rdg_wire_report_t *report, bool multipath,
                              rdg_time_t arrival, rdg_time_t now);

/* Only while it is engaged. @a oldest is when the oldest packet left that was
 * in flight, and @a rtt is the ack's sample or 0. */
void rdg_congestion_on_ack(rdg_congestion_t *congestion,
                           const rdg_flight_t *flight, const rdg_acked_t *acked,
                           rdg_time_t oldest, rdg_time_t rtt, rdg_time_t now);

/* @a sent is still in @a flight. Returns whether this has cut the rate. */
bool rdg_congestion_on_lost(rdg_congestion_t *congestion,
                            const rdg_flight_t *flight, const rdg_sent_t *sent,
                            rdg_time_t now);

void rdg_congestion_on_spurious(rdg_congestion_t *congestion);


/* Whether even resends and probes must keep to the rate */
static inline bool rdg_congestion_is_policed(const rdg_congestion_t *congestion)
{
    return congestion->cc.limits.loss_pause != 0;
}

/* Data is ready, and the window is too full for it. The peer's receive window
 * may be the smaller one. */
static inline void rdg_congestion_on_stall(rdg_congestion_t *congestion,
                                           unsigned peer_window, rdg_time_t now)
{
    rdg_pacer_on_stall(&congestion->pacer);
    if (congestion->window <= peer_window) {
        congestion->limited_at = now;
    }
}

/* A burst of @a bytes that is more than a lone message has left. The peer may
 * send @a reports, and @a salt is for the pacer. */
static inline void rdg_congestion_on_sent(rdg_congestion_t *congestion,
                                          unsigned bytes, bool reports,
                                          rdg_time_t now, uint64_t salt)
{
    congestion->engaged = true;
    congestion->reports = reports;
    rdg_pacer_on_sent(&congestion->pacer, &congestion->cc.limits, bytes, now,
                      salt);
}

/* This host has taken @a time to copy a burst and pass it to the device. One
 * that was interrupted counts for little. */
static inline void
rdg_congestion_on_handed_over(rdg_congestion_t *congestion, rdg_time_t time)
{
    const rdg_time_t mean = congestion->host_delay;

    congestion->host_delay = (mean < RDG_USEC) ?
                                     time :
                                     (((3 * mean) + ucs_min(time, 2 * mean)) /
                                      4);
}

/* An ack has come while only lone messages were in flight. */
static inline void rdg_congestion_on_lone_ack(rdg_congestion_t *congestion)
{
    congestion->largest_sent = 0;
}

/* Whether all is acknowledged although the window is for several bursts. The
 * rate then rests on a round trip that was far too long, as after an outage,
 * and only a new burst can measure a better one. */
static inline bool rdg_congestion_is_drained(const rdg_congestion_t *congestion,
                                             const rdg_flight_t *flight)
{
    return (flight->in_flight == 0) &&
           (congestion->window >= 8 * congestion->burst);
}

/* Data is ready. Tells whether it has to wait until the pacer's time. */
static inline bool rdg_congestion_must_pause(rdg_congestion_t *congestion,
                                             const rdg_flight_t *flight,
                                             rdg_time_t now)
{
    if (congestion->pacer.next <= now) {
        return false;
    }

    if (rdg_congestion_is_drained(congestion, flight)) {
        rdg_pacer_release(&congestion->pacer, now);
        return false;
    }

    rdg_pacer_set_waiting(&congestion->pacer, true);
    congestion->limited_at = now;
    return true;
}

/* Limits a burst of at most @a burst packets, when data for @a needed is ready.
 */
static inline unsigned
rdg_congestion_limit_burst(rdg_congestion_t *congestion, unsigned burst,
                           unsigned needed, rdg_time_t now)
{
    if ((congestion->burst >= burst) || (congestion->burst >= needed)) {
        return burst;
    }

    congestion->limited_at = now;
    return congestion->burst;
}

END_C_DECLS

#endif
