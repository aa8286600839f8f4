/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef CHECK_REPORT_H_
#define CHECK_REPORT_H_

#include "probers.h"
#include "targets.h"

/* What became of one member of a target */
typedef struct {
    uint32_t index; /* In the address vector, or UCSX_AV_NO_INDEX */
    char *failure;  /* Why it has none; NULL if its look-up never ended */
} check_member_t;


typedef struct {
    check_targets_t targets;
    check_member_t *members; /* Of all targets, in order */
    ucsx_av_t *av;
    check_board_t *board;
} check_run_t;


/* Prints each peer once, in the user's order. Tells whether all are fine. */
bool check_report(const check_run_t *run, bool json);

#endif
