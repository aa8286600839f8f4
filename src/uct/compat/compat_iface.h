/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_COMPAT_IFACE_H_
#define UCT_COMPAT_IFACE_H_

/* How ifaces and endpoints differ between UCX versions. */

#include "compat_md.h"

BEGIN_C_DECLS

#include <uct/base/uct_iface.h>
#include <ucs/async/async.h>

#include <sched.h>
#include <stdbool.h>

/* Capability flags that every transport between hosts must add */
#define UCT_COMPAT_IFACE_FLAGS 0

/* The parameter list of ep_invalidate, which names tl_ep */
#define UCT_COMPAT_EP_INVALIDATE_ARGS uct_ep_h tl_ep, unsigned flags

/* The internal operations that only some versions have */
#define UCT_COMPAT_IFACE_INTERNAL_OPS \
    .ep_query = UCT_COMPAT_UNSUPPORTED(uct_ep_query_func_t)


/* UCS_ASYNC_BLOCK if that needs no waiting, for the two thread modes */
static inline bool uct_compat_async_trylock(ucs_async_context_t *async)
{
    if (async->mode == UCS_ASYNC_MODE_THREAD_SPINLOCK) {
        return ucs_recursive_spin_trylock(&async->thread.spinlock) != 0;
    }

    if (pthread_mutex_trylock(&async->thread.mutex.lock) != 0) {
        return false;
    }

    /* The mutex is recursive, and this keeps UCS's record of its owner. */
    UCS_ASYNC_BLOCK(async);
    pthread_mutex_unlock(&async->thread.mutex.lock);
    return true;
}

/* UCS_ASYNC_BLOCK that yields rather than spins: a pinned process shares its
 * core with the async thread, which may be the holder. */
static inline void uct_compat_async_lock(ucs_async_context_t *async)
{
    if (ucs_unlikely(async->mode != UCS_ASYNC_MODE_THREAD_SPINLOCK)) {
        UCS_ASYNC_BLOCK(async);
        return;
    }

    while (!ucs_recursive_spin_trylock(&async->thread.spinlock)) {
        sched_yield();
    }
}

END_C_DECLS

#endif
