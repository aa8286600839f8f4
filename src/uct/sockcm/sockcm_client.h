/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_SOCKCM_CLIENT_H_
#define UCT_SOCKCM_CLIENT_H_

#include <uct/api/uct.h>

/* The client's half of the handshake. These are UCT entry points. */

ucs_status_t
uct_sockcm_client_create(const uct_ep_params_t *params, uct_ep_h *ep_p);

ucs_status_t uct_sockcm_client_connect(uct_ep_h tl_ep,
                                       const uct_ep_connect_params_t *params);

ucs_status_t uct_sockcm_client_notify(uct_ep_h tl_ep);

#endif
