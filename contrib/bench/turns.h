/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 *
 * For programs that stay for many short turns, and sleep between them while
 * another candidate has the cores. worker.py is the driver's side of this.
 *
 * One process, the leader, reads lines "PATTERN SIZE COUNT" from stdin and
 * passes each to its followers by TCP. All run the pattern COUNT times. The
 * leader then prints the times and "done". All end when stdin does.
 */

#ifndef BENCH_TURNS_H_
#define BENCH_TURNS_H_

#include "control.h"

#include <string.h>

#define TURN_MAX_FOLLOWERS 1024
/* A process on another host is out of the driver's reach if a turn hangs. */
#define TURN_LIMIT_SECONDS 150

/* The step keeps malloc's alignment, and comes to every such place in a page.
 */
#define TURN_PAGE        4096
#define TURN_OFFSET_STEP (99 * 16)

typedef struct {
    char pattern[32];
    size_t size;
    size_t count;
} turn_order_t;

typedef struct {
    size_t size; /* Of a message. Each buffer has one for every process. */
    char *sent;
    char *received;
} turn_buffers_t;

typedef struct {
    const char *name;
    void (*step)(const turn_buffers_t *buffers);
    unsigned crossings; /* The time of a step is divided by this */
} turn_pattern_t;

typedef struct {
    const turn_pattern_t *patterns; /* The last has no name */
    void (*barrier)(void);
    bool leads;
    size_t num_processes;
    /* The leader's connections to its followers, or a follower's only one */
    int peers[TURN_MAX_FOLLOWERS];
} turn_team_t;


/* Returns false when there are no more turns. */
static inline bool
turn_await_order(const turn_team_t *team, turn_order_t *order)
{
    char size[24], count[24];
    size_t i;

    if (!team->leads) {
        return recv(team->peers[0], order, sizeof(*order), MSG_WAITALL) ==
               sizeof(*order);
    }

    if (scanf("%31s %23s %23s", order->pattern, size, count) != 3) {
        for (i = 0; i + 1 < team->num_processes; ++i) {
            close(team->peers[i]);
        }
        return false;
    }

    order->size  = parse_number(size);
    order->count = parse_number(count);
    for (i = 0; i + 1 < team->num_processes; ++i) {
        control_send(team->peers[i], order, sizeof(*order));
    }
    return true;
}

/* The next candidate may start only when all of this one are asleep. */
static inline void turn_finish(const turn_team_t *team)
{
    char signal;
    size_t i;

    if (!team->leads) {
        control_signal(team->peers[0]);
        return;
    }

    for (i = 0; i + 1 < team->num_processes; ++i) {
        control_receive(team->peers[i], &signal, 1);
    }
    printf("done\n");
    fflush(stdout);
}

static inline const turn_pattern_t *
turn_find_pattern(const turn_team_t *team, const char *name)
{
    const turn_pattern_t *pattern;

    for (pattern = team->patterns; pattern->name != NULL; ++pattern) {
        if (strcmp(pattern->name, name) == 0) {
            return pattern;
        }
    }
    errx(2, "there is no pattern '%s'", name);
}

/* The first steps refill the caches, which the other candidates have used. The
 * last time includes a barrier, since the leader may finish before the rest. */
static inline void turn_take(const turn_team_t *team, const turn_order_t *order,
                             const turn_buffers_t *buffers)
{
    const turn_pattern_t *pattern = turn_find_pattern(team, order->pattern);
    double *times                 = allocate(order->count, sizeof(*times));
    double last, now;
    size_t i;

    for (i = 0; i <= order->count / 8; ++i) {
        pattern->step(buffers);
    }

    team->barrier();
    last = now_us();
    for (i = 0; i < order->count; ++i) {
        pattern->step(buffers);
        if (i + 1 == order->count) {
            team->barrier();
        }
        now      = now_us();
        times[i] = (now - last) / pattern->crossings;
        last     = now;
    }

    if (team->leads) {
        print_times(order->size, times, order->count);
    }
    free(times);
}

/* The buffers only grow, so that no turn but the first meets fresh pages. Each
 * turn sends from another place in a page. On some CPUs a copy takes several
 * times as long at a few distances between source and target, and a fixed place
 * would hand that to one candidate in every turn. */
static inline void turn_serve(const turn_team_t *team)
{
    turn_buffers_t buffers = {0};
    size_t length, capacity = 0, offset = 0;
    turn_order_t order = {0};
    char *source       = NULL;

    while (turn_await_order(team, &order)) {
        alarm(TURN_LIMIT_SECONDS);
        buffers.size = order.size;
        /* A reduction rounds the size up to whole words. */
        length = (team->num_processes * (order.size + sizeof(uint64_t))) +
                 TURN_PAGE;
        if ((capacity == 0) || (length > capacity)) {
            free(source);
            free(buffers.received);
            source           = memset(allocate(length, 1), 1, length);
            buffers.received = memset(allocate(length, 1), 2, length);
            capacity         = length;
        }

        buffers.sent = source + offset;
        offset       = (offset + TURN_OFFSET_STEP) % TURN_PAGE;
        turn_take(team, &order, &buffers);
        turn_finish(team);
        alarm(0);
    }

    alarm(TURN_LIMIT_SECONDS);
    free(source);
    free(buffers.received);
}

#endif
