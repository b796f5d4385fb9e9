import json
import random

import pytest
import tiny_models
import torch

import isobit
from isobit import fingerprints
from isobit.__main__ import main

IDS = tiny_models.tokens(40)
DOWN = "model.layers.1.mlp.down_proj"


@pytest.fixture(scope="module")
def mistral():
    return isobit.fingerprint(tiny_models.converted("mistral"))


@pytest.mark.parametrize("name", ["qwen3", "gpt2", "gpt_oss"])
def test_equal_models_have_equal_fingerprints(name, device):
    trainable = isobit.convert(tiny_models.plain(name).to(device), trainable=True)
    first, second = map(isobit.fingerprint, (tiny_models.converted(name), trainable))
    assert fingerprints.difference(first, second) is None
    assert all(len(set(layer["digests"])) > 1 for layer in first["layers"])


def test_an_adapter_counts_among_the_weights(mistral):
    peft = pytest.importorskip("peft")
    model = peft.get_peft_model(isobit.convert(tiny_models.plain("mistral")), peft.LoraConfig())
    found = fingerprints.difference(mistral, isobit.fingerprint(model))
    assert "q_proj.lora_A.default.weight, which only one of them has" in found


def test_one_bit_is_traced_to_its_layer_and_token(mistral):
    def flip(module, inputs, output):
        output.view(torch.int32)[0, 17, 5] ^= 1 << 20

    model = isobit.convert(tiny_models.plain("mistral"))
    model.get_submodule(DOWN).register_forward_hook(flip)
    found = fingerprints.difference(mistral, isobit.fingerprint(model))
    assert f"in {DOWN}, at token 17; 1 of 48" in found


@pytest.mark.parametrize("name", ["model.layers.0.self_attn.v_proj.weight", "model.norm.weight"])
def test_a_weight_that_differs_is_named(name, mistral):
    plain = tiny_models.plain("mistral")
    plain.get_parameter(name).data.view(-1)[3] += 0.1
    found = fingerprints.difference(mistral, isobit.fingerprint(isobit.convert(plain)))
    assert found.startswith("the weights differ: 1 of") and name in found


def test_the_commands(tmp_path, capsys):
    tiny_models.plain("mistral").save_pretrained(tmp_path / "model")
    tiny_models.plain("mistral", sliding_window=9).save_pretrained(tmp_path / "other")
    a, b, notes = (str(tmp_path / name) for name in ("a.json", "b.json", "notes"))
    assert main(["fingerprint", str(tmp_path / "model"), "-o", a]) == 0
    for folder, code in ("model", 0), ("other", 1):
        assert main(["fingerprint", str(tmp_path / folder), "-o", b, "--device", "cpu"]) == 0
        assert main(["compare", a, b]) == code
    assert "model.layers.0.self_attn (RoPE and attention), at token 9;" in capsys.readouterr().out

    (tmp_path / "notes").write_text("mine")
    assert main(["fingerprint", str(tmp_path / "model"), "-o", notes]) == 2
    assert main(["compare", a, notes]) == 2
    assert main(["fingerprint", str(tmp_path / "absent"), "-o", a]) == 2
    assert (tmp_path / "notes").read_text() == "mine" and fingerprints.read(a)


def test_a_damaged_file_is_read_or_refused(mistral, tmp_path):
    path, chance = tmp_path / "file", random.Random(0)
    path.write_text(json.dumps(mistral, indent=1), encoding="utf-8-sig", newline="\r\n")
    assert fingerprints.read(path) == mistral
    path.write_text(json.dumps(mistral | {"format_version": 2}))
    with pytest.raises(isobit.InvalidArgument, match="version 2"):
        fingerprints.read(path)
    refused = 0
    for _ in range(200):
        damaged = part = json.loads(json.dumps(mistral))
        while True:
            key = chance.choice(list(part) if isinstance(part, dict) else range(len(part)))
            if not isinstance(part[key], dict | list) or chance.random() < 0.4:
                break
            part = part[key]
        part[key] = chance.choice([None, 3, "x", [], {}, [[]], {"name": 1}])
        path.write_text(json.dumps(damaged))
        try:
            fingerprints.difference(fingerprints.read(path), mistral)
        except isobit.InvalidArgument:
            refused += 1
    assert 50 < refused < 200


def with_huge_channel(name):
    """The second layer's MLP gets a channel that is 3000 times the rest, and ignores it."""
    model = tiny_models.plain(name)
    layer = model.model.layers[1]
    layer.post_attention_layernorm.weight.data[7] = 3000
    for parameter in layer.mlp.parameters():
        if parameter.shape[-1] == 64:
            parameter.data[..., 7] = 0
    return model


@pytest.mark.parametrize(
    ("name", "needy"),
    [("mistral", ["gate_proj", "up_proj"]), ("mixtral", ["experts.gate_up_proj"])],
)
def test_the_layers_that_need_high_precision_are_named(name, needy, tmp_path, device):
    with_huge_channel(name).save_pretrained(tmp_path)
    report = isobit.check_precision(tmp_path, IDS)
    assert sorted(report.needs_high) == [f"model.layers.1.mlp.{each}" for each in needy]
    assert report.has_originals and str(report.needs_high) in str(report)
    alone = isobit.check_precision(isobit.from_pretrained(tmp_path, device), IDS)
    assert sorted(alone.needs_high) == sorted(report.needs_high) and not alone.has_originals
    mended = isobit.from_pretrained(tmp_path, device, precision=report.needs_high)
    assert isobit.check_precision(mended, IDS, weights=tmp_path).layers[0].error < report.tolerance


def test_a_huge_weight_shows_only_beside_the_originals():
    plain = tiny_models.plain("gpt2")
    block = plain.transformer.h[0]
    block.ln_2.weight.data[3] = block.ln_2.bias.data[3] = 0
    block.mlp.c_fc.weight.data[3] = 300
    state = plain.state_dict()
    assert isobit.check_precision(isobit.convert(plain), IDS).needs_high == []
    report = isobit.check_precision(plain, IDS, weights=state)
    assert report.needs_high == ["transformer.h.0.mlp.c_fc"]
