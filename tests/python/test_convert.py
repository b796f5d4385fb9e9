"""What `convert` takes, refuses and reports, and what a converted model's forward pass accepts."""

import copy
import inspect
import pickle
from types import SimpleNamespace

import pytest
import torch
import transformers
from models import random_gptq
from tiny_models import converted, logits, plain, same, tokens
from torch import nn
from transformers.integrations.finegrained_fp8 import FP8Linear

import isobit
from isobit.models.packed import Packed

IDS = tokens(40)


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def error(found, expected):
    return float((found.float() - expected).norm() / expected.norm())


def state(model):
    modules = [(name, type(each), sorted(vars(each))) for name, each in model.named_modules()]
    tensors = [*model.named_parameters(), *model.named_buffers()]
    return modules, [(name, id(each)) for name, each in tensors], model.config._attn_implementation


class Sine(nn.Module):
    def forward(self, x):
        return torch.sin(x)


def with_activation(model):
    model.model.layers[1].mlp.act_fn = Sine()


def with_hook(model):
    model.model.layers[1].self_attn.k_proj.register_forward_hook(lambda *given: given[2].sin())


def with_forward(model):
    layer = model.model.layers[1]
    layer.forward = lambda *args, **kwargs: type(layer).forward(layer, *args, **kwargs).sin()


def with_subclass(model):
    norm = model.model.layers[1].input_layernorm
    norm.__class__ = type(type(norm).__name__, (type(norm),), {"forward": Sine.forward})


def with_dropout(model):
    model.model.layers[1].resid_mlp_dropout = Sine()


@pytest.mark.parametrize(
    ("name", "alter"),
    [("qwen2", e) for e in (with_activation, with_hook, with_forward, with_subclass)]
    + [("phi3", with_dropout)],
)
def test_arithmetic_of_torch_is_named_and_the_model_is_left_alone(name, alter):
    model = plain(name)
    alter(model)
    before, expected = state(model), logits(model, IDS).float()
    with pytest.raises(isobit.Error, match=r"model\.layers\.1\b.*aten\.sin"):
        isobit.convert(model)
    assert state(model) == before
    assert same(logits(model, IDS).float(), expected)

    with pytest.warns(isobit.ConversionWarning, match=r"aten\.sin"):
        isobit.convert(model, strict=False)
    assert any(each.startswith("model.layers.1") for each in model.conversion.left)
    assert error(logits(model, IDS), expected) < 0.05


OTHERS = {
    "granite": {},
    "olmo2": {},
    "starcoder2": dict(sliding_window=24),
    "gpt_neox": {},
    "bloom": {},
    "olmoe": dict(num_experts=4, num_experts_per_tok=4),
}


@pytest.mark.parametrize("name", OTHERS)
def test_another_architecture_is_refused_or_converted_in_part(name):
    model = plain(name, torch.float32, **OTHERS[name])
    ids = torch.tensor([IDS, [0] * 9 + IDS[9:]])
    before, expected = state(model), model(ids, attention_mask=ids != 0).logits[:, 9:]
    with pytest.raises(isobit.Error, match=r"runs torch's aten\."):
        isobit.convert(model)
    assert state(model) == before

    with pytest.warns(isobit.ConversionWarning):
        isobit.convert(model, strict=False)
    assert error(model(ids, attention_mask=ids != 0).logits[:, 9:], expected) < 0.02
    assert (model.config._attn_implementation == "isobit") == (name != "bloom")
    assert not [e for e in model.conversion.left if e.endswith(("_proj", "experts", "lm_head"))]
    with pytest.raises(isobit.Error, match="converted whole"):
        isobit.score(model, IDS)


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("llama", dict(head_dim=12), "12 wide"),
        ("llama", dict(hidden_act="mish"), "aten.mish"),
        ("gpt2", dict(add_cross_attention=True), "cross-attention"),
        ("gemma3_text", dict(use_bidirectional_attention=True), "not causal"),
        ("mistral", dict(rope_parameters=dict(rope_type="proportional", rope_theta=1e4)), "propor"),
    ],
)
def test_options_that_it_lacks_are_refused(name, changes, cause):
    with pytest.raises(isobit.Error, match=cause):
        isobit.convert(plain(name, **changes))


def test_bad_arguments_leave_the_model_alone():
    model = plain("qwen2")
    before = state(model)
    for precision, cause in [("exact", "'exact'"), (["layers.2"], "'layers.2'")]:
        with pytest.raises(isobit.InvalidArgument, match=cause):
            isobit.convert(model, precision=precision)
    assert state(model) == before
    with pytest.raises(isobit.InvalidArgument, match="transformers model"):
        isobit.convert(nn.Linear(2, 2))
    with pytest.raises(isobit.InvalidArgument, match="float64"):
        isobit.convert(model.double())


def test_precision_goes_to_the_named_layers():
    names = ["lm_head", "layers.0.mlp", "layers.*.k_proj"]
    model = isobit.convert(plain("qwen2", torch.float32), precision=names)
    packed = [each for each in model.modules() if isinstance(each, Packed)]
    high = {p.name.split(".", 2)[-1] for e in packed if e.precision == "high" for p in e.pieces}
    wanted = [f"0.mlp.{each}_proj.weight" for each in ("gate", "up", "down")]
    assert high == {"weight", "0.self_attn.k_proj.weight", "1.self_attn.k_proj.weight", *wanted}
    assert error(logits(model, IDS), logits(plain("qwen2", torch.float32), IDS)) < 0.01


def test_rope_that_changes_with_length_is_kept_to_its_first_range():
    factors = dict(short_factor=[1.0, 1.5, 2.0, 3.0], long_factor=[4.0] * 4)
    rope = dict(rope_type="longrope", rope_theta=1e4, **factors)
    model = plain("phi3", torch.float32, rope_parameters=rope, original_max_position_embeddings=40)
    expected = logits(model, IDS)
    assert error(logits(isobit.convert(model), IDS), expected) < 0.01
    with pytest.raises(isobit.InvalidArgument, match="41 tokens, but this model takes 40"):
        logits(model, IDS + [5])


@pytest.mark.parametrize("is_patched", [False, True])
def test_layers_of_bitsandbytes(is_patched, tmp_path):
    plain("llama").save_pretrained(tmp_path)
    settings = transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True
    )
    auto = transformers.AutoModelForCausalLM
    model = auto.from_pretrained(tmp_path, quantization_config=settings, device_map="cpu")
    dense = plain("llama", torch.float32)
    for name, layer in model.named_modules():
        if state := getattr(layer, "quant_state", None) or getattr(
            getattr(layer, "weight", None), "quant_state", None
        ):
            dense.get_submodule(name).weight.copy_(isobit.dequantize_4bit(layer.weight, state))
    if is_patched:
        isobit.patch(model, verbose=False)
    isobit.convert(model)
    assert model.model.layers[0].mlp.up_proj.packed.layouts == [
        ("nf4", 1024, 64, 64, "standard", 0, False)
    ]
    assert not [name for name, _ in model.named_parameters() if "proj" in name]
    assert error(logits(model, IDS), logits(dense, IDS)) < 0.02


def test_eight_bit_layers_of_bitsandbytes(tmp_path):
    plain("qwen2").save_pretrained(tmp_path)
    settings = transformers.BitsAndBytesConfig(load_in_8bit=True)
    auto = transformers.AutoModelForCausalLM
    model = auto.from_pretrained(tmp_path, quantization_config=settings, device_map="cpu")
    assert isobit.convert(model).model.layers[0].mlp.up_proj.packed.layouts[0][0] == "int8"
    assert error(logits(model, IDS), logits(plain("qwen2", torch.float32), IDS)) < 0.03


class Coded(nn.Module):
    """As the GPTQ and AWQ libraries' layers are."""

    def __init__(self, format, inputs, outputs):
        super().__init__()
        self.in_features, self.out_features, self.bits, self.group_size = inputs, outputs, 4, 32
        tensors, self.values = random_gptq(format, 4, torch.arange(inputs) // 32, outputs)
        tensors.append(torch.randn(outputs))
        for name, each in zip(("qweight", "qzeros", "scales", "bias"), tensors, strict=True):
            self.register_buffer(name, each)

    def forward(self, x):
        return x.float() @ self.values.T + self.bias


def compressed(inputs, outputs):
    """As compressed-tensors leaves a layer."""
    layer, twin = nn.Linear(inputs, outputs, bias=False), nn.Linear(inputs, outputs, bias=False)
    layer.weight = nn.Parameter(torch.randn(outputs, inputs).to(torch.float8_e4m3fn))
    layer.weight_scale = nn.Parameter(torch.rand(outputs, 1))
    twin.weight.copy_(layer.weight.float() * layer.weight_scale)
    scheme = SimpleNamespace(num_bits=8, symmetric=True, group_size=None, block_structure=None)
    layer.quantization_scheme, layer.forward = SimpleNamespace(weights=scheme), twin.forward
    return layer


def fp8(inputs, outputs):
    layer = FP8Linear(inputs, outputs, block_size=(32, 32))
    layer.weight.copy_(torch.randn(outputs, inputs))
    scales = layer.weight_scale_inv.uniform_().repeat_interleave(32, 0).repeat_interleave(32, 1)
    return layer, layer.weight.float() * scales


@pytest.mark.parametrize("format", ["v1", "v2", "awq", "compressed", "fp8"])
def test_quantized_layers_of_other_libraries(format):
    model, x = plain("qwen2", torch.float32), torch.randn(3, 64)
    if format == "fp8":
        layer, values = fp8(64, 96)
    else:
        layer = compressed(64, 96) if format == "compressed" else Coded(format, 64, 96)
    model.model.layers[0].mlp.up_proj = layer
    expected = x @ values.T if format == "fp8" else layer(x)
    isobit.convert(model)
    assert layer.packed.layouts[-1][0] == ("gptq" if format[0] in "va" else "fp8")
    assert error(layer(x), expected) < 0.01


def test_codes_in_an_unknown_order_are_refused():
    model, layer = plain("qwen2", torch.float32), Coded("v2", 64, 96)
    model.model.layers[0].mlp.up_proj, layer.qweight = layer, layer.qweight.flip(0)
    with pytest.raises(isobit.InvalidArgument, match="up_proj.weight: its codes are not laid out"):
        isobit.convert(model)
    assert type(layer) is Coded and "bias" in layer._buffers


def test_parameters_that_are_not_aligned():
    model = plain("gpt2")
    for each in model.parameters():
        data = bytearray(b"\0" + each.view(torch.uint8).numpy().tobytes())
        each.data = torch.frombuffer(data, dtype=each.dtype, offset=1).view(each.shape)
    assert same(logits(isobit.convert(model), IDS), logits(converted("gpt2"), IDS))


def test_it_is_still_a_transformers_model():
    model, original = isobit.convert(plain("gpt2")), plain("gpt2")
    expected = logits(model, IDS)
    assert isinstance(model, transformers.GPT2LMHeadModel) and model.dtype == torch.bfloat16
    assert inspect.signature(model.forward) == inspect.signature(original.forward)
    assert isobit.convert(model) is model
    model.tie_weights()
    with pytest.raises(isobit.Error, match="resize it beforehand"):
        model.resize_token_embeddings(300)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model)), model.train()):
        assert same(logits(twin, IDS), expected)
    embedded = original.transformer.wte(torch.tensor([IDS]))
    assert same(model(inputs_embeds=embedded, return_dict=False)[0][0], expected)
    assert same(logits(model, IDS, logits_to_keep=3), expected[-3:])
    assert error(model.lm_head.weight, original.lm_head.weight.float()) < 0.01


def test_its_other_outputs_are_transformers():
    ids = torch.tensor([IDS])
    options = dict(labels=ids.where(ids % 3 > 0, -100), output_hidden_states=True)
    options.update(output_router_logits=True)
    model = plain("mixtral", torch.float32)
    expected, found = model(ids, **options), isobit.convert(model)(ids, **options)
    assert list(found) == list(expected)
    for name in ("loss", "aux_loss", "hidden_states", "router_logits"):
        pair = (
            torch.stack(e[name]) if isinstance(e[name], tuple) else e[name]
            for e in (found, expected)
        )
        assert error(*pair) < 0.05, name


def test_a_classifier_is_converted_whole():
    model = plain("qwen3", torch.float32, transformers.AutoModelForSequenceClassification)
    expected = logits(model, IDS)
    assert error(logits(isobit.convert(model), IDS), expected) < 0.02


def test_positions_that_start_again_part_documents():
    model, places = converted("mistral"), torch.tensor([[*range(25), *range(15)]])
    found = logits(model, IDS, position_ids=places, use_cache=False)
    assert same(found, torch.cat([logits(model, IDS[:25]), logits(model, IDS[25:])]))


def test_beams_and_drafts_keep_the_bits():
    model, ids = converted("gemma2"), torch.tensor([IDS + IDS[:9]])
    greedy = model.generate(ids, max_new_tokens=12, do_sample=False)
    for options in (dict(prompt_lookup_num_tokens=3), dict(cache_implementation="static")):
        assert torch.equal(model.generate(ids, max_new_tokens=12, **options), greedy)
    options = dict(num_beams=3, max_new_tokens=5)
    assert torch.equal(
        model.generate(ids, **options), model.generate(ids, use_cache=False, **options)
    )


def test_a_sliding_cache_that_lost_keys_to_padding_is_refused():
    model, ids = converted("mistral"), torch.tensor([IDS])
    cache = model(ids).past_key_values
    mask = torch.tensor([[1] * 40 + [0] * 10 + [1]])
    model(ids[:, :10], attention_mask=mask[:, :50], past_key_values=cache)
    with pytest.raises(isobit.InvalidArgument, match="dropped keys"):
        model(ids[:, :1], attention_mask=mask, past_key_values=cache)


@pytest.mark.parametrize(
    ("ids", "options", "cause"),
    [
        ([5, 200], {}, "holds 200"),
        ([5, 6], dict(attention_mask=torch.ones(1, 1, 2, 2)), r"\[batch, tokens\]"),
        ([5, 6], dict(attention_mask=torch.ones(1, 1)), r"must be \[1, 2\]"),
        ([5, 6], dict(output_attentions=True), "attention weights"),
        ([5] * 513, {}, "513 tokens"),
    ],
)
def test_bad_input_is_refused(ids, options, cause):
    with pytest.raises(isobit.InvalidArgument, match=cause):
        logits(converted("gpt2"), ids, **options)
