"""isobit.generate and isobit.score."""

import pytest
import tokenizers
import torch
import transformers
from tiny_models import VOCABULARY, converted, logits, plain, same, tokens

import isobit

PROMPTS = [tokens(count, count) for count in (120, 1, 128, 7, 129, 260)]
SAMPLING = dict(temperature=0.8, top_k=40, top_p=0.95, progress=False)


def outcomes(runs):
    return [(each.tokens, each.logprobs.view(torch.int32).tolist()) for each in runs]


@pytest.mark.parametrize("name", ["qwen3", "gpt_oss"])
def test_a_run_depends_on_nothing_beside_it(name, device):
    model, counts = converted(name, device), [20, 3, 1, 24, 0, 9]
    alone = [
        isobit.generate(model, [prompt], count, seeds=[seed], graphs=False, **SAMPLING)[0]
        for seed, (prompt, count) in enumerate(zip(PROMPTS, counts, strict=True))
    ]
    assert [len(each.tokens) for each in alone] == counts
    for run in alone:
        assert same(
            isobit.score(model, run.prompt + run.tokens)[len(run.prompt) - 1 :], run.logprobs
        )
    for settings in ({}, dict(batch_size=2), dict(chunk_tokens=50), dict(cache_tokens=384), {}):
        together = isobit.generate(model, PROMPTS, counts, seeds=range(6), **SAMPLING, **settings)
        assert outcomes(together) == outcomes(alone), settings


def test_each_prompt_has_its_own_options():
    model, prompt = converted("qwen3"), PROMPTS[3]
    options = dict(
        seeds=[7, 7, 7, 7, 2**64 - 1], temperature=[0, 1, 1, 1, 1], top_k=[0, 1, 0, 0, 0]
    )
    greedy, top, drawn, again, other = isobit.generate(model, [prompt] * 5, 8, **options)
    assert greedy.tokens == logits(model, prompt + greedy.tokens)[6:-1].argmax(-1).tolist()
    assert greedy.tokens == top.tokens != drawn.tokens == again.tokens != other.tokens
    seeds, places = torch.full((8,), 7), torch.arange(7, 15, dtype=torch.int32)
    rows = logits(model, prompt + drawn.tokens)[6:-1]
    assert isobit.sample(rows, seeds, places)[0].tolist() == drawn.tokens


def test_a_run_stops_at_the_end_token(device):
    model = isobit.convert(plain("qwen3").to(device))
    whole = isobit.generate(model, PROMPTS[:2], 20, seeds=[1, 2], **SAMPLING)
    end = whole[0].tokens[4]
    model.generation_config.eos_token_id = [end]
    cut = isobit.generate(model, PROMPTS[:2], 20, seeds=[1, 2], **SAMPLING)
    for short, long in zip(cut, whole, strict=True):
        count = long.tokens.index(end) + 1 if end in long.tokens else 20
        assert short.tokens == long.tokens[:count] and same(short.logprobs, long.logprobs[:count])
    free = isobit.generate(model, PROMPTS[:2], 20, seeds=[1, 2], eos_token_id=[], **SAMPLING)
    assert outcomes(free) == outcomes(whole)


def test_strings_and_progress(tmp_path, capsys):
    words = tokenizers.models.WordLevel({f"w{i}": i for i in range(VOCABULARY)}, "w0")
    tokenizer = tokenizers.Tokenizer(words)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    plain("llama").save_pretrained(tmp_path)
    model = isobit.convert(transformers.AutoModelForCausalLM.from_pretrained(tmp_path))
    with pytest.raises(isobit.InvalidArgument, match="give `tokenizer`"):
        isobit.generate(model, ["w5"])
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(tmp_path)
    capsys.readouterr()
    text, ids = isobit.generate(model, ["w5 w9", [5, 9]], 3)
    assert "6/6" in capsys.readouterr().err
    assert text.prompt == [5, 9] and text.tokens == ids.tokens
    assert text.text == " ".join(f"w{each}" for each in ids.tokens)
    assert same(isobit.score(model, "w5 w9 w3"), isobit.score(model, torch.tensor([5, 9, 3])))
    assert isobit.generate(model, []) == [] and isobit.score(model, [5]).shape == (0,)


def test_graphs_are_kept_and_follow_the_model(gpu):
    from isobit.models import engine

    model = isobit.convert(plain("qwen3").to(gpu))

    def check():
        with torch.inference_mode():
            found = isobit.generate(model, PROMPTS, 5, progress=False)
        assert outcomes(found) == outcomes(isobit.generate(model, PROMPTS, 5, graphs=False))
        return [each.graph for each in engine._kept[model].decoders.values()]

    first = check()
    model.model.norm.weight.data.mul_(2)
    assert check() == first
    model.model.norm.weight.data = model.model.norm.weight.data / 4
    assert check() != first
    isobit.release_cache(model)
    assert model not in engine._kept


def test_logits_that_are_not_numbers_are_an_error():
    model = isobit.convert(plain("qwen3"))
    model.model.embed_tokens.weight.data[9] = torch.nan
    with pytest.raises(isobit.Error, match="after 2 tokens hold a NaN"):
        isobit.generate(model, [[5, 9]], progress=False)


@pytest.mark.parametrize(
    ("prompts", "options", "cause"),
    [
        ("text", {}, "must be a list"),
        (transformers.BatchEncoding({"input_ids": [[5]]}), {}, "must be a list"),
        ([[[5]]], {}, "one sequence"),
        ([5, 6], {}, r"prompts\[0\] is 5"),
        ([[5], []], {}, r"prompts\[1\] has no tokens"),
        ([[5, 200]], {}, r"prompts\[0\]\[1\] is 200"),
        ([[5, 1.5]], {}, "1.5"),
        (["text"], {}, "tokenizer"),
        ([[5]], dict(seeds=[1, 2]), "2 values, for 1 prompts"),
        ([[5]], dict(temperature=-1), "temperature"),
        ([[5]], dict(top_p=float("nan")), "top_p"),
        ([[5]], dict(top_k=-1), "top_k"),
        ([[5]], dict(max_new_tokens=513), "513 tokens"),
        ([[5]], dict(batch_size=0), "batch_size"),
        ([[5]], dict(cache_tokens=100), "at least 128"),
    ],
)
def test_bad_arguments_are_refused(prompts, options, cause):
    with pytest.raises(isobit.InvalidArgument, match=cause):
        isobit.generate(converted("gpt2"), prompts, **options)


def test_a_model_must_be_converted_first():
    with pytest.raises(isobit.Error, match="isobit.convert"):
        isobit.generate(plain("gpt2"), [[5]])
