"""Compiles every variant for one architecture, and reads what each kernel needs."""

import math
import re
import subprocess
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

from architectures import ARCHITECTURES, Architecture
from files import ROOT

REPORT_FLAGS = {"nvidia": "-Xptxas=-v", "amd": "-Rpass-analysis=kernel-resource-usage"}
# platform::entry<op::NAME, variant, threads, shared bytes, ...>, mangled.
ENTRY = re.compile(r"5entryINS_2op\d+(\w+?)ELi(\d+)ELi(\d+)ELm(\d+)E")


class Kernel(NamedTuple):
    op: str
    variant: int
    scratch_bytes: int
    resident_threads: int


def number(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    if found is None:
        raise ValueError(f"the compiler's report has no '{pattern}' in: {text[:500]}")
    return int(found[1])


def nvidia_resident_threads(gpu: Architecture, threads: int, registers: int, shared: int) -> int:
    by_registers = 65536 // (math.ceil(registers / 8) * 8 * threads)
    by_shared = (gpu.shared_kib + 1) * 1024 // (shared + 1024)  # The system keeps 1 KiB a block.
    return min(by_registers, by_shared, gpu.resident_threads // threads) * threads


def parse_report(gpu: Architecture, report: str) -> Iterator[Kernel]:
    for section in re.split("Compiling entry function|Function Name:", report)[1:]:
        entry = ENTRY.search(section.partition("\n")[0])
        if entry is None:
            continue
        variant, threads, shared = (int(group) for group in entry.groups()[1:])
        if gpu.vendor == "nvidia":
            scratch = number(r"(\d+) bytes stack frame", section)
            registers = number(r"Used (\d+) registers", section)
            resident = nvidia_resident_threads(gpu, threads, registers, shared)
        else:
            scratch = number(r"ScratchSize \[bytes/lane\]: (\d+)", section)
            resident = 4 * gpu.wave_size * number(r"Occupancy \[waves/SIMD\]: (\d+)", section)
        yield Kernel(entry[1], variant, scratch, resident)


def compile_and_measure(architecture: str, families: list[str]) -> list[Kernel]:
    gpu = ARCHITECTURES[architecture]
    sources = [path for family in families for path in (ROOT / "hip" / family).glob("*.hip")]
    if not sources:
        raise ValueError(f"no kernel files in hip/ for {families}")
    options = {
        "GPU": gpu.vendor,
        "ARCHITECTURES": architecture,
        "GPU_FLAGS": REPORT_FLAGS[gpu.vendor],
        "TUNING": "ON",
        "BUILD_COMMAND": "OFF",
    }
    with tempfile.TemporaryDirectory() as build:
        configure = ["cmake", "-G", "Ninja", "-S", str(ROOT), "-B", build]
        configure += [f"-DISOBIT_{name}={value}" for name, value in options.items()]
        objects = [f"kernels/{path.parent.name}.{path.name}.o" for path in sources]
        for command in (configure, ["ninja", "-j1", "-C", build, *objects]):
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode != 0:
                raise ValueError(f"{architecture}: {done.stdout[-3000:]}{done.stderr[-3000:]}")
    return list(parse_report(gpu, done.stdout))
