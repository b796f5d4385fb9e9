"""No result depends on the thread's rounding mode, or on whether it flushes subnormals."""

import contextlib
import ctypes
import math
import platform

import bitsandbytes.functional as theirs
import pytest
import torch

import isobit
from isobit.examples import bits, examples, outcome
from isobit.ops import eager
from isobit.rounding import f32_bits

# From <fenv.h>.
MODES = {
    "x86_64": {"downward": 0x400, "upward": 0x800, "toward_zero": 0xC00},
    "aarch64": {"upward": 0x400000, "downward": 0x800000, "toward_zero": 0xC00000},
}[platform.machine()]


@contextlib.contextmanager
def float_mode(name):
    libm = ctypes.CDLL("libm.so.6")
    assert torch.set_flush_denormal(True) if name == "flush" else libm.fesetround(MODES[name]) == 0
    try:
        yield
    finally:
        libm.fesetround(0)
        torch.set_flush_denormal(False)


each_mode = pytest.mark.parametrize("mode", [*MODES, "flush"])


def test_conversion_is_the_processors_in_its_default_mode():
    singles = torch.randint(-(2**31), 2**31, (3000,), dtype=torch.int32)
    edges = [0, 1, 2, 0x7FFFFF, 0x800000, 0x3FFFFFFF, 0x7F7FFFFE]
    singles = torch.cat([singles, singles & 0xFFFFFF, torch.tensor(edges, dtype=torch.int32)])
    ties = (singles.view(torch.float32).double() + (singles + 1).view(torch.float32)) / 2
    values = [0.0, -0.0, 5e-324, 1e300, math.inf, -math.inf, 2.0**128 - 2.0**103, 3]
    for tie in ties[ties.isfinite()].tolist():
        values += [math.nextafter(tie, -math.inf), tie, math.nextafter(tie, math.inf)]
    for value in [*values, math.nan]:
        assert f32_bits(value) == ctypes.c_uint32.from_buffer(ctypes.c_float(value)).value, value


@each_mode
@pytest.mark.parametrize("number", [0.1, 0.7, 1e-40])  # Nearest is above, below, and subnormal.
def test_every_operator(mode, number):
    def outcomes(context):
        given = examples()
        eager.forget()  # A plan holds its numbers as they were first converted.
        for name, arguments in given.items():
            for each in getattr(torch.ops.isobit, name).default._schema.arguments:
                if str(each.type) == "float":
                    arguments[each.name] = number
        given["soft_cap"]["cap"] = max(number, 1.3e-38)  # It refuses a subnormal one.
        with context:
            results = {name: getattr(torch.ops.isobit, name)(**given[name]) for name in given}
        return {name: outcome(name, given[name], results[name]) for name in given}

    assert outcomes(float_mode(mode)) == outcomes(contextlib.nullcontext())


@each_mode
def test_bitsandbytes_nested_scales(mode):
    stored = theirs.quantize_4bit(torch.randn(64, 512), compress_statistics=True)
    with float_mode(mode):
        found = isobit.dequantize_4bit(*stored), isobit.pack_4bit(*stored).data
    assert bits(found) == bits([isobit.dequantize_4bit(*stored), isobit.pack_4bit(*stored).data])
