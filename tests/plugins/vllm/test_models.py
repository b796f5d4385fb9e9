"""A real vLLM engine returns the tokens and log-probabilities of isobit.generate."""

import checkpoints
import pytest
import tiny_models
import torch
import transformers
from engines import (
    SMOL,
    WHOLE_PROMPTS,
    counter,
    expected,
    requests,
    served,
    smol_answers,
    smol_requests,
    started,
)

import isobit


def saved(folder, name, format=None, **changes):
    tiny_models.plain(name, **changes).save_pretrained(folder / "plain")
    torch.manual_seed(0)
    return (
        checkpoints.quantize(folder / "plain", folder / format, format)
        if format
        else folder / "plain"
    )


def check(engine, given, wanted):
    """Alone and then among the others, which share the prefix that it leaves."""
    assert served(engine, given[:1]) == wanted[:1]
    assert served(engine, given) == wanted


def check_both_ways(model, given, wanted):
    with started(model) as engine:
        check(engine, given, wanted)
        assert counter(engine, "prefix_cache_hits") > 0
    with started(model, **WHOLE_PROMPTS) as engine:
        check(engine, given, wanted)
        assert counter(engine, "prefix_cache_hits") == 0


def test_smol():
    check_both_ways(SMOL, smol_requests(), smol_answers())


@pytest.mark.parametrize(("name", "format"), [("llama", "gptq"), ("mixtral", None)])
def test_with_and_without_chunks_and_prefixes(tmp_path, name, format):
    folder, given = saved(tmp_path, name, format), requests()
    check_both_ways(folder, given, expected(isobit.from_pretrained(folder, "cpu"), given))


@pytest.mark.parametrize(
    ("name", "format"),
    [(name, None) for name in tiny_models.CONFIGS if name != "mixtral"]
    + [("llama", "nf4"), ("llama", "awq"), ("llama", "fp8-tiles"), ("mixtral", "int4")],
)
def test_every_architecture_and_other_formats(tmp_path, name, format):
    folder, given = saved(tmp_path, name, format), requests()
    with started(folder) as engine:
        check(engine, given, expected(isobit.from_pretrained(folder, "cpu"), given))


def test_the_text_model_of_one_that_also_sees(tmp_path):
    vision = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=1)
    text = tiny_models.plain("gemma3_text").config.to_dict()
    config = transformers.Gemma3Config(text_config=text, vision_config=vision)
    model = transformers.Gemma3ForConditionalGeneration(config).bfloat16()
    tiny_models.fill(model).save_pretrained(tmp_path)
    given = requests()
    with started(tmp_path) as engine:
        check(engine, given, expected(isobit.from_pretrained(tmp_path, "cpu"), given))


@pytest.mark.skipif(torch.cuda.device_count() == 1, reason="each worker needs a GPU")
def test_two_workers(tmp_path):
    """One gets two key heads and the other one. Both second products add integer totals."""
    heads = dict(num_attention_heads=6, num_key_value_heads=3, head_dim=64)
    folder, given = saved(tmp_path, "mixtral", "gptq", **heads), requests()
    with started(folder, tensor_parallel_size=2) as engine:
        check(engine, given, expected(isobit.from_pretrained(folder, "cpu"), given))
