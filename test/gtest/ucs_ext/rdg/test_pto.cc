/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

#include "leaf.h"

#include <ucs_ext/rdg/path/pto.h>

class rdg_pto : public leaf_test {
protected:
    static constexpr rdg_time_t TIMEOUT = 30 * RDG_SEC;

    rdg_pto()
    {
        rdg_rtt_sample(&rtt, 100 * RDG_USEC);
        rdg_pto_on_sent(&pto, now);
    }

    rdg_time_t deadline() const
    {
        return rdg_pto_deadline(&pto, &rtt, TIMEOUT, salt);
    }

    /* Lets the timer expire, and returns the interval. */
    rdg_time_t expire()
    {
        const rdg_time_t interval = deadline() - now;

        now += interval;
        rdg_pto_on_probe(&pto, now);
        return interval;
    }

    rdg_pto_t pto       = {};
    rdg_rtt_t rtt       = {};
    rdg_time_t now      = RDG_SEC;
    const uint64_t salt = generator();
};


TEST_F(rdg_pto, the_interval_doubles_up_to_a_quarter_of_a_second)
{
    for (unsigned i = 0; i < 40; ++i) {
        const rdg_time_t most     = std::min(rdg_rtt_probe_timeout(&rtt) << i,
                                             250 * RDG_MSEC);
        const rdg_time_t interval = expire();

        EXPECT_LE(interval, most + 1);
        EXPECT_GE(interval, most / 2);
    }

    rdg_pto_end_backoff(&pto, now);
    EXPECT_EQ(rdg_rtt_probe_timeout(&rtt) + 1, expire());
}

TEST_F(rdg_pto, data_puts_the_first_probe_off_but_no_later_one)
{
    const rdg_time_t first = deadline();

    rdg_pto_on_sent(&pto, now += 10);
    EXPECT_EQ(first + 10, deadline());
    expire();

    const rdg_time_t second = deadline();
    rdg_pto_on_sent(&pto, now + 10);
    EXPECT_EQ(second, deadline());
}

TEST_F(rdg_pto, a_timeout_needs_both_time_and_probes)
{
    EXPECT_FALSE(rdg_pto_has_timed_out(&pto, TIMEOUT, now + TIMEOUT));
    while (!rdg_pto_has_timed_out(&pto, TIMEOUT, now)) {
        expire();
    }
    EXPECT_NEAR(RDG_SEC + TIMEOUT, now, 250 * RDG_MSEC);

    rdg_pto_restart_timeout(&pto, true, now);
    EXPECT_FALSE(rdg_pto_has_timed_out(&pto, TIMEOUT, now));
}

TEST_F(rdg_pto, time_in_which_we_were_stopped_does_not_count)
{
    for (int i = 0; i < 5; ++i) {
        expire();
    }

    now += 2 * TIMEOUT;
    rdg_pto_on_late_timer(&pto, 2 * TIMEOUT, now);
    EXPECT_FALSE(rdg_pto_has_timed_out(&pto, TIMEOUT, now));
}

TEST_F(rdg_pto, rejections_must_last_with_no_answer_between_them)
{
    EXPECT_FALSE(rdg_pto_on_rejection(&pto, now, TIMEOUT));
    EXPECT_FALSE(rdg_pto_on_rejection(&pto, now + 2 * RDG_SEC, TIMEOUT));
    rdg_pto_on_answer(&pto, now + 2 * RDG_SEC);
    EXPECT_FALSE(rdg_pto_on_rejection(&pto, now + 4 * RDG_SEC, TIMEOUT));
    EXPECT_FALSE(rdg_pto_on_rejection(&pto, now + 5 * RDG_SEC, TIMEOUT));
    EXPECT_FALSE(rdg_pto_on_rejection(&pto, now + 6 * RDG_SEC, TIMEOUT));
    EXPECT_TRUE(rdg_pto_on_rejection(&pto, now + 7 * RDG_SEC, TIMEOUT));
}
