/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "cc_model.h"

#define RDG_CC_MAX_WINDOW 64e6f


float rdg_cc_burst_time(const rdg_cc_t *cc)
{
    return cc->delay.loop *
           rdg_cc_min((float)cc->limits.burst / cc->model.window, 0.25f);
}

/* The target is for the least round trip of a round. Where a round has many,
 * that one has hardly waited for an interrupt, and most of the noise is gone.
 */
static float rdg_cc_remaining_noise(const rdg_cc_t *cc)
{
    const rdg_cc_delay_t *delay = &cc->delay;

    return (delay->one_way && !cc->model.slow_start) ?
                   rdg_cc_clamp(delay->round_noise, delay->noise / 3,
                                delay->noise) :
                   delay->noise;
}

float rdg_cc_margin(const rdg_cc_t *cc)
{
    const rdg_cc_delay_t *delay = &cc->delay;
    const float depth           = cc->model.queue_depth;
    const float scale           = (depth > 0) ? rdg_cc_min(delay->base, depth) :
                                                delay->base;
    /* An ack may wait for an interrupt, which looks just like a queue. Such
     * waits also make acks come in batches, and that lengthens the loop. */
    const float batching = delay->one_way ?
                                   0 :
                                   rdg_cc_max(delay->empty_loop -
                                                      (1.125f * delay->base),
                                              0);

    return (scale / 8) + (1.5f * rdg_cc_remaining_noise(cc)) + (2 * batching);
}

/* For how long a burst may fill a queue whose length is known. The smallest
 * burst must fit, or its own wait would pass for congestion at any rate. */
static float rdg_cc_room_in_queue(const rdg_cc_t *cc)
{
    const float least = (rdg_cc_in_crowd(cc) || (cc->best_rate == 0)) ?
                                0 :
                                (RDG_CC_SMALL_BURST / cc->best_rate);

    return rdg_cc_max(cc->model.queue_depth / 4, least);
}

/* The last packet of a burst waits for the others even on an empty path. A
 * crowd needs more room, as each sender hears of the queue only rarely. And a
 * sender that has more than its share is the first to find the queue long. */
float rdg_cc_target(const rdg_cc_t *cc)
{
    const float depth = cc->model.queue_depth;
    float room        = rdg_cc_burst_time(cc);
    float bias        = 1;

    if (rdg_cc_in_crowd(cc)) {
        bias = cc->crowd.mean_rate / rdg_cc_rate(cc);
        bias = rdg_cc_max(bias * bias, 0.7f);
        if (!cc->crowd.squeezed) {
            room += cc->packet_size / cc->crowd.mean_rate / 2;
        }
    }

    if (depth > 0) {
        room = rdg_cc_min(room, rdg_cc_room_in_queue(cc));
    }
    room += rdg_cc_margin(cc);

    /* Those who have never seen the queue overflow have a higher target, and
     * would starve us. But ours stays below the overflow, which may be on a hop
     * that only we cross. */
    return rdg_cc_max(room * rdg_cc_min(bias, 2),
                      rdg_cc_min(room * bias, 0.8f * depth));
}

float rdg_cc_high_rtt(const rdg_cc_t *cc)
{
    return cc->delay.base + rdg_cc_target(cc) +
           (1.5f * (cc->delay.noise - rdg_cc_remaining_noise(cc)));
}

void rdg_cc_cut(rdg_cc_t *cc, float factor, rdg_time_t now)
{
    /* Only a crowd, or a loss, is a reason for a smaller window. Rounds would
     * grow so long that a mistake could hardly be noticed and undone. */
    const float least = rdg_cc_in_crowd(cc) ?
                                0 :
                                ((rdg_cc_has_rival(cc) ? 2 : 0.5f) *
                                 cc->packet_size);

    cc->model.window     = rdg_cc_max(factor * cc->model.window,
                                      rdg_cc_min(least, cc->model.window));
    cc->model.slow_start = false;
    cc->last_cut         = now;
    cc->empty_rounds     = 0;
    cc->round.least_rtt  = RDG_CC_NO_RTT;
    cc->round.prior_rtt  = 0;
}

/* To even out many paths takes several bursts on each. */
static unsigned rdg_cc_burst(const rdg_cc_t *cc, float window)
{
    const float burst = rdg_cc_max(window / (cc->multipath ? 64 : 16),
                                   rdg_cc_min(window / 8, RDG_CC_SMALL_BURST));
    float most        = cc->model.max_burst;

    if (cc->model.queue_depth > 0) {
        most = rdg_cc_min(most, cc->model.queue_depth * cc->best_rate / 4);
    }
    return rdg_cc_clamp(burst, cc->packet_size,
                        rdg_cc_max(most, RDG_CC_SMALL_BURST));
}

/* Whether nothing shows that other flows share the path */
static bool rdg_cc_has_path_alone(const rdg_cc_t *cc)
{
    return !rdg_cc_in_crowd(cc) && !rdg_cc_has_rival(cc) &&
           !cc->model.policed && !rdg_cc_is_squeezed(cc);
}

void rdg_cc_publish(rdg_cc_t *cc)
{
    rdg_cc_limits_t *limits = &cc->limits;
    rdg_cc_model_t *model   = &cc->model;
    const float part        = (cc->rival.probe_rounds > 0) ? 0.125f :
                              rdg_cc_is_draining(cc)       ? 0.5f :
                                                             1;
    float window, burst_time, catch_up;

    model->window = rdg_cc_clamp(model->window, cc->packet_size / 4096,
                                 RDG_CC_MAX_WINDOW);
    window        = part * model->window;
    if (cc->delay.empty_loop == 0) {
        *limits = (rdg_cc_limits_t){.in_flight = window, .burst = window};
        return;
    }

    limits->burst     = rdg_cc_burst(cc, window);
    limits->rate      = part * rdg_cc_rate(cc);
    limits->rare_acks = rdg_cc_has_path_alone(cc);
    burst_time        = (float)limits->burst / limits->rate;
    catch_up          = rdg_cc_max(cc->delay.loop / 2, burst_time);

    if (rdg_cc_has_rival(cc) && (window > 4 * cc->packet_size)) {
        /* Acks set the pace, as they do for the rival. */
        limits->rate *= 1.25f;
        limits->in_flight = window;
    } else {
        /* The pacer sets it, and keeps going between two batches of acks. */
        window            = rdg_cc_clamp(limits->rate * cc->delay.loop, window,
                                         RDG_CC_MAX_WINDOW);
        limits->in_flight = (1.5f * window) +
                            ((limits->rare_acks ? RDG_CC_PACKETS_PER_ACK : 2) *
                             cc->packet_size);
        if ((model->queue_depth > 0) || model->policed) {
            catch_up = rdg_cc_clamp(model->queue_depth / 4, burst_time / 2,
                                    catch_up);
        }
    }
    limits->catch_up = catch_up;

    /* A policer of packets also counts the probe that found the loss, and a
     * resend may take two. They would find its bucket empty again. */
    limits->loss_pause = model->policed ?
                                 rdg_cc_min(2 * cc->packet_size / limits->rate,
                                            RDG_SEC) :
                                 0;
}
