#!/usr/bin/env python3
"""Times the mHC operators beside those of other libraries, and compares their results.

Needs a GPU and torch. The peers are flashinfer-python, liger-kernel, transformers and vllm from
PyPI. isobit is timed with both projections, and --tuning chooses among the variants.
"""

import functools
import json
import math
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

import harness
from harness import Args
from isobit import capi

# Both sides of each boundary between shape classes.
TOKENS = [1, 4, 16, 24, 25, 32, 33, 64, 65, 128, 129, 256, 257, 512, 513, 768, 769, 1024, 2048]
TOKENS += [2049, 4096, 6144, 6145, 16384]
PEER_TOKENS = [1, 16, 64, 128, 256, 512, 1024, 4096, 16384]
# Both libraries' times rise in steps of 64 tokens: here are the start, middle and end of each.
SWEEP_TOKENS = [first + more for first in range(0, 1024, 64) for more in (1, 32, 64)]
SWEEP_TOKENS += [1536, 2048, 3072, 4096, 8192, 16384]
PEERS = ["vLLM", "FlashInfer", "transformers", "Liger"]
COMPARED = [(4096, "plain"), (7168, "plain"), (4096, "norm")]
STREAMS, ROWS, EPS, POST_MULT, ITERATIONS = 4, 24, 1e-6, 2.0, 20
# Rows of H that must move for each token.
ROWS_MOVED = {"pre": 5, "post": 9, "post_pre": 10}


class Buffers:
    """One set of random inputs, and room for the outputs."""

    def __init__(self, tokens: int, hidden: int) -> None:
        floats = functools.partial(torch.randn, device="cuda")
        halves = functools.partial(floats, dtype=torch.bfloat16)
        self.tokens, self.hidden = tokens, hidden
        self.x, self.layer_input = halves(tokens, hidden), halves(tokens, hidden)
        self.residual, self.out = (halves(tokens, STREAMS, hidden) for _ in range(2))
        self.fn = floats(ROWS, STREAMS * hidden) / math.sqrt(STREAMS * hidden)
        self.scale, self.base, self.norm_weight = floats(3), floats(ROWS), halves(hidden)
        self.post, self.new_post, self.pre, self.new_pre = floats(4, tokens, STREAMS)
        self.comb, self.new_comb = floats(2, tokens, STREAMS, STREAMS)


# A call gives layer_input or out.
Bind = Callable[[Buffers], Callable[[], torch.Tensor]]


def packed_fn(isobit: harness.Isobit, b: Buffers) -> torch.Tensor:
    size = isobit.library.size("mhc_packed_bytes", ROWS, STREAMS, b.hidden)
    packed = torch.empty(size, dtype=torch.uint8, device="cuda")
    sizes = {"streams": STREAMS, "rows": ROWS, "hidden": b.hidden, "packed_bytes": size}
    isobit.bind("mhc_pack", Args(capi.mhc_pack_args, **sizes, fn=b.fn, packed=packed))()
    torch.cuda.synchronize()
    return packed


def bind_isobit(
    isobit: harness.Isobit, op: str, form: str, b: Buffers, on_grid: bool = False
) -> Callable[[], torch.Tensor]:
    bf16 = torch.bfloat16
    size = isobit.library.size("mhc_workspace_bytes", b.tokens, STREAMS, b.hidden)
    sizes = {"dtype": bf16, "streams": STREAMS, "tokens": b.tokens, "hidden": b.hidden}
    post = Args(
        capi.mhc_post_args, **sizes, x=b.x, residual=b.residual, post=b.post, comb=b.comb, out=b.out
    )
    pre = Args(
        capi.mhc_pre_args,
        **sizes,
        residual=b.residual if op == "pre" else b.out,
        fn=b.fn,
        scale=b.scale,
        base=b.base,
        rms_eps=EPS,
        hc_eps=EPS,
        post_mult=POST_MULT,
        sinkhorn_iters=ITERATIONS,
        pre_in=b.pre if form == "shifted" else None,
        norm_weight=b.norm_weight if form == "norm" else None,
        norm_dtype=bf16,
        norm_eps=EPS,
        pre=b.new_pre,
        post=b.new_post,
        comb=b.new_comb,
        layer_input=b.layer_input,
        workspace=torch.empty(size, dtype=torch.uint8, device="cuda"),
        workspace_bytes=size,
        projection=int(on_grid),
        packed_fn=packed_fn(isobit, b) if on_grid else None,
        packed_fn_ready=int(on_grid),
    )
    both = Args(capi.mhc_post_pre_args, post=post, pre=pre)
    structs = {"pre": pre, "post": post, "post_pre": both}

    def call() -> torch.Tensor:
        isobit.bind(f"mhc_{op}", structs[op])()
        return b.out if op == "post" else b.layer_input

    return call


def flashinfer_peer(built: Path | None) -> dict[str, Bind]:
    if built:
        import tvm_ffi

        module = tvm_ffi.load_module(str(built))
    else:
        from flashinfer.mhc import get_mhc_module

        module = get_mhc_module()

    # The steps of flashinfer.mhc_pre, with tf32 allowed.
    def pre(b: Buffers) -> torch.Tensor:
        torch.backends.cuda.matmul.allow_tf32 = True
        mixes = b.residual.flatten(1).float() @ b.fn.t()
        torch.backends.cuda.matmul.allow_tf32 = False
        outputs = b.new_post, b.new_comb, b.layer_input
        inputs = mixes, b.residual, b.scale, b.base
        module.mhc_pre_big_fuse_with_prenorm(
            *outputs, *inputs, EPS, EPS, EPS, POST_MULT, ITERATIONS, 0
        )
        return b.layer_input

    def post(b: Buffers) -> torch.Tensor:
        module.mhc_post(b.out, b.x, b.residual, b.post, b.comb)
        return b.out

    return {"pre": lambda b: lambda: pre(b), "post": lambda b: lambda: post(b)}


def vllm_peer(form: str) -> dict[str, Bind]:
    from vllm.model_executor.kernels.mhc import tilelang

    def options(b: Buffers) -> tuple[Any, ...]:
        return b.fn, b.scale, b.base, EPS, EPS, EPS, POST_MULT, ITERATIONS

    def norm(b: Buffers) -> dict[str, Any]:
        return {"norm_weight": b.norm_weight, "norm_eps": EPS} if form == "norm" else {}

    def pre(b: Buffers) -> Callable[[], torch.Tensor]:
        return lambda: tilelang.mhc_pre_tilelang(b.residual, *options(b), **norm(b))[-1]

    def post_pre(b: Buffers) -> Callable[[], torch.Tensor]:
        mixed = b.x, b.residual, b.post[..., None], b.comb
        return lambda: tilelang.mhc_fused_post_pre_tilelang(*mixed, *options(b), **norm(b))[-1]

    return {"pre": pre, "post_pre": post_pre}


def liger_peer() -> dict[str, Bind]:
    from liger_kernel.ops import mhc

    # Its pre is left out: Triton compiles it anew for each T, unrolled over n * H, which is slow.
    def post(b: Buffers) -> Callable[[], torch.Tensor]:
        comb = b.comb.transpose(1, 2).contiguous()
        return lambda: mhc.LigerMHCPostResFunction.apply(b.residual, b.x, b.post, comb)

    return {"post": post}


def transformers_peer() -> dict[str, Bind]:
    from transformers.models.deepseek_v4.modeling_deepseek_v4 import DeepseekV4HyperConnection

    def pre(b: Buffers) -> Callable[[], torch.Tensor]:
        sizes = {"hc_mult": STREAMS, "hidden_size": b.hidden, "hc_sinkhorn_iters": ITERATIONS}
        module = DeepseekV4HyperConnection(SimpleNamespace(**sizes, hc_eps=EPS, rms_norm_eps=EPS))
        module.fn, module.scale, module.base = map(torch.nn.Parameter, (b.fn, b.scale, b.base))
        return lambda: module(b.residual[None])[2]

    return {"pre": pre}


@dataclass
class Bench:
    isobit: harness.Isobit
    results: list[dict[str, Any]]

    def measure(self, who: str, op: str, form: str, shape: tuple[int, int], bind: Bind) -> float:
        moved = 2 * shape[0] * shape[1] * ROWS_MOVED[op]
        weights = 0 if op == "post" else 4 * ROWS * STREAMS * shape[1]
        sets = [Buffers(*shape) for _ in range(harness.set_count(moved + weights))]
        calls = [bind(b) for b in sets]
        expected = bind_isobit(self.isobit, op, form, sets[0])().float().flatten()
        sets[0].layer_input.zero_()
        sets[0].out.zero_()
        distance = float((calls[0]().float().flatten() - expected).norm() / expected.norm())
        if not distance < 0.01:
            raise RuntimeError(f"{who}'s {op} at {shape} is {distance} away from isobit's")
        time = harness.graph_time_us(calls)
        row = {"who": who, "op": op, "form": form, "tokens": shape[0], "hidden": shape[1]}
        self.results.append({**row, "us": round(time, 2), "bytes": moved})
        return time

    def time_isobit(self) -> None:
        for hidden, form in [*COMPARED, (4096, "shifted")]:
            for op in ROWS_MOVED if form == "plain" else ["pre", "post_pre"]:
                bind = functools.partial(bind_isobit, self.isobit, op, form)
                every_class = (hidden, form) == (4096, "plain") and op != "post"
                for tokens in TOKENS if every_class else PEER_TOKENS:
                    self.measure("isobit", op, form, (tokens, hidden), bind)
                    if op != "post":
                        on_grid = functools.partial(bind, on_grid=True)
                        self.measure("isobit grid", op, form, (tokens, hidden), on_grid)

    def time_peer(
        self, who: str, peer: dict[str, Bind], hidden: int = 4096, form: str = "plain"
    ) -> None:
        for op, bind in peer.items():
            for tokens in PEER_TOKENS:
                self.measure(who, op, form, (tokens, hidden), bind)

    def time_vllm(self) -> None:
        for hidden, form in COMPARED:
            self.time_peer("vLLM", vllm_peer(form), hidden, form)

    def sweep(self) -> None:
        for hidden, form in COMPARED:
            ours = functools.partial(bind_isobit, self.isobit, "pre", form, on_grid=True)
            ratios = []
            for tokens in SWEEP_TOKENS:
                shape = tokens, hidden
                own = self.measure("isobit grid", "pre", form, shape, ours)
                theirs = self.measure("vLLM", "pre", form, shape, vllm_peer(form)["pre"])
                ratios.append((own / theirs, tokens))
            closest = ", ".join(f"{ratio:.1%} at {t}" for ratio, t in sorted(ratios)[:-4:-1])
            print(f"pre, H = {hidden}, {form}: the largest shares of vLLM's time are {closest}")


def print_table(results: list[dict[str, Any]]) -> None:
    lines: dict[str, list[str]] = {}
    for row in results:
        if row["tokens"] in PEER_TOKENS:
            name = "{op} | {who} | {hidden} | {form}".format(**row)
            lines.setdefault(name, []).append(f"{row['us']:.1f}")
    print("| Operator | By | H | Form |", " | ".join(f"T = {t}" for t in PEER_TOKENS), "|")
    print("|---" * (4 + len(PEER_TOKENS)) + "|")
    for name, times in sorted(lines.items()):
        print(f"| {name} |", " | ".join(times), "|")


def main() -> None:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--json", type=Path, help="where to write the times, for mhc_chart.py")
    parser.add_argument("--flashinfer-module", type=Path, help="its csrc/mhc, already compiled")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="only these")
    parser.add_argument("--sweep", action="store_true", help="only pre beside vLLM, at many sizes")
    args = parser.parse_args()
    torch.set_grad_enabled(False)
    bench = Bench(harness.Isobit(args), [])
    report = {"device": torch.cuda.get_device_name(), "bytes_per_us": harness.copy_ceiling()}

    def save() -> None:
        if args.json:
            args.json.write_text(json.dumps({**report, "results": bench.results}))

    if args.sweep:
        bench.sweep()
        save()
        return
    bench.time_isobit()
    save()
    peers: dict[str, Callable[[], None]] = {
        "vLLM": bench.time_vllm,
        "FlashInfer": lambda: bench.time_peer(
            "FlashInfer", flashinfer_peer(args.flashinfer_module)
        ),
        "transformers": lambda: bench.time_peer("transformers", transformers_peer()),
        "Liger": lambda: bench.time_peer("Liger", liger_peer()),
    }
    failed = []
    for who in args.peers:
        try:
            peers[who]()
        except Exception:  # One peer's failure must not lose the others' times.
            traceback.print_exc()
            failed.append(who)
        save()
    print(
        f"{report['device']}, copy ceiling {report['bytes_per_us'] / 1e6:.2f} TB/s, times in µs\n"
    )
    print_table(bench.results)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
