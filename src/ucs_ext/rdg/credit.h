/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_CREDIT_H_
#define RDG_CREDIT_H_

/*
 * What a receiver lets its peers send. The window shares the device's receive
 * buffer among those that have a backlog. The credit bounds the messages that
 * wait for the application; RMA waits for nobody and needs none.
 */

#include "io.h"

#include <ucs/sys/math.h>

BEGIN_C_DECLS

#define RDG_AM_CREDIT (2 * 1024 * 1024)

/* Long enough for every busy sender to be heard once */
#define RDG_CREDIT_PERIOD (4 * RDG_MSEC)


typedef struct {
    unsigned capacity; /* Packets */
    unsigned window;   /* Each sender's share */
    unsigned senders;  /* Heard in this period */
    unsigned earlier;  /* And in the one before */
    rdg_time_t period_end;
} rdg_credit_t;


static inline void rdg_credit_init(rdg_credit_t *credit, unsigned capacity)
{
    memset(credit, 0, sizeof(*credit));
    credit->capacity = ucs_max(capacity, 1u);
    credit->window   = credit->capacity;
}

/* Counts a sender with a backlog. *counted_p is its own, and starts at 0. */
static inline void rdg_credit_on_backlog(rdg_credit_t *credit,
                                         rdg_time_t *counted_p, rdg_time_t now)
{
    if (now >= credit->period_end) {
        credit->earlier    = (now < credit->period_end + RDG_CREDIT_PERIOD) ?
                                     credit->senders :
                                     0;
        credit->senders    = 0;
        credit->period_end = now + RDG_CREDIT_PERIOD;
    }

    if (*counted_p != credit->period_end) {
        *counted_p = credit->period_end;
        ++credit->senders;
        credit->window = credit->capacity /
                         ucs_max(credit->senders, credit->earlier);
        credit->window = ucs_max(credit->window, 1u);
    }
}

END_C_DECLS

#endif
