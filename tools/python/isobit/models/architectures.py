"""What each architecture calls its parts. `blocks` and `stack` say what is done with them."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class AttentionParts:
    inputs: tuple[str, ...] = ("q_proj", "k_proj", "v_proj")
    output: str = "o_proj"
    head_norms: tuple[str, ...] = ()


@dataclass(frozen=True)
class FeedForwardParts:
    inputs: tuple[str, ...] = ("gate_proj", "up_proj")
    activation: str = "act_fn"
    output: str = "down_proj"
    is_gated: bool = True


@dataclass(frozen=True)
class LayerParts:
    before_attention: str = "input_layernorm"
    attention: str = "self_attn"
    after_attention: str | None = None
    before_mlp: str = "post_attention_layernorm"
    mlp: str = "mlp"
    after_mlp: str | None = None


@dataclass(frozen=True)
class StackParts:
    tokens: str = "embed_tokens"
    positions: str | None = None
    rotary: str | None = "rotary_emb"
    layers: str = "layers"
    norm: str = "norm"


@dataclass(frozen=True)
class Architecture:
    """`takes_window` and `takes_cap` say whether its attention heeds those keys of a config."""

    stack: StackParts = StackParts()
    layer: LayerParts = LayerParts()
    attention: AttentionParts = AttentionParts()
    feed_forward: FeedForwardParts = FeedForwardParts()
    router: str = "gate"
    takes_window: bool = True
    takes_cap: bool = False


_HEAD_NORMS = AttentionParts(head_norms=("q_norm", "k_norm"))
_GEMMA = Architecture(
    layer=LayerParts(
        after_attention="post_attention_layernorm",
        before_mlp="pre_feedforward_layernorm",
        after_mlp="post_feedforward_layernorm",
    )
)

# By the class of the base model.
ARCHITECTURES = {
    "LlamaModel": Architecture(takes_window=False),
    "MistralModel": Architecture(),
    "MixtralModel": Architecture(),
    "Qwen2Model": Architecture(),
    "Qwen3Model": Architecture(attention=_HEAD_NORMS),
    "Qwen3MoeModel": Architecture(attention=_HEAD_NORMS),
    "Gemma2Model": replace(_GEMMA, takes_cap=True),
    "Gemma3TextModel": replace(_GEMMA, attention=_HEAD_NORMS),
    "GptOssModel": Architecture(router="router"),
    "Phi3Model": Architecture(
        attention=AttentionParts(inputs=("qkv_proj",)),
        feed_forward=FeedForwardParts(inputs=("gate_up_proj",), activation="activation_fn"),
    ),
    "GPT2Model": Architecture(
        stack=StackParts(tokens="wte", positions="wpe", rotary=None, layers="h", norm="ln_f"),
        layer=LayerParts(before_attention="ln_1", attention="attn", before_mlp="ln_2"),
        attention=AttentionParts(inputs=("c_attn",), output="c_proj"),
        feed_forward=FeedForwardParts(("c_fc",), "act", "c_proj", is_gated=False),
        takes_window=False,
    ),
}

# By the class of the module.
ACTIVATIONS = {
    "SiLU": "silu",
    "SiLUActivation": "silu",
    "GELUActivation": "gelu",
    "GELUTanh": "gelu_tanh",
    "NewGELUActivation": "gelu_tanh",
    "FastGELUActivation": "gelu_tanh",
    "AccurateGELUActivation": "gelu_tanh",
    "ReLUSquaredActivation": "relu2",
}
ROUTERS = ("MixtralTopKRouter", "Qwen3MoeTopKRouter", "GptOssTopKRouter")
MIXTURES = ("MixtralSparseMoeBlock", "Qwen3MoeSparseMoeBlock", "GptOssMLP")
SCALED_EMBEDDINGS = ("Gemma2TextScaledWordEmbedding", "Gemma3TextScaledWordEmbedding")
