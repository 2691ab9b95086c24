"""Moves sparse tensors between PyTorch and Tenon part by part, and compares them."""

import tenon
import torch
from allowances import TOLERANCES
from outcome import download, map_leaves, spelling, uploaded
from sparse_operands import parts

PART_NAMES = {
    "sparse_coo": ("_indices", "_values"),
    "sparse_csr": ("crow_indices", "col_indices", "values"),
    "sparse_bsr": ("crow_indices", "col_indices", "values"),
    "sparse_csc": ("ccol_indices", "row_indices", "values"),
    "sparse_bsc": ("ccol_indices", "row_indices", "values"),
}


def call(name, *arguments, **named):
    return tenon.call(f"aten::{name}", *arguments, **named)


def to_tenon(value, device="cpu"):
    def upload(x):
        if not isinstance(x, torch.Tensor) or x.layout == torch.strided:
            return uploaded([x], device)[0]
        given = (*uploaded(list(parts(x)), device), list(x.shape))
        if x.layout == torch.sparse_coo:
            return call("_sparse_coo_tensor_unsafe", *given, is_coalesced=x.is_coalesced())
        return call("_sparse_compressed_tensor_unsafe", *given, layout=spelling(x.layout))

    return map_leaves(upload, value)


def to_pytorch(value):
    """PyTorch checks that each sparse tensor's indices are valid, and as sorted as it claims."""

    def fetch(x):
        if not isinstance(x, tenon.Tensor):
            return x
        if x.layout == "strided":
            return download(x)
        given = (*(download(call(name, x)).contiguous() for name in PART_NAMES[x.layout]), x.shape)
        if x.layout == "sparse_coo":
            flag = call("is_coalesced", x)
            return torch.sparse_coo_tensor(*given, is_coalesced=flag, check_invariants=True)
        layout = getattr(torch, x.layout)
        return torch.sparse_compressed_tensor(*given, layout=layout, check_invariants=True)

    return map_leaves(fetch, value)


def assert_close(actual, expected):
    rtol, atol = TOLERANCES.get(expected.dtype.to_real(), (0, 0))
    torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=True)


def with_sorted_rows(x):
    """PyTorch's products leave a row's columns in any order."""
    offsets, columns, values = parts(x)
    rows = torch.repeat_interleave(offsets.diff())
    order = (rows.long() * x.shape[1] + columns).argsort()
    return torch.sparse_csr_tensor(offsets, columns[order], values[order], x.shape)


def assert_same(actual, expected):
    """Part by part. Only where PyTorch's entries are in no set order are both coalesced first."""
    if isinstance(expected, list | tuple):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif not isinstance(expected, torch.Tensor):
        assert actual == spelling(expected)
    elif expected.layout == torch.strided:
        assert_close(actual, expected)
    else:
        assert (actual.layout, actual.shape) == (expected.layout, expected.shape)
        if expected.layout == torch.sparse_csr and expected.dim() == 2:
            expected = with_sorted_rows(expected)
        elif expected.layout == torch.sparse_coo and expected.is_coalesced():
            assert actual.is_coalesced() or actual._nnz() < 2, "it isn't coalesced"
        elif expected.layout == torch.sparse_coo and not torch.equal(
            actual._indices(), expected._indices()
        ):
            actual, expected = actual.coalesce(), expected.coalesce()
        for pair in zip(parts(actual), parts(expected), strict=True):
            assert_close(*pair)
