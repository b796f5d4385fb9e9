"""The context that serves each torch device."""

import functools
import os
import warnings
from pathlib import Path

import torch

from isobit.library import Context, Error, choose, load


def gpu_vendor() -> str:
    """torch calls both vendors' GPUs "cuda", and one build of it serves one vendor."""
    return "amd" if torch.version.hip else "nvidia"


@functools.cache
def cpu_context(threads: int) -> Context:
    return Context(load(), "cpu", cpu_threads=threads)


@functools.cache
def gpu_context(index: int) -> Context:
    try:
        library = load(gpu_vendor())
        if gpu_vendor() == "amd":
            require_one_hip_runtime(Path("/proc/self/maps").read_text())
        route = os.environ.get("ISOBIT_INTEGER_ROUTE") or "0"
        context = Context(
            *(library, "gpu", index),
            tuning_file=os.environ.get("ISOBIT_TUNING_FILE"),
            integer_route=bool(choose("ISOBIT_INTEGER_ROUTE", route, {"0": 0, "1": 1})),
        )
    except Error as error:
        raise Error(f"isobit cannot run on cuda:{index}: {error}") from None
    if context.tuning_warnings:
        warnings.warn(context.tuning_warnings.strip(), stacklevel=1)
    return context


def require_one_hip_runtime(mappings: str) -> None:
    """A stream is an object of the runtime that made it, and would crash another one."""
    paths = {line[line.index("/") :] for line in mappings.splitlines() if "/libamdhip64" in line}
    if len(paths) > 1:
        raise Error(
            f"two HIP runtimes are loaded ({' and '.join(sorted(paths))}); build isobit with the "
            f"major version of ROCm that torch uses ({torch.version.hip})"
        )


# A forked child has none of a context's threads.
os.register_at_fork(after_in_child=cpu_context.cache_clear)
