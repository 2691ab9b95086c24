"""What the samples of products and factorizations can't show."""

import contextlib
import math

import pytest
import tenon
import torch
from outcome import download, uploaded

aten = torch.ops.aten


@pytest.fixture
def call(device):
    """Calls Tenon with PyTorch's tensors, and gives the results as PyTorch's."""

    def run(name, *arguments, **named):
        results = tenon.call(f"aten::{name}", *uploaded(list(arguments), device), **named)
        return tuple(map(download, results)) if isinstance(results, tuple) else download(results)

    return run


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_matrices_large_enough_for_blocked_algorithms(twin, dtype):
    a, b = torch.randn(2, 70, 70, dtype=dtype) / 8, torch.randn(2, 70, 40, dtype=dtype)
    positive = a @ a.mH + torch.eye(70)
    with twin:
        torch.linalg.solve(positive, b), torch.linalg.cholesky(positive), torch.linalg.lu(b)
        torch.linalg.qr(b), torch.linalg.svd(b), torch.linalg.eigh(positive), torch.linalg.eig(a)
        torch.linalg.slogdet(a), torch.linalg.matrix_exp(4 * a), torch.linalg.lstsq(b, a)


@pytest.mark.parametrize("size", [1, 2, 5, 40])
@pytest.mark.parametrize("value", [math.nan, math.inf])
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128])
def test_a_value_that_is_not_finite_spreads_or_is_an_error(call, size, value, dtype):
    a = torch.randn(size, size, dtype=dtype) + size * torch.eye(size)
    a[-1, 0] = value
    for name in (
        "linalg_lu_factor_ex",
        "linalg_cholesky_ex",
        "linalg_ldl_factor_ex",
        "geqrf",
        "linalg_svdvals",
        "linalg_eigvalsh",
        "linalg_eig",
        "linalg_matrix_exp",
    ):
        with contextlib.suppress(ValueError):
            results = call(name, a)
            assert not (results[0] if isinstance(results, tuple) else results).isfinite().all(), (
                name
            )


@pytest.mark.parametrize("size", [3, 20])
def test_lu_of_subnormal_numbers(call, size):
    a = torch.randn(size, size)
    permutation, lower, upper = call("linalg_lu", a * 2.0**-130)
    product = (permutation @ lower).double() @ (upper.double() * 2.0**130)
    torch.testing.assert_close(product.float(), a, rtol=0, atol=1e-4)  # They have 19 bits or so.


@pytest.mark.parametrize("size", [3, 20])
def test_a_nan_in_the_matrix_reaches_the_whole_solution(call, size):
    a = torch.randn(size, size, size)
    a[range(size), range(size), 1] = math.nan
    assert call("linalg_solve_ex", a, torch.ones(size, 1))[0].isnan().all()


def test_a_failure_names_the_matrix(call):
    a = torch.eye(3).repeat(4, 1, 1)
    a[2, 1, 1] = 0
    with pytest.raises(ValueError, match=r"linalg_inv: .*singular \(info is 2 for matrix 2 of 4\)"):
        call("linalg_inv", a)
    assert call("linalg_cholesky_ex", a)[1].tolist() == [0, 0, 2, 0]


@pytest.mark.parametrize(
    "pivots", [[1, 2, -3], [-1, 2, 3], [0, 1, 2], [1, -9, -9], [2**32 + 1] * 3]
)
def test_ldl_solve_refuses_pivots_that_no_factorization_gives(call, pivots):
    with pytest.raises(ValueError, match="pivot"):
        call("linalg_ldl_solve", torch.eye(3), torch.tensor(pivots), torch.ones(3, 1))


def test_least_squares_gives_the_shortest_solution_at_any_rank(call):
    a = torch.randn(6, 2, dtype=torch.float64) @ torch.randn(2, 4, dtype=torch.float64)
    b = torch.randn(6, 3, dtype=torch.float64)
    solution, _, rank, _ = call("linalg_lstsq", a, b)
    assert rank == 2
    torch.testing.assert_close(solution, torch.linalg.pinv(a) @ b)


def test_a_singular_matrix_has_its_cofactors_as_the_gradient_of_det(device):
    (a,) = uploaded([torch.tensor([[1.0, 2.0], [3.0, 6.0]])], device)
    a.requires_grad = True
    (gradient,) = tenon.grad([tenon.call("aten::linalg_det", a)], [a])
    torch.testing.assert_close(download(gradient), torch.tensor([[6.0, -3.0], [-2.0, 1.0]]))


def hermitian(op, x):
    return op("add.Tensor", op("matmul", x, op("mH", x)), op("add.Tensor", x, op("mH", x)))


def without_phases(op, columns):
    return op("mul.Tensor", columns, op("conj", op("roll", columns, [1], [-2])))


def of_eigh(op, x):
    values, v = op("linalg_eigh", hermitian(op, x), "U")
    return values, without_phases(op, v)


def of_eig(op, x):
    values, v = op("linalg_eig", x)
    return [op("matmul", without_phases(op, v), op("unsqueeze", values, -1))]


def of_svd(op, x):
    u, s, vh = op("linalg_svd", x, False)
    return s, op("matmul", u, vh), without_phases(op, u), without_phases(op, op("mH", vh))


def of_cholesky(op, x):
    return [op("linalg_cholesky", op("matmul", x, op("mH", x)))]


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (of_eigh, (4, 4)),
        (of_eig, (4, 4)),
        (of_cholesky, (3, 5)),
        (of_svd, (5, 3)),
        (of_svd, (3, 4)),
    ],
)
def test_two_derivatives_of_what_no_free_choice_changes(device, function, shape, dtype):
    def derivatives(op, grad, place):
        (x,) = place([torch.randn(2, *shape, dtype=dtype, generator=torch.manual_seed(0))])
        x.requires_grad = True
        found, outputs = [], list(function(op, x))
        for _ in range(2):
            weights = [torch.randn(tuple(y.shape), dtype=torch.float64) for y in outputs]
            weights = [op("to.other", w, y) for w, y in zip(place(weights), outputs, strict=True)]
            outputs = grad(outputs, [x], weights, create_graph=True)
            found.append(op("clone", op("detach", outputs[0])))
        return found

    ours = derivatives(
        lambda name, *arguments: tenon.call(f"aten::{name}", *arguments),
        tenon.grad,
        lambda tensors: uploaded(tensors, device),
    )
    theirs = derivatives(
        lambda name, *arguments: getattr(aten, name.partition(".")[0])(*arguments),
        torch.autograd.grad,
        list,
    )
    torch.testing.assert_close([download(x) for x in ours], theirs)


@pytest.mark.parametrize("sizes", [(5, 4099, 7), (259, 643, 70)], ids=str)
@pytest.mark.parametrize("by_columns", [False, True])
def test_sums_of_bytes_are_exact(sizes, by_columns, call):
    """The first's sums are beyond float32's whole numbers."""
    m, k, n = sizes
    a, b = (torch.randint(-128, -100 if m < 9 else 128, s).char() for s in ((m, k), (k, n)))
    if by_columns:
        a, b = a.t().contiguous().t(), b.t().contiguous().t()
    assert torch.equal(call("_int_mm", a, b), (a.double() @ b.double()).int())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_solves_for_more_columns_than_a_panel(dtype, call):
    a, b = torch.randn(23, 23, dtype=dtype), torch.randn(23, 101, dtype=dtype)
    triangle = a / 8 + 2 * torch.eye(23)
    for upper in (False, True):
        x, _ = call("triangular_solve", b, triangle, upper)
        torch.testing.assert_close((triangle.triu() if upper else triangle.tril()) @ x, b)
    # Without a diagonal, some pivots come in pairs.
    symmetric = (a + a.T).fill_diagonal_(0)
    x = call("linalg_ldl_solve", *torch.linalg.ldl_factor(symmetric), b)
    assert (symmetric @ x - b).norm() < 23 * torch.finfo(dtype).eps * symmetric.norm() * x.norm()


@pytest.mark.parametrize("rows", [1, 6, 13])
def test_int8_weights(rows, call):
    arguments = (
        torch.randn(rows, 80),
        torch.randint(-128, 128, (19, 80)).char(),
        torch.rand(19) / 256,
    )
    torch.testing.assert_close(
        call("_weight_int8pack_mm", *arguments), aten._weight_int8pack_mm(*arguments)
    )


@pytest.mark.parametrize("rows", [1, 6, 49])
def test_int4_weights_of_several_blocks(rows, call):
    codes = torch.randint(16, (144, 64), dtype=torch.int32)
    x, scales = torch.randn(rows, 64), torch.randn(2, 144, 2) / 8
    packed = call("_convert_weight_to_int4pack_for_cpu", codes, 1)
    theirs = aten._convert_weight_to_int4pack_for_cpu(codes, 1)
    if torch.backends.cpu.get_cpu_capability() == "AVX512":
        assert torch.equal(packed, theirs)
    torch.testing.assert_close(
        call("_weight_int4pack_mm_for_cpu", x, packed, 32, scales),
        aten._weight_int4pack_mm_for_cpu(x, theirs, 32, scales),
    )
