"""Huge sizes that need little work or memory, or that are refused at once."""

import pytest
import torch
from tenon import ops


@pytest.mark.parametrize("dilation", [1, 2, 3])
def test_a_window_far_longer_than_its_axis(twin, dilation):
    x = torch.randn(2, 3, 5, generator=torch.Generator().manual_seed(0))
    size, padding = [201, 101], [100, 50]
    if dilation > 1:  # It fits only by overhanging, with a stride as long as its reach.
        stride, ceil_mode = [2000, 1000], True
    else:
        stride, ceil_mode = [1, 2], False
    pool = torch.ops.aten.max_pool2d_with_indices.default
    twin.check(pool, x, size, stride, padding, [dilation, dilation], ceil_mode)


def test_a_window_of_2_to_the_62():
    assert ops.avg_pool1d(ops.ones([1, 4]), [2**62], [], [0], True).tolist() == [[1.0]]


def test_many_empty_rows():
    assert list(ops.softmax(ops.empty([2**50, 0]), 1).shape) == [2**50, 0]


def test_too_many_parts():
    with pytest.raises(ValueError, match="over the limit of 16777216"):
        ops.unbind(ops.empty([2**32, 0]))
    with pytest.raises(ValueError, match="over the limit of 16777216"):
        ops.tensor_split(ops.empty([3]), 2**30)
