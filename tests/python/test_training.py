import copy

import checkpoints
import pytest
import tiny_models
import torch
from tiny_models import logits, same, tokens

import isobit
from isobit.models import attention_gradient

peft = pytest.importorskip("peft")

IDS = tokens(30)
BATCH = torch.tensor([IDS, tokens(30, seed=1)])
MASK = (torch.arange(30) >= torch.tensor([[0], [7]])).long()


def gradients_of(model, **options):
    ids, mask = BATCH.to(model.device), MASK.to(model.device)
    positions = (mask.cumsum(-1) - 1).clamp(min=0)
    found = model(ids, attention_mask=mask, position_ids=positions, **options).logits
    chosen = found[:, :-1].float().log_softmax(-1).gather(-1, ids[:, 1:, None])[..., 0]
    model.zero_grad()
    (chosen * mask[:, :-1]).sum().backward()
    wanted = (pair for pair in model.named_parameters() if pair[1].requires_grad)
    # Copies, since moving a model moves its gradients too.
    return {name: each.grad.to("cpu", torch.float32, copy=True) for name, each in wanted}


def error_of(found, exact):
    assert found.keys() == exact.keys()
    difference = sum((found[name] - each).square().sum() for name, each in exact.items())
    return float((difference / sum(each.square().sum() for each in exact.values())).sqrt())


def with_lora(model, **options):
    endings = [
        "q_proj",
        "v_proj",
        "o_proj",
        "qkv_proj",
        "up_proj",
        "down_proj",
        "c_attn",
        "c_proj",
        "c_fc",
        "lm_head",
    ]
    if hasattr(model.config, "num_experts_per_tok"):
        endings = endings[:3]
    is_conv1d = model.config.model_type == "gpt2"
    settings = dict(r=4, lora_alpha=6, target_modules=endings[: -1 if is_conv1d else None])
    wrapped = peft.get_peft_model(
        model, peft.LoraConfig(**settings | options, fan_in_fan_out=is_conv1d)
    )
    for name, parameter in wrapped.named_parameters():
        if ".lora_" in name:
            seeded = torch.Generator().manual_seed(len(name) + parameter.numel())
            parameter.data.copy_(torch.randn(parameter.shape, generator=seeded) / 16)
    return wrapped.eval()


def changed(name, **changes):
    model = tiny_models.plain(name, **changes)
    for parameter in model.parameters():
        parameter.data = parameter.data.flip(-1)
    return model


def addresses(model):
    return [each.data_ptr() for each in [*model.parameters(), *model.buffers()]]


@pytest.mark.parametrize("name", tiny_models.CONFIGS)
def test_every_parameter_has_the_plain_models_gradient(name, device, monkeypatch):
    monkeypatch.setattr(attention_gradient, "_MOST_SCORES", 1000)
    plain = tiny_models.plain(name, torch.float32)
    exact = gradients_of(plain)
    found = gradients_of(isobit.convert(plain.to(device), precision="high", trainable=True))
    assert error_of(found, exact) < 0.01
    largest = max(each.norm() for each in exact.values())
    for parameter, each in exact.items():
        assert (found[parameter] - each).norm() < 0.02 * each.norm() + 1e-4 * largest, parameter


@pytest.mark.parametrize("name", tiny_models.CONFIGS)
def test_loras_gradients_are_within_the_noise_of_bf16(name, device, record_property):
    exact = gradients_of(with_lora(tiny_models.plain(name)).float())
    noise = error_of(gradients_of(with_lora(tiny_models.plain(name))), exact)
    error = error_of(
        gradients_of(with_lora(isobit.convert(tiny_models.plain(name).to(device)))), exact
    )
    record_property("errors", (error, noise))
    assert error < noise


@pytest.mark.parametrize("name", ["llama", "gpt2", "gpt_oss"])
def test_a_trainers_pass_has_the_samplers_bits_after_each_step(name, device):
    for model in (
        with_lora(isobit.convert(tiny_models.plain(name).to(device))),
        isobit.convert(tiny_models.plain(name).to(device), trainable=True),
    ):
        trained = [each for each in model.parameters() if each.requires_grad]
        optimizer, losses = torch.optim.Adam(trained, 0.003, fused=True), []
        for _ in range(3):
            (run,) = isobit.generate(model, [IDS[:9]], 5, seeds=[3], progress=False)
            ids = torch.tensor([IDS[:9] + run.tokens], device=device)
            found = isobit.logprobs(model.train()(ids).logits[0, :-1], ids[0, 1:])
            assert found.requires_grad and same(found[-5:].detach(), run.logprobs)
            losses.append(-found[:8].sum())
            losses[-1].backward()
            optimizer.step()
            optimizer.zero_grad()
        assert losses[2] < losses[1] < losses[0]


@pytest.mark.parametrize("trainable", [False, True])
def test_compiling_autocast_and_checkpointing_keep_the_gradients(trainable, device):
    plain = tiny_models.plain("mixtral", num_hidden_layers=1).to(device)
    model = isobit.convert(plain, trainable=True) if trainable else with_lora(isobit.convert(plain))
    wanted = gradients_of(model, use_cache=False)
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    found = {
        n.removeprefix("_orig_mod."): e for n, e in gradients_of(compiled, use_cache=False).items()
    }
    assert error_of(found, wanted) < 0.01
    with torch.autocast(device, torch.bfloat16):
        assert error_of(gradients_of(model), wanted) < 0.01
    model.gradient_checkpointing_enable()
    assert error_of(gradients_of(model.train()), wanted) < 0.01


def test_a_trainable_model_follows_its_parameters_and_saves_them(tmp_path, device):
    model = isobit.convert(tiny_models.plain("qwen2").to(device), trainable=True)
    assert same(logits(model, IDS), logits(tiny_models.converted("qwen2"), IDS))
    before, other = addresses(model), changed("qwen2")
    model.load_state_dict(other.state_dict())
    assert same(logits(model, IDS), logits(isobit.convert(other), IDS))
    model.model.layers[1].self_attn.k_proj.weight.data.neg_()
    isobit.repack(model)
    assert addresses(model) == before
    model.save_pretrained(tmp_path)
    for trainable in False, True:
        loaded = isobit.from_pretrained(tmp_path, "cpu", trainable=trainable)
        assert same(logits(model, IDS), logits(loaded, IDS))
    assert loaded.lm_head.weight is loaded.model.embed_tokens.weight
    twin = copy.deepcopy(model)
    with torch.no_grad():
        twin.model.layers[0].mlp.up_proj.weight.neg_()
    assert same(logits(model, IDS), logits(loaded, IDS))
    assert not same(logits(twin, IDS), logits(loaded, IDS))


@pytest.mark.parametrize("name", ["llama", "qwen2", "gpt2", "mixtral", "gpt_oss"])
def test_new_weights_are_loaded_in_place(name, tmp_path, device):
    model, other = isobit.convert(tiny_models.plain(name).to(device)), changed(name)
    old, new = tiny_models.plain(name), tiny_models.digest(isobit.convert(changed(name)), 20)
    old.save_pretrained(tmp_path)
    first, before = tiny_models.digest(model, 20), addresses(model)
    for pair in other.named_parameters():
        isobit.load_weights(model, [pair])
    assert tiny_models.digest(model, 20) == new != first
    isobit.load_weights(model, tmp_path)
    assert tiny_models.digest(model, 20) == first
    assert not any(model.load_state_dict(other.state_dict()))
    assert tiny_models.digest(model, 20) == new and addresses(model) == before


def test_graphs_are_not_captured_again(gpu, monkeypatch):
    def sampled(model):
        return isobit.generate(model, [IDS], 20, seeds=[1], progress=False)[0].logprobs

    wanted = sampled(isobit.convert(changed("llama")))
    models = [
        isobit.convert(tiny_models.plain("llama").to(gpu), trainable=e) for e in (False, True)
    ]
    assert not any(same(sampled(model), wanted) for model in models)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", None)
    for model in models:
        model.load_state_dict(changed("llama").state_dict())
        assert same(sampled(model), wanted)


def test_weights_that_do_not_fit_change_nothing(tmp_path):
    sizes = dict(head_dim=16, intermediate_size=128, num_hidden_layers=1)
    tiny_models.plain("llama", **sizes).save_pretrained(tmp_path / "plain")
    first, second = (
        checkpoints.quantize(tmp_path / "plain", tmp_path / e, "gptq-v2-act-order") for e in "ab"
    )
    model, state = isobit.from_pretrained(first, "cpu"), changed("llama", **sizes).state_dict()
    before, norm = logits(model, IDS), {"model.norm.weight": state["model.norm.weight"]}
    for weights, message in [
        (state, "q_proj.weight has the format"),
        (norm | {"lm_head.weight": torch.ones(3, 3)}, r"lm_head.weight has shape \[3, 3\]"),
        (norm | {"head": torch.ones(3)}, "no place for head"),
    ]:
        with pytest.raises(isobit.InvalidArgument, match=message):
            isobit.load_weights(model, weights)
    assert same(logits(model, IDS), before)
    isobit.load_weights(model, second)
    assert same(logits(model, IDS), logits(isobit.from_pretrained(second, "cpu"), IDS))
    with pytest.raises(isobit.Error, match="trainable=True"):
        model.save_pretrained(tmp_path / "lost")
    with pytest.raises(isobit.InvalidArgument, match="quantized"):
        isobit.from_pretrained(first, "cpu", trainable=True)


@pytest.mark.parametrize("name", ["llama", "gpt2"])
def test_an_adapter_has_the_same_bits_however_it_came(name, tmp_path, device):
    def base():
        return isobit.convert(tiny_models.plain(name).to(device))

    model = with_lora(base())
    wanted = logits(model, IDS)
    assert not isobit.models.watching.arithmetic_left(model, model.device)
    model.save_pretrained(tmp_path, save_embedding_layers=False)
    inside = base()
    inside.load_adapter(str(tmp_path))
    for other in (
        isobit.convert(with_lora(tiny_models.plain(name))),
        peft.PeftModel.from_pretrained(base(), tmp_path),
    ):
        assert same(logits(other, IDS), wanted)
    plain = peft.PeftModel.from_pretrained(tiny_models.plain(name).float(), tmp_path)
    for found in wanted, logits(inside, IDS):
        assert (logits(plain, IDS) - found).norm() < 0.02 * wanted.norm()
    assert same(logits(model, IDS[:11]), wanted[:11])
    with model.disable_adapter():
        assert same(logits(model, IDS), logits(tiny_models.converted(name), IDS))


def test_merging_needs_the_plain_parameters():
    with pytest.raises(isobit.Error, match="trainable=True"):
        with_lora(isobit.convert(tiny_models.plain("mistral"))).merge_and_unload()
    model = with_lora(isobit.convert(tiny_models.plain("mistral"), trainable=True))
    logits(model, IDS)
    wanted = isobit.convert(with_lora(tiny_models.plain("mistral")).merge_and_unload())
    assert same(logits(model.merge_and_unload(), IDS), logits(wanted, IDS))


def test_other_adapters_are_refused():
    def base():
        return isobit.convert(tiny_models.plain("mistral"))

    with pytest.raises(isobit.Error, match="Dora"):
        with_lora(base(), use_dora=True)
    with pytest.raises(isobit.Error, match="Dora"):
        isobit.convert(with_lora(tiny_models.plain("mistral"), use_dora=True))
    with pytest.raises(isobit.Error, match="Embedding"):
        with_lora(base(), target_modules=["embed_tokens"])
    with pytest.raises(isobit.Error, match="not on experts"):
        with_lora(isobit.convert(tiny_models.plain("mixtral")), target_modules="all-linear")
    with pytest.raises(isobit.Error, match="ia3"):
        peft.get_peft_model(base(), peft.IA3Config(task_type="CAUSAL_LM"))
    with pytest.raises(isobit.Error, match="modules_to_save"):
        with_lora(base(), target_modules=["q_proj"], modules_to_save=["lm_head"])
