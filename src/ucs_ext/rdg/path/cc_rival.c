/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "cc_rival.h"

#include <ucs/sys/math.h>

/* The round trip that we add to a rival's, at the most, is a little less. */
#define RDG_CC_RIVAL_CEILING 1.9f

/* A short queue may be empty again by the time that one loss is found. */
#define RDG_CC_RIVAL_DOUBTS 3


float rdg_cc_ceiling(const rdg_cc_t *cc)
{
    return (RDG_CC_RIVAL_CEILING * cc->rival.rtt) + (2 * cc->delay.noise);
}

/* The rival has pushed us back, so we take up half of what we once had. A
 * mistake is cheap, as the first competition is short. Each further one is four
 * times as long. */
void rdg_cc_begin_competing(rdg_cc_t *cc, float rtt, float window)
{
    rdg_cc_rival_t *rival = &cc->rival;
    const float least     = rdg_cc_in_crowd(cc) ? 0 : (2 * cc->packet_size);
    const float half      = cc->best_rate / 2 *
                       (cc->delay.empty_loop + cc->delay.queue);

    rival->rtt         = rtt;
    rival->patience    = ucs_min(ucs_max(4 * rival->patience, 256u), 16384u);
    rival->rounds_left = rival->patience;
    rival->since_probe = 0;
    rival->doubts      = 0;

    cc->model.window     = rdg_cc_max(rdg_cc_max(window, half), least);
    cc->model.slow_start = true;
    cc->model.policed    = false;
    cc->model.max_burst  = cc->device_burst;
    cc->delay_cuts       = 0;
    cc->high_samples     = 0;
}

static void rdg_cc_stop_competing(rdg_cc_t *cc)
{
    cc->rival.rtt          = 0;
    cc->rival.probe_rounds = 0;
}

void rdg_cc_doubt_rival(rdg_cc_t *cc, bool unexplained)
{
    cc->rival.doubts = unexplained ? (cc->rival.doubts + 1) : 0;
    if (cc->rival.doubts >= RDG_CC_RIVAL_DOUBTS) {
        rdg_cc_stop_competing(cc);
    }
}

void rdg_cc_probe_rival(rdg_cc_t *cc, rdg_time_t now)
{
    cc->rival.probe_rounds = 2;
    cc->rival.since_probe  = 0;
    cc->rival.probed_rtt   = RDG_CC_NO_RTT;
    cc->last_cut           = now;
}

rdg_cc_cut_t rdg_cc_meet_ceiling(rdg_cc_t *cc, float rtt, rdg_time_t now)
{
    if (cc->rival.since_probe > 32) {
        rdg_cc_probe_rival(cc, now);
        return RDG_CC_CUT_NONE;
    }

    rdg_cc_cut(cc, rdg_cc_max(rdg_cc_ceiling(cc) / rtt, 0.75f), now);
    return RDG_CC_CUT_DELAY;
}

/* Where the queue is short, a rival leaves it empty for much of its cycle,
 * whose length in rounds is about its window in packets. So it is believed gone
 * only after several of those. */
bool rdg_cc_watch_rival(rdg_cc_t *cc, rdg_time_t now)
{
    rdg_cc_rival_t *rival  = &cc->rival;
    const unsigned packets = (unsigned)(cc->model.window / cc->packet_size);
    const bool drained     = rdg_cc_is_draining(cc) && !cc->crowd.squeezed &&
                         (cc->delay.queue < rdg_cc_margin(cc));

    ++rival->since_probe;
    if ((rival->rtt > cc->delay.base + (2 * rdg_cc_target(cc))) ||
        (cc->round.marked > 0)) {
        rival->rounds_left = ucs_max(rival->rounds_left, 256 + (4 * packets));
    } else if (drained || (--rival->rounds_left == 0)) {
        rdg_cc_stop_competing(cc);
    }

    if (rival->probe_rounds == 0) {
        return false;
    }

    rival->probed_rtt = rdg_cc_min(rival->probed_rtt, cc->round.least_rtt);
    if ((--rival->probe_rounds == 0) && (rival->probed_rtt < RDG_CC_NO_RTT)) {
        rival->rtt   = rival->probed_rtt;
        cc->last_cut = now;
    }
    return true;
}
