/**
 * Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
 */

/* Runs the cases that its arguments name, and judges them. See run.sh. */

#include "cases.h"
#include "scenario.h"

#include <algorithm>
#include <cinttypes>
#include <cstdlib>
#include <cstring>
#include <map>
#include <stdexcept>

namespace {

/* Collects the figures of one case, and those that miss their bound. */
class verdict {
public:
    void at_least(const char *what, double value, double bound)
    {
        note(what, value, value >= bound, "under", bound);
    }

    void at_most(const char *what, double value, double bound)
    {
        note(what, value, value <= bound, "over", bound);
    }

    void show(const char *what, double value)
    {
        note(what, value, true, "", 0);
    }

    std::string text;
    bool passed = true;

private:
    void note(const char *what, double value, bool holds, const char *side,
              double bound)
    {
        char words[100];

        snprintf(words, sizeof(words), holds ? "%s %.3g" : "%s %.3g IS %s %.3g",
                 what, value, side, bound);
        text += (text.empty() ? "" : ", ") + std::string(words);
        passed = passed && holds;
    }
};

using judge = void (*)(const scenario &, const outcome &, verdict &);

} // namespace

/* The same network, with a flow of TCP in the place of each of ours */
static outcome with_tcp(scenario setup, double scenario::*kind)
{
    setup.*kind   = std::min(setup.senders, 8.0);
    setup.senders = 0;
    return run_scenario(setup);
}

static void judge_tcp(const scenario &, const outcome &got, verdict &result)
{
    result.at_least("TCP %", 100 * got.tcp, 95);
    result.show("Jain", got.fairness);
}

static void judge_one(const scenario &, const outcome &got, verdict &result)
{
    result.at_least("goodput %", 100 * got.ours, 90);
    result.at_most("resent %", 100 * got.resent, 2);
}

static void judge_incast(const scenario &, const outcome &got, verdict &result)
{
    result.at_least("goodput %", 100 * got.ours, 85);
    result.at_least("Jain", got.fairness, 0.9);
    result.at_most("resent %", 100 * got.resent, 5);
}

static void
judge_delay(const scenario &setup, const outcome &got, verdict &result)
{
    const double cubic = with_tcp(setup, &scenario::cubic).p99_wait;

    result.at_least("goodput %", 100 * got.ours, 85);
    result.at_least("cubic's p99 us", cubic, 100);
    result.at_most("p99 us", got.p99_wait, cubic / 2);
    result.show("in empty round trips", got.p99_wait / setup.rtt);
}

static void
judge_ecn(const scenario &setup, const outcome &got, verdict &result)
{
    judge_incast(setup, got, result);
    result.at_most("dropped %", 100 * got.dropped, 0.1);
}

static void judge_share(const scenario &, const outcome &got, verdict &result)
{
    result.at_least("ours %", 100 * got.ours, 30);
    result.at_least("TCP %", 100 * got.tcp, 30);
}

static void
judge_outnumbered(const scenario &setup, const outcome &got, verdict &result)
{
    const double ratio = (got.ours / setup.senders) / (got.tcp / setup.reno);

    result.at_least("ours of a TCP flow's", ratio,
                    (setup.senders > 1) ? 0.1 : 0.25);
    result.at_least("a TCP flow's of ours", 1 / ratio, 0.5);
    result.at_most("resent %", 100 * got.resent, 10);
}

static void judge_police(const scenario &, const outcome &got, verdict &result)
{
    result.at_least("goodput %", 100 * (got.ours + got.tcp), 70);
    result.at_least("ours %", 100 * got.ours, 30);
    result.at_most("resent %", 100 * got.resent, 5);
}

/* Where TCP fills the link too, the two differ only by chance. */
static void
judge_loss(const scenario &setup, const outcome &got, verdict &result)
{
    const double tcp = std::max(with_tcp(setup, &scenario::reno).tcp,
                                with_tcp(setup, &scenario::cubic).tcp);

    result.at_least("goodput %", 100 * got.ours, std::min(100 * tcp, 95.0));
    result.show("TCP %", 100 * tcp);
}

/* The index is 0.5 if one of two senders is starved. */
static void
judge_damage(const scenario &setup, const outcome &got, verdict &result)
{
    result.at_least("goodput %", 100 * got.ours, 50);
    result.at_least("Jain", got.fairness, 0.6);
    result.at_most("resent %", 100 * got.resent, setup.loss + 2);
}

/* Release 1.0 sends at most 138 packets in a round trip to such a buffer. */
static void
judge_buffer(const scenario &setup, const outcome &got, verdict &result)
{
    const double released = 138 * (setup.mtu + ETHERNET_OVERHEAD) * 8 /
                            (setup.rtt * USEC) / setup.gbps;
    scenario large = setup;

    large.rmem = scenario("").rmem;

    const double with_4_mib = run_scenario(large).ours;
    const double running    = (setup.pauses > 0) ? 0.9 : 1;

    result.at_least("goodput %", 100 * got.ours,
                    100 * std::min(released * running, 0.9 * with_4_mib));
    result.at_most("resent %", 100 * got.resent, 5);
    result.show("of that with 4 MiB", got.ours / with_4_mib);
}

static bool run_case(const test_case &which)
{
    static const std::map<std::string, judge> judges = {
            {"tcp", judge_tcp},       {"one", judge_one},
            {"incast", judge_incast}, {"delay", judge_delay},
            {"ecn", judge_ecn},       {"share", judge_share},
            {"police", judge_police}, {"loss", judge_loss},
            {"buffer", judge_buffer}, {"outnumbered", judge_outnumbered},
            {"damage", judge_damage}};
    const scenario setup(which.scenario);
    const outcome got = run_scenario(setup);
    verdict result;

    judges.at(which.name.substr(0, which.name.find('/')))(setup, got, result);
    if (got.failed) {
        result.at_most("failed endpoints", 1, 0);
    }

    printf("%s  %s: %s\n", result.passed ? "ok  " : "FAIL", which.name.c_str(),
           result.text.c_str());
    if (!result.passed) {
        printf("      --trace '%s'\n", which.scenario.c_str());
    }
    return result.passed;
}

static int run(const std::vector<std::string> &args, uint64_t seed)
{
    bool passed = true;

    if ((args.size() == 2) && (args[0] == "--trace")) {
        const outcome got = run_scenario(scenario(args[1]), stdout);

        printf("# ours %.1f%%, TCP %.1f%%, Jain %.3f, resent %.2f%%, dropped "
               "%.2f%%, p99 wait %.0f us\n",
               100 * got.ours, 100 * got.tcp, got.fairness, 100 * got.resent,
               100 * got.dropped, got.p99_wait);
        return 0;
    }

    for (const test_case &each : all_cases(seed)) {
        if (args.empty()) {
            printf("%s %s %s\n", each.name.c_str(),
                   each.is_long ? "long" : "ci", each.scenario.c_str());
        } else if (std::count(args.begin(), args.end(), each.name) > 0) {
            passed = run_case(each) && passed;
        }
    }
    return passed ? 0 : 1;
}

int main(int argc, char **argv)
{
    const char *seed = getenv("TEST_SEED");

    try {
        return run({argv + 1, argv + argc},
                   (seed == nullptr) ? 1 : std::stoull(seed));
    } catch (const std::exception &error) {
        fprintf(stderr, "fabric: %s\n", error.what());
        return 2;
    }
}
