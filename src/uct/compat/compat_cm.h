/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_COMPAT_CM_H_
#define UCT_COMPAT_CM_H_

#include <ucs/sys/stubs.h>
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

/* The query of a memory domain that handles addresses and no memory. */
#if UCT_API >= UCT_VERSION(1, 14)
static inline ucs_status_t
uct_compat_cm_md_query(uct_md_h md, uct_md_attr_v2_t *attr)
{
    *attr = (uct_md_attr_v2_t){.field_mask = attr->field_mask,
                               .flags      = UCT_MD_FLAG_SOCKADDR};
#if UCT_API >= UCT_VERSION(1, 17)
    uct_md_base_md_query(attr);
    attr->flags = UCT_MD_FLAG_SOCKADDR;
#endif
#else
static inline ucs_status_t
uct_compat_cm_md_query(uct_md_h md, uct_md_attr_t *attr)
{
    *attr = (uct_md_attr_t){.cap.flags = UCT_MD_FLAG_SOCKADDR};
#endif
    memset(&attr->local_cpus, 0xff, sizeof(attr->local_cpus));
    return UCS_OK;
}

/* Later releases never ask a memory domain about an address. */
static inline void uct_compat_cm_md_ops_init(
        uct_md_ops_t *ops,
        int (*is_accessible)(uct_md_h md, const ucs_sock_addr_t *sockaddr,
                             uct_sockaddr_accessibility_t mode))
{
    uct_compat_cm_fill_unsupported(ops, sizeof(*ops));
    ops->query = uct_compat_cm_md_query;
#if UCT_API < UCT_VERSION(1, 16)
    ops->is_sockaddr_accessible = is_accessible;
#endif
}

/* The operations of a component that has no remote keys. */
static inline void uct_compat_cm_component_init(uct_component_t *component)
{
    component->rkey_unpack  = (void *)ucs_empty_function_return_unsupported;
    component->rkey_ptr     = (void *)ucs_empty_function_return_unsupported;
    component->rkey_release = (void *)ucs_empty_function_return_success;
    component->md_vfs_init  = (void *)ucs_empty_function;
#if UCT_API >= UCT_VERSION(1, 16)
    component->rkey_compare = (void *)ucs_empty_function_return_unsupported;
#endif
}

#endif
