#!/usr/bin/env python3
"""Times the n-gram operators beside torch.compile, and checks that the bits are the same.

Needs a GPU with 24 GB, and torch from PyPI.
"""

import functools
from collections.abc import Sequence

import torch

import harness
from harness import Args
from isobit import capi

TOKENS = 32768
MODULUS = 377279
BIGRAM_RULE = Args(capi.bigram_rule, modulus=MODULUS)


def bigram_ids(x: torch.Tensor) -> torch.Tensor:
    ids = torch.empty_like(x)
    ids[0] = MODULUS
    ids[1:] = torch.bitwise_xor(36313 * x[1:], 27191 * x[:-1]) % MODULUS
    return ids


def bigram_rows(x: torch.Tensor, table: torch.Tensor, signs: torch.Tensor | None) -> torch.Tensor:
    rows = table[bigram_ids(x)]
    if signs is None:
        return rows
    pairs = torch.zeros_like(x)
    pairs[1:] = torch.bitwise_xor(x[1:], x[:-1]) % len(signs)
    return rows * signs[pairs]


def engram_rows(x: torch.Tensor, table: torch.Tensor, *rule: torch.Tensor) -> torch.Tensor:
    token_map, multipliers, moduli, row_offsets = rule
    order = multipliers.shape[1]
    padded = torch.nn.functional.pad(token_map[x].long(), (order - 1, 0))
    mixed = padded[order - 1 :, None] * multipliers[:, 0]
    for k in range(1, order):
        mixed = mixed ^ (padded[order - 1 - k : -k, None] * multipliers[:, k])
    return table[row_offsets + mixed % moduli]


compiled_ids = torch.compile(bigram_ids, dynamic=False)
compiled_rows = torch.compile(bigram_rows, dynamic=False)
compiled_engram = torch.compile(engram_rows, dynamic=False)


def random_tokens(count: int, vocabulary: int) -> torch.Tensor:
    return torch.randint(0, vocabulary, (count,), dtype=torch.int32, device="cuda")


def batch_of(x: torch.Tensor) -> Args:
    return Args(capi.token_batch, tokens=x, count=len(x), token_type=x.dtype)


# Our call, its output, and the peer's call.
Pair = tuple[harness.Call, torch.Tensor, functools.partial[torch.Tensor]]


def compare(name: str, sets: Sequence[Pair], ceiling: float | None) -> None:
    for ours, out, theirs in sets:
        ours()
        if not harness.same_bits(out, theirs()):
            raise SystemExit(f"{name}: the bits differ from torch's")
    kept: list[torch.Tensor] = []  # Or every call of the peer would write to one buffer, in cache.
    calls = [functools.partial(lambda call: kept.append(call()), each[2]) for each in sets]
    peer = harness.graph_time_us(calls)
    time = harness.graph_time_us([each[0] for each in sets])
    share = "" if ceiling is None else f"{2 * sets[0][1].nbytes / time / ceiling:.1%}"
    print(f"| {name} | {peer:.2f} | {time:.2f} | {peer / time:.2f}× | {share} |", flush=True)


def hash_sets(isobit: harness.Isobit) -> list[Pair]:
    sets: list[Pair] = []
    for _ in range(harness.set_count(8 * TOKENS)):
        x = random_tokens(TOKENS, 50257)
        out = torch.empty_like(x)
        args = Args(capi.bigram_hash_args, batch=batch_of(x), rule=BIGRAM_RULE, ids=out)
        sets.append((isobit.bind("bigram_hash", args), out, functools.partial(compiled_ids, x)))
    return sets


def bigram_sets(isobit: harness.Isobit, width: int, sign_rows: int) -> list[Pair]:
    signs = torch.randn((sign_rows, width), device="cuda").sign().bfloat16() if sign_rows else None
    sets: list[Pair] = []
    for _ in range(harness.set_count(4 * TOKENS * width)):
        x = random_tokens(TOKENS, 50257)
        table = torch.randn((MODULUS + 1, width), dtype=torch.bfloat16, device="cuda")
        out = table.new_empty((TOKENS, width))
        args = Args(
            capi.bigram_embed_args,
            batch=batch_of(x),
            rule=BIGRAM_RULE,
            table=table,
            table_rows=len(table),
            row_bytes=2 * width,
            signs=signs,
            sign_rows=sign_rows,
            dtype=table.dtype,
            out=out,
        )
        theirs = functools.partial(compiled_rows, x, table, signs)
        sets.append((isobit.bind("bigram_embed", args), out, theirs))
    return sets


def engram_sets(isobit: harness.Isobit, count: int, modulus: int) -> list[Pair]:
    columns, order, vocabulary, row_bytes = 24, 4, 129280, 256
    token_map = random_tokens(vocabulary, 99092)
    multipliers = torch.randint(0, 1 << 45, (columns, order), device="cuda") | 1
    moduli = modulus + 2 * torch.arange(columns, device="cuda")
    row_offsets = moduli.cumsum(0) - moduli
    table = torch.randn((int(moduli.sum()), row_bytes // 2), dtype=torch.bfloat16, device="cuda")
    hashing = Args(
        capi.ngram_rule,
        order=order,
        columns=columns,
        multipliers=multipliers,
        moduli=moduli,
        row_offsets=row_offsets,
        token_map=token_map,
        token_map_size=vocabulary,
        combine=capi.NGRAM_COMBINES["xor"],
    )
    sets: list[Pair] = []
    for _ in range(harness.set_count(2 * count * columns * row_bytes)):
        x = random_tokens(count, vocabulary)
        out = table.new_empty((count, columns, table.shape[1]))
        args = Args(
            capi.ngram_embed_args,
            batch=batch_of(x),
            rule=hashing,
            table=table,
            table_rows=len(table),
            row_bytes=row_bytes,
            out=out,
        )
        rule = (token_map, multipliers, moduli, row_offsets)
        theirs = functools.partial(compiled_engram, x, table, *rule)
        sets.append((isobit.bind("ngram_embed", args), out, theirs))
    return sets


def main() -> None:
    isobit = harness.Isobit(harness.argument_parser(__doc__).parse_args())
    ceiling = harness.copy_ceiling()
    print(f"{torch.cuda.get_device_name()}, copy ceiling {ceiling / 1e6:.2f} TB/s\n")
    print(f"| Call | torch.compile {torch.__version__}, µs | isobit, µs | Speed-up ", end="")
    print("| Of the copy ceiling |\n|---|---|---|---|---|")
    compare(f"`bigram_hash`, {TOKENS} tokens", hash_sets(isobit), None)
    for width, sign_rows in [(768, 0), (192, 0), (192, 8192)]:
        name = f"`bigram_embed`, {TOKENS} × {width} bf16{', signs' if sign_rows else ''}"
        compare(name, bigram_sets(isobit, width, sign_rows), ceiling)
    name = "`ngram_embed`, 16384 × 24 rows of 256 bytes, 18 GB table"
    compare(name, engram_sets(isobit, 16384, 3_000_001), ceiling)


if __name__ == "__main__":
    main()
