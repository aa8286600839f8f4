/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 *
 * MPI_Alltoall at sizes that take each of Open MPI's algorithms and UCP's eager
 * and rendezvous protocols. Every byte is checked.
 */

#include "check.h"


static void exchange(int length)
{
    uint8_t *sent     = checked_calloc(world_size(), length);
    uint8_t *received = checked_calloc(world_size(), length);
    int peer;

    for (peer = 0; peer < world_size(); ++peer) {
        pattern_fill(sent + ((size_t)peer * length), length,
                     pattern_id(world_rank(), peer, length));
    }

    MPI_Alltoall(sent, length, MPI_BYTE, received, length, MPI_BYTE,
                 MPI_COMM_WORLD);
    for (peer = 0; peer < world_size(); ++peer) {
        pattern_check(received + ((size_t)peer * length), length,
                      pattern_id(peer, world_rank(), length));
    }

    free(sent);
    free(received);
}

int main(int argc, char **argv)
{
    static const int lengths[] = {4097, 1, 200, 65537, 8};
    size_t i;

    MPI_Init(&argc, &argv);
    for (i = 0; i < ARRAY_SIZE(lengths); ++i) {
        exchange(lengths[i]);
    }

    return finish("all_to_all");
}
