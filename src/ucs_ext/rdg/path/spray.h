/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_SPRAY_H_
#define RDG_SPRAY_H_

/*
 * Chooses the flow, that is the source port, for each burst of one connection.
 * docs/paths.md gives the reasons.
 *
 * Nobody tells us which flows share a link. So, as in REPS, the ack of a burst
 * earns its flow a ticket for another, which feeds each link at the rate at
 * which it delivers. A burst that was lost or overtaken may earn none, the
 * more so if it was marked, and a burst without a ticket tries the next flow in
 * turn.
 *
 *   UNTRIED --its probe arrives--> UP <--any packet arrives--+
 *      |                            | data is lost           |
 *      |                            v                        |
 *      |                         SUSPECT --------------------+
 *      |                            | its probe is lost      |
 *      |                            v                        |
 *      +----its probe is lost---> DOWN ----------------------+
 *
 * Only flows that are UP carry bursts. All that is not bulk data leaves by one
 * flow, the home, which is the main port unless that is DOWN.
 */

#include <ucs_ext/rdg/recovery/flight.h>

BEGIN_C_DECLS

#define RDG_SPRAY_MAX_TICKETS 32

/* In place of a flow */
#define RDG_SPRAY_NONE RDG_MAX_FLOWS


typedef enum {
    RDG_FLOW_UNTRIED,
    RDG_FLOW_UP,
    RDG_FLOW_SUSPECT,
    RDG_FLOW_DOWN
} rdg_flow_state_t;


typedef struct {
    uint64_t acked_end; /* One past the largest number that it has delivered */
    /* If it is UP, it gets no burst without a ticket before this time. In any
     * other state, it gets no probe. */
    rdg_time_t rest_until;
    uint32_t lost; /* Packets of data, since it last delivered */
    uint8_t state;
    uint8_t failures; /* Probes that were lost in a row */
    bool marked;      /* The burst that is arriving has met congestion */
    bool failed;      /* It has gone DOWN after it had been UP */
} rdg_flow_t;


/* What an idle connection keeps. Flows are probed in order, so a count does for
 * those that need no probe again. */
typedef struct {
    uint8_t home;
    uint8_t proven; /* So many extra flows are UP, from the first on */
    uint16_t lag_usec;
} rdg_spray_memory_t;


typedef struct {
    uint64_t *counters; /* The engine's */
    uint64_t up;        /* These three have a bit for each flow */
    uint64_t suspect;
    uint64_t probing;
    rdg_time_t next_probe;  /* No flow is due for one before this */
    rdg_time_t newest_sent; /* When the largest acknowledged number left */
    rdg_time_t lag;         /* By how much bursts have been overtaken lately */
    unsigned probe_credit;  /* Packets of data since the last probe */
    unsigned marks;         /* Of the packets in the ack that comes next */
    unsigned shared_marks;  /* For the controller, with the next report */
    float blame;            /* Each whole unit of it costs a ticket */
    uint8_t num_flows;
    uint8_t home;
    uint8_t current; /* Of the last burst */
    uint8_t newest;  /* Of the largest number that is acknowledged */
    uint8_t burst_cursor;
    uint8_t probe_cursor;
    uint8_t since_trial; /* Bursts with a ticket in a row */
    uint8_t vain_probes; /* Lost since an extra port last delivered */
    bool busy;           /* It has had a backlog, and so wants all flows */
    uint8_t first_ticket;
    uint8_t num_tickets;
    uint8_t tickets[RDG_SPRAY_MAX_TICKETS];
    rdg_flow_t flows[];
} rdg_spray_t;


/* @a salt differs between connections. Returns NULL if memory is short;
 * rdg_pool_put() frees the result. */
rdg_spray_t *rdg_spray_create(rdg_pool_t *pool, unsigned num_flows,
                              const rdg_spray_memory_t *memory, uint64_t salt,
                              uint64_t *counters);

rdg_spray_memory_t rdg_spray_remember(const rdg_spray_t *spray);

/* The flow for a burst that has others behind it, or is a resend */
unsigned rdg_spray_choose(rdg_spray_t *spray, rdg_time_t now);

/* The flow for any other burst. It stays behind the data in flight, so that it
 * does not overtake that. */
unsigned rdg_spray_follow(rdg_spray_t *spray, const rdg_flight_t *flight);

/* The flow that is due for a probe, or RDG_SPRAY_NONE */
unsigned rdg_spray_due_probe(rdg_spray_t *spray, rdg_time_t now);

/* The next extra port to try while nothing at all is acknowledged */
unsigned rdg_spray_next_to_search(rdg_spray_t *spray);

/* Takes in an ack, before @a flight does. */
void rdg_spray_on_ack(rdg_spray_t *spray, const rdg_flight_t *flight,
                      uint64_t ack, const rdg_wire_range_t *ranges,
                      unsigned num_ranges, rdg_time_t now);

/* Any record has been declared lost. If that shows its flow to be dead, this
 * returns the packets of data that the flow has lost, and otherwise 0.
 * @a srtt is the smoothed round trip, here and below. */
unsigned rdg_spray_on_lost(rdg_spray_t *spray, const rdg_sent_t *sent,
                           rdg_time_t srtt, rdg_time_t now);

unsigned rdg_spray_count(const rdg_spray_t *spray, rdg_flow_state_t state);


static inline void
rdg_spray_on_burst(rdg_spray_t *spray, unsigned flow, unsigned count)
{
    spray->probe_credit += count;
    spray->counters[RDG_COUNTER_TX_SPRAYED] += (flow != 0) ? count : 0;
}

static inline void rdg_spray_on_probe(rdg_spray_t *spray, unsigned flow)
{
    spray->probing |= UCS_BIT(flow);
    spray->probe_credit = 0;
    ++spray->counters[RDG_COUNTER_PATH_PROBES];
}

/* The ack that comes next covers @a marks packets with ECN's mark. */
static inline void rdg_spray_on_marks(rdg_spray_t *spray, unsigned marks)
{
    spray->shared_marks += spray->marks;
    spray->marks = marks;
}

/* The marks that the controller must answer, in place of those in a report */
static inline uint16_t rdg_spray_take_marks(rdg_spray_t *spray)
{
    const uint16_t marks = spray->shared_marks;

    spray->shared_marks = 0;
    return marks;
}

/* Whether bursts have lately overtaken others by enough to show separate queues
 */
static inline bool
rdg_spray_is_multipath(const rdg_spray_t *spray, rdg_time_t srtt)
{
    return spray->lag > srtt / 16;
}

/* Whether a packet that left after @a sent, by the same flow, has arrived */
static inline bool
rdg_spray_flow_has_passed(const rdg_spray_t *spray, const rdg_sent_t *sent)
{
    return spray->flows[sent->flow].acked_end > sent->number;
}

END_C_DECLS

#endif
