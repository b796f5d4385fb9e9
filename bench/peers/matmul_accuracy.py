#!/usr/bin/env python3
"""The error of lut_matmul beside bitsandbytes', against the f64 product of the same NF4 weights.

Ours is taken before and after the rounding to bf16, and is the same on every device. bitsandbytes'
is its total, on the GPU if there is one. Needs torch, transformers and bitsandbytes from PyPI.
"""

from collections.abc import Iterator
from typing import Any

import bitsandbytes
import torch
import transformers
from bitsandbytes import functional

import harness
import isobit

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
OUTPUTS, INPUTS, ROWS = 1024, 4096, 16
TEXT = (
    "It is a truth universally acknowledged, that a single man in possession of a good fortune, "
    "must be in want of a wife. However little known the feelings or views of such a man may be on "
    "his first entering a neighbourhood, this truth is so well fixed in the minds of the "
    "surrounding families, that he is considered the rightful property of some one or other of "
    "their daughters."
)

Layer = tuple[torch.Tensor, torch.Tensor]


def errors(x: torch.Tensor, weight: torch.Tensor) -> list[float]:
    """For the worst row: ours in f32, ours in bf16, and bitsandbytes'."""
    x, weight = x.to(DEVICE, torch.bfloat16), weight.to(DEVICE, torch.bfloat16)
    codes, state = functional.quantize_4bit(weight, blocksize=64, quant_type="nf4")
    pairs = codes.flatten().long()
    entries = state.code.double()[torch.stack([pairs >> 4, pairs & 15], 1)]
    exact = x.double() @ (entries.view(-1, 64) * state.absmax[:, None]).view(weight.shape).T
    packed = isobit.pack_lut(codes.flatten(), state.absmax, weight.shape)
    results = [
        isobit.lut_matmul(x, packed, dtype=torch.float32),
        isobit.lut_matmul(x, packed),
        bitsandbytes.matmul_4bit(x, codes.t(), state),
    ]
    return [float(((y - exact).norm(dim=1) / exact.norm(dim=1)).max()) for y in results]


def synthetic() -> Iterator[tuple[str, Layer]]:
    weight = torch.randn(OUTPUTS, INPUTS)
    yield "Normal", (torch.randn(ROWS, INPUTS), weight)
    tails = torch.distributions.StudentT(2.0).sample((ROWS, INPUTS))
    yield "Student's t, 2 degrees of freedom", (tails, weight)
    for count in (1, 64):
        channels = torch.randperm(INPUTS)[:count]
        x = torch.randn(ROWS, INPUTS)
        x[:, channels] *= 3000
        yield f"{count} of {INPUTS} channels 3000 times larger", (x, weight)
        yield "The same, with their weights zero", (x, weight.index_fill(1, channels, 0))


def layers_of(name: str) -> list[Layer]:
    """The input and the weight of each linear layer in the model's blocks."""
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    found: list[Layer] = []
    for module in model.base_model.modules():
        if isinstance(module, torch.nn.Linear):
            module.register_forward_pre_hook(lambda m, args: found.append((args[0][0], m.weight)))
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
    model(**tokenizer(TEXT, return_tensors="pt"))
    return found


def main() -> None:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--model", help="a name or a folder, for real activations")
    args = parser.parse_args()
    harness.use_in_package(args)
    model = args.model
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    print(f"| Activations | isobit, f32 | isobit, bf16 | bitsandbytes on {DEVICE} |\n{'|---' * 4}|")
    for name, layer in synthetic():
        print(f"| {name} | {' | '.join(f'{error:.1e}' for error in errors(*layer))} |")
    if model:
        table = torch.tensor([errors(*layer) for layer in layers_of(model)])
        worst = " | ".join(f"{error:.1e}" for error in table.amax(0).tolist())
        print(f"| {model}, the worst of {len(table)} layers | {worst} |")
        ratio = (table[:, 2] / table[:, 0]).min()
        print(f"\nIn every layer bitsandbytes' error is at least {ratio:.0f} times ours in f32.")


if __name__ == "__main__":
    main()
