"""route, expert_sum, log_softmax and sample, against transformers' own steps."""

import pytest
import torch
import transformers
from torch import Tensor
from transformers.models.deepseek_v3 import modeling_deepseek_v3 as deepseek
from transformers.models.gpt_oss import modeling_gpt_oss as gpt_oss
from transformers.models.mixtral import modeling_mixtral as mixtral
from transformers.models.qwen3_moe import modeling_qwen3_moe as qwen

import isobit
from isobit.examples import bits


def spread(ids: Tensor, weights: Tensor) -> Tensor:
    return torch.zeros(len(ids), 32).scatter(1, ids.long().cpu(), weights.cpu())


SIZES = dict(hidden_size=16, num_experts_per_tok=4)
GROUPS = dict(n_routed_experts=32, n_group=4, topk_group=2, routed_scaling_factor=2.5)
ROUTERS = {
    "mixtral": (
        mixtral.MixtralTopKRouter,
        transformers.MixtralConfig(**SIZES, num_local_experts=32),
        dict(normalize=True),
    ),
    "qwen3_moe": (
        qwen.Qwen3MoeTopKRouter,
        transformers.Qwen3MoeConfig(**SIZES, num_experts=32, norm_topk_prob=False),
        {},
    ),
    "gpt_oss": (
        gpt_oss.GptOssTopKRouter,
        transformers.GptOssConfig(**SIZES, num_local_experts=32),
        dict(normalize=True),
    ),
    "deepseek_v3": (
        deepseek.DeepseekV3TopkRouter,
        transformers.DeepseekV3Config(**SIZES, **GROUPS),
        dict(score="sigmoid", normalize=True, scale=2.5, groups=4, top_groups=2),
    ),
}


@pytest.mark.parametrize("name", ROUTERS)
@torch.no_grad()
def test_route_is_each_models_router(name: str, device: str) -> None:
    kind, config, options = ROUTERS[name]
    router = kind(config)
    for tensor in router.state_dict().values():
        tensor.normal_(std=0.3)
    logits, weights, ids = router(torch.randn(50, 16))
    if name == "deepseek_v3":
        options = options | {"bias": router.e_score_correction_bias.to(device)}
    found = isobit.route(logits.to(device), 4, **options)
    torch.testing.assert_close(spread(*found), spread(ids, weights))


def test_a_layer_of_experts_gives_a_token_the_same_bits_in_any_batch(device: str) -> None:
    experts = torch.randn(8, 24, 128, device=device).bfloat16()
    weight = isobit.LinearWeight.dense(experts)
    x, logits = (
        torch.randn(2, 40, 128, device=device).bfloat16(),
        torch.randn(2, 40, 8, device=device),
    )

    def layer(x: Tensor, logits: Tensor) -> Tensor:
        ids, weights = isobit.route(logits, 2, normalize=True)
        return isobit.expert_sum(isobit.linear(x, weight, expert_ids=ids), weights, torch.float32)

    whole = layer(x, logits)
    assert bits(layer(x[1, 7:8], logits[1, 7:8])) == bits(whole[1, 7:8])
    values, ids = logits.topk(2)
    expected = torch.einsum(
        "btknh,bth,btk->btn", experts[ids].float(), x.float(), values.softmax(-1)
    )
    torch.testing.assert_close(whole, expected, atol=0.15, rtol=0)


def test_sample_keeps_the_tokens_that_transformers_keeps(device: str) -> None:
    logits, rows = torch.randn(1, 700), 400
    warped = logits
    for warper in (
        transformers.TemperatureLogitsWarper(0.7),
        transformers.TopKLogitsWarper(20),
        transformers.TopPLogitsWarper(0.8),
        transformers.MinPLogitsWarper(0.1),
    ):
        warped = warper(None, warped)
    options = dict(temperature=0.7, top_k=20, top_p=0.8, min_p=0.1)
    each = {name: torch.full((rows,), value, device=device) for name, value in options.items()}
    seeds = torch.arange(rows, device=device)
    each["top_k"] = each["top_k"].int()
    tokens, _ = isobit.sample(logits.to(device).expand(rows, -1), seeds, seeds.int(), **each)
    assert set(tokens.tolist()) == set(warped[0].isfinite().nonzero().flatten().tolist())


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 1), (2, 3, 5)])
def test_token_logprobs_has_the_shape_of_its_tokens(shape: tuple[int, ...], device: str) -> None:
    logits = torch.randn(2, 3, 900, device=device).half()
    tokens = torch.randint(900, shape, device=device)
    every = isobit.log_softmax(logits)
    torch.testing.assert_close(every, logits.double().log_softmax(-1).float())
    expected = every.gather(-1, tokens.view(2, 3, -1)).view(shape)
    assert bits(isobit.token_logprobs(logits, tokens)) == bits(expected)
    assert isobit.token_logprobs(logits, torch.full_like(tokens, -100)).isnan().all()
    with pytest.raises(isobit.InvalidArgument, match="tokens has"):
        isobit.token_logprobs(logits, tokens[:, 1:])
