#!/usr/bin/env python3
"""Runs conformance on an AMD build's machine code, in the interpreter. See docs/emulation.md.

Exit codes: 0 every case passed and every kernel was launched, 1 not so, 2 any other error.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent / "audit"))

import amd_code
from audit import is_stub
from listing import AuditError


def kernels_with_bodies(library: Path, target: str) -> set[str]:
    found: set[str] = set()
    with tempfile.TemporaryDirectory() as folder:
        for file in amd_code.extract(library, Path(folder)):
            if file.architecture == target:
                bodies = {symbol for symbol, code in amd_code.functions(file) if not is_stub(code)}
                found |= bodies & {symbol for symbol, _ in amd_code.descriptors(file)}
    if not found:
        raise AuditError(f"{library} has no kernels for {target}")
    return found


def emulate(build: Path, target: str, options: list[str]) -> int:
    kernels = kernels_with_bodies(build / "lib/libisobit.so", target)
    with tempfile.NamedTemporaryFile("r") as launches:
        settings = {
            "LD_PRELOAD": str(build / "lib/libisobit_stand_in.so"),
            "ISOBIT_STAND_IN_EXECUTOR": str(build / "lib/libisobit_interpreter.so"),
            "ISOBIT_STAND_IN_GPUS": target,
            "ISOBIT_INTERPRETER_LAUNCHES": launches.name,
        }
        command = [str(build / "bin/isobit"), "conform", "--backend", "gpu", *options]
        status = subprocess.run(command, env=os.environ | settings).returncode
        idle = kernels - set(launches.read().split())
    if status < 0:
        print(f"FAIL {target}: signal {-status}, perhaps from an access outside any allocation")
    if status != 0:
        return 1 if status < 2 else 2
    for symbol in sorted(idle):
        print(f"FAIL {target}: no case launched {symbol}")
    print(f"{target}: {len(kernels) - len(idle)} of {len(kernels)} kernels launched", flush=True)
    return 1 if idle else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of an AMD build")
    parser.add_argument("targets", nargs="*", help="by default, all that the build has")
    parser.add_argument("--reports", type=Path, metavar="FOLDER", help="gets a report for each")
    args = parser.parse_args()
    build = args.build.resolve()
    try:
        for name in ("isobit", "isobit_stand_in", "isobit_interpreter"):
            if not (build / f"lib/lib{name}.so").exists():
                raise ValueError(f"{args.build} lacks lib{name}.so: build the target {name}")
        info = subprocess.check_output([build / "bin/isobit", "info", "--json", "--backend", "cpu"])
        worst = 0
        for target in args.targets or json.loads(info)["architectures"].split():
            name = f"{target}-interpreter.json"
            report = ["--report", str(args.reports / name)] if args.reports else []
            worst = max(worst, emulate(build, target, report))
    except (AuditError, OSError, ValueError, subprocess.CalledProcessError) as error:
        parser.exit(2, f"emulate: {error}\n")
    return worst


if __name__ == "__main__":
    sys.exit(main())
