"""More than 2^31 elements, as views of a few bytes wherever possible."""

import pytest
import tenon
import torch

ROWS, COLUMNS = 2**16 + 1, 2**15 + 1
COUNT = ROWS * COLUMNS


def call(name, *args, **kwargs):
    return tenon.call(f"aten::{name}", *args, **kwargs)


def values(tensor):
    return torch.from_dlpack(call("_to_copy", tensor, device="cpu")).tolist()


@pytest.fixture(scope="module")
def marked(device):
    """Two gigabytes of zeros, but for a 7 two places from the end."""
    x = call("zeros", [COUNT], dtype="uint8", device=device)
    call("fill_.Scalar", call("select.int", x, 0, -3), 7)
    return x


def test_a_sum_counts_every_element(device):
    ones = call("expand", call("ones", [COLUMNS], dtype="bool", device=device), [ROWS, COLUMNS])
    assert values(call("sum", ones)) == COUNT


def test_a_reduction_gives_a_far_index(marked):
    assert values(call("argmax", marked)) == COUNT - 3


def test_a_pointwise_write_reaches_the_end(marked):
    call("bitwise_xor_.Scalar", marked, 1)
    tail = values(call("slice.Tensor", marked, 0, -4))
    call("bitwise_xor_.Scalar", marked, 1)
    assert tail == [1, 6, 1, 1]


def test_strides_reach_the_end(marked):
    column = call("select.int", call("view", marked, [ROWS, COLUMNS]), 1, -3)
    assert values(call("nonzero", call("clone", column))) == [[ROWS - 1]]


def test_far_indices(marked, device):
    index = call("_to_copy", torch.tensor([COUNT - 3, 2**31, COUNT - 3 - 2**31]), device=device)
    assert values(call("index_select", marked, 0, index)) == [7, 0, 0]
    assert values(call("gather", marked, 0, index)) == [7, 0, 0]
    far = call("slice.Tensor", index, 0, 1, 2)
    call("index_fill_.int_Scalar", marked, 0, far, 9)
    around = values(call("slice.Tensor", marked, 0, 2**31 - 1, 2**31 + 2))
    call("index_fill_.int_Scalar", marked, 0, far, 0)
    assert around == [0, 9, 0]
