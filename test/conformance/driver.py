# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
"""One pass over UCX's tests for one of our names, inside run.sh's sandbox."""

import argparse
import json
import os
import re
import subprocess
import sys
from collections import Counter
from fnmatch import fnmatchcase
from itertools import groupby
from pathlib import Path

import gtest_run
from gtest_run import Result, Test, Verdict

EXCLUSIONS = Path(__file__).with_name("exclusions")
FILTERS = {
    "usnic_ud": "usnic_ud/*:usnic/*",
    "ib_ud": "ib_ud/*:ibud/*",
    "sockcm": "sockcm/*:usnic_ud/test_ucp_sockaddr*:tcp/test_ucp_sockaddr*",
    "tcp": "tcp/*",
}
# These wait for a dead peer, and shorten the timeouts of UCX's own transports.
WAIT_FOR_TIMEOUT = "*peer_failure*:*uct_cancel*:*sockaddr*"
SLOW = "*huge*:*stress*"
# UCX skips these core tests if a limit of ours is not as it expects.
NEVER_SKIPPED = ("*_ud/uct_p2p_am_test.am_?copy/*:*_ud/uct_p2p_rma_test.???_?copy/*:"
                 "*_ud/test_uct_pending.pending_op/*")
# Fewer than this in a whole pass means that a lost capability skips the rest.
LEAST_RUN = {"usnic_ud": 500, "ib_ud": 500, "sockcm": 250, "tcp": 500}


def matches(name: str, gtest_filter: str) -> bool:
    wanted, _, unwanted = gtest_filter.partition("-")

    def any_of(patterns: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns.split(":"))

    return any_of(wanted or "*") and not any_of(unwanted)


def ci_part(tests: list[Test], lossy: bool) -> list[Test]:
    """Neighbouring tests take different variants, so that all come to be used."""
    # UCX skips most "loopback" variants, where an interface talks to itself.
    quick = [test for test in tests if not matches(test.name, SLOW)
             and not test.parameter.endswith("/loopback")]
    groups = [list(variants) for _, variants in
              groupby(quick, lambda test: test.name.rpartition("/")[0])]
    part = [variants[i % len(variants)] for i, variants in enumerate(groups)]
    return part[::3] if lossy else part


def read_exclusions() -> dict[str, str]:
    exclusions = {}
    for line in EXCLUSIONS.read_text().splitlines():
        if line and not line.startswith("#"):
            pattern, _, reason = line.partition(" ")
            if not reason.strip():
                sys.exit(f"{EXCLUSIONS}: no reason for {pattern}")
            exclusions[pattern] = reason.strip()
    return exclusions


def environment(name: str, suite: str = "") -> dict[str, str]:
    # The suite chooses its transports with ucp_config_modify(), not UCX_TLS.
    settings = {"UCX_USNIC_UD_ENABLE": "y", "UCX_IB_UD_ENABLE": "y"}
    if name == "sockcm":
        settings["UCX_SOCKADDR_TLS_PRIORITY"] = "sockcm"
    if matches(suite, WAIT_FOR_TIMEOUT):
        settings |= {"UCX_USNIC_UD_TIMEOUT": "3s", "UCX_IB_UD_TIMEOUT": "3s"}
    return settings | dict(os.environ)


def packets(counter: str) -> int:
    listing = subprocess.check_output(
        ["nft", "-j", "list", "counter", "inet", "conformance", counter])
    return int(json.loads(listing)["nftables"][-1]["counter"]["packets"])


class Pass:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.totals: Counter[Verdict] = Counter()
        self.failures: list[str] = []
        self.exclusions = read_exclusions()

    def fail(self, what: str, output: str = "") -> None:
        print(f"FAIL  {what}")
        print(re.sub(r"(?m)^(?=.)", "      ", output), end="")
        self.totals[Verdict.FAILED] += 1
        self.failures.append(what)

    def results_of(self, suite: str, tests: list[Test]) -> list[Result]:
        results, wanted = [], []
        for test in tests:
            reasons = [reason for pattern, reason in self.exclusions.items()
                       if matches(test.name, pattern)]
            if reasons:
                results.append(Result(test, Verdict.SKIPPED, f"excluded: {reasons[0]}"))
            else:
                wanted.append(test)
        runner = gtest_run.Runner(
            [*self.args.command, "-s", os.environ["TEST_SEED"]],
            environment(self.args.name, suite), self.args.limit, self.args.verbose)
        for result in runner.run(wanted):
            results.append(result)
            if result.verdict == Verdict.FAILED:
                self.fail(f"{result.test}: {result.reason}", result.output)
            elif result.verdict == Verdict.SKIPPED and matches(result.test.name, NEVER_SKIPPED):
                self.fail(f"{result.test} was skipped: {result.reason}")
            elif result.seconds >= 5:
                print(f"slow  {result.test} ({result.seconds:.0f} s)")
        return results

    def run_suite(self, suite: str, tests: list[Test]) -> None:
        results = self.results_of(suite, tests)
        passed = [result for result in results if result.verdict == Verdict.PASSED]
        skips = Counter(result.reason for result in results
                        if result.verdict == Verdict.SKIPPED)
        if passed:
            print(f"ok    {suite}: {len(passed)} of {len(tests)} "
                  f"({sum(result.seconds for result in passed):.1f} s)")
        for reason, count in skips.items():
            print(f"skip  {suite}: {count} of {len(tests)}: {reason}")
        self.totals.update({Verdict.PASSED: len(passed), Verdict.SKIPPED: skips.total()})

    def check_the_pass(self) -> None:
        """Only what a filter selects may be small, or send nothing."""
        name, seen, lost = self.args.name, packets("seen"), packets("lost")
        print(f"the network lost {lost} of {seen} packets")
        if not self.args.filter:
            least = LEAST_RUN[name] // (10 if self.args.ci else 1)
            if self.totals[Verdict.PASSED] < least:
                self.fail(f"fewer than {least} tests really ran")
            if seen == 0 and name != "ib_ud":
                self.fail(f"{name} sent no packet")
        if self.args.loss * seen > 2000 and lost == 0:
            self.fail("no packet was lost")

    def run(self) -> None:
        name = self.args.name
        # A transport's UCT tests come once for each device; one is enough.
        tests = [test for test in gtest_run.list_tests(self.args.command, environment(name))
                 if matches(test.name, FILTERS[name])
                 and test.parameter.split("/")[:2] != [name, "lo"]]
        part = ci_part(tests, self.args.loss > 0) if self.args.ci else tests
        chosen = [test for test in part if matches(test.name, self.args.filter)]
        if not any(test.name.startswith(f"{name}/") for test in tests):
            if name != "ib_ud":
                self.fail(f"UCX does not offer {name}")
                return
            print("skip  ib_ud: no verbs device is in reach")
            self.totals[Verdict.SKIPPED] += 1
        elif not chosen:
            print(f"skip  {name}: the filter matches none of its tests")
            self.totals[Verdict.SKIPPED] += 1
        elif self.args.list:
            print(*chosen, sep="\n")
        else:
            for suite, members in groupby(chosen, lambda test: test.name.split(".")[0]):
                self.run_suite(suite, list(members))
            if not self.args.uncounted:
                self.check_the_pass()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--name", choices=FILTERS, required=True)
    parser.add_argument("--loss", type=float, required=True)
    parser.add_argument("--filter", default="")
    parser.add_argument("--ci", action="store_true")
    parser.add_argument("--limit", type=int, default=120)
    parser.add_argument("--uncounted", action="store_true",
                        help="the caller, not run.sh's sandbox, counts the packets")
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--verbose", action="store_true")
    parser.add_argument("command", nargs="+")
    one_pass = Pass(parser.parse_args())
    one_pass.run()
    for failure in one_pass.failures:
        print(f"failed: {failure}")
    print(", ".join(f"{one_pass.totals[verdict]} {verdict.value}" for verdict in Verdict))
    return int(bool(one_pass.failures))


if __name__ == "__main__":
    sys.exit(main())
