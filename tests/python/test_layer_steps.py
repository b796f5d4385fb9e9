"""The norms, RoPE, the activations and the small steps, beside torch and transformers."""

import pytest
import torch
from torch.nn import functional

import isobit
from isobit.examples import bits

FLOATS = [torch.float32, torch.float16, torch.bfloat16]


def close(got, wanted, dtype):
    assert got.dtype == dtype
    rtol = max(torch.finfo(dtype).eps, 2e-6)
    torch.testing.assert_close(got.cpu().double(), wanted.cpu(), rtol=rtol, atol=2e-6)


@pytest.mark.parametrize("dtype", FLOATS)
def test_norms_are_torchs(device, dtype):
    x, residual = torch.randn(2, 2, 3, 200, device=device).to(dtype)
    weight, bias = torch.randn(2, 200, device=device)
    y, total = isobit.rms_norm(x, weight, 1e-5, residual=residual, weight_offset=1)
    assert bits(total) == bits(x + residual)
    close(y, functional.rms_norm(total.double(), [200], weight.double() + 1, 1e-5), dtype)
    wanted = functional.layer_norm(x.double(), [200], weight.double(), bias.double())
    close(isobit.layer_norm(x, weight, bias), wanted, dtype)
    close(isobit.layer_norm(x, None), functional.layer_norm(x.double(), [200]), dtype)


def test_a_stream_can_stay_in_float32(device):
    x, stream = torch.randn(3, 64, device=device).bfloat16(), torch.randn(3, 64, device=device)
    y, total = isobit.rms_norm(x, None, residual=stream, sum_dtype=torch.float32, dtype=torch.half)
    assert bits(total) == bits(x + stream) == bits(isobit.add(stream, x))
    assert bits(y) == bits(isobit.rms_norm(total, None, dtype=torch.half))


@pytest.mark.parametrize("precision", ["standard", "high"])
def test_a_rounded_result_is_linear_rounds(device, precision):
    x, other = torch.randn(2, 2, 5, 328, device=device).bfloat16()
    weight = isobit.LinearWeight.dense(torch.randn(16, 328, device=device), precision=precision)
    for call in (
        lambda **options: isobit.rms_norm(x, other[0, 0], **options),
        lambda **options: isobit.layer_norm(x, other[0, 0], other[0, 1], **options),
        lambda **options: isobit.activation(x, other, "gelu", **options),
    ):
        y, rounded = call(), call(rounded=precision)
        assert bits(rounded.data) == bits(isobit.linear_round(y, precision).data)
        assert bits(isobit.linear(rounded, weight)) == bits(isobit.linear(y, weight))
        kept, beside = call(rounded=precision, keep_y=True)
        assert bits([kept, beside.data]) == bits([y, rounded.data])
    rounded, total = isobit.rms_norm(x, None, residual=other, rounded=precision)
    assert bits(rounded.data) == bits(isobit.rms_norm(total, None, rounded=precision).data)


def sliced_steps(fused, weight, positions, inv_freq, settle=lambda each: each):
    gate, up = map(settle, fused.chunk(2, -1))
    q = settle(fused[..., 16:64].unflatten(-1, (3, 16)))
    return [
        isobit.activation(gate, up),
        isobit.activation(settle(fused[..., ::2]), settle(fused[..., 1::2]), "swiglu_oai"),
        isobit.rms_norm(q, weight),
        isobit.layer_norm(q, weight),
        *isobit.rms_norm(gate, None, residual=up),
        isobit.rope(q[1], positions, inv_freq),
    ]


def slice_inputs(device):
    positions = torch.arange(5, device=device)
    inv_freq, _ = isobit.rope_frequencies(16, device=device)
    return torch.randn(2, 5, 96, device=device), torch.randn(16, device=device), positions, inv_freq


def test_slices_give_the_bits_of_their_copies_and_are_not_copied(device):
    inputs = slice_inputs(device)
    wanted = sliced_steps(*inputs, torch.Tensor.contiguous)
    assert bits(sliced_steps(*inputs)) == bits(wanted)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        sliced_steps(*inputs)
    # Only the two with every other element.
    assert sum(event.name == "aten::clone" for event in profile.events()) == 2
    assert bits(isobit.activation(inputs[0], kind="swiglu_oai", interleaved=True)) == bits(
        wanted[1]
    )


def test_the_functions_compile_whole(device):
    inputs = slice_inputs(device)
    compiled = torch.compile(sliced_steps, fullgraph=True, backend="aot_eager")
    assert bits(compiled(*inputs)) == bits(sliced_steps(*inputs))


def test_small_steps_are_torchs(device):
    table = torch.randn(7, 40, device=device).bfloat16()
    ids = torch.tensor([[6, 0], [-1, 7]], device=device)
    rows = isobit.embedding(ids, table, 3.3, torch.float32)
    assert bits(rows[0]) == bits(table[ids[0]].float() * 3.3)
    assert rows[1].isnan().all()
    assert bits(isobit.embedding(ids[0, 0].int(), table)) == bits(table[6])
    assert bits(isobit.multiply(rows[0], 0.7)) == bits(rows[0] * 0.7)
    close(isobit.soft_cap(rows[0], 3), 3 * torch.tanh(rows[0].double() / 3), torch.float32)


LONG = {"original_max_position_embeddings": 8192}
YARN = {"factor": 32.0, "original_max_position_embeddings": 4096}


@pytest.mark.parametrize(
    ("width", "theta", "scaling", "options"),
    [
        (64, 1e4, "plain", {}),
        (96, 1e6, "linear", {"factor": 3.0}),
        (128, 5e5, "llama3", LONG | dict(factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0)),
        (128, 1e6, "yarn", YARN),
        (64, 1.5e5, "yarn", YARN | {"truncate": False}),
        (64, 1e4, "yarn", YARN | dict(beta_fast=16.0, mscale=1.0, mscale_all_dim=0.707)),
    ],
)
def test_frequencies_and_rotation_are_transformers(width, theta, scaling, options):
    from transformers import LlamaConfig
    from transformers.models.llama import modeling_llama

    kind = {"rope_type": "default" if scaling == "plain" else scaling, "rope_theta": theta}
    config = LlamaConfig(
        head_dim=width, max_position_embeddings=131072, rope_parameters=kind | options
    )
    theirs = modeling_llama.LlamaRotaryEmbedding(config)
    inv_freq, gain = isobit.rope_frequencies(width, theta, scaling, **options)
    # Torch's power is within one ulp, and ours is rounded correctly.
    torch.testing.assert_close(inv_freq, theirs.inv_freq, rtol=3e-7, atol=0)
    assert (inv_freq == theirs.inv_freq).float().mean() > 0.9
    assert gain == pytest.approx(theirs.attention_scaling, rel=1e-7)

    x, positions = torch.randn(1, 4, 2, width), torch.tensor([[0, 1, 4097, 131071]])
    wanted, _ = modeling_llama.apply_rotary_pos_emb(x, x, *theirs(x, positions), unsqueeze_dim=2)
    close(isobit.rope(x, positions, theirs.inv_freq, gain=gain), wanted.double(), torch.float32)


X = torch.ones(2, 6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: isobit.rms_norm(X, torch.ones(3)), r"weight has shape \[3\]; it must be \[6\]"),
        (lambda: isobit.rms_norm(X, None, residual=X[:1]), r"residual has shape \[1, 6\]"),
        (lambda: isobit.rms_norm(X, None, -1.0), "eps"),
        (lambda: isobit.layer_norm(X.double(), None), "is torch.float64"),
        (lambda: isobit.layer_norm(X, None, rounded="low"), "rounded is 'low'"),
        (lambda: isobit.activation(X, X.T), r"up has shape \[6, 2\]"),
        (lambda: isobit.activation(X, kind="tanh"), "kind is 'tanh'"),
        (lambda: isobit.activation(X[:, :5], interleaved=True), "rows have 5 elements"),
        (lambda: isobit.activation(X, X[:, :3], interleaved=True), "holds it already"),
        (lambda: isobit.add(X, X[0]), r"other has shape \[6\]"),
        (lambda: isobit.soft_cap(X, 0.0), "cap must be"),
        (lambda: isobit.embedding(X, X), "ids is torch.float32"),
        (lambda: isobit.rope(X[None], torch.tensor([0]), torch.ones(4)), "4 pairs"),
        (lambda: isobit.rope_frequencies(7), "must be even"),
        (lambda: isobit.rope_frequencies(8, 1e4, "linear"), "factor must be"),
        (lambda: isobit.rope_frequencies(8, 1e4, "yarn", factor=2), "original_max_position"),
        (lambda: isobit.rope_frequencies(8, 1e4, "dynamic"), "scaling is 'dynamic'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(isobit.InvalidArgument, match=message):
        call()
