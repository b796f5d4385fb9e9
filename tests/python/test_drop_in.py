"""The forms that take bitsandbytes' and vLLM's arguments."""

import bitsandbytes.functional as theirs
import models
import pytest
import torch

import isobit
from isobit.examples import bits, examples


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(("format", "dtype"), [("nf4", torch.bfloat16), ("fp4", torch.float32)])
def test_dequantize_4bit(format: str, dtype: torch.dtype, nested: bool, device: str) -> None:
    weight = torch.randn(96, 512, dtype=dtype, device=device)
    packed, state = theirs.quantize_4bit(weight, None, None, 128, nested, format, torch.bfloat16)
    absmax = state.absmax
    if nested:
        absmax = models.scaled(state.state2.code[absmax.long()], state.state2.absmax, 256)
        absmax = absmax + state.offset
    values = models.TABLES[format][models.nibbles(packed.cpu().flatten().view(torch.uint8), True)]
    expected = models.scaled(values, absmax.cpu(), 128).view(96, 512).to(dtype)

    found = isobit.dequantize_4bit(packed, state)
    assert bits(found) == bits(expected)
    if device == "cpu":  # Its CPU kernels have other last bits.
        assert models.relative_error(found, theirs.dequantize_4bit(packed, state)) < 2**-8
    else:
        assert bits(found) == bits(theirs.dequantize_4bit(packed, state))
    assert bits(isobit.dequantize_4bit(packed.t(), state)) == bits(expected.T)

    out = torch.empty_like(weight)
    assert isobit.dequantize_4bit(packed, None, absmax, out, 128, format) is out
    assert bits(out) == bits(expected)
    with pytest.raises(ValueError, match=r"out must be .* \[96, 512\]"):
        isobit.dequantize_4bit(packed, state, out=out[:1])

    decode = torch.compile(isobit.dequantize_4bit, fullgraph=True, backend="aot_eager")
    assert bits(decode(packed, state)) == bits(expected)


def test_dequantize_4bit_can_be_captured(gpu: str) -> None:
    packed, state = theirs.quantize_4bit(torch.randn(64, 512, device=gpu), compress_statistics=True)
    expected, graph = isobit.dequantize_4bit(packed, state), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = isobit.dequantize_4bit(packed, state)
    graph.replay()
    assert bits(found) == bits(expected)


def test_vllms_order() -> None:
    given = examples()["mhc_post_pre"]
    x, residual, norm = given["x"], given["residual"], given["norm_weight"]
    weights = given["fn"], given["scale"], given["base"]
    named = {"rms_eps": 0.3, "hc_eps": 0.01, "post_mult": 1.5, "sinkhorn_iters": 3}
    named |= {"norm_weight": norm, "norm_eps": 0.5}
    ordered = (*weights, 0.3, 0.01, 0.01, 1.5, 3, 16)

    post_mix, comb_mix, layer_input = isobit.vllm.mhc_pre(residual, *ordered, norm, 0.5)
    _, post, comb, expected = isobit.mhc_pre(residual, *weights, **named)
    assert bits([post_mix, comb_mix, layer_input]) == bits([post[..., None], comb, expected])

    out = isobit.vllm.mhc_post(x, residual, post_mix, comb_mix)
    assert bits(out) == bits(isobit.mhc_post(x, residual, post, comb))
    fused = isobit.vllm.mhc_fused_post_pre(x, residual, post_mix, comb_mix, *ordered, 2, norm, 0.5)
    assert bits(fused) == bits([out, *isobit.vllm.mhc_pre(out, *ordered, norm, 0.5)])

    head = out, weights[0][:4], weights[1][:1], weights[2][:4]
    expected = isobit.mhc_head(*head, rms_eps=0.3, hc_eps=0.01)
    assert bits(isobit.vllm.hc_head(*head, 0.3, 0.01)) == bits(expected)
    with pytest.raises(ValueError, match="must be equal"):
        isobit.vllm.mhc_pre(residual, *weights, 0.3, 0.01, 0.02, 1.5, 3)


@pytest.mark.parametrize("carried", [False, True])
@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize("mixed", [False, True])
def test_vllms_delayed_form(carried: bool, narrow: bool, mixed: bool) -> None:
    given = examples()["mhc_post_pre"]
    residual, scale, base = given["residual"], given["scale"], given["base"]
    x = torch.randn(5, 64).bfloat16() if narrow else None
    fn = given["fn"][:, :64] if narrow else given["fn"]
    pre_mix, norm = torch.rand(5, 4) if carried else None, given["norm_weight"]
    post = (given["x"], given["post"][..., None], given["comb"]) if mixed else ()
    ordered = fn, scale, base, 0.3, 0.01, 0.01, 1.5, 3, pre_mix, x

    out, *found = isobit.vllm.mhc_pre_delayed(residual, *ordered, norm, 0.5, *post)
    if mixed:
        assert bits(out) == bits(isobit.mhc_post(given["x"], residual, given["post"], post[2]))
    else:
        assert out is residual
    post_mix, comb_mix, layer_input, next_pre_mix = found
    assert post_mix.shape == (5, 4, 1)
    mixes = models.mhc_mixes(out if x is None else x[:, None], fn, 0.3)
    gates = models.mhc_gates(mixes, scale, base, 4, 0.01, 3, 1.5)
    for got, expected in zip((next_pre_mix, post_mix[..., 0], comb_mix), gates, strict=True):
        assert models.relative_error(got, expected) < 1e-5
    weights = torch.eye(4)[0] if pre_mix is None else pre_mix
    assert models.relative_error(layer_input, models.collapse(weights, out, norm, 0.5)) < 2**-7
    if not carried:
        assert torch.equal(isobit.vllm.mhc_pre_delayed(out, *ordered)[3], out[:, 0])


def test_vllms_delayed_form_names_what_is_wrong() -> None:
    given = examples()["mhc_post_pre"]
    ordered = *(given[name] for name in ("residual", "fn", "scale", "base")), 0.3, 0.1, 0.1, 2.0, 3
    with pytest.raises(ValueError, match="needs post_layer_mix and comb_res_mix"):
        isobit.vllm.mhc_pre_delayed(*ordered, sublayer_out=given["x"])
    for x in (given["x"][:3], given["x"][:, :63]):
        with pytest.raises(ValueError, match="x has shape"):
            isobit.vllm.mhc_pre_delayed(*ordered, x=x)
