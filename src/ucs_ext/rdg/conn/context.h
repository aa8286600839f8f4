/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_CONTEXT_H_
#define RDG_CONTEXT_H_

/* What all the connections of one engine share. The engine derives from it. */

#include "table.h"
#include "timer_heap.h"

#include <ucs_ext/rdg/path/cc_ops.h>
#include <ucs_ext/rdg/path/port.h>
#include <ucs_ext/rdg/stream/tx_stream.h>
#include <ucs_ext/rdg/wire/envelope.h>

BEGIN_C_DECLS

#define RDG_LOST_DATA_BITS 1024

/* Room for the decrypted packets of one datagram, and for any one packet */
#define RDG_PLAIN_SIZE (UINT16_MAX + 1)


/* The acks that are due, as lists of rdg_active_t; see ack_policy.h */
typedef struct {
    ucs_list_link_t immediate;
    ucs_list_link_t short_delay; /* These two are in order of time */
    ucs_list_link_t long_delay;
    bool refused; /* The device had no room for the last immediate one */
} rdg_ack_queues_t;


/* A path whose MTU has turned out small, until a foreground round reports it */
typedef struct {
    rdg_peer_t peer;
    unsigned expected;
    unsigned found; /* 0 if there is nothing to report */
} rdg_mtu_report_t;


typedef struct {
    rdg_time_t now;

    /* The round that is under way, or the last one. engine/engine.c starts it,
     * and the layers below only add to its tallies. */
    uint64_t num_rounds; /* In the foreground */
    rdg_round_t round;
    unsigned num_events;
    size_t bulk_received; /* Bytes, of transfers that have more to come */
    size_t bulk_sent;
    int num_deliverable; /* Messages that it may still deliver */
    unsigned events;     /* RDG_EVENT_ bits, since the last foreground round */

    rdg_port_t port;
    rdg_pool_t pool;
    rdg_tx_memory_t tx_memory;
    rdg_account_t rx_memory;
    size_t am_memory; /* The part of that for messages being put together */

    rdg_table_t table;
    rdg_timer_heap_t timers;
    ucs_list_link_t senders;    /* rdg_active_t, to send in this round */
    ucs_list_link_t deliveries; /* rdg_active_t, for a foreground round */
    rdg_ack_queues_t acks;
    rdg_mtu_report_t mtu_report;

    const rdg_cc_ops_t *controller;
    rdg_time_t paced_until; /* Some pacer holds data back until then */
    rdg_time_t patience;    /* See rdg_engine_set_crowding() */
    rdg_config_t config;
    uint64_t random;
    unsigned most_peers; /* Since the pool was trimmed */
    /* The peers whose acknowledged data a failed connection has dropped, by a
     * hash of their token. It needs no memory, since that may be what failed.
     */
    uint64_t lost_data[RDG_LOST_DATA_BITS / 64];
    uint64_t counters[RDG_COUNTER_LAST];

    /* Written by engine/unwrap.c, and used only with a key */
    uint8_t *plain;                      /* RDG_PLAIN_SIZE bytes */
    const rdg_envelope_t *signed_packet; /* While one is being taken in */

    /* Written by refusal.c */
    struct {
        rdg_peer_t peer;
        rdg_time_t time;
    } refused;

    /* The burst that is being built */
    struct iovec iov[RDG_MAX_BURST_IOV];
    void *memh[RDG_MAX_BURST_IOV];
    uint8_t headers[RDG_MAX_BURST_PACKETS][RDG_MAX_DATA_HEADER];
} rdg_context_t;


/* @a context is zeroed. */
void rdg_context_init(rdg_context_t *context, const rdg_config_t *config,
                      rdg_time_t now);

/* Every connection has been freed. */
void rdg_context_cleanup(rdg_context_t *context);

/* Offers a packet of @a datagram that is not ours to the other engines on its
 * device, and counts it as dropped if none takes it. */
void rdg_context_pass_on(rdg_context_t *context, const rdg_datagram_t *datagram,
                         const uint8_t *packet, size_t length);

/* From the cryptographic generator, which may cost a system call */
uint64_t rdg_context_random(rdg_context_t *context);


static UCS_F_ALWAYS_INLINE void rdg_context_count(rdg_context_t *context,
                                                  rdg_counter_t counter,
                                                  uint64_t amount)
{
    context->counters[counter] += amount;
}

/* Two threads may read clocks that differ a little, so time never goes back. */
static UCS_F_ALWAYS_INLINE void
rdg_context_set_time(rdg_context_t *context, rdg_time_t now)
{
    context->now = ucs_max(context->now, now);
}

END_C_DECLS

#endif
