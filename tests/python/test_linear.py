"""The exact product from Python: each format, experts, shards and the rounded form."""

import pytest
import torch
from models import relative_error
from test_matmul import FORMATS, K, N, source

import isobit
from isobit import LinearWeight
from isobit.capi import GGML_INTEGER_TYPES
from isobit.examples import bits, map_tensors
from isobit.ops.lut import GGML_BLOCK_BYTES, ggml_block_size

OWN_FORMATS = ["dense", "fp8", "int8", "odd_blocks", "int4", "int4_zeros", "int4_act_order"]


def nibbles(values):
    """Packs the last dimension into words, the first value lowest."""
    padded = torch.nn.functional.pad(values, (0, -values.shape[-1] % 8))
    return (padded.unflatten(-1, (-1, 8)) << torch.arange(0, 32, 4)).sum(-1).int()


def made(format):
    """A way of packing, its arguments, and the [N, K] weight that they stand for."""
    if format in GGML_INTEGER_TYPES:
        blocks = torch.randint(256, (N, K // ggml_block_size(format), GGML_BLOCK_BYTES[format]))
        # The high bytes of the f16 factors: finite, and such that the values lie about zero.
        blocks[..., -1 if format == "q6_k" else 1] = 0x20
        blocks[..., 3] = {"q4_1": 0xAC, "q5_1": 0xB0, "q4_k": 0x2C}.get(format, 0x30)
        blocks = blocks.to(torch.uint8)
        values = isobit.ggml_dequantize(blocks, (N, K), format, torch.float32)
        return LinearWeight.ggml, [blocks, (N, K), format], {}, values
    if format not in OWN_FORMATS:
        pack, args, keywords, values = source(format)
        return getattr(LinearWeight, pack.__name__.removeprefix("pack_")), args, keywords, values
    if format == "dense":
        values = torch.randn(N, K).bfloat16()
        return LinearWeight.dense, [values], {}, values
    if format.startswith("int4"):
        codes, scales = torch.randint(16, (N, K)), (torch.rand(N, K // 128) + 0.5).half()
        zeros = torch.randint(6, 10, scales.shape) if format == "int4_zeros" else None
        order = torch.randperm(K) if format == "int4_act_order" else torch.arange(K)
        group = order // 128
        values = (codes - (8 if zeros is None else zeros[:, group])) * scales[:, group].double()
        rest = None if zeros is None else nibbles(zeros.T).T, group.int()
        return LinearWeight.int4, [nibbles(codes), scales, (N, K), 128, *rest], {}, values
    codes = (torch.randn(N, K) * 30).clamp(-127, 127)
    codes = codes.to(torch.int8 if format == "int8" else torch.float8_e4m3fn)
    if format == "int8":
        scales = torch.rand(N)
        return LinearWeight.scaled, [codes, scales], {}, codes * scales[:, None].double()
    rows, columns = (16, 128) if format == "fp8" else (7, 16)
    scales = torch.rand(-(-N // rows), K // columns) + 0.5
    values = codes.double() * scales[torch.arange(N) // rows][:, torch.arange(K) // columns]
    return LinearWeight.scaled, [codes, scales, (rows, columns)], {}, values


def moved(arguments, device):
    return map_tensors(lambda tensor: tensor.to(device), arguments)


@pytest.mark.parametrize("format", [*OWN_FORMATS, *FORMATS, *GGML_INTEGER_TYPES])
def test_each_format_is_near_f64_and_has_the_cpus_bits(format, device):
    pack, args, keywords, values = made(format)
    on_cpu, weight = pack(*args, **keywords), pack(*moved(args, device), **moved(keywords, device))
    assert torch.equal(weight.data.cpu(), on_cpu.data)
    assert relative_error(weight.expand().cpu(), values.double()) < 4e-3
    x, bias = torch.randn(2, 35, K).bfloat16(), torch.randn(N)
    y = isobit.linear(x.to(device), weight, bias.to(device), torch.float32).cpu()
    assert relative_error(y, x.double() @ values.double().T + bias) < 4e-3
    assert bits(y[1, 3]) == bits(isobit.linear(x[1, 3], on_cpu, bias, torch.float32))


@pytest.mark.parametrize("precision", ["standard", "high"])
def test_rounded_equals_fused(precision, device):
    weight = LinearWeight.dense(torch.randn(N, 300, device=device), precision=precision)
    x = torch.randn(3, 5, 300, device=device).half()
    assert bits(isobit.linear(isobit.linear_round(x, precision), weight)) == bits(
        isobit.linear(x, weight)
    )


def test_packing_again_overwrites(device):
    first, second = torch.randn(2, N, K, device=device)
    weight = LinearWeight.dense(first)
    assert LinearWeight.dense(torch.nn.Parameter(second), out=weight) is weight
    assert torch.equal(weight.data, LinearWeight.dense(second).data)
    with pytest.raises(isobit.InvalidArgument, match="out was packed as"):
        LinearWeight.dense(second[1:], out=weight)


def test_each_row_of_experts_is_the_single_product(device):
    values, x = torch.randn(5, N, 256, device=device), torch.randn(9, 256, device=device)
    ids, bias = torch.randint(5, (9, 2), device=device), torch.randn(5, N, device=device)
    y = isobit.linear(x, LinearWeight.dense(values), bias, expert_ids=ids)
    for token in range(9):
        for k, e in enumerate(ids[token]):
            alone = isobit.linear(x[token], LinearWeight.dense(values[e]), bias[e])
            assert bits(y[token, k]) == bits(alone)


@pytest.mark.parametrize("precision", ["standard", "high"])
@pytest.mark.parametrize("experts", [(), (3,)])
def test_shards_give_the_whole_products_bits(experts, precision, device):
    values, x = torch.randn(*experts, N, 640, device=device), torch.randn(6, 640, device=device)
    bias = torch.randn(*experts, N, device=device)
    ids = torch.randint(3, (6, 2), device=device) if experts else None
    parts = [slice(0, 256), slice(256, 384), slice(384, 640)]

    def shards(largest):
        options = {"precision": precision, "largest_steps": largest}
        return [LinearWeight.dense(values[..., part], **options) for part in parts]

    seen = []
    shards(lambda own: seen.append(own) or own)
    weights = shards(lambda own: torch.stack(seen).amax(0))
    own = [isobit.linear_steps(x[:, part]) for part in parts]
    steps = torch.stack([torch.nn.functional.pad(s, (0, 2 - s.shape[-1])) for s in own])
    totals = sum(
        isobit.linear(x[:, part], weight, expert_ids=ids, shard_steps=steps)
        for part, weight in zip(parts, weights, strict=True)
    )
    whole = isobit.linear(x, LinearWeight.dense(values, precision=precision), bias, expert_ids=ids)
    assert bits(isobit.linear_finish(totals, weights[1], steps, x.dtype, bias, ids)) == bits(whole)


def test_wrong_arguments_are_named():
    weight, x = LinearWeight.dense(torch.randn(N, K)), torch.randn(2, K)
    codes = torch.zeros(N, K, dtype=torch.int8)
    for call, message in [
        (lambda: isobit.linear(x[:, 1:], weight), "has 1024 inputs"),
        (lambda: isobit.linear(x, x), "make a LinearWeight"),
        (lambda: isobit.linear(x, weight, torch.zeros(3)), "bias has shape"),
        (lambda: isobit.linear(x, weight, expert_ids=torch.zeros(2).int()), "expert_ids"),
        (lambda: isobit.linear(isobit.linear_round(x, "high"), weight), "high precision"),
        (lambda: LinearWeight.dense(x, precision="best"), "precision is 'best'"),
        (lambda: LinearWeight.dense(x.double()), "float64"),
        (lambda: LinearWeight.scaled(codes, torch.ones(3)), "scales has shape"),
    ]:
        with pytest.raises(isobit.InvalidArgument, match=message):
            call()
