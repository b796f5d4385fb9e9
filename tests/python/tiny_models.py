"""A tiny model of each architecture, whose weights are the same with any torch on any machine."""

import functools
import hashlib
import random

import torch
import transformers

import isobit

VOCABULARY = 200
_COMMON = dict(
    vocab_size=VOCABULARY,
    hidden_size=64,
    intermediate_size=96,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
    max_position_embeddings=512,
    pad_token_id=0,
    bos_token_id=1,
    eos_token_id=None,
)
_WINDOWS = dict(sliding_window=24, layer_types=["sliding_attention", "full_attention"])
_LLAMA_3 = dict(rope_type="llama3", rope_theta=5e5, factor=8.0, low_freq_factor=1.0)
_LLAMA_3 |= dict(high_freq_factor=4.0, original_max_position_embeddings=64)
_YARN = dict(rope_type="yarn", rope_theta=1.5e5, factor=8.0, truncate=False)
_YARN |= dict(original_max_position_embeddings=64)
_GEMMA_3 = dict(
    sliding_attention=dict(rope_type="default", rope_theta=1e4),
    full_attention=dict(rope_type="linear", rope_theta=1e6, factor=8.0),
)

# Llama and Mixtral are wide enough for four shards of K. The others have to gather.
CONFIGS = {
    "llama": dict(head_dim=128, intermediate_size=512, rope_parameters=_LLAMA_3),
    "mistral": dict(head_dim=16, sliding_window=24),
    "qwen2": dict(use_sliding_window=True, tie_word_embeddings=True, **_WINDOWS),
    "qwen3": dict(head_dim=32, num_attention_heads=6, num_key_value_heads=3),
    "gemma2": dict(head_dim=32, query_pre_attn_scalar=24, attn_logit_softcapping=2.0, **_WINDOWS)
    | dict(final_logit_softcapping=3.0),
    "gemma3_text": dict(head_dim=24, num_key_value_heads=1, rope_parameters=_GEMMA_3, **_WINDOWS)
    | dict(query_pre_attn_scalar=24),
    "phi3": dict(partial_rotary_factor=0.5, original_max_position_embeddings=512),
    "gpt2": dict(scale_attn_by_inverse_layer_idx=True),
    "mixtral": dict(intermediate_size=512, num_local_experts=4, num_experts_per_tok=2),
    "qwen3_moe": dict(head_dim=16, moe_intermediate_size=40, num_experts=6, num_experts_per_tok=3)
    | dict(mlp_only_layers=[0]),
    "gpt_oss": dict(head_dim=16, num_local_experts=4, num_experts_per_tok=2, **_WINDOWS)
    | dict(rope_parameters=_YARN),
}


def fill(model):
    """Every step is exact, but for one rounding to the parameter's type."""
    for name, parameter in model.named_parameters():
        data = bytearray(random.Random(name).randbytes(parameter.numel()))
        values = torch.frombuffer(data, dtype=torch.int8).view(parameter.shape) / 128
        is_gain = "norm" in name or "ln_" in name
        if is_gain and name.endswith("weight"):
            values = values / 4 + ("gemma" not in model.config.model_type)
        elif not name.endswith("sinks"):
            values = values / (4 if parameter.shape[-1] < 512 else 8)
        parameter.data = values.to(parameter.dtype)
    return model


def plain(name, dtype=torch.bfloat16, auto=transformers.AutoModelForCausalLM, **changes):
    settings = _COMMON | CONFIGS.get(name, {}) | changes
    # GPT-2 keeps num_key_value_heads and intermediate_size, which it ignores and so must we.
    config = transformers.AutoConfig.for_model(name, **settings)
    return fill(auto.from_config(config, dtype=dtype, attn_implementation="eager")).eval()


@functools.cache
def converted(name, device="cpu"):
    """Shared between tests, which must leave it alone."""
    return isobit.convert(plain(name).to(device))


def tokens(count, seed=0):
    return random.Random(seed).choices(range(2, VOCABULARY), k=count)


@torch.no_grad()
def logits(model, ids, **options):
    return model(torch.tensor([ids], device=model.device), **options).logits[0].cpu()


def same(a, b):
    """Equal bits, and no NaN."""
    assert a.dtype == b.dtype == torch.float32 and a.isfinite().all()
    return torch.equal(a.cpu().view(torch.int32), b.cpu().view(torch.int32))


def digest(model, length=140):
    """Of a prompt's logits, and of what is sampled after its parts."""
    ids = tokens(length)
    runs = isobit.generate(model, [ids, ids[:5]], 4, seeds=[1, 2], top_p=0.9, progress=False)
    parts = [
        logits(model, ids),
        *(e for run in runs for e in (torch.tensor(run.tokens), run.logprobs)),
    ]
    return hashlib.sha256(b"".join(each.numpy().tobytes() for each in parts)).hexdigest()[:16]
