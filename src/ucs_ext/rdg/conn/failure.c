/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "failure.h"
#include "ack_policy.h"
#include "control.h"

#define RDG_OUTAGE_REPORT_UNHEARD (4 * RDG_SEC)
#define RDG_OUTAGE_REPORT_SILENT  (10 * RDG_SEC)


void rdg_conn_fail(rdg_conn_t *conn, rdg_fault_t fault)
{
    rdg_context_t *context = conn->context;
    const unsigned bit     = conn->entry.token % RDG_LOST_DATA_BITS;

    if (conn->state == RDG_CONN_DEAD) {
        return;
    }

    /* What an unproven peer sent must never be delivered. */
    if ((conn->state != RDG_CONN_ESTABLISHED) && (conn->active != NULL)) {
        rdg_conn_reset_rx(conn);
    }

    if (fault != RDG_FAULT_CLOSED) {
        rdg_context_count(context, RDG_COUNTER_PEERS_FAILED, 1);
    }

    if ((fault == RDG_FAULT_PROTOCOL) || (fault == RDG_FAULT_NO_MEMORY)) {
        context->lost_data[bit / 64] |= UCS_BIT(bit % 64);
    }

    conn->fault = fault;
    if ((fault != RDG_FAULT_CLOSED) && (fault != RDG_FAULT_RESET) &&
        (fault != RDG_FAULT_NO_LISTENER)) {
        rdg_control_reset(conn);
    }

    conn->state = RDG_CONN_DEAD;
    if (conn->active != NULL) {
        rdg_ack_cancel(conn->active);
    }
    rdg_conn_set_timer(conn, context->now);
}

bool rdg_failure_may_have_lost_data(const rdg_context_t *context,
                                    uint64_t token)
{
    const unsigned bit = token % RDG_LOST_DATA_BITS;

    return context->lost_data[bit / 64] & UCS_BIT(bit % 64);
}

bool rdg_conn_say_goodbye(rdg_conn_t *conn)
{
    conn->fault = RDG_FAULT_CLOSED;
    return rdg_control_reset(conn);
}

rdg_fault_t rdg_failure_diagnose(const rdg_conn_t *conn)
{
    const rdg_active_t *active = conn->active;
    const rdg_time_t lately = conn->context->now - (rdg_conn_timeout(conn) / 2);

    if (!conn->heard) {
        return RDG_FAULT_NEVER_HEARD;
    }
    if (active->path.pto.answered > lately) {
        return RDG_FAULT_DATA_LOST;
    }
    return (active->receive.last_time > lately) ? RDG_FAULT_ONE_WAY :
                                                  RDG_FAULT_SILENT;
}

static void rdg_outage_queue(rdg_conn_t *conn, rdg_peer_event_t event)
{
    rdg_active_t *active = conn->active;

    /* An outage that has begun again is not over. */
    active->outage.events &= ~UCS_BIT(RDG_PEER_BACK);
    active->outage.events |= UCS_BIT(event);
    active->outage.reported = (event != RDG_PEER_BACK);
    rdg_conn_queue_delivery(conn);
}

void rdg_outage_on_probe(rdg_conn_t *conn)
{
    rdg_active_t *active   = conn->active;
    const rdg_time_t since = active->path.pto.waiting_since;

    if (!active->outage.reported && rdg_conn_has_eps(conn) &&
        (conn->context->now - since >= (conn->heard ?
                                                RDG_OUTAGE_REPORT_SILENT :
                                                RDG_OUTAGE_REPORT_UNHEARD))) {
        active->outage.start = since;
        rdg_outage_queue(conn,
                         conn->heard ? RDG_PEER_SILENT : RDG_PEER_UNHEARD);
    }
}

void rdg_outage_end(rdg_conn_t *conn)
{
    rdg_outage_queue(conn, RDG_PEER_BACK);
}

void rdg_outage_deliver(rdg_conn_t *conn)
{
    const rdg_config_t *config = &conn->context->config;
    rdg_active_t *active       = conn->active;
    rdg_time_t until;
    unsigned event;

    for (event = RDG_PEER_UNHEARD; event <= RDG_PEER_BACK; ++event) {
        if ((active->outage.events & UCS_BIT(event)) &&
            (config->callbacks->peer_event != NULL)) {
            until = (event == RDG_PEER_BACK) ? active->path.pto.answered :
                                               conn->context->now;
            config->callbacks->peer_event(config->arg, &conn->path.peer, event,
                                          until - active->outage.start);
        }
    }
    active->outage.events = 0;
}
