/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_CONGESTION_H_
#define RDG_CONGESTION_H_

/*
 * How many packets the network is trusted with. While the round trip is short
 * and losses are rare there is no queue to drain, so a loss is put down to
 * damage and costs nothing. Otherwise the window is cut once per round trip,
 * and grows about as TCP's does; a small one grows more slowly, so that many
 * senders can share a short queue with few losses.
 */

#include "io.h"

BEGIN_C_DECLS

#define RDG_MAX_WINDOW 4096


/* Windows are packets, and the loss rate a share of bursts, times 65536. */
typedef struct {
    uint32_t window;
    uint32_t threshold; /* Of slow start */
    uint32_t loss_rate;
} rdg_congestion_t;


void rdg_congestion_init(rdg_congestion_t *congestion);

/* @a in_flight is what it was before the ack. */
void rdg_congestion_grow(rdg_congestion_t *congestion, unsigned packets,
                         unsigned in_flight, rdg_time_t rtt);

/* Cuts the window if the loss looks like congestion, and tells whether. */
bool rdg_congestion_cut(rdg_congestion_t *congestion, unsigned in_flight,
                        rdg_time_t rtt);

static inline void
rdg_congestion_limit(rdg_congestion_t *congestion, unsigned packets)
{
    if (packets < (congestion->window >> 16)) {
        congestion->window = packets << 16;
    }
}

static inline void rdg_congestion_burst_acked(rdg_congestion_t *congestion)
{
    congestion->loss_rate -= (congestion->loss_rate + 63) / 64;
}

static inline void rdg_congestion_burst_lost(rdg_congestion_t *congestion)
{
    congestion->loss_rate += (65536 - congestion->loss_rate) / 64;
}

/* Whether one of the last few hundred bursts was lost */
static inline bool rdg_congestion_saw_loss(const rdg_congestion_t *congestion)
{
    return congestion->loss_rate != 0;
}

static inline unsigned rdg_congestion_window(const rdg_congestion_t *congestion)
{
    return congestion->window >> 16;
}

END_C_DECLS

#endif
