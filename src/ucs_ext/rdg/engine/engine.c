/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* The engine's life, and the order of the work in a round. */

#include "lifecycle.h"
#include "scheduler.h"
#include "timer.h"

#include <ucs_ext/rdg/conn/ack_policy.h>
#include <ucs_ext/rdg/conn/failure.h>
#include <ucs_ext/rdg/ops/ep.h>
#include <ucs_ext/rdg/ops/flush.h>
#include <ucs_ext/rdg/ops/op.h>
#include <ucs_ext/rdg/ops/release.h>

#include <ucs/debug/memtrack_int.h>

/* Messages in one round: progress must come back to its caller. A packet that
 * has been begun is finished all the same. */
#define RDG_ENGINE_MAX_DELIVERIES 64

/* How long a shutdown waits for room in the back end: in all, and for one peer
 */
#define RDG_ENGINE_GOODBYE_TIME  (200 * RDG_MSEC)
#define RDG_ENGINE_GOODBYE_TRIES 10000


ucs_status_t rdg_engine_create(const rdg_config_t *config, rdg_time_t now,
                               rdg_engine_t **engine_p)
{
    const bool has_key = (config->cipher != NULL);
    rdg_engine_t *engine;

    if ((config->max_packet <
         RDG_MIN_PACKET + (has_key ? RDG_SIGNED_OVERHEAD : 0)) ||
        (config->key_lifetime_log > RDG_CIPHER_MAX_LIFETIME_LOG) ||
        (config->timeout == 0)) {
        return UCS_ERR_INVALID_PARAM;
    }

    engine = ucs_calloc(1, sizeof(*engine) + (has_key ? RDG_PLAIN_SIZE : 0),
                        "rdg_engine");
    if (engine == NULL) {
        return UCS_ERR_NO_MEMORY;
    }

    rdg_context_init(&engine->super, config, now);
    engine->super.plain = has_key ? (uint8_t *)(engine + 1) : NULL;
    engine->callbacks   = *config->callbacks;
    ucs_list_head_init(&engine->busy_eps);
    ucs_list_head_init(&engine->failing_eps);
    ucs_queue_head_init(&engine->finished);
    rdg_regions_attach(config->regions, &engine->references, config->try_drain,
                       config->arg);

    *engine_p = engine;
    return UCS_OK;
}

/* A peer that misses the reset takes us for dead, so this waits for a back end
 * that is full, until *deadline_p. Each kick tells the time. The count is for a
 * back end that does not, and once that has run out nobody else waits. */
static void rdg_engine_say_goodbye(rdg_conn_t *conn, rdg_time_t *deadline_p)
{
    unsigned tries = RDG_ENGINE_GOODBYE_TRIES;

    while (!rdg_conn_say_goodbye(conn) && (conn->context->now < *deadline_p)) {
        rdg_port_kick(&conn->context->port);
        if (--tries == 0) {
            *deadline_p = 0;
        }
    }
}

void rdg_engine_shutdown(rdg_engine_t *engine)
{
    rdg_context_t *context = &engine->super;
    rdg_time_t deadline    = context->now + RDG_ENGINE_GOODBYE_TIME;
    rdg_conn_t *conn;
    unsigned i, copy;

    /* The reset carries our last ack, and nothing will resend it. */
    for (copy = 0; copy < 2; ++copy) {
        for (i = 0; i < context->table.size; ++i) {
            conn = rdg_conn_in_slot(context, i);
            if ((conn != NULL) && (conn->state != RDG_CONN_DEAD) &&
                rdg_conn_was_used(conn)) {
                rdg_engine_say_goodbye(conn, &deadline);
            }
        }
        rdg_port_kick(&context->port);
    }
}

void rdg_engine_destroy(rdg_engine_t *engine)
{
    rdg_context_t *context = &engine->super;
    rdg_conn_t *conn;
    unsigned i;

    for (i = 0; i < context->table.size; ++i) {
        conn = rdg_conn_in_slot(context, i);
        if (conn != NULL) {
            rdg_lifecycle_destroy(conn);
        }
    }

    rdg_regions_detach(context->config.regions, &engine->references);
    rdg_context_cleanup(context);
    ucs_free(engine);
}

void rdg_engine_set_time(rdg_engine_t *engine, rdg_time_t now)
{
    rdg_context_set_time(&engine->super, now);
}

static UCS_F_ALWAYS_INLINE bool
rdg_engine_has_callbacks(const rdg_engine_t *engine)
{
    return !rdg_list_is_empty(&engine->super.deliveries) ||
           !rdg_queue_is_empty(&engine->finished) ||
           !rdg_list_is_empty(&engine->failing_eps) ||
           (engine->super.mtu_report.found != 0);
}

static UCS_F_NOINLINE void rdg_engine_call_back(rdg_engine_t *engine)
{
    rdg_mtu_report_t *report = &engine->super.mtu_report;
    const unsigned found     = report->found;
    void *arg                = engine->super.config.arg;
    rdg_ep_t *ep;

    rdg_scheduler_deliver(&engine->super);
    if (engine->callbacks.failing != NULL) {
        ucs_list_for_each(ep, &engine->failing_eps, engine_link) {
            engine->callbacks.failing(arg, ep, ep->fault);
        }
    }

    /* The application gets to act on these before bulk data goes on. */
    if (!rdg_queue_is_empty(&engine->finished) ||
        !rdg_list_is_empty(&engine->failing_eps)) {
        engine->super.num_deliverable = 0;
    }

    rdg_op_complete_all(engine);
    rdg_ep_report_failures(engine);
    if (found != 0) {
        report->found = 0;
        engine->callbacks.mtu_reduced(arg, &report->peer, report->expected,
                                      found);
    }
}

void rdg_engine_set_crowding(rdg_engine_t *engine, unsigned crowding)
{
    engine->super.patience = rdg_core_wait(crowding);
}

void rdg_engine_begin(rdg_engine_t *engine, rdg_round_t round, rdg_time_t now)
{
    rdg_context_t *context = &engine->super;

    rdg_context_set_time(context, now);
    context->round           = round;
    context->num_events      = 0;
    context->bulk_received   = 0;
    context->bulk_sent       = 0;
    context->num_deliverable = (round == RDG_ROUND_FOREGROUND) ?
                                       RDG_ENGINE_MAX_DELIVERIES :
                                       0;
    context->pool.in_signal  = (round == RDG_ROUND_SIGNAL);
    rdg_release_catch_up(engine);
    if (round != RDG_ROUND_FOREGROUND) {
        return;
    }

    ++context->num_rounds;
    if (ucs_unlikely(context->pool.deferred != NULL)) {
        rdg_pool_collect(&context->pool);
    }

    /* Held batches are sent first, because they have waited for this round.
     * Held messages are delivered next; otherwise each message that arrives now
     * would have to be copied and queued behind them. */
    if (!rdg_list_is_empty(&context->senders)) {
        rdg_scheduler_send(context);
    }
    if (ucs_unlikely(!rdg_list_is_empty(&context->deliveries))) {
        rdg_scheduler_deliver(context);
    }
}

unsigned rdg_engine_end(rdg_engine_t *engine)
{
    rdg_context_t *context = &engine->super;
    const bool foreground  = (context->round == RDG_ROUND_FOREGROUND);

    if (foreground && rdg_engine_has_callbacks(engine)) {
        rdg_engine_call_back(engine);
    }

    if (!rdg_list_is_empty(&context->senders)) {
        rdg_scheduler_send(context);
    }

    if (rdg_timer_heap_deadline(&context->timers) <= context->now) {
        rdg_release_catch_up(engine);
        rdg_timer_run(context);
        rdg_scheduler_send(context);
    }

    if (!rdg_list_is_empty(&context->acks.immediate) ||
        !rdg_list_is_empty(&context->acks.short_delay) ||
        !rdg_list_is_empty(&context->acks.long_delay)) {
        rdg_scheduler_ack(context);
    }

    rdg_port_kick(&context->port);
    context->pool.in_signal = false;
    if (foreground) {
        /* A caller that is told of nothing goes to sleep, though the ack or the
         * put that it polls for may have come since it last looked. */
        context->num_events = ucs_max(context->num_events,
                                      (unsigned)(context->events != 0));
        context->events     = 0;
    }
    return context->num_events;
}

static bool rdg_engine_is_due(const rdg_engine_t *engine)
{
    return !rdg_list_is_empty(&engine->super.senders) ||
           !rdg_list_is_empty(&engine->super.acks.immediate);
}

bool rdg_engine_is_holding(const rdg_engine_t *engine)
{
    return rdg_engine_is_due(engine) ||
           (engine->super.paced_until >= engine->super.now);
}

rdg_time_t rdg_engine_deadline(const rdg_engine_t *engine)
{
    const rdg_time_t ack   = rdg_ack_deadline(&engine->super);
    const rdg_time_t timer = rdg_timer_heap_deadline(&engine->super.timers);

    return rdg_engine_is_due(engine) ? engine->super.now : ucs_min(ack, timer);
}

static bool rdg_engine_has_delivered(const rdg_context_t *context)
{
    return (context->round == RDG_ROUND_FOREGROUND) &&
           (context->num_deliverable < RDG_ENGINE_MAX_DELIVERIES);
}

size_t rdg_engine_bulk_received(const rdg_engine_t *engine)
{
    return rdg_engine_has_delivered(&engine->super) ?
                   0 :
                   engine->super.bulk_received;
}

size_t rdg_engine_bulk_moved(const rdg_engine_t *engine)
{
    const size_t bytes = engine->super.bulk_received + engine->super.bulk_sent;

    return ((bytes == 0) || rdg_engine_has_delivered(&engine->super)) ? 0 :
                                                                        bytes;
}

unsigned rdg_engine_events(const rdg_engine_t *engine)
{
    return engine->super.events |
           (rdg_engine_has_callbacks(engine) ? RDG_EVENT_CALLBACK : 0);
}

ucs_status_t
rdg_engine_flush(rdg_engine_t *engine, void *comp, unsigned *count_p)
{
    ucs_status_t status, failing;

    rdg_release_catch_up(engine);
    *count_p = 0;
    status   = rdg_flush_list(&engine->busy_eps, comp, count_p);
    rdg_scheduler_send(&engine->super);
    rdg_port_kick(&engine->super.port);
    if (UCS_STATUS_IS_ERR(status)) {
        return status;
    }

    failing = rdg_flush_list(&engine->failing_eps, comp, count_p);
    return (failing == UCS_OK) ? status : failing;
}

void rdg_engine_fence(rdg_engine_t *engine)
{
    ++engine->fence;
}
