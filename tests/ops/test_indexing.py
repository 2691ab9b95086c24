"""Indexing that samples can't express: masks, Python's notation, and what a bad index leaves."""

import pytest
import tenon
import torch

aten = torch.ops.aten
ROWS = torch.tensor([True, False, True, True])


def call(name, *arguments, device):
    def upload(value):
        if isinstance(value, list):
            return [upload(item) for item in value]
        if isinstance(value, torch.Tensor):
            return tenon.call("aten::_to_copy", tenon.from_dlpack(value), device=device)
        return value

    result = tenon.call(f"aten::{name}", *map(upload, arguments))
    first = result[0] if isinstance(result, tuple) else result
    return torch.from_dlpack(tenon.call("aten::_to_copy", first, device="cpu"))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int16, torch.bool, torch.complex64])
def test_masks(twin, dtype):
    x = (torch.randn(4, 5, 6) * 3).round().to(dtype)
    plane = torch.rand(4, 5) > 0.5
    for indices in (
        [ROWS],
        [plane],
        [torch.zeros(4, 5, dtype=torch.bool)],
        [None, torch.rand(5, 6) > 0.5],
        [ROWS, None, torch.tensor([5, 0, -2])],
        [plane.t().contiguous().t(), torch.tensor(2)],
    ):
        values = aten.index(x, indices).flip(0)
        twin.check(aten.index.Tensor, x, indices)
        for accumulate in (False, True):
            twin.check(aten.index_put_.default, x, indices, values, accumulate)
            twin.check(aten.index_put.default, x, indices, x[0, 0, 1].clone(), accumulate)


@pytest.mark.parametrize("density", [0.005, 0.1, 0.9])
def test_sparse_and_dense_masks(twin, density):
    mask = torch.rand(37, 101, generator=torch.Generator().manual_seed(0)) < density
    with twin:
        mask.nonzero()
        torch.arange(37.0 * 101).view(37, 101).masked_select(mask)
        for size in (10, 300, 4000):
            mask.nonzero_static(size=size)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int16])
def test_membership_in_a_large_set(twin, dtype):
    elements = torch.arange(-400.0, 500).view(30, 30).t()
    elements[0, :3] = torch.tensor([float("nan"), float("inf"), -0.0])
    members = torch.arange(300).flip(0).mul(3).sub(450).to(dtype)
    if dtype.is_floating_point:
        members[7] = float("nan")
    with twin:
        torch.isin(elements, members)
        torch.isin(elements, members, invert=True)


def test_long_masks(twin):
    x = torch.randn(300, 401)
    twin.check(aten.nonzero.default, x.relu())
    twin.check(aten.masked_select.default, x.t(), x.t() > 1)
    twin.check(aten.masked_scatter.default, x, x < 0, x.flip(0))


def test_reshaping_any_layout(twin):
    x = torch.randn(2, 3, 4, 6)
    for view in (x[..., :4], x[:, ::2], x.permute(1, 0, 2, 3), x[:, :1].expand(2, 3, 4, 6), x.mT):
        for sizes in ([-1], [2, -1], [-1, 2], [4, -1, 1, 2], [*view.shape[:2], -1], [-1, 2, 2]):
            twin.check(aten.view.default, view, sizes)
            twin.check(aten.reshape.default, view, sizes)


def test_joining_large_tensors(twin):
    parts = [torch.randn(200, 100), torch.randn(3, 100), torch.randn(100, 170).t()]
    twin.check(aten.cat.default, parts)


@pytest.mark.parametrize("mode", [0, 1, 2])
def test_many_bags(twin, mode):
    offsets = torch.cat([torch.zeros(1), torch.randint(900, (70,)).sort().values]).long()
    arguments = (torch.randn(50, 33), torch.randint(50, (900,)), offsets, False, mode, False, None)
    for padding in (None, 7):
        twin.check(aten.embedding_bag.padding_idx, *arguments, False, padding)


@pytest.mark.parametrize("bad", [4, -5, 2**31, 2**32, 2**63 - 1, -(2**63)])
def test_an_index_out_of_range_is_an_index_error(device, bad):
    x, index = torch.ones(4), torch.tensor([0, bad])
    for name, *arguments in (
        ("embedding", x[:, None], index),
        ("embedding_bag", x[:, None], index, torch.tensor([0])),
        ("index_select", x, 0, index),
        ("gather", x, 0, index),
        ("take", x, index),
        ("index.Tensor", x, [index]),
        ("index_put", x, [index], x[:2]),
        ("index_add", x, 0, index, x[:2]),
        ("index_fill.int_Scalar", x, 0, index, 1),
        ("scatter.src", x, 0, index, x),
    ):
        with pytest.raises(IndexError, match="out of range"):
            call(name, *arguments, device=device)


def test_a_bad_index_writes_nothing_beside_the_tensor():
    memory = torch.zeros(6)
    middle, index = tenon.from_dlpack(memory[2:4]), tenon.from_dlpack(torch.tensor([-1, 2, 3]))
    with pytest.raises(IndexError):
        tenon.call("aten::scatter_.value", middle, 0, index, 1)
    assert memory.tolist() == [0] * 6


def test_a_source_that_overlaps_the_target_is_read_first():
    x = torch.arange(40.0)
    target = tenon.from_dlpack(x)
    tenon.call("aten::index_copy_", target, 0, tenon.from_dlpack(torch.arange(40).flip(0)), target)
    assert x.tolist() == list(range(39, -1, -1))


@pytest.mark.parametrize("offsets", [[0, 3, 2], [0, -1], [0, 2**62]])
def test_bad_offsets(device, offsets):
    arguments = (torch.ones(2, 3), torch.tensor([0, 1, 1]), torch.tensor(offsets))
    with pytest.raises(ValueError, match="offsets must ascend"):
        call("embedding_bag", *arguments, device=device)


@pytest.mark.parametrize("shape", [(512,), (37, 91), (3, 1, 50, 41), (2,) * 12])
@pytest.mark.parametrize("share", [0, 0.002, 0.5, 1])
def test_large_masks(twin, shape, share):
    """These are packed into words, and searched from hints."""
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    mask = torch.special.ndtr(x) <= share
    twin.check(aten.nonzero.default, (x * mask).transpose(0, -1))
    twin.check(aten.nonzero_static.default, mask, size=1000)
    twin.check(aten.masked_select.default, x, mask)
    twin.check(aten.masked_scatter_backward.default, x, mask, [x.numel()])
    twin.check(aten.repeat_interleave.Tensor, (x.abs() * 9 * mask).long().flatten())


def test_any_byte_but_zero_is_true(twin):
    codes = torch.arange(1000).remainder(7).mul(40).byte()
    twin.check(aten.masked_select.default, torch.arange(1000), codes.view(torch.bool))


def test_nonzero_at_the_highest_rank(device):
    places = call("nonzero", torch.ones([1] * 63 + [2]), device=device)
    assert places.tolist() == [[0] * 64, [0] * 63 + [1]]


@pytest.mark.parametrize("rows", [3, 5000])
def test_a_half_sum_into_a_table_rounds_once(rows, device):
    table = torch.arange(rows * 2.0).remainder(5).reshape(rows, 2).bfloat16()
    index = torch.tensor([2] + [1] * 20)
    source = torch.ones(21, 2).bfloat16()
    source[1] = 256  # Adding 1 to it in bfloat16 changes nothing.
    expected = table.float().index_add(0, index, source.float()).bfloat16()
    assert torch.equal(call("index_add", table, 0, index, source, device=device), expected)
