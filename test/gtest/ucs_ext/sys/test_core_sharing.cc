/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include <ucs_ext/sys/core_sharing.h>

#include <gtest/gtest.h>

class core_sharing : public testing::Test {
protected:
    /* The thread runs for @a usec more, in so many turns, and for one part in
     * @a parts of the time. */
    bool run(uint64_t usec, uint64_t turns, unsigned parts = 1)
    {
        m_cpu_time += 1000 * usec;
        m_switches += turns;
        m_now += (1000 * usec * parts) + 1000;
        ucsx_core_sharing_update(&m_sharing, m_cpu_time, m_switches, m_sleeps,
                                 m_now);
        return m_sharing.shared;
    }

    ucsx_core_sharing_t m_sharing = {};
    uint64_t m_cpu_time           = 0;
    uint64_t m_switches           = 0;
    uint64_t m_sleeps             = 0;
    uint64_t m_now                = 0;
};


TEST_F(core_sharing, only_short_turns_count)
{
    EXPECT_FALSE(run(4000, 0));
    EXPECT_FALSE(run(4000, 5));
    EXPECT_TRUE(run(2000, 40));
    EXPECT_FALSE(run(4000, 1));
}

TEST_F(core_sharing, a_thread_that_seldom_runs_is_judged_over_several_samples)
{
    for (int i = 0; i < 3; ++i) {
        EXPECT_FALSE(run(100, 2));
    }
    EXPECT_TRUE(run(100, 2));
    EXPECT_TRUE(run(100, 0));
}

TEST_F(core_sharing, the_totals_of_another_thread_give_no_verdict)
{
    EXPECT_TRUE(run(2000, 40));
    m_cpu_time = 0;
    EXPECT_FALSE(run(100, 1000));
}

TEST_F(core_sharing, waits_for_the_core_are_crowding_and_sleeps_are_not)
{
    run(4000, 2, 16);
    EXPECT_EQ(16u, m_sharing.crowding);
    run(4000, 40);
    EXPECT_EQ(1u, m_sharing.crowding);
    for (int sleeps : {10, 1}) {
        m_sleeps += sleeps;
        run(4000, 2, 16);
        EXPECT_EQ(0u, m_sharing.crowding);
    }
}
