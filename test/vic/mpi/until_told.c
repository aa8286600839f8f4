/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/*
 * usage: until_told ROUNDS_FILE STOP_FILE
 *
 * Passes checked messages round the ranks until STOP_FILE exists, so that a
 * case can change the card under a running job. ROUNDS_FILE grows by a byte a
 * round.
 */

#include "../../hosts/mpi/check.h"

#include <unistd.h>

#define MAX_LENGTH 200000


static void pass_on(unsigned round, uint8_t *out, uint8_t *in)
{
    int rank = world_rank(), size = world_size();
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    size_t length = (round % 4 == 0) ? MAX_LENGTH : ((round * 977) % 10000);

    pattern_fill(out, length, pattern_id(rank, next, round));
    MPI_Sendrecv(out, length, MPI_BYTE, next, 0, in, length, MPI_BYTE, previous,
                 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    pattern_check(in, length, pattern_id(previous, rank, round));
}

int main(int argc, char **argv)
{
    static uint8_t out[MAX_LENGTH], in[MAX_LENGTH];
    unsigned round;
    int stop = 0;
    FILE *rounds;

    MPI_Init(&argc, &argv);
    CHECK(argc == 3, "usage: until_told ROUNDS_FILE STOP_FILE");
    rounds = fopen(argv[1], "a");
    CHECK(rounds != NULL, "cannot open %s", argv[1]);

    for (round = 0; !stop; ++round) {
        pass_on(round, out, in);
        stop = access(argv[2], F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
        if (world_rank() == 0) {
            fputc('.', rounds);
            fflush(rounds);
        }
    }

    fclose(rounds);
    return finish("until_told");
}
