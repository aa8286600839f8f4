/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* What can be learnt about an engine without changing it. */

#include <ucs_ext/rdg/conn/failover.h>
#include <ucs_ext/rdg/conn/migration.h>
#include <ucs_ext/rdg/ops/state.h>

/* With so many probes unanswered, the peer's last word on credit is stale. */
#define RDG_INSPECT_SILENT_PROBES 3


#define RDG_COUNTER_NAME(_id, _name) #_name,

const char *const rdg_counter_names[RDG_COUNTER_LAST] = {
        RDG_FOREACH_COUNTER(RDG_COUNTER_NAME)};


const uint64_t *rdg_engine_counters(const rdg_engine_t *engine)
{
    return engine->super.counters;
}

size_t rdg_engine_memory(const rdg_engine_t *engine)
{
    return engine->super.pool.used;
}

unsigned rdg_engine_num_peers(const rdg_engine_t *engine)
{
    return engine->super.table.count;
}

bool rdg_engine_knows(const rdg_engine_t *engine, uint64_t token)
{
    return rdg_conn_by_token(&engine->super, token, NULL) != NULL;
}

rdg_ep_t *rdg_engine_any_ep(const rdg_engine_t *engine, unsigned *cursor)
{
    const rdg_conn_t *conn;

    for (; *cursor < engine->super.table.size; ++*cursor) {
        conn = rdg_conn_in_slot(&engine->super, *cursor);
        if ((conn != NULL) && !rdg_list_is_empty(&conn->eps)) {
            return ucs_list_head(&conn->eps, rdg_ep_t, conn_link);
        }
    }
    return NULL;
}

static uint64_t rdg_inspect_unacked(const rdg_conn_t *conn)
{
    uint64_t bytes = 0;
    unsigned type;

    if ((conn != NULL) && (conn->active != NULL) &&
        (conn->state != RDG_CONN_DEAD)) {
        for (type = 0; type < RDG_NUM_STREAMS; ++type) {
            bytes += conn->active->tx[type].end - conn->active->tx[type].acked;
        }
    }
    return bytes;
}

uint64_t rdg_engine_unacked(const rdg_engine_t *engine)
{
    uint64_t bytes = 0;
    unsigned i;

    for (i = 0; i < engine->super.table.size; ++i) {
        bytes += rdg_inspect_unacked(rdg_conn_in_slot(&engine->super, i));
    }
    return bytes;
}

static rdg_time_t rdg_inspect_age(const rdg_conn_t *conn, rdg_time_t since)
{
    return (since == 0) ? 0 : (conn->context->now - since);
}

/* A wait for the peer takes precedence. Unread messages are reported beside it.
 */
static void rdg_inspect_wait(const rdg_conn_t *conn, rdg_peer_info_t *info)
{
    const rdg_active_t *active    = conn->active;
    const rdg_active_path_t *path = &active->path;
    const bool unanswered         = rdg_flight_has_data(&path->flight) ||
                            (path->pto.num_probes > 0);
    const bool unread = info->established &&
                        rdg_rx_is_readable(&active->rx[RDG_TYPE_AM]);

    info->oldest_unacked = rdg_inspect_age(conn, path->pto.waiting_since);
    info->unread = unread ? rdg_inspect_age(conn, active->delivery.since) : 0;
    if (!info->established && (path->pto.waiting_since != 0)) {
        info->wait   = RDG_WAIT_HANDSHAKE;
        info->waited = info->oldest_unacked;
    } else if ((active->send.credit_stalled || path->peer_busy) &&
               (path->pto.num_probes < RDG_INSPECT_SILENT_PROBES)) {
        info->wait   = RDG_WAIT_CREDIT;
        info->waited = rdg_inspect_age(
                conn, ucs_max(active->data_acked, active->activated));
    } else if (unanswered) {
        info->wait   = RDG_WAIT_ACK;
        info->waited = info->oldest_unacked;
    } else if (unread) {
        info->wait   = RDG_WAIT_APPLICATION;
        info->waited = info->unread;
    }
}

/* In packets. An idle connection has no active state to keep it in. */
static unsigned rdg_inspect_window(const rdg_conn_t *conn)
{
    const unsigned size = conn->path.pmtu.size;
    rdg_cc_t cc;

    if (conn->active != NULL) {
        return rdg_conn_window(conn);
    }

    conn->context->controller->start(&cc, &conn->path.congestion.cc, size,
                                     conn->context->port.max_burst);
    return ucs_min(cc.limits.in_flight / size, (unsigned)conn->peer_window);
}

static uint64_t rdg_inspect_rate(const rdg_conn_t *conn)
{
    return (conn->active == NULL) ?
                   0 :
                   (uint64_t)((double)conn->active->path.congestion.cc.limits
                                      .rate *
                              RDG_SEC);
}

static void rdg_inspect_paths(const rdg_conn_t *conn, rdg_peer_info_t *info)
{
    const rdg_spray_t *spray = (conn->active == NULL) ?
                                       NULL :
                                       conn->active->path.spray;

    if (spray == NULL) {
        info->num_paths  = 1;
        info->paths_down = (conn->path.spray.home != 0);
    } else {
        info->num_paths  = rdg_spray_count(spray, RDG_FLOW_UP);
        info->paths_down = rdg_spray_count(spray, RDG_FLOW_DOWN);
    }
}

static void rdg_inspect_devices(const rdg_conn_t *conn, rdg_peer_info_t *info)
{
    if (conn->devices != NULL) {
        info->device       = conn->path.peer.device;
        info->failed_over  = rdg_failover_is_away(conn);
        info->num_locators = conn->devices->num_locators;
    }
}

bool rdg_engine_next_peer(const rdg_engine_t *engine, unsigned *cursor,
                          rdg_peer_info_t *info)
{
    const rdg_conn_t *conn = NULL;

    while ((conn == NULL) && (*cursor < engine->super.table.size)) {
        conn = rdg_conn_in_slot(&engine->super, (*cursor)++);
    }

    if (conn == NULL) {
        return false;
    }

    *info = (rdg_peer_info_t){
            .peer        = &conn->path.peer,
            .counters    = &conn->counters,
            .wait        = RDG_WAIT_NONE,
            .unacked     = rdg_inspect_unacked(conn),
            .rtt         = conn->path.rtt.smoothed,
            .window      = rdg_inspect_window(conn),
            .packet_size = conn->path.pmtu.size +
                           conn->context->port.trailer_size,
            .num_eps     = ucs_list_length((ucs_list_link_t *)&conn->eps),
            .rate        = rdg_inspect_rate(conn),
            .features    = conn->features,
            .fault       = conn->fault,
            .translated  = rdg_migration_is_translated(conn),
            .established = (conn->state == RDG_CONN_ESTABLISHED),
            .dead        = (conn->state == RDG_CONN_DEAD)};
    rdg_inspect_paths(conn, info);
    rdg_inspect_devices(conn, info);
    if ((conn->active != NULL) && !info->dead) {
        rdg_inspect_wait(conn, info);
    }
    return true;
}
