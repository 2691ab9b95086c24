"""Seeded programs of views and in-place writes, whose gradients must be PyTorch's."""

import random

import pytest
import tenon
import torch
from outcome import download, signature, uploaded

PROGRAMS, STEPS = 100, 14


def draw_call(rng, values):
    """A call's name and arguments, with places in `values` for tensors."""
    place = rng.randrange(len(values))
    x = values[place]
    alike = [[i] for i, other in enumerate(values) if other.shape == x.shape]
    other, axis = rng.choice(alike), rng.randrange(x.dim() or 1)
    choices = [
        ("mul.Tensor", other),
        ("sin",),
        ("clone",),
        ("detach",),
        ("unsqueeze", axis),
        ("view", (-1,)),
        ("expand", (2, *x.shape)),
        ("mul_.Tensor", other),
        ("add_.Tensor", other),
        ("copy_", other),
        ("sin_",),
        ("exp_",),
        ("mul_.Scalar", 0.5),
        ("zero_",),
        ("fill_.Scalar", 2),
    ]
    if x.dim():
        start = rng.randrange(x.shape[axis])
        choices += [
            ("select.int", axis, start),
            ("slice.Tensor", axis, start, None, rng.choice((1, 2))),
            ("transpose.int", 0, axis),
            ("unfold", axis, min(2, x.shape[axis]), 1),
            ("as_strided", (x.shape[axis],), (x.stride(axis),)),
        ]
    if x.dim() > 1:
        choices += [("diagonal",), ("transpose_", 0, 1)]
    if x.is_complex():
        choices += [("view_as_real",), ("_conj",), ("real",), ("imag",)] * 2
    name, *rest = rng.choice(choices)
    return f"aten::{name}", [[place], *rest]


def filled(arguments, values):
    return [values[x[0]] if isinstance(x, list) else x for x in arguments]


def is_safe(name, arguments, values):
    """Leaves out writes whose outcome PyTorch leaves open, and those that it tracks in part."""
    if not signature(name).marked:
        return True
    target, *others = (x for x in filled(arguments, values) if isinstance(x, torch.Tensor))
    storage = target.untyped_storage().data_ptr()
    places = torch.arange(target.untyped_storage().nbytes()).as_strided(
        target.shape, target.stride()
    )
    return places.unique().numel() == target.numel() and all(
        x.untyped_storage().data_ptr() != storage and x.dtype == target.dtype for x in others
    )


def run_program(seed, dtype, device):
    """Gives whether PyTorch could differentiate it."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    start = [torch.randn(3, 4, dtype=dtype) for _ in range(3)]
    ours = uploaded(start, device)
    theirs_leaves, our_leaves = start[:2], ours[:2]
    for leaf in theirs_leaves + our_leaves:
        leaf.requires_grad = True
    theirs = [x.clone() for x in start]
    ours = [tenon.call("aten::clone", x) for x in ours]
    for _ in range(STEPS):
        name, arguments = draw_call(rng, theirs)
        if not is_safe(name, arguments, theirs):
            continue
        try:
            result = signature(name).reference(*filled(arguments, theirs))
        except RuntimeError:
            continue
        our_result = tenon.call(name, *filled(arguments, ours))
        if not signature(name).marked:
            theirs.append(result)
            ours.append(our_result)

    kept = [i for i, x in enumerate(theirs) if x.requires_grad]
    assert [i for i, x in enumerate(ours) if x.requires_grad] == kept
    weights = [torch.randn(theirs[i].shape, dtype=theirs[i].dtype) for i in kept]
    try:
        expected = torch.autograd.grad(
            [theirs[i] for i in kept], theirs_leaves, weights, materialize_grads=True
        )
    except RuntimeError:  # A saved tensor was written.
        return False
    actual = tenon.grad(
        [ours[i] for i in kept], our_leaves, uploaded(weights, device), allow_unused=True
    )
    for gradient, right in zip(actual, expected, strict=True):
        if gradient is None:
            assert not right.any()
        else:
            torch.testing.assert_close(download(tenon.call("aten::clone", gradient)), right)
    return True


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=["real", "complex"])
def test_programs(dtype, device, request):
    count = PROGRAMS * (100 if request.config.getoption("--full") else 3)
    compared = 0
    for seed in range(count):
        try:
            compared += run_program(seed, dtype, device)
        except Exception as error:
            error.add_note(f"in the program with seed {seed}")
            raise
    assert compared > count / 2
