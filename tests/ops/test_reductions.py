"""What sample calls can't show about reductions, scans and sorting."""

import pytest
import tenon
import torch
from outcome import download

aten = torch.ops.aten


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_long_half_precision_totals_do_not_stall(twin, dtype):
    x = torch.rand(3, 20_000).to(dtype)
    with twin:
        for rows, dim in ((x, 1), (x.t().contiguous(), 0)):
            rows.sum(dim), rows.mean(dim), rows.cumsum(dim), rows.var(dim)
            torch.linalg.vector_norm(rows, dim=dim), rows.softmax(dim)


def test_a_running_sum_keeps_small_terms(twin):
    x = torch.ones(5000)
    x[0] = 2**25
    with twin:
        x.cumsum(0)


@pytest.mark.parametrize("count", [7, 1000, 30_001])
def test_equal_values_have_no_spread(twin, count):
    x = (torch.rand(20, 1) * 1e6).repeat(1, count)
    with twin:
        assert torch.std_mean(x, 1)[0].count_nonzero() == 0


def test_integers_take_no_detour_through_floats(twin):
    x = torch.tensor([[2**60, 2**60 + 1, 3]])
    with twin:
        x.sum(), x.max(), x.argmax(), x.cumsum(1), x.cummax(1), x.sort(), x @ x.t()


def test_the_first_of_equal_extremes_is_chosen_in_a_long_row(twin):
    x = torch.randint(0, 50, (2, 100_000)).float()
    x[1, [70_000, 90_000]] = torch.nan
    with twin:
        x.argmax(1), x.argmin(1), x.max(1), x.t().argmax(), x[0].view(100, -1).t().argmin()


@pytest.mark.parametrize("function", [aten.max.default, aten.min.default])
def test_an_empty_tensor_has_no_extreme(twin, function):
    twin.check(function, torch.empty(0, 3))


def test_totals_are_computed_in_the_dtype_of_out(twin):
    x = torch.tensor([[0.75, 0.75, 100.5]])
    with twin:
        torch.sum(x, 1, out=torch.empty(1, dtype=torch.int32))
        torch.cumsum(x, 1, out=torch.empty(1, 3, dtype=torch.int32))
        x.int().cumsum_(1)


def test_slices_that_differ_only_late_are_told_apart(twin):
    x = torch.zeros(12, 300, dtype=torch.int8)
    x[:, [20, 290]] = torch.randint(-1, 2, (12, 2), dtype=torch.int8)
    twin.check(aten.unique_dim.default, x, 0)


def test_quantiles_of_a_long_row(twin):
    twin.check(aten.quantile.default, torch.randn(100_001), torch.rand(20))


@pytest.mark.parametrize("step", [1, 2**32])
def test_many_integers_keep_their_high_bits_in_unique(twin, step):
    twin.check(aten._unique2.default, torch.randint(-9, 9, (5000,)) * step, True, True, True)


@pytest.mark.parametrize("length", [1, 2, 3, 14, 15, 16, 100])
def test_searches_that_share_their_first_halvings(twin, length):
    sequence = torch.randint(0, 40, (2, length)).sort().values.float()
    sequence[1, -1] = torch.nan
    values = torch.arange(-1.0, 41).expand(2, -1).contiguous()
    for right in (False, True):
        twin.check(aten.searchsorted.Tensor, sequence, values, right=right)


def test_order_statistics_of_long_rows(twin):
    x = torch.randperm(18000).view(9000, 2).float()
    twin.check(aten.kthvalue.default, x, 4000, 0)
    x[77, 0] = torch.nan
    twin.check(aten.median.dim, x, 0)
    twin.check(aten.nanmedian.dim, x, 0)


def test_unique_values_pass_their_gradient_to_the_first_of_each(device):
    x = tenon.call("aten::_to_copy", tenon.from_dlpack(torch.tensor([2.0, 1, 2, 1])), device=device)
    x.requires_grad = True
    values, _ = tenon.call("aten::_unique", x)
    (gradient,) = tenon.grad([tenon.call("aten::sum", values)], [x])
    assert download(gradient).tolist() == [1, 1, 0, 0]
