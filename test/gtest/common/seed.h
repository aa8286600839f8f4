/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#ifndef TEST_SEED_H_
#define TEST_SEED_H_

#include <cstdint>

/* The seed of this run: $TEST_SEED, or a random one. main() prints it. */
uint64_t test_seed();

#endif
