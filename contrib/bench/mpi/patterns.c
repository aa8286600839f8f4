/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 *
 * usage: patterns MILLISECONDS SIZE...
 *
 * Times ping-pong (half a round trip), allreduce and all-to-all on two ranks,
 * for about MILLISECONDS at each size.
 */

#include "../measure.h"

#include <mpi.h>
#include <string.h>

#define WARM_UP 5

typedef struct {
    int rank;
    int size;
    char *sent;
    char *received;
} buffers_t;

typedef struct {
    const char *prefix;
    void (*step)(const buffers_t *buffers);
    int crossings;
} pattern_t;


static void pingpong(const buffers_t *buffers)
{
    int turn;

    for (turn = 0; turn < 2; ++turn) {
        if (turn == buffers->rank) {
            MPI_Send(buffers->sent, buffers->size, MPI_BYTE, 1 - turn, 0,
                     MPI_COMM_WORLD);
        } else {
            MPI_Recv(buffers->received, buffers->size, MPI_BYTE, turn, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
}

static void allreduce(const buffers_t *buffers)
{
    MPI_Allreduce(buffers->sent, buffers->received, (buffers->size + 7) / 8,
                  MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
}

static void alltoall(const buffers_t *buffers)
{
    MPI_Alltoall(buffers->sent, buffers->size, MPI_BYTE, buffers->received,
                 buffers->size, MPI_BYTE, MPI_COMM_WORLD);
}

/* Doubles the count until a run is long enough; the earlier ones warm up. */
static void
measure(const pattern_t *pattern, const buffers_t *buffers, double duration_us)
{
    double *times, start, last, now;
    int count, i, done = 0;

    for (count = 2 * WARM_UP; !done; count *= 2) {
        times = allocate(count, sizeof(*times));
        for (i = 0; i < WARM_UP; ++i) {
            pattern->step(buffers);
        }

        start = last = now_us();
        for (i = 0; i < count; ++i) {
            pattern->step(buffers);
            now      = now_us();
            times[i] = (now - last) / pattern->crossings;
            last     = now;
        }

        done = (last - start) > (duration_us / 2);
        MPI_Bcast(&done, 1, MPI_INT, 0, MPI_COMM_WORLD);
        if (done && (buffers->rank == 0)) {
            print_times(buffers->size, pattern->prefix, times, count);
        }

        free(times);
    }
}

int main(int argc, char **argv)
{
    static const pattern_t patterns[] = {{"pingpong-", pingpong, 2},
                                         {"allreduce-", allreduce, 1},
                                         {"alltoall-", alltoall, 1},
                                         {NULL, NULL, 0}};
    const pattern_t *pattern;
    buffers_t buffers;
    size_t length;
    int i;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &buffers.rank);
    for (i = 2; i < argc; ++i) {
        buffers.size     = (int)parse_number(argv[i]);
        length           = (2 * (size_t)buffers.size) + 8;
        buffers.sent     = memset(allocate(length, 1), 1, length);
        buffers.received = allocate(length, 1);
        for (pattern = patterns; pattern->step != NULL; ++pattern) {
            measure(pattern, &buffers, 1e3 * (double)parse_number(argv[1]));
        }

        free(buffers.sent);
        free(buffers.received);
    }

    MPI_Finalize();
    return 0;
}
