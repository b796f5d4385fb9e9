"""A GPTQ layer's group size is used where the shapes show it, and asked for where they do not."""

import models
import pytest
import torch
from models import relative_error

import isobit
from isobit.examples import bits


def assert_both_are_right(tensors, weight, **options):
    assert bits(isobit.gptq_dequantize(*tensors, **options)) == bits(weight.half())
    x = torch.randn(3, weight.shape[1])
    y = isobit.lut_matmul(x, isobit.pack_gptq(*tensors, **options))
    assert relative_error(y, x.double() @ weight.double().T) < 1e-4


@pytest.mark.parametrize("format", ["v1", "awq"])
@pytest.mark.parametrize(
    ("k", "size"), [(896, 256), (896, 224), (192, 128), (640, 192), (576, 128), (1792, 1024)]
)
def test_it_is_not_guessed(k, size, format):
    tensors, weight = models.random_gptq(format, 4, torch.arange(k) // size, 16)
    for function in (isobit.gptq_dequantize, isobit.pack_gptq):
        with pytest.raises(isobit.InvalidArgument, match="group_size is needed"):
            function(*tensors, format=format)
    assert_both_are_right(tensors, weight, format=format, group_size=size)


@pytest.mark.parametrize(("k", "size"), [(896, 128), (512, 256), (960, 96), (896, 1024), (96, 96)])
def test_the_shapes_show_it(k, size):
    tensors, weight = models.random_gptq("v1", 4, torch.arange(k) // size, 16)
    assert_both_are_right(tensors, weight)
    assert_both_are_right(tensors, weight, group_size=size)


@pytest.mark.parametrize("order", [torch.arange, torch.randperm])
@pytest.mark.parametrize("size", [224, 256])
def test_g_idx_shows_it(order, size):
    g_idx = (order(896) // size).int()
    tensors, weight = models.random_gptq("v1", 4, g_idx, 16)
    assert_both_are_right([*tensors, g_idx], weight)
    with pytest.raises(isobit.InvalidArgument, match="g_idx"):
        isobit.pack_gptq(*tensors, g_idx, group_size=224 + 256 - size)
