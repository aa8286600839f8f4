/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 *
 * Set-up on the public UCT API. Any error ends the program, and nothing is
 * closed before it ends.
 */

#ifndef BENCH_UCT_NODE_H_
#define BENCH_UCT_NODE_H_

#include "../control.h"

#include <string.h>
#include <ucs/async/async_fwd.h>
#include <uct/api/uct.h>

#ifndef NODE_DEVICE
#define NODE_DEVICE "eth0"
#endif
#define NODE_AM_ID 1

typedef struct {
    uint8_t device[64];
    uint8_t iface[64];
} node_address_t;


static inline void check(ucs_status_t status, const char *what)
{
    if (status != UCS_OK) {
        errx(1, "%s: %s", what, ucs_status_string(status));
    }
}

static inline uct_worker_h node_worker(void)
{
    ucs_async_context_t *async;
    uct_worker_h worker;

    check(ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &async),
          "async context");
    check(uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &worker), "worker");
    return worker;
}

/* A transport's component is named like it, up to an underscore. */
static inline uct_component_h node_component(const char *transport)
{
    size_t length = strcspn(transport, "_");
    uct_component_attr_t attr;
    uct_component_h *components, component;
    unsigned count, i;

    check(uct_query_components(&components, &count), "components");
    for (i = 0; i < count; ++i) {
        attr.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME;
        check(uct_component_query(components[i], &attr), "component");
        if ((strlen(attr.name) == length) &&
            (strncmp(attr.name, transport, length) == 0)) {
            component = components[i];
            uct_release_component_list(components);
            return component;
        }
    }

    errx(1, "no component has the transport %s", transport);
}

static inline uct_md_h node_md(const char *transport)
{
    uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
    uct_component_h component = node_component(transport);
    uct_md_config_t *config;
    uct_md_h md;

    check(uct_component_query(component, &attr), "component");
    check(uct_md_config_read(component, NULL, NULL, &config), "settings");
    check(uct_md_open(component, attr.name, config, &md), "md");
    uct_config_release(config);
    return md;
}

/* Fills in the address. The handler takes the messages of NODE_AM_ID. */
static inline uct_iface_h
node_iface(uct_worker_h worker, uct_md_h md, const char *transport,
           uct_am_callback_t handler, void *arg, node_address_t *address)
{
    const uct_iface_params_t params = {
            .field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE |
                          UCT_IFACE_PARAM_FIELD_DEVICE,
            .open_mode   = UCT_IFACE_OPEN_MODE_DEVICE,
            .mode.device = {.tl_name = transport, .dev_name = NODE_DEVICE}};
    uct_iface_config_t *config;
    uct_iface_h iface;

    check(uct_md_iface_config_read(md, transport, NULL, NULL, &config),
          transport);
    check(uct_iface_open(md, worker, &params, config, &iface), transport);
    uct_config_release(config);
    check(uct_iface_set_am_handler(iface, NODE_AM_ID, handler, arg, 0),
          "handler");
    uct_iface_progress_enable(iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);

    memset(address, 0, sizeof(*address));
    check(uct_iface_get_device_address(iface,
                                       (uct_device_addr_t *)address->device),
          "device address");
    check(uct_iface_get_address(iface, (uct_iface_addr_t *)address->iface),
          "iface address");
    return iface;
}

/* Reads the peer's address from the control connection. */
static inline uct_ep_h node_connect(uct_iface_h iface, int control)
{
    node_address_t address;
    const uct_ep_params_t params = {
            .field_mask = UCT_EP_PARAM_FIELD_IFACE |
                          UCT_EP_PARAM_FIELD_DEV_ADDR |
                          UCT_EP_PARAM_FIELD_IFACE_ADDR,
            .iface      = iface,
            .dev_addr   = (const uct_device_addr_t *)address.device,
            .iface_addr = (const uct_iface_addr_t *)address.iface};
    uct_ep_h ep;

    control_receive(control, &address, sizeof(address));
    check(uct_ep_create(&params, &ep), "endpoint");
    return ep;
}

static inline void node_flush(uct_worker_h worker, uct_iface_h iface)
{
    ucs_status_t status;

    do {
        uct_worker_progress(worker);
        status = uct_iface_flush(iface, 0, NULL);
    } while ((status == UCS_INPROGRESS) || (status == UCS_ERR_NO_RESOURCE));

    check(status, "flush");
}

static inline void node_progress_until_signal(uct_worker_h worker, int control)
{
    while (!control_signalled(control)) {
        uct_worker_progress(worker);
    }
}

#endif
