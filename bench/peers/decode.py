#!/usr/bin/env python3
"""Times decoding under CUDA graphs, with bitsandbytes' NF4 layers and then with isobit.patch's.

The model is transformers' Llama, with Llama-3-8B's shapes and random weights. Needs a GPU with
24 GB, the isobit package, and torch, transformers and bitsandbytes from PyPI.
"""

import argparse
import statistics
import time
from typing import Any

import bitsandbytes
import torch
import transformers

import harness
import isobit

LLAMA_3_8B = {
    "vocab_size": 128256,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}
TINY = {"vocab_size": 256, "hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 2}
BATCHES = [1, 16]
PROMPT, STEPS, REPEATS = 128, 64, 3


def quantized_model(sizes: dict[str, Any], device: str) -> Any:
    with torch.device(device):
        config = transformers.LlamaConfig(**sizes)
        model: Any = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    layers = model.model.layers
    for name in [name for name, each in layers.named_modules() if type(each) is torch.nn.Linear]:
        weight = layers.get_submodule(name).weight.data
        layer = bitsandbytes.nn.Linear4bit(
            *weight.shape[::-1], False, torch.bfloat16, device="meta"
        )
        # Plain scales are bitsandbytes' faster form, and transformers' default.
        layer.weight = bitsandbytes.nn.Params4bit(
            weight, compress_statistics=False, quant_type="nf4", module=layer
        ).to(device)
        layers.set_submodule(name, layer)
    return model.eval()


class Decoder:
    """Greedy decoding whose state is all on the device, so that a step can be captured."""

    def __init__(self, model: Any, batch: int) -> None:
        self.model = model
        self.cache = transformers.StaticCache(config=model.config, max_cache_len=PROMPT + STEPS)
        self.slots = torch.arange(PROMPT + STEPS, device=model.device)
        self.prompt = (self.slots[:PROMPT] + 7 * self.slots[:batch, None]).contiguous()
        self.token = self.prompt[:, :1].clone()
        self.position = self.slots[:1].clone()

    def feed(self, tokens: torch.Tensor, positions: torch.Tensor) -> None:
        mask = (self.slots <= positions[:, None]).expand(len(tokens), 1, -1, -1)
        output = self.model(tokens, mask, positions[None], self.cache, logits_to_keep=1)
        self.token.copy_(output.logits.argmax(-1))
        self.position.copy_(positions[-1:] + 1)

    def start(self) -> None:
        self.cache.reset()
        self.feed(self.prompt, self.slots[:PROMPT])

    def step(self) -> None:
        self.feed(self.token, self.position)


def tokens_per_second(name: str, model: Any, batch: int) -> float:
    decoder = Decoder(model, batch)
    decoder.start()
    for _ in range(4):
        decoder.step()
    expected = decoder.token.tolist()
    step = decoder.step
    if model.device.type == "cuda":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            decoder.step()
        step = graph.replay

    def seconds(steps: int) -> float:
        decoder.start()
        decoder.token.tolist()  # Waits for the device.
        start = time.perf_counter()
        for _ in range(steps):
            step()
        decoder.token.tolist()
        return time.perf_counter() - start

    seconds(4)
    # torch's default attention can cause this, since it differs from run to run.
    if decoder.token.tolist() != expected:
        print(f"{name}, batch {batch}: the graph's tokens differ from those of eager steps")
    return batch * STEPS / statistics.median(seconds(STEPS) for _ in range(REPEATS))


def check_layers(model: Any) -> None:
    """A row of each layer's real input, alone on the CPU, must give the bits it had in a batch."""
    verdicts = []

    def compare(layer: Any, inputs: tuple[torch.Tensor], output: torch.Tensor) -> None:
        weight = isobit.PackedWeight(layer.weight.cpu(), *layer.layout)
        alone = isobit.lut_matmul(inputs[0][-1].cpu(), weight)
        verdicts.append(harness.same_bits(alone, output[-1].cpu()))

    decoder = Decoder(model, BATCHES[-1])
    decoder.start()
    for layer in model.modules():
        if isinstance(layer, isobit.Linear):
            layer.register_forward_hook(compare)
    decoder.step()
    print(f"\n{sum(verdicts)} of {len(verdicts)} layers give the same bits on the CPU")
    if not all(verdicts):
        raise SystemExit(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="try the script out, on the CPU")
    tiny = parser.parse_args().tiny
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    model = (
        quantized_model(LLAMA_3_8B | TINY, "cpu") if tiny else quantized_model(LLAMA_3_8B, "cuda")
    )
    peer = [tokens_per_second("bitsandbytes", model, batch) for batch in BATCHES]
    isobit.patch(model)
    print("CPU" if tiny else torch.cuda.get_device_name(), end=", ")
    print(f"torch {torch.__version__}, transformers {transformers.__version__}\n")
    print(f"| Batch | bitsandbytes {bitsandbytes.__version__}, tokens/s | isobit | Speed-up |")
    print("|---" * 4 + "|")
    for batch, theirs in zip(BATCHES, peer, strict=True):
        ours = tokens_per_second("isobit", model, batch)
        print(f"| {batch} | {theirs:.0f} | {ours:.0f} | {ours / theirs:.2f}× |", flush=True)
    check_layers(model)


if __name__ == "__main__":
    main()
