/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* The state machine of async progress, in virtual time. */

#include <common/seed.h>

#include <uct/dgram/dgram_async_fsm.h>

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace {

/* Plays dgram_async.c, with a timerfd, a thread and an engine. */
class dgram_fsm : public testing::Test {
protected:
    dgram_fsm()
    {
        uct_dgram_fsm_init(&fsm, true);
        set_timer(UCT_DGRAM_SLOW_DELAY);
    }

    uct_dgram_async_state_t state() const
    {
        return uct_dgram_fsm_state(&fsm);
    }

    void set_timer(rdg_time_t delay)
    {
        if (delay != UCT_DGRAM_TIMER_KEEP) {
            expiry = (delay == UCT_DGRAM_TIMER_STOP) ? RDG_NEVER : now + delay;
            ++timer_calls;
        }
    }

    void run_engine()
    {
        if (held_since != 0) {
            longest_hold = std::max(longest_hold, now - held_since);
            held_since   = 0;
        }
        if (deadline <= now) {
            worst_lateness = std::max(worst_lateness, now - deadline);
            deadline       = RDG_NEVER;
        }
    }

    /* A send that joins a batch */
    void send()
    {
        held_since = (held_since == 0) ? now : held_since;
        set_timer(uct_dgram_fsm_on_call(&fsm, now, true));
    }

    void progress()
    {
        run_engine();
        set_timer(uct_dgram_fsm_on_call(&fsm, now, false));
        if (uct_dgram_fsm_renewal_is_due(&fsm, now, false)) {
            set_timer(uct_dgram_fsm_on_renewal(&fsm, now));
        }
    }

    void turn(bool timer_fired)
    {
        uct_dgram_async_turn_t result = {};

        if (uct_dgram_fsm_wants_background(&fsm, now)) {
            uct_dgram_fsm_enter_background(&fsm);
        }

        run_engine();
        result.timer_fired = timer_fired;
        result.received    = !timer_fired;
        result.drained     = drained;
        result.must_poll   = must_poll;
        result.deadline    = deadline;
        set_timer(uct_dgram_fsm_on_turn_end(&fsm, now, &result));
    }

    void wake_thread(bool timer_fired)
    {
        const bool wants_lock = uct_dgram_fsm_on_wakeup(&fsm, now, timer_fired);

        ++wakeups;
        before_lock();
        if (wants_lock && lock_busy) {
            set_timer(uct_dgram_fsm_on_lock_busy(&fsm));
        } else if (wants_lock) {
            turn(timer_fired);
        }
    }

    /* The application makes no call for that long. */
    void pass(rdg_time_t duration)
    {
        const rdg_time_t end = now + duration;

        while (expiry <= end) {
            now = expiry;
            expiry += uct_dgram_fsm_slow_delay(&fsm);
            wake_thread(true);
        }
        now = end;
    }

    void go_to_background()
    {
        progress();
        pass(UCT_DGRAM_SLOW_DELAY);
        ASSERT_EQ(UCT_DGRAM_ASYNC_BACKGROUND, state());
        wakeups = timer_calls = 0;
    }

    uct_dgram_async_fsm_t fsm = {};
    rdg_time_t now = RDG_SEC, expiry = RDG_NEVER, deadline = RDG_NEVER;
    rdg_time_t held_since = 0, longest_hold = 0, worst_lateness = 0;
    unsigned wakeups = 0, timer_calls = 0;
    bool lock_busy = false, must_poll = false, drained = true;
    /* What the application does between the thread's wake-up and its lock */
    std::function<void()> before_lock = [] {};
};

} // namespace


TEST_F(dgram_fsm, polling_never_wakes_the_thread)
{
    for (int i = 0; i < 100000; ++i) {
        progress();
        pass(10 * RDG_USEC);
    }

    EXPECT_EQ(0u, wakeups);
    EXPECT_EQ(UCT_DGRAM_ASYNC_SLOW_TIMER, state());
    EXPECT_LT(timer_calls, 300u);
}

TEST_F(dgram_fsm, polling_hundreds_of_ifaces_in_turn_never_wakes_the_thread)
{
    uct_dgram_fsm_set_load(&fsm, 256, 0);
    for (int i = 0; i < 1000; ++i) {
        progress();
        pass(256 * 10 * RDG_USEC);
    }
    EXPECT_EQ(0u, wakeups);

    pass(UCT_DGRAM_MAX_SLOW_DELAY);
    EXPECT_EQ(UCT_DGRAM_ASYNC_BACKGROUND, state());

    uct_dgram_fsm_set_load(&fsm, 32, 0);
    EXPECT_EQ(UCT_DGRAM_SLOW_DELAY, uct_dgram_fsm_slow_delay(&fsm));
    uct_dgram_fsm_set_load(&fsm, 100000, 0);
    EXPECT_EQ(UCT_DGRAM_MAX_SLOW_DELAY, uct_dgram_fsm_slow_delay(&fsm));
}

TEST_F(dgram_fsm, a_rank_that_waits_for_its_core_is_not_taken_for_absent)
{
    uct_dgram_fsm_set_load(&fsm, 1, 16);
    pass(UCT_DGRAM_SLOW_DELAY * 15 / 16);
    for (int i = 0; i < 100; ++i) {
        progress();
        pass(5 * RDG_MSEC);
    }
    /* The others keep the core for whole time slices while it holds a batch. */
    for (int i = 0; i < 100; ++i) {
        send();
        progress();
        pass(12 * RDG_MSEC);
    }
    EXPECT_EQ(0u, wakeups);

    pass(UCT_DGRAM_MAX_SLOW_DELAY);
    EXPECT_EQ(UCT_DGRAM_ASYNC_BACKGROUND, state());
}

TEST_F(dgram_fsm, a_ping_pong_seldom_sets_the_timer)
{
    for (int i = 0; i < 100000; ++i) {
        send();
        pass(5 * RDG_USEC);
        progress();
        pass(5 * RDG_USEC);
    }

    EXPECT_EQ(0u, wakeups);
    EXPECT_EQ(UCT_DGRAM_ASYNC_FAST_TIMER, state());
    EXPECT_LT(timer_calls, 1500u);

    for (int i = 0; i < 200; ++i) {
        progress();
        pass(10 * RDG_USEC);
    }
    EXPECT_EQ(UCT_DGRAM_ASYNC_SLOW_TIMER, state());
}

TEST_F(dgram_fsm, long_calls_that_move_bulk_data_never_wake_the_thread)
{
    const rdg_time_t round = UCT_DGRAM_BULK_ROUND - RDG_USEC;

    for (const bool urgent : {false, true}) {
        go_to_background();
        for (int call = 0; call < 100; ++call) {
            for (int i = 0; i < 8; ++i) {
                set_timer(uct_dgram_fsm_on_bulk_round(&fsm, now, urgent));
                pass(round);
            }
            set_timer(uct_dgram_fsm_on_call(&fsm, now, urgent));
        }

        EXPECT_EQ(0u, wakeups);
        EXPECT_LT(timer_calls, urgent ? 300u : 60u);
    }

    /* What the last call has left is still taken over in time. */
    pass(RDG_MSEC);
    EXPECT_GT(wakeups, 0u);
}

TEST_F(dgram_fsm, a_last_batch_leaves_by_the_fast_timer)
{
    progress();
    send();
    EXPECT_EQ(UCT_DGRAM_ASYNC_FAST_TIMER, state());
    pass(RDG_MSEC);
    EXPECT_EQ(UCT_DGRAM_MIN_FAST_DELAY, longest_hold);
    EXPECT_EQ(UCT_DGRAM_ASYNC_BACKGROUND, state());
}

TEST_F(dgram_fsm, work_from_a_sibling_gets_a_turn_however_often_it_comes)
{
    go_to_background();
    for (int i = 0; i < 100; ++i) {
        held_since = (held_since == 0) ? now : held_since;
        set_timer(uct_dgram_fsm_on_handover(&fsm, now));
        pass(UCT_DGRAM_MIN_SLEEP / 4);
    }
    EXPECT_EQ(UCT_DGRAM_MIN_SLEEP, longest_hold);

    progress();
    held_since = now;
    set_timer(uct_dgram_fsm_on_handover(&fsm, now));
    pass(UCT_DGRAM_MAX_FAST_DELAY);
    EXPECT_EQ(0u, held_since);
}

TEST_F(dgram_fsm, nothing_runs_while_all_is_idle)
{
    go_to_background();
    pass(3600 * RDG_SEC);
    EXPECT_EQ(0u, wakeups);

    progress();
    EXPECT_EQ(UCT_DGRAM_ASYNC_SLOW_TIMER, state());
    EXPECT_EQ(now + UCT_DGRAM_SLOW_DELAY, expiry);
}

TEST_F(dgram_fsm, the_background_timer_only_moves_forward_to_a_deadline)
{
    go_to_background();
    deadline = now + RDG_SEC;
    wake_thread(false);
    EXPECT_EQ(deadline, expiry);

    deadline = now + RDG_MSEC;
    wake_thread(false);
    EXPECT_EQ(deadline, expiry);

    deadline = now + (7 * RDG_MSEC);
    wake_thread(false);
    EXPECT_EQ(2u, timer_calls);
    pass(RDG_SEC);
    EXPECT_EQ(RDG_NEVER, deadline);
    EXPECT_EQ(0u, worst_lateness);
}

TEST_F(dgram_fsm, polling_a_back_end_backs_off_until_a_datagram_comes)
{
    must_poll = true;
    go_to_background();
    pass(RDG_SEC);
    EXPECT_GE(wakeups, RDG_SEC / UCT_DGRAM_SLOW_DELAY);
    EXPECT_LE(wakeups, (RDG_SEC / UCT_DGRAM_SLOW_DELAY) + 8);

    wake_thread(false);
    EXPECT_LE(expiry, now + UCT_DGRAM_MIN_SLEEP);
}

TEST_F(dgram_fsm, a_flooded_thread_still_leaves_the_core)
{
    go_to_background();
    drained = false;
    wake_thread(false);
    EXPECT_EQ(now + UCT_DGRAM_MIN_SLEEP, expiry);
}

TEST_F(dgram_fsm, urgent_work_is_retried_soon_if_the_lock_was_busy)
{
    send();
    lock_busy = true;
    pass(UCT_DGRAM_MIN_FAST_DELAY);
    lock_busy = false;
    pass(RDG_MSEC);
    EXPECT_EQ(2 * UCT_DGRAM_MIN_FAST_DELAY, longest_hold);
}

TEST_F(dgram_fsm, without_a_thread_no_timer_is_set)
{
    uct_dgram_fsm_init(&fsm, false);
    timer_calls = 0;
    progress();
    EXPECT_FALSE(uct_dgram_fsm_on_wakeup(&fsm, now, true));
    EXPECT_TRUE(uct_dgram_fsm_on_wakeup(&fsm, now + RDG_MSEC, true));
    send();
    EXPECT_TRUE(uct_dgram_fsm_on_wakeup(&fsm, now, true));
    EXPECT_EQ(UCT_DGRAM_ASYNC_PERIODIC, state());
    EXPECT_EQ(0u, timer_calls);
}

/* The application also calls between the thread's wake-up and its lock. */
TEST_F(dgram_fsm, no_order_of_events_strands_work)
{
    std::mt19937_64 random(test_seed());
    const auto call = [&] {
        switch (random() % 4) {
        case 0:
            send();
            break;
        case 1:
            progress();
            deadline = std::min(deadline, now + (random() % (20 * RDG_MSEC)));
            break;
        default:
            break;
        }
    };

    before_lock = call;
    for (int i = 0; i < 200000; ++i) {
        call();
        if ((state() == UCT_DGRAM_ASYNC_BACKGROUND) && (random() % 2 == 0)) {
            wake_thread(false);
        }
        pass(random() % (RDG_USEC << (random() % 14)));
    }

    before_lock = [] {};
    pass(RDG_SEC);
    EXPECT_EQ(0u, held_since);
    EXPECT_EQ(RDG_NEVER, deadline);
    EXPECT_EQ(RDG_NEVER, expiry);
    EXPECT_LE(longest_hold, UCT_DGRAM_MAX_FAST_DELAY);
    EXPECT_LE(worst_lateness, 2 * UCT_DGRAM_SLOW_DELAY);
}
