/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* What can be learnt about an engine without changing it. */

#include "engine.h"


const uint64_t *rdg_engine_counters(const rdg_engine_t *engine)
{
    return engine->counters;
}

size_t rdg_engine_memory(const rdg_engine_t *engine)
{
    return engine->pool.used;
}

unsigned rdg_engine_num_peers(const rdg_engine_t *engine)
{
    return engine->table.count;
}

rdg_ep_t *rdg_engine_any_ep(const rdg_engine_t *engine, unsigned *cursor)
{
    const rdg_conn_t *conn;

    for (; *cursor < engine->table.size; ++*cursor) {
        conn = rdg_table_slot(&engine->table, *cursor);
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

    if ((conn != NULL) && (conn->work != NULL) &&
        (conn->state != RDG_CONN_DEAD)) {
        for (type = 0; type < RDG_NUM_STREAMS; ++type) {
            bytes += conn->work->tx[type].end - conn->work->tx[type].acked;
        }
    }
    return bytes;
}

uint64_t rdg_engine_unacked(const rdg_engine_t *engine)
{
    uint64_t bytes = 0;
    unsigned i;

    for (i = 0; i < engine->table.size; ++i) {
        bytes += rdg_inspect_unacked(rdg_table_slot(&engine->table, i));
    }
    return bytes;
}

static rdg_wait_t rdg_inspect_wait(const rdg_conn_t *conn, rdg_time_t *since_p)
{
    const rdg_work_t *work = conn->work;

    if ((work == NULL) || (conn->state == RDG_CONN_DEAD)) {
        return RDG_WAIT_NONE;
    }

    *since_p = work->flight.waiting_since;
    if ((conn->state != RDG_CONN_ESTABLISHED) && (*since_p != 0)) {
        return RDG_WAIT_HANDSHAKE;
    }

    if (work->credit_stalled || work->flight.peer_busy) {
        *since_p = work->flight.took_data;
        return RDG_WAIT_CREDIT;
    }

    if (rdg_flight_has_data(&work->flight) || (work->flight.num_probes > 0)) {
        return RDG_WAIT_ACK;
    }

    if ((conn->state == RDG_CONN_ESTABLISHED) &&
        rdg_rx_can_drain(&work->rx[RDG_TYPE_AM])) {
        *since_p = work->inbox_since;
        return RDG_WAIT_APPLICATION;
    }
    return RDG_WAIT_NONE;
}

bool rdg_engine_next_peer(const rdg_engine_t *engine, unsigned *cursor,
                          rdg_peer_info_t *info)
{
    const rdg_conn_t *conn = NULL;
    rdg_time_t since       = 0;

    while ((conn == NULL) && (*cursor < engine->table.size)) {
        conn = rdg_table_slot(&engine->table, (*cursor)++);
    }

    if (conn == NULL) {
        return false;
    }

    info->peer        = &conn->peer;
    info->counters    = &conn->counters;
    info->wait        = rdg_inspect_wait(conn, &since);
    info->waited      = ((info->wait == RDG_WAIT_NONE) || (since == 0)) ?
                                0 :
                                (engine->now - since);
    info->rtt         = conn->rtt.smoothed;
    info->window      = rdg_conn_window(conn);
    info->packet_size = conn->pmtu.size;
    info->num_eps     = ucs_list_length((ucs_list_link_t *)&conn->eps);
    info->established = (conn->state == RDG_CONN_ESTABLISHED);
    info->dead        = (conn->state == RDG_CONN_DEAD);
    return true;
}
