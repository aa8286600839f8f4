/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_CREDIT_H_
#define RDG_CREDIT_H_

/*
 * What a receiver lets its peers send. The window shares the device's receive
 * buffer among those that have a backlog. The credit bounds the messages that
 * wait for the application; RMA waits for nobody and needs none.
 *
 * Where many senders overflow a short queue, their windows are too small for
 * loss alone to even them out. The receiver sees them all, so it then holds
 * each one near their mean.
 */

#include "io.h"

#include <ucs/sys/math.h>

BEGIN_C_DECLS

#define RDG_AM_CREDIT (2 * 1024 * 1024)

/* Long enough for every busy sender to be heard once */
#define RDG_CREDIT_PERIOD (4 * RDG_MSEC)

/* So many senders are held near their mean, while packets are being lost */
#define RDG_CREDIT_CROWD 8


typedef struct {
    unsigned capacity; /* Packets */
    unsigned window;   /* Each sender's share */
    unsigned senders;  /* Heard in this period */
    unsigned earlier;  /* And in the one before */
    unsigned limit;    /* On the share, from the last period's flights */
    unsigned num_flights;
    uint64_t flights; /* Their sum, in packets */
    bool saw_gap;
    rdg_time_t period_end;
} rdg_credit_t;


static inline void rdg_credit_init(rdg_credit_t *credit, unsigned capacity)
{
    memset(credit, 0, sizeof(*credit));
    credit->capacity = ucs_max(capacity, 1u);
    credit->window   = credit->capacity;
}

static inline void rdg_credit_next_period(rdg_credit_t *credit, rdg_time_t now)
{
    const bool follows = now < credit->period_end + RDG_CREDIT_PERIOD;

    credit->earlier = follows ? credit->senders : 0;
    credit->limit   = credit->capacity;
    if (credit->saw_gap && (credit->earlier >= RDG_CREDIT_CROWD) &&
        (credit->num_flights > 0)) {
        credit->limit = 1 + (credit->flights / credit->num_flights);
    }

    credit->senders     = 0;
    credit->num_flights = 0;
    credit->flights     = 0;
    credit->saw_gap     = false;
    credit->period_end  = now + RDG_CREDIT_PERIOD;
}

/* A sender with a backlog has ended a burst with @a packets in flight. */
static inline void rdg_credit_on_flight(rdg_credit_t *credit, unsigned packets)
{
    credit->flights += packets;
    ++credit->num_flights;
}

/* Counts a sender with a backlog. *counted_p is its own, and starts at 0. */
static inline void rdg_credit_on_backlog(rdg_credit_t *credit,
                                         rdg_time_t *counted_p, rdg_time_t now)
{
    if (now >= credit->period_end) {
        rdg_credit_next_period(credit, now);
    }

    if (*counted_p != credit->period_end) {
        *counted_p = credit->period_end;
        ++credit->senders;
        credit->window = credit->capacity /
                         ucs_max(credit->senders, credit->earlier);
        credit->window = ucs_max(ucs_min(credit->window, credit->limit), 1u);
    }
}

END_C_DECLS

#endif
