/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* Each rule gives the growth in one round, as a share of the window. */

#include "cc_growth.h"

#define RDG_CC_MAX_GROWTH 0.25f

/* Under a policer, the rate doubles in no fewer packets than about this. */
#define RDG_CC_POLICED_PACKETS 512


/* The growth that gives the same rate as Reno has, with our cut at a loss. It
 * is RFC 9438's formula. */
static float rdg_cc_friendly_growth(const rdg_cc_t *cc, float packets)
{
    const float factor = rdg_cc_loss_factor(cc);

    return 3 * (1 - factor) / (1 + factor) / packets;
}

/* Grows by ever more, the longer there has been room. */
static float rdg_cc_acceleration(unsigned rounds, unsigned wait, float slope)
{
    return (rounds > wait) ? ((float)(rounds - wait) * slope) : 0;
}

/* One round's growth must fit into the queue several times over, because more
 * rounds pass until it shows. */
static float rdg_cc_growth_that_fits(const rdg_cc_t *cc)
{
    return (cc->model.queue_depth > 0) ?
                   (cc->model.queue_depth / rdg_cc_reaction_time(cc) / 16) :
                   1;
}

/* Only losses tell when the path is full, and TCP may be using it too. So this
 * grows as slowly as Reno's rate allows, until the next loss is overdue. A
 * policer's bucket hides an excess for many packets, however short the round
 * trip. So rounds of few packets count for less. */
static float rdg_cc_growth_when_policed(const rdg_cc_t *cc, float packets)
{
    const float in_round = rdg_cc_max(packets, 1);
    const float part     = in_round / RDG_CC_POLICED_PACKETS;
    const float growth   = (cc->model.window < 0.9f * cc->model.peak) ?
                                   1 :
                                   rdg_cc_min(rdg_cc_friendly_growth(cc, packets),
                                              part);
    const float wait     = rdg_cc_max(rdg_cc_min(packets + 64, 256), 1 / part);

    return rdg_cc_min(growth, 1.0f / 32) +
           rdg_cc_acceleration(cc->losses.quiet_rounds, wait,
                               rdg_cc_min(in_round / 64, 1) / 1024);
}

/* Many senders grow at once, so each grows by little. Large windows grow by
 * less, which evens out the crowds of several receivers behind one port. */
static float rdg_cc_growth_in_crowd(rdg_cc_t *cc, float packets, float queue)
{
    const float interval = cc->packet_size / cc->crowd.mean_rate;
    const float bursts   = ((float)cc->limits.burst / cc->packet_size) - 1;
    const bool empty     = (cc->losses.quiet_rounds > 32) &&
                       (queue < rdg_cc_margin(cc) +
                                        (interval * ((bursts / 2) + 0.008f)));
    const float growth = cc->model.policed ? 0 : rdg_cc_growth_that_fits(cc);

    cc->empty_rounds = empty ? (cc->empty_rounds + 1) : 0;
    return rdg_cc_min(rdg_cc_max(growth, 1.0f / 128),
                      1 / (32 + (24 * packets))) +
           rdg_cc_acceleration(cc->empty_rounds, 2, 1.0f / 128);
}

/* A small window grows by a larger share than a large one, so that flows which
 * know nothing of each other come to equal rates. */
static float rdg_cc_growth_alone(rdg_cc_t *cc, float packets, float queue)
{
    const rdg_cc_model_t *model = &cc->model;
    const float fits            = rdg_cc_growth_that_fits(cc);
    const float root =
            (float)(1u << ((32 - __builtin_clz((unsigned)packets | 1)) / 2));
    const float growth = rdg_cc_min(
            rdg_cc_clamp(1 / (8 * root), 0.5f / packets, 1),
            rdg_cc_min(rdg_cc_max(fits, rdg_cc_friendly_growth(cc, packets)),
                       1.0f / 32));
    float faster;

    if (queue >= rdg_cc_target(cc) - (0.75f * rdg_cc_margin(cc))) {
        cc->empty_rounds = 0;
        return growth;
    }

    /* The last cut went too deep. */
    if (model->window < 0.97f * model->peak) {
        cc->empty_rounds = 1;
        return growth +
               rdg_cc_min(((model->peak / model->window) - 1) / 4, 0.125f);
    }

    faster = rdg_cc_acceleration(++cc->empty_rounds, 8, 1.0f / 256);
    return growth + (faster * rdg_cc_clamp(32 * fits, 16 * faster * faster, 1));
}

void rdg_cc_grow(rdg_cc_t *cc, float queue)
{
    const float packets = cc->model.window / cc->packet_size;
    float bias          = 1;
    float growth;

    if (rdg_cc_in_crowd(cc)) {
        bias = cc->crowd.mean_rate / rdg_cc_rate(cc);
        bias = rdg_cc_clamp(bias * bias, 0.125f, 8);
    }

    /* A rival's losses go on whatever we do, so a debt would never be paid. */
    if ((cc->losses.debt > 0) && !rdg_cc_has_rival(cc) && (bias < 1.5f) &&
        (rdg_cc_in_crowd(cc) || (cc->model.window >= 0.85f * cc->model.peak))) {
        return;
    }

    if (rdg_cc_has_rival(cc)) {
        growth = 1 / rdg_cc_max(packets, 16);
    } else if (rdg_cc_in_crowd(cc)) {
        growth = rdg_cc_growth_in_crowd(cc, packets, queue);
    } else if (cc->model.policed) {
        growth = rdg_cc_growth_when_policed(cc, packets);
    } else {
        growth = rdg_cc_growth_alone(cc, packets, queue);
    }

    cc->model.window *= 1 + rdg_cc_min(growth * bias, RDG_CC_MAX_GROWTH);
}
