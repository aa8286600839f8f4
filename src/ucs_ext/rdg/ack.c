/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "engine.h"


static void rdg_ack_remove_range(rdg_ack_t *ack, unsigned index)
{
    --ack->num_ranges;
    memmove(&ack->ranges[index], &ack->ranges[index + 1],
            (ack->num_ranges - index) * sizeof(*ack->ranges));
}

static void rdg_ack_absorb(rdg_conn_t *conn)
{
    rdg_ack_t *ack = &conn->work->ack;

    while ((ack->num_ranges > 0) && (ack->ranges[0].start <= conn->rx_number)) {
        conn->rx_number = ucs_max(conn->rx_number, ack->ranges[0].end);
        rdg_ack_remove_range(ack, 0);
    }
}

void rdg_ack_raise_floor(rdg_conn_t *conn, uint64_t floor)
{
    conn->work->ack.skipped = (rdg_range_t){conn->rx_number, floor};
    conn->rx_number         = floor;
    conn->forgot_ranges     = false;
    rdg_ack_absorb(conn);
}

bool rdg_ack_has(const rdg_conn_t *conn, uint64_t number)
{
    const rdg_ack_t *ack = &conn->work->ack;
    unsigned i;

    for (i = ack->num_ranges; i > 0; --i) {
        if (number >= ack->ranges[i - 1].start) {
            return number < ack->ranges[i - 1].end;
        }
    }
    return number < conn->rx_number;
}

/* With no room for another range the number is forgotten. That is safe: the
 * peer resends, and the stream knows the bytes for duplicates. */
static UCS_F_NOINLINE void rdg_ack_insert(rdg_ack_t *ack, uint64_t number)
{
    rdg_range_t *ranges = ack->ranges;
    unsigned i          = ack->num_ranges;

    while ((i > 0) && (ranges[i - 1].start > number)) {
        --i;
    }

    if ((i > 0) && (ranges[i - 1].end == number)) {
        ++ranges[i - 1].end;
        if ((i < ack->num_ranges) && (ranges[i].start == number + 1)) {
            ranges[i - 1].end = ranges[i].end;
            rdg_ack_remove_range(ack, i);
        }
    } else if ((i < ack->num_ranges) && (ranges[i].start == number + 1)) {
        --ranges[i].start;
    } else if (ack->num_ranges < RDG_MAX_SACK_RANGES) {
        memmove(&ranges[i + 1], &ranges[i],
                (ack->num_ranges - i) * sizeof(*ranges));
        ranges[i] = (rdg_range_t){number, number + 1};
        ++ack->num_ranges;
    }
}

bool rdg_ack_record(rdg_conn_t *conn, uint64_t number)
{
    rdg_ack_t *ack    = &conn->work->ack;
    const bool newest = (ack->num_ranges == 0) ||
                        (number >= ack->ranges[ack->num_ranges - 1].end);

    if (ucs_likely(number == conn->rx_number)) {
        ++conn->rx_number;
        if (ucs_unlikely(ack->num_ranges > 0)) {
            rdg_ack_absorb(conn);
        }
    } else {
        rdg_ack_insert(ack, number);
    }

    if (newest) {
        ack->newest = conn->engine->now;
    }
    return newest;
}

void rdg_ack_cancel(rdg_ack_t *ack)
{
    if (ack->need != RDG_ACK_NONE) {
        ucs_list_del(&ack->link);
        ack->need = RDG_ACK_NONE;
    }
}

void rdg_ack_request(rdg_conn_t *conn, rdg_ack_need_t need)
{
    rdg_engine_t *engine = conn->engine;
    rdg_ack_t *ack       = &conn->work->ack;

    /* A delayed one moves to the back, which keeps its list in order of time.
     */
    if (ack->need <= RDG_ACK_LAZY) {
        rdg_ack_cancel(ack);
        ucs_list_add_tail((need == RDG_ACK_LAZY)    ? &engine->lazy_acks :
                          (need == RDG_ACK_PATIENT) ? &engine->patient_acks :
                                                      &engine->acks,
                          &ack->link);
    }
    ack->need = ucs_max(ack->need, need);
}

static rdg_work_t *rdg_ack_first(const ucs_list_link_t *list)
{
    return ucs_list_head(list, rdg_work_t, ack.link);
}

static rdg_time_t
rdg_ack_first_due(const ucs_list_link_t *list, rdg_time_t delay)
{
    return rdg_list_is_empty(list) ? RDG_NEVER :
                                     (rdg_ack_first(list)->last_heard + delay);
}

rdg_time_t rdg_ack_deadline(const rdg_engine_t *engine)
{
    const rdg_time_t lazy    = rdg_ack_first_due(&engine->lazy_acks,
                                                 RDG_ACK_DELAY);
    const rdg_time_t patient = rdg_ack_first_due(&engine->patient_acks,
                                                 RDG_ACK_PATIENCE);

    return ucs_min(lazy, patient);
}

/* In the background, no reply will come for them to ride on. */
static void rdg_ack_send_delayed(rdg_engine_t *engine,
                                 const ucs_list_link_t *list, rdg_time_t delay)
{
    while (!rdg_list_is_empty(list) &&
           ((engine->round != RDG_ROUND_FOREGROUND) ||
            (rdg_ack_first_due(list, delay) <= engine->now))) {
        if (!rdg_output_control(rdg_ack_first(list)->conn, RDG_TYPE_ACK)) {
            return;
        }
    }
}

void rdg_ack_send_due(rdg_engine_t *engine)
{
    const bool foreground = (engine->round == RDG_ROUND_FOREGROUND);
    rdg_work_t *work, *next;

    ucs_list_for_each_safe(work, next, &engine->acks, ack.link) {
        if (foreground && (work->ack.need == RDG_ACK_SOON)) {
            work->ack.need = RDG_ACK_URGENT;
        } else if (!rdg_output_control(work->conn, RDG_TYPE_ACK)) {
            return;
        }
    }

    rdg_ack_send_delayed(engine, &engine->lazy_acks, RDG_ACK_DELAY);
    rdg_ack_send_delayed(engine, &engine->patient_acks, RDG_ACK_PATIENCE);
}
