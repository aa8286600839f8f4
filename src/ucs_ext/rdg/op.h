/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_OP_H_
#define RDG_OP_H_

/* A completion that the caller is owed. It may finish in any round, and then
 * waits in the engine for a foreground one. */

#include "rdg.h"

#include <ucs/datastruct/queue.h>

BEGIN_C_DECLS

/* UCS's own test does not take a constant list. */
static inline bool rdg_list_is_empty(const ucs_list_link_t *list)
{
    return list->next == list;
}


typedef struct {
    ucs_queue_elem_t queue;
    rdg_ep_t *ep;
    void *comp; /* May be NULL */
    ucs_status_t status;
    uint32_t length;     /* Of the bytes that follow it, */
    rdg_unpack_t unpack; /* which go to this on success */
    void *unpack_arg;
} rdg_op_t;


/* @a extra bytes follow it. */
rdg_op_t *rdg_op_create(rdg_ep_t *ep, void *comp, size_t extra);

/* Undoes the creation. */
void rdg_op_discard(rdg_engine_t *engine, rdg_op_t *op);

/* Once its endpoint has failed, it cannot succeed any more. */
void rdg_op_finish(rdg_engine_t *engine, rdg_op_t *op, ucs_status_t status);

/* Calls the finished ones. */
void rdg_op_complete_all(rdg_engine_t *engine);

/* Calls those of @a ep, which a completion may free meanwhile. */
void rdg_op_complete_ep(rdg_engine_t *engine, const rdg_ep_t *ep);

END_C_DECLS

#endif
