/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "congestion.h"

#include <ucs/sys/math.h>

#define RDG_CONGESTION_ONE 65536u

/* One full burst, and the start of the next */
#define RDG_CONGESTION_FIRST_WINDOW 64

/* A fixed bound, not one above the least round trip seen: a flow that joins a
 * standing queue never sees the path without it. */
#define RDG_CONGESTION_CALM_RTT  (250 * RDG_USEC)
#define RDG_CONGESTION_CALM_LOSS (RDG_CONGESTION_ONE / 10)


static bool
rdg_congestion_is_calm(const rdg_congestion_t *congestion, rdg_time_t rtt)
{
    return (rtt < RDG_CONGESTION_CALM_RTT) &&
           (congestion->loss_rate < RDG_CONGESTION_CALM_LOSS);
}

void rdg_congestion_init(rdg_congestion_t *congestion)
{
    congestion->window    = RDG_CONGESTION_FIRST_WINDOW * RDG_CONGESTION_ONE;
    congestion->threshold = RDG_MAX_WINDOW * RDG_CONGESTION_ONE;
    congestion->loss_rate = 0;
}

void rdg_congestion_grow(rdg_congestion_t *congestion, unsigned packets,
                         unsigned in_flight, rdg_time_t rtt)
{
    const unsigned window = rdg_congestion_window(congestion);
    uint64_t step;

    /* A window that is not used has not been tested. */
    if (2 * in_flight < window) {
        return;
    }

    if (congestion->window < congestion->threshold) {
        step = RDG_CONGESTION_ONE;
    } else if (rdg_congestion_is_calm(congestion, rtt)) {
        step = RDG_CONGESTION_ONE / 8;
    } else {
        /* Half a packet per round trip, but between 1/512 and 1/64 of itself */
        step = RDG_CONGESTION_ONE / ucs_min(ucs_max(2 * window, 64u), 512u);
    }

    congestion->window = ucs_min(congestion->window + (step * packets),
                                 (uint64_t)RDG_MAX_WINDOW * RDG_CONGESTION_ONE);
}

bool rdg_congestion_cut(rdg_congestion_t *congestion, unsigned in_flight,
                        rdg_time_t rtt)
{
    uint32_t window = congestion->window;

    if (rdg_congestion_is_calm(congestion, rtt)) {
        return false;
    }

    if ((congestion->loss_rate > RDG_CONGESTION_ONE / 4) ||
        (window < congestion->threshold) ||
        (2 * in_flight < rdg_congestion_window(congestion))) {
        window /= 2;
    } else {
        /* Beside a TCP flow that ignores loss, a deeper cut would lose our
         * share. A crowd of small windows needs one to keep its losses down. */
        window = window / 10 * ((window < 8 * RDG_CONGESTION_ONE) ? 7 : 8);
    }

    congestion->window    = ucs_max(window, RDG_CONGESTION_ONE);
    congestion->threshold = congestion->window;
    return true;
}
