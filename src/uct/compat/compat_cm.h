/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_COMPAT_CM_H_
#define UCT_COMPAT_CM_H_

#include "compat_md.h"

#include <uct/base/uct_cm.h>

#include <string.h>


/* Both tables hold only functions, and grow from release to release. */
static inline void uct_compat_cm_fill_unsupported(void *table, size_t size)
{
    void *stub = (void *)ucs_empty_function_return_unsupported;
    size_t offset;

    for (offset = 0; offset < size; offset += sizeof(stub)) {
        memcpy(UCS_PTR_BYTE_OFFSET(table, offset), &stub, sizeof(stub));
    }
}

/* The operations of a CM's iface, whose endpoints carry no data. */
static inline void
uct_compat_cm_ops_init(uct_iface_ops_t *ops,
                       uct_iface_internal_ops_t *internal_ops)
{
    uct_compat_cm_fill_unsupported(ops, sizeof(*ops));
    uct_compat_cm_fill_unsupported(internal_ops, sizeof(*internal_ops));

    ops->ep_flush           = (void *)ucs_empty_function_return_success;
    ops->iface_progress     = (void *)ucs_empty_function_return_zero;
    ops->iface_is_reachable = (void *)ucs_empty_function_return_zero;
#if UCT_API >= UCT_VERSION(1, 15)
    internal_ops->iface_is_reachable_v2 = (void *)
            ucs_empty_function_return_zero;
#endif
#if UCT_API >= UCT_VERSION(1, 16)
    internal_ops->ep_is_connected = (void *)ucs_empty_function_return_zero;
#endif
#if UCT_API >= UCT_VERSION(1, 20)
    internal_ops->iface_query_v2 = uct_iface_base_query_v2;
#endif
}

/* Describes a memory domain that handles addresses and no memory. */
static inline void uct_compat_cm_md_attr_fill(uct_compat_md_attr_t *attr)
{
    uct_compat_md_attr_fill(attr, UCT_MD_FLAG_SOCKADDR, 0,
                            ucs_linear_func_make(0, 0));
#if UCT_API >= UCT_VERSION(1, 14)
    attr->max_reg         = 0;
    attr->reg_mem_types   = 0;
    attr->cache_mem_types = 0;
#else
    attr->cap.max_reg       = 0;
    attr->cap.reg_mem_types = 0;
#endif
}

#endif
