/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "spray.h"

#include <ucs/sys/math.h>

/* One burst in so many tries another flow, even if it has a ticket. */
#define RDG_SPRAY_TRIAL_INTERVAL 16

/* Packets of data for each probe, at the least */
#define RDG_SPRAY_PROBE_INTERVAL 4

/* A receiver reads our main port from a socket of its own, which reorders that
 * flow against the others. So with this many others, bursts do without it. */
#define RDG_SPRAY_ENOUGH_FLOWS 4

/* If this many extra ports are tried and none delivers, a firewall is likely.
 * The rest are then tried one at a time, ever more rarely. */
#define RDG_SPRAY_VAIN_PROBES 4

/* The share of a ticket that a burst loses if a whole flight overtakes it, and
 * twice that if it is marked. With more, the load swings from link to link. */
#define RDG_SPRAY_GAIN 0.1875f

/* A flow that was overtaken is not tried again for so many times its lag. */
#define RDG_SPRAY_REST 4

/* Round trips until a flow that has gone down is probed again */
#define RDG_SPRAY_FIRST_PAUSE 8

/* The longest pauses between probes: of one flow, and behind a firewall */
#define RDG_SPRAY_MAX_PAUSE      (250 * RDG_MSEC)
#define RDG_SPRAY_MAX_VAIN_PAUSE (8 * RDG_SEC)

/* Bursts over which the longest lag fades */
#define RDG_SPRAY_LAG_MEMORY 256

#define RDG_SPRAY_MAIN UCS_BIT(0)


rdg_spray_t *rdg_spray_create(rdg_pool_t *pool, unsigned num_flows,
                              const rdg_spray_memory_t *memory, uint64_t salt,
                              uint64_t *counters)
{
    const size_t size  = sizeof(rdg_spray_t) + (num_flows * sizeof(rdg_flow_t));
    rdg_spray_t *spray = rdg_pool_get(pool, size);
    const unsigned home = memory->home;
    unsigned flow;

    if (spray == NULL) {
        return NULL;
    }

    memset(spray, 0, size);
    spray->counters          = counters;
    spray->num_flows         = num_flows;
    spray->up                = UCS_BIT(home);
    spray->probe_credit      = RDG_SPRAY_PROBE_INTERVAL;
    spray->lag               = memory->lag_usec * RDG_USEC;
    spray->home              = home;
    spray->current           = home;
    spray->newest            = home;
    spray->burst_cursor      = (salt >> 32) % num_flows;
    spray->flows[0].state    = RDG_FLOW_DOWN;
    spray->flows[home].state = RDG_FLOW_UP;
    for (flow = 1; flow <= ucs_min((unsigned)memory->proven, num_flows - 1);
         ++flow) {
        spray->flows[flow].state = RDG_FLOW_UP;
        spray->up |= UCS_BIT(flow);
    }
    return spray;
}

/* The lag also fades at each pause, since there may be few bursts between them.
 */
rdg_spray_memory_t rdg_spray_remember(const rdg_spray_t *spray)
{
    return (rdg_spray_memory_t){
            .home     = spray->home,
            .proven   = __builtin_ctzll(~(spray->up >> 1)),
            .lag_usec = ucs_min(spray->lag * 3 / 4 / RDG_USEC, UINT16_MAX)};
}

static uint64_t rdg_spray_burst_flows(const rdg_spray_t *spray)
{
    const uint64_t extra = spray->up & ~RDG_SPRAY_MAIN;

    return (__builtin_popcountll(extra) >= RDG_SPRAY_ENOUGH_FLOWS) ? extra :
                                                                     spray->up;
}

/* The flow in @a flows, which has some, that follows @a cursor in a circle */
static unsigned rdg_spray_after(uint64_t flows, unsigned cursor)
{
    const uint64_t later = flows & (~UINT64_C(1) << cursor);

    return __builtin_ctzll((later != 0) ? later : flows);
}

/* The next of @a flows that does not rest, or else the one that is done first
 */
static unsigned
rdg_spray_trial(rdg_spray_t *spray, uint64_t flows, rdg_time_t now)
{
    unsigned best = rdg_spray_after(flows, spray->burst_cursor);
    unsigned flow = best;

    while ((spray->flows[best].rest_until > now) &&
           ((flows &= ~UCS_BIT(flow)) != 0)) {
        flow = rdg_spray_after(flows, flow);
        if (spray->flows[flow].rest_until < spray->flows[best].rest_until) {
            best = flow;
        }
    }

    spray->since_trial  = 0;
    spray->burst_cursor = best;
    return best;
}

static unsigned rdg_spray_take_ticket(rdg_spray_t *spray)
{
    const unsigned flow = spray->tickets[spray->first_ticket];

    spray->first_ticket = (spray->first_ticket + 1) % RDG_SPRAY_MAX_TICKETS;
    --spray->num_tickets;
    return flow;
}

static void rdg_spray_give_ticket(rdg_spray_t *spray, unsigned flow)
{
    if (spray->num_tickets == RDG_SPRAY_MAX_TICKETS) {
        rdg_spray_take_ticket(spray);
    }
    spray->tickets[(spray->first_ticket + spray->num_tickets++) %
                   RDG_SPRAY_MAX_TICKETS] = flow;
}

unsigned rdg_spray_choose(rdg_spray_t *spray, rdg_time_t now)
{
    const uint64_t flows = rdg_spray_burst_flows(spray);
    unsigned flow        = spray->home;
    bool has_ticket      = false;

    if (!spray->busy) {
        spray->busy       = true;
        spray->next_probe = 0;
    }

    while (!has_ticket && (spray->num_tickets > 0)) {
        flow       = rdg_spray_take_ticket(spray);
        has_ticket = flows & UCS_BIT(flow);
    }

    if (flows == 0) {
        flow = spray->home;
    } else if (!has_ticket ||
               (++spray->since_trial == RDG_SPRAY_TRIAL_INTERVAL)) {
        flow = rdg_spray_trial(spray, flows, now);
    }

    spray->current = flow;
    return flow;
}

unsigned rdg_spray_follow(rdg_spray_t *spray, const rdg_flight_t *flight)
{
    if ((flight->in_flight == 0) || !(spray->up & UCS_BIT(spray->current))) {
        spray->current = spray->home;
    }
    return spray->current;
}

/* A quiet connection only looks for the way back to its main port. Suspects go
 * first, since their losses hold the rate down until their fate is known. */
static uint64_t rdg_spray_flows_to_probe(const rdg_spray_t *spray)
{
    const uint64_t all   = UINT64_MAX >> (RDG_MAX_FLOWS - spray->num_flows);
    const bool unproven  = !(spray->up & ~RDG_SPRAY_MAIN);
    const unsigned tried = spray->vain_probes +
                           __builtin_popcountll(spray->probing);
    const uint64_t flows = (spray->busy ? all : RDG_SPRAY_MAIN) & ~spray->up &
                           ~spray->probing;

    if (unproven && (spray->probing != 0) && (tried >= RDG_SPRAY_VAIN_PROBES)) {
        return 0;
    }
    return (flows & spray->suspect) ? (flows & spray->suspect) : flows;
}

unsigned rdg_spray_due_probe(rdg_spray_t *spray, rdg_time_t now)
{
    rdg_time_t earliest = RDG_NEVER;
    uint64_t flows;
    unsigned flow;

    if ((spray->probe_credit < RDG_SPRAY_PROBE_INTERVAL) ||
        (now < spray->next_probe)) {
        return RDG_SPRAY_NONE;
    }

    for (flows = rdg_spray_flows_to_probe(spray); flows != 0;
         flows &= ~UCS_BIT(flow)) {
        flow = rdg_spray_after(flows, spray->probe_cursor);
        if (spray->flows[flow].rest_until <= now) {
            spray->probe_cursor = flow;
            return flow;
        }
        earliest = ucs_min(earliest, spray->flows[flow].rest_until);
    }

    spray->next_probe = earliest;
    return RDG_SPRAY_NONE;
}

unsigned rdg_spray_next_to_search(rdg_spray_t *spray)
{
    spray->probe_cursor = (spray->probe_cursor % (spray->num_flows - 1)) + 1;
    return spray->probe_cursor;
}

static void
rdg_spray_set_state(rdg_spray_t *spray, unsigned flow, rdg_flow_state_t state)
{
    spray->flows[flow].state      = state;
    spray->flows[flow].rest_until = 0;
    spray->next_probe             = 0;
    spray->up &= ~UCS_BIT(flow);
    spray->suspect &= ~UCS_BIT(flow);
    if (state == RDG_FLOW_UP) {
        spray->up |= UCS_BIT(flow);
    } else if (state == RDG_FLOW_SUSPECT) {
        spray->suspect |= UCS_BIT(flow);
    }
}

/* The packets of @a sent up to @a end have arrived. */
static void
rdg_spray_on_delivery(rdg_spray_t *spray, const rdg_sent_t *sent, uint64_t end)
{
    rdg_flow_t *flow = &spray->flows[sent->flow];

    flow->acked_end = ucs_max(flow->acked_end, end);
    if (!rdg_sent_is_data(sent)) {
        spray->probing &= ~UCS_BIT(sent->flow);
    }
    if (end >= spray->flows[spray->newest].acked_end) {
        spray->newest      = sent->flow;
        spray->newest_sent = sent->time;
    }
    if (flow->state == RDG_FLOW_UP) {
        return;
    }

    spray->counters[RDG_COUNTER_PATHS_HEALED] += flow->failed;
    flow->failed   = false;
    flow->failures = 0;
    flow->lost     = 0;
    rdg_spray_set_state(spray, sent->flow, RDG_FLOW_UP);
    if (sent->flow == 0) {
        spray->home = 0;
    } else {
        spray->vain_probes = 0;
    }
}

/* A whole burst has arrived. The packets that have overtaken it tell how much
 * longer its queue was than the others. Unlike a measured delay, their number
 * does not change when a host is slow to take in or to answer. */
static void rdg_spray_judge(rdg_spray_t *spray, const rdg_flight_t *flight,
                            const rdg_sent_t *sent, rdg_time_t lag,
                            rdg_time_t now)
{
    const uint64_t end    = sent->number + sent->count;
    const uint64_t passed = flight->acked_end - ucs_min(flight->acked_end, end);
    const float lateness  = RDG_SPRAY_GAIN * (float)passed /
                           (float)flight->in_flight;
    rdg_flow_t *flow = &spray->flows[sent->flow];

    spray->lag = ucs_max(spray->lag - (spray->lag / RDG_SPRAY_LAG_MEMORY), lag);
    flow->rest_until = now + (RDG_SPRAY_REST * lag);
    spray->blame += ucs_min(flow->marked ? (2 * lateness) : lateness, 1.0f);
    flow->marked = false;
    if (spray->blame >= 1) {
        spray->blame -= 1;
    } else {
        rdg_spray_give_ticket(spray, sent->flow);
    }
}

/* The packets of data in @a sent up to @a end have arrived. A queue that all
 * flows share lets none overtake another. So marks on packets that were
 * overtaken are a reason to change the flow, and not to slow down. */
static void rdg_spray_on_data(rdg_spray_t *spray, const rdg_flight_t *flight,
                              const rdg_sent_t *sent, uint64_t end,
                              rdg_time_t now)
{
    const rdg_time_t lag = spray->newest_sent -
                           ucs_min(spray->newest_sent, sent->time);
    const unsigned marks = ucs_min((uint64_t)spray->marks, end - sent->number);

    spray->marks -= marks;
    spray->flows[sent->flow].marked |= (marks > 0);
    if (lag > 0) {
        spray->counters[RDG_COUNTER_TX_MARKS] += marks;
    } else {
        spray->shared_marks += marks;
    }

    if (end == sent->number + sent->count) {
        rdg_spray_judge(spray, flight, sent, lag, now);
    }
}

void rdg_spray_on_ack(rdg_spray_t *spray, const rdg_flight_t *flight,
                      uint64_t ack, const rdg_wire_range_t *ranges,
                      unsigned num_ranges, rdg_time_t now)
{
    const ucs_list_link_t *link = flight->sent.next;
    uint64_t start = 0, end = ack, sent_end;
    const rdg_sent_t *sent;
    unsigned i = 0;

    while (link != &flight->sent) {
        sent     = ucs_container_of(link, rdg_sent_t, link);
        sent_end = sent->number + sent->count;
        if ((sent->number < end) && (sent_end > start)) {
            rdg_spray_on_delivery(spray, sent, ucs_min(sent_end, end));
            if (rdg_sent_is_data(sent)) {
                rdg_spray_on_data(spray, flight, sent, ucs_min(sent_end, end),
                                  now);
            }
        }

        if (sent_end <= end) {
            link = link->next;
        } else if (i < num_ranges) {
            start = ack + le16toh(ranges[i].start);
            end   = ack + le16toh(ranges[i++].end);
        } else {
            break;
        }
    }

    spray->shared_marks += spray->marks;
    spray->marks = 0;
}

static rdg_time_t
rdg_spray_pause(rdg_time_t srtt, unsigned failures, rdg_time_t limit)
{
    return ucs_min(RDG_SPRAY_FIRST_PAUSE * srtt << ucs_min(2 * failures, 24u),
                   limit);
}

/* Other flows are likely to cross the same dead link. Those that have delivered
 * nothing since @a number show that with a probe, and not with data. */
static void rdg_spray_suspect_others(rdg_spray_t *spray, uint64_t number)
{
    unsigned flow;

    for (flow = 0; flow < spray->num_flows; ++flow) {
        if ((spray->flows[flow].state == RDG_FLOW_UP) &&
            (spray->flows[flow].acked_end <= number)) {
            rdg_spray_set_state(spray, flow, RDG_FLOW_SUSPECT);
        }
    }
}

static void rdg_spray_on_probe_lost(rdg_spray_t *spray, const rdg_sent_t *sent,
                                    rdg_time_t srtt, rdg_time_t now)
{
    rdg_flow_t *flow = &spray->flows[sent->flow];

    if ((flow->state == RDG_FLOW_UP) || (flow->state == RDG_FLOW_SUSPECT)) {
        flow->failed = true;
        ++spray->counters[RDG_COUNTER_PATHS_FAILED];
        if (flow->lost > 0) {
            rdg_spray_suspect_others(spray, flow->acked_end);
        }
    }

    rdg_spray_set_state(spray, sent->flow, RDG_FLOW_DOWN);
    flow->rest_until = now + rdg_spray_pause(srtt, flow->failures,
                                             RDG_SPRAY_MAX_PAUSE);
    flow->failures += (flow->failures < UINT8_MAX);
    if (sent->flow == spray->home) {
        spray->home = spray->newest;
    }

    if (spray->up == RDG_SPRAY_MAIN) {
        spray->vain_probes += (spray->vain_probes < UINT8_MAX);
        if (spray->vain_probes >= RDG_SPRAY_VAIN_PROBES) {
            spray->next_probe = now + rdg_spray_pause(srtt, spray->vain_probes,
                                                      RDG_SPRAY_MAX_VAIN_PAUSE);
        }
    }
}

unsigned rdg_spray_on_lost(rdg_spray_t *spray, const rdg_sent_t *sent,
                           rdg_time_t srtt, rdg_time_t now)
{
    rdg_flow_t *flow  = &spray->flows[sent->flow];
    const bool passed = rdg_spray_flow_has_passed(spray, sent);
    unsigned lost;

    if (rdg_sent_is_data(sent)) {
        if (!passed) {
            flow->lost += sent->count;
            if (flow->state == RDG_FLOW_UP) {
                rdg_spray_set_state(spray, sent->flow, RDG_FLOW_SUSPECT);
            }
        }
        return 0;
    }

    spray->probing &= ~UCS_BIT(sent->flow);
    if (passed || sent->mtu_probe) {
        spray->next_probe = 0;
        return 0;
    }

    rdg_spray_on_probe_lost(spray, sent, srtt, now);
    lost       = flow->lost;
    flow->lost = 0;
    return lost;
}

unsigned rdg_spray_count(const rdg_spray_t *spray, rdg_flow_state_t state)
{
    unsigned flow, count = 0;

    for (flow = 0; flow < spray->num_flows; ++flow) {
        count += (spray->flows[flow].state == state);
    }
    return count;
}
