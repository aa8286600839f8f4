/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_PATH_H_
#define RDG_PATH_H_

/*
 * A path is one way from a port of ours to an address of the peer, and all that
 * is measured along it: the round trip, reordering, congestion and the MTU.
 * This file passes acks and losses to those parts, and tells the connection
 * what it must act on. A connection has one path, though it may spray its
 * packets over several source ports; see spray.h.
 */

#include "congestion.h"
#include "pmtu.h"
#include "port.h"
#include "pto.h"
#include "spray.h"

#include <ucs_ext/rdg/recovery/loss.h>

BEGIN_C_DECLS

/* What lasts as long as the connection */
typedef struct {
    rdg_peer_t peer;
    rdg_rtt_t rtt;
    rdg_reordering_t reordering;
    rdg_congestion_memory_t congestion;
    rdg_pmtu_t pmtu;
    rdg_spray_memory_t spray; /* From when it was last active */
} rdg_path_t;


/* What exists only while there is traffic */
typedef struct {
    rdg_path_t *path;
    rdg_port_t *port;
    rdg_pool_t *pool;
    rdg_spray_t *spray;   /* NULL while it uses only the main port */
    uint64_t lossy_until; /* The number up to which the last loss is recent */
    bool peer_busy;   /* The last ack said that it has no room for our data */
    bool mtu_reduced; /* A search has ended below the expected size */
    rdg_flight_t flight;
    rdg_loss_t loss;
    rdg_pto_t pto;
    rdg_pmtu_search_t search;
    rdg_congestion_t congestion;
} rdg_active_path_t;


/* An ack, as far as the path is concerned */
typedef struct {
    uint64_t next; /* All numbers below have arrived or were given up */
    const rdg_wire_range_t *ranges;
    unsigned num_ranges;
    rdg_time_t arrival;
    uint8_t delay; /* As on the wire */
    bool busy;
} rdg_path_ack_t;


void rdg_path_init(rdg_path_t *path, const rdg_port_t *port,
                   const void *address);

/* @a active is zeroed. @a next_number is that of the next packet, here and
 * below. */
void rdg_path_activate(rdg_active_path_t *active, rdg_path_t *path,
                       rdg_port_t *port, rdg_pool_t *pool,
                       const rdg_cc_ops_t *controller, uint64_t *counters,
                       uint64_t next_number);

/* Drops its packets, and keeps what an idle path remembers. */
void rdg_path_deactivate(rdg_active_path_t *active);

/* Forgets all packets and timers, for a connection that opens afresh. */
void rdg_path_restart(rdg_active_path_t *active, uint64_t next_number);

/* Sets spray, unless memory is short. @a salt differs between connections. */
void rdg_path_start_spraying(rdg_active_path_t *active, uint64_t salt);

/* Goes back to the main port, since the peer is now reached in another way. */
void rdg_path_forget_flows(rdg_active_path_t *active);

/* Turns it into the path to @a peer, about which nothing is known. All that is
 * under way is given up, but the wait for an answer goes on. */
void rdg_path_move(rdg_active_path_t *active, const rdg_peer_t *peer,
                   unsigned max_packet);

/* Takes in an ack, and then detects losses. Returns whether it acknowledged
 * anything new; only then is @a acked valid. */
bool rdg_path_on_ack(rdg_active_path_t *active, const rdg_path_ack_t *ack,
                     uint64_t next_number, rdg_time_t now, rdg_acked_t *acked);

/* Takes in a report that came at @a arrival, before the ack that it came with.
 */
void rdg_path_on_report(rdg_active_path_t *active, rdg_wire_report_t report,
                        rdg_time_t arrival, rdg_time_t now);

/* The peer has received a packet that we gave up. The report is @a countable if
 * it came in an ACK. Release 1.0 also sets the flag in every packet of a burst.
 */
void rdg_path_on_late(rdg_active_path_t *active, bool countable,
                      rdg_time_t now);

/* Queues the bytes of all packets that are lost by now, and sets loss_time. */
void rdg_path_detect_loss(rdg_active_path_t *active, uint64_t next_number,
                          rdg_time_t now);

/* Gives the oldest record up, without telling the controller. */
void rdg_path_give_up(rdg_active_path_t *active, rdg_loss_cause_t cause,
                      rdg_time_t now);


/* Replaces the peer's address, and releases the old one's state. */
static inline void
rdg_path_set_peer(rdg_path_t *path, rdg_port_t *port, const rdg_peer_t *peer)
{
    rdg_port_forget(port, &path->peer);
    path->peer = *peer;
}

/* Tells, once, that an MTU search has ended below the expected size. */
static inline bool rdg_path_take_mtu_reduced(rdg_active_path_t *active)
{
    const bool reduced = active->mtu_reduced;

    active->mtu_reduced = false;
    return reduced;
}


/* The flow for all that is not bulk data */
static inline unsigned rdg_path_home(const rdg_active_path_t *active)
{
    return ucs_likely(active->spray == NULL) ? 0 : active->spray->home;
}

END_C_DECLS

#endif
