#!/usr/bin/env python3
"""Loads what `isobit quantize` writes, and `isobit dequantize` of that, with transformers.

It takes small random models of several architectures, or the given folders.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import bitsandbytes
import torch
import transformers

WIDTHS = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 4}
SIZES = WIDTHS | {"vocab_size": 320, "num_hidden_layers": 2, "num_key_value_heads": 2}
TOKENS = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], 1)
EXPERTS = {"num_experts": 4, "moe_intermediate_size": 64, "shared_expert_intermediate_size": 64}
VISION = WIDTHS | {"num_hidden_layers": 2, "image_size": 28, "patch_size": 14}
GEMMA_3 = {"text_config": SIZES | {"head_dim": 16}, "vision_config": VISION}
QWEN2_VL = {
    "text_config": SIZES | {"rope_parameters": {"rope_theta": 1e4, "mrope_section": [4, 6, 6]}},
    "vision_config": {"depth": 2, "embed_dim": 64, "hidden_size": 128, "num_heads": 4},
}
NF4, FP4 = "--type nf4 --nested", "--type fp4 --block-size 128"

# The class, its config, and options with the number of layers that they must quantize.
MODELS = [
    ("LlamaForCausalLM", SIZES | {"tie_word_embeddings": True}, {NF4: 14, FP4: 14}),
    ("LlamaForCausalLM", SIZES | {"num_hidden_layers": 11}, {f"{NF4} --skip 0.mlp.up_proj": 76}),
    ("GPT2LMHeadModel", SIZES, {NF4: 8, f"{FP4} --skip 1.attn.c_proj": 7}),
    ("GPTNeoXForCausalLM", SIZES, {NF4: 8, f"{NF4} --skip attention.dense": 6}),
    ("OPTForCausalLM", SIZES | {"ffn_dim": 128, "word_embed_proj_dim": 64}, {NF4: 14}),
    ("CohereForCausalLM", SIZES | {"use_qk_norm": True}, {NF4: 14}),
    ("MambaForCausalLM", SIZES, {NF4: 6}),
    ("MixtralForCausalLM", SIZES | {"num_local_experts": 4}, {NF4: 8}),
    ("GraniteMoeForCausalLM", SIZES | {"num_local_experts": 4}, {NF4: 8}),
    ("Qwen2MoeForCausalLM", SIZES | EXPERTS, {NF4: 14}),
    ("ModernBertDecoderForCausalLM", SIZES | TOKENS, {NF4: 12}),
    ("ModernBertForMaskedLM", SIZES | TOKENS, {NF4: 8}),
    ("BertForMaskedLM", SIZES, {NF4: 12}),
    ("T5ForConditionalGeneration", SIZES | {"d_kv": 16, "d_ff": 128, "num_layers": 2}, {NF4: 28}),
    (
        "Gemma3ForConditionalGeneration",
        GEMMA_3,
        {
            f"{NF4} --skip layers.0.mlp.down_proj": 25,
            f"{NF4} --skip vision_tower.*": 14,
            f"{NF4} --skip language_model.*.1.self_attn.q_proj": 25,
        },
    ),
    ("Qwen2VLForConditionalGeneration", QWEN2_VL, {f"{NF4} --skip 1.self_attn.o_proj": 23}),
]


def load(folder):
    """Fails unless every tensor of the model comes from the folder."""
    kind = getattr(transformers, transformers.AutoConfig.from_pretrained(folder).architectures[0])
    model, report = kind.from_pretrained(folder, device_map="cpu", output_loading_info=True)
    if report["missing_keys"] or report["mismatched_keys"]:
        raise SystemExit(f"{folder}: {report}")
    return model


def logits(model):
    tokens = torch.arange(5, 37)[None]
    extra = {"decoder_input_ids": tokens} if model.config.is_encoder_decoder else {}
    # On some processors bitsandbytes would take a path that refuses layers of odd widths.
    for module in model.modules():
        vars(module)["support_avx512bf16_for_cpu"] = False
    with torch.no_grad():
        return model(tokens, **extra).logits.double()


def compare_weights(quantized, plain):
    """Returns the number of quantized layers. transformers lets many a wrong shape pass."""
    layers = 0
    for path, layer in quantized.named_modules():
        ours = plain.get_submodule(path)
        if isinstance(layer, bitsandbytes.nn.Linear4bit):
            state = layer.weight.quant_state
            theirs = bitsandbytes.functional.dequantize_4bit(layer.weight.data, state)
            weight = ours.weight if isinstance(ours, torch.nn.Linear) else ours.weight.T
            # bitsandbytes' CPU kernels round differently from its GPU kernels, which we follow.
            torch.testing.assert_close(theirs, weight, rtol=1e-2, atol=1e-3)
            layers += 1
        else:
            for name, parameter in layer.named_parameters(recurse=False):
                torch.testing.assert_close(parameter, getattr(ours, name), check_dtype=False)
    return layers


def check(isobit, source, options):
    """Returns the number of quantized layers."""
    with tempfile.TemporaryDirectory() as scratch:
        small, back = Path(scratch, "small"), Path(scratch, "back")
        for words in (
            ["quantize", source, "-o", small, *options.split()],
            ["dequantize", small, "-o", back],
        ):
            subprocess.run([isobit, *words, "--backend", "cpu"], check=True, stdout=subprocess.PIPE)
        quantized, plain = load(small), load(back)
        layers = compare_weights(quantized, plain)
        got, wanted, original = logits(quantized), logits(plain), logits(load(source))
    error = float((got - wanted).norm() / wanted.norm())
    loss = float((got - original).norm() / original.norm())
    print(f"{type(plain).__name__} {options}: {layers} layers, logits off by {error:.1e} ", end="")
    print(f"from the dequantized model and {loss:.1e} from the original", flush=True)
    if not (layers > 0 and error < 0.1 and loss < 0.8):
        raise SystemExit("that is wrong")
    return layers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("isobit", type=Path)
    parser.add_argument("folders", type=Path, nargs="*", help="language models")
    args = parser.parse_args()
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    # Threads only slow down models this small.
    if not args.folders:
        torch.set_num_threads(1)
    for folder in args.folders:
        check(args.isobit, folder, NF4)
    torch.manual_seed(0)
    for name, settings, runs in [] if args.folders else MODELS:
        kind = getattr(transformers, name)
        model = kind(kind.config_class(**settings)).to(torch.bfloat16)
        for options, layers in runs.items():
            with tempfile.TemporaryDirectory() as source:
                model.save_pretrained(source, max_shard_size="100KB" if NF4 in options else "1GB")
                if check(args.isobit, source, options) != layers:
                    raise SystemExit(f"it should be {layers} layers")


if __name__ == "__main__":
    main()
