/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef UCSX_HASH_H_
#define UCSX_HASH_H_

#include <stddef.h>
#include <stdint.h>

/**
 * 64-bit FNV-1a, then mixed so that every bit is usable. UCS has only 32-bit
 * checksums. Results appear in iface addresses, so the function cannot change.
 * Pass one result as the next @a seed to hash several buffers.
 */
static inline uint64_t ucsx_hash(uint64_t seed, const void *data, size_t size)
{
    const uint8_t *bytes = (const uint8_t *)data;
    uint64_t hash        = seed ^ 0xcbf29ce484222325ull;
    size_t i;

    for (i = 0; i < size; ++i) {
        hash = (hash ^ bytes[i]) * 0x100000001b3ull;
    }

    hash = (hash ^ (hash >> 32)) * 0x9e3779b97f4a7c15ull;
    return hash ^ (hash >> 29);
}

#endif
