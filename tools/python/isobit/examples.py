"""One small call of every operator, for `python -m isobit` and the tests."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import isobit
from isobit.linear_product import linear, linear_steps
from isobit.linear_weight import LinearWeight
from isobit.matmul import pack_lut
from isobit.ops import elementwise, norm
from isobit.ops import linear as linear_ops
from isobit.ops import matmul as matmul_ops
from isobit.ops.quantize import dynamic_table
from isobit.ops.state import new_state_plan, state_plan

Arguments = dict[str, Any]


def _ints(*values: Any, dtype: torch.dtype = torch.int32) -> Tensor:
    return torch.tensor(values, dtype=dtype)


def examples(device: torch.device | str = "cpu") -> dict[str, Arguments]:
    """Each operator's arguments by name. They are the same on every call and every device."""
    random = torch.Generator().manual_seed(0)

    def normal(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.randn(shape, generator=random).to(dtype)

    def below(high: int, *shape: int, dtype: torch.dtype = torch.uint8) -> Tensor:
        return torch.randint(high, shape, generator=random, dtype=dtype)

    made = _weights(normal, below) | _mhc(normal) | _ngrams(normal, below) | _states(normal)
    made |= _linear(normal)
    made |= _choices(normal, below)
    made |= _layer_steps(normal)
    made |= _attention(normal)
    made |= _tensor_steps(normal)
    return {name: map_tensors(lambda t: t.to(device, copy=True), made[name]) for name in made}


def function(name: str) -> Any:
    """The typed function that takes an example. The products' public ones take packed weights."""
    modules = linear_ops, matmul_ops, norm, elementwise, isobit
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def map_tensors(change: Callable[[Tensor], Any], value: Any) -> Any:
    """A copy of nested dicts and lists, with each tensor changed."""
    if isinstance(value, dict):
        return {key: map_tensors(change, each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [map_tensors(change, each) for each in value]
    return change(value) if isinstance(value, Tensor) else value


def bits(value: Any) -> Any:
    """Nested tensors as values that are equal only if their types, shapes and bits are."""

    def of(tensor: Tensor) -> tuple[torch.dtype, list[int], bytes]:
        flat = tensor.detach().cpu().flatten().clone(memory_format=torch.contiguous_format)
        return tensor.dtype, list(tensor.shape), bytes(flat.view(torch.uint8).tolist())

    return map_tensors(of, value)


def outcome(name: str, arguments: Arguments, result: Any) -> Any:
    """The bits of a call's results and arguments, so that changes in place count too."""
    if name == "state_plan":  # Its layout may differ between back ends, so see what it does.
        states = torch.arange(float(arguments["rows"]), device=arguments["plan"].device)
        gathered = states.new_zeros(arguments["gathered_count"])
        torch.ops.isobit.state_gather(arguments["plan"], [states], [gathered])
        return bits([states, gathered, arguments["faults"]])
    return bits([result, arguments])


def _weights(normal: Callable[..., Tensor], below: Callable[..., Tensor]) -> dict[str, Arguments]:
    shape = [24, 512]
    codes, absmax = below(256, 24, 256), normal(192).abs()
    nested = {"nested_table": dynamic_table(), "nested_absmax": normal(1), "nested_offset": 0.5}
    return {
        "lut_quantize": {"x": normal(3, 67), "format": "table_16", "table": normal(16)},
        "lut_nest_scales": {"absmax": normal(300).abs(), "nested_table": dynamic_table()},
        "lut_dequantize": {"codes": codes, "absmax": below(256, 192), "shape": shape, **nested},
        "ggml_dequantize": {"blocks": below(64, 4, 18), "shape": [2, 64], "type": "q4_0"},
        "mxfp4_dequantize": {"codes": below(256, 2, 5, 3, 16), "scales": below(9, 2, 5, 3) + 120},
        "nvfp4_dequantize": {
            "codes": below(256, 5, 24),
            "scales": below(120, 5, 3),
            "tensor_scale": normal(),
            "scaling": "divide",
        },
        "gptq_dequantize": {
            "qweight": below(2**31 - 1, 8, 16, dtype=torch.int32),
            "qzeros": below(2**31 - 1, 2, 2, dtype=torch.int32),
            "scales": normal(2, 16, dtype=torch.float16),
            "g_idx": below(2, 64, dtype=torch.int32),
        },
        "matmul_pack": {
            "codes": codes,
            "scales": absmax,
            "format": "nf4",
            "shape": shape,
            "block_size": 64,
        },
        "lut_matmul": {
            "x": normal(5, 512, dtype=torch.bfloat16),
            "packed": pack_lut(codes, absmax, shape).data,
            "format": "nf4",
            "outputs": 24,
            "inputs": 512,
            "block_size": 64,
            "bias": normal(24),
        },
        "matmul_combine": {"partials": normal(4, 5, 24), "dtype": torch.half, "bias": normal(24)},
    }


def _mhc(normal: Callable[..., Tensor]) -> dict[str, Arguments]:
    streams = {"residual": normal(5, 4, 64, dtype=torch.bfloat16), "norm_weight": normal(64)}
    pre = streams | {"fn": normal(24, 256) / 16, "scale": normal(3), "base": normal(24)}
    post = {"x": normal(5, 64, dtype=torch.bfloat16), "post": normal(5, 4), "comb": normal(5, 4, 4)}
    return {
        "mhc_pre": pre | {"pre_in": normal(5, 4)},
        "mhc_post": post | {"residual": streams["residual"]},
        "mhc_post_pre": post | pre,
        "mhc_head": streams | {"fn": normal(4, 256) / 16, "scale": normal(1), "base": normal(4)},
        "mhc_pack": {"fn": pre["fn"], "streams": 4},
    }


def _ngrams(normal: Callable[..., Tensor], below: Callable[..., Tensor]) -> dict[str, Arguments]:
    batch = {
        "tokens": below(50, 9, dtype=torch.int64),
        "offsets": _ints(0, 4, 7, 9),
        "history": below(50, 4, 2, dtype=torch.int32),
        "slots": _ints(2, 0, 9),  # The last is out of range, which sets a fault.
        "fresh": _ints(0, 1, 0, dtype=torch.bool),
        "faults": torch.zeros(8, dtype=torch.uint8),
    }
    rule = {
        "multipliers": below(2**62, 2, 3, dtype=torch.int64),
        "moduli": _ints(11, 13, dtype=torch.int64),
        "row_offsets": _ints(0, 11, dtype=torch.int64),
        "token_map": below(30, 50, dtype=torch.int32),
    }
    table = {"table": normal(24, 6)}
    return {
        "bigram_hash": batch | {"modulus": 23},
        "bigram_embed": batch | table | {"modulus": 23, "signs": normal(5, 6).sign()},
        "ngram_hash": batch | rule,
        "ngram_embed": batch | rule | table,
        "ngram_commit": batch | {"accepted": _ints(3, 1, 2)},
    }


def _choices(normal: Callable[..., Tensor], below: Callable[..., Tensor]) -> dict[str, Arguments]:
    logits = normal(3, 700, dtype=torch.bfloat16)
    return {
        "route": {"logits": normal(5, 12), "top_k": 3, "score": "sigmoid", "bias": normal(12)},
        "expert_sum": {"x": normal(5, 3, 24, dtype=torch.bfloat16), "weights": normal(5, 3)},
        "log_softmax": {"logits": logits},
        "token_logprobs": {"logits": logits, "tokens": below(700, 3, dtype=torch.int64)},
        "sample": {
            "logits": logits,
            "seeds": below(2**62, 3, dtype=torch.int64),
            "positions": _ints(0, 7, 7),
            "temperature": torch.tensor([0.8, 0.0, 1.5]),
            "top_k": _ints(50, 0, 0),
            "top_p": torch.tensor([0.9, 1.0, 0.5]),
        },
    }


def _states(normal: Callable[..., Tensor]) -> dict[str, Arguments]:
    step: Arguments = {
        "source": _ints(3, 0, 4, 2, 1),
        "rows": 6,
        "gathered_count": 2,
        "destination": _ints(0, 0, 2, 4, 5),
        "zero_row": _ints(0),
        "reset": _ints(0, 0, 0, 0, 1, dtype=torch.bool),
        "faults": torch.zeros(8, dtype=torch.uint8),
    }
    plan = new_state_plan(8)
    state_plan(plan, **step)
    return {
        "state_plan": {"plan": new_state_plan(8), **step},
        "state_gather": {
            "plan": plan,
            "states": [normal(6, 3, 8), normal(6, 5, dtype=torch.bfloat16)],
            "gathered": [normal(2, 3, 8), normal(2, 5, dtype=torch.bfloat16)],
            "faults": step["faults"],
        },
    }


def _layer_steps(normal: Callable[..., Tensor]) -> dict[str, Arguments]:
    x, other = normal(3, 136, dtype=torch.bfloat16), normal(3, 136)
    row = {"x": x, "weight": normal(136, dtype=torch.float16), "eps": 1e-5}
    both = {"rounded": "standard", "keep_y": True}
    return {
        "rms_norm": row | both | {"residual": other, "sum_dtype": torch.float32},
        "layer_norm": row | {"bias": normal(136)},
        "activation": both | {"x": x, "up": other},
        "rope": {"x": normal(3, 2, 24), "positions": _ints(0, 7, 70000), "inv_freq": normal(8)},
        "embedding": {"ids": _ints(2, 0, 2, dtype=torch.int64), "table": x, "scale": 11.5},
        "add": {"x": x, "other": other},
        "multiply": {"x": x, "factor": 0.3},
        "soft_cap": {"x": other, "cap": 1.5},
    }


def _tensor_steps(normal: Callable[..., Tensor]) -> dict[str, Arguments]:
    x, table, ids = normal(2, 3, 24), normal(2, 5, 24, dtype=torch.float16), _ints(4, 0, 2)
    return {
        "copy": {"x": x, "dtype": torch.bfloat16},
        "gather_rows": {"table": table, "ids": ids},
        "scatter_rows": {"table": table, "ids": ids, "x": x},
        "arithmetic": {"x": x, "other": normal(3, 24), "kind": "divide"},
        "clamp": {"x": x, "low": -0.5, "high": 1.0},
        "softmax": {"x": x, "scale": 0.7},
        "sum_rows": {"x": x},
        "argsort": {"x": x, "descending": True},
    }


def _linear(normal: Callable[..., Tensor]) -> dict[str, Arguments]:
    values, x = normal(24, 160, dtype=torch.bfloat16), normal(3, 160, dtype=torch.bfloat16)
    weight = LinearWeight.dense(values)
    fields = {"packed": weight.data, **dict(zip(linear_ops.LAYOUT, weight.layout, strict=True))}
    steps = linear_steps(x)[None]
    totals = linear(x, weight, shard_steps=steps)
    source = {"codes": values, "scales": None, "format": "dense", "shape": [24, 160]}
    return {
        "linear_pack": {"packed": torch.zeros_like(weight.data), "own_steps": None, **source},
        "linear_expand": {**fields, "dtype": torch.float32},
        "linear_round": {"x": x, "shard_steps": steps},
        "linear": {"x": x, **fields, "bias": normal(24)},
        "linear_finish": {"totals": totals, "shard_steps": steps, **fields, "dtype": x.dtype},
    }


def _attention(normal: Callable[..., Tensor]) -> dict[str, Arguments]:
    q, k, v = normal(5, 8, 16, dtype=torch.bfloat16).split([4, 2, 2], 1)
    cache, steps = (each.zero_() for each in isobit.attention_cache(4, 2, 2, 16))
    keys = {"k": k, "v": v, "slots": _ints(6, 7, 0, 2, 3, dtype=torch.int64)}
    turn = {"inv_freq": normal(6), "positions": _ints(0, 1, 2, 0, 1), "k_norm": normal(16)}
    append = keys | turn | {"q": q, "cache": cache.clone(), "cache_steps": steps.clone()}
    isobit.attention_append(k, v, cache, steps, keys["slots"])
    pages = {"page_table": _ints([3, 0], [1, -1]), "kv_lengths": _ints(3, 2), "sinks": normal(4)}
    queries = {"q": q, "q_offsets": _ints(0, 3, 5), "cache": cache, "cache_steps": steps}
    return {"attention_append": append, "attention": queries | pages}
