/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_SOCKCM_EP_H_
#define UCT_SOCKCM_EP_H_

#include "sockcm_conn.h"


/* What the endpoints of a client and a server have in common. */
typedef struct uct_sockcm_ep {
    uct_cm_base_ep_t super;
    uct_sockcm_conn_t *conn; /* Owned; set before the user sees the endpoint */
} uct_sockcm_ep_t;


/* Checks and stores the callbacks. The endpoint has no connection yet. */
ucs_status_t
uct_sockcm_ep_new(const uct_ep_params_t *params, uct_sockcm_ep_t **ep_p);

/* Gives the endpoint its connection, and returns the user's handle. */
uct_ep_h uct_sockcm_ep_bind(uct_sockcm_ep_t *ep, uct_sockcm_conn_t *conn);

/*
 * Runs the pack callback, which may destroy the endpoint. On success the caller
 * frees *data_p.
 */
ucs_status_t uct_sockcm_ep_pack(uct_cm_base_ep_t *ep,
                                const uct_sockcm_conn_t *conn, void **data_p,
                                size_t *length_p);

/* Whether this end's own limit allows this much private data; logs if not. */
bool uct_sockcm_ep_may_send(const uct_sockcm_conn_t *conn, size_t length);

void uct_sockcm_ep_destroy(uct_ep_h tl_ep);

ucs_status_t uct_sockcm_ep_disconnect(uct_ep_h tl_ep, unsigned flags);

ucs_status_t uct_sockcm_ep_query(uct_ep_h tl_ep, uct_ep_attr_t *attr);

static inline uct_sockcm_conn_t *uct_sockcm_ep_conn(uct_ep_h tl_ep)
{
    return ucs_derived_of(tl_ep, uct_sockcm_ep_t)->conn;
}

#endif
