#!/usr/bin/env python3
"""Runs llama-bench on llama.cpp's own back end and on isobit's, in turns. See docs/llama-cpp.md.

Set GGML_BACKEND_PATH first. Without --model it writes a file of Llama-3-8B's shapes, with seeded
weights of Q4_K_M's types, which needs PyPI's gguf and 5 GB in the temporary folder.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

VOCABULARY, HIDDEN, INNER, HEADS, KV_HEADS, WIDTH = 128256, 4096, 14336, 32, 8, 128
# A block of 256 weights: its bytes, and where its f16 scales are.
BLOCKS = {"Q4_K": (144, slice(0, 4)), "Q6_K": (210, slice(208, 210))}


def matrices(layers: int) -> dict[str, tuple[int, int, str]]:
    found = {"token_embd": (VOCABULARY, HIDDEN, "Q4_K"), "output": (VOCABULARY, HIDDEN, "Q6_K")}
    for layer in range(layers):
        # Q4_K_M has more bits in the first and last eighths, and in every third layer between.
        inner = layer - layers // 8
        finer = "Q6_K" if inner < 0 or layer >= 7 * layers // 8 or inner % 3 == 2 else "Q4_K"
        shapes = {
            "attn_q": (HEADS * WIDTH, HIDDEN, "Q4_K"),
            "attn_k": (KV_HEADS * WIDTH, HIDDEN, "Q4_K"),
            "attn_v": (KV_HEADS * WIDTH, HIDDEN, finer),
            "attn_output": (HIDDEN, HEADS * WIDTH, "Q4_K"),
            "ffn_gate": (INNER, HIDDEN, "Q4_K"),
            "ffn_up": (INNER, HIDDEN, "Q4_K"),
            "ffn_down": (HIDDEN, INNER, finer),
        }
        found |= {f"blk.{layer}.{name}": shape for name, shape in shapes.items()}
    return found


def write_model(path: Path, layers: int) -> None:
    import gguf
    import numpy as np

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(VOCABULARY)
    writer.add_block_count(layers)
    writer.add_context_length(8192)
    writer.add_embedding_length(HIDDEN)
    writer.add_feed_forward_length(INNER)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(500000)
    norms = [f"blk.{layer}.{part}_norm" for layer in range(layers) for part in ("attn", "ffn")]
    for name in [*norms, "output_norm"]:
        writer.add_tensor(f"{name}.weight", np.ones(HIDDEN, np.float32))
    bits = np.random.PCG64(0)
    for name, (outputs, inputs, kind) in matrices(layers).items():
        size, scales = BLOCKS[kind]
        blocks = (
            bits.random_raw(outputs * inputs // 256 * size // 8).view(np.uint8).reshape(-1, size)
        )
        # Q4_K's second scale is of its offsets. This ratio centres the weights on zero.
        blocks[:, scales] = np.array([1e-4, 7.5e-4] if kind == "Q4_K" else [2e-5], "<f2").view("u1")
        writer.add_tensor(
            f"{name}.weight", blocks.reshape(outputs, -1), raw_dtype=gguf.GGMLQuantizationType[kind]
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def compare(args: argparse.Namespace, model: Path) -> None:
    # llama.cpp gets the quicker of its two kinds of attention.
    runs = [(args.own, "0"), (args.own, "1"), (args.device, "1")]
    speeds: dict[str, dict[tuple[str, str], list[float]]] = defaultdict(lambda: defaultdict(list))
    for device, flash in runs * args.turns:
        command = [args.llama_bench, "-m", str(model), "-dev", device, "-fa", flash, "-o", "json"]
        for row in json.loads(subprocess.check_output([*command, "-r", "2", *args.more])):
            work = f"{row['n_prompt']} of prompt" if row["n_prompt"] else f"{row['n_gen']} steps"
            speeds[f"{work} after {row['n_depth']}"][device, flash] += row["samples_ts"]
    print(f"| Tokens/s | {args.own} | {args.device} | Ratio |\n|---|---|---|---|")
    for work, found in speeds.items():
        *theirs, ours = (statistics.median(found[run]) for run in runs)
        print(f"| {work} | {max(theirs):.0f} | {ours:.0f} | {ours / max(theirs):.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama-bench", default="llama-bench")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--layers", type=int, default=32, help="of the seeded model")
    parser.add_argument("--own", default="CUDA0", help="llama.cpp's device; none is its CPU")
    parser.add_argument("--device", default="isobit0")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("more", nargs="*", help="further arguments of llama-bench, after --")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = args.model or Path(folder) / "seeded.gguf"
        if args.model is None:
            write_model(model, args.layers)
        compare(args, model)


if __name__ == "__main__":
    main()
