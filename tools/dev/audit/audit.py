#!/usr/bin/env python3
"""Checks the GPU code inside a built library for what could change bits, and for spills.

Exit codes: 0 clean, 1 findings, 2 the code could not be read.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

sys.path.append(str(Path(__file__).resolve().parents[1] / "tables"))

import tables

import amd_code
import amd_rules
import nvidia_code
import nvidia_rules
from architectures import FALLBACKS, shared_limit
from listing import AuditError, CodeFile, Finding, Instruction, Kernel, Rule, run_tool

# The names of the variants that each architecture runs, by operator and variant number.
Selection = dict[str, dict[tuple[str, int], str]]


class Result(NamedTuple):
    findings: list[Finding]
    kernels: list[Kernel]
    stubs: list[Kernel]
    instructions: Counter[str]  # By architecture, and "PTX".


def is_stub(code: list[Instruction]) -> bool:
    """Another architecture's variant is compiled as a trap."""
    return len(code) < 32 and any("trap" in instruction.opcode.lower() for instruction in code)


def check_file(file: CodeFile) -> Result:
    faults: list[tuple[str, Iterator[tuple[Rule, str]]]]
    form = file.architecture
    if file.architecture.startswith("gfx"):
        functions, kernels = amd_code.functions(file), amd_code.kernels(file)
        faults = [(symbol, amd_rules.check_code(symbol, code)) for symbol, code in functions]
        faults += [(s, amd_rules.check_descriptor(one)) for s, one in amd_code.descriptors(file)]
    else:
        functions, kernels = nvidia_code.functions(file), nvidia_code.kernels(file)
        faults = [(symbol, nvidia_rules.check_code(symbol, code)) for symbol, code in functions]
        form = "PTX" if nvidia_code.is_ptx(file) else form
    findings = [Finding(form, rule, s, detail) for s, found in faults for rule, detail in found]
    bodies = {symbol: len(code) for symbol, code in functions if code and not is_stub(code)}
    stubs = [kernel for kernel in kernels if kernel.symbol not in bodies]
    kernels = [kernel for kernel in kernels if kernel.symbol in bodies]
    return Result(findings, kernels, stubs, Counter({form: sum(bodies.values())}))


def check_resources(kernels: list[Kernel], selection: Selection) -> Iterator[Finding]:
    for architecture, variants in selection.items():
        limit = shared_limit(architecture)
        for key, name in variants.items():
            own = [
                k for k in kernels if k.architecture == architecture and key == (k.op, k.variant)
            ]
            if not own:
                yield Finding(architecture, Rule.MISSING, key[0], name)
            for kernel in own:
                if kernel.scratch_bytes > 0:
                    detail = f"{name} uses {kernel.scratch_bytes} bytes a thread"
                    yield Finding(architecture, Rule.SPILL, kernel.symbol, detail)
                if kernel.shared_bytes > limit:
                    detail = f"{name} uses {kernel.shared_bytes} bytes of {limit}"
                    yield Finding(architecture, Rule.SHARED, kernel.symbol, detail)


def audit(binary: Path, vendor: str, selection: Selection) -> Result:
    if vendor not in ("amd", "nvidia") or not selection:
        raise AuditError("the build has no GPU code")
    extract = amd_code.extract if vendor == "amd" else nvidia_code.extract
    total = Result([], [], [], Counter())
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor() as pool:
        for result in pool.map(check_file, extract(binary, Path(folder))):
            total.findings.extend(result.findings)
            total.kernels.extend(result.kernels)
            total.stubs.extend(result.stubs)
            total.instructions.update(result.instructions)
    for architecture in selection:
        if not any(kernel.architecture == architecture for kernel in total.kernels):
            raise AuditError(f"{binary} has no kernels for {architecture}")
    if vendor == "nvidia" and total.instructions["PTX"] == 0:
        raise AuditError(f"{binary} has no PTX")
    total.findings.extend(check_resources(total.kernels, selection))
    # A kernel that it shares may have a body even though one of its own has none.
    for stub in total.stubs:
        if name := selection.get(stub.architecture, {}).get((stub.op, stub.variant)):
            total.findings.append(Finding(stub.architecture, Rule.MISSING, stub.symbol, name))
    return total


def fallback_variants(architecture: str, op: str, variants: list[dict[str, Any]]) -> set[str]:
    """What the architecture's code holds for GPUs that run it with less shared memory."""
    if architecture not in FALLBACKS:
        return set()
    smaller = FALLBACKS[architecture]
    too_large = {v["name"] for v in variants if v["shared_bytes"] > shared_limit(smaller)}
    own, other = tables.read_table(architecture), tables.read_table(smaller)
    return {name for row, name in other.items() if row[0] == op and own.get(row) in too_large}


def selected_variants(info: dict[str, Any]) -> Selection:
    """`info` is from `isobit info --json`. An operator that a table lacks runs `generic`."""
    selection: Selection = {name: {} for name in info["architectures"].split()}
    for architecture, selected in selection.items():
        table = tables.read_table(architecture)
        for op, described in info["operators"].items():
            names = [variant["name"] for variant in described["variants"]]
            chosen = {v for row, v in table.items() if row[0] == op} or {"generic"}
            for name in chosen | fallback_variants(architecture, op, described["variants"]):
                selected[op, names.index(name) if name in names else -1] = name
    return selection


def print_result(result: Result, list_kernels: bool) -> None:
    distinct = {(k.architecture, k.symbol): k for k in result.kernels}.values()
    if list_kernels:
        print("architecture threads registers scratch shared symbol")
        for k in distinct:
            print(k.architecture, k.threads, k.registers, k.scratch_bytes, k.shared_bytes, k.symbol)
    places: dict[tuple[str, Rule, str], list[str]] = {}
    for architecture, rule, symbol, detail in result.findings:
        places.setdefault((architecture, rule, symbol), []).append(detail)
    for (architecture, rule, symbol), (first, *others) in places.items():
        more = f" (and {len(others)} more)" if others else ""
        print(f"FAIL {architecture}: {rule.value}: {first}{more}\n  in {symbol}")
    kernels = Counter(kernel.architecture for kernel in distinct)
    for form, count in sorted(result.instructions.items()):
        print(f"{form}: {count} instructions" + f" in {kernels[form]} kernels" * (form != "PTX"))
    print(f"{len(places)} findings")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("isobit", type=Path, help="the command, which describes its build")
    parser.add_argument("library", type=Path, help="the shared library of the same build")
    parser.add_argument("--kernels", action="store_true", help="list each kernel's resources")
    args = parser.parse_args()
    try:
        info = json.loads(
            run_tool(str(args.isobit.resolve()), "info", "--json", "--backend", "cpu")
        )
        result = audit(args.library, info["vendor"], selected_variants(info))
    except (AuditError, OSError, ValueError) as error:
        parser.exit(2, f"audit: {error}\n")
    print_result(result, args.kernels)
    return 1 if result.findings else 0


if __name__ == "__main__":
    sys.exit(main())
