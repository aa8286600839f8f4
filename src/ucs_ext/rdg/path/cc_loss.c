/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "cc_loss.h"
#include "cc_rival.h"

/* Random losses at 1% reach this level about once in 10,000. */
#define RDG_CC_HEAVY_LEVEL 6.0f

/* With this share of losses, far more is being sent than can pass. */
#define RDG_CC_OVERLOAD_SHARE 0.45f

/* Packets to deliver before the window may pass its peak again: after a loss
 * with no queue, and for each packet of a heavy loss. Unless there is a rival,
 * this bounds the share of losses, however small the window and however noisy
 * the delay. */
#define RDG_CC_DEBT_PACKETS 48

/* Only a crowd needs a smaller window. On a fast network this is some Mb/s. */
#define RDG_CC_LEAST_PACKETS (1.0f / 128)

/* For how long losses are remembered */
#define RDG_CC_MEMORY_ROUNDS 1024

/* The same below one packet, where so many rounds would take minutes */
#define RDG_CC_MEMORY_TIME (2 * RDG_SEC)

/* The sustained rate is measured over this many packets at least. */
#define RDG_CC_SUSTAINED_PACKETS 32


void rdg_cc_losses_init(rdg_cc_t *cc)
{
    cc->losses.tolerance    = RDG_CC_LOSS_TOLERANCE;
    cc->losses.mean_run     = cc->packet_size;
    cc->losses.quiet_rounds = RDG_CC_MEMORY_ROUNDS;
}

/* Runs are counted, not packets: some devices drop a burst as a whole. A run is
 * no longer than a burst, or smaller ones would make the same losses heavy. */
void rdg_cc_losses_on_acked(rdg_cc_t *cc, float bytes)
{
    rdg_cc_losses_t *losses = &cc->losses;
    const float burst       = rdg_cc_max((float)cc->limits.burst, 1);
    const float runs        = bytes / rdg_cc_min(losses->mean_run, burst);

    losses->passed += bytes;
    losses->debt  = rdg_cc_max(losses->debt - bytes, 0);
    losses->level = rdg_cc_max(losses->level - (losses->tolerance * runs), 0);
    losses->share *= 1 - rdg_cc_min(runs / 16, 1);
    if (losses->level == 0) {
        /* So that it never becomes a denormal, which some CPUs are slow with */
        losses->share     = 0;
        losses->tolerance = rdg_cc_max(losses->tolerance * (1 - (runs / 4096)),
                                       RDG_CC_LOSS_TOLERANCE);
    }
}

/* An outage may pass for a policer, or leave a debt that takes hours to pay at
 * so low a rate, and damage may then hide that it is over. So a flow that
 * losses hold below any rate of TCP's tries more now and then. A real policer
 * answers with a few losses; slow start would overshoot it by all that its
 * bucket holds. */
static void rdg_cc_lift_slow_flow(rdg_cc_t *cc, rdg_time_t now)
{
    rdg_cc_losses_t *losses = &cc->losses;

    if ((cc->model.window >= cc->packet_size) || rdg_cc_in_crowd(cc) ||
        (!cc->model.policed && (losses->debt == 0))) {
        losses->lift_at = 0;
    } else if (losses->lift_at == 0) {
        losses->lift_at = now + RDG_CC_MEMORY_TIME;
    } else if (now > losses->lift_at) {
        losses->lift_at = 0;
        losses->debt    = 0;
        cc->model.window *= 2;
    }
}

void rdg_cc_losses_on_round(rdg_cc_t *cc, rdg_time_t now)
{
    rdg_cc_model_t *model = &cc->model;

    rdg_cc_lift_slow_flow(cc, now);
    model->max_burst = rdg_cc_min(model->max_burst * (1 + (1.0f / 512)),
                                  cc->device_burst);
    if (cc->losses.quiet_rounds < RDG_CC_MEMORY_ROUNDS) {
        /* A rate that may not grow proves nothing by having no losses. */
        cc->losses.quiet_rounds += !model->policed || (cc->losses.debt == 0);
        return;
    }

    model->policed = false;
    model->queue_depth *= 1 + (1.0f / RDG_CC_MEMORY_ROUNDS);
    if (model->queue_depth > 16 * cc->delay.loop) {
        model->queue_depth = 0;
    }
}

static bool rdg_cc_is_queued(const rdg_cc_t *cc)
{
    return (cc->delay.latest > 0) && (cc->delay.latest > rdg_cc_high_rtt(cc));
}

/* Whether losses go on although we have slowed down by far more than they ask
 */
static bool rdg_cc_losses_are_foreign(const rdg_cc_t *cc, bool queued)
{
    const bool slowed = cc->model.policed && !queued &&
                        (cc->model.window < cc->losses.policed_window / 4) &&
                        (cc->losses.share < RDG_CC_OVERLOAD_SHARE);

    if (cc->delay.latest == 0) {
        return false;
    }

    /* One sender of a crowd is also slowed by others that join it. Then the
     * crowd keeps its rate, and we keep our share. */
    if (rdg_cc_in_crowd(cc)) {
        return slowed && (cc->crowd.squeezed ||
                          (3 * rdg_cc_rate(cc) < cc->crowd.mean_rate));
    }

    return slowed ||
           (cc->model.window < RDG_CC_LEAST_PACKETS * cc->packet_size);
}

/* Cuts for delay end at half a packet. If the queue still overflows, other
 * flows are filling it. Those of our own crowd do not count while it keeps its
 * rate. */
static bool rdg_cc_is_pushed_out(const rdg_cc_t *cc)
{
    return !rdg_cc_has_rival(cc) &&
           (!rdg_cc_in_crowd(cc) || cc->crowd.squeezed) &&
           (cc->model.queue_depth > 0) &&
           (cc->model.window < cc->packet_size / 2);
}

static void rdg_cc_tolerate(rdg_cc_t *cc)
{
    cc->losses.tolerance = rdg_cc_min(2 * cc->losses.tolerance, 1);
    cc->losses.level     = 0;
    cc->losses.debt      = 0;
    cc->model.window     = rdg_cc_max(
                cc->model.policed ? cc->losses.policed_window : 0,
            16 * RDG_CC_LEAST_PACKETS * cc->packet_size);
    cc->model.max_burst   = cc->device_burst;
    cc->model.queue_depth = 0;
    cc->model.policed     = false;
}

/* A policer's bucket is empty at each loss. So it allows at least the mean rate
 * between two of them, however far we have overshot since. */
static void rdg_cc_measure_sustained(rdg_cc_t *cc, rdg_time_t now)
{
    rdg_cc_losses_t *losses = &cc->losses;
    const float most        = RDG_CC_SUSTAINED_PACKETS * cc->packet_size;
    const float time        = (float)(now - losses->passed_since + 1);

    losses->sustained_rate = losses->passed / time;
    if (losses->passed > most) {
        losses->passed_since = now - (rdg_time_t)(time * most / losses->passed);
        losses->passed       = most;
    }
}

static void
rdg_cc_begin_episode(rdg_cc_t *cc, const rdg_cc_loss_t *loss, bool queued)
{
    rdg_cc_losses_t *losses = &cc->losses;
    float factor            = rdg_cc_loss_factor(cc);

    /* Slow start has gone on growing since that packet left. */
    factor *= cc->model.slow_start ? 0.85f : 1;

    /* The queue stays full for a while after the cut. */
    losses->episode_end    = loss->now + (rdg_time_t)(cc->delay.loop / 4);
    losses->before_episode = cc->model;
    losses->episode_window = factor * cc->model.window;
    losses->episode_flight = (float)loss->in_flight + (2 * cc->packet_size);
    losses->episode_lost   = 0;
    losses->episode_heavy  = false;
    losses->quiet_rounds   = 0;
    losses->debt           = rdg_cc_max(
                      losses->debt, queued ? 0 : (RDG_CC_DEBT_PACKETS * cc->packet_size));

    rdg_cc_measure_sustained(cc, loss->now);
    if (cc->model.policed) {
        cc->model.max_burst = rdg_cc_min(cc->model.max_burst,
                                         RDG_CC_SMALL_BURST);
    }

    rdg_cc_cut(cc, 1, loss->now);
    if (rdg_cc_has_rival(cc) && (cc->rival.since_probe > 128)) {
        rdg_cc_probe_rival(cc, loss->now);
    }
}

/* The window goes on from what has passed. */
static void rdg_cc_continue_episode(rdg_cc_t *cc, const rdg_cc_loss_t *loss)
{
    rdg_cc_losses_t *losses = &cc->losses;
    rdg_cc_model_t *model   = &cc->model;
    const float sustained   = (model->policed && !rdg_cc_in_crowd(cc)) ?
                                      losses->sustained_rate :
                                      0;
    const float delivered   = rdg_cc_max(cc->delivery_rate, sustained) *
                            cc->delay.empty_loop;
    /* A rival's cut answers one loss, however small a part of its window that
     * is. Below one packet it would wait for a timeout, so we cut deeper. */
    const bool like_rival = rdg_cc_has_rival(cc) &&
                            (losses->before_episode.window > cc->packet_size);
    float lost, passed;

    losses->episode_lost += (float)loss->bytes;
    lost   = losses->episode_lost - (like_rival ? cc->packet_size : 0);
    passed = rdg_cc_clamp(1 - (lost / losses->episode_flight), 0.125f, 1);
    model->window = rdg_cc_min(model->window,
                               rdg_cc_clamp(RDG_CC_LOSS_FACTOR * delivered,
                                            passed * losses->episode_window,
                                            losses->episode_window));
    if (cc->delay.empty_loop > 0) {
        model->peak = rdg_cc_max(rdg_cc_rate(cc) * cc->delay.empty_loop /
                                         RDG_CC_LOSS_FACTOR,
                                 model->policed ? delivered : 0);
    }
}

/* The packets around a heavy loss have seen the queue at its longest. */
static void rdg_cc_measure_queue(rdg_cc_t *cc)
{
    const rdg_cc_delay_t *delay = &cc->delay;
    rdg_cc_model_t *model       = &cc->model;
    const float wait            = rdg_cc_clamp(delay->latest - delay->base, 0,
                                               delay->queue + delay->noise);
    const float bytes           = wait * model->window / delay->empty_loop;
    const bool visible          = (wait > 3 * delay->noise) &&
                         ((bytes > 4 * cc->packet_size) ||
                          (wait > delay->base / 4));

    /* A short queue overflows at one large burst, however low the rate. So a
     * policer is assumed only if small bursts are lost too. */
    const bool policed = !visible &&
                         (model->policed ||
                          ((float)cc->limits.burst < 2 * RDG_CC_SMALL_BURST));

    if (policed && !model->policed) {
        cc->losses.policed_window = model->window;
    }

    model->policed     = policed;
    model->queue_depth = visible ? wait : 0;
    model->max_burst   = rdg_cc_min((float)cc->limits.burst / 2, bytes / 4);
    model->max_burst   = rdg_cc_max(model->max_burst, cc->packet_size);
    cc->losses.level   = visible ? 1 : (RDG_CC_HEAVY_LEVEL - 2);
    cc->losses.episode_heavy = true;
}

rdg_cc_cut_t rdg_cc_on_lost(rdg_cc_t *cc, const rdg_cc_loss_t *loss)
{
    rdg_cc_losses_t *losses = &cc->losses;
    const bool first        = (loss->sent >= losses->episode_end);
    const bool measured     = (cc->delay.latest > 0);
    const bool queued       = rdg_cc_is_queued(cc);
    bool heavy;

    losses->mean_run += ((float)loss->bytes - losses->mean_run) / 8;
    losses->share += (1 - losses->share) / 16;
    if (first || !losses->episode_heavy) {
        losses->level = rdg_cc_min(losses->level + 1, RDG_CC_HEAVY_LEVEL + 1);
    }

    heavy = (losses->level > RDG_CC_HEAVY_LEVEL);
    if (first) {
        if (rdg_cc_losses_are_foreign(cc, queued)) {
            rdg_cc_tolerate(cc);
            rdg_cc_publish(cc);
            return RDG_CC_CUT_NONE;
        }
        if (queued && rdg_cc_is_pushed_out(cc)) {
            rdg_cc_begin_competing(cc, cc->delay.latest, cc->model.window);
            rdg_cc_publish(cc);
            return RDG_CC_CUT_NONE;
        }
        if (measured && !heavy && !queued && !cc->model.policed) {
            return RDG_CC_CUT_NONE;
        }
        rdg_cc_begin_episode(cc, loss, queued);
    }

    rdg_cc_continue_episode(cc, loss);
    if (first && rdg_cc_has_rival(cc)) {
        rdg_cc_doubt_rival(cc, heavy && !queued);
    }
    if (heavy && measured && !rdg_cc_has_rival(cc) && !losses->episode_heavy) {
        cc->delay_cuts = 0;
        rdg_cc_measure_queue(cc);
    }
    /* Slow start overshoots once. A debt for that would keep a flow below its
     * rate for thousands of round trips. */
    if (!losses->before_episode.slow_start && !rdg_cc_has_rival(cc) &&
        (loss->sent > losses->overshoot_end) && !rdg_cc_in_crowd(cc) &&
        (heavy || losses->episode_heavy)) {
        losses->debt = rdg_cc_min(
                losses->debt + (RDG_CC_DEBT_PACKETS * (float)loss->bytes),
                4 * RDG_CC_DEBT_PACKETS * losses->episode_flight);
    }
    if (losses->share > RDG_CC_OVERLOAD_SHARE) {
        losses->policed_window = cc->model.window;
    }

    rdg_cc_publish(cc);
    return first ? RDG_CC_CUT_LOSS : RDG_CC_CUT_NONE;
}

void rdg_cc_on_spurious(rdg_cc_t *cc)
{
    if (cc->losses.before_episode.window > cc->model.window) {
        cc->model              = cc->losses.before_episode;
        cc->losses.level       = 0;
        cc->losses.debt        = 0;
        cc->losses.episode_end = 0;
        rdg_cc_publish(cc);
    }
    cc->losses.before_episode.window = 0;
}
