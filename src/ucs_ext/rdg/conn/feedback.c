/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "feedback.h"
#include "failure.h"


void rdg_feedback_read_rare(rdg_conn_t *conn, const rdg_packet_t *packet)
{
    rdg_active_t *active = conn->active;
    uint64_t end;

    if (rdg_packet_has(packet, RDG_EXT_REFUSED)) {
        end                    = rdg_wire_expand(packet->refused,
                                                 active->rx[RDG_TYPE_REPLY].offset);
        active->rx_refusal_end = ucs_max(active->rx_refusal_end, end);
    }

    if (rdg_packet_has(packet, RDG_EXT_REPORT) &&
        (conn->features & RDG_FEATURE_REPORTS)) {
        rdg_path_on_report(&active->path, packet->report, packet->arrival,
                           conn->context->now);
        if (packet->report.flags & RDG_REPORT_DRAIN) {
            rdg_rx_window_join_drain(&conn->context->port.rx_window,
                                     conn->context->now);
        }
    }

    if (rdg_packet_has(packet, RDG_EXT_PATH) && (active->path.spray != NULL)) {
        rdg_spray_on_marks(active->path.spray, packet->path.marks);
    }

    if (packet->header.flags & RDG_FLAG_LATE) {
        rdg_context_count(conn->context, RDG_COUNTER_SPURIOUS, 1);
        rdg_path_on_late(&active->path, packet->header.kind == RDG_TYPE_ACK,
                         conn->context->now);
    }
}

/* Acts on what the path has found in an ack, or when its loss time came. */
static UCS_F_ALWAYS_INLINE void rdg_feedback_follow_path(rdg_conn_t *conn)
{
    const rdg_active_path_t *path = &conn->active->path;

    if (ucs_unlikely(path->loss.loss_time != 0)) {
        rdg_conn_set_timer(conn, path->loss.loss_time);
    }
    if (ucs_unlikely(path->mtu_reduced)) {
        rdg_conn_note_mtu(conn);
    }
}

/* An answer to a probe shows that the peer lives. While data is missing, that
 * puts off the timeout only if the peer says that it has no room. */
static UCS_F_ALWAYS_INLINE void
rdg_feedback_on_answer(rdg_conn_t *conn, bool acked_data)
{
    rdg_active_t *active    = conn->active;
    rdg_active_path_t *path = &active->path;
    const rdg_time_t now    = conn->context->now;

    rdg_pto_on_answer(&path->pto, now);
    if (acked_data) {
        active->data_acked    = now;
        conn->path.peer.error = 0;
    }

    if (acked_data || path->peer_busy || !rdg_flight_has_data(&path->flight)) {
        rdg_pto_restart_timeout(&path->pto,
                                rdg_flight_awaits_ack(&path->flight), now);
        if (ucs_unlikely(active->outage.reported)) {
            rdg_outage_end(conn);
        }
    }

    /* The answer to an earlier probe is not enough. If the round trip has
     * grown, each such answer would bring on another probe, and so on for ever.
     */
    if (acked_data ||
        ((path->flight.acked_end == conn->tx_number) &&
         !rdg_flight_has_data(&path->flight) && (rdg_conn_unsent(conn) == 0))) {
        rdg_pto_end_backoff(&path->pto, now);
    }
}

bool rdg_feedback_on_ack(rdg_conn_t *conn, const rdg_path_ack_t *ack)
{
    rdg_active_t *active    = conn->active;
    rdg_active_path_t *path = &active->path;
    rdg_acked_t acked;

    if (!rdg_path_on_ack(path, ack, conn->tx_number, conn->context->now,
                         &acked)) {
        return false;
    }

    rdg_feedback_follow_path(conn);
    rdg_feedback_on_answer(conn, acked.packets > 0);
    conn->context->events |= RDG_EVENT_ACKED;
    rdg_requests_on_ack(&active->requests, path->flight.acked_end);

    /* Every release after 1.0 offers reports. */
    if (ucs_unlikely(!(conn->features & RDG_FEATURE_REPORTS))) {
        rdg_gap_limit_on_ack(&active->gap_limit, &path->flight, ack->num_ranges,
                             conn->tx_number);
    }

    if ((rdg_conn_unsent(conn) > 0) || path->search.due ||
        rdg_flight_has_lost(&path->flight)) {
        rdg_conn_schedule_send(conn);
    }
    return true;
}

void rdg_feedback_detect_loss(rdg_conn_t *conn)
{
    rdg_path_detect_loss(&conn->active->path, conn->tx_number,
                         conn->context->now);
    rdg_feedback_follow_path(conn);
}
