# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
"""Tests gtest_run.py on a stand-in, whose tests do what their names say."""

import os
import unittest

from gtest_run import Runner, Test

STAND_IN = r"""
ulimit -c 0
status=0 IFS=:
for name in ${2#--gtest_filter=}; do
    [ "$name" != absent ] || continue
    echo "[ RUN      ] $name <device>"
    case $name in
    skips) echo "[     SKIP ] (no such (thing))" ;;
    crashes) kill -SEGV $$ ;;
    exits) exit 0 ;;
    hangs) while :; do echo busy; sleep 0.1; done ;;
    spoils_exit) status=3 ;;
    fails) echo "[  FAILED  ] $name, where GetParam() = device (0 ms)"; status=1; continue ;;
    esac
    echo "[       OK ] $name (0 ms)"
done
exit $status
"""


def run(*names: str) -> list[str]:
    runner = Runner(["sh", "-c", STAND_IN, "gtest"], dict(os.environ),
                    2 if "hangs" in names else 60, False)
    return [f"{result.test.name}: {result.reason or result.verdict.value}"
            for result in runner.run([Test(name, "device") for name in names])]


class RunnerTest(unittest.TestCase):
    def test_verdicts(self) -> None:
        self.assertEqual(run("skips", "fails", "works"),
                         ["skips: no such (thing)", "fails: failed", "works: passed"])

    def test_an_early_end_costs_one_test(self) -> None:
        self.assertEqual(run("crashes", "exits", "hangs", "works"),
                         ["crashes: the program ended with status -11",
                          "exits: the program ended with status 0",
                          "hangs: hung for 2 s", "works: passed"])

    def test_unclean_exit(self) -> None:
        self.assertEqual(run("spoils_exit"),
                         ["spoils_exit: passed",
                          "spoils_exit: after it, the program ended with status 3"])

    def test_a_test_that_never_starts(self) -> None:
        self.assertEqual(run("absent", "works"),
                         ["works: passed",
                          "absent: never started: the program ended with status 0"])


if __name__ == "__main__":
    unittest.main()
