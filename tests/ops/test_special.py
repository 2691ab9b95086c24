"""Special functions against mpmath, since PyTorch's are rough in places, and exact operators on
a float's bits against PyTorch."""

import math

import mpmath as mp
import pytest
import torch
from outcome import call_tenon

both_precisions = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)


def line(low, high, count=23):
    return torch.linspace(low, high, count, dtype=torch.float64).tolist()


def powers(low, high):
    return [10**x for x in line(low, high, 13)]


def erfcinv(y):
    return mp.findroot(lambda x: mp.log(mp.erfc(x) / y), mp.sqrt(-mp.log(y)))


AROUND_ZERO = line(-11, 12) + powers(-20, 1.9)
POSITIVE = line(0.1, 12) + powers(-20, 1.9)
# A name, its definition, where to try it, and the size below which the error is absolute, for the
# functions that cross 0.
FUNCTIONS = [
    ("special_bessel_j0", lambda x: mp.besselj(0, x), [*AROUND_ZERO, 1e6], 1),
    ("special_bessel_j1", lambda x: mp.besselj(1, x), [*AROUND_ZERO, 1e6], 1),
    ("special_bessel_y0", lambda x: mp.bessely(0, x), [*POSITIVE, 1e6], 1),
    ("special_bessel_y1", lambda x: mp.bessely(1, x), [*POSITIVE, 1e6], 1),
    ("special_airy_ai", mp.airyai, line(-9, 1), 1),
    ("special_airy_ai", mp.airyai, line(0, 7), 0),
    ("i0", lambda x: mp.besseli(0, x), AROUND_ZERO, 0),
    ("special_i1", lambda x: mp.besseli(1, x), AROUND_ZERO, 0),
    ("special_i0e", lambda x: mp.besseli(0, x) * mp.exp(-x), powers(0, 9), 0),
    ("special_modified_bessel_k0", lambda x: mp.besselk(0, x), POSITIVE[::2], 0),
    ("special_scaled_modified_bessel_k1", lambda x: mp.besselk(1, x) * mp.exp(x), POSITIVE[::2], 0),
    ("special_erfcx", lambda x: mp.erfc(x) * mp.exp(x * x), line(-9, 9) + powers(-9, 6), 0),
    ("special_log_ndtr", lambda x: mp.log(mp.ncdf(x)), [*line(-40, 4), -1e6], 0),
    ("erfinv", mp.erfinv, [*line(-0.99, 0.999), 1e-20, 0.9999999], 0),
    ("special_ndtri", lambda p: -mp.sqrt(2) * erfcinv(2 * p), powers(-37, -0.5), 0),
    ("digamma", mp.digamma, line(-5.3, 12) + powers(-20, 30), 1),
    ("exp2", lambda x: 2**x, line(-120, 127.5), 0),
]


def assert_precise(actual, definition, x, floor=0):
    with mp.workdps(30):
        expected = [float(definition(mp.mpf(value))) for value in x.tolist()]
    expected = torch.tensor(expected, dtype=torch.float64)
    error = (actual - expected).abs() / expected.abs().clamp(min=floor) / torch.finfo(x.dtype).eps
    assert error.max() <= 24, f"{error.max():.0f} ulp at {x[error.argmax()]}"


@both_precisions
@pytest.mark.parametrize("case", FUNCTIONS, ids=[case[0] for case in FUNCTIONS])
def test_precision(case, dtype, device):
    name, definition, points, floor = case
    x = torch.tensor(points, dtype=dtype)
    assert_precise(call_tenon(device, name, x), definition, x, floor)


@both_precisions
@pytest.mark.parametrize("n", [1, 2, 7])
def test_polygamma(n, dtype, device):
    x = torch.tensor(line(-5.3, 12) + powers(-3, 4), dtype=dtype)
    assert_precise(call_tenon(device, "polygamma", n, x), lambda x: mp.psi(n, x), x)
    assert call_tenon(device, "polygamma", n, torch.tensor([0, -3], dtype=dtype)).isinf().all()


def test_polygamma_whose_factorial_overflows(device):
    actual = call_tenon(device, "polygamma", 50, torch.tensor([20.0]))
    assert actual.item() == pytest.approx(float(mp.psi(50, 20)), rel=1e-5)


@both_precisions
def test_zeta(dtype, device):
    s = torch.tensor([1.001, *line(1.5, 40)], dtype=dtype)
    for q in (0.25, 1, 5.5):
        actual = call_tenon(device, "special_zeta.other_scalar", s, q)
        assert_precise(actual, lambda s, q=q: mp.zeta(s, q), s)


def test_far_arguments_take_no_longer(device):
    far = torch.tensor([-1e12 - 0.5], dtype=torch.float64)
    assert call_tenon(device, "special_zeta.self_scalar", 2, far) == pytest.approx(math.pi**2)
    ends = torch.tensor([1, -1, 0], dtype=torch.float64)
    values = call_tenon(device, "special_chebyshev_polynomial_u.n_scalar", ends, 2**50)
    assert values.tolist() == [2**50 + 1, 2**50 + 1, 1]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_neighbours_and_exponents_are_exact(dtype, device):
    info = torch.finfo(dtype)
    edges = [0, info.tiny * info.eps, info.tiny / 2, info.tiny, 1, 1.5, info.max, math.inf]
    x = torch.tensor(edges + [-float(edge) for edge in edges], dtype=dtype)
    actual, expected = call_tenon(device, "nextafter", x[:, None], x), x[:, None].nextafter(x)
    assert torch.equal(actual.view(torch.uint8), expected.view(torch.uint8))
    mantissa, exponent = call_tenon(device, "frexp.Tensor", x)
    assert torch.equal(mantissa, x.frexp().mantissa)
    assert torch.equal(call_tenon(device, "ldexp.Tensor", mantissa, exponent), x)


def test_exp2_is_exact_for_whole_numbers(device):
    n = torch.arange(-1080, 1030)
    for dtype in (torch.float32, torch.float64):
        expected = torch.ldexp(torch.ones(len(n), dtype=dtype), n)
        assert torch.equal(call_tenon(device, "exp2", n.to(dtype)), expected)


@both_precisions
@pytest.mark.parametrize(
    "name", ["special_bessel_y1", "special_airy_ai", "special_ndtri", "digamma", "erfc", "selu"]
)
def test_a_value_does_not_depend_on_its_neighbours(name, dtype, device):
    """Compiled code skips the arm of a selection that none of a few neighbours takes."""
    x = torch.linspace(-10, 10, 70_001, dtype=dtype)
    order = torch.arange(len(x)) * 7919 % len(x)
    in_order, mixed = call_tenon(device, name, x), call_tenon(device, name, x[order])
    torch.testing.assert_close(mixed, in_order[order], rtol=0, atol=0, equal_nan=True)
