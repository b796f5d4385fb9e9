#!/usr/bin/env python3
"""Checks that each folder includes only those below it, and that only one knows a vendor.

docs/architecture.md has the picture. Exit codes: 0 clean, 1 findings.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder may include itself and those of earlier rows.
LAYERS = [
    ["include/isobit"],
    ["hip/base"],
    ["hip/platform"],
    ["hip/numerics"],
    ["hip/cpu", "hip/device"],
    ["hip/formats"],
    ["hip/runtime"],
    ["hip/ops"],
    ["tools/isobit/files"],
    ["tools/isobit/harness"],
    ["tools/isobit/checkpoint", "tools/isobit/operators"],
    ["tools/isobit/conformance"],
    ["tools/isobit/speed"],
    ["tools/isobit/cli"],
    ["tools/dev"],
]
RANKS = {folder: rank for rank, row in enumerate(LAYERS) for folder in row}
PUBLIC_ONLY = "docs/examples"
ROOTS = ("include", "hip", "tools/isobit", "tools/dev")
SUFFIXES = {".c", ".cpp", ".h", ".hpp", ".hip", ".inc"}

INCLUDE = re.compile(r'\s*#\s*(?:include|define ISOBIT_VECTOR_CODE)\s+["<]([^">]+)')
VENDOR = re.compile(r"ISOBIT_(NVIDIA|AMD)_CODE|__CUDA|__HIP|__gfx|__builtin_amdgcn|\basm\b")
FLOAT_MATRIX = re.compile(r"mma\S*\.f32\.|k16\.f32\.|_(mfma|wmma)_f32")
GRID_UNITS = ("hip/platform/grid_unit.h", "hip/platform/panel_unit.h")


def folder_of(path: str) -> str | None:
    return next((folder for folder in RANKS if path.startswith(f"{folder}/")), None)


def include_fault(path: str, target: str) -> str | None:
    own, other = folder_of(path), folder_of(target)
    if path.startswith(PUBLIC_ONLY):
        return None if other == "include/isobit" else "an example may use the public API alone"
    if own is None or other is None:
        return None
    if own == other == "hip/ops" and path.split("/")[2] != target.split("/")[2]:
        return "a family may not include another's files"
    if own != other and RANKS[other] >= RANKS[own]:
        return f"{own} may not include {other}"
    return None


def line_faults(root: Path, path: str, code: str) -> Iterator[str]:
    if included := INCLUDE.match(code):
        for target in (f"{start}/{included[1]}" for start in ROOTS):
            if (root / target).is_file() and (fault := include_fault(path, target)):
                yield fault
    if path.startswith("hip/") and not path.startswith("hip/platform/") and VENDOR.search(code):
        yield "only hip/platform may know a vendor"
    if path.startswith("hip/") and path not in GRID_UNITS and FLOAT_MATRIX.search(code):
        yield f"float matrix instructions belong in {' or '.join(GRID_UNITS)}"


def findings(root: Path) -> Iterator[str]:
    for start in (*ROOTS, PUBLIC_ONLY):
        for file in sorted(p for p in (root / start).rglob("*") if p.suffix in SUFFIXES):
            path = file.relative_to(root).as_posix()
            # An example of an operator is written as the library's own are.
            if path.startswith(PUBLIC_ONLY) and file.parent != root / PUBLIC_ONLY:
                continue
            if folder_of(path) is None and start != PUBLIC_ONLY:
                yield f"{path}: its folder has no place in LAYERS"
            for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
                for fault in line_faults(root, path, line.partition("//")[0]):
                    yield f"{path}:{number}: {fault}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).resolve().parents[2])
    found = list(findings(parser.parse_args().root))
    print("\n".join(found) or "The layers are in order.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
