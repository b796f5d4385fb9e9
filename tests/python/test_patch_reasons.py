"""When `patch` swaps nothing, or leaves weights that one would expect it to take, it says why."""

import bitsandbytes as bnb
import pytest
import torch
import transformers
from loading import SIZES, load, load_4bit
from torch import nn
from transformers.integrations.finegrained_fp8 import FP8Linear

import isobit


def w4a16():
    """As compressed-tensors leaves a linear layer."""
    layer = nn.Linear(128, 16, bias=False)
    del layer.weight
    layer.weight_packed = nn.Parameter(torch.zeros(16, 16, dtype=torch.int32), requires_grad=False)
    layer.weight_scale = nn.Parameter(torch.ones(16, 1))
    return layer


def test_a_model_in_bf16(llama):
    with pytest.warns(isobit.PatchWarning, match="swapped nothing\n.* 14 more: .*torch.bfloat16"):
        report = isobit.patch(load(llama, "cpu"), verbose=False)
    assert "isobit quantize" in report.left["lm_head"]


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: FP8Linear(128, 128), "float8_e4m3fn"),
        (w4a16, "packed integers"),
        (lambda: bnb.nn.Linear8bitLt(64, 64, has_fp16_weights=False).to("cpu"), "torch.int8"),
    ],
)
@pytest.mark.parametrize("others", [0, 1])
def test_another_quantized_format(make, reason, others):
    model = nn.Sequential(make(), *[bnb.nn.LinearNF4(64, 64).to("cpu")] * others)
    with pytest.warns(isobit.PatchWarning, match=f"isobit left 0: .*{reason}"):
        assert len(isobit.patch(model).swapped) == others


def test_a_model_with_no_weights():
    with pytest.warns(isobit.PatchWarning, match="left the model: it has no linear layer"):
        isobit.patch(nn.ReLU())


def test_experts(tmp_path):
    sizes = {"intermediate_size": 64, "num_hidden_layers": 1, "num_key_value_heads": 4}
    config = transformers.MixtralConfig(**SIZES, **sizes, num_local_experts=2)
    transformers.MixtralForCausalLM(config).save_pretrained(tmp_path)
    with pytest.warns(isobit.PatchWarning, match="swapped 4 Linear4bit\n.*experts: its experts"):
        isobit.patch(load_4bit(tmp_path, "cpu"))
