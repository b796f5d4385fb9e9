"""Puts the library's own hardest operands through MMA-Sim's models of the vendors' matrix units."""

import ctypes

import pytest
import torch

import isobit

# MMA-Sim compiles a file with OpenMP, but does not link its runtime.
ctypes.CDLL("libgomp.so.1", ctypes.RTLD_GLOBAL)
nvidia = pytest.importorskip("mmasim.nv_ptx")
amd = pytest.importorskip("mmasim.amd")

MMA = "m16n8k16.f32.f16.f16.f32"
FLOAT_ROUTE = {
    **{
        name: lambda name=name: nvidia.MMA(name, MMA)
        for name in ("Ampere", "Ada Lovelace", "Hopper", "Blackwell", "RTX Blackwell")
    },
    "Hopper wgmma": lambda: nvidia.WGMMA("Hopper", "m64n8k16.f32.f16.f16"),
    "CDNA3": lambda: amd.MFMA("CDNA3", "f32_16x16x16_f16"),
}


def on_grid(x):
    """Rows of one chunk as the f16 values that the library makes, in a matrix unit's order."""
    words = isobit.linear_round(x).data[: 2 * x.numel()].view(torch.float16)
    return words.view(-1, 16, 8, 4, 2).transpose(1, 2).reshape(-1, 128)


def hard_rows():
    signs = torch.randint(2, (8, 128)) * 2.0 - 1
    spikes = torch.rand(24, 128) + 0.5
    for row in range(24):  # A few large values beside many small ones, which alignment could drop.
        spikes[row, torch.randperm(128)[: 1 + row % 4]] *= 2.0 ** (6 + row // 4)
    falling = 2.0 ** -(torch.arange(128) / torch.arange(1.0, 9)[:, None])
    even = torch.rand(8, 1).expand(8, 128) + 1
    return torch.cat([even, signs, spikes, falling, falling.flip(1), torch.randn(8, 128)])


def inexact_share(unit, gain=1):
    rows = on_grid(hard_rows()) * gain
    a, b = (t.contiguous() for t in torch.broadcast_tensors(rows[:, None], rows[None]))
    magnitudes = (a.double() * b.double()).abs().sum(-1) * 2.0**48
    assert 0.98 < magnitudes.max() / (2**24 * gain**2) < 1
    sums = torch.zeros(a.shape[:2])
    for first in range(0, 128, 16):
        sums = unit.dpa(a[..., first : first + 16], b[..., first : first + 16], sums)
    return (sums.double() != (a.double() * b.double()).sum(-1)).double().mean()


@pytest.mark.parametrize("name", FLOAT_ROUTE)
def test_no_unit_of_the_float_route_rounds(name):
    assert inexact_share(FLOAT_ROUTE[name]()) == 0
    assert inexact_share(FLOAT_ROUTE[name](), gain=5) > 0.05  # Past the bound, it does.


def test_cdna2_needs_the_integer_route():
    assert inexact_share(amd.MFMA("CDNA2", "f32_16x16x16f16")) > 0.5
