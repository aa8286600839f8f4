/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "dgram_visit.h"

#include <uct/compat/compat_iface.h>

#include <pthread.h>

/* Visits read it, and fork() writes it. A handler of fork() gets no argument,
 * so it is global; each module has its own. */
static pthread_rwlock_t uct_dgram_visit_gate = PTHREAD_RWLOCK_INITIALIZER;

static __thread bool uct_dgram_visit_is_ours; /* This thread is on one */
static bool uct_dgram_visit_is_hooked;


/* A visit itself may fork, when UCS attaches a debugger to a crash. */
static void uct_dgram_visit_close_gate(void)
{
    if (!uct_dgram_visit_is_ours) {
        pthread_rwlock_wrlock(&uct_dgram_visit_gate);
    }
}

static void uct_dgram_visit_open_gate(void)
{
    if (!uct_dgram_visit_is_ours) {
        pthread_rwlock_unlock(&uct_dgram_visit_gate);
    }
}

/* The lock knows its writer by a thread id, which the child does not have. */
static void uct_dgram_visit_renew_gate(void)
{
    uct_dgram_visit_gate = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
}

static void uct_dgram_visit_hook(void)
{
    uct_dgram_visit_is_hooked = pthread_atfork(uct_dgram_visit_close_gate,
                                               uct_dgram_visit_open_gate,
                                               uct_dgram_visit_renew_gate) == 0;
}

ucs_status_t uct_dgram_visit_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, uct_dgram_visit_hook);
    return uct_dgram_visit_is_hooked ? UCS_OK : UCS_ERR_NO_MEMORY;
}

bool uct_dgram_visit_begin(ucs_async_context_t *async)
{
    if (pthread_rwlock_tryrdlock(&uct_dgram_visit_gate) != 0) {
        return false;
    }

    if (!uct_compat_async_trylock(async)) {
        pthread_rwlock_unlock(&uct_dgram_visit_gate);
        return false;
    }

    uct_dgram_visit_is_ours = true;
    return true;
}

void uct_dgram_visit_end(ucs_async_context_t *async)
{
    uct_dgram_visit_is_ours = false;
    UCS_ASYNC_UNBLOCK(async);
    pthread_rwlock_unlock(&uct_dgram_visit_gate);
}
