/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_SOCKCM_CM_H_
#define UCT_SOCKCM_CM_H_

#include "sockcm_addr.h"
#include "sockcm_poller.h"

#include <ucs/async/async.h>
#include <uct/compat/compat_cm.h>


typedef struct uct_sockcm_config {
    uct_cm_config_t super;
    size_t priv_data_len;
    ucs_time_t timeout;
    ucs_time_t request_timeout;
    ucs_time_t peer_timeout;
    unsigned max_silent;
} uct_sockcm_config_t;


/* The worker's async context guards a CM and all that belongs to it. */
typedef struct uct_sockcm {
    uct_cm_t super;
    uct_compat_internal_ops_t internal_ops;
    uct_sockcm_config_t config;
    uct_sockcm_poller_t *poller; /* NULL until needed: UCP opens every CM */
    uct_sockcm_devices_t devices;
    ucs_list_link_t requests; /* Incoming, from their hello to their endpoint */
} uct_sockcm_t;


extern ucs_config_field_t uct_sockcm_config_table[];

UCS_CLASS_DECLARE_NEW_FUNC(uct_sockcm_t, uct_cm_t, uct_component_h,
                           uct_worker_h, const uct_cm_config_t *);

/* A non-blocking TCP socket with the CM's options, or -1 and errno. */
int uct_sockcm_socket(const uct_sockcm_t *cm, int family);

/* As uct_sockcm_watch_add, on the CM's poller. */
ucs_status_t uct_sockcm_watch(uct_sockcm_t *cm, uct_sockcm_watch_t *watch,
                              int fd, uct_sockcm_watch_cb_t cb);

/* What to do about this errno value, as the end of a message; may be empty. */
const char *uct_sockcm_errno_advice(int error);

static inline ucs_async_context_t *uct_sockcm_async(const uct_sockcm_t *cm)
{
    return cm->super.iface.worker->async;
}

#endif
