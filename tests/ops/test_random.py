"""What random operators draw, and that only the seed and the position decide it."""

import itertools

import pytest
import tenon
import torch
from outcome import download

COUNT = 20000
FLOATS = ["float16", "bfloat16", "float32", "float64"]


@pytest.fixture(autouse=True)
def _tenon_seeded():
    tenon.manual_seed(7)


def call(name, *args, **kwargs):
    return download(tenon.call(f"aten::{name}", *args, **kwargs))


def assert_uniform(fractions):
    """Kolmogorov and Smirnov's test at the 0.1% level, and that neighbours are uncorrelated."""
    fractions = fractions.double()
    ranks = torch.arange(len(fractions)) / len(fractions)
    assert (fractions.sort().values - ranks).abs().max() < 1.95 / len(fractions) ** 0.5
    assert_uncorrelated(fractions[1:], fractions[:-1])


def assert_uncorrelated(a, b):
    assert torch.stack([a, b]).corrcoef()[0, 1].abs() < 4 / len(a) ** 0.5


def assert_frequency(events, p):
    assert abs(events.double().mean() - p) < 4 * (p * (1 - p) / events.numel()) ** 0.5


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniform_fills_its_range_but_never_reaches_the_end(dtype, device):
    x = tenon.call("aten::rand", [COUNT], dtype=dtype, device=device)
    assert_uniform(download(x))
    assert download(x).max() < 1
    shifted = call("uniform_", x, 100.0, 101.0)
    assert shifted.min() >= 100
    assert shifted.max() < 101


@pytest.mark.parametrize("dtype", FLOATS)
def test_normal(dtype, device):
    x = call("normal.float_float", -1.0, 3.0, [COUNT], dtype=dtype, device=device)
    assert_uniform(torch.special.ndtr((x.double() + 1) / 3))


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_the_parts_of_complex_samples_are_independent(dtype, device):
    normal = torch.view_as_real(call("randn", [COUNT], dtype=dtype, device=device))
    uniform = torch.view_as_real(call("rand", [COUNT], dtype=dtype, device=device))
    assert_uniform(torch.special.ndtr(normal.flatten() * 2**0.5))
    assert_uniform(uniform.flatten())


def test_integers_cover_their_range_evenly(device):
    small = call("randint.low", -3, 4, [COUNT], device=device)
    assert small.unique().tolist() == list(range(-3, 4))
    for value in range(-3, 4):
        assert_frequency(small == value, 1 / 7)
    wide = call("randint.low", -(2**63), 2**63 - 1, [COUNT], device=device)
    assert_uniform(wide.double() / 2.0**64 + 0.5)
    assert_frequency(wide & 1, 0.5)
    rounded = call("randint.low", 257, 1000, [COUNT], dtype="bfloat16", device=device)
    assert (rounded.min(), rounded.max()) == (258, 996)


def test_bernoulli(device):
    p = tenon.call("aten::full", [COUNT], 0.1, device=device)
    assert_frequency(call("bernoulli", p), 0.1)
    assert_frequency(call("bernoulli.p", p, 0.7), 0.7)


@pytest.mark.parametrize("name", ["rand", "randn"])
def test_values_that_share_a_draw_are_independent(name, device):
    first, second = call(name, [COUNT // 64, 2, 64], device=device).double().unbind(1)
    if name == "randn":
        first, second = torch.special.ndtr(first), torch.special.ndtr(second)
    assert_uniform(((first * 16).floor() + second).flatten() / 16)


def test_randperm_has_no_favourite_order(device):
    orders = [call("randperm", 3, device=device).tolist() for _ in range(1200)]
    for order in itertools.permutations(range(3)):
        assert_frequency(torch.tensor([tuple(x) == order for x in orders]), 1 / 6)


def test_randperm(device):
    order = call("randperm", COUNT, device=device)
    assert torch.equal(order.sort().values, torch.arange(COUNT))
    assert_uncorrelated(order.double(), torch.arange(COUNT).double())
    assert_uncorrelated(order[1:].double(), order[:-1].double())


def test_dropout_scales_what_it_keeps(device):
    x = tenon.call("aten::full", [100, 200, 3], 3.0, device=device)
    output, mask = map(download, tenon.call("aten::native_dropout", x, 0.25, True))
    assert_frequency(mask, 0.75)
    assert torch.equal(output, mask * 4.0)
    assert_frequency(call("dropout", x, 0.25, True) == 4, 0.75)
    channels = call("feature_dropout", x, 0.25, True)
    assert torch.equal(channels, (channels[..., :1] != 0).expand(-1, -1, 3) * 4.0)
    assert_frequency(channels[..., 0] == 0, 0.25)


@pytest.mark.parametrize(
    ("name", "arguments"), [("uniform_", ()), ("normal_", ()), ("bernoulli_.float", (0.5,))]
)
def test_a_seed_gives_the_same_values_with_any_strides_on_any_device(name, arguments, mock_device):
    def draw(strides, device):
        x = tenon.call("aten::empty_strided", [31, 37], strides, device=device)
        return call(name, x, *arguments)

    first, second = draw([37, 1], "cpu"), draw([37, 1], "cpu")
    assert not torch.equal(first, second)
    for strides, device in [([1, 31], "cpu"), ([80, 2], "cpu"), ([37, 1], mock_device)]:
        tenon.manual_seed(7)
        torch.testing.assert_close(draw(strides, device), first)
