/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_USNIC_XDP_LIB_H_
#define UCT_USNIC_XDP_LIB_H_

/* libbpf and libxdp are loaded on demand, so that a host that lacks them still
 * has the other back ends. */

#include <ucs_ext/net/reason.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <xdp/xsk.h>

/* clang-format off */
#define UCT_USNIC_XDP_FOREACH_CALL(_) \
    _(libbpf, bpf_link_create) \
    _(libbpf, bpf_link_get_fd_by_id) \
    _(libbpf, bpf_link_get_next_id) \
    _(libbpf, bpf_map_create) \
    _(libbpf, bpf_map_get_fd_by_id) \
    _(libbpf, bpf_map_update_elem) \
    _(libbpf, bpf_obj_get_info_by_fd) \
    _(libbpf, bpf_prog_get_fd_by_id) \
    _(libbpf, bpf_prog_load) \
    _(libbpf, bpf_xdp_query) \
    _(libxdp, xsk_socket__create) \
    _(libxdp, xsk_socket__delete) \
    _(libxdp, xsk_socket__fd) \
    _(libxdp, xsk_umem__create) \
    _(libxdp, xsk_umem__delete)
/* clang-format on */

#define UCT_USNIC_XDP_CALL_FIELD(_library, _name) typeof(_name) *_name;


typedef struct {
    void *libbpf;
    void *libxdp;
    UCT_USNIC_XDP_FOREACH_CALL(UCT_USNIC_XDP_CALL_FIELD)
} uct_usnic_xdp_lib_t;


ucs_status_t
uct_usnic_xdp_lib_open(uct_usnic_xdp_lib_t *lib, ucsx_reason_t *reason);

/* Also after an open that failed */
void uct_usnic_xdp_lib_close(uct_usnic_xdp_lib_t *lib);

#endif
