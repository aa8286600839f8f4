/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* scenario.h explains the fields and their units, and main.cc the bounds. */

#include "cases.h"

#include <algorithm>
#include <random>

static constexpr bool LONG = true;

/* clang-format off */
static const std::vector<test_case> FIXED_CASES = {
    /* The judge itself works. */
    {"tcp/two_reno", "senders=0 reno=2 queue=200"},
    {"tcp/two_cubic", "senders=0 cubic=2 queue=200"},
    {"tcp/two_dctcp", "senders=0 dctcp=2 mark=100"},

    {"one/10g_10us", "rtt=10"},
    {"one/100g_50us", "gbps=100 warm_up=5000 time=10000"},
    {"one/100g_500us", "gbps=100 rtt=500 queue=4000 warm_up=25000 time=15000"},
    {"one/100g_into_10g", "host_gbps=100 rtt=100 queue=200"},
    {"one/100g_into_25g_32kb", "gbps=25 host_gbps=100 rtt=20 queue=32"},
    {"one/1ms_100kb", "host_gbps=25 rtt=1000 queue=100 warm_up=80000 time=100000"},
    {"one/10ms", "gbps=5 host_gbps=25 rtt=10000 queue=4000 warm_up=600000 time=600000"},
    {"one/10ms_32kb", "gbps=5 host_gbps=10 rtt=10000 queue=32 warm_up=1500000 time=1500000", LONG},
    {"one/moderation_50us", "host_gbps=25 queue=400 moderation=50"},
    {"one/moderation_125us", "gbps=25 host_gbps=100 rtt=20 queue=200 moderation=125 warm_up=20000"},
    {"one/moderation_125us_32kb", "gbps=25 host_gbps=100 rtt=20 queue=32 moderation=125 warm_up=100000 time=100000", LONG},
    {"one/application_away", "host_gbps=25 rtt=100 queue=500 away=2 time=60000"},

    {"incast/2", "senders=2 rtt=20 queue=200"},
    {"incast/8_32kb", "senders=8 rtt=20 queue=32 warm_up=30000"},
    {"incast/8_latecomers", "senders=8 rtt=100 stagger=3000 moderation=50 warm_up=50000"},
    {"incast/16_1ms", "senders=16 rtt=1000 queue=2000 warm_up=150000 time=100000"},
    {"incast/32_100g", "senders=32 gbps=100 mtu=9000 rtt=20 queue=4000 warm_up=30000"},
    {"incast/64_32kb", "senders=64 rtt=20 queue=32 warm_up=30000 time=50000"},
    {"incast/64_away", "senders=64 queue=500 away=1 moderation=125 warm_up=40000 time=50000"},
    {"incast/1000", "senders=1000 rtt=20 warm_up=200000 time=200000"},
    {"incast/1000_100kb", "senders=1000 rtt=20 queue=100 warm_up=300000 time=300000", LONG},
    {"incast/all_to_all_4x4", "machines=4 ranks=4 rtt=20 queue=500 warm_up=80000 time=80000"},
    {"incast/all_to_all_3x16", "machines=3 ranks=16 rtt=20 queue=1000 warm_up=300000 time=300000", LONG},

    {"delay/one_250kb", "host_gbps=100 rtt=100 queue=250 warm_up=20000"},
    {"delay/one_moderated", "host_gbps=25 queue=400 moderation=125 warm_up=20000"},
    {"delay/one_4mb", "gbps=25 host_gbps=100 mtu=9000 queue=4000 warm_up=20000"},
    {"delay/incast_8", "senders=8 queue=500 warm_up=30000"},
    {"delay/incast_64", "senders=64 mtu=9000 gbps=25 queue=2000 warm_up=30000"},

    {"ecn/2", "senders=2 queue=200 mark=30"},
    {"ecn/16_100g", "senders=16 gbps=100 mtu=9000 rtt=20 queue=1000 mark=200 warm_up=30000"},
    {"ecn/64", "senders=64 queue=500 mark=100 warm_up=30000 time=30000"},
    {"ecn/64_100kb", "senders=64 rtt=20 queue=100 mark=20 warm_up=30000 time=30000"},

    {"share/reno_32kb", "reno=1 queue=32 warm_up=20000 time=60000"},
    {"share/reno_200kb", "reno=1 queue=200 warm_up=30000 time=80000"},
    {"share/reno_200kb_we_are_first", "reno=1 queue=200 late=-10000 warm_up=40000 time=80000"},
    {"share/reno_200us_100kb", "reno=1 rtt=200 queue=100 warm_up=80000 time=200000", LONG},
    {"share/reno_2mb", "reno=1 mtu=9000 rtt=100 queue=2000 warm_up=100000 time=300000"},
    {"share/reno_25g_moderated", "reno=1 gbps=25 mtu=9000 queue=1000 moderation=50 warm_up=50000 time=150000"},
    {"share/reno_100g", "reno=1 gbps=100 mtu=9000 rtt=10 queue=1000 warm_up=15000 time=40000"},
    {"share/reno_1ms", "reno=1 mtu=9000 rtt=1000 queue=2000 warm_up=500000 time=1500000", LONG},
    /* Cubic needs seconds to grow, whatever the round trip. */
    {"share/cubic_200kb", "cubic=1 mtu=9000 queue=200 late=10000 warm_up=1000000 time=3000000", LONG},
    {"share/cubic_2mb", "cubic=1 mtu=9000 rtt=100 queue=2000 late=10000 warm_up=200000 time=500000"},
    {"share/cubic_2mb_we_are_first", "cubic=1 mtu=9000 rtt=100 queue=2000 late=-10000 warm_up=1000000 time=3000000", LONG},
    {"share/dctcp", "dctcp=1 queue=500 mark=100 warm_up=20000 time=40000"},
    {"share/dctcp_25g", "dctcp=1 gbps=25 mtu=9000 rtt=100 queue=2000 mark=200 warm_up=50000 time=100000"},

    /* Many flows of TCP keep the queue overflowing, whatever we do. */
    {"outnumbered/8_reno", "reno=8 rtt=20 queue=100 warm_up=20000 time=60000"},
    {"outnumbered/16_reno", "reno=16 rtt=20 queue=100 warm_up=20000 time=60000"},
    {"outnumbered/16_reno_32kb", "reno=16 rtt=20 queue=32 warm_up=40000 time=60000"},
    {"outnumbered/8_of_ours_16_reno", "senders=8 reno=16 rtt=20 queue=100 warm_up=40000 time=60000"},

    {"police/bytes_20us", "police=1 rtt=20 warm_up=20000 time=100000"},
    {"police/bytes_500us", "police=2 rtt=500 bucket=200 warm_up=50000 time=200000"},
    {"police/bytes_deep_bucket", "police=3 rtt=100 bucket=10000 warm_up=50000 time=200000"},
    {"police/packets", "police_pps=20000 bucket=250 warm_up=50000 time=400000"},
    {"police/packets_deep_bucket", "police_pps=8000 rtt=20 bucket=4000 warm_up=1000000 time=2000000"},
    {"police/packets_pauses", "police_pps=8000 rtt=20 bucket=4000 pauses=1 warm_up=1000000 time=2000000"},
    {"police/8_senders", "senders=8 police=2 rtt=20 warm_up=40000 time=60000"},
    {"police/8_senders_reno_joins", "senders=8 police=2 rtt=20 reno=2 late=-30000 warm_up=40000 time=60000"},

    {"loss/20us", "loss=0.1 rtt=20"},
    {"loss/200us", "loss=0.1 gbps=25 rtt=200"},
    {"loss/260us", "loss=0.1 gbps=25 rtt=260"},
    {"loss/1ms", "loss=0.1 host_gbps=25 rtt=1000 warm_up=50000 time=100000"},
    {"loss/1ms_100kb", "loss=0.1 host_gbps=25 rtt=1000 queue=100 warm_up=50000 time=100000"},

    /* A bad cable causes losses that no cut of ours ends. */
    {"damage/3_percent", "loss=3 rtt=20 warm_up=20000 time=40000"},
    {"damage/5_percent_moderated", "loss=5 rtt=20 moderation=125 warm_up=40000 time=60000"},
    {"damage/2_senders", "loss=3 senders=2 rtt=20 queue=200 warm_up=40000 time=60000"},
    {"damage/8_senders", "loss=5 senders=8 rtt=20 queue=200 warm_up=40000 time=60000"},
    {"damage/one_of_2_senders", "first_loss=4 senders=2 gbps=25 rtt=200 warm_up=40000 time=60000"},

    {"buffer/200us", "gbps=25 rmem=212.992 rtt=200"},
    {"buffer/2ms", "rmem=212.992 rtt=2000 warm_up=150000 time=100000"},
    {"buffer/50us_pauses", "gbps=25 rmem=212.992 pauses=1 warm_up=20000 time=100000"},
    {"buffer/200us_pauses", "gbps=25 rmem=212.992 rtt=200 pauses=1 warm_up=20000 time=100000"},
    {"buffer/2ms_pauses", "rmem=212.992 rtt=2000 pauses=1 warm_up=100000 time=400000"}};
/* clang-format on */


/* Queues start at 200 KB: a shorter one needs longer than these cases last. */
static test_case draw_case(std::mt19937_64 &random, const std::string &name,
                           std::initializer_list<int> senders)
{
    const auto pick = [&random](std::initializer_list<int> choices) {
        return choices.begin()[random() % choices.size()];
    };
    const int gbps    = pick({10, 25});
    const int rtt     = pick({10, 30, 100, 300});
    const int warm_up = 40000 + (150 * rtt);
    std::string text;

    for (const auto &[field, value] :
         std::initializer_list<std::pair<const char *, int>>{
                 {"senders", pick(senders)},
                 {"gbps", gbps},
                 {"host_gbps", pick({gbps, 100})},
                 {"rtt", rtt},
                 {"queue", pick({200, 500, 1000, 4000})},
                 {"mark", pick({0, 0, 100})},
                 {"moderation", pick({0, 50, 125})},
                 {"mtu", pick({1500, 9000})},
                 {"warm_up", warm_up},
                 {"time", warm_up / 2},
                 {"seed", int(random() % 1000000)}}) {
        text += std::string(field) + "=" + std::to_string(value) + " ";
    }
    return {name, text};
}

std::vector<test_case> all_cases(uint64_t seed)
{
    std::vector<test_case> cases = FIXED_CASES;
    std::mt19937_64 random(seed);

    for (int i = 1; i <= 4; ++i) {
        const std::string suffix = "/drawn_" + std::to_string(i);

        cases.push_back(draw_case(random, "one" + suffix, {1}));
        cases.push_back(draw_case(random, "incast" + suffix, {2, 5, 12, 40}));
    }
    return cases;
}
