/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "sockcm_cm.h"

#include <ucs/debug/memtrack_int.h>
#include <uct/compat/compat_cm.h>
#include <uct/compat/compat_component.h>


static UCS_V_UNUSED int
uct_sockcm_md_is_accessible(uct_md_h md, const ucs_sock_addr_t *sockaddr,
                            uct_sockaddr_accessibility_t mode)
{
    return uct_sockcm_addr_is_accessible(sockaddr, mode);
}

static void uct_sockcm_md_close(uct_md_h md)
{
    ucs_free(md);
}

static ucs_status_t uct_sockcm_md_query(uct_md_h md, uct_compat_md_attr_t *attr)
{
    uct_compat_cm_md_attr_fill(attr);
    return UCS_OK;
}

static uct_md_ops_t uct_sockcm_md_ops = {
        .close     = uct_sockcm_md_close,
        .query     = uct_sockcm_md_query,
        .mem_alloc = UCT_COMPAT_UNSUPPORTED(uct_md_mem_alloc_func_t),
        .mem_reg   = UCT_COMPAT_UNSUPPORTED(uct_md_mem_reg_func_t),
        .mem_dereg = UCT_COMPAT_UNSUPPORTED(uct_md_mem_dereg_func_t),
        .mkey_pack = UCT_COMPAT_UNSUPPORTED(uct_md_mkey_pack_func_t),
        UCT_COMPAT_MD_OPS,
        UCT_COMPAT_MD_SOCKADDR_OP(uct_sockcm_md_is_accessible)};

static ucs_status_t
uct_sockcm_md_open(uct_component_t *component, const char *md_name,
                   const uct_md_config_t *config, uct_md_h *md_p)
{
    uct_md_t *md = ucs_malloc(sizeof(*md), "sockcm_md");

    if (md == NULL) {
        ucs_error("sockcm: failed to allocate a memory domain");
        return UCS_ERR_NO_MEMORY;
    }

    *md   = (uct_md_t){.ops = &uct_sockcm_md_ops, .component = component};
    *md_p = md;
    return UCS_OK;
}

static uct_component_t uct_sockcm_component = {
        .name               = "sockcm",
        .query_md_resources = uct_md_query_single_md_resource,
        .md_open            = uct_sockcm_md_open,
        .rkey_unpack = UCT_COMPAT_UNSUPPORTED(uct_component_rkey_unpack_func_t),
        .rkey_release = UCT_COMPAT_UNSUPPORTED(
                uct_component_rkey_release_func_t),
        UCT_COMPAT_COMPONENT_OPS,
        .md_config = {.name   = "Socket address memory domain",
                      .prefix = "SOCKCM_",
                      .table  = uct_md_config_table,
                      .size   = sizeof(uct_md_config_t)},
        .cm_config = {.name   = "Socket connection manager",
                      .prefix = "SOCKCM_",
                      .table  = uct_sockcm_config_table,
                      .size   = sizeof(uct_sockcm_config_t)},
        .tl_list   = UCT_COMPONENT_TL_LIST_INITIALIZER(&uct_sockcm_component),
        .flags     = UCT_COMPONENT_FLAG_CM};

UCS_STATIC_INIT
{
    uct_sockcm_component.cm_open = UCS_CLASS_NEW_FUNC_NAME(uct_sockcm_t);
    uct_compat_register(&uct_sockcm_component, NULL);
}
