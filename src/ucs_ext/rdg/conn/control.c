/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "control.h"
#include "ack_policy.h"
#include "header.h"
#include "reopen.h"

/* So large that one keepalive from a new address pays for its challenge */
#define RDG_CONTROL_KEEPALIVE_SIZE 64


/* Adds what only a packet without data has room for. */
static void rdg_control_add_feedback(rdg_ack_tracker_t *tracker,
                                     rdg_packet_t *packet,
                                     rdg_wire_range_t *ranges)
{
    if (tracker->num_ranges > 0) {
        packet->ranges     = ranges;
        packet->num_ranges = rdg_ack_tracker_report(tracker, ranges);
        packet->exts |= (packet->num_ranges > 0) ? UCS_BIT(RDG_EXT_SACK) : 0;
    }

    if ((packet->header.kind == RDG_TYPE_ACK) &&
        rdg_ack_tracker_take_late(tracker)) {
        packet->header.flags |= RDG_FLAG_LATE;
    }
}

/* A report waits for a new largest number, and so cannot tell which of the
 * peer's flows was marked. The ack of the marked packets can. */
static void rdg_control_add_marks(rdg_conn_t *conn, rdg_packet_t *packet)
{
    rdg_active_t *active           = conn->active;
    const rdg_reporter_t *reporter = &active->receive.reporter;
    const unsigned marks           = reporter->marks - active->marks_told;

    active->marks_told = reporter->has_news ? 0 : reporter->marks;
    if ((marks > 0) && (conn->features & RDG_FEATURE_SPRAY)) {
        packet->exts |= UCS_BIT(RDG_EXT_PATH);
        packet->path.marks = ucs_min(marks, UINT16_MAX);
    }
}

static void rdg_control_add_report(rdg_conn_t *conn, rdg_packet_t *packet)
{
    rdg_reporter_t *reporter = &conn->active->receive.reporter;

    if (reporter->has_news) {
        packet->exts |= UCS_BIT(RDG_EXT_REPORT);
        rdg_reporter_take(reporter, &conn->context->port.rx_window,
                          conn->context->now, &packet->report);
    }
}

static rdg_wire_path_t rdg_control_route(const rdg_conn_t *conn,
                                         rdg_type_t type,
                                         const rdg_wire_path_t *probe)
{
    if (probe != NULL) {
        return *probe;
    }

    /* A plain PING tells the peer where we receive. */
    return (rdg_wire_path_t){
            .flow = (type == RDG_TYPE_PING) ?
                            0 :
                    (conn->active == NULL) ?
                            conn->path.spray.home :
                            rdg_path_home(&conn->active->path)};
}

bool rdg_control_transmit(rdg_conn_t *conn, rdg_peer_t *peer,
                          const rdg_packet_t *packet, size_t size,
                          unsigned flow)
{
    static const uint8_t padding[RDG_MAX_PACKET];
    static void *const memh[2] = {NULL, NULL};
    uint8_t header[RDG_MAX_HEADER];
    struct iovec iov[2];
    rdg_burst_t burst;

    iov[0] = (struct iovec){header, rdg_wire_build(header, packet)};
    size   = ucs_max(size, iov[0].iov_len);
    iov[1] = (struct iovec){(void *)padding, size - iov[0].iov_len};
    ((rdg_wire_header_t *)header)->length = htole16(size);

    burst = (rdg_burst_t){.iov         = iov,
                          .memh        = memh,
                          .iovcnt      = (iov[1].iov_len > 0) ? 2 : 1,
                          .count       = 1,
                          .packet_size = size,
                          .length      = size,
                          .flow        = flow};
    return rdg_header_send(conn, peer, &burst) > 0;
}

/* Sends one packet, padded to @a size if that is not 0. It leaves by the flow
 * of @a probe, or if that is NULL, by the usual one for its type. */
static bool rdg_control_send(rdg_conn_t *conn, rdg_type_t type, size_t size,
                             const rdg_wire_path_t *probe)
{
    rdg_wire_range_t ranges[RDG_MAX_SACK_RANGES];
    rdg_packet_t packet;

    rdg_header_fill(conn, type, &packet);
    packet.path = rdg_control_route(conn, type, probe);
    packet.exts |= (probe != NULL) ? UCS_BIT(RDG_EXT_PATH) : 0;
    if ((conn->state == RDG_CONN_ESTABLISHED) && (conn->active != NULL)) {
        rdg_control_add_feedback(&conn->active->tracker, &packet, ranges);
        if ((type == RDG_TYPE_PING) && (size == 0) &&
            rdg_reopen_must_ask(conn)) {
            rdg_header_add_hello(conn, &packet, true);
        } else if (type == RDG_TYPE_ACK) {
            rdg_control_add_marks(conn, &packet);
            rdg_control_add_report(conn, &packet);
        }
    }

    if (type == RDG_TYPE_RESET) {
        packet.header.offset = (conn->fault == RDG_FAULT_CLOSED) ?
                                       RDG_RESET_CLOSED :
                                       RDG_RESET_FAILED;
    }

    if (rdg_control_transmit(conn, &conn->path.peer, &packet, size,
                             packet.path.flow)) {
        return true;
    }

    if (rdg_packet_has(&packet, RDG_EXT_SACK)) {
        rdg_ack_tracker_take_back(&conn->active->tracker, ranges,
                                  packet.num_ranges);
    }
    return false;
}

/* Sends a packet that has a number of its own, and so awaits an ack. */
static bool rdg_control_send_numbered(rdg_conn_t *conn, rdg_type_t type,
                                      size_t size, const rdg_wire_path_t *probe)
{
    rdg_context_t *context = conn->context;
    rdg_active_t *active   = conn->active;
    rdg_sent_t *sent       = rdg_pool_get(&context->pool, sizeof(*sent));

    if (sent == NULL) {
        return false;
    }

    /* The header could not name a floor that lies further back. */
    while (conn->tx_number - rdg_conn_floor(conn) >= RDG_MAX_SPAN) {
        rdg_path_give_up(&active->path, RDG_LOSS_TAIL, context->now);
        rdg_conn_note_mtu(conn);
    }

    *sent = (rdg_sent_t){.number    = conn->tx_number,
                         .time      = context->now,
                         .count     = 1,
                         .type      = type,
                         .flow      = rdg_control_route(conn, type, probe).flow,
                         .mtu_probe = (size > 0)};
    if (!rdg_control_send(conn, type, size, probe)) {
        rdg_pool_put(&context->pool, sent);
        return false;
    }

    /* The probe of a port may well be lost, so it does not count as a request
     * for an ack. */
    ++conn->tx_number;
    if (probe == NULL) {
        rdg_requests_on_sent(&active->requests, conn->tx_number,
                             type == RDG_TYPE_CLOSE);
        rdg_context_count(context, RDG_COUNTER_TX_PROBES, 1);
    } else {
        rdg_spray_on_probe(active->path.spray, probe->flow);
    }
    rdg_flight_add(&active->path.flight, sent);
    rdg_conn_await_answer(conn);
    return true;
}

bool rdg_control_ack(rdg_conn_t *conn)
{
    do {
        if (!rdg_control_send(conn, RDG_TYPE_ACK, 0, NULL)) {
            return false;
        }
        rdg_context_count(conn->context, RDG_COUNTER_TX_ACKS, 1);
    } while ((conn->state == RDG_CONN_ESTABLISHED) &&
             rdg_ack_tracker_has_unreported(&conn->active->tracker));

    rdg_ack_cancel(conn->active);
    return true;
}

bool rdg_control_ping(rdg_conn_t *conn)
{
    return rdg_control_send_numbered(conn, RDG_TYPE_PING, 0, NULL);
}

bool rdg_control_mtu_probe(rdg_conn_t *conn, size_t size)
{
    const rdg_wire_path_t home = {.flow = rdg_path_home(&conn->active->path)};

    return rdg_control_send_numbered(conn, RDG_TYPE_PING, size,
                                     (home.flow == 0) ? NULL : &home);
}

bool rdg_control_path_probe(rdg_conn_t *conn, unsigned flow, uint8_t flags)
{
    return rdg_control_send_numbered(
            conn, RDG_TYPE_PING, 0,
            &(rdg_wire_path_t){.flow = flow, .flags = flags});
}

bool rdg_control_keepalive(rdg_conn_t *conn)
{
    rdg_packet_t packet;

    rdg_header_fill(conn, RDG_TYPE_PING, &packet);
    if (!rdg_control_transmit(conn, &conn->path.peer, &packet,
                              RDG_CONTROL_KEEPALIVE_SIZE, 0)) {
        return false;
    }

    ++conn->tx_number;
    rdg_context_count(conn->context, RDG_COUNTER_TX_KEEPALIVES, 1);
    return true;
}

bool rdg_control_close(rdg_conn_t *conn)
{
    return rdg_control_send_numbered(conn, RDG_TYPE_CLOSE, 0, NULL);
}

bool rdg_control_reset(rdg_conn_t *conn)
{
    return rdg_control_send(conn, RDG_TYPE_RESET, 0, NULL);
}
