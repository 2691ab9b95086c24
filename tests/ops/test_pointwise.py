"""Pointwise operators at the ends of their ranges, which random samples don't reach."""

from math import inf, nan

import mpmath
import pytest
import tenon
import torch

aten = torch.ops.aten
each_width = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
each_half = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
FUNCTIONS = (
    *("sqrt", "rsqrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sigmoid"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh"),
    *("asin", "acos", "atan", "asinh", "acosh", "atanh"),
)


def computed(name, device, *tensors):
    operands = [tenon.call("aten::_to_copy", tenon.from_dlpack(x), device=device) for x in tensors]
    result = tenon.call(f"aten::{name}", *operands)
    return torch.from_dlpack(tenon.call("aten::_to_copy", result, device="cpu"))


@each_width
@pytest.mark.parametrize("name", FUNCTIONS)
def test_relative_error_at_every_magnitude(name, dtype, device):
    limits = torch.finfo(dtype)
    magnitudes = torch.cat(
        [
            torch.logspace(-37, 38, 151, dtype=dtype),
            1 + limits.eps * torch.tensor([-64, -1, 0, 1, 64], dtype=dtype),
            torch.tensor([0, 31.9, 32.1, 88, 709, inf, nan], dtype=dtype),
        ]
    )
    x = torch.cat([magnitudes, -magnitudes])
    expected = getattr(torch, name)(x.double()).to(dtype)
    torch.testing.assert_close(
        computed(name, device, x), expected, rtol=4 * limits.eps, atol=limits.tiny, equal_nan=True
    )


@each_width
@pytest.mark.parametrize("name", ["asin", "acos"])
def test_arcs_are_precise_across_their_domain(name, dtype, device):
    x = torch.linspace(-1, 1, 2001, dtype=dtype)
    expected = getattr(torch, name)(x.double()).to(dtype)
    tolerance = 4 * torch.finfo(dtype).eps
    torch.testing.assert_close(computed(name, device, x), expected, rtol=tolerance, atol=0)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_complex_functions_near_zero_far_out_and_on_their_cuts(name, device):
    magnitudes = torch.tensor([0, 1e-6, 0.3, 0.9, 2.5, 40])
    parts = torch.cat([magnitudes, -magnitudes])
    z = torch.complex(*torch.meshgrid(parts, parts, indexing="ij"))
    z = z[z != 0]
    expected = getattr(torch, name)(z.to(torch.complex128))
    error = (computed(name, device, z) - expected).abs() / expected.abs()
    assert error.max() < 4e-6, z[error.argmax()]


@each_width
def test_logarithms_of_whole_powers_are_whole(dtype, device):
    exponents = torch.arange(-149, 128, dtype=dtype)
    assert torch.equal(computed("log2", device, (2 ** exponents.double()).to(dtype)), exponents)
    tens = torch.tensor([10.0**n for n in range(-37, 39)], dtype=dtype)
    assert computed("log10", device, tens).tolist() == list(range(-37, 39))


@each_width
@pytest.mark.parametrize("name", ["igamma", "igammac"])
def test_incomplete_gamma_keeps_its_digits(name, dtype, device):
    shapes = [1e-9, 1e-3, 0.3, 1, 2.5, 9.9, 10, 37, 500, 20000]
    pairs = [(a, x) for a in shapes[:7] for x in (1e-12, 0.01, 0.99, 1, 3, 30)]
    pairs += [(a, a * ratio) for a in shapes[2:8] for ratio in (0.2, 0.49, 0.51, 1, 1.49, 1.51, 3)]
    pairs += [(a, a + z * a**0.5) for a in shapes[7:] for z in (-5, -1, 0, 0.1, 2, 6)]
    a, x = torch.tensor(pairs, dtype=dtype).T.contiguous()
    with mpmath.workdps(40):
        exact = [
            float(mpmath.gammainc(s, *((0, t) if name == "igamma" else (t, inf)), regularized=True))
            for s, t in zip(a.tolist(), x.tolist(), strict=True)
        ]
    exact, limits = torch.tensor(exact, dtype=torch.float64), torch.finfo(dtype)
    # A tail is the exponential of a rounded number, so its error grows with its logarithm.
    allowed = limits.eps * (24 - 2 * exact.log()) * exact + limits.tiny
    excess = (computed(name, device, a, x) - exact).abs() / allowed
    assert excess.max() <= 1, pairs[excess.argmax()]


@each_half
def test_numbers_beyond_half_precision(twin, dtype):
    x = torch.tensor([1e-3, -0.25, 0.1, 0.0, 600.0], dtype=dtype)
    with twin:
        x * 1e5, x / 1e5, x * torch.tensor(1e5), x / torch.tensor(1e-6), x // 1e5, x == 0.1
        x.masked_fill(x > 0, torch.finfo(dtype).min), x % 0.3
    twin.check(aten.masked_fill.Scalar, x, x > 0, -1e9)
    twin.check(aten.where.ScalarOther, x > 0, x, -1e9)
    twin.check(aten.clamp.default, x, -1e9, 1e9)
    twin.check(aten.add.Scalar, x, -1e9)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int8, torch.int32], ids=str)
@pytest.mark.parametrize("number", [True, -1, 300, -300, 2**40, 2.5], ids=str)
def test_numbers_beyond_short_integers(twin, dtype, number):
    x = torch.tensor([0, 1, 44, 127]).to(dtype)
    for name in ("add", "sub", "rsub", "mul", "div", "eq", "lt", "remainder", "bitwise_and"):
        twin.check(getattr(aten, name).Scalar, x, number)
    twin.check(aten.add.Tensor, x, x, alpha=number)
    twin.check(aten.pow.Tensor_Scalar, x, number)
    twin.check(aten.clamp_min.default, x, number)
    twin.check(aten.clamp_max.default, x, number)
    twin.check(aten.masked_fill.Scalar, x, x > 0, number)
    twin.check(aten.where.ScalarOther, x > 0, x, number)


def test_a_host_scalar_goes_with_device_tensors(mock_device):
    x = tenon.call("aten::arange", 4, device=mock_device)
    three = tenon.from_dlpack(torch.tensor(3))
    results = [
        tenon.call("aten::sub.Tensor", three, x),
        tenon.call("aten::masked_fill.Tensor", x, tenon.call("aten::lt.Tensor", x, three), three),
        tenon.call("aten::copy", x, three),
    ]
    assert {result.device for result in results} == {x.device}
    assert [
        torch.from_dlpack(tenon.call("aten::_to_copy", result, device="cpu")).tolist()
        for result in results
    ] == [[3, 2, 1, 0], [3] * 4, [3] * 4]
    with pytest.raises(RuntimeError, match="one device"):
        tenon.call("aten::add.Tensor", x, tenon.from_dlpack(torch.tensor([3])))


@pytest.mark.parametrize("sizes", [(), (2,)], ids=str)
@pytest.mark.parametrize("other_sizes", [None, (), (2,)], ids=str)
@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=str)
def test_bfloat16_beside_a_complex_operand(sizes, other_sizes, dtype):
    """Where PyTorch promotes to bcomplex32, which it can't add in, the result is complex64."""
    x = torch.full(sizes, 1.5, dtype=torch.bfloat16)
    other = 2j if other_sizes is None else torch.full(other_sizes, 2j, dtype=dtype)
    promoted = torch.result_type(x, other)
    own = other if other_sizes is None else tenon.from_dlpack(other)
    result = torch.from_dlpack(tenon.call("aten::add.Tensor", tenon.from_dlpack(x), own))
    assert result.dtype == (torch.complex64 if promoted == torch.bcomplex32 else promoted)
    assert (result == 1.5 + 2j).all()


@each_half
@pytest.mark.parametrize("name", ["neg", "abs"])
def test_sign_changes_of_every_half(name, dtype, device):
    x = torch.arange(-(2**15), 2**15).short().view(dtype).repeat(2)[5:]
    expected = getattr(torch, name)(x)
    torch.testing.assert_close(computed(name, device, x), expected, rtol=0, atol=0, equal_nan=True)
