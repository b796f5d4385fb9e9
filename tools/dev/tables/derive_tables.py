#!/usr/bin/env python3
"""Derives the tables of architectures that nobody has timed.

For each row it walks sm_90's measured ranking, fastest first, and takes the first variant that fits
the GPU's shared memory, uses no scratch memory, and keeps at least half as many threads resident as
on sm_90 (or, failing that, the first that fits). Needs both vendors' compilers, and no GPU.
"""

import argparse
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import tables

import files
from architectures import ARCHITECTURES, shared_limit
from resources import Kernel, build_and_measure, resident_threads

REFERENCE = "sm_90"
ORIGIN = "derived from register use, shared memory and wave size; not measured"

ByVariant = dict[str, list[Kernel]]


def is_offered(variant: dict[str, Any], architecture: str) -> bool:
    """Any other is compiled as a trap, which would seem to fit well."""
    has_room: bool = variant["shared_bytes"] <= shared_limit(architecture)
    return has_room and variant["only_on"] in ("", architecture)


def choose(ranking: list[str], here: ByVariant, reference: ByVariant) -> str:
    def fits(variant: str) -> bool:
        return variant in here and all(kernel.scratch_bytes == 0 for kernel in here[variant])

    def keeps_occupancy(variant: str) -> bool:
        threads = [min(map(resident_threads, gpu[variant])) for gpu in (here, reference)]
        return 2 * threads[0] >= threads[1]

    # The generic kernel is the last resort: any variant that fits is likely to beat it.
    fitting = [variant for variant in ranking if fits(variant)]
    if "generic" in fitting[1:]:
        fitting = fitting[: fitting.index("generic")]
    return next(filter(keeps_occupancy, fitting), fitting[0] if fitting else "generic")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("isobit", type=Path, help="any build of the command, for the variant lists")
    parser.add_argument("families", nargs="+", help="folders of hip/ops, such as lut")
    args = parser.parse_args()

    info = subprocess.check_output([args.isobit, "info", "--json", "--backend", "cpu"])
    operators = json.loads(info)["operators"]
    times = files.read_tuning(files.measurement_path(REFERENCE))[REFERENCE].times
    derived = [a for a in tables.with_own_tables() if not files.measurement_path(a).exists()]
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(build_and_measure, v, args.families) for v in ("nvidia", "amd")]
    kernels = {
        architecture: [k for job in jobs for k in job.result() if k.architecture == architecture]
        for architecture in ARCHITECTURES
    }

    def variants(architecture: str, op: str) -> ByVariant:
        listed = operators[op]["variants"]
        found: ByVariant = {}
        for kernel in kernels[architecture]:
            if kernel.op == op and is_offered(listed[kernel.variant], architecture):
                found.setdefault(listed[kernel.variant]["name"], []).append(kernel)
        return found

    # An operator without times has no ranking, and keeps its rows.
    compiled = {kernel.op for kernel in kernels[REFERENCE]} & {op for op, _ in times}
    for architecture in derived:
        rows = {
            row: v for row, v in tables.read_table(architecture).items() if row[0] not in compiled
        }
        for (op, shape), timed in times.items():
            if op in compiled:
                ranking = sorted(timed, key=timed.__getitem__)
                rows[op, shape] = choose(
                    ranking, variants(architecture, op), variants(REFERENCE, op)
                )
        tables.write_table(architecture, ORIGIN, rows)


if __name__ == "__main__":
    main()
