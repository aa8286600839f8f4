/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "rx_window.h"

#include <ucs_ext/rdg/wire/wire.h>

/* A sender that joins a standing queue takes it for the length of the path. So
 * a crowd that lasts is asked to drain the queue, soon and then ever more
 * rarely. These are the periods from one drain to the next. */
#define RDG_RX_WINDOW_FIRST_DRAIN 2u
#define RDG_RX_WINDOW_DRAIN_EVERY 64u
#define RDG_RX_WINDOW_DRAIN_CROWD 4

/* For each packet that the buffer drops, so many must arrive before the
 * capacity grows again. That bounds the share which is lost when the receiver
 * pauses. */
#define RDG_RX_WINDOW_DROP_PENALTY 40


static void rdg_rx_window_divide(rdg_rx_window_t *window)
{
    const unsigned senders = ucs_max(window->senders, window->earlier);

    window->share = ucs_max(window->capacity / ucs_max(senders, 1u), 1u);
}

void rdg_rx_window_init(rdg_rx_window_t *window, unsigned capacity)
{
    memset(window, 0, sizeof(*window));
    window->nominal  = ucs_max(capacity, 1u);
    window->capacity = window->nominal;
    window->period   = 2; /* So that a new sender was not in the one before */
    window->drain_interval = RDG_RX_WINDOW_FIRST_DRAIN;
    rdg_rx_window_divide(window);
}

static void rdg_rx_window_begin_drain(rdg_rx_window_t *window)
{
    window->crowd.drain    = true;
    window->crowd_periods  = 0;
    window->drain_interval = ucs_min(2 * window->drain_interval,
                                     RDG_RX_WINDOW_DRAIN_EVERY);
}

static void rdg_rx_window_measure_crowd(rdg_rx_window_t *window, rdg_time_t now)
{
    const float rate = (float)window->crowd_bytes /
                       (float)(now - window->period_start);
    rdg_cc_crowd_t *crowd = &window->crowd;

    if ((window->crowd_size < 2) || (rate == 0)) {
        *crowd                 = (rdg_cc_crowd_t){0};
        window->crowd_periods  = 0;
        window->drain_interval = RDG_RX_WINDOW_FIRST_DRAIN;
        /* The next crowd may come over a slower path. */
        window->best_rate = (window->best_rate > 1e-6f) ?
                                    (window->best_rate / 2) :
                                    0;
        return;
    }

    if (!crowd->drain) {
        window->best_rate *= 0.999f;
        window->best_rate = (rate > window->best_rate) ? rate :
                                                         window->best_rate;
        crowd->mean_rate  = rate / (float)window->crowd_size;
        crowd->squeezed   = (3 * rate < window->best_rate);
    }

    crowd->drain = false;
    if ((++window->crowd_periods >= window->drain_interval) &&
        (window->crowd_size >= RDG_RX_WINDOW_DRAIN_CROWD)) {
        rdg_rx_window_begin_drain(window);
    }
}

void rdg_rx_window_join_drain(rdg_rx_window_t *window, rdg_time_t now)
{
    if ((window->crowd.mean_rate == 0) ||
        (2 * window->crowd_periods < window->drain_interval)) {
        return;
    }

    /* The period begins again, so that every sender hears of the drain. */
    rdg_rx_window_begin_drain(window);
    window->period_start   = now;
    window->period_packets = window->packets + (4 * window->earlier);
}

static void rdg_rx_window_next_period(rdg_rx_window_t *window, rdg_time_t now)
{
    if (now > window->last_heard + (4 * RDG_RX_WINDOW_PERIOD)) {
        /* The next senders may be nearer, and have less on the wire. */
        window->capacity   = ucs_min(window->capacity, window->nominal);
        window->senders    = 0;
        window->crowd_size = 0;
        ++window->period;
    } else if (window->packets < window->period_packets) {
        return;
    }

    rdg_rx_window_measure_crowd(window, now);
    ++window->period;
    window->period_start   = now;
    window->period_packets = window->packets + (4 * window->senders);
    window->earlier        = window->senders;
    window->senders        = 0;
    window->crowd_size     = 0;
    window->crowd_bytes    = 0;
}

void rdg_rx_window_count(rdg_rx_window_t *window, rdg_rx_sender_t *sender,
                         rdg_time_t now)
{
    if (now >= window->period_start + RDG_RX_WINDOW_PERIOD) {
        rdg_rx_window_next_period(window, now);
    }

    if (sender->period == window->period) {
        return;
    }

    sender->in_crowd = sender->unbroken &&
                       (sender->period + 4 >= window->period);
    sender->unbroken = true;
    sender->period   = window->period;
    sender->bytes    = 0;
    window->crowd_size += sender->in_crowd;
    ++window->senders;
    rdg_rx_window_divide(window);
}

void rdg_rx_window_on_pause(rdg_rx_window_t *window, rdg_rx_sender_t *sender)
{
    if (sender->in_crowd && (sender->period == window->period)) {
        window->crowd_bytes -= sender->bytes;
        --window->crowd_size;
    }

    sender->in_crowd = false;
    sender->unbroken = false;
}

static void rdg_rx_window_shrink(rdg_rx_window_t *window, unsigned packets)
{
    const unsigned least = ucs_max(window->capacity / 2,
                                   ucs_div_round_up(window->nominal, 8));

    if (window->packets >= window->next_cut) {
        window->next_cut = window->packets + (window->capacity / 2);
        window->capacity -= ucs_min(packets, window->capacity - least);
    }
}

void rdg_rx_window_on_buffer(rdg_rx_window_t *window, float fill,
                             unsigned dropped)
{
    const uint64_t arrived = window->packets - window->reported_packets;

    if (dropped > 0) {
        /* Drops beyond what we allowed are from senders that we do not steer.
         */
        dropped = ucs_min(dropped, window->capacity);
        ++window->overflows;
        window->next_growth = window->packets +
                              ((uint64_t)RDG_RX_WINDOW_DROP_PENALTY * dropped);
        rdg_rx_window_shrink(window, ucs_max(dropped, window->capacity / 16));
    } else if ((fill < 0.375f) && window->limiting &&
               (window->packets >= window->next_growth) &&
               (window->share < RDG_MAX_WINDOW)) {
        window->capacity += ucs_div_round_up(
                ucs_min(arrived, (uint64_t)window->capacity), 8);
    }

    window->reported_packets = window->packets;
    window->limiting         = false;
    rdg_rx_window_divide(window);
}
