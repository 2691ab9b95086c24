"""Operators whose samples can't be stretched, on valid operands past LAPACK's block sizes."""

import torch

aten = torch.ops.aten
SIZE = 150


def matrix():
    return torch.randn(SIZE, SIZE, dtype=torch.float64) / SIZE**0.5


def test_factorizations(twin):
    a, b = matrix(), matrix()
    definite = a @ a.T + torch.eye(SIZE)
    twin.check(aten.linalg_cholesky_ex.default, definite)
    twin.check(aten.linalg_ldl_factor_ex.default, definite, hermitian=True)
    twin.check(aten.linalg_inv_ex.default, definite)
    twin.check(aten.linalg_lu.default, a)
    twin.check(aten.linalg_polar.default, a + 3 * torch.eye(SIZE))
    factors = torch.linalg.lu_factor(definite)
    twin.check(aten.lu_solve.default, b, *factors)
    twin.check(aten.linalg_lu_solve.default, *factors, b, adjoint=True)
    reflectors = torch.geqrf(a)
    twin.check(aten.linalg_householder_product.default, *reflectors)
    twin.check(aten.ormqr.default, *reflectors, b, True, True)


def test_operands_that_go_together(twin):
    x = 1 + matrix()
    twin.check(aten.cumprod_backward.default, matrix(), x, 1, x.cumprod(1))
    coordinates = [x[i].abs().cumsum(0) for i in range(2)]
    twin.check(aten.gradient.tensorarrayint, x, spacing=coordinates)
    target = torch.stack([torch.randperm(SIZE) for _ in range(3)])
    target[:, 40] = -1
    _, is_target = aten.multilabel_margin_loss_forward(x[:3], target, 0)
    twin.check(aten.multilabel_margin_loss_backward.default, x[0, :3], x[:3], target, 0, is_target)
