"""The general steps of a tensor graph, beside torch's own."""

import pytest
import torch

import isobit
from isobit.examples import bits


def test_a_copy_takes_any_view(device: str) -> None:
    whole = torch.randn(2, 3, 4, 16, device=device)
    for x in (
        whole.permute(2, 0, 3, 1),
        whole[1, :, ::2],
        whole[0, 0, :1].expand(5, 16),
        whole[:0],
    ):
        assert bits(isobit.copy(x, torch.float16)) == bits(x.half().contiguous())
    assert isobit.copy(whole[0, 0, 0, 0]) == whole[0, 0, 0, 0]


def test_rows_are_gathered_and_scattered(device: str) -> None:
    table, x = torch.randn(4, 9, 8, device=device).half(), torch.randn(4, 3, 8, device=device)
    ids = torch.tensor([[8, 0, 3], [1, 2, 7]], device=device)
    each = ids.repeat(2, 1)[..., None].expand(-1, -1, 8)
    assert bits(isobit.gather_rows(table, ids, x.dtype)) == bits(table.gather(1, each).float())
    wanted, turned = table.scatter(1, each, x.half()), table.mT.contiguous().mT
    isobit.scatter_rows(turned, ids, x)
    assert bits(turned.contiguous()) == bits(wanted)


@pytest.mark.parametrize("kind", ["add", "subtract", "multiply", "divide"])
def test_arithmetic_repeats_its_second_operand(device: str, kind: str) -> None:
    x, other = torch.randn(2, 6, 5), torch.randn(3, 1)
    found = isobit.arithmetic(x.to(device), other.to(device), kind)
    assert bits(found) == bits(getattr(torch, kind)(x, other.repeat(2, 1)))


def test_the_steps_of_a_router(device: str) -> None:
    x = torch.randn(2, 3, 60, device=device).bfloat16().float()
    torch.testing.assert_close(isobit.softmax(x, 0.5), (x * 0.5).softmax(-1))
    torch.testing.assert_close(isobit.sum_rows(x), x.sum(-1))
    assert bits(isobit.clamp(x, -0.5, float("inf"))) == bits(x.clamp(min=-0.5))
    assert bits(isobit.argsort(x, True)) == bits(x.argsort(descending=True, stable=True).int())


def test_shapes_that_do_not_fit_are_named() -> None:
    x = torch.zeros(2, 4)
    with pytest.raises(isobit.InvalidArgument, match="up to 4 dimensions"):
        isobit.copy(x[None, None, None])
    with pytest.raises(isobit.InvalidArgument, match="other_width is 3; it must divide width"):
        isobit.arithmetic(x, x[:, :3], "add")
    with pytest.raises(isobit.InvalidArgument, match="other has 0 elements"):
        isobit.arithmetic(x, x[:0], "add")
    with pytest.raises(isobit.InvalidArgument, match=r"x has shape \[2, 4\]; it must be \[1, 4\]"):
        isobit.scatter_rows(x.clone(), torch.tensor([1]), x)
