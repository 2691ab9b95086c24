"""Samplers against their distribution functions, and what is derived from those."""

import math

import mpmath as mp
import pytest
import tenon
import torch
from outcome import call_tenon, download, uploaded
from test_random import COUNT, assert_frequency, assert_uniform

both_precisions = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)


@pytest.fixture(autouse=True)
def _tenon_seeded():
    tenon.manual_seed(7)


def filled(value, dtype=torch.float32):
    return torch.full([COUNT], value, dtype=dtype)


def assert_counts_follow(counts, cdf):
    """A count's share of the probability, spread evenly, is uniform."""
    counts = counts.double()
    assert torch.equal(counts, counts.round())
    spread = torch.rand(len(counts), generator=torch.Generator().manual_seed(1), dtype=counts.dtype)
    assert_uniform(torch.lerp(cdf(counts - 1), cdf(counts), spread))


@both_precisions
def test_continuous(dtype, device):
    x = filled(0, dtype)
    assert_uniform((-2.5 * call_tenon(device, "exponential_", x, 2.5)).exp())
    assert_uniform(((call_tenon(device, "cauchy_", x, 1.0, 3.0) - 1) / 3).atan() / math.pi + 0.5)
    logarithms = call_tenon(device, "log_normal_", x, 1.0, 0.5).log()
    assert_uniform(torch.special.ndtr((logarithms - 1) * 2))


@both_precisions
@pytest.mark.parametrize("shape", [0.1, 1, 3.5, 1e6])
def test_gamma(shape, dtype, device):
    x = call_tenon(device, "_standard_gamma", filled(shape, dtype))
    assert_uniform(torch.igamma(filled(shape, torch.float64), x.double()))


def test_dirichlet(device):
    x = call_tenon(device, "_sample_dirichlet", torch.tensor([1, 0.5, 2.5]).expand(COUNT, 3))
    assert_uniform((1 - x[:, 0]) ** 3)
    corners = call_tenon(device, "_sample_dirichlet", torch.full([COUNT, 2], 1e-5))
    assert_frequency(corners[:, 0] > 0.9, 0.5)


@both_precisions
@pytest.mark.parametrize("rate", [0.05, 9.9, 10, 300, 4e6])
def test_poisson(rate, dtype, device):
    counts = call_tenon(device, "poisson", filled(rate, dtype))
    rates = filled(rate, torch.float64)
    assert_counts_follow(counts, lambda k: torch.igammac(k + 1, rates))


@both_precisions
@pytest.mark.parametrize(("n", "p"), [(1, 0.3), (19, 0.5), (20, 0.5), (90, 0.8), (200000, 0.25)])
def test_binomial(n, p, dtype, device):
    counts = call_tenon(device, "binomial", filled(n, dtype), filled(p, dtype))
    law = torch.distributions.Binomial(n, torch.tensor(p, dtype=torch.float64))
    totals = torch.nn.functional.pad(law.log_prob(torch.arange(n + 1).double()).exp(), (1, 0))
    assert_counts_follow(counts, lambda k: totals.cumsum(0)[k.long() + 1])


@pytest.mark.parametrize("p", [0.3, 1e-9])
def test_geometric(p, device):
    counts = call_tenon(device, "geometric_", filled(0, torch.int64), p)
    assert_counts_follow(counts, lambda k: -(k * math.log1p(-p)).expm1())


def test_random_fills_the_dtypes_whole_numbers(device):
    for dtype, last in ((torch.bool, 1), (torch.int8, 127), (torch.bfloat16, 256)):
        values = call_tenon(device, "random_", filled(0, dtype)).long()
        assert values.unique().tolist() == list(range(last + 1))
    assert_uniform(call_tenon(device, "random_", filled(0, torch.int64)) / 2.0**63)
    wide = call_tenon(device, "random_.from", filled(0, torch.int64), -(2**63), None)
    assert_uniform(wide / 2.0**64 + 0.5)


def test_multinomial(device):
    weights = torch.tensor([0, 1, 0, 3, 4, 0]) * 8e37
    drawn = call_tenon(device, "multinomial", weights, COUNT, True)
    pairs = call_tenon(device, "multinomial", weights.expand(COUNT, 6), 2)
    for first in (drawn, pairs[:, 0]):
        assert first.unique().tolist() == [1, 3, 4]
        assert_frequency(first == 3, 3 / 8)
    assert (pairs[:, 0] != pairs[:, 1]).all()
    assert_frequency(pairs[pairs[:, 0] == 4, 1] == 3, 3 / 4)


def test_alpha_dropout_gives_pytorchs_two_values(device):
    x = torch.full([COUNT // 2, 2, 3], 2.0)
    for name in ("alpha_dropout", "feature_alpha_dropout"):
        ours = call_tenon(device, name, x, 0.25, True)
        torch.testing.assert_close(ours.unique(), torch.alpha_dropout(x, 0.25, True).unique())
        assert_frequency(ours[..., 0] < 0, 0.25)
        assert (ours == ours[..., :1]).all() == name.startswith("feature")


def test_fused_dropout_takes_the_chance_of_keeping(device):
    output, mask = call_tenon(device, "_fused_dropout", filled(3), 0.75)
    assert_frequency(mask, 0.75)
    assert torch.equal(output, mask * 4.0)


def test_rrelu(device):
    output, noise = call_tenon(
        device, "rrelu_with_noise_functional", filled(-2), filled(0), 0.25, 0.5, True
    )
    assert_uniform(noise * 4 - 1)
    assert torch.equal(output, noise * -2)


def assert_sensitivity(actual, cdf, log_density, shape):
    with mp.workdps(30):
        expected = -mp.diff(cdf, shape) / mp.exp(log_density)
    tolerance = 3e-4 if actual.dtype == torch.float32 else 1e-7
    assert actual.item() == pytest.approx(float(expected), rel=tolerance)


@both_precisions
def test_gradients_of_samples(dtype, device):
    """PyTorch's are fitted, to about three digits."""

    def call(name, *values):
        return call_tenon(device, name, *torch.tensor(values, dtype=dtype))

    for a, x in [(0.01, 1e-20), (0.01, 0.2), (0.1, 3), (1, 1), (5, 0.01), (5, 40), (900, 910)]:
        assert_sensitivity(
            call("_standard_gamma_grad", a, x),
            lambda a, x=x: mp.gammainc(a, 0, x, regularized=True),
            (a - 1) * mp.log(x) - x - mp.loggamma(a),
            a,
        )
    for a, b, x in [(0.02, 0.02, 0.3), (0.1, 5, 1e-9), (2, 0.1, 0.99), (3, 4, 0.5), (90, 60, 0.7)]:
        assert_sensitivity(
            call("_dirichlet_grad", x, a, a + b) * (1 - x),
            lambda a, b=b, x=x: mp.betainc(a, b, 0, x, regularized=True),
            (a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - mp.log(mp.beta(a, b)),
            a,
        )


def gradients_of(device, name, tensors, *rest):
    inputs = uploaded(tensors, device)
    for x in inputs:
        x.requires_grad = True
    result = tenon.call(f"aten::{name}", *inputs, *rest)
    return list(map(download, tenon.grad([tenon.call("aten::sum", result)], inputs)))


def test_a_gamma_samples_mean_grows_as_its_shape(device):
    (gradient,) = gradients_of(device, "_standard_gamma", [filled(2.5)])
    assert abs(gradient.mean() - 1) < 4 * gradient.std() / COUNT**0.5


@pytest.mark.parametrize(("kind", "count", "axis"), [("tensor", 1, []), ("channel", 3, [0])])
def test_learned_quantization_has_pytorchs_gradients(kind, count, axis, device):
    name, rest = f"_fake_quantize_learnable_per_{kind}_affine", [*axis, -2, 6, 0.5]
    tensors = [torch.linspace(-4, 4, 21).view(3, 7), torch.rand(count) + 0.1, torch.rand(count) * 3]
    ours = gradients_of(device, name, tensors, *rest)
    result = getattr(torch, name)(*(x.requires_grad_() for x in tensors), *rest)
    torch.testing.assert_close(ours, list(torch.autograd.grad(result.sum(), tensors)))


def test_every_sobol_dimension(twin):
    state = torch.zeros(21201, 30, dtype=torch.int64)
    twin.check(torch.ops.aten._sobol_engine_initialize_state_.default, state, 21201)
