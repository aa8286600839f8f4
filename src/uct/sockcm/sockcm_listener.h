/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_SOCKCM_LISTENER_H_
#define UCT_SOCKCM_LISTENER_H_

#include "sockcm_cm.h"


typedef struct uct_sockcm_listener {
    uct_listener_t super;
    uct_cm_listener_conn_request_callback_t request_cb;
    void *user_data;
    int fd;
    ucsx_sockaddr_t address;
    uct_sockcm_watch_t watch;
    ucs_list_link_t silent; /* Connections with no hello yet, oldest first */
    unsigned num_silent;
    bool starved; /* The last accept failed, and that has been logged */
} uct_sockcm_listener_t;


ucs_status_t uct_sockcm_listener_create(uct_cm_h tl_cm,
                                        const struct sockaddr *sa,
                                        socklen_t length,
                                        const uct_listener_params_t *params,
                                        uct_listener_h *listener_p);

ucs_status_t uct_sockcm_listener_query(uct_listener_h tl_listener,
                                       uct_listener_attr_t *attr);

void uct_sockcm_listener_destroy(uct_listener_h tl_listener);

/* Accepts again, if it had paused. The async context is blocked. */
void uct_sockcm_listener_resume(uct_sockcm_listener_t *listener);

static inline uct_sockcm_t *
uct_sockcm_listener_cm(const uct_sockcm_listener_t *listener)
{
    return ucs_derived_of(listener->super.cm, uct_sockcm_t);
}

#endif
