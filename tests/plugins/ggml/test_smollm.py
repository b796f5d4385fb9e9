"""A trained model, made with llama.cpp's own converter and quantizer."""

import itertools
import os
import re
import sys

import numpy as np
import pytest
from huggingface_hub import snapshot_download

from programs import BUILD, DEVICE, LLAMA, ROOT, STRICT, logits, own_logits, quantize, run

KINDS = ("F16", "Q4_0", "Q4_K_M")


@pytest.fixture(scope="module")
def smollm():
    path = BUILD / "smollm.gguf"
    if not path.exists():
        name = "HuggingFaceTB/SmolLM2-135M-Instruct"
        folder = snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"])
        converter = f"{os.environ['ISOBIT_LLAMA_SOURCE']}/convert_hf_to_gguf.py"
        unfinished = path.with_suffix(".part")
        run([sys.executable, converter, folder, "--outtype", "f16", "--outfile", unfinished], {})
        unfinished.rename(path)
    return lambda kind: path if kind == "F16" else quantize(path, kind)


@pytest.mark.parametrize("kind", KINDS)
def test_every_logit_is_equal(smollm, kind):
    first = None
    for ubatch, sequences, threads in itertools.product((512, 7, 1), (1, 4), (2, 1)):
        # The other sequences make the batches large, so fewer tokens will do.
        length = 136 if sequences == 1 else 40
        bits = logits(
            smollm(kind), ubatch=ubatch, sequences=sequences, threads=threads, length=length
        )
        first = bits if first is None else first
        assert np.array_equal(bits, first[: bits.size]), (ubatch, sequences, threads)


def test_llama_cpps_own_logits_differ(smollm):
    model = smollm("Q4_K_M")
    assert not np.array_equal(own_logits(model, length=40), own_logits(model, length=40, ubatch=1))


@pytest.mark.parametrize("kind", KINDS)
def test_perplexity_is_llama_cpps_own(smollm, kind):
    def perplexity(model, settings, device):
        command = [LLAMA / "llama-perplexity", "-m", model, "-f", ROOT / "LICENSE"]
        done = run([*command, "--device", device, "--chunks", 2], settings)
        return float(re.search(r"Final estimate: PPL = ([0-9.]+)", done.stdout + done.stderr)[1])

    # It gets the very same weights in f32. Some of its builds round activations to 8 bits for
    # quantized ones, which moves their figure on so short a text by up to 1%.
    plain = quantize(smollm(kind), "F32", "--allow-requantize")
    expected = perplexity(plain, {}, "none")
    plain.unlink()
    assert perplexity(smollm(kind), STRICT, DEVICE) == pytest.approx(expected, rel=0.002)


def test_llama_cpp_takes_the_device_and_packs_the_weights(smollm):
    command = [LLAMA / "llama-completion", "-m", smollm("Q4_K_M"), "-no-cnv", "--temp", 0, "-n", 4]
    done = run([*command, "--device", DEVICE, "-v", "-p", "The capital of France is"])
    assert "Paris" in done.stdout
    assert re.search(r"isobit\S*-packed model buffer size", done.stderr)


def test_the_examples_text_follows_from_its_seed(smollm):
    first, again, other = (
        run([BUILD / "sample", smollm("Q4_K_M"), "Once upon a time", seed]).stdout
        for seed in (1, 1, 2)
    )
    assert len(first.split()) > 10 and first == again and first != other
