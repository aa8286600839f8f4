/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCT_DGRAM_REPORT_H_
#define UCT_DGRAM_REPORT_H_

/* What the user is told about a failing network. The iface's lock is held. */

#include <ucs_ext/rdg/rdg.h>

#include <ucs/debug/log.h>

BEGIN_C_DECLS

struct uct_dgram_iface;


typedef struct {
    rdg_time_t last_failure;
    rdg_time_t first_unlogged;
    unsigned num_logged; /* In this run of failures */
    unsigned num_unlogged;
    ucs_log_level_t level; /* The gravest among the unlogged */
    bool warned_narrow;
} uct_dgram_report_t;


/* Logs the first few failures of a run in full, and counts the rest. */
void uct_dgram_report_failure(struct uct_dgram_iface *iface,
                              const rdg_peer_t *peer, rdg_fault_t fault,
                              ucs_log_level_t level);

/* Logs that count, once the run has ended or if @a force is set. */
void uct_dgram_report_summary(struct uct_dgram_iface *iface, bool force);

void uct_dgram_report_narrowed(struct uct_dgram_iface *iface,
                               const rdg_peer_t *peer, unsigned expected,
                               unsigned found);

END_C_DECLS

#endif
