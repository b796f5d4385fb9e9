"""An operator that has a description and no Python, shown on released ones stripped of theirs."""

import ctypes
import dataclasses
import inspect
import itertools

import pytest
import torch

import isobit
from isobit import capi, descriptions
from isobit.examples import bits, examples
from isobit.ops import described, expressions

CALLS = descriptions.all_calls()


def bare(name):
    return described.function_of(dataclasses.replace(CALLS[name], signature=""))[0]


def test_each_struct_has_the_described_offsets():
    source = descriptions.source()
    for call in CALLS.values():
        layout = capi.description.from_address(call.address).args
        assert ctypes.sizeof(call.args.struct) == capi.layout.from_address(layout).bytes
        for index, field in enumerate(call.args.fields):
            raw = capi.field.from_address(source.functions["layout_field"](layout, index))
            assert getattr(call.args.struct, field.leaf).offset == raw.offset


@pytest.mark.parametrize("name", CALLS)
def test_every_description_gives_a_schema(name):
    function, mutates = described.function_of(dataclasses.replace(CALLS[name], signature=""))
    schema = torch._C.parse_schema(
        name + torch.library.infer_schema(function, mutates_args=mutates)
    )
    assert [each.name for each in schema.arguments] == list(inspect.signature(function).parameters)
    for field in CALLS[name].fields.values():
        expressions.shape_of(CALLS[name], field)
        for text in filter(None, (field.when, field.first_read)):
            expressions.expression(CALLS[name], field.scope, text)


def test_the_implied_signature_and_docstring():
    function = bare("mxfp4_dequantize")
    assert torch.library.infer_schema(function, mutates_args=()) == (
        "(Tensor codes, Tensor scales, ScalarType? dtype=None, bool transpose=False) -> Tensor"
    )
    assert "scales: u8 or e8m0 [..., rows, columns // 32]\n" in function.__doc__


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("mhc_post", {}),
        ("mhc_head", {"rms_eps": 0.5, "hc_eps": 0.25, "norm_eps": 0.125}),
        ("mxfp4_dequantize", {"dtype": torch.half, "transpose": True}),
        ("bigram_hash", {}),
        ("ngram_embed", {"combine": "add", "pad": 3}),
    ],
)
def test_it_gives_the_released_functions_result(name, more):
    given, function = examples()[name] | more, bare(name)
    own = {"barrier": "no_barrier"} if name == "ngram_embed" else {}
    expected = getattr(isobit, name)(**given)
    assert bits(function(**given | own)) == bits(expected)
    fake = function(**examples("meta")[name] | more | own)
    assert (fake.shape, fake.dtype) == (expected.shape, expected.dtype)


def test_a_nested_weight_a_queried_input_and_a_workspace():
    given, function = examples()["lut_matmul"] | {"experts": 0}, bare("lut_matmul")
    given["x"] = given["x"].view(5, 1, 512)
    assert bits(function(**given)) == bits(
        torch.ops.isobit.lut_matmul(*list(given.values())[:6], bias=given["bias"])
    )
    with pytest.raises(isobit.InvalidArgument, match="packed has .* elements"):
        function(**given | {"packed": given["packed"][:-16]})


@pytest.mark.parametrize(
    "text",
    [
        "first + count * 2 - 1",
        "first and count or 7",
        "not first or count > 2 and first <= 3",
        "min(first, -count) if first != count else max(first, 2) % 3",
    ],
)
def test_expressions_mean_what_they_do_in_python(text):
    compiled = expressions.expression(CALLS["lut_dequantize"], "", text)
    for first, count in itertools.product(range(5), repeat=2):
        values = {"first": first, "count": count}
        assert compiled(values) == eval(text, values)


def test_a_number_that_its_field_cannot_hold_is_refused():
    with pytest.raises(isobit.InvalidArgument, match="sinkhorn_iters is 4294967297"):
        isobit.mhc_pre(**examples()["mhc_pre"], sinkhorn_iters=2**32 + 1)
    with pytest.raises(isobit.InvalidArgument, match="pad is 4294967297"):
        isobit.state_plan(**examples()["state_plan"], pad=2**32 + 1)
    with pytest.raises(isobit.InvalidArgument, match="multiplier is 4294967297"):
        isobit.bigram_hash(**examples()["bigram_hash"], multipliers=(1, 2**32 + 1))
