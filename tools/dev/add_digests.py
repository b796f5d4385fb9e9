#!/usr/bin/env python3
"""Adds the digests of new conformance cases to a family's list.

A digest is added only if the CPU and both simulators agree on it. One that is already listed is
never replaced: a change of bits needs a new numerics revision and its line removed by hand.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def computed_digests(isobit: Path, pattern: str, backend: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        options = ["--filter", pattern, "--backend", backend, "--report", str(report)]
        if subprocess.run([isobit, "conform", *options], stdout=subprocess.DEVNULL).returncode > 1:
            sys.exit(f"conform failed on {backend}")
        cases = json.loads(report.read_text())["cases"]
    return {name: case["digest"] for name, case in cases.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("isobit", type=Path)
    parser.add_argument("pattern", help="as for conform --filter")
    parser.add_argument("digests", type=Path, help="the family's digests.inc")
    args = parser.parse_args()

    text = args.digests.read_text() if args.digests.exists() else ""
    listed = dict(re.findall(r'\{"([^"]+)", "([0-9a-f]{64})"\}', text))
    runs = [computed_digests(args.isobit, args.pattern, b) for b in ("cpu", "sim32", "sim64")]
    for name, digest in runs[0].items():
        if not digest or any(run[name] != digest for run in runs):
            sys.exit(f"{name}: the back ends disagree")
        if listed.setdefault(name, digest) != digest:
            sys.exit(f"{name}: its listed digest differs")
    args.digests.write_text("".join(f'{{"{n}", "{d}"}},\n' for n, d in sorted(listed.items())))


if __name__ == "__main__":
    main()
