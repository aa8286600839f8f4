/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 *
 * Put, get, accumulate, fetch-and-op, compare-and-swap and locks between all
 * ranks. An operation that is lost or repeated leaves a counter wrong.
 */

#include "check.h"

#include <inttypes.h>
#include <stddef.h>
#include <string.h>

#define ROUNDS    50
#define SUMS      300
#define DATA_SIZE (1048576 + 3)

/* Each rank's window. Only rank 0's counters are used. */
typedef struct {
    int64_t tickets; /* By fetch-and-op */
    int64_t swapped; /* By compare-and-swap */
    int64_t locked;  /* By get and put, under an exclusive lock */
    int64_t sums[SUMS];
    uint8_t data[DATA_SIZE];
} window_t;


/* Writes to the next rank, and reads what the last rank wrote to it. */
static void put_and_get(MPI_Win win, const window_t *local, int length)
{
    int rank        = world_rank();
    int next        = (rank + 1) % world_size();
    int previous    = (rank + world_size() - 1) % world_size();
    uint8_t *buffer = checked_calloc(length, 1);

    pattern_fill(buffer, length, pattern_id(rank, next, length));
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
    MPI_Put(buffer, length, MPI_BYTE, next, offsetof(window_t, data), length,
            MPI_BYTE, win);
    MPI_Win_unlock(next, win);
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    pattern_check(local->data, length, pattern_id(previous, rank, length));
    MPI_Win_unlock(rank, win);

    memset(buffer, 0, length);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
    MPI_Get(buffer, length, MPI_BYTE, next, offsetof(window_t, data), length,
            MPI_BYTE, win);
    MPI_Win_unlock(next, win);
    pattern_check(buffer, length, pattern_id(rank, next, length));
    MPI_Barrier(MPI_COMM_WORLD);
    free(buffer);
}

/* Each ticket must be drawn once, by one rank. */
static void draw_tickets(MPI_Win win)
{
    const int64_t one = 1;
    int total         = ROUNDS * world_size();
    int *drawn        = checked_calloc(total, sizeof(*drawn));
    int64_t ticket;
    int i;

    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    for (i = 0; i < ROUNDS; ++i) {
        MPI_Fetch_and_op(&one, &ticket, MPI_INT64_T, 0,
                         offsetof(window_t, tickets), MPI_SUM, win);
        MPI_Win_flush(0, win);
        CHECK((ticket >= 0) && (ticket < total), "drew ticket %" PRId64,
              ticket);
        ++drawn[ticket];
    }
    MPI_Win_unlock(0, win);

    MPI_Allreduce(MPI_IN_PLACE, drawn, total, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (i = 0; i < total; ++i) {
        CHECK(drawn[i] == 1, "ticket %d was drawn %d times", i, drawn[i]);
    }
    free(drawn);
}

static void count_by_swap(MPI_Win win)
{
    int64_t expected = 0, desired, found;
    int done         = 0;

    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    while (done < ROUNDS) {
        desired = expected + 1;
        MPI_Compare_and_swap(&desired, &expected, &found, MPI_INT64_T, 0,
                             offsetof(window_t, swapped), win);
        MPI_Win_flush(0, win);
        done += (found == expected);
        expected = (found == expected) ? desired : found;
    }
    MPI_Win_unlock(0, win);
}

static void count_under_lock(MPI_Win win)
{
    int64_t value;
    int i;

    for (i = 0; i < ROUNDS; ++i) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(&value, 1, MPI_INT64_T, 0, offsetof(window_t, locked), 1,
                MPI_INT64_T, win);
        MPI_Win_flush(0, win);
        ++value;
        MPI_Put(&value, 1, MPI_INT64_T, 0, offsetof(window_t, locked), 1,
                MPI_INT64_T, win);
        MPI_Win_unlock(0, win);
    }
}

static void accumulate(MPI_Win win)
{
    int64_t terms[SUMS];
    int i;

    for (i = 0; i < SUMS; ++i) {
        terms[i] = i + 1;
    }

    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    for (i = 0; i < ROUNDS; ++i) {
        MPI_Accumulate(terms, SUMS, MPI_INT64_T, 0, offsetof(window_t, sums),
                       SUMS, MPI_INT64_T, MPI_SUM, win);
    }
    MPI_Win_unlock(0, win);
}

static void check_counter(const char *name, int64_t value, int64_t step)
{
    int64_t expected = step * ROUNDS * world_size();

    CHECK(value == expected, "%s is %" PRId64 ", not %" PRId64, name, value,
          expected);
}

static void check_counters(MPI_Win win, const window_t *local)
{
    int i;

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    check_counter("the fetch-and-op counter", local->tickets, 1);
    check_counter("the compare-and-swap counter", local->swapped, 1);
    check_counter("the locked counter", local->locked, 1);
    for (i = 0; i < SUMS; ++i) {
        check_counter("an accumulated sum", local->sums[i], i + 1);
    }
    MPI_Win_unlock(0, win);
}

int main(int argc, char **argv)
{
    static const int lengths[] = {1, 8, 200, 1473, 8193, 65537, DATA_SIZE};
    window_t *local;
    MPI_Win win;
    size_t i;

    MPI_Init(&argc, &argv);
    local = checked_calloc(1, sizeof(*local));
    MPI_Win_create(local, sizeof(*local), 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                   &win);

    for (i = 0; i < ARRAY_SIZE(lengths); ++i) {
        put_and_get(win, local, lengths[i]);
    }

    draw_tickets(win);
    count_by_swap(win);
    count_under_lock(win);
    accumulate(win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank() == 0) {
        check_counters(win, local);
    }

    MPI_Win_free(&win);
    free(local);
    return finish("one_sided");
}
