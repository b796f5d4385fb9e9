"""What else a vLLM engine does keeps working, and changes no bit."""

import dataclasses

import pytest
import tiny_models
import torch
from engines import GUESSING, answer, counter, expected, outputs, requests, served, started

import isobit
from isobit_vllm.sampling import likeliest

PENALTIES = dict(repetition_penalty=1.3, frequency_penalty=0.3, presence_penalty=-0.7)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("mistral")
    tiny_models.plain("mistral").save_pretrained(path)
    return path


@pytest.fixture(scope="module")
def model():
    return tiny_models.converted("mistral")


@pytest.fixture
def engine(folder):
    with started(folder) as engine:
        yield engine


def test_preemption(folder, model):
    given = [dataclasses.replace(each, max_tokens=40) for each in requests(12, longest=40)]
    with started(folder, max_model_len=96, num_gpu_blocks_override=12) as engine:
        assert served(engine, given) == expected(model, given)
        assert counter(engine, "num_preemptions") > 0


def test_prompts_and_likeliest_tokens(engine, model):
    request = requests(1)[0]
    (output,) = outputs(engine, [request], prompt_logprobs=3, logprobs=3)
    tokens = request.prompt + list(output.outputs[0].token_ids)
    found = output.prompt_logprobs[1:] + list(output.outputs[0].logprobs)
    scores = [each[token].logprob for token, each in zip(tokens[1:], found, strict=True)]
    assert answer([], scores) == answer([], isobit.score(model, tokens).tolist())
    rows = isobit.log_softmax(tiny_models.logits(model, tokens[:-1])).tolist()
    for row, token, each in zip(rows, tokens[1:], found, strict=True):
        order = sorted(range(len(row)), key=lambda at, row=row: -row[at])
        wanted = {at: (row[at], order.index(at) + 1) for at in (token, *order[:3])}
        assert {at: (e.logprob, e.rank) for at, e in each.items()} == wanted


def test_the_last_mlp_of_a_prompt_is_for_its_last_token_alone(folder):
    def watch(served_model):
        for layer in served_model.converted.stack.each_layer():
            layer.mlp.register_forward_hook(lambda _, given, made: rows.append(len(made)))

    rows = []
    with started(folder, enforce_eager=True) as engine:
        engine.apply_model(watch)
        served(engine, requests(1, longest=40, most_new=1))
    assert rows == [40, 1]


def test_ties_go_to_the_lower_id():
    scores = torch.tensor([[-1.0, -0.0, -torch.inf, 0.0, 2.0, -1.0, -3.0, 2.0]])
    assert likeliest(scores, 8).tolist() == [[4, 7, 1, 3, 0, 5, 6, 2]]


def test_requests_without_seeds_differ(engine):
    runs = served(engine, requests(1) * 4, seed=None)
    assert len({tuple(tokens) for tokens, _ in runs}) == 4


def penalized(model, request):
    """Greedy, by the formulas of vLLM's manual."""
    made = []
    for _ in range(request.max_tokens):
        row = tiny_models.logits(model, request.prompt + made)[-1].tolist()
        for token in {*request.prompt, *made}:
            row[token] *= PENALTIES["repetition_penalty"] ** (-1 if row[token] > 0 else 1)
            row[token] -= PENALTIES["frequency_penalty"] * made.count(token)
            row[token] -= PENALTIES["presence_penalty"] * (token in made)
        made.append(row.index(max(row)))
    return made


def test_penalties(engine, model):
    given = [dataclasses.replace(e, max_tokens=20, temperature=0.0) for e in requests(3, 32)]
    wanted = [penalized(model, each) for each in given]
    assert [tokens for tokens, _ in served(engine, given, **PENALTIES)] == wanted
    assert [tokens for tokens, _ in served(engine, given)] != wanted


def test_speculation(folder, model):
    """Few tokens are left to choose from, so that guesses are often right."""
    given = [dataclasses.replace(each, min_p=0.0, top_k=3) for each in requests(most_new=40)]
    altered = PENALTIES | dict(allowed_token_ids=[3, 5, 8, 13])
    with started(folder) as engine:
        wanted = served(engine, given, **altered)
    with started(folder, speculative_config=GUESSING) as guessing:
        assert served(guessing, given) == expected(model, given)
        assert served(guessing, given, **altered) == wanted
        accepted = counter(guessing, "spec_decode_num_accepted_tokens")
        assert 20 < accepted < counter(guessing, "spec_decode_num_draft_tokens")


def stream_weights(served_model, weights):
    """As vLLM's engines for weight transfer do."""
    from vllm.model_executor.model_loader import reload

    reload.initialize_layerwise_reload(served_model)
    for pair in weights:
        served_model.load_weights([pair])
    reload.finalize_layerwise_reload(served_model, None)


def test_weight_updates(engine, folder, model, tmp_path):
    given, trained = requests(4), tiny_models.plain("mistral")
    for parameter in trained.parameters():
        parameter.data = parameter.data.roll(1)
    trained.save_pretrained(tmp_path)
    old, new = expected(model, given), expected(isobit.from_pretrained(tmp_path, "cpu"), given)
    assert old != new

    def after_update():
        assert engine.reset_prefix_cache()
        return served(engine, given)

    engine.apply_model(lambda each: stream_weights(each, trained.named_parameters()))
    assert after_update() == new
    engine.collective_rpc("reload_weights")
    assert after_update() == old
    engine.collective_rpc("reload_weights", kwargs=dict(weights_path=str(tmp_path)))
    assert after_update() == new
    weights = tiny_models.plain("mistral").state_dict().items()
    engine.collective_rpc("reload_weights", kwargs=dict(weights_iterator=weights))
    assert after_update() == old


def test_float32_and_high_precision(tmp_path):
    tiny_models.plain("qwen2", torch.float32).save_pretrained(tmp_path)
    given, high = requests(4), dict(precision="high")
    with started(tmp_path, additional_config=dict(isobit=high), block_size=None) as engine:
        assert served(engine, given) == expected(
            isobit.from_pretrained(tmp_path, "cpu", **high), given
        )
