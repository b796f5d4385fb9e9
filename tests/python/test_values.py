"""Each argument reaches the library with its documented meaning."""

import functools
import operator
from typing import Any

import models
import pytest
import torch
from models import random_bytes, relative_error, scaled, wrapped
from torch import Tensor

import isobit
from isobit.examples import bits, examples

BF16_ERROR = 2**-8


def ints(*values: Any, dtype: torch.dtype = torch.int32) -> Tensor:
    return torch.tensor(values, dtype=dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("format", ["nf4", "fp4", "table_16", "table_256"])
def test_lut_dequantize(format: str, dtype: torch.dtype) -> None:
    codes, wide = random_bytes(100), format == "table_256"
    table = None if format in models.TABLES else torch.randn(256 if wide else 16)
    values = models.TABLES.get(format, table)[codes.long() if wide else models.nibbles(codes, True)]
    absmax = torch.rand(-(-len(values) // 32))
    found = isobit.lut_dequantize(codes, absmax, (7, 11), format, 32, dtype, table, first=5)
    assert bits(found) == bits(scaled(values, absmax, 32)[5:82].view(7, 11).to(dtype))


def test_nested_scales_and_codes_stored_as_another_type() -> None:
    codes, small, table, outer = random_bytes(640), random_bytes(20), torch.rand(256), torch.rand(3)
    absmax = scaled(table[small.long()], outer, 8) + 0.3
    nested = {"nested_table": table, "nested_absmax": outer, "nested_block_size": 8}
    found = isobit.lut_dequantize(
        codes.view(torch.half), small, [1279], nested_offset=0.3, **nested
    )
    expected = scaled(models.NF4[models.nibbles(codes, True)], absmax, 64)[:1279]
    assert bits(found) == bits(expected.bfloat16())


def test_int8_rows() -> None:
    q, scb = random_bytes(5, 21).view(torch.int8), torch.rand(5)
    found = isobit.lut_dequantize(q, scb, q.shape, "int8_rows", 21, torch.float32)
    assert bits(found) == bits(q * scb[:, None] * (1 / 127))


@pytest.mark.parametrize("kind", isobit.capi.GGML_TABLE_TYPES)
def test_ggml_dequantize(kind: str) -> None:
    blocks, values = models.random_ggml(kind, 5)
    found = isobit.ggml_dequantize(blocks, (2, 50), kind, torch.float16, first=33)
    assert bits(found) == bits(values[33:133].view(2, 50).half())


def test_ggml_dequantize_of_q8_0() -> None:
    scales, codes = torch.randn(5, 1).half(), random_bytes(5, 32)
    blocks = torch.cat([scales.view(torch.uint8), codes], 1)
    found = isobit.ggml_dequantize(blocks, (5, 32), "q8_0", torch.float32)
    assert bits(found) == bits(codes.view(torch.int8) * scales.float())


def test_mxfp4_and_nvfp4() -> None:
    given = examples()["mxfp4_dequantize"]
    expected = models.mxfp4(**given).bfloat16()
    assert bits(isobit.mxfp4_dequantize(**given)) == bits(expected)
    flat = given["codes"].flatten(-2)
    assert bits(isobit.mxfp4_dequantize(flat, given["scales"], transpose=True)) == bits(expected.mT)

    codes, scales = random_bytes(3, 16), torch.rand(3, 2).to(torch.float8_e4m3fn)
    values = scaled(models.E2M1[models.nibbles(codes, False)], scales.float(), 16)
    for scaling, factor in [("multiply", 4), ("divide", 1 / 4)]:
        found = isobit.nvfp4_dequantize(codes, scales, torch.tensor(4.0), scaling, torch.float32)
        assert bits(found) == bits(values * factor)


@pytest.mark.parametrize(
    ("format", "width"), [("v1", 2), ("v1", 3), ("v1_gptqmodel", 4), ("v2", 8), ("awq", 4)]
)
def test_gptq_dequantize(format: str, width: int) -> None:
    tensors, weight = models.random_gptq(format, width, torch.arange(96) // 32, 40)
    decode = functools.partial(isobit.gptq_dequantize, *tensors, format=format, bits=width)
    assert bits(decode()) == bits(weight.half())
    part = decode(dtype=torch.float32, layout="kn", k_range=(5, 70), n_range=(9, 30))
    assert bits(part) == bits(weight.T[5:70, 9:30])


def test_gptq_with_act_order_or_a_partial_group() -> None:
    g_idx = (torch.randperm(77) // 32).int()
    tensors, weight = models.random_gptq("v1", 4, g_idx, 9)
    assert bits(isobit.gptq_dequantize(*tensors, g_idx)) == bits(weight.half())
    tensors, weight = models.random_gptq("v1", 4, g_idx.sort().values, 9)
    found = isobit.gptq_dequantize(*tensors, group_size=32, in_features=77)
    assert bits(found) == bits(weight.half())
    with pytest.raises(ValueError, match="group_size is needed"):
        isobit.gptq_dequantize(*tensors)
    with pytest.raises(ValueError, match="group_size is 16, but 80 rows have 3 groups"):
        isobit.gptq_dequantize(*tensors, group_size=16)


@pytest.mark.parametrize("format", ["nf4", "fp4", "table_16", "table_256"])
def test_lut_quantize_finds_the_nearest_entry(format: str) -> None:
    tables = {"table_16": torch.rand(16) * 2 - 1, "table_256": isobit.dynamic_table()}
    x, table = torch.randn(3, 67), tables.get(format)
    codes, absmax = isobit.lut_quantize(x, format, 32, table)
    assert absmax.tolist() == [float(block.abs().max()) for block in x.flatten().split(32)]
    entries = models.TABLES.get(format, table)
    nearest = (scaled(x.flatten(), 1 / absmax, 32)[:, None] - entries).abs().argmin(1)
    found = isobit.lut_dequantize(codes, absmax, [201], format, 32, torch.float32, table)
    assert torch.equal(found, scaled(entries[nearest], absmax, 32))


def test_lut_nest_scales() -> None:
    absmax, table = torch.rand(150) + 1, isobit.dynamic_table()
    codes, outer, offset = isobit.lut_nest_scales(absmax, table, 64)
    assert float(offset) == pytest.approx(float(absmax.mean()))
    assert relative_error(scaled(table[codes.long()], outer, 64), absmax - offset) < 0.02


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_mhc(dtype: torch.dtype) -> None:
    residual, x = torch.randn(2, 3, 3, 40).to(dtype), torch.randn(2, 3, 40).to(dtype)
    fn, scale, base = torch.randn(15, 120) / 8, torch.randn(3), torch.randn(15)
    options = {"rms_eps": 0.3, "hc_eps": 0.01, "sinkhorn_iters": 2, "post_mult": 1.5}
    *gates, layer_input = isobit.mhc_pre(residual, fn, scale, base, **options)
    mixes = models.mhc_mixes(residual, fn, 0.3)
    for found, expected in zip(gates, models.mhc_gates(mixes, scale, base, 3, 0.01, 2, 1.5)):  # noqa: B905
        assert relative_error(found, expected) < 1e-5
    assert relative_error(layer_input, models.collapse(gates[0], residual)) < BF16_ERROR

    out = isobit.mhc_post(x, residual, *gates[1:])
    assert relative_error(out, models.mhc_post(x, residual, *gates[1:])) < BF16_ERROR

    norm = {"norm_weight": torch.randn(40).to(dtype), "norm_eps": 0.5}
    options |= norm | {"pre_in": torch.rand(2, 3, 3)}
    separate = isobit.mhc_pre(out, fn, scale, base, **options)
    expected = models.collapse(options["pre_in"], out, *norm.values())
    assert relative_error(separate[-1], expected) < 2 * BF16_ERROR
    fused = isobit.mhc_post_pre(x, residual, *gates[1:], fn, scale, base, **options)
    assert bits(fused) == bits([out, *separate])

    head = isobit.mhc_head(residual, fn[:3], scale[:1], base[:3], 0.3, 0.01, **norm)
    assert (
        relative_error(head, models.collapse(gates[0], residual, *norm.values())) < 2 * BF16_ERROR
    )


def test_mhc_on_the_grid() -> None:
    given = examples()["mhc_post_pre"]
    mixed = [given[name] for name in ("x", "residual", "post", "comb")]
    fn, scale, base = weights = [given[name] for name in ("fn", "scale", "base")]
    out = isobit.mhc_post(*mixed)
    found = isobit.mhc_pre(out, *weights, projection="grid")
    expected = models.mhc_gates(models.mhc_mixes(out, fn, 1e-6), scale, base, 4, 1e-6, 20, 2)
    for gates, wanted in zip(found[:3], expected, strict=True):
        assert relative_error(gates, wanted) < 5e-4
    assert bits(found) != bits(isobit.mhc_pre(out, *weights))

    packed = {"projection": "grid", "packed_fn": isobit.mhc_pack(fn, 4)}
    assert bits(isobit.mhc_pre(out, 0 * fn, scale, base, **packed)) == bits(found)
    assert bits(isobit.mhc_post_pre(*mixed, *weights, **packed)) == bits([out, *found])
    # Reading those bits has waited for the packing.
    ready = isobit.mhc_post_pre(*mixed, *weights, **packed, packed_fn_ready=True)
    assert bits(ready) == bits([out, *found])
    with pytest.raises(isobit.InvalidArgument, match="packed_fn_ready is set"):
        isobit.mhc_pre(out, *weights, projection="grid", packed_fn_ready=True)
    head = out, fn[:4], scale[:1], base[:4]
    collapsed = isobit.mhc_head(*head, projection="grid", packed_fn=isobit.mhc_pack(fn[:4], 4))
    assert relative_error(collapsed, models.collapse(expected[0], out)) < BF16_ERROR
    with pytest.raises(isobit.InvalidArgument, match="packed_fn has"):
        isobit.mhc_head(*head, **packed)
    with pytest.raises(isobit.InvalidArgument, match="projection is not grid"):
        isobit.mhc_pre(out, *weights, packed_fn=packed["packed_fn"])
    with pytest.raises(isobit.InvalidArgument, match="rows is 24"):
        isobit.mhc_pack(fn, 2)


def test_no_tokens_is_no_work(device: str) -> None:
    given = examples(device)["mhc_pre"] | {"pre_in": None}
    results = isobit.mhc_pre(**given | {"residual": given["residual"][:0]})
    assert [list(each.shape) for each in results] == [[0, 4], [0, 4], [0, 4, 4], [0, 64]]
    assert isobit.bigram_hash(torch.empty(0, dtype=torch.int32, device=device), 5).shape == (0,)


@pytest.mark.parametrize("dtype", [torch.uint16, torch.int32, torch.int64])
@pytest.mark.parametrize("multipliers", [None, (-77777, 12345)])
def test_bigrams(dtype: torch.dtype, multipliers: tuple[int, int] | None) -> None:
    tokens, (a, b) = [5, 65000, 60000, 0, 7], multipliers or (36313, 27191)
    pairs = list(zip(tokens[1:], tokens, strict=False))
    ids = [97] + [wrapped(a * now ^ b * before, 32) % 97 for now, before in pairs]
    given = ints(*tokens, dtype=dtype)
    assert isobit.bigram_hash(given, 97, multipliers).tolist() == ids
    table, signs = torch.randn(98, 5).half(), torch.randn(3, 5).sign().half()
    expected = table[ids] * signs[[0] + [(now ^ before) % 3 for now, before in pairs]]
    assert bits(isobit.bigram_embed(given, table, 97, signs, multipliers)) == bits(expected)


@pytest.mark.parametrize(("combine", "step"), [("xor", 0), ("add", 1)])
def test_ngrams_over_histories(combine: str, step: int) -> None:
    rule = {key: examples()["ngram_hash"][key] for key in ("multipliers", "moduli", "row_offsets")}
    token_map, history = torch.randperm(50).int(), ints([1, 2], [3, 4], [-1, 6])
    batch = {"offsets": ints(0, 4, 6), "slots": ints(2, 0), "fresh": ints(0, 1, dtype=torch.bool)}
    tokens, barrier, pad = ints(10, 11, 0, 13, 14, 15), 0, 41

    def ids(window: list[int]) -> list[int]:
        """`window` has the newest token first."""
        if barrier in window[step:]:
            window = window[: window.index(barrier, step)]
        mapped = [*token_map[window].tolist(), pad, pad, pad]
        mix = functools.partial(functools.reduce, getattr(operator, combine))
        columns = zip(*(tensor.tolist() for tensor in rule.values()), strict=True)
        return [o + wrapped(mix(map(operator.mul, mapped, m)), 64) % p for m, p, o in columns]

    expected = list(map(ids, [[10, 6], [11, 10, 6], [0, 11, 10], [13, 0, 11], [14], [15, 14]]))
    options = (*rule.values(), combine, pad, token_map, barrier, step)
    assert isobit.ngram_hash(tokens, *options, history=history, **batch).tolist() == expected
    table = random_bytes(24, 7)
    rows = isobit.ngram_embed(tokens, table, *options, history=history, **batch)
    assert torch.equal(rows, table[torch.tensor(expected)])

    faults = torch.zeros(8, dtype=torch.uint8)
    isobit.ngram_commit(tokens, history, ints(1, 9), faults=faults, **batch)
    assert history.tolist() == [[14, 15], [3, 4], [6, 10]]
    assert faults.nonzero().tolist() == [[isobit.capi.NGRAM_FAULTS["accepted"]]]


def test_engram_moduli() -> None:
    moduli, row_offsets = isobit.engram_moduli(layers=2, heads=2, bases=[10, 100])
    assert moduli.tolist() == [[11, 13, 101, 103], [17, 19, 107, 109]]
    assert torch.equal(row_offsets, moduli.cumsum(1) - moduli)


@pytest.mark.parametrize("table_of", [None, "these", "others"])
def test_state_gather(device: str, table_of: str | None) -> None:
    given, before = examples(device)["state_gather"], examples(device)["state_gather"]
    layers = given["states"], given["gathered"]
    tabled = {"these": layers, "others": (before["states"], before["gathered"])}.get(table_of)
    isobit.state_gather(**given, table=tabled and isobit.state_table(*tabled))
    for states, gathered, old in zip(*layers, before["states"], strict=True):
        old[0] = 0  # The example's zero_row, and what its reset entry gets.
        assert bits(gathered) == bits(old[[3, 0]])
        assert bits(states) == bits(old[[0, 1, 4, 3, 2, 0]])


def test_state_moves_in_place_and_reports_bad_rows(device: str) -> None:
    plan, states = isobit.new_state_plan(3, device), torch.arange(5.0, device=device)
    isobit.state_plan(plan, ints(3, -7, 1).to(device), rows=5, head=1, pad=-7)
    isobit.state_gather(plan, [states], [])
    assert states.tolist() == [0, 3, 2, 1, 4]

    faults = torch.zeros(8, dtype=torch.uint8, device=device)
    isobit.state_plan(plan, ints(1, 5).to(device), rows=5, faults=faults)
    isobit.state_gather(plan, [states], [])
    assert states.tolist() == [0, 3, 2, 1, 4]
    assert faults.nonzero().tolist() == [[isobit.capi.STATE_FAULTS["row"]]]
    with pytest.raises(ValueError, match=r"source\[1\] is 5"):
        isobit.state_plan(plan.cpu(), ints(1, 5), rows=5)
    with pytest.raises(ValueError, match="plan is blank"):
        isobit.state_gather(isobit.new_state_plan(3), [states.cpu()], [])
