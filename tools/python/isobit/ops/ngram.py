"""Hashed n-grams. docs/operators/ngram.md gives the arithmetic, and what each fault means."""

import ctypes
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from isobit import capi
from isobit.library import InvalidArgument, choose, load
from isobit.ops.call import DTYPES, FLAGS, I32, I64, Call, float_code, in_range, int32, sizes
from isobit.ops.registry import operator

Fields = dict[str, int]

_TOKEN_TYPES = (torch.uint16, torch.int32, torch.int64)


def _read_batch(
    call: Call,
    tokens: Tensor,
    offsets: Tensor | None,
    history: Tensor | None,
    slots: Tensor | None,
    fresh: Tensor | None,
) -> Fields:
    sequences = 1 if offsets is None else sizes("offsets", offsets, "B + 1")[0] - 1
    if sequences < 0:
        raise InvalidArgument("offsets is empty; it must have one more entry than the sequences")
    held = (0, 0) if history is None else sizes("history", history, "slots", "length")
    take_history = call.update if call.name == "ngram_commit" else call.read
    return {
        "count": sizes("tokens", tokens, "T")[0],
        "tokens": call.read("tokens", tokens, _TOKEN_TYPES),
        "token_type": DTYPES[tokens.dtype],
        "offsets": call.read("offsets", offsets, I32),
        "sequences": sequences,
        "history": take_history("history", history, I32),
        "history_slots": held[0],
        "history_length": held[1],
        "slots": call.read("slots", slots, I32, (sequences,)),
        "fresh": call.read("fresh", fresh, FLAGS, (sequences,)),
    }


def _bigram_rule(modulus: int, multipliers: Sequence[int] | None) -> Fields:
    # The C API would take a zero for the default.
    if multipliers is not None and (len(multipliers) != 2 or 0 in multipliers):
        raise InvalidArgument(f"multipliers is {list(multipliers)}; it must be two nonzero numbers")
    current, previous = multipliers or (0, 0)
    return {
        "modulus": modulus,
        "current_multiplier": int32("multipliers[0]", current),
        "previous_multiplier": int32("multipliers[1]", previous),
    }


def _read_rule(
    call: Call,
    multipliers: Tensor,
    moduli: Tensor,
    row_offsets: Tensor,
    combine: str,
    pad: int,
    token_map: Tensor | None,
    barrier_token: int | None,
    barrier_step: int,
) -> Fields:
    columns, order = sizes("multipliers", multipliers, "C", "order")
    barrier = f"barrier_from_step_{in_range('barrier_step', barrier_step, 0, 1)}"
    map_size = 0 if token_map is None else sizes("token_map", token_map, "vocabulary")[0]
    if token_map is not None and map_size == 0:
        raise InvalidArgument("token_map is empty")
    return {
        "order": order,
        "columns": columns,
        "multipliers": call.read("multipliers", multipliers, I64),
        "moduli": call.read("moduli", moduli, I64, (columns,)),
        "row_offsets": call.read("row_offsets", row_offsets, I64, (columns,)),
        "token_map": call.read("token_map", token_map, I32),
        "token_map_size": map_size,
        "pad": pad,
        "barrier_token": barrier_token or 0,
        "barrier": capi.NGRAM_BARRIERS["no_barrier" if barrier_token is None else barrier],
        "combine": choose("combine", combine, capi.NGRAM_COMBINES),
    }


def _read_table(call: Call, table: Tensor) -> Fields:
    rows, width = sizes("table", table, "rows", "width")
    address = call.read("table", table, None)
    return {"table": address, "table_rows": rows, "row_bytes": width * table.element_size()}


def _finish(call: Call, args: type[capi.Struct], batch: Fields, rule: Fields, **rest: int) -> None:
    rule_struct = capi.bigram_rule if "modulus" in rule else capi.ngram_rule
    call.finish(args(batch=capi.token_batch(**batch), rule=rule_struct(**rule), **rest))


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
    call = Call("bigram_hash", tokens)
    batch = _read_batch(call, tokens, offsets, history, slots, fresh)
    rule, flags = _bigram_rule(modulus, multipliers), call.faults(faults)
    ids = call.empty(tokens.shape, torch.int32)
    if call.is_real:
        _finish(call, capi.bigram_hash_args, batch, rule, ids=ids.data_ptr(), faults=flags)
    return ids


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
    call = Call("bigram_embed", tokens)
    batch = _read_batch(call, tokens, offsets, history, slots, fresh)
    rule, fields = _bigram_rule(modulus, multipliers), _read_table(call, table)
    fields["faults"] = call.faults(faults)
    if signs is not None:
        rows = sizes("signs", signs, "rows", "width")[0]
        fields["sign_rows"] = in_range("signs' number of rows", rows, 1, 2**31 - 1)
        fields["dtype"] = float_code("table", table.dtype)
        fields["signs"] = call.read("signs", signs, (table.dtype,), (rows, table.shape[1]))
    out = call.empty((*tokens.shape, table.shape[1]), table.dtype)
    if call.is_real:
        _finish(call, capi.bigram_embed_args, batch, rule, out=out.data_ptr(), **fields)
    return out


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
    call = Call("ngram_hash", tokens)
    batch, flags = _read_batch(call, tokens, offsets, history, slots, fresh), call.faults(faults)
    rule = _read_rule(
        call, multipliers, moduli, row_offsets, combine, pad, token_map, barrier_token, barrier_step
    )
    ids = call.empty((*tokens.shape, rule["columns"]), torch.int64)
    if call.is_real:
        _finish(call, capi.ngram_hash_args, batch, rule, ids=ids.data_ptr(), faults=flags)
    return ids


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
    call = Call("ngram_embed", tokens)
    batch = _read_batch(call, tokens, offsets, history, slots, fresh)
    rule = _read_rule(
        call, multipliers, moduli, row_offsets, combine, pad, token_map, barrier_token, barrier_step
    )
    fields = _read_table(call, table) | {"faults": call.faults(faults)}
    out = call.empty((*tokens.shape, rule["columns"], table.shape[1]), table.dtype)
    if call.is_real:
        _finish(call, capi.ngram_embed_args, batch, rule, out=out.data_ptr(), **fields)
    return out


@operator(mutates=["history", "faults"])
def ngram_commit(
    tokens: Tensor,
    history: Tensor,
    accepted: Tensor | None = None,
    offsets: Tensor | None = None,
    slots: Tensor | None = None,
    fresh: Tensor | None = None,
    faults: Tensor | None = None,
) -> None:
    """Appends each sequence's first `accepted` (int32 [B]; by default all) tokens to its slot.

    `bigram_hash` describes the other arguments. The slots must be distinct.
    """
    call = Call("ngram_commit", tokens)
    batch, flags = _read_batch(call, tokens, offsets, history, slots, fresh), call.faults(faults)
    counts = call.read("accepted", accepted, I32, (batch["sequences"],))
    if call.is_real:
        batch_struct = capi.token_batch(**batch)
        call.finish(capi.ngram_commit_args(batch=batch_struct, accepted=counts, faults=flags))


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
