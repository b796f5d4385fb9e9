"""The quantized product in each format, whole, in shards and for experts."""

import functools
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import models
import pytest
import torch
from models import random_bytes, relative_error, scaled
from torch import Tensor

import isobit
from isobit.examples import bits, map_tensors

N, K = 40, 1024
SHARDABLE = ["nf4", "fp4", "table_16", "nested", "v1", "v2", "awq", "mxfp4"]
SHARDABLE += [f"ggml_{kind}" for kind in isobit.capi.GGML_TABLE_TYPES]
FORMATS = [*SHARDABLE, "act_order", "one_group"]


def source(format: str) -> tuple[Callable, list, dict, Tensor]:
    """A pack function, its arguments, and the [N, K] weight that they stand for."""
    codes = random_bytes(N, K // 2)
    if format == "mxfp4":
        scales = random_bytes(N, K // 32) % 8 + 120
        return isobit.pack_mxfp4, [codes, scales], {}, models.mxfp4(codes, scales)
    if format.startswith("ggml_"):
        blocks, values = models.random_ggml(format[5:], N * K // 32)
        return isobit.pack_ggml, [blocks, (N, K), format[5:]], {}, values.view(N, K)
    if format in ("v1", "v2", "awq", "one_group"):
        g_idx = torch.arange(K) // (K if format == "one_group" else 128)
        format = format.replace("one_group", "v1")
        tensors, weight = models.random_gptq(format, 4, g_idx, N)
        return isobit.pack_gptq, tensors, {"format": format}, weight
    if format == "act_order":
        g_idx = (torch.randperm(K) // 128).int()
        tensors, weight = models.random_gptq("v1", 4, g_idx, N)
        return isobit.pack_gptq, [*tensors, g_idx], {}, weight
    absmax = stored = torch.rand(N * K // 32)
    options = {"table": torch.randn(16)} if format == "table_16" else {}
    if format == "nested":
        format, stored, table, outer = "nf4", random_bytes(1280), torch.rand(256), torch.rand(10)
        absmax = scaled(table[stored.long()], outer, 128) + 0.25
        options = {"nested_table": table, "nested_absmax": outer, "nested_block_size": 128}
        options["nested_offset"] = 0.25
    values = models.TABLES.get(format, options.get("table"))[models.nibbles(codes.flatten(), True)]
    weight = scaled(values, absmax, 32).view(N, K)
    return isobit.pack_lut, [codes, stored, (N, K), format, 32], options, weight


def packer(format: str, device: str) -> tuple[Callable[..., isobit.PackedWeight], Tensor]:
    pack, arguments, options, weight = source(format)
    arguments, options = map_tensors(lambda tensor: tensor.to(device), [arguments, options])
    return functools.partial(pack, *arguments, **options), weight


@pytest.mark.parametrize("format", FORMATS)
def test_product_is_accurate_and_a_row_does_not_depend_on_the_rest(
    format: str, device: str
) -> None:
    pack, weight = packer(format, device)
    x, bias = torch.randn(2, 9, K).bfloat16(), torch.randn(N).half()
    expected = x.double() @ weight.double().T + bias
    x, bias, packed = x.to(device), bias.to(device), pack()
    y = isobit.lut_matmul(x, packed, bias, torch.float32)
    assert relative_error(y, expected) < 1e-4
    assert bits(isobit.lut_matmul(x[1, 4], packed, bias)) == bits(y[1, 4].bfloat16())
    assert bits(isobit.Linear(packed, bias).cpu()(x.cpu())) == bits(y.bfloat16())
    part = isobit.lut_matmul(x, pack(n_range=(8, 31)), bias[8:31], torch.float32)
    assert bits(part) == bits(y[..., 8:31])
    assert isobit.lut_matmul(x[:0], packed).shape == (0, 9, N)


@pytest.mark.parametrize("format", SHARDABLE)
def test_shards_of_k_give_the_bits_of_the_whole(format: str, device: str) -> None:
    pack, _ = packer(format, device)
    x, bias = torch.randn(5, K, device=device).half(), torch.randn(N, device=device)
    for count in (1, 2, 8):
        shards = [pack(k_shard=(index, count)) for index in range(count)]
        partials = torch.stack(list(map(isobit.lut_matmul, x.chunk(count, -1), shards)))
        combined = isobit.matmul_combine(partials, torch.float32, bias)
        assert bits(combined) == bits(isobit.lut_matmul(x, pack(), bias, torch.float32))


def test_each_row_gets_its_experts_product(device: str) -> None:
    codes = random_bytes(3, N, K // 32, 16).to(device)
    scales = (random_bytes(3, N, K // 32) % 8 + 120).to(device)
    x, bias = torch.randn(4, K, device=device), torch.randn(3, N, device=device)
    ids = torch.tensor([[2, 0], [1, 1], [-1, 2], [0, 2**32]], device=device)
    stack = isobit.pack_mxfp4(codes, scales)
    y = isobit.lut_matmul(x, stack, bias, expert_ids=ids)
    for row, slot in [(0, 0), (0, 1), (1, 0), (1, 1), (2, 1), (3, 0)]:
        expert = int(ids[row, slot])
        alone = isobit.pack_mxfp4(codes[expert], scales[expert])
        assert bits(y[row, slot]) == bits(isobit.lut_matmul(x[row], alone, bias[expert]))
    assert not y[2, 0].any()
    assert y[3, 1].isnan().all()
    assert bits(isobit.lut_matmul(x, stack, bias, expert_ids=ids[:, 0].int())) == bits(y[:, 0])

    halves = [isobit.pack_mxfp4(codes, scales, k_shard=(index, 2)) for index in range(2)]
    partials = [isobit.lut_matmul(x.chunk(2, -1)[i], halves[i], expert_ids=ids) for i in range(2)]
    assert bits(isobit.matmul_combine(torch.stack(partials), x.dtype, bias, ids, 3)) == bits(y)
    arguments = (x, stack.data, *stack.layout(), bias, None, ids.clamp(max=2))
    torch.library.opcheck(torch.ops.isobit.lut_matmul, arguments)


def test_mistakes_are_named() -> None:
    pack, x = packer("nf4", "cpu")[0], torch.randn(2, K)
    stack, ids = isobit.stack_experts([pack(), pack()]), torch.zeros(2, dtype=torch.int32)
    for message, mistake in {
        "the weight has 1024 inputs": lambda: isobit.lut_matmul(x[:, :512], pack()),
        "weight is a Tensor": lambda: isobit.lut_matmul(x, pack().data),
        "expert_ids is needed": lambda: isobit.lut_matmul(x, stack),
        r"must be \[experts, bytes\]": lambda: isobit.lut_matmul(x, pack(), expert_ids=ids),
        "expert_ids has shape": lambda: isobit.lut_matmul(x, stack, expert_ids=ids[:1]),
        "one format and shape": lambda: isobit.stack_experts([pack(), pack(n_range=(0, 8))]),
        "k_shard is": lambda: pack(k_shard=(0, 3)),
        "n_range is": lambda: pack(n_range=(0, N + 1)),
        "bias": lambda: isobit.lut_matmul(x[:, :512], pack(k_shard=(0, 2)), torch.ones(N)),
        "multiple of": lambda: isobit.pack_lut(*isobit.lut_quantize(x[:, :96]), (2, 96)),
    }.items():
        with pytest.raises(isobit.InvalidArgument, match=message):
            mistake()


@pytest.mark.parametrize("processes", [2, 4])
def test_processes_reproduce_the_unsharded_product(processes: int, tmp_path: Path) -> None:
    script = Path(__file__).with_name("tensor_parallel.py")
    command = [sys.executable, script, str(processes), tmp_path / "rendezvous"]
    output = subprocess.check_output(command, text=True, timeout=120)
    assert output.count("the unsharded bits") == processes
