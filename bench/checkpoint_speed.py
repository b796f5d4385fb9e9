#!/usr/bin/env python3
"""Times `isobit dequantize` beside `cp` of its output, on random checkpoints of every format.

Each format is one shard of a few large layers, and then one of many small ones. A time is the
median of three runs with the files in the page cache. Needs about three times the largest size in
free disk space.
"""

import argparse
import json
import math
import multiprocessing
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
LARGE_LAYER = 4096, 15360  # 126 MB in 16 bits.
WIDTHS = {"U8": 1, "I8": 1, "F8_E4M3": 1, "F16": 2, "BF16": 2, "F32": 4, "I32": 4, "I64": 8}

# A type, a shape, and bytes that repeat to fill it.
Tensor = tuple[str, list[int], bytes]
Layer = dict[str, Tensor]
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


def nf4(n: int, k: int) -> Layer:
    state = {"quant_type": "nf4", "blocksize": 64, "dtype": "bfloat16", "shape": [n, k]}
    text = json.dumps(state).encode()
    return {
        ".weight": ("U8", [n * k // 2, 1], NOISE),
        ".weight.absmax": ("F32", [n * k // 64], SCALES),
        ".weight.quant_map": ("F32", [16], sample_tensor(".weight.quant_map")),
        ".weight.quant_state.bitsandbytes__nf4": ("U8", [len(text)], text),
    }


def act_order(k: int) -> Tensor:
    groups = [column // 128 for column in range(k)]
    random.Random(0).shuffle(groups)
    return "I32", [k], b"".join(group.to_bytes(4, "little") for group in groups)


def auto_round(n: int, k: int) -> Layer:
    return {
        ".qweight": ("I32", [k // 8, n], NOISE),
        ".qzeros": ("I32", [k // 128, n // 8], NOISE),
        ".scales": ("F16", [k // 128, n], SCALES),
    }


def mxfp4(n: int, k: int) -> Layer:
    return {
        "_blocks": ("U8", [4, n, k // 128, 16], NOISE),
        "_scales": ("U8", [4, n, k // 128], SCALES),
    }


def fp8(n: int, k: int, name: str, grid: list[int]) -> Layer:
    return {".weight": ("F8_E4M3", [n, k], NOISE), name: ("F32", grid, SCALES)}


def int4(n: int, k: int) -> Layer:
    return {
        ".weight_packed": ("I32", [n, k // 8], NOISE),
        ".weight_scale": ("BF16", [n, k // 128], SCALES),
        ".weight_zero_point": ("I32", [n // 8, k // 128], NOISE),
        ".weight_shape": ("I64", [2], n.to_bytes(8, "little") + k.to_bytes(8, "little")),
    }


def nvfp4(n: int, k: int) -> Layer:
    return {
        ".weight": ("U8", [n, k // 2], NOISE),
        ".weight_scale": ("F8_E4M3", [n, k // 16], SCALES),
        ".weight_scale_2": ("F32", [], SCALES),
    }


def comfyui(n: int, k: int) -> Layer:
    mark = b'{"format": "nvfp4"}'
    tiles: Tensor = ("F8_E4M3", [math.ceil(n / 128) * 128, k // 16], SCALES)
    return nvfp4(n, k) | {".weight_scale": tiles, ".comfy_quant": ("U8", [len(mark)], mark)}


def quark(n: int, k: int) -> Layer:
    return {".weight": ("U8", [n, k // 2], NOISE), ".weight_scale": ("U8", [n, k // 32], SCALES)}


INT4 = {"config_groups": {"0": {"weights": {"num_bits": 4, "group_size": 128, "symmetric": False}}}}
MX = {"dtype": "fp4", "qscheme": "per_group", "group_size": 32, "scale_format": "e8m0"}

# A layer of n outputs and k inputs, and the quantization config.
FORMATS: dict[str, tuple[Callable[[int, int], Layer], object]] = {
    "nf4": (nf4, {}),
    "gptq-act-order": (lambda n, k: auto_round(n, k) | {".g_idx": act_order(k)}, {}),
    "auto-round": (auto_round, {"quant_method": "auto-round", "packing_format": "auto_round"}),
    "mxfp4-gpt-oss": (mxfp4, {}),
    "mxfp4-quark": (quark, {"quant_method": "quark", "global_quant_config": {"weight": MX}}),
    "nvfp4-modelopt": (nvfp4, {}),
    "nvfp4-comfyui": (comfyui, {}),
    "fp8-tensor": (lambda n, k: fp8(n, k, ".weight_scale", []), {}),
    "fp8-channel": (lambda n, k: fp8(n, k, ".weight_scale", [n, 1]), {}),
    "fp8-block": (
        lambda n, k: fp8(n, k, ".weight_scale_inv", [math.ceil(n / 128), k // 128]),
        {"quant_method": "fp8", "weight_block_size": [128, 128]},
    ),
    "int4": (int4, INT4),
    "int4-act-order": (lambda n, k: int4(n, k) | {".weight_g_idx": act_order(k)}, INT4),
}


def layer_size(name: str, gigabytes: float, tensors: int) -> tuple[int, int]:
    """For a shard of about so many tensors, or else of large layers."""
    if tensors == 0:
        return LARGE_LAYER
    elements = gigabytes * 5e8 * len(FORMATS[name][0](128, 128)) / tensors
    k = 1024 if elements >= 1 << 17 else 256
    return max(1, round(elements / k / 32)) * 32, k


def write_checkpoint(folder: Path, name: str, size: tuple[int, int], layers: int) -> None:
    make_layer, config = FORMATS[name]
    (folder / "config.json").write_text(json.dumps({"quantization_config": config}))
    layer = make_layer(*size)
    prefixes = (f"model.layers.{i // 512}.mlp.experts.{i % 512}.down_proj" for i in range(layers))
    tensors = {prefix + suffix: t for prefix in prefixes for suffix, t in layer.items()}
    sizes = {key: WIDTHS[kind] * math.prod(shape) for key, (kind, shape, _) in tensors.items()}
    header, end = {}, 0
    for key, (kind, shape, _) in tensors.items():
        header[key] = {"dtype": kind, "shape": shape, "data_offsets": [end, end + sizes[key]]}
        end += sizes[key]
    text = json.dumps(header).encode()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for key, (_, _, pattern) in tensors.items():
            for done in range(0, sizes[key], len(pattern)):
                file.write(pattern[: sizes[key] - done])


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def measure(command: list[str | Path], output: Path) -> Cost:
    times, cpu_times, peak = [], [], 0
    for _ in range(3):
        shutil.rmtree(output, ignore_errors=True)
        os.sync()
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        times.append(time.perf_counter() - start)
        if status != 0:
            raise SystemExit(f"{command[0]} failed")
        cpu_times.append(usage.ru_utime + usage.ru_stime)
        peak = max(peak, usage.ru_maxrss * 1024)
    return Cost(statistics.median(times), statistics.median(cpu_times), peak)


def table_row(args: argparse.Namespace, name: str, gigabytes: float, tensors: int) -> str:
    size = layer_size(name, gigabytes, tensors)
    per_layer = len(FORMATS[name][0](*size))
    layers = math.ceil(tensors / per_layer if tensors else 8 * gigabytes)
    with tempfile.TemporaryDirectory() as folder:
        given, plain, copy = (Path(folder, n) for n in ("given", "plain", "copy"))
        given.mkdir()
        # In a process of its own, because a child's peak memory starts from its parent's.
        with multiprocessing.Pool(1) as pool:
            pool.apply(write_checkpoint, (given, name, size, layers))
        options: list[str | Path] = ["-o", plain, "--backend", args.backend]
        ours = measure([args.isobit, "dequantize", given, *options], plain)
        theirs = measure(["cp", "-r", "--reflink=never", plain, copy], copy)
        written = (plain / "model.safetensors").stat().st_size
    return (
        f"| {name} | {layers * per_layer} | {written / 1e9:.1f} | {ours.seconds:.2f} "
        f"| {theirs.seconds:.2f} | {ours.seconds / theirs.seconds:.2f} "
        f"| {ours.cpu_seconds / theirs.cpu_seconds:.2f} | {ours.peak_bytes / 1e6:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--isobit", type=Path, default=ROOT / "build" / "bin" / "isobit")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--gigabytes", nargs="+", type=float, default=[2], help="of output")
    parser.add_argument(
        "--tensors",
        nargs="+",
        type=int,
        default=[0, 20000],
        help="in the shard; 0 means large layers. A shard of experts usually has up to 2000",
    )
    args = parser.parse_args()
    print(
        "| Format | Tensors | Output, GB | dequantize, s | cp, s | Ratio | In CPU time | Peak, MB |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for name in args.formats:
        for gigabytes in args.gigabytes:
            for tensors in args.tensors:
                print(table_row(args, name, gigabytes, tensors), flush=True)


if __name__ == "__main__":
    main()
