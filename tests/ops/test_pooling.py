"""Pooling and sampling by a grid, at sizes and with indices that sample calls don't reach."""

import math

import pytest
import tenon
import torch
from twin import Twin

aten = torch.ops.aten


def images(*sizes, channels_last, dtype=torch.float32):
    x = torch.randn(sizes[0], *sizes[2:], sizes[1], dtype=dtype).movedim(-1, 1)
    return x if channels_last else x.contiguous()


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("sizes", [(13, 16), (5, 6, 9)])
def test_max_pooling_routes_to_any_index_in_the_plane(twin, mock_device, sizes, channels_last):
    """The host scatters, and other devices gather over windows first."""
    rank = len(sizes)
    x = images(2, 19, *sizes, channels_last=channels_last)
    window = ([3] * rank, [2] * rank, [1] * rank, [1] * (rank - 1) + [2], True)
    pooled, indices = getattr(aten, f"max_pool{rank}d_with_indices")(x, *window)
    anywhere = torch.randint_like(indices, -1, math.prod(sizes))
    indices = torch.where(pooled > 2, indices, anywhere)
    backward = getattr(aten, f"max_pool{rank}d_with_indices_backward").default
    for checker in (twin, Twin("mock")):
        checker.check(backward, pooled, x, *window, indices)


@pytest.mark.parametrize("index", [-2, 16])
def test_max_pooling_refuses_an_index_outside_the_plane(device, mock_device, index):
    for where in (device, "mock"):
        grad, x, indices = (
            tenon.call("aten::_to_copy", tenon.from_dlpack(operand), device=where)
            for operand in (torch.ones(1, 1, 1), torch.ones(1, 4, 4), torch.tensor([[[index]]]))
        )
        window = ([4, 4], [4, 4], [0, 0], [1, 1], False)
        with pytest.raises(IndexError, match="an index is outside its plane"):
            routed = tenon.call("aten::max_pool2d_with_indices_backward", grad, x, *window, indices)
            tenon.call("aten::_to_copy", routed, device="cpu")


@pytest.mark.parametrize(
    ("rank", "interpolation", "padding", "channels_last"),
    [(2, 0, 0, False), (2, 1, 1, True), (2, 2, 2, True), (3, 0, 2, False)],
)
def test_sampling_many_channels(twin, rank, interpolation, padding, channels_last):
    x = images(2, 19, *(3, 5, 6)[-rank:], channels_last=channels_last, dtype=torch.float64)
    grid = 2 * torch.randn(2, *(2, 7, 9)[-rank:], rank, dtype=torch.float64)
    options = (interpolation, padding, channels_last)
    sample = getattr(aten, f"grid_sampler_{rank}d").default
    twin.check(sample, x, grid, *options)
    grad = torch.randn_like(sample(x, grid, *options))
    backward = getattr(aten, f"grid_sampler_{rank}d_backward").default
    twin.check(backward, grad, x, grid, *options, [True, True])
