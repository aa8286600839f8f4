/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_COMPAT_RCACHE_H_
#define UCT_COMPAT_RCACHE_H_

/* How the registration cache differs between UCX versions. */

#include "compat_md.h"

#include <ucs/memory/rcache.h>
#include <ucs/sys/sys.h>


/* A cache of whole pages. Completes @a params. */
static inline ucs_status_t uct_compat_rcache_create(ucs_rcache_params_t *params,
                                                    const char *name,
                                                    ucs_rcache_t **rcache_p)
{
#if !UCT_COMPAT_SINCE(17)
    params->alignment     = ucs_get_page_size();
    params->max_alignment = ucs_get_page_size();
#endif
    return ucs_rcache_create(params, name, NULL, rcache_p);
}

/* Finds or makes a region to read from. */
static inline ucs_status_t
uct_compat_rcache_get(ucs_rcache_t *rcache, void *address, size_t length,
                      void *arg, ucs_rcache_region_t **region_p)
{
#if UCT_COMPAT_SINCE(17)
    return ucs_rcache_get(rcache, address, length, ucs_get_page_size(),
                          PROT_READ, arg, region_p);
#else
    return ucs_rcache_get(rcache, address, length, PROT_READ, arg, region_p);
#endif
}

#endif
