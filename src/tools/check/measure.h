/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef CHECK_MEASURE_H_
#define CHECK_MEASURE_H_

#include <ucs/sys/compiler_def.h>

#include <stdbool.h>
#include <stdint.h>

BEGIN_C_DECLS

/* Sizes are of whole IP packets, and times in seconds. */
#define CHECK_SMALL_SIZE 80

#define CHECK_MAX_PROBES 256


typedef struct {
    double sent;
    float round_trip; /* Negative until it is answered */
    uint16_t size;
} check_probe_t;


/* Chooses the probes for one peer, one at a time, and has no socket or clock.
 * Each choice is made afresh from the record, so a late reply or a chance loss
 * corrects the search rather than spoil it. */
typedef struct {
    unsigned largest; /* The interface's MTU */
    unsigned hint;    /* An MTU that ICMP has named, or 0 */
    unsigned count;
    check_probe_t probes[CHECK_MAX_PROBES];
} check_measure_t;


typedef struct {
    unsigned mtu; /* The largest size answered; 0 for a silent peer */
    bool exact;   /* One byte more is known to fail */
    /* Probes that fit the path, from the first one answered */
    unsigned sent;
    unsigned lost;
    double round_trip; /* The median, of small probes */
} check_summary_t;


void check_measure_init(check_measure_t *measure, unsigned largest);

/* The size to send next, or 0 if there is enough. */
unsigned check_measure_next_size(const check_measure_t *measure);

/* When to send it or, if there is enough, to stop waiting for replies */
double check_measure_due(const check_measure_t *measure);

/* Records a probe, whose number is the count before the call. */
void check_measure_sent(check_measure_t *measure, unsigned size, double now);

void check_measure_answered(check_measure_t *measure, uint32_t number,
                            unsigned size, double now);

check_summary_t check_measure_summary(const check_measure_t *measure);

END_C_DECLS

#endif
