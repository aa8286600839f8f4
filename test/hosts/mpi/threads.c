/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 *
 * Under MPI_THREAD_MULTIPLE, four threads of each rank send to their twins in
 * the next rank at the same time. The order and every byte are checked.
 */

#include "check.h"

#include <pthread.h>

#define THREADS 4
#define ROUNDS  4

static const int lengths[] = {8, 1048577, 0, 1473, 65537, 1, 8193, 200, 32768};

#define COUNT ARRAY_SIZE(lengths)


static void exchange(int thread, unsigned first_serial)
{
    int rank = world_rank();
    int to   = (rank + 1) % world_size();
    int from = (rank + world_size() - 1) % world_size();
    uint8_t *sent[COUNT], *received[COUNT];
    MPI_Request requests[2 * COUNT];
    MPI_Status statuses[2 * COUNT];
    unsigned i;
    int length;

    for (i = 0; i < COUNT; ++i) {
        sent[i]     = checked_calloc(lengths[i], 1);
        received[i] = checked_calloc(lengths[i], 1);
        pattern_fill(sent[i], lengths[i],
                     pattern_id(rank, to, first_serial + i));
        MPI_Irecv(received[i], lengths[i], MPI_BYTE, from, thread,
                  MPI_COMM_WORLD, &requests[i]);
        MPI_Isend(sent[i], lengths[i], MPI_BYTE, to, thread, MPI_COMM_WORLD,
                  &requests[COUNT + i]);
    }

    MPI_Waitall(2 * COUNT, requests, statuses);
    for (i = 0; i < COUNT; ++i) {
        MPI_Get_count(&statuses[i], MPI_BYTE, &length);
        CHECK(length == lengths[i], "thread %d got %d bytes, not %d", thread,
              length, lengths[i]);
        pattern_check(received[i], length,
                      pattern_id(from, rank, first_serial + i));
        free(sent[i]);
        free(received[i]);
    }
}

static void *run_thread(void *arg)
{
    int thread = *(const int *)arg;
    int round;

    for (round = 0; round < ROUNDS; ++round) {
        exchange(thread, ((thread * ROUNDS) + round) * COUNT);
    }

    return NULL;
}

/* Open MPI makes a peer's endpoint at the first send, under no lock. Threads
 * that race there make one each, and a thread's messages then take different
 * endpoints and pass each other, over any transport. */
static void connect_to_next(void)
{
    const int size = world_size();

    MPI_Sendrecv(NULL, 0, MPI_BYTE, (world_rank() + 1) % size, THREADS, NULL, 0,
                 MPI_BYTE, (world_rank() + size - 1) % size, THREADS,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    int numbers[THREADS];
    int level, i;

    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    CHECK(level == MPI_THREAD_MULTIPLE, "MPI gives thread level %d", level);
    connect_to_next();
    for (i = 0; i < THREADS; ++i) {
        numbers[i] = i;
        CHECK(pthread_create(&threads[i], NULL, run_thread, &numbers[i]) == 0,
              "cannot start thread %d", i);
    }

    for (i = 0; i < THREADS; ++i) {
        pthread_join(threads[i], NULL);
    }

    return finish("threads");
}
