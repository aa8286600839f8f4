/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef HOSTS_MPI_CHECK_H_
#define HOSTS_MPI_CHECK_H_

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define ARRAY_SIZE(_array) (sizeof(_array) / sizeof((_array)[0]))

/* Ends the whole job, with a message, unless the condition holds. */
#define CHECK(_cond, _fmt, ...)                                         \
    do {                                                                \
        if (!(_cond)) {                                                 \
            fprintf(stderr, "rank %d: %s:%d: " _fmt "\n", world_rank(), \
                    __FILE__, __LINE__, ##__VA_ARGS__);                 \
            MPI_Abort(MPI_COMM_WORLD, 1);                               \
            abort();                                                    \
        }                                                               \
    } while (0)


static inline int world_rank(void)
{
    int rank;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static inline int world_size(void)
{
    int size;

    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
}

static inline void *checked_calloc(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);

    CHECK(memory != NULL, "cannot allocate %zu x %zu bytes", count, size);
    return memory;
}

/* Names the contents of one message. */
static inline uint64_t pattern_id(int from, int to, unsigned serial)
{
    return ((uint64_t)from << 48) | ((uint64_t)to << 32) | serial;
}

/* Has no period, so that a fragment in the wrong place or message shows. */
static inline uint8_t pattern_byte(uint64_t id, size_t offset)
{
    uint64_t value = ((id + 1) * 0x9e3779b97f4a7c15ull) + offset;

    value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9ull;
    return value >> 56;
}

static inline void pattern_fill(uint8_t *buffer, size_t length, uint64_t id)
{
    size_t i;

    for (i = 0; i < length; ++i) {
        buffer[i] = pattern_byte(id, i);
    }
}

static inline void
pattern_check(const uint8_t *buffer, size_t length, uint64_t id)
{
    size_t i;

    for (i = 0; i < length; ++i) {
        CHECK(buffer[i] == pattern_byte(id, i),
              "message %u from %u to %u: byte %zu of %zu is 0x%02x, not 0x%02x",
              (uint32_t)id, (uint16_t)(id >> 48), (uint16_t)(id >> 32), i,
              length, buffer[i], pattern_byte(id, i));
    }
}

/* Finalizes, and only then prints the line that the cases look for. */
static inline int finish(const char *program)
{
    int rank = world_rank();

    MPI_Finalize();
    printf("%s: rank %d ok\n", program, rank);
    return 0;
}

#endif
