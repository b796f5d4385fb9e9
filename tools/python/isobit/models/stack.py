"""The base model and the language model, with the arguments and results of transformers' own."""

import sys
from typing import Any, cast

import torch
from torch import Tensor, nn
from transformers import modeling_outputs as outputs

from isobit.library import Error, InvalidArgument
from isobit.models import operators, padded
from isobit.models.architectures import StackParts
from isobit.models.blocks import Attention, Block, Context, Layer
from isobit.models.classes import call, is_plain
from isobit.models.leaves import add_and_normalize
from isobit.models.operators import Activations

_IGNORED_LABEL = -100
_LOSS_UNIT = 2.0**-24


def _setting(model: Any, options: dict[str, Any], name: str) -> Any:
    given = options.get(name)
    return getattr(model.config, name, None) if given is None else given


class _Model(Block):
    config: Any

    def resize_token_embeddings(self, *_: Any, **__: Any) -> None:
        raise Error("this would put torch's layers in a converted model; resize it beforehand")


class Stack(_Model):
    """`most_positions` is None if there is no limit to a sequence's length."""

    parts: StackParts
    most_positions: int | None
    has_experts: bool

    def each_layer(self) -> list[Layer]:
        layers: Any = self.part(self.parts.layers)
        return list(layers)[: self.config.num_hidden_layers]

    def attentions(self) -> list[Attention]:
        return [cast(Attention, each.part(each.parts.attention)) for each in self.each_layer()]

    def require_length(self, length: int) -> None:
        if self.most_positions is not None and length > self.most_positions:
            raise InvalidArgument(
                f"a sequence has {length} tokens, but this model takes {self.most_positions}"
            )

    def embed(self, ids: Tensor) -> Tensor:
        x: Tensor = self.part(self.parts.tokens)(ids)
        return x

    def run(
        self,
        x: Tensor,
        context: Context,
        streams: list[Tensor] | None = None,
        stop: int | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """From embeddings to the stream after layers [:stop], as a sum. `streams` gets inputs."""
        residual = None
        if self.parts.positions:
            residual = self.part(self.parts.positions)(context.positions)
        for layer in self.each_layer()[:stop]:
            if streams is None and is_plain(layer, Layer) and layer.can_be_stepped():
                x, residual = layer.step(x, residual, context)
                continue
            x = x if residual is None else operators.add(x, residual)
            if streams is not None:
                streams.append(x)
            x, residual = layer(x, context), None
        return x, residual

    def finish(self, x: Tensor, residual: Tensor | None, rounding: str | None) -> Activations:
        return add_and_normalize(self.part(self.parts.norm), x, residual, rounding)[0]

    def _require_known(self, ids: Tensor) -> None:
        """On a GPU this would mean waiting, so there an unknown id makes its sequence NaN."""
        count = self.config.vocab_size
        if len(unknown := ids[(ids < 0) | (ids >= count)]):
            raise InvalidArgument(
                f"input_ids holds {int(unknown[0])}, but there are {count} tokens"
            )

    def _embeddings(self, input_ids: Tensor | None, options: dict[str, Any]) -> Tensor:
        given = options.get("inputs_embeds")
        if (input_ids is None) == (given is None):
            raise InvalidArgument("give either input_ids or inputs_embeds")
        if input_ids is not None and input_ids.is_cpu and not torch.compiler.is_compiling():
            self._require_known(input_ids)
        x = cast(Tensor, given) if input_ids is None else self.embed(input_ids)
        if x.dim() != 3 or x.numel() == 0:
            raise InvalidArgument(f"the input is {list(x.shape[:-1])}; it must be [batch, tokens]")
        if self.parts.positions and (types := options.get("token_type_ids")) is not None:
            x = operators.add(x, self.embed(types))
        return x.float()

    def forward(self, input_ids: Tensor | None = None, **options: Any) -> Any:
        if _setting(self, options, "output_attentions"):
            raise InvalidArgument("a converted model never forms attention weights to output")
        if options.get("encoder_hidden_states") is not None or options.get("is_causal") is False:
            raise InvalidArgument("a converted model has causal attention alone")
        x = self._embeddings(input_ids, options)
        windows = [each.rule.window for each in self.attentions()]
        cache = options.get("past_key_values")
        if not all(layer.can_be_stepped() for layer in self.each_layer()):
            cache = None
        elif cache is None and _setting(self, options, "use_cache"):
            cache = padded.new_cache(self.config)
        mask, positions = options.get("attention_mask"), options.get("position_ids")
        context = padded.Padded(x, mask, positions, cache, windows)
        if self.most_positions is not None:
            self.require_length(context.longest(self.most_positions))
        if self.has_experts and _setting(self, options, "output_router_logits"):
            context.router_logits = []
        streams: Any = [] if _setting(self, options, "output_hidden_states") else None
        last: Any = self.finish(*self.run(x, context, streams), None)

        fields = {"last_hidden_state": context.fill_padding(last), "past_key_values": cache}
        fields["hidden_states"] = streams and (*streams, fields["last_hidden_state"])
        kind: Any = outputs.BaseModelOutputWithPast
        if self.has_experts:
            kind = outputs.MoeModelOutputWithPast
            fields["router_logits"] = context.router_logits and tuple(context.router_logits)
        result = kind(**fields)
        return result.to_tuple() if _setting(self, options, "return_dict") is False else result


def _loss(logits: Tensor, labels: Tensor, options: dict[str, Any]) -> Tensor:
    """Its value is a sum of integers, which has no order. Its gradient is that of torch's sum."""
    shifted = options.get("shift_labels")
    if shifted is None:
        logits, shifted = logits[:, :-1], labels[:, 1:]
    shifted = shifted.to(logits.device)
    counts = shifted != options.get("ignore_index", _IGNORED_LABEL)
    terms = torch.where(counts, -operators.token_logprobs(logits, shifted * counts), 0.0)
    exact = (terms.detach().double() / _LOSS_UNIT).long().sum().double() * _LOSS_UNIT
    rough = terms.sum().double()
    total = torch.where(rough.isfinite(), exact + (rough - rough.detach()), rough)
    items = options.get("num_items_in_batch")
    items = counts.sum() if items is None else torch.as_tensor(items).to(logits.device)
    loss: Tensor = (total / items).float()
    return loss


class LanguageModel(_Model):
    device: torch.device
    base_model_prefix: str
    logit_cap: float | None

    @property
    def stack(self) -> Stack:
        return cast(Stack, self.part(self.base_model_prefix))

    def logits(self, normed: Activations) -> Tensor:
        logits: Tensor = call(self.part("lm_head"), normed).float()
        return operators.soft_cap(logits, self.logit_cap) if self.logit_cap else logits

    def forward(self, logits_to_keep: int | Tensor = 0, **options: Any) -> Any:
        inner = self.stack(**(options | {"return_dict": True}))
        kept = slice(-logits_to_keep, None) if isinstance(logits_to_keep, int) else logits_to_keep
        logits, labels = self.logits(inner.last_hidden_state[:, kept]), options.get("labels")

        fields = {name: inner[name] for name in inner if name != "last_hidden_state"}
        fields["logits"] = logits
        fields["loss"] = None if labels is None else _loss(logits, labels, options)
        if "router_logits" in fields:
            self._add_balancing_loss(fields, options.get("attention_mask"))
        has_experts = self.stack.has_experts
        kind = outputs.MoeCausalLMOutputWithPast if has_experts else outputs.CausalLMOutputWithPast
        result = kind(**fields)
        return result.to_tuple() if _setting(self, options, "return_dict") is False else result

    def _add_balancing_loss(self: Any, fields: dict[str, Any], mask: Tensor | None) -> None:
        loss_of = sys.modules[type(self).__module__].load_balancing_loss_func
        sizes = self.num_experts, self.num_experts_per_tok
        fields["aux_loss"] = loss_of(fields["router_logits"], *sizes, mask)
        if fields["loss"] is not None:
            fields["loss"] = fields["loss"] + self.router_aux_loss_coef * fields["aux_loss"]

    def tie_weights(self, *args: Any, **kwargs: Any) -> None:
        """A head whose parameter has been freed has nothing left to tie."""
        if "weight" in self.part("lm_head")._parameters:
            cast(Any, super()).tie_weights(*args, **kwargs)

    def create_masks_for_generate(self, attention_mask: Tensor, **_: Any) -> Tensor:
        return attention_mask

    def _prepare_position_ids_for_generation(self, *_: Any) -> None:
        """`forward` counts them from the mask. transformers' would start again after padding."""


def language_model(model: nn.Module) -> LanguageModel:
    """It may be inside a wrapper, such as peft's or torch.compile's."""
    if not isinstance(model, nn.Module):
        raise InvalidArgument(f"model is a {type(model).__name__}; it must be a converted model")
    for module in model.modules():
        if isinstance(module, LanguageModel):
            return module
    raise Error("this needs a causal language model that isobit.convert has converted whole")
