import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

import isobit


def ints(*values, device="cpu"):
    return torch.tensor(values, dtype=torch.int32, device=device)


def heads(tokens, device, width=32):
    """q, k and v as the slices of one product."""
    return torch.randn(tokens, 8, width).bfloat16().to(device).split([4, 2, 2], 1)


def test_it_is_near_torchs(device):
    q, k, v = heads(150, device)
    offsets = ints(0, 150, device=device)
    out = isobit.attention(q, offsets, k, v, offsets, dtype=torch.float32)
    by_head = (each.transpose(0, 1).double() for each in (q, k, v))
    exact = scaled_dot_product_attention(*by_head, is_causal=True, enable_gqa=True).transpose(0, 1)
    assert (out - exact).norm() / exact.norm() < 2.5e-3


def test_both_page_tables_give_the_bits_of_plain_keys(device):
    q, k, v = heads(40, device)
    v = v[..., :16]
    offsets = ints(0, 40, device=device)
    plain = isobit.attention(q, offsets, k, v, offsets)
    cache, steps = isobit.attention_cache(5, 16, 2, 32, 16, device)
    pages = ints(3, 0, 4, device=device)
    slots = (16 * pages[:, None] + torch.arange(16, device=device)).flatten()[:40]
    isobit.attention_append(k, v, cache, steps, slots)
    held = {"cache": cache, "cache_steps": steps, "value_width": 16}
    table = {"page_table": pages[None], "kv_lengths": offsets[1:]}
    listed = {"page_offsets": ints(0, 3, device=device), "page_indices": pages}
    listed["last_page_lengths"] = ints(8, device=device)
    for form in table, listed:
        assert torch.equal(isobit.attention(q, offsets, **held, **form), plain)
    with pytest.raises(isobit.InvalidArgument, match="cache has shape"):
        isobit.attention(q, offsets, cache=cache, cache_steps=steps, **table)


def test_strides_that_split_a_run_are_copied(device):
    q, k, v = (each[..., :32] for each in heads(3, device, 35))
    offsets = ints(0, 3, device=device)
    dense = isobit.attention(q.contiguous(), offsets, k.contiguous(), v.contiguous(), offsets)
    assert torch.equal(isobit.attention(q, offsets, k, v, offsets), dense)


@pytest.mark.parametrize("width", [64, 72, 128, 256])
def test_a_cache_is_at_most_5_percent_larger_than_bf16s(width):
    assert sum(each.nbytes for each in isobit.attention_cache(3, 1, 1, width)) <= 1.05 * 12 * width


def test_a_graph_follows_the_lengths_and_pages(gpu):
    q, k, v = heads(300, gpu)
    whole = ints(0, 300, device=gpu)
    expected = isobit.attention(q, whole, k, v, whole)
    cache, steps = isobit.attention_cache(300, 1, 2, 32, device=gpu)
    order = torch.randperm(300, device=gpu)
    token, offsets = torch.zeros(1, dtype=torch.int64, device=gpu), ints(0, 1, device=gpu)
    table = torch.full((1, 400), -1, dtype=torch.int32, device=gpu)

    def step():
        isobit.attention_append(k[token], v[token], cache, steps, order[token])
        pages = {"page_table": table, "kv_lengths": token.int() + 1}
        return isobit.attention(q[token], offsets, cache=cache, cache_steps=steps, **pages)

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = step()
    for position in range(300):
        token.fill_(position)
        table[0, position] = order[position]
        graph.replay()
        assert torch.equal(out[0], expected[position])
