#!/usr/bin/env python3
"""Quantizes a real model with the isobit command, and compares perplexities on a fixed text.

Needs the isobit package, and torch, transformers, accelerate and bitsandbytes from PyPI. It
downloads the model, and uses the GPU if there is one.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import bitsandbytes
import huggingface_hub
import torch
import transformers

import isobit

TEXT = Path(__file__).with_name("real_model.txt")
TOLERANCE = 0.005
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def load(folder: Path) -> Any:
    auto = transformers.AutoModelForCausalLM
    return auto.from_pretrained(folder, dtype=torch.bfloat16, device_map=DEVICE)


def compare(original: Path, quantized: Path, plain: Path) -> None:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(quantized)
    text, prompt = (
        tokenizer(each, return_tensors="pt").to(DEVICE)
        for each in (TEXT.read_text(), "The capital of France is")
    )

    def perplexity(name: str, model: Any) -> float:
        with torch.no_grad():
            value = float(model(**text, labels=text.input_ids).loss.exp())
        print(f"| {name} | {value:.3f} |", flush=True)
        return value

    patched = load(quantized)
    isobit.patch(patched)
    print(tokenizer.decode(patched.generate(**prompt, max_new_tokens=24, do_sample=False)[0]))
    print(f"\n{DEVICE}, {text.input_ids.numel()} tokens\n\n| Model | Perplexity |\n|---|---|")
    perplexity("The original", load(original))
    theirs = perplexity(f"Quantized, on bitsandbytes {bitsandbytes.__version__}", load(quantized))
    ours = perplexity("Quantized, and patched", patched)
    dense = perplexity("Quantized, then dequantized", load(plain))
    print(f"\nPatched differs from bitsandbytes by {ours / theirs - 1:+.2%}")
    if not all(abs(each / theirs - 1) <= TOLERANCE for each in (ours, dense)):
        raise SystemExit(f"a perplexity is not within {TOLERANCE:.1%} of bitsandbytes'")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M", help="a name or a folder")
    parser.add_argument("--command", default="build/bin/isobit")
    parser.add_argument("--type", choices=["nf4", "fp4"], default="nf4")
    parser.add_argument("--nested", action="store_true")
    args = parser.parse_args()
    original = Path(args.model)
    if not original.is_dir():
        files = ["*.json", "*.safetensors", "*.txt"]
        original = Path(huggingface_hub.snapshot_download(args.model, allow_patterns=files))
    with tempfile.TemporaryDirectory() as scratch:
        quantized, plain = Path(scratch, "quantized"), Path(scratch, "plain")
        options = ["--type", args.type, *["--nested"] * args.nested]
        subprocess.check_call([args.command, "quantize", original, "-o", quantized, *options])
        subprocess.check_call([args.command, "dequantize", quantized, "-o", plain])
        compare(original, quantized, plain)


if __name__ == "__main__":
    main()
