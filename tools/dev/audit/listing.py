"""What the audit reads from compiled code, in the same terms for both vendors."""

import re
import shutil
import subprocess
from enum import Enum
from pathlib import Path
from typing import NamedTuple

# platform::entry<op::NAME, variant, threads, shared bytes, ...>, mangled.
ENTRY = re.compile(r"5entryINS_(?:2op\d+(\w+?)|8SharedByI(\w+?))ELi(\d+)ELi(\d+)ELm(\d+)E")
# A shared kernel has a list of Use<op::NAME, a bit for each variant> in place of the first two.
USE = re.compile(r"(?:2op|_(?!2op))\d+([a-z][a-z\d_]*)ELj(\d+)E")


class AuditError(Exception):
    """The code could not be read, so nothing is known about it."""


class Rule(Enum):
    MIXED = "mixed-precision fma"
    FLUSH = "flush to zero, or another float mode"
    CONTRACTION = "contraction left to the assembler"
    ATOMIC = "float atomic, or the compare-and-swap that stands in for one"
    MATRIX = "float matrix or dot instruction"
    APPROXIMATE = "approximate function"
    HALF_CONVERSION = "scalar 16-bit conversion, which ptxas 13.0 can miscompile"
    UNKNOWN = "instruction that the audit does not know to be exact"
    SPILL = "a selected variant uses scratch memory"
    SHARED = "a selected variant exceeds the GPU's shared memory"
    EARLY_SIGNAL = "a kernel that writes weights lets the next one start before it has finished"
    MISSING = "a selected variant has no code"


class Finding(NamedTuple):
    architecture: str
    rule: Rule
    symbol: str
    detail: str


class Instruction(NamedTuple):
    opcode: str
    operands: str
    guard: str = ""  # A predicate.

    def __str__(self) -> str:
        return f"{self.guard} {self.opcode} {self.operands}".strip()


class CodeFile(NamedTuple):
    """One kernel file's code for one architecture."""

    path: Path
    architecture: str


class Kernel(NamedTuple):
    """One variant's kernel, and what it needs of the GPU. Variants may share a symbol."""

    architecture: str
    symbol: str
    op: str
    variant: int
    threads: int
    registers: int
    scratch_bytes: int
    shared_bytes: int


def users(symbol: str) -> list[tuple[str, int]]:
    """The operators and variants that launch a function."""
    entry = ENTRY.search(symbol)
    if entry is None:
        return []
    if entry[1]:
        return [(entry[1], int(entry[3]))]
    uses = USE.findall(entry[2])
    return [(op, v) for op, bits in uses for v in range(32) if int(bits) >> v & 1]


def is_on_grid(symbol: str) -> bool:
    """Whether a kernel may use platform/grid_unit.h. Variant 0 is the integer route."""
    found = re.search(r"(?:6(linear)|9(attention))3gpu10(Ring|Tile)Kernel", symbol)
    family = found and (found[1] or found[2])
    return bool(family) and all(op == family and variant > 0 for op, variant in users(symbol))


def describe_kernel(
    architecture: str, symbol: str, registers: int, scratch: int, static_shared: int
) -> list[Kernel]:
    """Once for each of its users. Only the symbol tells dynamic shared memory."""
    entry = ENTRY.search(symbol)
    if entry is None:
        return []
    threads, shared = int(entry[4]), max(int(entry[5]), static_shared)
    return [
        Kernel(architecture, symbol, op, variant, threads, registers, scratch, shared)
        for op, variant in users(symbol)
    ]


def sections(heading: str, text: str) -> list[tuple[str, str]]:
    """Splits at lines that match `heading`, and names each part by the pattern's one group."""
    parts = re.split(heading, text, flags=re.MULTILINE)
    return list(zip(parts[1::2], parts[2::2], strict=True))


def number(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    if found is None:
        raise AuditError(f"expected '{pattern}' in: {text[:300]}")
    return int(found[1])


def run_tool(name: str, *arguments: str | Path, folder: Path | None = None) -> str:
    # tools/build/setup.sh installs NVIDIA's tools there, where the machine has none.
    wheels = Path(__file__).resolve().parents[3].glob("build/venv/lib/*/site-packages/nvidia/*/bin")
    found = filter(None, (shutil.which(name, path=path) for path in [None, *wheels]))
    program = next(found, None)
    if program is None:
        raise AuditError(f"{name} is not on the PATH; tools/test installs it")
    done = subprocess.run([program, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise AuditError(f"{name} failed: {done.stderr.strip()[-1000:]}")
    return done.stdout
