#!/usr/bin/env python3
"""Compares the benchmarks of two builds of the isobit command in one run.

The builds take turns, in the order old, new, new, old and so on, so that a drifting clock or a
neighbour's load falls on both alike. A workload's time is the median over its build's turns, and
its noise is the larger of the two builds' ranges. Other options go to `isobit bench`.

Exit codes: 0 within the limit, 1 a workload is slower than that or is gone, 2 a build failed.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

Times = dict[str, list[float]]


def add_turn(command: Path, options: list[str], times: Times) -> None:
    done = subprocess.run(
        [command.resolve(), "bench", "--json", "-", *options], capture_output=True, text=True
    )
    if done.returncode != 0:
        raise OSError(f"{command} failed: {done.stderr[-2000:]}")
    for run in json.loads(done.stdout)["benchmarks"]:
        if run["aggregate_name"] == "median":
            times[run["run_name"].partition("/iterations:")[0]].append(run["real_time"])


def report(old: Times, new: Times, limit: float) -> bool:
    """Prints the slowest first, and returns whether all are within the limit."""
    median = statistics.median
    ratios = {name: median(new[name]) / median(old[name]) for name in old if name in new}
    print(f"{'workload':56}    old us    new us  change   noise")
    for name in sorted(ratios, key=ratios.__getitem__, reverse=True):
        noise = max(max(times) / min(times) - 1 for times in (old[name], new[name]))
        spread = f"{noise:8.1%}" if len(old[name]) > 1 else ""
        print(
            f"{name:56}{median(old[name]):10.2f}{median(new[name]):10.2f}"
            f"{ratios[name] - 1:+8.1%}{spread}"
        )
    gone = sorted(old.keys() - new.keys())
    for name in gone:
        print(f"{name} is not in the new build")
    slower = sum(ratio > 1 + limit / 100 for ratio in ratios.values())
    mean = statistics.geometric_mean(ratios.values()) if ratios else math.nan
    print(f"{slower} of {len(ratios)} are over {limit}% slower; geometric mean {mean - 1:+.1%}")
    return slower == 0 and not gone


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("--turns", type=int, default=2, help="for each build")
    parser.add_argument("--limit", type=float, default=3, help="in percent")
    args, options = parser.parse_known_args()
    if args.turns < 1:
        parser.error("--turns must be at least 1")
    old: Times = defaultdict(list)
    new: Times = defaultdict(list)
    builds = [(args.old, old), (args.new, new)]
    try:
        for _ in range(args.turns):
            for command, times in builds:
                add_turn(command, options, times)
            builds.reverse()
    except (OSError, ValueError) as error:
        parser.exit(2, f"{error}\n")
    return 0 if report(old, new, args.limit) else 1


if __name__ == "__main__":
    sys.exit(main())
