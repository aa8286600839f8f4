/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_DGRAM_EP_H_
#define UCT_DGRAM_EP_H_

#include "dgram_iface.h"

BEGIN_C_DECLS

/* Below the engine's limit, with room for UCP's headers over 64 KiB of data */
#define UCT_DGRAM_MAX_AM_HEADER 1024


typedef struct {
    uct_base_ep_t super;
    rdg_ep_t rdg;
    ucs_queue_head_t pending;
    ucs_list_link_t ready_link;
    bool ready;     /* In the iface's list */
    bool refused;   /* By the engine, which will resume it */
    bool explained; /* Its failure is in the log */
} uct_dgram_ep_t;


/* dgram_ep.c */
ucs_status_t uct_dgram_ep_create(const uct_ep_params_t *params, uct_ep_h *ep_p);

void uct_dgram_ep_destroy(uct_ep_h self);

bool uct_dgram_ep_is_connected(uct_ep_h tl_ep, const uct_iface_addr_t *addr);

ucs_status_t uct_dgram_ep_pending_add(uct_ep_h tl_ep, uct_pending_req_t *req,
                                      unsigned flags);

void uct_dgram_ep_pending_purge(uct_ep_h tl_ep, uct_pending_purge_callback_t cb,
                                void *arg);

ucs_status_t
uct_dgram_ep_flush(uct_ep_h tl_ep, unsigned flags, uct_completion_t *comp);

ucs_status_t uct_dgram_ep_fence(uct_ep_h tl_ep, unsigned flags);

ucs_status_t
uct_dgram_ep_check(uct_ep_h tl_ep, unsigned flags, uct_completion_t *comp);

ucs_status_t uct_dgram_ep_invalidate(UCT_COMPAT_EP_INVALIDATE_ARGS);

/* The engine's callbacks; @a arg is the iface. */
void uct_dgram_ep_resume(void *arg, rdg_ep_t *rdg_ep);

void uct_dgram_ep_failing(void *arg, rdg_ep_t *rdg_ep, rdg_fault_t fault);

void uct_dgram_ep_failed(void *arg, rdg_ep_t *rdg_ep, rdg_fault_t fault);

/* Tries pending requests, and returns how many got on. The lock is held. */
unsigned uct_dgram_ep_dispatch(uct_dgram_iface_t *iface);

/* dgram_send.c: sets the operations that move data. */
void uct_dgram_send_ops_init(uct_iface_ops_t *ops);


static UCS_F_ALWAYS_INLINE uct_dgram_iface_t *
uct_dgram_ep_iface(const uct_dgram_ep_t *ep)
{
    return ucs_derived_of(ep->super.super.iface, uct_dgram_iface_t);
}

/* Nothing may pass a pending request, but for that request itself. */
static UCS_F_ALWAYS_INLINE bool uct_dgram_ep_must_wait(uct_dgram_ep_t *ep)
{
    return !ucs_queue_is_empty(&ep->pending) &&
           (uct_dgram_ep_iface(ep)->dispatching != ep) &&
           (rdg_ep_status(&ep->rdg) == UCS_OK);
}

END_C_DECLS

#endif
