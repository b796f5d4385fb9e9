"""What would break the promise is named, and with the strict setting it stops llama.cpp."""

import pytest

from programs import LOADED, STRICT, try_logits

BREAKS = [
    ("llama", "Q3_K_S", {}, "MUL_MAT of q3_K"),
    ("llama", "F16", dict(flash="off"), "flash attention"),
    ("llama", "F16", dict(layers=2), "-ngl 999"),
    ("llama", "F16", dict(cache_on_device=0), "the cache on isobit's devices"),
    ("gemma3", "F16", dict(event="restore", length=560, ubatch=16), "--swa-full"),
]


@pytest.mark.parametrize(("architecture", "kind", "options", "words"), BREAKS)
def test_a_break_is_reported_and_can_stop(seeded, architecture, kind, options, words):
    model = seeded(architecture, kind)
    done, _ = try_logits(model, LOADED, **options)
    assert done.returncode == 0
    warnings = [line for line in done.stderr.splitlines() if "Logits may differ" in line]
    assert any(words in line for line in warnings), done.stderr
    assert len(warnings) < 20

    done, _ = try_logits(model, STRICT, **options)
    assert done.returncode == 1
    assert "isobit: " in done.stderr and "decoding failed" in done.stderr


def test_a_quantized_cache_is_named(seeded):
    for settings in LOADED, STRICT:
        done, bits = try_logits(seeded("llama"), settings, cache="q8_0")
        assert done.returncode != 0 and bits.size == 0
        assert "isobit: SET_ROWS of q8_0" in done.stderr


@pytest.mark.parametrize("name", ["STRICT", "PRECISION", "INTEGER_ROUTE", "SAVE_MEMORY"])
def test_a_setting_that_is_not_understood_stops_llama_cpp(seeded, name):
    done, _ = try_logits(seeded("llama"), LOADED | {f"ISOBIT_GGML_{name}": "yes"})
    assert done.returncode == 1
    assert f"ISOBIT_GGML_{name} is 'yes'" in done.stderr
