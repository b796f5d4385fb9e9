"""Reports isobit's libraries and devices, and runs a short self-check."""

import argparse
import ctypes
import os
import sys
from collections.abc import Callable
from typing import Any

import isobit
from isobit import capi, library, model_commands


def attempt(subject: str, work: Callable[..., str], *arguments: Any) -> bool:
    try:
        print(f"{subject}: {work(*arguments)}")
    except isobit.Error as error:
        print(f"{subject}: FAILED: {error}")
        return False
    return True


def list_devices(build: str) -> None:
    """A build whose GPUs or runtime are absent is no failure: one image serves a mixed fleet."""
    try:
        loaded = library.load(build)
        count = loaded.gpu_count()
    except isobit.Error as error:
        print(f"{build} build: unusable here: {error}")
        return
    print(f"{build} build: {loaded.path}")
    for index in range(count):
        try:
            context = library.Context(loaded, "gpu", index)
            print(f"  GPU {index}: {context.device_name}, {context.architecture}")
        except isobit.Error as error:
            print(f"  GPU {index}: unusable: {error}")


def check_c_api() -> str:
    codes, absmax, out = ctypes.c_uint8(0xF8), ctypes.c_float(2), (ctypes.c_uint32 * 2)()
    context = library.Context(library.load(), "cpu")
    args = capi.lut_dequantize_args(
        format=capi.LUT_FORMATS["nf4"],
        dtype=capi.DTYPES["f32"],
        codes=ctypes.addressof(codes),
        block_size=64,
        absmax=ctypes.addressof(absmax),
        count=2,
        out=ctypes.addressof(out),
    )
    context.launch("lut_dequantize", args)
    if list(out) != [0x40000000, 0x3E22FAFF]:  # Twice NF4's entries 15 and 8.
        raise isobit.Error(f"NF4 decoded to the bits {out[0]:08x} {out[1]:08x}")
    return f"{context.device_name}, {context.cpu_threads} threads: NF4 decodes to its known bits"


def check_operators(device: str) -> str:
    import torch

    from isobit.examples import examples, outcome

    def outcomes(on: str) -> dict[str, Any]:
        return {
            name: outcome(name, arguments, getattr(torch.ops.isobit, name)(**arguments))
            for name, arguments in examples(on).items()
        }

    found = outcomes(device)
    if device == "cpu":
        return f"{len(found)} operators run"
    if differing := [name for name, bits in outcomes("cpu").items() if bits != found[name]]:
        raise isobit.Error(f"the bits of {', '.join(differing)} differ from the CPU's")
    return f"{torch.cuda.get_device_name(device)}: {len(found)} operators give the CPU's bits"


def self_check(_: argparse.Namespace) -> int:
    if not attempt("isobit", lambda: library.load().version()):
        return 1
    for build in ["named"] if os.environ.get("ISOBIT_LIBRARY") else library.installed():
        list_devices(build)
    passed = [attempt("C API", check_c_api)]
    if torch := sys.modules.get("torch"):
        from isobit.ops.eager import WHY_SLOW

        print(f"eager calls: in Python, as {WHY_SLOW}" if WHY_SLOW else "eager calls: native")
        for device in ["cpu", *(f"cuda:{i}" for i in range(torch.cuda.device_count()))]:
            passed.append(attempt(f"torch {torch.__version__}, {device}", check_operators, device))
    else:
        print("torch is not installed, so its operators and the GPUs were not checked")
    print("self-check passed" if all(passed) else "self-check FAILED")
    return 0 if all(passed) else 1


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m isobit", description=__doc__)
    parser.set_defaults(run=self_check)
    model_commands.add_to(parser)
    options = parser.parse_args(arguments)
    try:
        return int(options.run(options))
    except isobit.Error as error:
        print(f"isobit: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
