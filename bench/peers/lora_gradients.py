#!/usr/bin/env python3
"""Measures the error of LoRA's gradients in bf16, plain and converted, against the model in f32.

Needs torch, transformers and peft from PyPI. It downloads the model, and uses any GPU.
"""

from pathlib import Path
from typing import Any

import peft
import torch
import transformers

import isobit

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = Path(__file__).with_name("real_model.txt")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def gradients(base: Any, ids: torch.Tensor) -> torch.Tensor:
    model = peft.get_peft_model(base, peft.LoraConfig(r=8, target_modules="all-linear"))
    trained = [each for each in model.parameters() if each.requires_grad]
    generator = torch.Generator().manual_seed(0)
    for each in trained:  # B starts as zeros, which would leave A no gradient.
        each.data.copy_(0.02 * torch.randn(each.shape, generator=generator))
    found = torch.autograd.grad(model(ids, labels=ids).loss, trained)
    return torch.cat([each.flatten() for each in found])


def plain(dtype: torch.dtype) -> Any:
    auto: Any = transformers.AutoModelForCausalLM
    return auto.from_pretrained(MODEL, dtype=dtype).to(DEVICE)


def main() -> None:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(MODEL)
    ids = tokenizer(TEXT.read_text(), return_tensors="pt").input_ids[:, :128].to(DEVICE)
    exact = gradients(plain(torch.float32), ids)
    models = {"plain": plain(torch.bfloat16), "converted": isobit.from_pretrained(MODEL, DEVICE)}
    for name, model in models.items():
        print(f"{name}: {float((gradients(model, ids) - exact).norm() / exact.norm()):.1%}")


if __name__ == "__main__":
    main()
