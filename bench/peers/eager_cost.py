#!/usr/bin/env python3
"""Times one eager call of each operator against torch.add, on inputs too small to matter.

Needs the isobit package and torch. It times the CPU, and the GPU if there is one, where only the
host's part counts. With bitsandbytes installed it also compares the drop-in forms.
"""

import importlib.util
import inspect
import itertools
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import torch

import isobit
from isobit.examples import examples, function, map_tensors
from isobit.ops import eager

Call = Callable[[], object]
CALLS, ROUNDS = 100, 41


def smallest(device: str) -> dict[str, dict[str, Any]]:
    """Each operator with one token or block, and without its optional tensors."""
    given = examples()

    def some(name: str, *keys: str, **changed: Any) -> dict[str, Any]:
        return {key: given[name][key] for key in keys} | changed

    x, shape = torch.randn(1, 32, dtype=torch.bfloat16), (1, 32)
    codes, absmax = isobit.lut_quantize(x, block_size=32)
    packed = isobit.pack_lut(codes, absmax, shape, block_size=32).data
    layout = {"format": "nf4", "outputs": 1, "inputs": 32, "block_size": 32}
    hidden = 8 if device == "cpu" else 4096  # A GPU makes more launches for an odd width.
    streams = {"residual": torch.randn(1, 4, hidden, dtype=torch.bfloat16)}
    pre = streams | some("mhc_pre", "scale", "base", fn=torch.randn(24, 4 * hidden))
    post = streams | {"post": torch.rand(1, 4), "comb": torch.rand(1, 4, 4)}
    post["x"] = torch.randn(1, hidden, dtype=torch.bfloat16)
    token = {"tokens": torch.ones(1, dtype=torch.int32)}
    rule = some("ngram_hash", "multipliers", "moduli", "row_offsets")
    step = {"plan": isobit.new_state_plan(1), "source": token["tokens"], "rows": 2}
    isobit.state_plan(**step)  # type: ignore[arg-type, unused-ignore]
    words = torch.zeros(1, 1, dtype=torch.int32)
    made = {
        "lut_quantize": {"x": x},
        "lut_nest_scales": some("lut_nest_scales", "nested_table", absmax=absmax),
        "lut_dequantize": {"codes": codes, "absmax": absmax, "shape": shape},
        "ggml_dequantize": some("ggml_dequantize", "blocks", "type", shape=shape),
        "mxfp4_dequantize": {"codes": codes[None], "scales": codes[None, :1].clone()},
        "nvfp4_dequantize": some("nvfp4_dequantize", "tensor_scale", "scaling")
        | {"codes": codes, "scales": codes[:2].clone()},
        "gptq_dequantize": {"qweight": words, "qzeros": words, "scales": torch.ones(1, 1)},
        "matmul_pack": some("matmul_pack", "format", codes=codes, scales=absmax)
        | {"shape": shape, "block_size": 32},
        "lut_matmul": {"x": x, "packed": packed, **layout},
        "matmul_combine": {"partials": torch.randn(2, 1, 8), "dtype": torch.bfloat16},
        "mhc_pre": pre,
        "mhc_post": post,
        "mhc_post_pre": pre | post,
        "mhc_head": streams | some("mhc_head", "scale", "base", fn=torch.randn(4, 4 * hidden)),
        "bigram_hash": token | {"modulus": 23},
        "bigram_embed": token | some("bigram_embed", "table", "modulus"),
        "ngram_hash": token | rule,
        "ngram_embed": token | rule | some("ngram_embed", "table"),
        "ngram_commit": token | some("ngram_commit", "history"),
        "state_plan": step,
        "state_gather": {"plan": step["plan"], "states": [torch.randn(2, 8)], "gathered": []},
    }
    moved: dict[str, dict[str, Any]] = map_tensors(lambda t: t.to(device, copy=True), made)
    return {name: moved.get(name, arguments) for name, arguments in examples(device).items()}


def calling(function: Callable[..., object], arguments: dict[str, Any]) -> Call:
    """By position as far as it can, as torch.add is called."""
    names = itertools.takewhile(arguments.__contains__, inspect.signature(function).parameters)
    named = dict(arguments)
    positional = tuple(map(named.pop, names))
    return lambda: function(*positional, **named)


def operators(device: str) -> dict[str, Call]:
    given = smallest(device)
    x, *fields = given["lut_matmul"].values()
    given["lut_matmul"] = {"x": x, "weight": isobit.PackedWeight(*fields)}
    weight = isobit.LinearWeight.dense(x)
    given["linear"], given["linear_round"] = {"x": x, "weight": weight}, {"x": x}
    public = {name: getattr(isobit, name) for name in ("lut_matmul", "linear", "linear_round")}
    return {
        f"`{name}`": calling(public.get(name) or function(name), arguments)
        for name, arguments in given.items()
    }


def drop_ins(x: torch.Tensor) -> dict[str, Call]:
    import bitsandbytes

    theirs = bitsandbytes.nn.LinearNF4(64, 1, False, torch.bfloat16, False).to(x.device)
    stored = theirs.weight.data, theirs.weight.quant_state
    ours = isobit.Linear(isobit.pack_4bit(*stored))
    return {
        "`isobit.Linear`": lambda: ours(x),
        "bitsandbytes' `Linear4bit`": lambda: theirs(x),
        "`isobit.dequantize_4bit`": lambda: isobit.dequantize_4bit(*stored),
        "bitsandbytes' `dequantize_4bit`": lambda: bitsandbytes.functional.dequantize_4bit(*stored),
    }


def report(device: str) -> None:
    x = torch.randn(1, 64, dtype=torch.bfloat16, device=device)
    post = smallest(device)["mhc_post"]

    def unseen() -> None:
        eager.forget()
        isobit.mhc_post(**post)

    def batch_us(call: Call) -> float:
        call()
        if device == "cuda":
            torch.cuda.synchronize()
        return 1e6 * timeit.timeit(call, number=CALLS) / CALLS

    calls = {"`torch.add`": lambda: torch.add(x, x), **operators(device)}
    calls["`torch.ops.isobit.mhc_post`"] = lambda: torch.ops.isobit.mhc_post(**post)
    calls["`mhc_post`, the first with its shapes"] = unseen
    if importlib.util.find_spec("bitsandbytes"):
        calls |= drop_ins(x)
    # In turns, so that a change in the machine's speed reaches all alike.
    rounds = [{name: batch_us(call) for name, call in calls.items()} for _ in range(ROUNDS)]
    times = {name: statistics.median(each[name] for each in rounds) for name in calls}
    where = torch.cuda.get_device_name() if device == "cuda" else "CPU"
    print(f"{where}, torch {torch.__version__}\n\n| Call | µs | Ratio |\n|---|---|---|")
    for name, time in times.items():
        print(f"| {name} | {time:.1f} | {time / times['`torch.add`']:.2f} |")
    print()


def main() -> None:
    if eager.WHY_SLOW:
        print(f"Calls are replayed in Python, as {eager.WHY_SLOW}")
    with torch.no_grad():
        for device in ["cpu", *["cuda"] * torch.cuda.is_available()]:
            report(device)


if __name__ == "__main__":
    main()
