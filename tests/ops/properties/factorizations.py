"""Eigenvectors and singular vectors have no fixed sign or phase, nor a fixed basis where values
repeat. A general matrix's eigenvalues have no fixed order."""

import torch

from properties import defining_property


def assert_near(actual, expected, scale=None):
    """Within the backward error of a stable algorithm, which grows with the size and the norm."""
    if expected.numel() == 0:
        return
    scale = (expected if scale is None else scale).abs().max().item()
    allowed = 16 * max(expected.shape[-2:]) * torch.finfo(expected.dtype).eps * scale
    torch.testing.assert_close(actual, expected.expand_as(actual), rtol=0, atol=allowed)


def adjoint(a):
    """Not lazy, since PyTorch ignores that inside a dispatch mode."""
    return a.mT.conj_physical()


def assert_orthonormal(columns):
    assert_near(adjoint(columns) @ columns, torch.eye(columns.shape[-1], dtype=columns.dtype))


def matrix_of(answer):
    return next(iter(answer.arguments.values()))


@defining_property("_linalg_svd", "linalg_svd", "svd", free=[0, 2])
def the_factors_are_unitary_and_give_the_matrix(answer):
    u, s, vh = answer.results
    vh = adjoint(vh) if "some" in answer.arguments else vh
    assert_orthonormal(u)
    assert_orthonormal(adjoint(vh))
    k = s.shape[-1]
    assert_near(u[..., :k] * s.unsqueeze(-2) @ vh[..., :k, :], matrix_of(answer))


@defining_property("_linalg_eigh", "linalg_eigh", free=[1])
def the_vectors_are_unitary_and_give_the_triangle(answer):
    (values, v), a = answer.results, matrix_of(answer)
    lower = adjoint(a) if answer.arguments["UPLO"].upper() == "U" else a
    diagonal = lower.diagonal(0, -2, -1).real.diag_embed()
    assert_orthonormal(v)
    assert_near(
        v * values.unsqueeze(-2) @ adjoint(v), lower.tril(-1) + adjoint(lower.tril(-1)) + diagonal
    )


@defining_property("_linalg_eigvals", "linalg_eigvals", free=[0])
def the_eigenvalues_are_pytorchs_in_some_order(answer):
    ours, theirs = answer.results[0], answer.expected[0]
    distances = (ours.unsqueeze(-1) - theirs.unsqueeze(-2)).abs()
    for nearest in (distances.amin(-1), distances.amin(-2)):
        assert_near(nearest, torch.zeros_like(nearest), scale=theirs)


@defining_property("linalg_eig", free=[0, 1])
def each_vector_has_length_one_and_its_eigenvalue(answer):
    the_eigenvalues_are_pytorchs_in_some_order(answer)
    (values, v), a = answer.results, matrix_of(answer)
    lengths = torch.linalg.vector_norm(v, dim=-2)
    assert_near(lengths, torch.ones_like(lengths))
    assert_near(a.to(v.dtype) @ v, v * values.unsqueeze(-2), scale=a)


@defining_property("_linalg_solve_ex", free=[0, 1, 2])
def the_factors_give_the_matrix_and_the_residual_is_small(answer):
    """A near tie may choose either pivot, and rounding grows with the condition number."""
    (x, lu, pivots, _), a, b = answer.results, answer.arguments["A"], answer.arguments["B"]
    permutation, lower, upper = torch.lu_unpack(lu, pivots)
    assert_near(permutation @ lower @ upper, a)
    if b.dim() == 1 or b.shape == a.shape[:-1]:
        x, b = x.unsqueeze(-1), b.unsqueeze(-1)
    product = a @ x if answer.arguments["left"] else x @ a
    assert_near(product, b, scale=a.abs().max() * x)


@defining_property("linalg_tensorsolve", free=[0])
def the_residual_is_small(answer):
    """Rounding grows with the condition number."""
    x, (a, b, dims, *_) = answer.results[0], answer.arguments.values()
    a = a.movedim(dims, list(range(-len(dims), 0))) if dims else a
    assert_near(torch.tensordot(a, x, x.dim()), b, scale=a.abs().max() * x)
