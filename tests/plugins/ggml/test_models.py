"""Seeded models of each architecture and type."""

import hashlib

import numpy as np
import pytest

from programs import LOADED, ROOT, STRICT, logits, own_logits, quantize
from seeded_models import ARCHITECTURES, VOCABULARY

KINDS = (
    "F16",
    "BF16",
    "Q8_0",
    "Q4_0",
    "Q4_1",
    "Q5_0",
    "Q5_1",
    "IQ4_NL",
    "Q4_K_M",
    "Q5_K_M",
    "Q6_K",
)
# Past two of attention's tiles, and far enough for a window's ring of cells to wrap.
LENGTH = 300

# Of the F32 models' logits. Quantizing depends on llama.cpp's build, so the others have none.
DIGESTS = {
    "llama": "0f3fa45eb89e133f",
    "qwen3": "add7e79254c7d54f",
    "gemma3": "0b11456109025989",
    "qwen3moe": "3679a6563d3284db",
}


def typical_error(bits, reference):
    """The median token's, since a router that is nearly tied may choose another expert."""
    ours, theirs = (each.view(np.float32).reshape(-1, VOCABULARY) for each in (bits, reference))
    return np.median(np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_logits_are_the_stored_ones_and_near_llama_cpps_own(seeded, architecture):
    # Without the strict setting, which could hide a false warning.
    bits = logits(seeded(architecture), LOADED, length=LENGTH)
    assert typical_error(bits, own_logits(seeded(architecture), length=LENGTH, flash="off")) < 5e-3
    assert hashlib.sha256(bits).hexdigest()[:16] == DIGESTS[architecture]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_logits_do_not_depend_on_company_or_cells(seeded, architecture):
    model = seeded(architecture, "Q4_K_M")
    alone = logits(model, STRICT | {"ISOBIT_GGML_SAVE_MEMORY": "1"}, length=LENGTH)
    for options in [
        dict(ubatch=1, threads=1),
        dict(ubatch=7, sequences=4),
        dict(ubatch=7, sequences=4, unified=1),
        dict(ubatch=64, sequences=4, unified=1, event="evict"),
        dict(ubatch=64, sequences=4, unified=1, event="evict", cache="f32"),
        dict(sequences=3, unified=1, event="copy"),
        dict(sequences=3, event="copy"),
        dict(sequences=3, swa_full=1, event="restore"),
        dict(callback=1),
    ]:
        assert np.array_equal(logits(model, length=LENGTH, **options), alone), options


def test_a_copy_keeps_the_order_of_a_ring_that_has_wrapped(seeded):
    model = seeded("gemma3", "F16")
    copied = logits(model, length=560, ubatch=16, sequences=2, event="copy")
    assert np.array_equal(copied, logits(model, length=560, swa_full=1))


@pytest.mark.parametrize("architecture", ["llama", "gemma3"])
def test_a_shifted_context_does_not_depend_on_the_batch(seeded, architecture):
    model, options = seeded(architecture), dict(event="shift", swa_full=1)
    bits = logits(model, **options)
    assert np.array_equal(logits(model, ubatch=5, sequences=3, unified=1, **options), bits)
    assert (
        typical_error(bits[bits.size // 2 :], own_logits(model, **options)[bits.size // 2 :]) < 1e-2
    )


# One token that goes to another expert moves all later ones, so most types have a dense model.
@pytest.mark.parametrize(
    ("architecture", "kind"), [("llama", kind) for kind in KINDS] + [("qwen3moe", "MXFP4_MOE")]
)
def test_every_type_of_weight(seeded, architecture, kind):
    model = seeded(architecture, kind)
    bits = logits(model, length=40)
    assert np.array_equal(logits(model, length=40, ubatch=1), bits)
    # The very same weights in f32, where llama.cpp does not round activations to 8 bits.
    plain = quantize(model, "F32", "--allow-requantize")
    assert typical_error(bits, own_logits(plain, length=40, flash="off")) < 1.5e-2


def test_settings_that_change_the_bits_still_fix_them(seeded):
    model = seeded("llama", "F16")
    standard = logits(model)
    for settings, options in [({"ISOBIT_GGML_PRECISION": "High"}, {}), ({}, {"cache": "bf16"})]:
        bits = logits(model, STRICT | settings, **options)
        assert not np.array_equal(bits, standard)
        assert typical_error(bits, standard) < 2e-2
        assert np.array_equal(logits(model, STRICT | settings, ubatch=7, **options), bits)


@pytest.mark.parametrize("architecture", ["gemma3", "qwen3moe"])
def test_emulated_amd_gpus_have_the_cpus_logits(seeded, architecture):
    libraries = ROOT / "build/amd/lib"
    if not (libraries / "libisobit_interpreter.so").exists():
        pytest.skip("tools/test amd has not run")
    emulated = STRICT | {
        "LD_PRELOAD": f"{libraries}/libisobit_stand_in.so {libraries}/libisobit.so",
        "ISOBIT_STAND_IN_EXECUTOR": f"{libraries}/libisobit_interpreter.so",
        "ISOBIT_STAND_IN_GPUS": "gfx942,gfx1100",
    }
    model = seeded(architecture, "Q4_K_M")
    # llama.cpp shares the layers between the two.
    bits = logits(model, emulated, device="isobit0,isobit1", length=48, ubatch=45)
    assert np.array_equal(bits, logits(model, device="isobit-cpu", length=48))
    # Single steps repeat each other's calls, so the later ones are graphs.
    steps = logits(model, emulated, device="isobit0", length=6, ubatch=1)
    assert np.array_equal(steps, logits(model, device="isobit-cpu", length=6))
