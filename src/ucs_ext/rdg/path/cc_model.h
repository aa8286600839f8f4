/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef RDG_CC_MODEL_H_
#define RDG_CC_MODEL_H_

/* What the files of the controller derive from its state, and share. */

#include "cc_ops.h"

#include <float.h>

BEGIN_C_DECLS

/* A round trip that has not been measured, as the start for a minimum */
#define RDG_CC_NO_RTT FLT_MAX

/* The share of the window that is usually kept at a loss */
#define RDG_CC_LOSS_FACTOR 0.9f

/* Every switch holds this much, and less is hardly worth a system call. */
#define RDG_CC_SMALL_BURST 12000.0f

/* Losses up to this share are put down to damage, unless there is a queue. */
#define RDG_CC_LOSS_TOLERANCE 0.025f


static inline float rdg_cc_min(float a, float b)
{
    return (a < b) ? a : b;
}

static inline float rdg_cc_max(float a, float b)
{
    return (a > b) ? a : b;
}

static inline float rdg_cc_clamp(float value, float low, float high)
{
    return rdg_cc_max(low, rdg_cc_min(value, high));
}

static inline bool rdg_cc_has_rival(const rdg_cc_t *cc)
{
    return cc->rival.rtt > 0;
}

static inline bool rdg_cc_in_crowd(const rdg_cc_t *cc)
{
    return cc->crowd.mean_rate > 0;
}

/* Whether we, or our whole crowd, get far less than we once did */
static inline bool rdg_cc_is_squeezed(const rdg_cc_t *cc)
{
    return rdg_cc_in_crowd(cc) ? cc->crowd.squeezed :
                                 (3 * cc->limits.rate < cc->best_rate);
}

static inline bool rdg_cc_is_draining(const rdg_cc_t *cc)
{
    return cc->drain.rtt > 0;
}

/* The share of the window that is kept at a loss. With no queue to fall back
 * on, all that is cut is lost to the link. So a window of many packets is cut
 * by less there, and makes up for that by slower growth. */
static inline float rdg_cc_loss_factor(const rdg_cc_t *cc)
{
    if (rdg_cc_has_rival(cc)) {
        return 0.75f;
    }
    return (cc->model.policed && (cc->model.window > 64 * cc->packet_size)) ?
                   0.95f :
                   RDG_CC_LOSS_FACTOR;
}

/* How long it takes until a change of rate has been made and seen. With a
 * window below one packet, most of that is the pause between two packets. The
 * noise stands for waits such as that for an interrupt, which the empty loop
 * leaves out. A rate that ignored them would overreact, and oscillate. */
static inline float rdg_cc_reaction_time(const rdg_cc_t *cc)
{
    const float packets = cc->model.window / cc->packet_size;

    return rdg_cc_has_rival(cc) ?
                   cc->delay.empty_loop :
                   ((cc->delay.empty_loop * (1 + (1.5f / packets))) +
                    (3 * cc->delay.noise));
}

/* The window gives the rate on an empty path. A queue lowers the rate as it
 * would lower that of TCP, whose acks come back more slowly. */
static inline float rdg_cc_rate(const rdg_cc_t *cc)
{
    const float reaction = rdg_cc_reaction_time(cc);

    return cc->model.window / cc->delay.empty_loop * reaction /
           (reaction + cc->delay.queue);
}

/* The wait in the network that is not taken for congestion */
float rdg_cc_target(const rdg_cc_t *cc);

/* A single round trip above this one shows a queue. */
float rdg_cc_high_rtt(const rdg_cc_t *cc);

/* Multiplies the window, and sets aside the delays of packets in flight. */
void rdg_cc_cut(rdg_cc_t *cc, float factor, rdg_time_t now);

/* Sets cc->limits. */
void rdg_cc_publish(rdg_cc_t *cc);

/* The part of the target that allows for errors of measurement */
float rdg_cc_margin(const rdg_cc_t *cc);

/* How long one burst lasts at our rate */
float rdg_cc_burst_time(const rdg_cc_t *cc);

END_C_DECLS

#endif
