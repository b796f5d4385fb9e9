"""The operators as docs/operators states them, in plain torch. Nothing here uses isobit."""

import struct

import torch
from torch import Tensor


def _floats(words: str) -> Tensor:
    return torch.tensor([struct.unpack(">f", bytes.fromhex(word))[0] for word in words.split()])


NF4 = _floats(
    "bf800000 bf3239b1 bf066b30 beca32a0 be91a24d be3d353f bdba7871 00000000 "
    "3da2faff 3e24cae3 3e7c04dd 3ead033a 3ee1a4b8 3f1007ab 3f3913b3 3f800000"
)
_FP4 = _floats("00000000 3baaaaab 3f2aaaab 3f800000 3eaaaaab 3f000000 3e2aaaab 3e800000")
TABLES = {"nf4": NF4, "fp4": torch.cat([_FP4, -_FP4])}
_E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
E2M1 = torch.cat([_E2M1, -_E2M1])
IQ4_NL = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113]


def random_bytes(*shape: int) -> Tensor:
    return torch.randint(256, shape, dtype=torch.uint8)


def nibbles(codes: Tensor, high_first: bool) -> Tensor:
    pair = [codes >> 4, codes & 15]
    return torch.stack(pair if high_first else pair[::-1], -1).flatten(-2).long()


def scaled(values: Tensor, scales: Tensor, block_size: int) -> Tensor:
    return values * scales.repeat_interleave(block_size, -1)[..., : values.shape[-1]]


def mxfp4(codes: Tensor, scales: Tensor) -> Tensor:
    values = E2M1[nibbles(codes, high_first=False)].reshape(*scales.shape[:-1], -1)
    return scaled(values, torch.exp2(scales.float() - 127), 32)


def random_ggml(kind: str, count: int) -> tuple[Tensor, Tensor]:
    """Blocks, and their values."""
    codes = random_bytes(count, 16)
    index = torch.cat([codes & 15, codes >> 4], 1).long()
    if kind == "mxfp4":
        head = random_bytes(count, 1) % 8 + 120
        values = (2 * E2M1 + 0)[index] * torch.exp2(head.float() - 128)
    else:
        scales = torch.randn(count, 1).half()
        table = torch.arange(16) - 8 if kind == "q4_0" else torch.tensor(IQ4_NL)
        head, values = scales.view(torch.uint8), table[index] * scales.float()
    return torch.cat([head, codes], 1), values.flatten()


def _words(fields: Tensor, bits: int) -> Tensor:
    """Each row as a stream of 32-bit words, least significant bit first."""
    stream = (fields[..., None] >> torch.arange(bits) & 1).flatten(-2)
    stream = torch.nn.functional.pad(stream, (0, -stream.shape[-1] % 32))
    return (stream.unflatten(-1, (-1, 32)) << torch.arange(32)).sum(-1).int()


def random_gptq(format: str, bits: int, g_idx: Tensor, n: int) -> tuple[list[Tensor], Tensor]:
    """qweight, qzeros and scales, and the [N, K] weight that they stand for."""
    groups = int(g_idx.max()) + 1
    q, zeros = torch.randint(2**bits, (len(g_idx), n)), torch.randint(1, 2**bits, (groups, n))
    scales = torch.randn(groups, n).half()
    weight = (scales.float()[g_idx] * (q - zeros[g_idx])).T
    if format == "awq":
        order = torch.arange(n).view(-1, 8)[:, [0, 2, 4, 6, 1, 3, 5, 7]].flatten()
        return [_words(q[:, order], 4), _words(zeros[:, order], 4), scales], weight
    stored = zeros if format == "v2" else zeros - 1
    return [_words(q.T, bits).T.contiguous(), _words(stored, bits), scales], weight


def mhc_mixes(residual: Tensor, fn: Tensor, rms_eps: float) -> Tensor:
    flat = residual.double().flatten(-2)
    return flat @ fn.double().T / (flat.square().mean(-1, keepdim=True) + rms_eps).sqrt()


def mhc_gates(
    mixes: Tensor, scale: Tensor, base: Tensor, n: int, eps: float, iters: int, post_mult: float
) -> tuple[Tensor, Tensor, Tensor]:
    parts = [n, n, n * n]
    logits = mixes * scale.repeat_interleave(torch.tensor(parts)) + base
    pre, post, comb = logits.split(parts, -1)
    comb = comb.unflatten(-1, (n, n)).softmax(-1) + eps
    for step in range(1, 2 * iters):
        comb = comb / (comb.sum(-2 if step % 2 else -1, keepdim=True) + eps)
    return pre.sigmoid() + eps, post_mult * post.sigmoid(), comb


def collapse(pre: Tensor, residual: Tensor, weight: Tensor | None = None, eps: float = 0) -> Tensor:
    x = (pre.double()[..., None] * residual).sum(-2)
    return x if weight is None else x / (x.square().mean(-1, keepdim=True) + eps).sqrt() * weight


def mhc_post(x: Tensor, residual: Tensor, post: Tensor, comb: Tensor) -> Tensor:
    return post.double()[..., None] * x[..., None, :] + comb.double().mT @ residual.double()


def wrapped(value: int, bits: int) -> int:
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def relative_error(found: Tensor, expected: Tensor) -> float:
    """Of the worst row."""
    assert found.shape == expected.shape
    error = found.cpu().double() - expected.cpu().double()
    return float((error.norm(dim=-1) / expected.cpu().double().norm(dim=-1)).max())
