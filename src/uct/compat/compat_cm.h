/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_COMPAT_CM_H_
#define UCT_COMPAT_CM_H_

#include "compat_iface.h"

#include <uct/base/uct_cm.h>


/* The operations of a CM's iface, whose endpoints carry no data. */
static inline void
uct_compat_cm_ops_init(uct_iface_ops_t *ops,
                       uct_compat_internal_ops_t *internal_ops)
{
    uct_compat_ops_fill_unsupported(ops, sizeof(*ops));
    uct_compat_internal_ops_init(internal_ops, NULL);

    ops->ep_flush           = (void *)ucs_empty_function_return_success;
    ops->iface_progress     = (void *)ucs_empty_function_return_zero;
    ops->iface_is_reachable = (void *)ucs_empty_function_return_zero;
}

/* Describes a memory domain that handles addresses and no memory. */
static inline void uct_compat_cm_md_attr_fill(uct_compat_md_attr_t *attr)
{
    uct_compat_md_attr_fill(attr, UCT_COMPAT_MD_FLAG_SOCKADDR, 0,
                            ucs_linear_func_make(0, 0));
}

#endif
