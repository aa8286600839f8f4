/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "seed.h"

#include <gtest/gtest.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <random>


uint64_t test_seed()
{
    static const char *text    = getenv("TEST_SEED");
    static const uint64_t seed = (text != nullptr) ?
                                         strtoull(text, nullptr, 0) :
                                         std::random_device()();

    return seed;
}

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);
    printf("TEST_SEED=%" PRIu64 "\n", test_seed());
    return RUN_ALL_TESTS();
}
