/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "path.h"


/* For so many packets after a loss, the path counts as lossy. */
#define RDG_PATH_LOSSY_PACKETS 1024


void rdg_path_init(rdg_path_t *path, const rdg_port_t *port,
                   const void *address)
{
    memset(path, 0, sizeof(*path));
    memcpy(path->peer.address, address, sizeof(path->peer.address));
    path->reordering = RDG_REORDERING_UNKNOWN;
    path->pmtu.max   = port->max_packet;
    path->pmtu.size  = port->max_packet;
}

void rdg_path_start_spraying(rdg_active_path_t *active, uint64_t salt)
{
    active->spray = rdg_spray_create(active->pool, active->port->num_flows,
                                     &active->path->spray, salt,
                                     active->congestion.counters);
}

void rdg_path_forget_flows(rdg_active_path_t *active)
{
    active->path->spray = (rdg_spray_memory_t){0};
    if (active->spray != NULL) {
        rdg_pool_put(active->pool, active->spray);
        active->spray = NULL;
    }
}

void rdg_path_activate(rdg_active_path_t *active, rdg_path_t *path,
                       rdg_port_t *port, rdg_pool_t *pool,
                       const rdg_cc_ops_t *controller, uint64_t *counters,
                       uint64_t next_number)
{
    rdg_congestion_t *congestion = &active->congestion;

    active->path = path;
    active->port = port;
    active->pool = pool;
    rdg_flight_init(&active->flight, next_number);

    congestion->memory      = &path->congestion;
    congestion->counters    = counters;
    congestion->packet_size = &path->pmtu.size;
    congestion->max_burst   = port->max_burst;
    congestion->controller  = controller;
    rdg_congestion_start(congestion);
    if (path->spray.home != 0) {
        rdg_path_start_spraying(active, next_number);
    }
}

void rdg_path_deactivate(rdg_active_path_t *active)
{
    const rdg_spray_memory_t memory = (active->spray != NULL) ?
                                              rdg_spray_remember(
                                                      active->spray) :
                                              active->path->spray;

    rdg_path_forget_flows(active);
    active->path->spray = memory;
    rdg_flight_purge(&active->flight, active->pool);
    rdg_congestion_stop(&active->congestion);
}

void rdg_path_restart(rdg_active_path_t *active, uint64_t next_number)
{
    const rdg_congestion_t congestion = active->congestion;
    const rdg_active_path_t old       = {
                  .path = active->path, .port = active->port, .pool = active->pool};

    rdg_path_deactivate(active);
    rdg_path_forget_flows(active);
    memset(active, 0, sizeof(*active));
    rdg_path_activate(active, old.path, old.port, old.pool,
                      congestion.controller, congestion.counters, next_number);
}

void rdg_path_move(rdg_active_path_t *active, const rdg_peer_t *peer,
                   unsigned max_packet)
{
    const rdg_congestion_t old = active->congestion;
    rdg_path_t *path           = active->path;

    while (rdg_flight_awaits_ack(&active->flight)) {
        rdg_flight_give_up(&active->flight, active->pool, RDG_LOSS_TAIL);
    }

    rdg_path_forget_flows(active);
    rdg_port_forget(active->port, &path->peer);
    rdg_path_init(path, active->port, peer->address);
    path->peer.device = peer->device;
    rdg_pmtu_limit(&path->pmtu, max_packet);

    memset(&active->loss, 0, sizeof(active->loss));
    memset(&active->search, 0, sizeof(active->search));
    rdg_pto_forget_backoff(&active->pto);
    active->congestion = (rdg_congestion_t){.memory      = old.memory,
                                            .counters    = old.counters,
                                            .packet_size = old.packet_size,
                                            .max_burst   = old.max_burst,
                                            .one_by_one  = old.one_by_one,
                                            .controller  = old.controller};
    rdg_congestion_start(&active->congestion);
}

static void
rdg_path_on_mtu_probe(rdg_active_path_t *active, bool passed, rdg_time_t now)
{
    if (rdg_pmtu_on_probe(&active->path->pmtu, &active->search, passed, now)) {
        active->mtu_reduced = true;
    }
}

/* Returns the sample less the peer's ack delay, or 0 if that leaves nothing. */
static UCS_F_ALWAYS_INLINE rdg_time_t
rdg_path_sample_rtt(rdg_active_path_t *active, const rdg_path_ack_t *ack,
                    rdg_time_t sent, rdg_time_t now)
{
    const rdg_time_t rtt   = (ack->arrival > sent) ? (ack->arrival - sent) : 1;
    const rdg_time_t delay = rdg_wire_decompress(ack->delay) *
                             RDG_ACK_DELAY_UNIT;

    /* This one includes the time that the ack has waited for us. */
    active->loss.latest_rtt = (now > sent) ? (now - sent) : 1;
    if (delay >= rtt) {
        return 0;
    }

    rdg_rtt_sample(&active->path->rtt, rtt - delay);
    return rtt - delay;
}

bool rdg_path_on_ack(rdg_active_path_t *active, const rdg_path_ack_t *ack,
                     uint64_t next_number, rdg_time_t now, rdg_acked_t *acked)
{
    rdg_path_t *path   = active->path;
    const bool engaged = active->congestion.engaged;
    const rdg_time_t oldest =
            (engaged && rdg_flight_awaits_ack(&active->flight)) ?
                    rdg_flight_first(&active->flight.sent)->time :
                    0;
    rdg_time_t rtt;

    if (ucs_unlikely(active->spray != NULL)) {
        rdg_spray_on_ack(active->spray, &active->flight, ack->next, ack->ranges,
                         ack->num_ranges, now);
    }

    if (!rdg_flight_on_ack(&active->flight, active->pool, ack->next,
                           ack->ranges, ack->num_ranges, acked)) {
        return false;
    }

    if (ucs_likely(acked->packets > 0)) {
        rdg_pmtu_on_ack(&active->search, acked->max_size);
    }
    if (ucs_unlikely(acked->mtu_probe)) {
        rdg_path_on_mtu_probe(active, true, now);
    }

    rtt = ucs_likely(acked->is_largest) ?
                  rdg_path_sample_rtt(active, ack, acked->time, now) :
                  0;
    if (ucs_unlikely(acked->overtaken != 0)) {
        rdg_loss_on_overtaken(&active->loss, &path->reordering,
                              path->rtt.smoothed, now - acked->overtaken);
    }

    if (engaged) {
        rdg_congestion_on_ack(&active->congestion, &active->flight, acked,
                              oldest, rtt, now);
    } else if (acked->is_largest) {
        rdg_congestion_on_lone_ack(&active->congestion);
    }

    if (ucs_unlikely(active->peer_busy != ack->busy)) {
        active->peer_busy = ack->busy;
        rdg_congestion_set_busy(&active->congestion, ack->busy);
    }

    if (ucs_unlikely(rdg_flight_has_gap(&active->flight))) {
        rdg_path_detect_loss(active, next_number, now);
    } else {
        rdg_loss_on_no_gap(&active->loss);
    }
    return true;
}

void rdg_path_on_report(rdg_active_path_t *active, rdg_wire_report_t report,
                        rdg_time_t arrival, rdg_time_t now)
{
    bool multipath = false;

    if (active->spray != NULL) {
        report.marks = rdg_spray_take_marks(active->spray);
        multipath    = rdg_spray_is_multipath(active->spray,
                                              active->path->rtt.smoothed);
    }
    rdg_congestion_on_report(&active->congestion, &active->flight, &report,
                             multipath, arrival, now);
}

void rdg_path_on_late(rdg_active_path_t *active, bool countable, rdg_time_t now)
{
    rdg_path_t *path = active->path;

    rdg_loss_on_late(&active->loss, &path->reordering, path->rtt.smoothed, now);
    if (countable && rdg_loss_explain_one(&active->loss)) {
        rdg_congestion_on_spurious(&active->congestion);
    }
}

/* What a dead link has lost was no sign of congestion. */
static void rdg_path_blame_flow(rdg_active_path_t *active, rdg_time_t now)
{
    unsigned lost = rdg_spray_on_lost(active->spray,
                                      rdg_flight_first(&active->flight.sent),
                                      active->path->rtt.smoothed, now);

    for (; lost > 0; --lost) {
        if (rdg_loss_explain_one(&active->loss)) {
            rdg_congestion_on_spurious(&active->congestion);
        }
    }
}

void rdg_path_give_up(rdg_active_path_t *active, rdg_loss_cause_t cause,
                      rdg_time_t now)
{
    if (active->spray != NULL) {
        rdg_path_blame_flow(active, now);
    }
    if (rdg_flight_first(&active->flight.sent)->mtu_probe) {
        rdg_path_on_mtu_probe(active, false, now);
    }
    rdg_flight_give_up(&active->flight, active->pool, cause);
}

static void rdg_path_on_lost(rdg_active_path_t *active, const rdg_sent_t *sent,
                             uint64_t next_number, rdg_time_t now)
{
    rdg_path_t *path = active->path;

    active->lossy_until = next_number + RDG_PATH_LOSSY_PACKETS;
    rdg_loss_on_lost(&active->loss, &path->reordering, path->rtt.smoothed,
                     sent);

    /* A peer that has no room drops packets, however few there are. */
    if (!active->peer_busy &&
        rdg_congestion_on_lost(&active->congestion, &active->flight, sent,
                               now)) {
        rdg_loss_start_episode(&active->loss, sent, next_number);
    }
}

/* How late the oldest packet may come. If only other flows have passed it, it
 * may just be in a longer queue than theirs. */
static rdg_reordering_t rdg_path_reordering(const rdg_active_path_t *active)
{
    const rdg_path_t *path = active->path;
    const bool elsewhere   = (active->spray != NULL) &&
                           rdg_flight_has_gap(&active->flight) &&
                           !rdg_spray_flow_has_passed(
                                   active->spray,
                                   rdg_flight_first(&active->flight.sent));

    return path->reordering +
           (elsewhere ? ucs_min(path->rtt.smoothed + (2 * active->spray->lag),
                                RDG_RTT_MAX) :
                        0);
}

void rdg_path_detect_loss(rdg_active_path_t *active, uint64_t next_number,
                          rdg_time_t now)
{
    rdg_path_t *path    = active->path;
    unsigned lost_again = 0; /* The size of the largest resend that was lost */
    rdg_loss_cause_t cause;
    const rdg_sent_t *sent;

    while (rdg_loss_detect(&active->loss, &active->flight,
                           rdg_path_reordering(active), path->rtt.smoothed, now,
                           &cause)) {
        sent = rdg_flight_first(&active->flight.sent);
        if (rdg_sent_is_data(sent)) {
            rdg_path_on_lost(active, sent, next_number, now);
            if (sent->resend && !active->peer_busy) {
                lost_again = ucs_max(lost_again, rdg_sent_packet_size(sent));
            }
        }
        rdg_path_give_up(active, cause, now);
    }

    if (ucs_unlikely(lost_again > 0)) {
        rdg_pmtu_on_loss(&path->pmtu, &active->search, lost_again,
                         active->port->safe_packet, active->port->min_packet);
        rdg_congestion_update(&active->congestion);
    }
}
