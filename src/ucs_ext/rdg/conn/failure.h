/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_FAILURE_H_
#define RDG_FAILURE_H_

/* How a connection ends, and what the user hears of an outage before that. */

#include "conn.h"

BEGIN_C_DECLS

/* Marks the connection dead, and tells the peer unless it knows. It frees
 * nothing, so it is safe anywhere. The connection's timer clears up. */
void rdg_conn_fail(rdg_conn_t *conn, rdg_fault_t fault);

/* Tells the peer that our engine is closing. Returns false if the back end is
 * full. */
bool rdg_conn_say_goodbye(rdg_conn_t *conn);

/* Which kind of timeout it is, from what was heard in its second half */
rdg_fault_t rdg_failure_diagnose(const rdg_conn_t *conn);

/* A probe is due. Queues an event if the peer has been silent for long. */
void rdg_outage_on_probe(rdg_conn_t *conn);

/* The peer has answered after an outage that was reported. */
void rdg_outage_end(rdg_conn_t *conn);

/* Passes the queued events to the user, in a foreground round. */
void rdg_outage_deliver(rdg_conn_t *conn);

/* False if all that was acknowledged to the peer with @a token has been kept */
bool rdg_failure_may_have_lost_data(const rdg_context_t *context,
                                    uint64_t token);

END_C_DECLS

#endif
