"""A patched layer still serves code that reads, replaces or saves its weight."""

import copy
import weakref

import bitsandbytes as bnb
import peft
import pytest
import torch
import transformers
from loading import BF16_NOISE, TOKENS, load, load_4bit, logits
from models import relative_error

import isobit
from isobit.examples import bits

pytestmark = pytest.mark.filterwarnings("ignore:Merge lora")


def layer(device="cpu", **options):
    made = bnb.nn.Linear4bit(256, 21)
    made.weight = bnb.nn.Params4bit(made.weight.data, **options)
    return made.to(device)


def patched(model):
    isobit.patch(model, verbose=False)
    return model


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("kind", "block", "storage"),
    [("nf4", 32, torch.uint8), ("fp4", 64, torch.bfloat16), ("nf4", 256, torch.uint8)],
)
def test_the_original_comes_back_whole(kind, block, storage, nested, device):
    options = {"quant_type": kind, "blocksize": block, "quant_storage": storage}
    ours = layer(device, compress_statistics=nested, **options)
    saved, attributes = bits(ours.state_dict()), vars(ours.weight).copy()
    patched(ours)
    assert bits(ours.state_dict()) == saved
    assert bits(ours.weight.data) == saved["weight"]
    assert vars(ours.weight) == attributes | {"module": None}


def test_a_rebuilt_weight_stays_only_while_it_is_read():
    ours, x = patched(layer()), torch.ones(256)
    weight = weakref.ref(ours.weight)
    for _ in range(3):
        assert ours.weight is weight()
        ours(x)
    ours(x)
    assert weight() is None


def test_it_follows_changes_to_its_weight():
    ours, x = patched(layer(compress_statistics=False)), torch.randn(256)
    ours.bias = None
    before = ours(x)
    with torch.inference_mode():
        ours.weight.quant_state.absmax.mul_(2)
    assert bits(ours(x)) == bits(2 * before)

    other = layer(quant_type="nf4")
    ours.weight = other.weight
    assert bits(ours(x)) == bits(
        isobit.lut_matmul(x, isobit.pack_4bit(other.weight, other.weight.quant_state))
    )
    with pytest.raises(isobit.InvalidArgument, match="must be a quantized Params4bit"):
        ours.weight = torch.nn.Parameter(torch.ones(21, 256))


def test_a_patched_model_saves_the_same_checkpoint(llama, tmp_path):
    model = load_4bit(llama, "cpu", nested=True)
    model.save_pretrained(tmp_path / "before")
    patched(model).save_pretrained(tmp_path / "after")
    before, after = (tmp_path / name / "model.safetensors" for name in ("before", "after"))
    assert after.read_bytes() == before.read_bytes()


def test_a_bare_linear_cannot_be_saved():
    weight = layer().weight
    with pytest.raises(isobit.Error, match="cannot be saved"):
        isobit.Linear(isobit.pack_4bit(weight, weight.quant_state)).state_dict()


def test_rwkv_rescales_its_patched_layers(tmp_path, device):
    sizes = {"vocab_size": 128, "hidden_size": 64, "num_hidden_layers": 3, "rescale_every": 1}
    model = transformers.RwkvForCausalLM(transformers.RwkvConfig(**sizes))
    model.save_pretrained(tmp_path)
    original = load_4bit(tmp_path, device)
    patched_first = logits(patched(load_4bit(tmp_path, device)))
    assert relative_error(patched_first, logits(original)) < BF16_NOISE
    assert bits(logits(patched(original))) == bits(patched_first)


@pytest.fixture(scope="module", params=[False, True], ids=["lora", "dora"])
def adapter(request, llama, tmp_path_factory):
    torch.manual_seed(0)
    targets, folder = ["q_proj", "down_proj"], tmp_path_factory.mktemp("adapter")
    config = peft.LoraConfig(
        target_modules=targets, init_lora_weights=False, use_dora=request.param
    )
    peft.get_peft_model(load(llama, "cpu"), config).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("patch_first", [False, True])
def test_peft_loads_saves_and_merges(llama, adapter, patch_first, tmp_path, device):
    theirs = peft.PeftModel.from_pretrained(load_4bit(llama, device), adapter)
    if patch_first:
        ours = peft.PeftModel.from_pretrained(patched(load_4bit(llama, device)), adapter)
    else:
        ours = patched(copy.deepcopy(theirs))
    assert sum(isinstance(each, isobit.Linear) for each in ours.modules()) == 14
    assert relative_error(logits(ours), logits(theirs)) < BF16_NOISE
    with ours.disable_adapter():
        assert relative_error(logits(ours), logits(theirs)) > 3 * BF16_NOISE

    ours.save_pretrained(tmp_path)
    name = "adapter_model.safetensors"
    assert (tmp_path / name).read_bytes() == (adapter / name).read_bytes()

    merged = ours.merge_and_unload()
    assert bits(logits(merged)) == bits(logits(patched(theirs.merge_and_unload())))
    assert merged.generate(TOKENS.to(device), min_new_tokens=2, max_new_tokens=2).shape == (2, 26)
