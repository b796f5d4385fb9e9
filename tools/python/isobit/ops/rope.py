"""Rotary position embeddings. docs/operators/rope.md gives the arithmetic."""

import ctypes
from collections.abc import Callable

import torch
from torch import Tensor

from isobit import capi
from isobit.library import InvalidArgument, choose, load
from isobit.ops.call import in_range
from isobit.ops.described import described

rope: Callable[..., Tensor] = described(
    "rope",
    """Turns pair i of each head by position * inv_freq[i], and copies the elements from R on.

    Args:
        x: [..., heads, D]. With three dimensions, a slice of a fused product is read in place.
        positions: int32 or int64 [...].
        inv_freq: float32 [R / 2].
        layout: "half" pairs elements i and i + R / 2, and "interleaved" 2i and 2i + 1.
        gain: Multiplies the pairs.
    """,
)


def rope_frequencies(
    width: int,
    theta: float = 10000.0,
    scaling: str = "plain",
    *,
    factor: float = 0.0,
    original_max_position_embeddings: int = 0,
    low_freq_factor: float = 0.0,
    high_freq_factor: float = 0.0,
    beta_fast: float = 32.0,
    beta_slow: float = 1.0,
    mscale: float = 0.0,
    mscale_all_dim: float = 0.0,
    truncate: bool = True,
    device: torch.device | str | None = None,
) -> tuple[Tensor, float]:
    """`rope`'s inv_freq and gain, with the same bits on every host.

    Args:
        width: R, the elements of a head that turn.
        scaling: "plain", "linear", "llama3" or "yarn". The keywords that it needs are those of
            transformers' rope_parameters.
    """
    if in_range("width", width, 0, 1 << 21) % 2 != 0:
        raise InvalidArgument(f"width is {width}; it must be even")
    length = original_max_position_embeddings
    inv_freq, gain = (ctypes.c_float * (width // 2))(), ctypes.c_float()
    args = capi.rope_frequencies_args(
        pairs=width // 2,
        scaling=choose("scaling", scaling, capi.ROPE_SCALINGS),
        theta=theta,
        original_max_position_embeddings=in_range("the original length", length, 0, 1 << 56),
        factor=factor,
        low_freq_factor=low_freq_factor,
        high_freq_factor=high_freq_factor,
        beta_fast=beta_fast,
        beta_slow=beta_slow,
        mscale=mscale,
        mscale_all_dim=mscale_all_dim,
        truncate=bool(truncate),
        inv_freq=ctypes.addressof(inv_freq),
        gain=ctypes.addressof(gain),
    )
    load().call("rope_frequencies", ctypes.byref(args))
    return torch.tensor(list(inv_freq), dtype=torch.float32, device=device), gain.value
