#!/usr/bin/env python3
"""Turns files from `isobit tune` into built-in tables.

Each operator in a file replaces its earlier measurement in hip/runtime/tuning/measured/, and that
architecture's rows in its family's table.h.
"""

import argparse
from pathlib import Path

import tables

import files
from architectures import ARCHITECTURES
from files import Measurement


def merge(architecture: str, new: Measurement, hip: Path) -> None:
    path = files.measurement_path(architecture, hip)
    old = files.read_tuning(path)[architecture] if path.exists() else Measurement()
    replaced = {op for op, _ in new.choices}
    choices = {row: v for row, v in old.choices.items() if row[0] not in replaced} | new.choices
    # Derived rows stay until they are measured too.
    measured = {op for op, _ in choices}
    table = tables.read_table(architecture, hip)
    derived = {row: variant for row, variant in table.items() if row[0] not in measured}
    origin = f"measured on {new.device}" + (" in part, the rest derived" if derived else "")
    tables.write_table(architecture, origin, derived | choices, hip)
    path.parent.mkdir(exist_ok=True)
    merged = Measurement(new.device, choices, old.times | new.times)
    path.write_text(files.tuning_text(architecture, merged))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tuning", nargs="+", type=Path)
    parser.add_argument("--into", type=Path, default=files.HIP, help="in place of hip/")
    args = parser.parse_args()
    try:
        found = [item for path in args.tuning for item in files.read_tuning(path).items()]
        for architecture, measurement in found:
            if architecture not in ARCHITECTURES:
                raise ValueError(f"{architecture} is not in tools/dev/tables/architectures.py")
            if not measurement.choices:
                raise ValueError(f"there is no 'use' line for {architecture}")
        for architecture, measurement in found:
            merge(architecture, measurement, args.into)
    except (OSError, ValueError) as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
