/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "timeout.h"
#include "lifecycle.h"

#include <ucs_ext/rdg/conn/control.h>
#include <ucs_ext/rdg/conn/failure.h>
#include <ucs_ext/rdg/conn/feedback.h>
#include <ucs_ext/rdg/conn/migration.h>
#include <ucs_ext/rdg/conn/reopen.h>
#include <ucs_ext/rdg/conn/spraying.h>


/* On a path that has been losing packets, a lone one is likelier lost than
 * late, and sending it again saves the round trip of a probe. */
static bool rdg_timeout_should_resend(const rdg_conn_t *conn)
{
    const rdg_active_path_t *path = &conn->active->path;

    return (path->pto.backoff == 0) && (path->flight.in_flight == 1) &&
           (path->flight.sent.next == path->flight.sent.prev) &&
           (conn->tx_number < path->lossy_until) &&
           (rdg_conn_unsent(conn) == 0);
}

/* The last packet is acknowledged, and only earlier probes are missing, whose
 * loss time will come. Where packets overtake each other, a further probe could
 * leave such a gap again, and so on for ever. */
static bool rdg_timeout_probe_is_needless(const rdg_conn_t *conn)
{
    const rdg_active_path_t *path = &conn->active->path;

    return (path->loss.loss_time != 0) &&
           (path->flight.acked_end == conn->tx_number) &&
           !rdg_flight_has_data(&path->flight) && (rdg_conn_unsent(conn) == 0);
}

static void rdg_timeout_probe(rdg_conn_t *conn)
{
    rdg_active_path_t *path = &conn->active->path;
    const bool resend       = rdg_timeout_should_resend(conn);

    rdg_pto_on_probe(&path->pto, conn->context->now);
    rdg_outage_on_probe(conn);
    rdg_migration_on_probe(conn);
    if (resend) {
        rdg_path_give_up(path, RDG_LOSS_TAIL, conn->context->now);
    } else if (conn->active->requests.close_number != 0) {
        rdg_control_close(conn);
    } else {
        rdg_spraying_ping(conn);
    }

    if (rdg_flight_has_lost(&path->flight)) {
        rdg_conn_schedule_send(conn);
    }
}

/* The timeout has passed. Returns whether that has ended the connection. */
static bool rdg_timeout_give_up(rdg_conn_t *conn)
{
    const rdg_context_t *context = conn->context;

    if ((conn->active->requests.close_number == 0) ||
        !rdg_ops_is_settled(conn) || rdg_conn_has_eps(conn)) {
        rdg_conn_fail(conn, rdg_failure_diagnose(conn));
        return true;
    }

    /* Only our offer to close is unanswered, which is no failure. The peer
     * counts on this much time; see conn/reopen.h. */
    if (context->now > rdg_reopen_last_contact(conn) +
                               rdg_reopen_idle_interval(context) +
                               context->config.timeout) {
        rdg_lifecycle_destroy(conn);
        return true;
    }
    return false;
}

/* Returns whether the pacer is all that the connection waits for. */
static bool rdg_timeout_serve_pacer(rdg_conn_t *conn)
{
    const rdg_active_path_t *path = &conn->active->path;
    const rdg_pacer_t *pacer      = &path->congestion.pacer;

    if (!pacer->waiting) {
        return false;
    }

    if (pacer->next <= conn->context->now) {
        rdg_conn_schedule_send(conn);
        rdg_conn_set_idle_timer(conn);
    } else {
        rdg_conn_set_timer(conn, pacer->next);
    }
    return !rdg_flight_awaits_ack(&path->flight);
}

void rdg_timeout_expire(rdg_conn_t *conn, rdg_time_t late)
{
    rdg_active_path_t *path = &conn->active->path;
    const rdg_time_t now    = conn->context->now;

    rdg_pto_on_late_timer(&path->pto, late, now);
    if (rdg_timeout_serve_pacer(conn)) {
        return;
    }

    if ((path->loss.loss_time != 0) && (path->loss.loss_time <= now)) {
        rdg_feedback_detect_loss(conn);
        rdg_conn_schedule_send(conn);
        rdg_pto_postpone(&path->pto, now);
    } else if (rdg_timeout_probe_is_needless(conn)) {
        rdg_pto_postpone(&path->pto, now);
    } else if (rdg_conn_probe_deadline(conn) <= now) {
        if (rdg_pto_has_timed_out(&path->pto, rdg_conn_timeout(conn), now) &&
            rdg_timeout_give_up(conn)) {
            return;
        }
        rdg_timeout_probe(conn);
    }

    rdg_conn_set_timer(conn, rdg_conn_probe_deadline(conn));
    if (path->loss.loss_time != 0) {
        rdg_conn_set_timer(conn, path->loss.loss_time);
    }
}
