/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "sockcm_cm.h"
#include "sockcm_client.h"
#include "sockcm_ep.h"
#include "sockcm_listener.h"
#include "sockcm_server.h"

#include <errno.h>
#include <netinet/tcp.h>


#define UCT_SOCKCM_MAX_PRIV_DATA (16 * UCS_MBYTE)

/* Keeps the keepalive times within what the kernel takes. */
#define UCT_SOCKCM_MAX_TIMEOUT_SEC 86400


/* clang-format off */
ucs_config_field_t uct_sockcm_config_table[] = {
  {"CM_", "REUSEADDR=y", NULL,
   ucs_offsetof(uct_sockcm_config_t, super),
   UCS_CONFIG_TYPE_TABLE(uct_cm_config_table)},

  {"PRIV_DATA_LEN", "4k",
   "The most private data that this end sends or takes, up to 16m.",
   ucs_offsetof(uct_sockcm_config_t, priv_data_len), UCS_CONFIG_TYPE_MEMUNITS},

  {"TIMEOUT", "20s",
   "How long to wait for a TCP connection, for the peer's hello, and for the\n"
   "rest of a message. None of these waits for the peer's application.",
   ucs_offsetof(uct_sockcm_config_t, timeout), UCS_CONFIG_TYPE_TIME_UNITS},

  {"REQUEST_TIMEOUT", "600s",
   "How long a server waits for the request of a client that has said hello.\n"
   "A UCP client sends it when its application next progresses the worker.",
   ucs_offsetof(uct_sockcm_config_t, request_timeout),
   UCS_CONFIG_TYPE_TIME_UNITS},

  {"PEER_TIMEOUT", "60s",
   "How long the peer's host may leave data or keepalive probes unanswered\n"
   "before the connection fails. \"inf\" turns the probes off.",
   ucs_offsetof(uct_sockcm_config_t, peer_timeout), UCS_CONFIG_TYPE_TIME_UNITS},

  {"MAX_SILENT", "512",
   "How many connections that have not said hello a listener holds. Further\n"
   "ones wait in the backlog, and push out any held for a tenth of TIMEOUT.",
   ucs_offsetof(uct_sockcm_config_t, max_silent), UCS_CONFIG_TYPE_UINT},

  {0}
};
/* clang-format on */


static bool uct_sockcm_set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof(value)) == 0;
}

static bool uct_sockcm_set_keepalive(int fd, ucs_time_t timeout)
{
    int msec;

    if (timeout == UCS_TIME_INFINITY) {
        return true;
    }

    /* The user timeout, not a count of probes, ends the connection. */
    msec = ucs_max(1, (int)ucs_time_to_msec(timeout));
    return uct_sockcm_set_option(fd, SOL_TCP, TCP_USER_TIMEOUT, msec) &&
           uct_sockcm_set_option(fd, SOL_TCP, TCP_KEEPIDLE,
                                 ucs_max(1, msec / 3000)) &&
           uct_sockcm_set_option(fd, SOL_TCP, TCP_KEEPINTVL,
                                 ucs_max(1, msec / 12000)) &&
           uct_sockcm_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

int uct_sockcm_socket(const uct_sockcm_t *cm, int family)
{
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0) {
        return -1;
    }

    /* Accepted sockets inherit all this. Sandboxed kernels lack some of it. */
    if (!uct_sockcm_set_option(fd, SOL_TCP, TCP_NODELAY, 1) ||
        !uct_sockcm_set_option(fd, SOL_SOCKET, SO_REUSEADDR,
                               cm->super.config.reuse_addr) ||
        ((family == AF_INET6) &&
         !uct_sockcm_set_option(fd, SOL_IPV6, IPV6_V6ONLY, 0)) ||
        !uct_sockcm_set_keepalive(fd, cm->config.peer_timeout)) {
        ucs_diag("sockcm: failed to set an option of socket %d: %m", fd);
    }

    return fd;
}

ucs_status_t uct_sockcm_watch(uct_sockcm_t *cm, uct_sockcm_watch_t *watch,
                              int fd, uct_sockcm_watch_cb_t cb)
{
    ucs_status_t status;

    if (cm->poller == NULL) {
        /* By the first connection, descriptors may have run out. */
        uct_sockcm_devices_refresh(&cm->devices);
        status = uct_sockcm_poller_create(uct_sockcm_async(cm), &cm->poller);
        if (status != UCS_OK) {
            return status;
        }
    }

    return uct_sockcm_watch_add(watch, cm->poller, fd, cb);
}

const char *uct_sockcm_errno_advice(int error)
{
    switch (error) {
    case EMFILE:
        return "; raise the limit on open files (ulimit -n)";
    case ECONNREFUSED:
        return "; nothing listens on that port";
    case EADDRNOTAVAIL:
        return "; this host lacks the address, or has no free port";
    case ETIMEDOUT:
        return "; the peer's host did not answer within "
               "UCX_SOCKCM_PEER_TIMEOUT";
    default:
        return "";
    }
}

static ucs_status_t uct_sockcm_query(uct_cm_h tl_cm, uct_cm_attr_t *attr)
{
    const uct_sockcm_t *cm = ucs_derived_of(tl_cm, uct_sockcm_t);

    if (attr->field_mask & UCT_CM_ATTR_FIELD_MAX_CONN_PRIV) {
        attr->max_conn_priv = cm->config.priv_data_len;
    }

    return UCS_OK;
}

static ucs_status_t
uct_sockcm_ep_create(const uct_ep_params_t *params, uct_ep_h *ep_p)
{
    if (params->field_mask & UCT_EP_PARAM_FIELD_SOCKADDR) {
        return uct_sockcm_client_create(params, ep_p);
    }

    if (params->field_mask & UCT_EP_PARAM_FIELD_CONN_REQUEST) {
        return uct_sockcm_server_accept(params, ep_p);
    }

    ucs_error("sockcm: an endpoint needs UCT_EP_PARAM_FIELD_SOCKADDR or "
              "UCT_EP_PARAM_FIELD_CONN_REQUEST");
    return UCS_ERR_INVALID_PARAM;
}

static bool uct_sockcm_timeout_is_valid(const char *name, ucs_time_t timeout)
{
    if ((timeout == UCS_TIME_INFINITY) ||
        ((timeout > 0) &&
         (timeout <= ucs_time_from_sec(UCT_SOCKCM_MAX_TIMEOUT_SEC)))) {
        return true;
    }

    ucs_error("sockcm: UCX_SOCKCM_%s must be above 0 and at most %ds, or inf",
              name, UCT_SOCKCM_MAX_TIMEOUT_SEC);
    return false;
}

static bool uct_sockcm_config_is_valid(const uct_sockcm_config_t *config)
{
    if (config->priv_data_len > UCT_SOCKCM_MAX_PRIV_DATA) {
        ucs_error("sockcm: UCX_SOCKCM_PRIV_DATA_LEN must be at most %llu",
                  (unsigned long long)UCT_SOCKCM_MAX_PRIV_DATA);
        return false;
    }

    if (config->max_silent == 0) {
        ucs_error("sockcm: UCX_SOCKCM_MAX_SILENT must be at least 1");
        return false;
    }

    return uct_sockcm_timeout_is_valid("TIMEOUT", config->timeout) &&
           uct_sockcm_timeout_is_valid("REQUEST_TIMEOUT",
                                       config->request_timeout) &&
           uct_sockcm_timeout_is_valid("PEER_TIMEOUT", config->peer_timeout);
}

static UCS_CLASS_DECLARE_DELETE_FUNC(uct_sockcm_t, uct_cm_t);

static uct_cm_ops_t uct_sockcm_ops = {
        .close            = UCS_CLASS_DELETE_FUNC_NAME(uct_sockcm_t),
        .cm_query         = uct_sockcm_query,
        .listener_create  = uct_sockcm_listener_create,
        .listener_reject  = uct_sockcm_server_reject,
        .listener_query   = uct_sockcm_listener_query,
        .listener_destroy = uct_sockcm_listener_destroy,
        .ep_create        = uct_sockcm_ep_create};

static UCS_CLASS_INIT_FUNC(uct_sockcm_t, uct_component_h component,
                           uct_worker_h worker, const uct_cm_config_t *config)
{
    uct_iface_ops_t ops;

    self->config = *ucs_derived_of(config, uct_sockcm_config_t);
    if (!uct_sockcm_config_is_valid(&self->config)) {
        return UCS_ERR_INVALID_PARAM;
    }

    uct_compat_cm_ops_init(&ops, &self->internal_ops);
    ops.ep_connect                    = uct_sockcm_client_connect;
    ops.cm_ep_conn_notify             = uct_sockcm_client_notify;
    ops.ep_disconnect                 = uct_sockcm_ep_disconnect;
    ops.ep_destroy                    = uct_sockcm_ep_destroy;
    self->internal_ops.super.ep_query = uct_sockcm_ep_query;

    UCS_CLASS_CALL_SUPER_INIT(uct_cm_t, &uct_sockcm_ops, &ops,
                              &self->internal_ops.super, worker, component,
                              config);

    self->poller  = NULL;
    self->devices = (uct_sockcm_devices_t){0};
    ucs_list_head_init(&self->requests);
    return UCS_OK;
}

static UCS_CLASS_CLEANUP_FUNC(uct_sockcm_t)
{
    if (self->poller != NULL) {
        UCS_ASYNC_BLOCK(uct_sockcm_async(self));
        uct_sockcm_server_purge(self);
        uct_sockcm_poller_destroy(self->poller);
        UCS_ASYNC_UNBLOCK(uct_sockcm_async(self));
    }

    uct_sockcm_devices_cleanup(&self->devices);
}

UCS_CLASS_DEFINE(uct_sockcm_t, uct_cm_t);
UCS_CLASS_DEFINE_NEW_FUNC(uct_sockcm_t, uct_cm_t, uct_component_h, uct_worker_h,
                          const uct_cm_config_t *);
static UCS_CLASS_DEFINE_DELETE_FUNC(uct_sockcm_t, uct_cm_t);
