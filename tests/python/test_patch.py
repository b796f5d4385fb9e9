"""isobit.patch, on small random models that transformers and bitsandbytes load."""

import copy
import gc
import os
import subprocess
import warnings
import weakref
from pathlib import Path
from typing import Any

import bitsandbytes as bnb
import pytest
import torch
import transformers
from accelerate import hooks
from loading import BF16_NOISE, SIZES, TOKENS, load, load_4bit, logits
from models import relative_error
from torch.utils._python_dispatch import TorchDispatchMode

import isobit
from isobit.examples import bits, map_tensors

pytestmark = pytest.mark.filterwarnings("ignore::isobit.PatchWarning")


@pytest.fixture(scope="module")
def deepseek(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Every expert and key is always chosen, so that noise cannot change a choice."""
    torch.manual_seed(0)
    config = transformers.DeepseekV4Config(
        **SIZES,
        num_hidden_layers=3,
        layer_types=[f"{kind}_attention" for kind in ("sliding", "compressed_sparse", "sliding")],
        mlp_layer_types=["hash_moe", "moe", "moe"],
        moe_intermediate_size=64,
        n_routed_experts=2,
        num_experts_per_tok=2,
        head_dim=64,
        q_lora_rank=64,
        o_groups=2,
        o_lora_rank=64,
        index_n_heads=2,
        index_head_dim=64,
        sliding_window=8,
    )
    model, folder = transformers.DeepseekV4ForCausalLM(config), tmp_path_factory.mktemp("deepseek")
    for name, parameter in model.named_parameters():
        if name.endswith(("base", "scale")):  # They start out equal, which would hide a mix-up.
            torch.nn.init.normal_(parameter)
    model.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(("kind", "nested"), [("nf4", False), ("nf4", True), ("fp4", False)])
def test_linears_are_swapped(
    llama: Path, device: str, kind: str, nested: bool, capsys: pytest.CaptureFixture[str]
) -> None:
    model = load_4bit(llama, device, kind, nested)
    before = logits(model)
    with warnings.catch_warnings(action="error", category=isobit.PatchWarning):
        report = isobit.patch(model)
    assert capsys.readouterr().out == "isobit swapped 14 Linear4bit\n"
    assert all(isinstance(model.get_submodule(name), isobit.Linear) for name in report.swapped)
    assert relative_error(logits(model), before) < BF16_NOISE
    assert model.generate(TOKENS.to(device), min_new_tokens=3, max_new_tokens=3).shape == (2, 27)
    with pytest.warns(isobit.PatchWarning, match="swapped nothing.*\n.*13 more: it is already"):
        assert not isobit.patch(model).swapped


def test_the_originals_are_freed_at_once(llama: Path) -> None:
    model = load_4bit(llama, "cpu")
    gc.collect()
    original = weakref.ref(model.model.layers[0].mlp.up_proj.weight)
    gc.disable()
    try:
        isobit.patch(model)
        assert original() is None
    finally:
        gc.enable()


def test_a_patched_model_can_be_copied_compiled_and_called_with_gradients_on(llama: Path) -> None:
    model = load_4bit(llama, "cpu")
    isobit.patch(model)
    expected = bits(logits(model))
    assert bits(logits(copy.deepcopy(model))) == expected
    assert bits(logits(torch.compile(model, fullgraph=True, backend="eager"))) == expected
    output = model(TOKENS, labels=TOKENS)
    assert bits(output.logits) == expected
    with pytest.raises(isobit.Error, match="has no gradient"):
        output.loss.backward()


def test_what_cannot_be_swapped_is_left_with_a_reason() -> None:
    def quantized(inputs: int) -> torch.nn.Module:
        return bnb.nn.LinearNF4(inputs, 64).to("cpu")

    shared, rearranged, seen = quantized(64), quantized(64), []
    rearranged.weight.quant_state.packing_format_for_cpu = True
    shared.register_forward_hook(lambda *_: seen.append("torch's hook"))
    hooks.add_hook_to_module(shared, hooks.AlignDevicesHook("cpu"))
    model = torch.nn.Sequential(shared, shared, quantized(96), bnb.nn.LinearNF4(64, 8), rearranged)
    report = isobit.patch(model)
    assert list(report.swapped) == ["0", "1"]
    for name, reason in {"2": "multiple of", "3": "not quantized", "4": "rearranged"}.items():
        assert reason in report.left[name]
        assert f"isobit left {name}: {report.left[name]}" in str(report)
    assert model[0] is model[1]
    assert model[0]._hf_hook.execution_device == "cpu"
    model[0](torch.ones(64))
    assert seen == ["torch's hook"]
    assert isobit.patch(quantized(64)).swapped == {"": "LinearNF4"}


class Recorder(TorchDispatchMode):
    """Keeps each call of one of our operators."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[Any, Any, Any]] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **kwargs or {})
        if op.namespace == "isobit":
            self.calls.append(
                (op, map_tensors(lambda t: t.to("cpu", copy=True), args), bits(result))
            )
        return result


def test_deepseek_gives_the_same_logits(deepseek: Path, device: str) -> None:
    model, exact = load(deepseek, device), logits(load(deepseek, device, torch.float32))
    before, keys = logits(model), list(model.state_dict())
    hooks.add_hook_to_module(model.model.layers[0], hooks.AlignDevicesHook(device))
    with pytest.warns(isobit.PatchWarning, match="experts and 2 more: its experts are one stack"):
        report = isobit.patch(model)
    assert str(report).startswith(
        "isobit swapped 3 DeepseekV4DecoderLayer, 6 DeepseekV4HyperConnection, "
        "1 DeepseekV4HyperHead\n"
    )
    with Recorder() as recorder:
        after = logits(model)
    called = [op.name().removeprefix("isobit::") for op, _, _ in recorder.calls]
    assert called == ["mhc_pre", "mhc_post"] * 6 + ["mhc_head"]

    noise, ours = relative_error(before, exact), relative_error(after, exact)
    change = relative_error(after, before)
    print(f"from f32: unpatched {noise:.4f}, patched {ours:.4f}; from each other {change:.4f}")
    assert noise < BF16_NOISE
    assert ours < 1.25 * noise
    assert change < 1.5 * noise
    assert list(model.state_dict()) == keys
    assert model.generate(TOKENS.to(device), min_new_tokens=3, max_new_tokens=3).shape == (2, 27)


def test_deepseek_in_f32_is_left_alone(deepseek: Path) -> None:
    report = isobit.patch(load(deepseek, "cpu", torch.float32))
    assert not report.swapped
    assert "and 9 more: its streams are torch.float32" in str(report)


def test_each_patched_layer_gives_the_cpus_bits(llama: Path, deepseek: Path, gpu: str) -> None:
    for model, count in [(load_4bit(llama, gpu, nested=True), 14), (load(deepseek, gpu), 13)]:
        isobit.patch(model)
        with Recorder() as recorder:
            logits(model)
        assert len(recorder.calls) == count
        for op, arguments, result in recorder.calls:
            assert bits(op(*arguments)) == result, op


@pytest.mark.skipif("ISOBIT_COMMAND" not in os.environ, reason="ISOBIT_COMMAND names no command")
def test_the_commands_checkpoints_load_and_agree(llama: Path, tmp_path: Path) -> None:
    command, small, plain = os.environ["ISOBIT_COMMAND"], tmp_path / "nf4", tmp_path / "plain"
    subprocess.check_call([command, "quantize", llama, "-o", small, "--type", "nf4", "--nested"])
    subprocess.check_call([command, "dequantize", small, "-o", plain])
    model = load(small, "cpu")
    assert len(isobit.patch(model).swapped) == 14
    assert relative_error(logits(model), logits(load(plain, "cpu"))) < BF16_NOISE
