import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import checkpoints
import pytest
import tiny_models
import torch
import transformers
from safetensors.torch import load_file
from tiny_models import logits, same, tokens

import isobit
from isobit.models import command, training

IDS = tokens(20)
# Every input is a whole number of blocks, and 80 outputs are not a whole number of tiles.
SIZES = dict(head_dim=16, intermediate_size=128, num_hidden_layers=1)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def save(name, dtype=torch.bfloat16, **changes):
        folder = tmp_path_factory.mktemp(name)
        tiny_models.plain(name, dtype, **changes).save_pretrained(folder)
        return folder

    return save


@pytest.fixture(scope="module")
def small(saved):
    return saved("llama", **SIZES)


def plain_of(folder, **options):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, **options)


def formats_of(model):
    coded = (
        e
        for e in training.products(model)
        if "_proj" in e.pieces[0].name or ".c_" in e.pieces[0].name
    )
    return {layout[0] for each in coded for layout in each.layouts}


def require_near(model, plain):
    """Every packed matrix has the values that `isobit dequantize` gives."""
    wanted = plain.state_dict()
    for packed in training.products(model):
        found = torch.cat([each.expand().cpu() for each in packed.weights()], -2)
        parts = [
            wanted[n].mT if e.is_transposed else wanted[n] for n, e in packed.originals.items()
        ]
        exact = torch.cat(parts, -2)
        assert ((found - exact).norm(dim=-1) / exact.norm(dim=-1)).max() < 0.006, packed.pieces


@pytest.mark.parametrize("name", tiny_models.CONFIGS)
def test_it_gives_the_bits_of_convert(name, saved, device):
    model = isobit.from_pretrained(saved(name), device)
    assert same(logits(model, IDS), logits(tiny_models.converted(name), IDS))
    assert not model.training and model.device.type == device
    assert not any(each.is_meta for each in [*model.parameters(), *model.buffers()])


@pytest.mark.parametrize("stored", [torch.float16, torch.float32])
@pytest.mark.parametrize("asked", [None, "bfloat16"])
def test_types_are_those_that_transformers_would_load(stored, asked, saved):
    folder = saved("gpt_oss", stored, num_hidden_layers=1, layer_types=["full_attention"])
    wanted = isobit.convert(plain_of(folder, dtype=asked or "auto"))
    assert same(
        logits(isobit.from_pretrained(folder, "cpu", dtype=asked), IDS), logits(wanted, IDS)
    )


@pytest.mark.parametrize("format", checkpoints.FORMATS)
def test_each_format_keeps_its_codes_if_linear_takes_them(format, small, tmp_path, device):
    folder = checkpoints.quantize(small, tmp_path / "coded", format)
    model = isobit.from_pretrained(folder, device)
    assert formats_of(model) == {checkpoints.FORMATS[format][0]}
    require_near(model, plain_of(checkpoints.dequantize(folder, "--dtype", "f32"), dtype="auto"))
    if formats_of(model) == {"dense"}:
        shutil.rmtree(folder.with_name("coded-plain"))
        dense = isobit.from_pretrained(checkpoints.dequantize(folder), "cpu")
        assert same(logits(model, IDS), logits(dense, IDS))


@pytest.mark.parametrize(
    ("name", "format", "held"),
    [
        ("mixtral", "nf4", "nf4"),
        ("mixtral", "awq", "gptq"),
        ("mixtral", "gptq-v2-act-order", "dense"),
        ("qwen3_moe", "fp8-tiles", "fp8"),
        ("qwen3_moe", "fp8-tensor", "fp8"),
        ("qwen3_moe", "int4-zeros", "int4_asymmetric"),
        ("qwen3_moe", "mxfp4", "mxfp4"),
        ("gpt2", "gptq", "gptq"),
    ],
)
def test_experts_are_joined_and_stacked_and_conv1d_is_not(name, format, held, saved, tmp_path):
    changes = dict(moe_intermediate_size=64, mlp_only_layers=[]) if name == "qwen3_moe" else {}
    folder = checkpoints.quantize(saved(name, **SIZES, **changes), tmp_path / "coded", format)
    model = isobit.from_pretrained(folder, "cpu")
    in_mlp = [
        each
        for each in training.products(model)
        if re.search(r"experts|mlp\.c_", each.pieces[0].name)
    ]
    assert [each.layouts[0][0] for each in in_mlp] == [held, held]
    require_near(model, plain_of(checkpoints.dequantize(folder, "--dtype", "f32"), dtype="auto"))


def test_gpt_oss_keeps_its_mxfp4_experts(saved, tmp_path):
    def change(tensors):
        for name in [each for each in tensors if each.endswith("_proj")]:
            experts, inputs, outputs = tensors.pop(name).shape
            codes, scales = checkpoints.mxfp4(experts * outputs, inputs).values()
            tensors[f"{name}_blocks"] = codes.view(experts, outputs, -1, 16)
            tensors[f"{name}_scales"] = scales.view(experts, outputs, -1)

    settings = dict(quantization_config={"quant_method": "mxfp4"})
    folder = checkpoints.rewrite(saved("gpt_oss"), tmp_path / "coded", change, **settings)
    model = isobit.from_pretrained(folder, "cpu")
    assert formats_of(model) == {"dense", "mxfp4"}
    require_near(model, plain_of(checkpoints.dequantize(folder, "--dtype", "f32"), dtype="auto"))


def test_two_processes_without_bitsandbytes_get_the_bits_of_its_model(saved, tmp_path):
    folder = tmp_path / "nf4"
    options = ["-o", folder, "--type", "nf4", "--nested", "--backend", "cpu"]
    subprocess.run([command.find(), "quantize", saved("llama"), *options], check=True)
    checkpoints.quantize(saved("llama"), tmp_path / "earlier", "nf4")
    script = Path(__file__).with_name("loading_processes.py")
    subprocess.run([sys.executable, script, tmp_path], check=True, timeout=300)
    pytest.importorskip("bitsandbytes")
    theirs = isobit.convert(plain_of(folder, device_map="cpu"))
    for rank in range(2):
        loaded, overwritten = torch.load(tmp_path / f"{rank}.pt")
        assert same(loaded, logits(theirs, IDS)) and same(overwritten, loaded)


def test_shards_a_byte_order_mark_and_older_names_change_nothing(tmp_path):
    model = tiny_models.plain("gpt2")
    model.generation_config.eos_token_id = [5, 7]
    model.save_pretrained(tmp_path / "shards", max_shard_size="60KB")
    model.save_pretrained(tmp_path / "whole")
    for path in (tmp_path / "shards").glob("*.json"):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")

    def change(tensors):
        for name in list(tensors):
            tensors[name.removeprefix("transformer.")] = tensors.pop(name)
        tensors["h.0.attn.bias"] = torch.ones(1, 1, 4, 4)

    older = checkpoints.rewrite(tmp_path / "whole", tmp_path / "older", change)
    for folder in older, tmp_path / "shards":
        loaded = isobit.from_pretrained(folder, "cpu")
        assert same(logits(loaded, IDS), logits(tiny_models.converted("gpt2"), IDS))
    assert loaded.generation_config.eos_token_id == [5, 7]


def test_a_head_that_differs_from_its_tied_embedding_is_its_own(small, tmp_path):
    folder = checkpoints.rewrite(small, tmp_path / "tied", dict, tie_word_embeddings=True)
    wanted = logits(isobit.from_pretrained(small, "cpu"), IDS)
    assert same(logits(isobit.from_pretrained(folder, "cpu"), IDS), wanted)


def test_a_model_that_also_sees_gives_its_language_model(saved, tmp_path):
    def change(tensors):
        for name in list(tensors):
            tensors[f"language_model.{name}"] = tensors.pop(name)
        tensors["vision_tower.patches.weight"] = torch.ones(4, 4)

    text = saved("gemma3_text")
    folder = checkpoints.rewrite(text, tmp_path / "both", change)
    config = dict(model_type="gemma3", text_config=json.loads((text / "config.json").read_text()))
    (folder / "config.json").write_text(json.dumps(config))
    wanted = logits(tiny_models.converted("gemma3_text"), IDS)
    assert same(logits(isobit.from_pretrained(folder, "cpu"), IDS), wanted)


def test_another_architecture_is_refused_or_converted_in_part(saved):
    folder = saved(
        "qwen2_moe", num_experts=4, moe_intermediate_size=32, shared_expert_intermediate_size=32
    )
    with pytest.raises(isobit.Error, match="cannot be converted whole"):
        isobit.from_pretrained(folder, "cpu")
    with pytest.warns(isobit.ConversionWarning):
        ours = isobit.from_pretrained(folder, "cpu", strict=False)
        theirs = isobit.convert(plain_of(folder), strict=False)
    assert torch.equal(logits(ours, IDS), logits(theirs, IDS))


UP = "model.layers.0.mlp.up_proj"


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda t: t.pop(f"{UP}.weight"), {}, f"lacks {UP}.weight"),
        (lambda t: t.update({f"{UP}.bias": torch.ones(128)}), {}, f"no place for {UP}.bias"),
        (dict, dict(intermediate_size=64), r"has shape \[64, 128\], but the model's is \[64, 64\]"),
        (dict, dict(model_type="unheard_of"), "does not know the model_type 'unheard_of'"),
        (dict, dict(model_type="vit"), "no causal language model"),
        (dict, dict(quantization_config={"quant_method": "hqq"}), "hqq"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(change, settings, message, small, tmp_path):
    with pytest.raises(isobit.Error, match=message):
        isobit.from_pretrained(
            checkpoints.rewrite(small, tmp_path / "bad", change, **settings), "cpu"
        )


def test_a_zero_bias_and_a_named_extra_are_passed_over(small, tmp_path):
    extras = {f"{UP}.bias": torch.zeros(128), "v_head.weight": torch.ones(1, 64)}
    folder = checkpoints.rewrite(small, tmp_path / "extras", lambda tensors: tensors.update(extras))
    model = isobit.from_pretrained(folder, "cpu", assume_harmless=["v_head.weight"])
    assert same(logits(model, IDS), logits(isobit.from_pretrained(small, "cpu"), IDS))


def test_bad_arguments_and_files_are_named(small, saved, tmp_path):
    with pytest.raises(isobit.InvalidArgument, match="no folder"):
        isobit.from_pretrained(tmp_path / "absent")
    with pytest.raises(isobit.InvalidArgument, match="device is meta"):
        isobit.from_pretrained(small, "meta")
    with pytest.raises(isobit.InvalidArgument, match="dtype is int8"):
        isobit.from_pretrained(small, "cpu", dtype="int8")
    gap = "model.layers.0.block_sparse_moe.experts.1.w3.weight"
    assert gap in load_file((experts := saved("mixtral", **SIZES)) / "model.safetensors")
    with pytest.raises(isobit.Error, match="part of expert 1 .* is missing"):
        isobit.from_pretrained(checkpoints.rewrite(experts, tmp_path / "gap", lambda t: t.pop(gap)))
    weights = shutil.copytree(small, tmp_path / "cut") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(isobit.Error, match="model.safetensors"):
        isobit.from_pretrained(weights.parent, "cpu")


def test_without_the_command_only_a_plain_model_loads(small, tmp_path, monkeypatch):
    wanted = logits(isobit.from_pretrained(small, "cpu"), IDS)
    script = tmp_path / "isobit"
    script.write_text("#!/bin/sh\necho 'apt-get install libcli11-dev' >&2; exit 2\n")
    script.chmod(0o755)
    monkeypatch.setenv("ISOBIT_COMMAND", str(script))
    with pytest.warns(UserWarning, match="libcli11-dev"):
        assert same(logits(isobit.from_pretrained(small, "cpu"), IDS), wanted)
    for format in "gptq", "fp8-tensor":
        with pytest.raises(isobit.Error, match="libcli11-dev"):
            isobit.from_pretrained(checkpoints.quantize(small, tmp_path / format, format), "cpu")
