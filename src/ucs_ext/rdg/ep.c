/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "engine.h"

/* Messages that follow each other this closely, with no round between them,
 * are one burst. */
#define RDG_EP_BURST_GAP (50 * RDG_USEC)


ucs_status_t rdg_fault_status(rdg_fault_t fault)
{
    switch (fault) {
    case RDG_FAULT_NONE:
        return UCS_OK;
    case RDG_FAULT_NO_MEMORY:
        return UCS_ERR_NO_MEMORY;
    case RDG_FAULT_BAD_KEY:
    case RDG_FAULT_BAD_RANGE:
    case RDG_FAULT_BAD_ACCESS:
    case RDG_FAULT_BAD_ALIGNMENT:
        /* UCP takes it for a peer that has given up on the transfer. */
        return UCS_ERR_CONNECTION_RESET;
    default:
        /* However the peer went: it is what UCP says to every later send. */
        return UCS_ERR_ENDPOINT_TIMEOUT;
    }
}

ucs_status_t rdg_ep_open(rdg_engine_t *engine, rdg_ep_t *ep,
                         const void *address, uint64_t token,
                         unsigned max_packet)
{
    rdg_conn_t *conn = rdg_handshake_find(engine, token);
    ucs_status_t status;

    if (conn == NULL) {
        status = rdg_conn_create(engine, address, token, &conn);
        if (status != UCS_OK) {
            return status;
        }
    }

    /* The wire has no endpoint 0. */
    engine->last_ep_id = ucs_max(engine->last_ep_id + 1, 1u);
    conn->close_due    = false;
    rdg_pmtu_limit(&conn->pmtu, max_packet);

    memset(ep, 0, sizeof(*ep));
    ep->conn = conn;
    ep->id   = engine->last_ep_id;
    ucs_list_add_tail(&conn->eps, &ep->conn_link);
    return UCS_OK;
}

/* Finishes whatever it has under way, without calling anything yet. */
static void rdg_ep_abort(rdg_ep_t *ep, ucs_status_t status)
{
    rdg_conn_t *conn     = ep->conn;
    rdg_engine_t *engine = conn->engine;
    bool copied          = true;
    unsigned type;

    if ((ep->num_ops > 0) && (conn->work != NULL)) {
        engine->callbacks.drain(engine->config.arg);
        for (type = RDG_TYPE_AM; type <= RDG_TYPE_REQUEST; ++type) {
            copied = rdg_tx_recall(engine, &conn->work->tx[type], ep, status) &&
                     copied;
        }
        rdg_initiator_abort(conn, ep, status);
        rdg_flush_abort(conn, ep, status);
    }

    if (!copied) {
        rdg_conn_fail(conn, RDG_FAULT_NO_MEMORY);
        rdg_engine_kick(engine);
    }
}

static void rdg_ep_unlist(rdg_ep_t *ep)
{
    if (ep->flags & (RDG_EP_BUSY | RDG_EP_FAILING)) {
        ucs_list_del(&ep->engine_link);
        ep->flags &= ~(RDG_EP_BUSY | RDG_EP_FAILING);
    }
}

void rdg_ep_cancel(rdg_ep_t *ep)
{
    rdg_engine_t *engine = ep->conn->engine;

    rdg_ep_abort(ep, UCS_ERR_CANCELED);

    /* Its bytes still go, but it no longer waits for them. */
    ep->am_end    = 0;
    ep->write_end = 0;
    if (ep->conn->work != NULL) {
        rdg_conn_unblock(ep->conn);
    }

    if (ep->num_ops > 0) {
        rdg_op_complete_ep(engine, ep);
    }
}

void rdg_ep_acknowledge(rdg_ep_t *ep)
{
    rdg_conn_t *conn = ep->conn;

    if ((conn->state == RDG_CONN_ESTABLISHED) && (conn->work != NULL) &&
        (conn->work->ack.need != RDG_ACK_NONE)) {
        rdg_output_control(conn, RDG_TYPE_ACK);
        rdg_engine_kick(conn->engine);
    }
}

void rdg_ep_close(rdg_ep_t *ep)
{
    rdg_conn_t *conn     = ep->conn;
    rdg_engine_t *engine = conn->engine;

    /* A completion that posts again is refused. */
    ep->flags |= RDG_EP_FAILED;
    rdg_ep_cancel(ep);

    rdg_ep_unlist(ep);
    ucs_list_del(&ep->conn_link);
    if (!rdg_list_is_empty(&conn->eps)) {
        return;
    }

    if ((conn->work == NULL) && (conn->peer_id == 0) &&
        (conn->tx_number == RDG_FIRST_NUMBER)) {
        rdg_conn_destroy(conn);
    } else {
        conn->close_due = true;
        rdg_conn_schedule(conn, engine->now);
    }
}

void rdg_ep_fail(rdg_ep_t *ep, rdg_fault_t fault)
{
    if ((ep->fault != RDG_FAULT_NONE) || (ep->flags & RDG_EP_FAILED)) {
        return;
    }

    /* No message may follow, while the connection would still deliver it. */
    if (ep->conn->state != RDG_CONN_DEAD) {
        ep->write_end = UINT64_MAX;
    }

    rdg_ep_unlist(ep);
    ep->fault = fault;
    ep->flags |= RDG_EP_FAILING;
    ucs_list_add_tail(&ep->conn->engine->failing_eps, &ep->engine_link);
}

void rdg_ep_report_failures(rdg_engine_t *engine)
{
    rdg_ep_t *ep;

    /* A completion may close the endpoint, so it is looked up again. */
    while (!rdg_list_is_empty(&engine->failing_eps)) {
        ep = ucs_list_head(&engine->failing_eps, rdg_ep_t, engine_link);
        ep->flags |= RDG_EP_FAILED;
        if (ep->num_ops > 0) {
            rdg_ep_abort(ep, rdg_fault_status(ep->fault));
            rdg_op_complete_all(engine);
        } else {
            rdg_ep_unlist(ep);
            ++engine->num_events;
            engine->callbacks.failed(engine->config.arg, ep, ep->fault);
        }
    }
}

ucs_status_t rdg_ep_status(const rdg_ep_t *ep)
{
    if (!(ep->flags & RDG_EP_FAILED)) {
        return UCS_OK;
    }
    return (ep->fault == RDG_FAULT_NONE) ? UCS_ERR_CANCELED :
                                           rdg_fault_status(ep->fault);
}

const rdg_peer_t *rdg_ep_peer(const rdg_ep_t *ep)
{
    return &ep->conn->peer;
}

uint64_t rdg_ep_token(const rdg_ep_t *ep)
{
    return ep->conn->token;
}

bool rdg_ep_needs_peer(const rdg_ep_t *ep)
{
    const rdg_work_t *work = ep->conn->work;

    return (work != NULL) && ((ep->am_end > work->tx[RDG_TYPE_AM].acked) ||
                              rdg_ep_is_writing(ep) || (ep->num_reads > 0));
}

bool rdg_ep_is_ready(const rdg_ep_t *ep)
{
    const rdg_engine_t *engine = ep->conn->engine;
    const rdg_work_t *work     = ep->conn->work;

    return (work == NULL) ||
           !(rdg_tx_is_full(engine, &work->tx[RDG_TYPE_AM]) ||
             rdg_tx_is_full(engine, &work->tx[RDG_TYPE_REQUEST]) ||
             rdg_initiator_is_full(&work->initiator) || rdg_ep_is_fenced(ep) ||
             rdg_ep_is_writing(ep));
}

ucs_status_t rdg_ep_block(rdg_ep_t *ep)
{
    if (!(ep->flags & RDG_EP_BLOCKED)) {
        ep->flags |= RDG_EP_BLOCKED;
        ucs_list_del(&ep->conn_link);
        ucs_list_insert_after(&ep->conn->eps, &ep->conn_link);
    }
    return UCS_ERR_NO_RESOURCE;
}

void rdg_ep_fence(rdg_ep_t *ep)
{
    ep->fence = ep->conn->engine->fence - 1;
}

bool rdg_ep_needs_push(const rdg_ep_t *ep)
{
    return ep->conn->work->batch.room < 0;
}

/* The first message of a burst leaves at once. The batches behind it double in
 * size, so the receiver is kept busy from the start, and a long burst ends up
 * with one system call for as much as the back end can take. */
void rdg_ep_push(rdg_ep_t *ep, rdg_time_t now)
{
    rdg_conn_t *conn     = ep->conn;
    rdg_engine_t *engine = conn->engine;
    rdg_work_t *work     = conn->work;
    rdg_batch_t *batch   = &work->batch;
    const unsigned most  = engine->config.max_burst -
                          (engine->config.max_burst / 16);
    uint64_t unsent = rdg_work_unsent(work);
    bool in_burst;

    rdg_engine_set_time(engine, now);
    in_burst = batch->holding ||
               (engine->now - work->last_sent < RDG_EP_BURST_GAP);
    if (!in_burst || (batch->size == 0)) {
        batch->size = conn->pmtu.size - RDG_MAX_DATA_HEADER;
    }

    if (!in_burst ||
        (!batch->holding && (batch->round != engine->num_rounds))) {
        rdg_output_data(conn, 0);
    } else if (unsent >= batch->size) {
        batch->size = ucs_min(
                ucs_max(2 * batch->size, (unsigned)ucs_min(unsent, most)),
                most);
        rdg_output_data(conn, batch->size);
    }

    rdg_engine_kick(engine);
    unsent         = rdg_work_unsent(work);
    batch->holding = (unsent > 0);
    batch->room    = 0;
    if (batch->holding) {
        batch->room = (unsent < batch->size) ? (batch->size - unsent) :
                                               batch->size;
    }

    if (batch->holding || !rdg_list_is_empty(&work->flight.lost)) {
        rdg_output_schedule(conn);
    }
}
