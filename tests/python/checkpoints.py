"""Writes a plain checkpoint again with random codes in its linear layers, in each format."""

import json
import re
import subprocess
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

import isobit
from isobit.models import command

LINEAR = re.compile(r"(_proj|\.w[123]|c_attn|c_fc)\.weight$")
NF4 = isobit.lut_dequantize(
    torch.arange(1, 256, 34, dtype=torch.uint8), torch.ones(1), (16,), dtype=torch.float32
)


def words(*shape):
    return torch.randint(-(2**31), 2**31, shape, dtype=torch.int32)


def scales(*shape, size):
    return size * (0.5 + torch.rand(shape))


def floats8(n, k):
    return torch.randn(n, k).to(torch.float8_e4m3fn)


def groups(k, size, shuffled):
    return (torch.randperm(k) if shuffled else torch.arange(k)).int() // size


def gptq(bits=4, act_order=False, **settings):
    def layer(n, k):
        return dict(
            qweight=words(k * bits // 32, n),
            qzeros=words(k // 32, n * bits // 32),
            scales=scales(k // 32, n, size=0.1 / 2**bits).half(),
            g_idx=groups(k, 32, act_order),
        )

    return dict(quant_method="gptq", bits=bits, group_size=32, **settings), layer


def awq(n, k):
    steps = scales(k // 64, n, size=0.006).half()
    return dict(qweight=words(k, n // 8), qzeros=words(k // 64, n // 8), scales=steps)


def compressed(**weights):
    return dict(quant_method="compressed-tensors", config_groups={"a": {"weights": weights}})


def packed(bits, zeros=False, act_order=False):
    def layer(n, k):
        tensors = dict(
            weight_packed=words(n, k * bits // 32),
            weight_scale=scales(n, k // 32, size=0.12 / 2**bits).bfloat16(),
            weight_shape=torch.tensor([n, k]),
        )
        tensors |= dict(weight_zero_point=words(n * bits // 32, k // 32)) if zeros else {}
        return tensors | (dict(weight_g_idx=groups(k, 32, True)) if act_order else {})

    return compressed(num_bits=bits, group_size=32, symmetric=not zeros), layer


def random_bytes(*shape, low=0, high=256):
    return torch.randint(low, high, shape, dtype=torch.uint8)


def nested_nf4(n, k):
    state = dict(quant_type="nf4", blocksize=64, dtype="float32", shape=[n, k])
    text = json.dumps(state | dict(nested_blocksize=256, nested_offset=0.1)).encode()
    return {
        "weight": random_bytes(n * k // 2, 1),
        "weight.absmax": random_bytes(n * k // 64),
        "weight.quant_map": NF4.clone(),
        "weight.nested_absmax": scales(-(-n * k // 64 // 256), size=0.04),
        "weight.nested_quant_map": torch.linspace(-1, 1, 256),
        "weight.quant_state.bitsandbytes__nf4": torch.tensor(list(text), dtype=torch.uint8),
    }


def fp8_tiles(n, k):
    return dict(weight=floats8(n, k), weight_scale_inv=scales(-(-n // 48), k // 64, size=0.04))


def mxfp8(n, k):
    return dict(weight=floats8(n, k), weight_scale=random_bytes(n, k // 32, low=121, high=124))


def int8_rows(name, size):
    return lambda n, k: {"weight": random_bytes(n, k).view(torch.int8), name: scales(n, size=size)}


def mxfp4(n, k):
    exponents = random_bytes(n, k // 32, low=119, high=122)
    return dict(weight_packed=random_bytes(n, k // 2), weight_scale=exponents)


def nvfp4(n, k):
    steps = scales(n, k // 16, size=1).to(torch.float8_e4m3fn)
    return dict(
        weight=random_bytes(n, k // 2), weight_scale=steps, weight_scale_2=torch.tensor(0.01)
    )


# The format that `linear` should hold, the quantization config, and a layer's tensors.
FORMATS = {
    "nf4": ("nf4", None, nested_nf4),
    "llm-int8": ("int8", None, int8_rows("SCB", 0.08)),
    "gptq": ("gptq", *gptq()),
    "gptq-v2-act-order": ("gptq", *gptq(act_order=True, checkpoint_format="gptq_v2")),
    "gptq-8": ("dense", *gptq(8)),
    "awq": ("gptq", dict(quant_method="awq", bits=4, group_size=64), awq),
    "fp8-tiles": ("fp8", dict(quant_method="fp8", weight_block_size=[48, 64]), fp8_tiles),
    "fp8-tensor": (
        "fp8",
        None,
        lambda n, k: dict(weight=floats8(n, k), weight_scale=scales(size=0.04)),
    ),
    "mxfp8": ("fp8", dict(quant_method="mxfp8"), mxfp8),
    "int8": ("int8", compressed(strategy="channel"), int8_rows("weight_scale", 0.0006)),
    "packed-int8": ("int8", *packed(8)),
    "int4": ("int4", *packed(4)),
    "int4-zeros": ("int4_asymmetric", *packed(4, zeros=True)),
    "int4-act-order": ("int4", *packed(4, act_order=True)),
    "packed-int2": ("dense", *packed(2)),
    "mxfp4": ("mxfp4", None, mxfp4),
    "nvfp4": ("dense", None, nvfp4),
}


def rewrite(plain: Path, folder: Path, change, **settings) -> Path:
    """`change` edits the tensors, and `settings` go into the config."""
    folder.mkdir()
    tensors = load_file(plain / "model.safetensors")
    change(tensors)
    save_file(tensors, folder / "model.safetensors")
    config = json.loads((plain / "config.json").read_text()) | settings
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def quantize(plain: Path, folder: Path, format: str) -> Path:
    _, config, layer = FORMATS[format]

    def change(tensors):
        for name in filter(LINEAR.search, list(tensors)):
            shape = tensors.pop(name).shape
            made = layer(*(shape[::-1] if ".c_" in name else shape))
            tensors |= {name.removesuffix("weight") + role: each for role, each in made.items()}

    return rewrite(plain, folder, change, **({"quantization_config": config} if config else {}))


def dequantize(folder: Path, *options: str) -> Path:
    plain = folder.with_name(folder.name + "-plain")
    arguments = ["dequantize", folder, "-o", plain, "--backend", "cpu", *options]
    subprocess.run([command.find(), *arguments], check=True, capture_output=True)
    return plain
