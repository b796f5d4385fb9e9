"""transformers' DeepSeek-V4 modules, with their hyper-connections on isobit's operators.

Each subclass changes `forward` alone, so that parameters, hooks and isinstance tests still hold.
"""

from typing import Any

from torch import Tensor
from transformers.models.deepseek_v4 import modeling_deepseek_v4 as original

from isobit.ops.mhc import mhc_head, mhc_post, mhc_pre

LAYER_PARTS = {
    "attn_hc",
    "input_layernorm",
    "self_attn",
    "ffn_hc",
    "post_attention_layernorm",
    "mlp",
}

# Typed as Any, so that this file checks alike with every release of transformers and with none.
_Connection: Any = original.DeepseekV4HyperConnection
_Head: Any = original.DeepseekV4HyperHead
_Layer: Any = original.DeepseekV4DecoderLayer


def _rms_eps(norm: Any) -> float:
    return float(norm.eps if hasattr(norm, "eps") else norm.variance_epsilon)


class HyperConnection(_Connection):  # type: ignore[misc]
    def forward(self, hidden_streams: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        weights = self.fn.float(), self.scale.float(), self.base.float()
        options = _rms_eps(self.input_norm), self.hc_eps, self.hc_sinkhorn_iters
        return mhc_pre(hidden_streams, *weights, *options)[1:]


class HyperHead(_Head):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        weights = self.hc_fn.float(), self.hc_scale.float(), self.hc_base.float()
        return mhc_head(x, *weights, _rms_eps(self.input_norm), self.eps)


class DecoderLayer(_Layer):  # type: ignore[misc]
    """The original mixes each sublayer's output back into the streams itself."""

    def forward(
        self, hidden_states: Tensor, input_ids: Tensor | None = None, **kwargs: Any
    ) -> Tensor:
        post, comb, collapsed = self.attn_hc(hidden_states)
        attended, _ = self.self_attn(hidden_states=self.input_layernorm(collapsed), **kwargs)
        hidden_states = mhc_post(attended.to(collapsed.dtype), hidden_states, post, comb)

        post, comb, collapsed = self.ffn_hc(hidden_states)
        fed = self.mlp(self.post_attention_layernorm(collapsed), input_ids=input_ids)
        return mhc_post(fed.to(collapsed.dtype), hidden_states, post, comb)


REPLACEMENTS = {_Connection: HyperConnection, _Head: HyperHead, _Layer: DecoderLayer}
