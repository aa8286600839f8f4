# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
"""Runs passes over UCX's tests, a batch at a time on each host of run.sh's sandbox."""

import argparse
import json
import os
import queue
import re
import resource
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import gtest_run
import plan
from exclusions import read_exclusions
from gtest_run import Result, Test, Verdict
from plan import matches, suite_of
from record import Entry, Key, Record

BATCH = 100  # Tests per process, which takes 0.4 s to start
LONGEST_LIMIT = 3  # How many times --limit the tests of plan.LONGEST may take


@dataclass
class Pass:
    name: str
    loss: float
    tests: list[Test]
    unfinished: Counter[str] = field(default_factory=Counter)  # Tests of each suite
    seen: int = 0  # Packets
    lost: int = 0

    def __str__(self) -> str:
        return f"{self.name}, {self.loss:g}% loss"

    def key(self, test: Test) -> Key:
        return Key(self.name, f"{self.loss:g}", test.name)


class Batch(NamedTuple):
    of: Pass
    seed: str
    waits_for_timeout: bool
    tests: list[Test]

    def is_longest(self) -> bool:
        return matches(self.tests[0].name, plan.LONGEST)


class Host:
    """Both ends of a test are in one process, so its packets cross loopback,
    whichever device they are addressed to."""

    def __init__(self, pid: str = "") -> None:
        """Without the id of a process in it, this is our own host, and is left as it is."""
        self.enter = ["nsenter", f"--target={pid}", "--net", "--uts", "--ipc", "--mount",
                      f"--wd={os.getcwd()}"] if pid else []

    def start_counting(self, one_pass: Pass) -> None:
        protocol = "tcp" if one_pass.name in ("tcp", "sockcm") else "udp"
        if self.enter:
            subprocess.run([*self.enter, "nft", "-f", "-"], check=True, text=True, input=f"""
                add table inet conformance
                delete table inet conformance
                table inet conformance {{
                    counter seen {{}}
                    counter lost {{}}
                    chain packets {{
                        type filter hook input priority 0
                        meta l4proto {protocol} counter name seen \
                            numgen random mod 100000 < {round(one_pass.loss * 1000)} \
                            counter name lost drop
                    }}
                }}
                """)

    def packets(self) -> Counter[str]:
        if not self.enter:
            return Counter()
        listing = json.loads(subprocess.check_output(
            [*self.enter, "nft", "-j", "list", "counters", "table", "inet", "conformance"]))
        return Counter({item["counter"]["name"]: item["counter"]["packets"]
                        for item in listing["nftables"] if "counter" in item})


class Run:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.record = Record(args.results)
        self.exclusions = read_exclusions().tests
        self.hosts = [Host(pid) for pid in args.host] or [Host()]
        self.free_hosts: queue.SimpleQueue[Host] = queue.SimpleQueue()
        self.lock = threading.Lock()  # For the output, the record and the passes
        self.failures: list[str] = []  # Beyond those in the record
        self.num_skipped = 0  # Likewise

    def fail(self, what: str) -> None:
        print(f"FAIL  {what}")
        self.failures.append(what)

    def skip(self, what: str) -> None:
        print(f"skip  {what}")
        self.num_skipped += 1

    def choose(self, name: str, loss: float, tests: list[Test]) -> Pass:
        if self.args.ci:
            tests = plan.ci_part(tests, loss > 0 or name == "shm_usnic_ud")
        one_pass = Pass(name, loss, [test for test in tests
                                     if matches(test.name, self.args.filter)])
        if self.args.failed:
            one_pass.tests = [test for test, entry in self.entries_of(one_pass)
                              if entry.verdict == Verdict.FAILED.value]
        return one_pass

    def make_passes(self) -> list[Pass]:
        listing = gtest_run.list_tests([*self.hosts[0].enter, *self.args.command],
                                       plan.environment(""))
        passes = []
        for name in self.args.name:
            tests = plan.tests_of(name, listing)
            losses = self.args.loss[:1] if name in plan.ONE_PASS else self.args.loss
            chosen = [self.choose(name, loss, tests) for loss in losses]
            passes += [one_pass for one_pass in chosen if one_pass.tests]
            if not tests and name == "ib_ud":
                self.skip("ib_ud: no verbs device is in reach")
            elif not tests:
                self.fail(f"UCX does not offer {name}")
            elif not any(one_pass.tests for one_pass in chosen):
                self.skip(f"{name}: the options select none of its tests")
        return passes

    def entries_of(self, one_pass: Pass) -> list[tuple[Test, Entry]]:
        return [(test, entry) for test in one_pass.tests
                if (entry := self.record.entries.get(one_pass.key(test)))]

    def make_batches(self, one_pass: Pass) -> list[Batch]:
        earlier = dict(self.entries_of(one_pass))
        tests = [test for test in one_pass.tests if not (self.args.resume and test in earlier)]
        # A failure stays on record until its test has run again.
        self.record.forget([] if self.args.failed else map(one_pass.key, tests))
        one_pass.unfinished.update(map(suite_of, tests))

        groups: dict[tuple[str, bool, str], list[Test]] = defaultdict(list)
        for test in tests:
            seed = earlier[test].seed if self.args.failed else os.environ["TEST_SEED"]
            reasons = [reason for pattern, reason in self.exclusions.items()
                       if matches(test.name, pattern)]
            if reasons:
                self.note(one_pass, seed, Result(test, Verdict.SKIPPED, f"excluded: {reasons[0]}"))
            else:
                alone = test.name if matches(test.name, plan.LONGEST) else ""
                groups[seed, matches(suite_of(test), plan.WAIT_FOR_TIMEOUT), alone].append(test)

        size = min(BATCH, max(len(tests) // len(self.hosts), 1))
        return [Batch(one_pass, seed, waits, group[start:start + size])
                for (seed, waits, _), group in groups.items()
                for start in range(0, len(group), size)]

    def note(self, one_pass: Pass, seed: str, result: Result) -> None:
        """A test gets a second result, a failure, if its process then ends badly."""
        test, verdict, reason = result.test, result.verdict, result.reason
        if verdict == Verdict.SKIPPED and matches(test.name, plan.NEVER_SKIPPED):
            verdict, reason = Verdict.FAILED, f"was skipped: {reason}"
        self.record.add(one_pass.key(test),
                        Entry(verdict.value, seed, f"{result.seconds:.2f}", reason))
        if verdict == Verdict.FAILED:
            print(f"FAIL  [{one_pass}] {test}: {reason}")
            print(re.sub(r"(?m)^(?=.)", "      ", result.output), end="")
        elif result.seconds >= 5:
            print(f"slow  [{one_pass}] {test} ({result.seconds:.0f} s)")
        if not result.repeated:
            one_pass.unfinished[suite_of(test)] -= 1
            if one_pass.unfinished[suite_of(test)] == 0:
                self.print_suite(one_pass, suite_of(test))

    def print_suite(self, one_pass: Pass, suite: str) -> None:
        entries = [entry for test, entry in self.entries_of(one_pass) if suite_of(test) == suite]
        seconds = [float(entry.seconds) for entry in entries
                   if entry.verdict == Verdict.PASSED.value]
        if seconds:
            print(f"ok    [{one_pass}] {suite}: {len(seconds)} of {len(entries)} "
                  f"({sum(seconds):.1f} s)")
        for reason, count in Counter(entry.reason for entry in entries
                                     if entry.verdict == Verdict.SKIPPED.value).items():
            print(f"skip  [{one_pass}] {suite}: {count} of {len(entries)}: {reason}")

    def run_batch(self, batch: Batch) -> None:
        host = self.free_hosts.get()
        try:
            host.start_counting(batch.of)
            runner = gtest_run.Runner(
                [*host.enter, *self.args.command, "-s", batch.seed],
                plan.environment(batch.of.name, batch.waits_for_timeout),
                self.args.limit * (LONGEST_LIMIT if batch.is_longest() else 1), self.args.verbose)
            for result in runner.run(batch.tests):
                with self.lock:
                    self.note(batch.of, batch.seed, result)
            packets = host.packets()
        finally:
            self.free_hosts.put(host)
        with self.lock:
            batch.of.seen += packets["seen"]
            batch.of.lost += packets["lost"]

    def check_pass(self, one_pass: Pass) -> None:
        """Only what an option selects may be small, or send nothing."""
        passed = sum(entry.verdict == Verdict.PASSED.value
                     for _, entry in self.entries_of(one_pass))
        print(f"[{one_pass}] {passed} of {len(one_pass.tests)} passed; "
              f"the network lost {one_pass.lost} of {one_pass.seen} packets")
        if not self.args.filter and not self.args.failed:
            least = plan.LEAST_RUN[one_pass.name] // (10 if self.args.ci else 1)
            if passed < least:
                self.fail(f"[{one_pass}] fewer than {least} tests really ran")
            if one_pass.seen == 0 and one_pass.name != "ib_ud" and not self.args.resume:
                self.fail(f"[{one_pass}] no packet was sent")
        if one_pass.loss * one_pass.seen > 2000 and one_pass.lost == 0:
            self.fail(f"[{one_pass}] no packet was lost")

    def run(self, passes: list[Pass]) -> None:
        start = time.monotonic()
        batches = [batch for one_pass in passes for batch in self.make_batches(one_pass)]
        for host in self.hosts:
            self.free_hosts.put(host)
        # The longest never wait, and UCX's deadlines go by the wall clock. So each
        # has a core to itself.
        cores = min(len(os.sched_getaffinity(0)), len(self.hosts))
        for longest, workers in (True, cores), (False, len(self.hosts)):
            with ThreadPoolExecutor(workers) as pool:
                list(pool.map(self.run_batch, [batch for batch in batches
                                               if batch.is_longest() == longest]))
        if self.args.host:
            for one_pass in passes:
                self.check_pass(one_pass)
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"the tests took {time.monotonic() - start:.0f} s, "
              f"and {usage.ru_utime + usage.ru_stime:.0f} s of CPU")

    def summarize(self, passes: list[Pass]) -> int:
        totals = Counter({Verdict.FAILED.value: len(self.failures),
                          Verdict.SKIPPED.value: self.num_skipped})
        for one_pass in passes:
            for test, entry in self.entries_of(one_pass):
                totals[entry.verdict] += 1
                if entry.verdict == Verdict.FAILED.value:
                    print(f"failed: [{one_pass}, TEST_SEED={entry.seed}] {test}: {entry.reason}")
        for failure in self.failures:
            print(f"failed: {failure}")
        print(", ".join(f"{totals[verdict.value]} {verdict.value}" for verdict in Verdict))
        return int(totals[Verdict.FAILED.value] > 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--name", choices=plan.FILTERS, action="append", required=True)
    parser.add_argument("--loss", type=float, action="append", required=True)
    parser.add_argument("--host", action="append", default=[], metavar="PID",
                        help="a process in a host to run on; with none, the tests run "
                             "here, and no packet is dropped or counted")
    parser.add_argument("--results", type=Path)
    parser.add_argument("--filter", default="")
    parser.add_argument("--limit", type=int, default=120)
    for flag in ("--ci", "--list", "--verbose"):
        parser.add_argument(flag, action="store_true")
    again = parser.add_mutually_exclusive_group()
    again.add_argument("--resume", action="store_true")
    again.add_argument("--failed", action="store_true")
    parser.add_argument("command", nargs="+")

    run = Run(parser.parse_args())
    passes = run.make_passes()
    if run.args.list:
        print(*(test for one_pass in passes for test in one_pass.tests), sep="\n")
        return run.summarize([])
    run.run(passes)
    return run.summarize(passes)


if __name__ == "__main__":
    sys.exit(main())
