/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/*
 * The congestion controller. It sets a rate, which the pacer keeps to, and it
 * decides once a round:
 *  - ECN marks cut the rate in proportion to their share, as in DCTCP.
 *  - A queue that has stood above the target for two rounds cuts it by enough
 *    to drain that queue, as in Swift.
 *  - If such cuts do not shorten the queue, a rival such as Reno is filling it,
 *    and we compete with it (cc_rival.c).
 *  - Otherwise the rate grows (cc_growth.c).
 * Where a connection sprays over several queues, only what all of them show
 * counts, and the rest is left to spraying (cc_multipath.c).
 * Losses are answered at once (cc_loss.c). docs/fabric.md gives the reasons.
 */

#include "cc_growth.h"
#include "cc_loss.h"
#include "cc_multipath.h"
#include "cc_rival.h"

#include <ucs/sys/math.h>

#define RDG_CC_FIRST_PACKETS 32

/* Within so many rounds, the peer is running and spraying is using its ports.
 */
#define RDG_CC_EARLY_ROUNDS 8

/* High samples in a row that end slow start, without waiting for the round */
#define RDG_CC_HIGH_SAMPLES 6

/* Within so many of our reaction times, a whole crowd has heard of a drain. */
#define RDG_CC_DRAIN_ROUNDS 4


static void rdg_cc_start(rdg_cc_t *cc, const rdg_cc_memory_t *memory,
                         unsigned packet_size, unsigned max_burst)
{
    const unsigned first = RDG_CC_FIRST_PACKETS * packet_size;

    memset(cc, 0, sizeof(*cc));
    cc->packet_size       = (float)packet_size;
    cc->device_burst      = (float)max_burst;
    cc->model.window      = (float)ucs_max(memory->window, first);
    cc->model.slow_start  = !memory->congested || (memory->window < first);
    cc->model.max_burst   = cc->device_burst;
    cc->model.queue_depth = (float)memory->queue_depth;
    cc->delay.empty_loop  = (float)memory->empty_loop;
    cc->delay.loop        = cc->delay.empty_loop;
    cc->delay.base        = RDG_CC_NO_RTT;
    cc->round.least_rtt   = RDG_CC_NO_RTT;
    cc->marked_share      = 0.5f;
    cc->early_rounds      = RDG_CC_EARLY_ROUNDS;
    rdg_cc_losses_init(cc);
    rdg_cc_publish(cc);
}

static void rdg_cc_stop(const rdg_cc_t *cc, rdg_cc_memory_t *memory)
{
    const float most = (float)RDG_SEC;

    memory->window      = (uint32_t)cc->model.window;
    memory->empty_loop  = (uint32_t)rdg_cc_min(cc->delay.empty_loop, most);
    memory->queue_depth = (uint32_t)rdg_cc_min(cc->model.queue_depth, most);
    memory->congested   = !cc->model.slow_start;
}

/* A drain lasts until the other senders must have joined in, and then for as
 * long as the queue keeps shrinking. */
static void rdg_cc_follow_drain(rdg_cc_t *cc, const rdg_cc_signal_t *signal)
{
    rdg_cc_drain_t *drain     = &cc->drain;
    const rdg_cc_drain_t next = {signal->sent, (float)signal->rtt};
    const float elapsed       = (float)(int64_t)(signal->sent - drain->sent);
    const float rounds        = signal->crowd.drain ? RDG_CC_DRAIN_ROUNDS : 0;

    if (signal->crowd.drain && !cc->crowd.drain) {
        *drain = next;
    } else if (rdg_cc_is_draining(cc) &&
               (elapsed > drain->rtt + (rounds * rdg_cc_reaction_time(cc)))) {
        *drain = (drain->rtt - next.rtt > elapsed / 8) ? next :
                                                         (rdg_cc_drain_t){0};
    }
}

/* Noise only ever adds to a round trip, so @a rtt is the lesser of two. Where
 * losses came with no queue that we could see, what is left is still mostly
 * noise, and a rate that followed it would overflow the queue at each peak.
 * There the least of two rounds is believed, as far as noise explains that. */
static float rdg_cc_believe(const rdg_cc_t *cc, float rtt)
{
    const rdg_cc_round_t *round = &cc->round;
    const float least = rdg_cc_min(round->least_rtt, round->prior_rtt);

    return (cc->model.policed && (round->prior_rtt > 0)) ?
                   rdg_cc_clamp(least, rtt - (2 * cc->delay.noise), rtt) :
                   rtt;
}

/* The time that a burst spends in its sender's kernel is no queue. It is only
 * an estimate, so it never lowers the least round trip. */
static float
rdg_cc_in_network(const rdg_cc_t *cc, const rdg_cc_signal_t *signal)
{
    const float whole = (float)signal->rtt;

    return rdg_cc_max(whole - (float)signal->host_delay,
                      rdg_cc_min(whole, cc->delay.base));
}

static void rdg_cc_on_signal(rdg_cc_t *cc, const rdg_cc_signal_t *signal)
{
    rdg_cc_delay_t *delay = &cc->delay;
    const float rtt       = rdg_cc_in_network(cc, signal);
    const float before    = (delay->latest > 0) ? delay->latest : rtt;
    float high;

    cc->multipath = signal->multipath;
    cc->round.marked += (float)signal->marked;
    if (signal->rtt == 0) {
        return;
    }

    if ((cc->rival.probe_rounds == 0) && !rdg_cc_is_draining(cc)) {
        delay->noise += (rdg_cc_min(__builtin_fabsf(rtt - before),
                                    (4 * delay->noise) + (delay->loop / 8)) -
                         delay->noise) /
                        16;
    }

    delay->one_way = signal->one_way;
    delay->latest  = rtt;
    delay->base    = rdg_cc_min(delay->base, rtt);
    cc->rival.rtt  = rdg_cc_min(cc->rival.rtt, rtt);
    if (signal->sent >= cc->last_cut) {
        cc->round.least_rtt = rdg_cc_min(cc->round.least_rtt, rtt);
    }

    delay->queue = rdg_cc_believe(cc, rdg_cc_min(rtt, before)) - delay->base;
    if (delay->empty_loop == 0) {
        return;
    }

    rdg_cc_follow_drain(cc, signal);
    cc->crowd = signal->crowd;
    if (cc->model.slow_start) {
        high             = rdg_cc_has_rival(cc) ? rdg_cc_ceiling(cc) :
                                                  (rdg_cc_high_rtt(cc) + (delay->loop / 8));
        cc->high_samples = (rtt > high) ? (cc->high_samples + 1) : 0;
    }
}

/* The loop changes with the way acks are batched, which says nothing of the
 * network. So the windows are scaled with it, and the rate stays. */
static void rdg_cc_measure_loop(rdg_cc_t *cc, const rdg_cc_ack_t *ack)
{
    rdg_cc_delay_t *delay = &cc->delay;
    const float age       = rdg_cc_max((float)ack->age, 1);
    const float weight = rdg_cc_clamp((float)ack->bytes / cc->model.window / 2,
                                      1.0f / 256, 0.25f);
    const float empty  = (delay->latest > 0) ?
                                 rdg_cc_max(age - (delay->latest - delay->base),
                                            delay->base) :
                                 age;
    float scale;

    /* The first loops may have included a peer that was not running yet. */
    if ((delay->empty_loop == 0) ||
        ((cc->model.slow_start || (cc->early_rounds > 0)) &&
         (8 * age < delay->empty_loop))) {
        if (!cc->model.slow_start) {
            cc->model.window = rdg_cc_min(
                    cc->model.window, RDG_CC_FIRST_PACKETS * cc->packet_size);
        }
        delay->loop       = age;
        delay->empty_loop = empty;
        return;
    }

    scale = 1 + ((rdg_cc_min(empty / delay->empty_loop, 2) - 1) * weight);
    delay->empty_loop *= scale;
    delay->loop += (rdg_cc_min(age, 2 * delay->loop) - delay->loop) * weight;
    if (!rdg_cc_has_rival(cc) && !cc->model.slow_start) {
        if ((scale < 1) && (cc->model.window < cc->packet_size) &&
            !cc->model.policed && !rdg_cc_in_crowd(cc)) {
            /* So small a window may stem from a time when a host was stalled.
             */
            return;
        }

        cc->model.window *= scale;
        cc->model.peak *= scale;
        cc->losses.policed_window *= scale;
        cc->losses.episode_window *= scale;
    }
}

/* A rival keeps a short queue above the target for only a few rounds at a time,
 * but it pushes our rate down. In a crowd one sender's cuts cannot show, so it
 * takes that sign, or many more of them. */
static bool rdg_cc_cuts_are_futile(const rdg_cc_t *cc, float queue)
{
    const bool far_above  = (queue > 1.6f * rdg_cc_target(cc));
    const unsigned needed = rdg_cc_is_squeezed(cc) ? 2 :
                            rdg_cc_in_crowd(cc)    ? 12 :
                            far_above              ? 2 :
                                                     8;

    /* At the earlier cut the queue may still have been growing. */
    return (cc->delay_cuts >= needed) && (queue > 0.85f * cc->cut_queues[1]) &&
           (queue > 0.7f * cc->cut_queues[0]);
}

static rdg_cc_cut_t rdg_cc_drain_queue(rdg_cc_t *cc, float rtt, rdg_time_t now)
{
    const float queue    = rtt - cc->delay.base;
    const float reaction = rdg_cc_reaction_time(cc);
    const float standing = queue -
                           (rdg_cc_min(rdg_cc_burst_time(cc), queue) / 2) -
                           (cc->delay.noise / 2);
    float factor;

    if (cc->delay_cuts == 0) {
        cc->uncut_window = cc->model.window;
    } else if (rdg_cc_cuts_are_futile(cc, queue)) {
        rdg_cc_begin_competing(cc, rtt, cc->uncut_window);
        return RDG_CC_CUT_NONE;
    }

    factor = 0.98f - (standing / (reaction + queue)) -
             (0.02f * (float)ucs_min(cc->delay_cuts, 8u));
    factor = rdg_cc_clamp(factor, 0.5f, 0.99f);

    ++cc->delay_cuts;
    cc->cut_queues[1] = cc->cut_queues[0];
    cc->cut_queues[0] = queue;
    cc->model.peak    = cc->model.window *
                     rdg_cc_max(reaction / (reaction + queue), 0.5f);
    rdg_cc_cut(cc, factor, now);
    return RDG_CC_CUT_DELAY;
}

static rdg_cc_cut_t rdg_cc_answer_marks(rdg_cc_t *cc, rdg_time_t now)
{
    const bool was_starting = cc->model.slow_start;

    /* DCTCP holds the queue at the marks, and grows faster than we do alone. */
    if (!was_starting && !rdg_cc_has_rival(cc) && !rdg_cc_in_crowd(cc) &&
        (cc->delay.latest > 0) && (4 * cc->limits.rate < cc->best_rate)) {
        rdg_cc_begin_competing(cc, cc->delay.latest, cc->model.window);
        return RDG_CC_CUT_NONE;
    }

    rdg_cc_cut(cc, was_starting ? 0.5f : (1 - (cc->marked_share / 2)), now);
    cc->delay_cuts = 0;
    if (rdg_cc_has_rival(cc)) {
        cc->model.window += rdg_cc_min(cc->packet_size, cc->model.window / 16) /
                            2;
    } else if (cc->multipath && !rdg_cc_in_crowd(cc)) {
        /* Some path or other marks in most rounds. So this grows in those too,
         * as DCTCP does, or an unlucky connection would never catch up. */
        cc->model.window += cc->packet_size;
    } else if (!was_starting) {
        cc->model.peak = cc->model.window;
    }
    return RDG_CC_CUT_ECN;
}

/* The senders of a crowd see the queue differently, so their own cuts would not
 * even them out. One that finds room may keep more than the mean, since the
 * others may be slow for reasons of their own. */
static void rdg_cc_approach_mean(rdg_cc_t *cc)
{
    const float excess = (rdg_cc_rate(cc) / cc->crowd.mean_rate / 1.08f) - 1;

    if ((excess > 0) && ((cc->empty_rounds < 2) || (cc->round.marked > 0))) {
        cc->model.window *= 1 - (rdg_cc_min(excess, 2) / 8);
    }
}

/* @a rtt has stood for two rounds; it is 0 if either had no sample. */
static rdg_cc_cut_t rdg_cc_decide(rdg_cc_t *cc, float rtt, rdg_time_t now)
{
    const rdg_cc_round_t *round = &cc->round;
    const bool sampled          = (round->least_rtt < RDG_CC_NO_RTT);
    const float target          = rdg_cc_target(cc);
    const float queue = sampled ? (round->least_rtt - cc->delay.base) : 0;
    const bool queued = !rdg_cc_has_rival(cc) &&
                        (rtt - cc->delay.base > target);
    /* To cut a window that is hardly used would drain nothing. */
    const bool used = round->limited || (2 * round->acked > cc->model.window);
    bool marked     = (round->marked > 0);

    if (cc->multipath && rdg_cc_multipath_on_round(cc, queue)) {
        marked = false;
    }

    if (used && marked && (!queued || cc->model.slow_start)) {
        return rdg_cc_answer_marks(cc, now);
    }
    if (rdg_cc_has_rival(cc) && (rtt > rdg_cc_ceiling(cc))) {
        return rdg_cc_meet_ceiling(cc, rtt, now);
    }
    if (queued) {
        return used ? rdg_cc_drain_queue(cc, rtt, now) : RDG_CC_CUT_NONE;
    }

    if (sampled && (queue <= target)) {
        cc->delay_cuts = 0;
    }
    if (round->limited && !cc->model.slow_start && !rdg_cc_is_draining(cc) &&
        ((cc->delay_cuts == 0) || !sampled)) {
        rdg_cc_grow(cc, queue);
    }
    return RDG_CC_CUT_NONE;
}

static rdg_cc_cut_t rdg_cc_end_round(rdg_cc_t *cc, rdg_time_t now)
{
    rdg_cc_round_t *round = &cc->round;
    const float rtt       = (round->least_rtt < RDG_CC_NO_RTT) ?
                                    rdg_cc_min(round->least_rtt, round->prior_rtt) :
                                    0;
    rdg_cc_cut_t cut      = RDG_CC_CUT_NONE;

    cc->delivery_rate = round->acked / (float)(now - round->start + 1);
    cc->best_rate     = rdg_cc_max(cc->best_rate * (1 - (1.0f / 4096)),
                                   rdg_cc_min(cc->delivery_rate, cc->limits.rate));
    cc->marked_share += (rdg_cc_clamp(round->marked / round->acked, 1e-6f, 1) -
                         cc->marked_share) /
                        16;
    if (rtt > 0) {
        cc->delay.round_noise += (__builtin_fabsf(round->least_rtt -
                                                  round->prior_rtt) -
                                  cc->delay.round_noise) /
                                 16;
    }
    if (cc->model.queue_depth > 0) {
        cc->model.queue_depth = rdg_cc_max(cc->model.queue_depth,
                                           rtt - cc->delay.base);
    }

    rdg_cc_losses_on_round(cc, now);
    if (!rdg_cc_has_rival(cc) || !rdg_cc_watch_rival(cc, now)) {
        if (rdg_cc_in_crowd(cc) && round->limited && !rdg_cc_is_draining(cc)) {
            rdg_cc_approach_mean(cc);
        }
        cut = rdg_cc_decide(cc, rtt, now);
    }

    cc->early_rounds -= (cc->early_rounds > 0);
    *round = (rdg_cc_round_t){.start     = now,
                              .least_rtt = RDG_CC_NO_RTT,
                              .prior_rtt = (round->least_rtt < RDG_CC_NO_RTT) ?
                                                   round->least_rtt :
                                                   0};
    return cut;
}

/* A sender that joined a standing queue sees no delay to end its slow start. */
static bool rdg_cc_outruns_crowd(const rdg_cc_t *cc)
{
    return rdg_cc_in_crowd(cc) && !cc->crowd.squeezed &&
           (rdg_cc_rate(cc) > 2 * cc->crowd.mean_rate);
}

static rdg_cc_cut_t rdg_cc_on_acked(rdg_cc_t *cc, const rdg_cc_ack_t *ack)
{
    const float bytes     = (float)ack->bytes;
    rdg_cc_model_t *model = &cc->model;
    rdg_cc_cut_t cut      = RDG_CC_CUT_NONE;

    cc->round.acked += bytes;
    cc->round.limited = cc->round.limited || ack->limited;
    rdg_cc_losses_on_acked(cc, bytes);
    rdg_cc_measure_loop(cc, ack);

    if (model->slow_start && ack->limited && !rdg_cc_is_draining(cc)) {
        model->slow_start = (cc->high_samples < RDG_CC_HIGH_SAMPLES) &&
                            !rdg_cc_outruns_crowd(cc);
        model->window += rdg_cc_min(bytes, model->window) *
                         (rdg_cc_has_rival(cc) ? 0.5f : 1);
        /* It takes one round trip to find a loss, and one for the cut to act.
         */
        cc->losses.overshoot_end = ack->now + (rdg_time_t)(2 * cc->delay.loop);
    }

    if (ack->sent >= cc->round.start) {
        cut = rdg_cc_end_round(cc, ack->now);
    }

    rdg_cc_publish(cc);
    return cut;
}

const rdg_cc_ops_t rdg_cc_fabric = {.start       = rdg_cc_start,
                                    .stop        = rdg_cc_stop,
                                    .on_signal   = rdg_cc_on_signal,
                                    .on_acked    = rdg_cc_on_acked,
                                    .on_lost     = rdg_cc_on_lost,
                                    .on_spurious = rdg_cc_on_spurious};
