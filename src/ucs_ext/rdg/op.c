/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "engine.h"


rdg_op_t *rdg_op_create(rdg_ep_t *ep, void *comp, size_t extra)
{
    rdg_op_t *op = rdg_pool_get(&ep->conn->engine->pool, sizeof(*op) + extra);

    if (op != NULL) {
        op->ep     = ep;
        op->comp   = comp;
        op->unpack = NULL;
        ++ep->num_ops;
    }
    return op;
}

void rdg_op_discard(rdg_engine_t *engine, rdg_op_t *op)
{
    --op->ep->num_ops;
    rdg_pool_put(&engine->pool, op);
}

void rdg_op_finish(rdg_engine_t *engine, rdg_op_t *op, ucs_status_t status)
{
    op->status = (status == UCS_OK) ? rdg_fault_status(op->ep->fault) : status;
    ucs_queue_push(&engine->finished, &op->queue);
}

static void rdg_op_complete(rdg_engine_t *engine, rdg_op_t *op)
{
    const ucs_status_t status = op->status;
    void *comp                = op->comp;

    --op->ep->num_ops;
    if ((op->unpack != NULL) && (status == UCS_OK)) {
        op->unpack(op->unpack_arg, op + 1, op->length);
    }

    rdg_pool_put(&engine->pool, op);
    ++engine->num_events;
    if (comp != NULL) {
        engine->callbacks.complete(engine->config.arg, comp, status);
    }
}

void rdg_op_complete_all(rdg_engine_t *engine)
{
    while (!ucs_queue_is_empty(&engine->finished)) {
        rdg_op_complete(engine, ucs_queue_pull_elem_non_empty(&engine->finished,
                                                              rdg_op_t, queue));
    }
}

static rdg_op_t *rdg_op_take(rdg_engine_t *engine, const rdg_ep_t *ep)
{
    ucs_queue_iter_t iter;
    rdg_op_t *op;

    ucs_queue_for_each_safe(op, iter, &engine->finished, queue) {
        if (op->ep == ep) {
            ucs_queue_del_iter(&engine->finished, iter);
            return op;
        }
    }
    return NULL;
}

void rdg_op_complete_ep(rdg_engine_t *engine, const rdg_ep_t *ep)
{
    rdg_op_t *op;

    /* Each completion may change the queue, so the search starts afresh. */
    for (op = rdg_op_take(engine, ep); op != NULL;
         op = rdg_op_take(engine, ep)) {
        rdg_op_complete(engine, op);
    }
}
