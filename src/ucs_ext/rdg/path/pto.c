/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "pto.h"

#define RDG_PTO_MAX_INTERVAL (250 * RDG_MSEC)
#define RDG_PTO_MIN_PROBES   3 /* Before a timeout */

/* A timer that is this late shows that the process was stopped. */
#define RDG_PTO_STOPPED (100 * RDG_MSEC)

/* A firewall that is being reloaded rejects packets too, but not for so long.
 */
#define RDG_PTO_MAX_REJECTION (3 * RDG_SEC)


/* Peers that lost their packets together must not all come back together, so
 * the interval is shortened by a random share of up to a half. */
rdg_time_t rdg_pto_backed_off(const rdg_pto_t *pto, const rdg_rtt_t *rtt,
                              rdg_time_t timeout, uint64_t salt)
{
    const rdg_time_t limit   = ucs_min(RDG_PTO_MAX_INTERVAL, timeout / 8);
    const rdg_time_t doubled = rdg_rtt_probe_timeout(rtt)
                               << ucs_min(pto->backoff, 16u);
    const rdg_time_t interval = ucs_min(doubled, limit);
    const uint64_t hash       = (salt + pto->num_probes + pto->backoff) *
                          UINT64_C(0x9e3779b97f4a7c15);

    return interval - (interval * (hash >> 56) / 512);
}

bool rdg_pto_has_timed_out(const rdg_pto_t *pto, rdg_time_t timeout,
                           rdg_time_t now)
{
    return (pto->waiting_since != 0) && (now - pto->waiting_since >= timeout) &&
           (pto->num_probes >= RDG_PTO_MIN_PROBES);
}

void rdg_pto_on_probe(rdg_pto_t *pto, rdg_time_t now)
{
    if (pto->waiting_since == 0) {
        pto->waiting_since = now;
    }

    ++pto->backoff;
    ++pto->num_probes;
    pto->base = now;
}

void rdg_pto_on_late_timer(rdg_pto_t *pto, rdg_time_t late, rdg_time_t now)
{
    if ((late > RDG_PTO_STOPPED) && (pto->waiting_since != 0)) {
        pto->waiting_since = ucs_min(pto->waiting_since + late, now);
    }
}

/* What counts is when the packets left, since we may read the ICMP late. It
 * takes three separate occasions, because a firewall may reject as it stops and
 * again as it starts. They need not be regular: the peer's kernel rations its
 * ICMP among all the ranks of our host. */
bool rdg_pto_on_rejection(rdg_pto_t *pto, rdg_time_t sent, rdg_time_t timeout)
{
    const rdg_time_t longest = ucs_min(RDG_PTO_MAX_REJECTION, timeout / 2);
    const rdg_time_t apart   = longest / 4;

    if (pto->rejected_since == 0) {
        pto->rejected_since = sent;
        pto->rejected_again = 0;
    } else if ((pto->rejected_again == 0) &&
               (sent >= pto->rejected_since + apart)) {
        pto->rejected_again = sent;
    }
    return (pto->rejected_again != 0) &&
           (sent >= pto->rejected_again + apart) &&
           (sent >= pto->rejected_since + longest);
}
