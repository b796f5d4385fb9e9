"""Writes float4.safetensors, with random NVFP4 and MXFP4 layers, and what compressed-tensors makes
of them. Needs torch, safetensors and compressed-tensors (0.21.0 made the stored files)."""

from pathlib import Path

import torch
from compressed_tensors.compressors import MXFP4PackedCompressor, NVFP4PackedCompressor
from compressed_tensors.quantization import preset_name_to_scheme
from safetensors.torch import save_file

torch.manual_seed(0)
packed, plain = {}, {}


def add(name, compressor, preset, **state):
    packed.update({f"{name}.{key}": value.clone() for key, value in state.items()})
    scheme = preset_name_to_scheme(preset, ["Linear"])
    plain[f"{name}.weight"] = compressor.decompress(state, scheme)["weight"].contiguous()


def codes(rows, columns):
    return torch.randint(0, 256, (rows, columns // 2), dtype=torch.uint8)


# Every scale byte but the NaNs, whose payloads differ.
every_e4m3 = torch.tensor([b for b in range(256) if b % 128 != 127], dtype=torch.uint8)
for index, scale in enumerate([10676.93, 0.3177]):
    add(
        f"nvfp4.{index}",
        NVFP4PackedCompressor,
        "NVFP4A16",
        weight_packed=codes(127, 32),
        weight_scale=every_e4m3.view(torch.float8_e4m3fn).reshape(127, 2),
        weight_global_scale=torch.tensor([scale]),
    )
add(
    "mxfp4",
    MXFP4PackedCompressor,
    "MXFP4A16",
    weight_packed=codes(127, 64),
    weight_scale=torch.arange(1, 255, dtype=torch.uint8).reshape(127, 2),
)
save_file(packed, Path(__file__).with_name("float4.safetensors"))
save_file(plain, Path(__file__).with_name("float4.expect.safetensors"))
