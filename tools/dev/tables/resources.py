"""Builds every variant, and asks the audit's readers what each kernel needs."""

import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "audit"))

import tables

import amd_code
import nvidia_code
from architectures import ARCHITECTURES
from files import ROOT
from listing import Kernel as Kernel


def resident_threads(kernel: Kernel) -> int:
    gpu = ARCHITECTURES[kernel.architecture]
    registers = math.ceil(kernel.registers / gpu.register_step) * gpu.register_step
    # NVIDIA's system keeps 1 KiB for each block.
    shared = kernel.shared_bytes + (1024 if gpu.vendor == "nvidia" else 0)
    blocks = min(
        gpu.registers // (registers * kernel.threads),
        (gpu.resident_shared_kib << 10) // shared,
        gpu.resident_threads // kernel.threads,
    )
    return blocks * kernel.threads


def build_and_measure(vendor: str, families: list[str]) -> list[Kernel]:
    """For each of the vendor's architectures that has rows of its own."""
    sources = [path for family in families for path in (ROOT / "hip/ops" / family).glob("*.hip")]
    if not sources:
        raise ValueError(f"no kernel files in hip/ops for {families}")
    build = ROOT / "build" / "tables" / vendor
    targets = [name for name in tables.with_own_tables() if ARCHITECTURES[name].vendor == vendor]
    options = {
        "GPU": vendor,
        "ARCHITECTURES": ",".join(targets),
        "TUNING": "ON",
        "BUILD_COMMAND": "OFF",
    }
    configure = ["cmake", "-G", "Ninja", "-S", str(ROOT), "-B", str(build)]
    configure += [f"-DISOBIT_{name}={value}" for name, value in options.items()]
    objects = [f"kernels/ops.{path.parent.name}.{path.name}.o" for path in sources]
    jobs = math.ceil((os.cpu_count() or 1) / 2)  # The other vendor's build runs beside this one.
    for command in (configure, ["ninja", f"-j{jobs}", "-C", str(build), *objects]):
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            raise ValueError(f"{vendor}: {done.stdout[-3000:]}{done.stderr[-3000:]}")
    return [kernel for name in objects for kernel in read_kernels(vendor, build / name)]


def read_kernels(vendor: str, binary: Path) -> list[Kernel]:
    reader = amd_code if vendor == "amd" else nvidia_code
    with tempfile.TemporaryDirectory() as folder:
        return [k for file in reader.extract(binary, Path(folder)) for k in reader.kernels(file)]
