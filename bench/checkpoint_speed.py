#!/usr/bin/env python3
"""Times `isobit dequantize` beside `cp` of its output, on random checkpoints of several sizes.

Each time is the median of three runs with the files in the page cache. Needs about three times the
largest size in free disk space.
"""

import argparse
import json
import math
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ROWS, COLUMNS = 4096, 15360  # 126 MB in 16 bits.
WIDTHS = {"U8": 1, "F16": 2, "F32": 4, "I32": 4}

# A type, a shape, and bytes that repeat to fill it.
Tensor = tuple[str, list[int], bytes]
NOISE = random.Random(0).randbytes(1 << 20)
SCALES = bytes(0x20 + byte % 0x1D for byte in NOISE)  # Small and finite in every float type.


def sample_tensor(suffix: str) -> bytes:
    for shard in sorted((ROOT / "tools" / "isobit" / "sample").glob("*.safetensors")):
        raw = shard.read_bytes()
        start = 8 + int.from_bytes(raw[:8], "little")
        for name, entry in json.loads(raw[8:start]).items():
            if name.endswith(suffix):
                return raw[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]]
    raise LookupError(suffix)


def nf4_layer() -> dict[str, Tensor]:
    state = {"quant_type": "nf4", "blocksize": 64, "dtype": "bfloat16", "shape": [ROWS, COLUMNS]}
    text = json.dumps(state).encode()
    return {
        ".weight": ("U8", [ROWS * COLUMNS // 2, 1], NOISE),
        ".weight.absmax": ("F32", [ROWS * COLUMNS // 64], SCALES),
        ".weight.quant_map": ("F32", [16], sample_tensor(".weight.quant_map")),
        ".weight.quant_state.bitsandbytes__nf4": ("U8", [len(text)], text),
    }


def gptq_layer() -> dict[str, Tensor]:
    groups = [k // 128 for k in range(COLUMNS)]
    random.Random(0).shuffle(groups)
    return {
        ".qweight": ("I32", [COLUMNS // 8, ROWS], NOISE),
        ".qzeros": ("I32", [COLUMNS // 128, ROWS // 8], NOISE),
        ".scales": ("F16", [COLUMNS // 128, ROWS], SCALES),
        ".g_idx": ("I32", [COLUMNS], b"".join(g.to_bytes(4, "little") for g in groups)),
    }


def mxfp4_layer() -> dict[str, Tensor]:
    return {
        "_blocks": ("U8", [4, ROWS, COLUMNS // 128, 16], NOISE),
        "_scales": ("U8", [4, ROWS, COLUMNS // 128], SCALES),
    }


FORMATS: dict[str, Callable[[], dict[str, Tensor]]] = {
    "nf4": nf4_layer,
    "gptq": gptq_layer,
    "mxfp4": mxfp4_layer,
}


def write_checkpoint(path: Path, layer: dict[str, Tensor], layers: int) -> None:
    tensors = {f"layers.{i}{suffix}": t for i in range(layers) for suffix, t in layer.items()}
    sizes = {name: WIDTHS[kind] * math.prod(shape) for name, (kind, shape, _) in tensors.items()}
    header, end = {}, 0
    for name, (kind, shape, _) in tensors.items():
        header[name] = {"dtype": kind, "shape": shape, "data_offsets": [end, end + sizes[name]]}
        end += sizes[name]
    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name, (_, _, pattern) in tensors.items():
            for done in range(0, sizes[name], len(pattern)):
                file.write(pattern[: sizes[name] - done])


def measure(command: list[str | Path], output: Path) -> tuple[float, int]:
    """Seconds, and the peak resident bytes."""
    times, peak = [], 0
    for _ in range(3):
        shutil.rmtree(output, ignore_errors=True)
        os.sync()
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        times.append(time.perf_counter() - start)
        if status != 0:
            raise SystemExit(f"{command[0]} failed")
        peak = max(peak, usage.ru_maxrss * 1024)
    return statistics.median(times), peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--isobit", type=Path, default=ROOT / "build" / "bin" / "isobit")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--gigabytes", nargs="+", type=int, default=[1, 2, 4])
    args = parser.parse_args()
    print("| Format | Output, GB | dequantize, s | cp, s | Ratio | Peak memory, MB |")
    print("|---|---|---|---|---|---|")
    for name in args.formats:
        for gigabytes in args.gigabytes:
            with tempfile.TemporaryDirectory() as folder:
                given, plain, copy = (Path(folder, n) for n in ("in.safetensors", "plain", "copy"))
                write_checkpoint(given, FORMATS[name](), 8 * gigabytes)
                options: list[str | Path] = ["-o", plain, "--backend", args.backend]
                ours, peak = measure([args.isobit, "dequantize", given, *options], plain)
                theirs, _ = measure(["cp", "-r", "--reflink=never", plain, copy], copy)
                size = (plain / "model.safetensors").stat().st_size
            print(f"| {name} | {size / 1e9:.1f} | {ours:.2f} | {theirs:.2f} ", end="")
            print(f"| {ours / theirs:.2f} | {peak / 1e6:.0f} |", flush=True)


if __name__ == "__main__":
    main()
