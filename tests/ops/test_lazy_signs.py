"""Lazy conjugates and negatives, as operands, as destinations, and on their way out."""

import layouts
import numpy as np
import pytest
import tenon
import torch
from comparison import Comparison
from outcome import download, map_tensors, signature
from tenon._native import testing

# One or two for each way that a call can treat its tensors.
SCHEMAS = """
    add.Tensor add_.Tensor mul.out _foreach_mul.List sum.dim_IntList cumsum mm addmm_ sort
    cat cat.out copy_ clone _to_copy fill_.Scalar zero_ index_put_ scatter_add_ item zeros_like
    view reshape _unsafe_view contiguous to.dtype detach transpose_ transpose_copy.int resize_
    split.Tensor view_as_real view_as_complex view.dtype real imag mH conj _conj _neg_view
    resolve_conj resolve_neg is_conj is_neg
"""
Z = torch.tensor([[1 + 2j, -3j], [4, -5 + 6j]])


def both(tensor):
    return layouts.negated(tensor.conj_physical()).conj()


@pytest.mark.parametrize("name", SCHEMAS.split())
def test_operator(name, device):
    schema = signature(f"aten::{name}")
    samples = [one for one in testing.samples_of(schema.operator) if not one.must_fail]
    cases = [("complex64", layouts.conjugated), ("complex64", both), ("float32", layouts.negated)]
    for sample in samples[:2]:
        for dtype, layout in cases:
            arguments = map_tensors(layout, schema.from_sample(sample.arguments(dtype, "cpu")))
            comparison = Comparison(schema, arguments, device, dtype, sample.unpredictable)
            assert comparison.difference() is None, f"{sample.text}, {layout.__name__} {dtype}"


def call(name, *arguments, **named):
    return tenon.call(f"aten::{name}", *arguments, **named)


def test_writes_reach_the_base(device):
    base = call("_to_copy", tenon.from_dlpack(Z), device=device)
    expected = Z.clone()
    call("mul_.Scalar", call("select.int", call("mH", base), 0, 1), 1j)
    expected.mH[1].mul_(1j)
    call("add_.Scalar", call("imag", call("conj", base)), 10)
    expected.conj().imag.add_(10)
    call("copy_", base, call("conj", base))
    assert torch.equal(download(base), expected.conj())


def test_copies_between_devices(mock_device):
    there = call("_to_copy", call("conj", tenon.from_dlpack(Z)), device=mock_device)
    back = torch.zeros_like(Z)
    call("copy_", call("_neg_view", tenon.from_dlpack(back)), there)
    assert torch.equal(back, -Z.conj())


def test_printing():
    lazy = call("conj", tenon.from_dlpack(Z))
    assert repr(lazy) == repr(tenon.from_dlpack(Z.conj_physical()))
    assert repr(call("imag", lazy)) == repr(tenon.from_dlpack(-Z.imag))


@pytest.mark.parametrize(("view", "expected"), [("conj", Z.conj_physical()), ("_neg_view", -Z)])
def test_dlpack_lends_only_a_copy(view, expected):
    lazy = call(view, tenon.from_dlpack(Z))
    with pytest.raises(BufferError, match="resolve_conj"):
        np.from_dlpack(lazy)
    assert np.array_equal(np.from_dlpack(lazy, copy=True), expected)


def test_a_gradient_is_never_lazy():
    z = call("clone", tenon.from_dlpack(Z))
    z.requires_grad = True
    weights = call("clone", tenon.from_dlpack(Z))
    [gradient] = tenon.grad([call("conj", z)], [z], [weights])
    assert np.array_equal(np.from_dlpack(gradient), Z.conj_physical())
    call("real", call("sum", call("mul.Tensor", call("conj", z), weights))).backward()
    assert np.array_equal(np.from_dlpack(z.grad), Z)
