"""Hashed n-grams. docs/operators/ngram.md gives the arithmetic, and what each fault means."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from isobit import capi
from isobit.library import InvalidArgument, load
from isobit.ops.binding import inside, run
from isobit.ops.call import Call, in_range
from isobit.ops.described import described
from isobit.ops.registry import operator

Fields = dict[str, Any]


def _batch(*tensors: Tensor | None) -> Fields:
    names = "batch.tokens", "batch.offsets", "batch.history", "batch.slots", "batch.fresh", "faults"
    return dict(zip(names, tensors, strict=True))


def _bigram_rule(modulus: int, multipliers: Sequence[int] | None) -> Fields:
    # The C API would take a zero for the default.
    if multipliers is not None and (len(multipliers) != 2 or 0 in multipliers):
        raise InvalidArgument(f"multipliers is {list(multipliers)}; it must be two nonzero numbers")
    current, previous = multipliers or (0, 0)
    return inside("rule", modulus=modulus, current_multiplier=current, previous_multiplier=previous)


def _ngram_rule(
    token_map: Tensor | None, barrier_token: int | None, barrier_step: int, **others: Any
) -> Fields:
    if token_map is not None and token_map.numel() == 0:
        raise InvalidArgument("token_map is empty")
    step = in_range("barrier_step", barrier_step, 0, 1)
    barrier = "no_barrier" if barrier_token is None else f"barrier_from_step_{step}"
    return inside(
        "rule", **others, token_map=token_map, barrier_token=barrier_token, barrier=barrier
    )


@operator(mutates=["faults"])
def bigram_hash(
    tokens: Tensor,
    modulus: int,
    multipliers: Sequence[int] | None = None,
    offsets: Tensor | None = None,
    history: Tensor | None = None,
    slots: Tensor | None = None,
    fresh: Tensor | None = None,
    faults: Tensor | None = None,
) -> Tensor:
    """modded-nanogpt's ids, int32 [T]. A token with no predecessor gets the id `modulus`.

    Args:
        tokens: uint16, int32 or int64 [T].
        multipliers: Of the current and the previous token. The default is (36313, 27191).
        offsets: int32 [B + 1], the bounds of packed sequences. The default is one sequence.
        history: int32 [slots, length]: each slot's latest tokens, oldest first, -1 for none.
        slots: int32 [B], negative for none. By default sequence b has slot b.
        fresh: bool [B]. A fresh sequence ignores what its slot holds.
        faults: uint8 [8]. A bad value in a tensor sets one of them: see capi.NGRAM_FAULTS.
    """
    given = _batch(tokens, offsets, history, slots, fresh, faults)
    return run(Call("bigram_hash", tokens), given | _bigram_rule(modulus, multipliers), "ids")


@operator(mutates=["faults"])
def bigram_embed(
    tokens: Tensor,
    table: Tensor,
    modulus: int,
    signs: Tensor | None = None,
    multipliers: Sequence[int] | None = None,
    offsets: Tensor | None = None,
    history: Tensor | None = None,
    slots: Tensor | None = None,
    fresh: Tensor | None = None,
    faults: Tensor | None = None,
) -> Tensor:
    """table[bigram_hash(tokens, modulus, ...)], in one launch.

    Args:
        table: [more than modulus, width], of any type.
        signs: [rows, width], of the table's type. Its rows multiply the table's.
    """
    given = _batch(tokens, offsets, history, slots, fresh, faults)
    given |= _bigram_rule(modulus, multipliers) | {"table": table}
    if signs is not None:
        given.update(signs=signs, dtype=table.dtype)
    return run(Call("bigram_embed", tokens), given, "out", labels={"dtype": "table"})


@operator(mutates=["faults"])
def ngram_hash(
    tokens: Tensor,
    multipliers: Tensor,
    moduli: Tensor,
    row_offsets: Tensor,
    combine: str = "xor",
    pad: int = 0,
    token_map: Tensor | None = None,
    barrier_token: int | None = None,
    barrier_step: int = 0,
    offsets: Tensor | None = None,
    history: Tensor | None = None,
    slots: Tensor | None = None,
    fresh: Tensor | None = None,
    faults: Tensor | None = None,
) -> Tensor:
    """Engram's or LongCat's ids, int64 [T, C]. `bigram_hash` describes the batch's arguments.

    Args:
        multipliers: int64 [C, order]. Entry k is for the token k steps back.
        moduli: int64 [C].
        row_offsets: int64 [C].
        combine: "xor" (Engram) or "add" (LongCat).
        pad: Stands in for a missing token.
        token_map: int32, applied to every token but `pad`.
        barrier_token: It and all older tokens count as missing.
        barrier_step: 0, or 1 to keep a barrier that is the current token.
    """
    given = _batch(tokens, offsets, history, slots, fresh, faults)
    columns = dict(multipliers=multipliers, moduli=moduli, row_offsets=row_offsets)
    given |= _ngram_rule(
        token_map, barrier_token, barrier_step, **columns, combine=combine, pad=pad
    )
    return run(Call("ngram_hash", tokens), given, "ids")


@operator(mutates=["faults"])
def ngram_embed(
    tokens: Tensor,
    table: Tensor,
    multipliers: Tensor,
    moduli: Tensor,
    row_offsets: Tensor,
    combine: str = "xor",
    pad: int = 0,
    token_map: Tensor | None = None,
    barrier_token: int | None = None,
    barrier_step: int = 0,
    offsets: Tensor | None = None,
    history: Tensor | None = None,
    slots: Tensor | None = None,
    fresh: Tensor | None = None,
    faults: Tensor | None = None,
) -> Tensor:
    """table[ngram_hash(tokens, ...)], in one launch. `table` is [rows, width], of any type."""
    given = _batch(tokens, offsets, history, slots, fresh, faults)
    columns = dict(multipliers=multipliers, moduli=moduli, row_offsets=row_offsets)
    given |= _ngram_rule(
        token_map, barrier_token, barrier_step, **columns, combine=combine, pad=pad
    )
    return run(Call("ngram_embed", tokens), given | {"table": table}, "out")


ngram_commit: Callable[..., None] = described(
    "ngram_commit",
    """Appends each sequence's first `accepted` (int32 [B]; by default all) tokens to its slot.

    `bigram_hash` describes the other arguments. The slots must be distinct.
    """,
)


def engram_moduli(layers: int, heads: int, bases: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Engram's primes, given a base for each length of n-gram.

    Returns:
        moduli and row_offsets, int64 [layers, len(bases) * heads], on the CPU.
    """
    shape = (in_range("layers", layers, 0, 2**20), len(bases) * in_range("heads", heads, 0, 2**20))
    moduli, row_offsets = (torch.empty(shape, dtype=torch.int64, device="cpu") for _ in range(2))
    given = torch.tensor(bases, dtype=torch.int64, device="cpu")
    args = capi.engram_moduli_args(
        layers=layers,
        orders=len(bases),
        heads=heads,
        bases=given.data_ptr(),
        moduli=moduli.data_ptr(),
        row_offsets=row_offsets.data_ptr(),
    )
    if math.prod(shape) > 0:
        load().call("engram_moduli", ctypes.byref(args))
    return moduli, row_offsets
