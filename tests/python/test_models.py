"""Every logit of each architecture is the same, however it is reached."""

import json
import subprocess
import sys
from pathlib import Path

import model_processes
import pytest
import tiny_models
import torch
import transformers
from tiny_models import converted, digest, logits, plain, same, tokens

import isobit

each_architecture = pytest.mark.parametrize("name", tiny_models.CONFIGS)
IDS = tokens(140)

# They change only with an operator's numerics revision, or with a model's sequence of operators.
DIGESTS = {
    "llama": "940dca3a55d95567",
    "mistral": "ef5214ce9c640bd0",
    "qwen2": "839b11e7751b3027",
    "qwen3": "eeda8fa06eb56c07",
    "gemma2": "7bacbb4b8d3c1fdb",
    "gemma3_text": "4dc86bd88c4ac2bb",
    "phi3": "f2dd34eabc85b0a3",
    "gpt2": "cef8d60b9b6a404c",
    "mixtral": "44184578189d5404",
    "qwen3_moe": "21fed4de0311999e",
    "gpt_oss": "004c48bfc6211c48",
}


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def errors(found, expected):
    return (found - expected).norm(dim=-1) / expected.norm(dim=-1)


@each_architecture
def test_it_computes_what_transformers_does(name):
    expected = logits(plain(name, torch.float32), IDS)
    found = logits(isobit.convert(plain(name, torch.float32), precision="high"), IDS)
    # A near tie in a router may go either way, for a token or two.
    assert errors(found, expected).quantile(0.97) < 4e-3


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@each_architecture
def test_it_is_as_accurate_as_bf16(name, dtype):
    expected = logits(plain(name, torch.float32), IDS)
    theirs = errors(logits(plain(name), IDS).float(), expected).median()
    assert errors(logits(isobit.convert(plain(name, dtype)), IDS), expected).median() < theirs


@each_architecture
def test_the_bits_are_those_released(name, device):
    assert digest(converted(name, device)) == DIGESTS[name]


@pytest.mark.parametrize("is_static", [False, True])
@each_architecture
def test_a_prompt_its_chunks_and_its_steps(name, is_static, device):
    model = converted(name, device)
    cache = transformers.DynamicCache(config=model.config)
    if is_static:
        cache = transformers.StaticCache(config=model.config, max_cache_len=150)
    borders = [0, 1, 20, 21, 60, 126, 127, 128, 129, 130, 140]
    parts = [logits(model, IDS[a:b], past_key_values=cache) for a, b in zip(borders, borders[1:])]  # noqa: B905
    assert same(torch.cat(parts), logits(model, IDS))


@each_architecture
def test_the_paged_cache_gives_the_same(name, device):
    model = converted(name, device)
    expected = isobit.token_logprobs(logits(model, IDS)[:-1], torch.tensor(IDS[1:]))
    assert same(isobit.score(model, IDS), expected)
    assert same(isobit.score(model, IDS, chunk_tokens=43), expected)


def padded(prompts, side, device):
    width = max(map(len, prompts))
    spare = [[0] * (width - len(each)) for each in prompts]
    pairs = zip(spare, prompts, strict=True)
    ids = torch.tensor([a + b if side == "left" else b + a for a, b in pairs], device=device)
    return ids, (ids != 0).long()


@pytest.mark.parametrize("side", ["left", "right"])
@each_architecture
def test_alone_and_in_a_padded_batch(name, side, device):
    model, prompts = converted(name, device), [IDS, tokens(1, 1), tokens(37, 2)]
    ids, mask = padded(prompts, side, device)
    found = model(ids, attention_mask=mask).logits
    for row, real, prompt in zip(found, mask.bool(), prompts, strict=True):
        assert same(row[real], logits(model, prompt))


@pytest.mark.parametrize("side", ["left", "right"])
@each_architecture
def test_transformers_generate_gives_the_same(name, side, device):
    model, prompts = converted(name, device), [tokens(40), tokens(3, 1), tokens(29, 2)]
    ids, mask = padded(prompts, side, device)
    options = dict(max_new_tokens=4, do_sample=False, output_logits=True)
    theirs = model.generate(ids, attention_mask=mask, return_dict_in_generate=True, **options)
    for row, run in enumerate(isobit.generate(model, prompts, 4, progress=False)):
        assert theirs.sequences[row, 40:].tolist() == run.tokens
        steps = torch.stack(theirs.logits)[:, row]
        assert same(steps, logits(model, run.prompt + run.tokens)[-5:-1])
        assert same(isobit.token_logprobs(steps, theirs.sequences[row, 40:]), run.logprobs)


@each_architecture
def test_threads(name):
    found, before = [], torch.get_num_threads()
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            found.append(digest(converted(name)))
    finally:
        torch.set_num_threads(before)
    assert found[0] == found[1]


@each_architecture
def test_compiled_and_under_autocast(name, device):
    model = converted(name, device)
    ids, mask = padded([tokens(30), tokens(9, 1)], "left", device)
    expected = model(ids, attention_mask=mask).logits
    torch.compiler.reset()
    # The default back end takes long to start, and sees nothing in one model that the others lack.
    backend = "inductor" if name == "gpt_oss" else "aot_eager"
    compiled = torch.compile(model, fullgraph=True, backend=backend)
    with torch.autocast(device, torch.bfloat16):
        assert same(model(ids, attention_mask=mask).logits, expected)
        assert same(compiled(ids, attention_mask=mask).logits, expected)


@each_architecture
def test_hooks_run_and_change_no_bit(name):
    model, called = isobit.convert(plain(name)), set()
    for path, module in model.named_modules():
        module.register_forward_hook(lambda *_, path=path: called.add(path.rpartition(".")[2]))
    assert digest(model) == digest(converted(name))
    assert {"0", "lm_head", "mlp"} <= called and called & {"k_proj", "qkv_proj", "c_attn"}


def test_cpu_targets_and_processes(tmp_path):
    subprocess.check_call([sys.executable, model_processes.__file__, tmp_path], timeout=300)
    found = {each.stem: json.loads(each.read_text()) for each in Path(tmp_path).glob("*.json")}
    assert {"portable", "0 of 2", "1 of 2", "0 of 4", "3 of 4"} <= found.keys()
    expected = {n: digest(converted(n), model_processes.LENGTH) for n in tiny_models.CONFIGS}
    assert {title: each["digests"] for title, each in found.items()} == dict.fromkeys(
        found, expected
    )
    assert found["0 of 4"]["bytes"] < 0.35 * found["portable"]["bytes"]
