#!/usr/bin/env python3
"""Loads what `isobit quantize` writes, and `isobit dequantize` of that, with transformers.

It takes small random models of several architectures, or the given folders. It needs torch,
transformers, accelerate and bitsandbytes, which are too large for tools/test.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import bitsandbytes
import torch
import transformers

SIZES = {
    "vocab_size": 320,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}
MODELS: list[tuple[str, dict[str, Any]]] = [
    ("llama", {"tie_word_embeddings": True}),
    ("llama", {"tie_word_embeddings": False}),
    ("gpt2", {}),
    ("gpt_neox", {}),
    ("opt", {"ffn_dim": 256, "word_embed_proj_dim": 64}),
    ("cohere", {"use_qk_norm": True}),
    ("mamba", {}),
    ("mixtral", {"num_local_experts": 4}),
    ("granitemoe", {"num_local_experts": 4}),
    (
        "qwen2_moe",
        {"num_experts": 4, "moe_intermediate_size": 64, "shared_expert_intermediate_size": 64},
    ),
]
OPTIONS = [["--type", "nf4", "--nested"], ["--type", "fp4", "--block-size", "128"]]


def load(folder: Path) -> Any:
    """Fails unless every tensor of the model comes from the folder."""
    kind = getattr(transformers, transformers.AutoConfig.from_pretrained(folder).architectures[0])
    model, report = kind.from_pretrained(folder, device_map="cpu", output_loading_info=True)
    if report["missing_keys"] or report["mismatched_keys"]:
        raise SystemExit(f"{folder}: {report}")
    return model


def logits(model: Any) -> torch.Tensor:
    tokens = torch.arange(5, 37)[None]
    extra = {"decoder_input_ids": tokens} if model.config.is_encoder_decoder else {}
    with torch.no_grad():
        return model(tokens, **extra).logits.double()


def check(isobit: Path, name: str, source: Path, options: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        small, back = Path(scratch, "small"), Path(scratch, "back")
        for words in (
            ["quantize", source, "-o", small, *options],
            ["dequantize", small, "-o", back],
        ):
            command = [str(word) for word in (isobit, *words, "--backend", "cpu")]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        quantized, plain = load(small), load(back)
        layers = 0
        for path, layer in quantized.named_modules():
            if not isinstance(layer, bitsandbytes.nn.Linear4bit):
                continue
            state = layer.weight.quant_state
            theirs = bitsandbytes.functional.dequantize_4bit(layer.weight.data, state)
            ours = plain.get_submodule(path)
            weight = ours.weight if isinstance(ours, torch.nn.Linear) else ours.weight.T
            # bitsandbytes' CPU kernels round differently from its GPU kernels, which we follow.
            torch.testing.assert_close(theirs, weight, rtol=1e-2, atol=1e-3)
            layers += 1
        got, wanted, original = logits(quantized), logits(plain), logits(load(source))
        error = float((got - wanted).norm() / wanted.norm())
        loss = float((got - original).norm() / original.norm())
        print(f"{name} {' '.join(options)}: {layers} layers, logits off by {error:.1e} ", end="")
        print(f"from the dequantized model and {loss:.1e} from the original", flush=True)
        if not (layers > 0 and error < 0.1 and loss < 0.8):
            raise SystemExit("that is wrong")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("isobit", type=Path)
    parser.add_argument("folders", type=Path, nargs="*", help="language models")
    args = parser.parse_args()
    transformers.logging.disable_progress_bar()
    for folder in args.folders:
        check(args.isobit, str(folder), folder, OPTIONS[0])
    torch.manual_seed(0)
    for kind, settings in [] if args.folders else MODELS:
        config = transformers.AutoConfig.for_model(kind, **SIZES, **settings)
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        for options, shard_size in zip(OPTIONS, ["200KB", "1GB"], strict=True):
            with tempfile.TemporaryDirectory() as source:
                model.save_pretrained(source, max_shard_size=shard_size)
                check(args.isobit, kind, Path(source), options)


if __name__ == "__main__":
    main()
