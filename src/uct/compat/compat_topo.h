/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_COMPAT_TOPO_H_
#define UCT_COMPAT_TOPO_H_

#include "compat_md.h"

#include <ucs/sys/topo/base/topo.h>

/* Where names have priorities, one that UCX has given the device stays. */
static inline void
uct_compat_sys_device_set_name(ucs_sys_device_t sys_dev, const char *name)
{
#if UCT_COMPAT_SINCE(14)
    ucs_topo_sys_device_set_name(sys_dev, name, 1);
#else
    ucs_topo_sys_device_set_name(sys_dev, name);
#endif
}

#endif
