"""RoPE's frequencies, from a transformers config."""

import decimal
from typing import Any

import torch
from torch import Tensor

from isobit.library import InvalidArgument
from isobit.models import operators
from isobit.models.classes import Converted
from isobit.ops.rope import rope_frequencies

_KEYWORDS = (
    "factor",
    "original_max_position_embeddings",
    "low_freq_factor",
    "high_freq_factor",
    "beta_fast",
    "beta_slow",
    "mscale",
    "mscale_all_dim",
)


class Rotation(Converted):
    """`most_positions` is where transformers would change the frequencies, if it ever would."""

    bits: Tensor

    def __init__(self, frequencies: Tensor, gain: float, most_positions: int | None) -> None:
        super().__init__()
        # As integers, which a change of the model's type leaves alone.
        self.register_buffer("bits", frequencies.view(torch.int32), persistent=False)
        self.gain, self.most_positions = gain, most_positions

    @property
    def frequencies(self) -> Tensor:
        return self.bits.view(torch.float32)

    def forward(self, x: Tensor, positions: Tensor) -> Tensor:
        return operators.rope(x, positions, self.frequencies, self.gain)


def _long_rope(config: Any, parameters: dict[str, Any], plain: Tensor) -> Rotation:
    """Its short factors. The host's logarithm may differ between machines, and decimal's cannot."""
    original, gain = (
        parameters["original_max_position_embeddings"],
        parameters.get("attention_factor"),
    )
    factor = parameters.get("factor") or config.max_position_embeddings / original
    if gain is None:
        with decimal.localcontext(decimal.Context()):
            ratio = decimal.Decimal(max(factor, 1)).ln() / decimal.Decimal(original).ln()
            gain = float((1 + ratio).sqrt())
    pairs = zip(plain.tolist(), parameters["short_factor"], strict=True)
    return Rotation(plain.new_tensor([each / short for each, short in pairs]), gain, original)


def rotation_of(config: Any, parameters: dict[str, Any], pairs: int) -> Rotation:
    """`parameters` are the config's rope_parameters for one type of layer."""
    kind, start = parameters["rope_type"], (2 * pairs, parameters["rope_theta"])
    if kind in ("default", "dynamic", "longrope"):
        plain, _ = rope_frequencies(*start, device="cpu")
        if kind == "longrope":
            return _long_rope(config, parameters, plain)
        return Rotation(plain, 1.0, config.max_position_embeddings if kind == "dynamic" else None)
    if kind not in ("linear", "llama3", "yarn"):
        raise InvalidArgument(f"the model's rope_type is {kind!r}, which isobit does not have")
    given = {name: parameters[name] for name in _KEYWORDS if parameters.get(name)}
    if kind == "yarn":
        original = parameters["original_max_position_embeddings"]
        given.setdefault("factor", config.max_position_embeddings / original)
        given["truncate"] = config.rope_parameters.get("truncate", True)
    frequencies, gain = rope_frequencies(*start, kind, **given, device="cpu")
    stated = parameters.get("attention_factor") if kind == "yarn" else None
    return Rotation(frequencies, gain if stated is None else stated, None)
