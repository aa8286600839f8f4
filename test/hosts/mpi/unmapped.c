/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "check.h"

#include <sys/mman.h>

#define LENGTH (256 * 1024)
#define ROUNDS 400


static uint8_t *map_buffer(uint8_t *address)
{
    void *buffer = mmap(address, LENGTH, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
                        0);

    CHECK(buffer == address, "cannot map %p", address);
    return buffer;
}

/* Rank 0 unmaps each buffer as soon as it is sent, when a loss may still make
 * the transport resend some of it. No address is used twice. */
int main(int argc, char **argv)
{
    uint8_t *const base = (uint8_t *)0x200000000000;
    uint8_t *buffer;
    unsigned round;

    MPI_Init(&argc, &argv);
    for (round = 0; round < ROUNDS; ++round) {
        buffer = map_buffer(base + ((size_t)round * 2 * LENGTH));
        if (world_rank() == 0) {
            pattern_fill(buffer, LENGTH, pattern_id(0, 1, round));
            MPI_Send(buffer, LENGTH, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(buffer, LENGTH, MPI_BYTE, 0, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
            pattern_check(buffer, LENGTH, pattern_id(0, 1, round));
        }
        munmap(buffer, LENGTH);
    }

    return finish("unmapped");
}
