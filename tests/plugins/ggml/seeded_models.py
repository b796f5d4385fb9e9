"""Tiny GGUF models with seeded weights, which are the same on every machine."""

import gguf
import numpy as np

VOCABULARY, HIDDEN, HEADS, KV_HEADS, WIDTH, EXPERTS = 320, 256, 4, 2, 64, 8
ARCHITECTURES = ("llama", "qwen3", "gemma3", "qwen3moe")


def describe(writer, architecture, layers):
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(VOCABULARY)
    writer.add_block_count(layers)
    writer.add_context_length(2048)
    writer.add_embedding_length(HIDDEN)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_key_length(WIDTH)
    writer.add_value_length(WIDTH)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(50000)
    if architecture == "qwen3":
        writer.add_rope_scaling_type(gguf.RopeScalingType.YARN)
        writer.add_rope_scaling_factor(4)
        writer.add_rope_scaling_orig_ctx_len(512)
    elif architecture == "gemma3":
        writer.add_sliding_window(40)
        writer.add_final_logit_softcapping(30)
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(8)
    elif architecture == "qwen3moe":
        writer.add_expert_count(EXPERTS)
        writer.add_expert_used_count(3)
        writer.add_expert_feed_forward_length(HIDDEN)


def layer_shapes(architecture):
    shapes = {
        "attn_norm": (HIDDEN,),
        "attn_q": (HEADS * WIDTH, HIDDEN),
        "attn_k": (KV_HEADS * WIDTH, HIDDEN),
        "attn_v": (KV_HEADS * WIDTH, HIDDEN),
        "attn_output": (HIDDEN, HEADS * WIDTH),
        "ffn_norm": (HIDDEN,),
    }
    if architecture != "llama":
        shapes |= {"attn_q_norm": (WIDTH,), "attn_k_norm": (WIDTH,)}
    if architecture == "gemma3":
        shapes |= {"post_attention_norm": (HIDDEN,), "post_ffw_norm": (HIDDEN,)}
    for name in ("ffn_gate", "ffn_up", "ffn_down"):
        if architecture == "qwen3moe":
            shapes |= {f"{name}_exps": (EXPERTS, HIDDEN, HIDDEN), "ffn_gate_inp": (EXPERTS, HIDDEN)}
        else:
            shapes[name] = (HIDDEN, HIDDEN)
    return shapes


def write_model(path, architecture):
    # Gemma 3's sixth layer is the first without a window.
    layers = 6 if architecture == "gemma3" else 2
    shapes = {"token_embd": (VOCABULARY, HIDDEN), "output_norm": (HIDDEN,)}
    if architecture != "gemma3":
        shapes["output"] = (VOCABULARY, HIDDEN)
    if architecture == "llama":
        shapes["rope_freqs"] = (WIDTH // 2,)
    for layer in range(layers):
        shapes |= {f"blk.{layer}.{name}": each for name, each in layer_shapes(architecture).items()}

    writer = gguf.GGUFWriter(path, architecture)
    describe(writer, architecture, layers)
    bits = np.random.PCG64(ARCHITECTURES.index(architecture))
    for name, shape in shapes.items():
        uniform = (bits.random_raw(shape) >> 48).astype(np.float32) / 2**15 - 1
        writer.add_tensor(f"{name}.weight", 1 + uniform / 2 if len(shape) == 1 else uniform / 8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
