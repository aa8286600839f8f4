/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "send.h"
#include "control.h"
#include "packetize.h"
#include "reopen.h"
#include "spraying.h"

/* What one connection may send before the others, and acks, get their turn */
#define RDG_SEND_MAX_BURSTS 16
#define RDG_SEND_MAX_BYTES  (192 * 1024)

/* To send this much takes so long that the next burst needs a fresh time, which
 * a kick gives. Otherwise that time would pass for a queue in the network. */
#define RDG_SEND_TIMED_BYTES (8 * 1024)


/* The unsent bytes of a stream that its credit or its window covers */
static UCS_F_ALWAYS_INLINE size_t rdg_send_allowed(rdg_conn_t *conn,
                                                   rdg_type_t type)
{
    rdg_active_t *active      = conn->active;
    const rdg_tx_stream_t *tx = &active->tx[type];
    const uint64_t limit      = (type == RDG_TYPE_AM) ? conn->credit :
                                                        (tx->acked + RDG_RMA_WINDOW);

    UCSX_ASSERT(tx->sent <= limit);
    if (ucs_unlikely((type == RDG_TYPE_AM) && (tx->sent == limit) &&
                     (tx->end > limit) && !active->send.credit_stalled)) {
        active->send.credit_stalled = true;
        ++conn->counters.credit_stalls;
        rdg_context_count(conn->context, RDG_COUNTER_CREDIT_STALLS, 1);
    }
    return ucs_min(tx->end, limit) - tx->sent;
}

/* Finds the bytes that are next, and tells whether there are any. */
static UCS_F_ALWAYS_INLINE bool
rdg_send_choose(rdg_conn_t *conn, rdg_span_t *span)
{
    const rdg_active_t *active = conn->active;
    unsigned i;

    if (ucs_unlikely(rdg_flight_has_lost(&active->path.flight))) {
        span->lost   = rdg_flight_first(&active->path.flight.lost);
        span->type   = span->lost->type;
        span->offset = span->lost->offset;
        span->length = span->lost->length;
        return true;
    }

    if (rdg_conn_unsent(conn) == 0) {
        return false;
    }

    span->lost = NULL;
    span->type = active->send.next_stream;
    for (i = 0; i < RDG_NUM_STREAMS; ++i) {
        span->offset = active->tx[span->type].sent;
        span->length = rdg_send_allowed(conn, span->type);
        if (span->length > 0) {
            return true;
        }
        span->type = (span->type == RDG_TYPE_REPLY) ? RDG_TYPE_AM :
                                                      (span->type + 1);
    }
    return false;
}

/* The window is too full for the next burst. */
static bool rdg_send_stall(rdg_conn_t *conn)
{
    rdg_congestion_on_stall(&conn->active->path.congestion, conn->peer_window,
                            conn->context->now);
    return false;
}

/* The pacer's time has not come. */
static bool rdg_send_pause(rdg_conn_t *conn)
{
    const rdg_time_t until = conn->active->path.congestion.pacer.next;
    rdg_context_t *context = conn->context;

    context->paced_until = ucs_max(context->paced_until, until);
    rdg_conn_set_timer(conn, until);
    return false;
}

/* As rdg_send_fit(), for all but lone messages. The window has @a room. */
static bool
rdg_send_fit_burst(rdg_conn_t *conn, rdg_span_t *span, unsigned room, bool last)
{
    rdg_congestion_t *congestion = &conn->active->path.congestion;
    const unsigned size          = conn->path.pmtu.size;
    const unsigned needed        = ucs_div_round_up(span->length,
                                                    size - sizeof(rdg_wire_header_t));
    unsigned burst               = ucs_min(conn->context->port.max_burst / size,
                                           RDG_MAX_BURST_PACKETS);

    if (rdg_congestion_must_pause(congestion, &conn->active->path.flight,
                                  conn->context->now)) {
        return rdg_send_pause(conn);
    }

    burst = rdg_congestion_limit_burst(congestion, burst, needed,
                                       conn->context->now);

    /* Two halves let the receiver work on one while the other is sent. */
    if (last && (needed > burst) && (needed < 2 * burst)) {
        burst = (needed + 1) / 2;
    }

    span->max_packets = ucs_min(room, burst);

    /* A short burst costs as much as a whole one, so it waits for more room. */
    return (room >= ucs_min(burst, rdg_conn_window(conn) / 4)) ||
           (span->length <= (size_t)room * size) || rdg_send_stall(conn);
}

/* Sets how many packets may leave now, and tells whether any should. With
 * @a last, no more bytes are expected behind the span. */
static UCS_F_ALWAYS_INLINE bool
rdg_send_fit(rdg_conn_t *conn, rdg_span_t *span, bool last)
{
    const unsigned window    = rdg_conn_window(conn);
    const unsigned in_flight = conn->active->path.flight.in_flight;

    if ((in_flight >= window) ||
        (conn->tx_number - rdg_conn_floor(conn) + RDG_MAX_BURST_PACKETS >=
         RDG_MAX_SPAN)) {
        return rdg_send_stall(conn);
    }

    span->max_packets = 1;
    span->lone = (span->length + RDG_MAX_DATA_HEADER <= conn->path.pmtu.size) &&
                 (in_flight < RDG_CONGESTION_LONE_FLIGHT) &&
                 (ucs_likely(span->lost == NULL) ||
                  !rdg_congestion_is_policed(&conn->active->path.congestion));
    return span->lone ||
           rdg_send_fit_burst(conn, span, window - in_flight, last);
}

/* Sends the MTU probe that is due. Returns whether it should be tried again. A
 * policer's losses can start a search, whose probes alone would keep its bucket
 * empty. So there a probe leaves only @a after_data, and counts for the pacer.
 */
static UCS_F_NOINLINE bool rdg_send_mtu_probe(rdg_conn_t *conn, bool after_data)
{
    rdg_pmtu_search_t *search    = &conn->active->path.search;
    rdg_congestion_t *congestion = &conn->active->path.congestion;
    const bool policed           = rdg_congestion_is_policed(congestion);

    rdg_pmtu_retry(&conn->path.pmtu, search, conn->context->now);
    if (policed && !after_data) {
        return false;
    }

    /* The ack of the small PING behind it shows whether it has arrived. */
    if (search->due && rdg_control_mtu_probe(conn, search->probe)) {
        rdg_pmtu_on_probe_sent(search);
        rdg_control_ping(conn);
        if (policed) {
            rdg_pacer_on_sent(&congestion->pacer, &congestion->cc.limits,
                              search->probe, conn->context->now,
                              conn->entry.id);
        }
    }
    return search->due;
}

/* Asks whether the peer knows us, unless a PING is under way. */
static UCS_F_NOINLINE void rdg_send_ask(rdg_conn_t *conn)
{
    if ((rdg_conn_unsent(conn) > 0) &&
        !rdg_flight_awaits_ack(&conn->active->path.flight) &&
        !rdg_control_ping(conn)) {
        rdg_conn_set_idle_timer(conn);
    }
}

/* Whether a connection that is not established may send data. One with keys
 * must first have the peer's part of them. */
static UCS_F_NOINLINE bool rdg_send_may_start(rdg_conn_t *conn)
{
    if (conn->state == RDG_CONN_DEAD) {
        rdg_conn_set_timer(conn, conn->context->now);
        return false;
    }

    if (conn->keys != NULL) {
        rdg_send_ask(conn);
        return false;
    }
    return true;
}

bool rdg_send_data(rdg_conn_t *conn, size_t keep)
{
    rdg_active_t *active = conn->active;
    unsigned bursts      = 0;
    size_t total         = 0;
    bool more            = false;
    rdg_time_t started;
    rdg_span_t span;
    size_t length;

    if (ucs_unlikely(conn->state != RDG_CONN_ESTABLISHED) &&
        !rdg_send_may_start(conn)) {
        return false;
    }

    if (rdg_reopen_must_ask(conn)) {
        rdg_send_ask(conn);
        return false;
    }

    rdg_pacer_set_waiting(&active->path.congestion.pacer, false);
    while (!more && rdg_send_choose(conn, &span) &&
           rdg_send_fit(conn, &span, keep == 0)) {
        if ((bursts > 0) &&
            ((bursts == RDG_SEND_MAX_BURSTS) || (total >= RDG_SEND_MAX_BYTES) ||
             (rdg_conn_unsent(conn) < keep))) {
            more = true;
            break;
        }

        started = conn->context->now;
        length  = rdg_packetize(conn, &span);
        more    = (length == 0);
        total += length;
        ++bursts;
        /* Streams take turns. If none waits, this one is the likeliest next. */
        active->send.next_stream = (rdg_conn_unsent(conn) == 0) ?
                                           span.type :
                                           ((span.type + 1) % RDG_NUM_STREAMS);
        if (length >= RDG_SEND_TIMED_BYTES) {
            rdg_port_kick(&conn->context->port);
            rdg_congestion_on_handed_over(&active->path.congestion,
                                          conn->context->now - started);
        }
    }

    if (ucs_unlikely((conn->path.pmtu.size < conn->path.pmtu.max) ||
                     active->path.search.due) &&
        (conn->state == RDG_CONN_ESTABLISHED)) {
        more = rdg_send_mtu_probe(conn, total > 0) || more;
    }

    if (total > 0) {
        if (ucs_unlikely(active->path.spray != NULL)) {
            rdg_spraying_probe(conn);
        }

        /* The kick comes first, because it tells us the time. */
        rdg_port_kick(&conn->context->port);
        conn->context->bulk_sent += more ? total : 0;
        active->send.last_round = conn->context->num_rounds;
        rdg_conn_await_answer(conn);
        rdg_conn_unblock(conn);
    } else if (rdg_conn_unsent(conn) > 0) {
        rdg_conn_set_idle_timer(conn);
    }
    return more;
}
