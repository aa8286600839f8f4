/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_DGRAM_VISIT_H_
#define UCT_DGRAM_VISIT_H_

/*
 * How a thread that is not the application's takes a worker's lock. A child of
 * fork() has no such thread, and would wait for ever for a lock that one held.
 * So fork() waits for every visit to end.
 */

#include <ucs/async/async_fwd.h>

#include <stdbool.h>

BEGIN_C_DECLS

/* Before the first visit; it may be called again. */
ucs_status_t uct_dgram_visit_init(void);

/* Takes the lock if that needs no waiting. For the two thread modes. */
bool uct_dgram_visit_begin(ucs_async_context_t *async);

void uct_dgram_visit_end(ucs_async_context_t *async);

END_C_DECLS

#endif
