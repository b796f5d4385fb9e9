"""Small transformers models, loaded as users load them."""

from pathlib import Path
from typing import Any

import torch
import transformers

TOKENS = torch.arange(48).view(2, 24) * 37 % 128
SIZES = {"vocab_size": 128, "hidden_size": 128, "num_attention_heads": 4, "initializer_range": 0.05}
BF16_NOISE = 0.03  # Of the worst token's logits, after a few layers.


def load(folder: Path, device: str, dtype: torch.dtype = torch.bfloat16, **options: Any) -> Any:
    auto = transformers.AutoModelForCausalLM
    model = auto.from_pretrained(folder, dtype=dtype, device_map=device, **options)
    for module in model.modules():
        # transformers 5.17 loads these in f32, and then its own next layer refuses their output.
        if type(module).__name__ == "DeepseekV4RMSNorm":
            module.to(dtype)
    return model


def load_4bit(folder: Path, device: str, kind: str = "nf4", nested: bool = False) -> Any:
    config = transformers.BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type=kind,
        bnb_4bit_use_double_quant=nested,
        bnb_4bit_compute_dtype=torch.bfloat16,
    )
    return load(folder, device, quantization_config=config)


def logits(model: Any) -> torch.Tensor:
    # On some processors bitsandbytes would rearrange its weights, and then they cannot be patched.
    for module in model.modules():
        vars(module)["support_avx512bf16_for_cpu"] = False
    with torch.no_grad():
        return model(TOKENS.to(model.device)).logits
