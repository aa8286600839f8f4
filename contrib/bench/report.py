#!/usr/bin/env python3
# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
"""usage: report.py DIR

Reads contrib/bench.sh's samples.csv and targets.tsv in DIR. Prints the tables
and the verdicts, and writes summary.csv, targets.csv and plots/*.svg there.
"""

import csv
import shutil
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Point(NamedTuple):
    section: str
    candidate: str
    mtu: str
    loss: str
    offloads: str
    size: str
    metric: str
    unit: str


class Verdict(NamedTuple):
    target: str
    measured: str
    must: str
    must_verdict: str
    aim: str
    aim_verdict: str


Samples = dict[Point, list[float]]

# One colour for a candidate in every plot; they suit colour-blind readers too.
COLOURS = {"usnic_ud": "#0072b2", "tcp": "#d55e00", "fi-net": "#009e73",
           "fi-rxd": "#cc79a7", "btl-tcp": "#e69f00", "usnic_ud-208k": "#56b4e9"}
AXES = {"size": "message size", "loss": "packets lost each way"}


def read_samples(path: Path) -> Samples:
    samples: Samples = defaultdict(list)
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            samples[Point(*(row[field] for field in Point._fields))].append(float(row["value"]))
    return dict(samples)


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def group(points: Iterable[Point], *ignored: str) -> dict[Point, list[Point]]:
    """Gathers the points that differ in the ignored fields only."""
    groups: dict[Point, list[Point]] = defaultdict(list)
    for point in points:
        groups[point._replace(**dict.fromkeys(ignored, ""))].append(point)
    return groups


def candidates_of(points: Iterable[Point]) -> list[str]:
    return sorted({point.candidate for point in points},
                  key=lambda name: (not name.startswith("usnic_ud"), name != "tcp", name))


def number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def size_text(size: str) -> str:
    for unit, scale in (("MiB", 1 << 20), ("KiB", 1 << 10), ("B", 1)):
        if int(size) >= scale and int(size) % scale == 0:
            return f"{int(size) // scale} {unit}"
    return ""


def link_text(point: Point) -> str:
    return (f"MTU {point.mtu}" + (f", {point.loss}% loss" if point.loss not in ("", "0") else "")
            + (", no offload" if point.offloads == "off" else ""))


def print_table(rows: list[list[str]], left: int) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        print("  ".join(cell.ljust(width) if i < left else cell.rjust(width)
                        for i, (cell, width) in enumerate(zip(row, widths))).rstrip())


def cell_text(values: list[float]) -> str:
    if not values:
        return "-"
    median = statistics.median(values)
    if len(values) == 1 or median == 0:
        return number(median)
    return f"{number(median)} ({(max(values) - min(values)) / abs(median):4.0%})"


def print_section(name: str, samples: Samples) -> None:
    points = [point for point in samples if point.section == name]
    names = candidates_of(points)
    rows = [[name, "size", "", *names]]
    for key in sorted(group(points, "candidate"),
                      key=lambda p: (int(p.mtu), p.metric, int(p.size), float(p.loss))):
        rows.append([link_text(key), size_text(key.size), f"{key.metric}, {key.unit}",
                     *(cell_text(samples.get(key._replace(candidate=each), []))
                       for each in names)])
    print()
    print_table(rows, left=3)


def parse_fields(words: str) -> dict[str, str]:
    return {name: value for name, _, value in (word.partition("=") for word in words.split())}


def target_figures(samples: Samples, wanted: dict[str, str], operator: str,
                   reference: dict[str, str]) -> dict[Point, float]:
    figures = {}
    for point, values in samples.items():
        if any(getattr(point, field) != value for field, value in wanted.items()):
            continue
        if not operator:
            figures[point] = statistics.median(values)
        elif others := samples.get(point._replace(**reference)):
            ours, theirs = statistics.median(values), statistics.median(others)
            figures[point] = ours / theirs if operator == "/" else ours - theirs
    return figures


def judge(samples: Samples, line: str) -> Verdict:
    mtu, section, text, sense, must, aim, where, operator, reference = (
        line.split("\t") + ["", ""])[:9]
    wanted = {"section": section, "candidate": "usnic_ud", "mtu": mtu, "loss": "0",
              "offloads": "on", **parse_fields(where)}
    figures = target_figures(samples, wanted, operator, parse_fields(reference))
    # Otherwise the runs that survived could meet a target alone.
    failed = target_figures(samples, {**wanted, "metric": "failed"}, "", {})
    sign = 1 if sense == "<=" else -1
    worst = max(figures, key=lambda point: sign * figures[point], default=None)

    def against(bound: str) -> tuple[str, str]:
        if not bound:
            return "", ""
        if worst is None and not failed:
            return f"{sense} {bound}", "-"
        met = not failed and worst is not None and sign * figures[worst] <= sign * float(bound)
        return f"{sense} {bound}", "met" if met else "MISSED"

    if failed or worst is None:
        measured = "a run failed" if failed else "not run"
    else:
        measured = number(figures[worst]) + (f" at {size_text(worst.size)}" * (len(figures) > 1))
    return Verdict(text, measured, *against(must), *against(aim))


def plot_script(samples: Samples, key: Point, points: list[Point], axis: str) -> str:
    places = sorted({getattr(point, axis) for point in points}, key=float)
    if axis == "size":
        title = link_text(key)
        scale = f"set logscale x 2; set xrange [{places[0]} / 1.3:{places[-1]} * 1.3]"
        position, labels = places, [size_text(place) for place in places]
    else:
        title, scale = f"{size_text(key.size)}, {link_text(key)}", "set offsets 0.2, 0.2"
        position, labels = [str(i) for i in range(len(places))], [f"{p}%%" for p in places]
    # To gnuplot a label is a format, hence the doubled percent sign.
    tics = ", ".join(f'"{label}" {x}' for label, x in zip(labels, position))
    figure = key.metric + " latency" * (key.metric in ("p50", "p99", "mean"))
    lines = ['set terminal svg size 760,440 font "sans,13" noenhanced background "white"',
             f'set title "{key.section}: {title} (median and range of the rounds)"',
             f'set xlabel "{AXES[axis]}"; set ylabel "{figure}, {key.unit}"',
             f"{scale}; set xtics rotate by -35 ({tics}); set grid; set key outside",
             "set logscale y" if key.unit == "us" else "set yrange [0:]"]
    curves = []
    for i, name in enumerate(candidates_of(points)):
        lines.append(f"$curve{i} << END")
        for place, x in zip(places, position):
            if values := samples.get(key._replace(candidate=name, **{axis: place})):
                lines.append(f"{x} {statistics.median(values)} {min(values)} {max(values)}")
        lines.append("END")
        curves.append(f'$curve{i} with yerrorlines lw 2 pt {5 + 2 * i} ps 0.6 '
                      f'lc rgb "{COLOURS.get(name, "#555555")}" title "{name}"')
    return "\n".join([*lines, "plot " + ", ".join(curves), ""])


def write_plots(samples: Samples, directory: Path) -> None:
    """Plots each figure that was taken at three or more sizes or losses."""
    if not shutil.which("gnuplot"):
        print("no plots: gnuplot is not installed")
        return
    for axis in AXES:
        for key, points in group(samples, "candidate", axis).items():
            if key.metric == "failed" or len({getattr(point, axis) for point in points}) < 3:
                continue
            parts = [key.section, key.metric, key.size and f"{key.size}B", f"mtu{key.mtu}",
                     key.loss.strip("0") and f"loss{key.loss}"]
            with (directory / ("-".join(filter(None, parts)) + ".svg")).open("w") as file:
                subprocess.run(["gnuplot"], input=plot_script(samples, key, points, axis),
                               text=True, stdout=file, check=True)


def main(directory: Path) -> None:
    samples = read_samples(directory / "samples.csv")
    write_csv(directory / "summary.csv", [*Point._fields, "rounds", "median", "min", "max"],
              ([*point, len(values), f"{statistics.median(values):.6g}", min(values), max(values)]
               for point, values in samples.items()))
    print((directory / "machine.txt").read_text())
    print("Medians of the rounds. In brackets the spread: (largest - smallest) / median.")
    for name in dict.fromkeys(point.section for point in samples):
        print_section(name, samples)

    verdicts = [judge(samples, line)
                for line in (directory / "targets.tsv").read_text().splitlines()]
    write_csv(directory / "targets.csv", Verdict._fields, verdicts)
    if verdicts:
        print()
        print_table([["target", "measured", "must", "", "aim", ""], *map(list, verdicts)], left=1)
    write_plots(samples, directory / "plots")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
