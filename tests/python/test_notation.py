"""The same expressions, on Tenon's tensors and on PyTorch's."""

import numpy as np
import pytest
import tenon
import torch

ARRAYS = {
    "x": np.arange(24, dtype=np.float32).reshape(2, 3, 4) / 4 - 2.125,
    "m": np.array([[4, -1], [2, 3]], np.float32),
    "v": np.array([0.5, 2, -3, 4], np.float32),
    "i": np.array([1, 0, -1, 1]),
    "n": np.array([7, -5, 12, 3], np.int32),
    "mask": np.array([[True, False, True], [False, False, True]]),
    "z": np.array([1 + 2j, -3j], np.complex64),
    "one": np.array(1),
}
DTYPES = ["float64", "int32", "bool", "float16"]

ARITHMETIC = [
    form.format(sign)
    for signs, forms in [
        ("+ - * / // % **", ["v.abs() {} v", "v {} 2", "2.5 {} v", "n {} 3", "n.abs() {} 1.5"]),
        ("& | ^ << >>", ["n {} i.abs()", "n {} 2", "5 {} i.abs()"]),
        ("< <= == != > >=", ["x {} v", "n {} 3", "2 {} v"]),
    ]
    for sign in signs.split()
    for form in forms
]
EXPRESSIONS = """
-v; +v; abs(z); ~mask; m @ m; v * 1j; n + True; mask & True; 2 - one; v * np.float64(2)
v == None; v != "text"; 4 in v; 5 in v; len(x); list(m); list(reversed(m)); {v: 1}[v]
bool(v[0]); int(v[2]); float(one); complex(z[0]); [5, 6][one]; f"{v[0]:.2f}"; one.item()
x.tolist(); mask.tolist(); z.tolist(); n.tolist(); one.tolist(); x[:0].tolist(); m.T.tolist()
x.size(); x.size(-1); x.stride(); x.stride(0); x.ndim; x.dim(); x.numel(); z.element_size()
m.T; x.mT; z.real; z.imag; v.long(); n.float(); v.half(); v.bool(); v.cpu(); v.is_leaf
x[1]; x[-1, 2]; x[:, 1:]; x[..., ::2]; x[None, ..., None]; x[()]; x[...]; x[:]; x[5:]; x[-9:9]
x[i]; x[:, i, i]; x[i, :, i]; x[0, :, i]; x[one, :, i]; x[mask]; x[mask, 1]; x[x > 0]
x[[1, 0]]; x[:, [0, 2], [1, 3]]; x[[True, False]]; x[[]]; x[True]; x[False]; x[np.int64(1)]
x[np.array([1, 1])]; x[one:]; x[range(2)]; one[None]; x[:, [[0], [1]]]
x.view(6, 4); x.view(-1); x.view((4, 6)); x.view(int32); x.permute(2, 0, 1); v.repeat(2, 1)
x.sum(); x.sum(1); x.sum((0, 2), keepdim=True); x.sum(axis=0, keepdims=True); x.mean(-1)
x.std(); x.std(1); x.var(False); x.var(1, correction=0); x.norm(); x.norm(dim=1); x.argmax(1)
x.max(); x.max(1); x.max(1).indices; x.max(v); v.sort(descending=True).values; v.topk(2)
x.split(1); x.split([1, 3], -1); x.unbind(); x[:1].squeeze(); x[:1].squeeze(0); x.flatten(1)
v.clamp(0); v.clamp(max=one); v.clamp(min=-1, max=1.5); v.where(v > 0, -v); v.roll(1); v.flip(0)
v.to(float64); v.to("cpu"); v.to("cpu", float16); v.to(n); v.to(dtype=int32); v.new_ones(2, 3)
v.add(v, alpha=2); v.add(2, alpha=3); n.div(2, rounding_mode="floor"); x.narrow(1, one, 2)
v.contiguous() is v; v.add_(1) is v; v.fill_(one); v.masked_fill(v > 1, 9); x.select(one, 0)
ops.add(v, 1); ops.add(input=v, other=v); ops.pow(2, v); ops.where(v > 0, v, 0.0); ops.max(v, v)
ops.zeros(2, 3); ops.ones([2], dtype=int32); ops.arange(1, 7, 2); ops.full((2,), 1.5); ops.eye(2)
ops.cat([v, v]); ops.stack((v, v), dim=1); ops.einsum("ij,jk", [m, m]); ops.softmax(x, 1)
ops.add(v, v, out=x[0, 0]); ops.max(m, 1, out=(v[:2], i[:2])); ops.neg(v, out=None)
ops.ones(2, requires_grad=True).requires_grad; ops.cat([v] * 300); ops.where(mask)
tensor(2); tensor(True); tensor([1, 2.5]); tensor([[1], [2]]); tensor([1j]); tensor([])
tensor(range(3)); tensor((1, 0), dtype=bool_); tensor([1.9], dtype=int32); tensor([one, one])
tensor(np.arange(3, dtype=np.int8)); tensor(np.float64(2)); tensor([np.float64(2), 1])
tensor([[]]); tensor([2**53 + 1])
"""
STATEMENTS = """
v += 2; v -= v; v *= n; v /= 2; v //= 2; v %= 3; v **= 2; n &= 6; n |= n; n ^= 1; n <<= 1; n >>= 1
x[0] = 1; x[:, 1] = v; x[0, 0] = n; x[1, 1] = v[None, None]; x[...] = one; x[0] += 1; n[0] = 2.7
x[mask] = 0; x[mask] = v; x[x > 0] *= 2; v[[3, 1]] = v[:2] * 2; x[1, :, i[:2]] = 5; x[True] = 3
x[False] = 3; one[()] = 5; v[i[:1]] = v[None, 3:] * 1; m @= m
"""
MISTAKES = """
x[2]; x[0, 0, 0, 0]; x[::-1]; x[1.5]; x[v]; x["a"]; x[[9]]; x[mask.T]; len(one); list(one); bool(v)
v.item(); [1][v[0]]; v + "a"; v + None; v + [1]; v + m; v.sum("a"); v.add(); v.view(2.0, 2)
n.__itruediv__(2); v.__delitem__(0); v.__setitem__(0, "a"); v.__setitem__(slice(2), v); pow(n, 2, 3)
tensor([[1], [2, 3]]); tensor([1, [2]]); tensor([[1], 2]); tensor(["a"]); tensor(None)
ops.no_such; ops.zeros(2, dtype="flaot32"); ops.add(v, v, self=v); ops.max(m, 1, out=v)
"""


def cases(text):
    return [case.strip() for line in text.strip().splitlines() for case in line.split(";")]


def names_for(library):
    is_tenon = library is tenon
    dtypes = {name: name if is_tenon else getattr(torch, name) for name in DTYPES}
    dtypes["bool_"] = dtypes.pop("bool")
    tensors = {name: library.from_dlpack(array.copy()) for name, array in ARRAYS.items()}
    ops = tenon.ops if is_tenon else torch
    return tensors | dtypes | {"np": np, "ops": ops, "tensor": library.tensor}


def assert_same(actual, expected):
    if isinstance(expected, torch.Tensor):
        assert isinstance(actual, tenon.Tensor)
        torch.testing.assert_close(torch.from_dlpack(actual), expected)
    elif isinstance(expected, tuple | list):
        assert isinstance(actual, list if isinstance(expected, list) else tuple)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    else:
        assert actual == expected and type(actual) is type(expected)


@pytest.mark.parametrize("text", ARITHMETIC + cases(EXPRESSIONS))
def test_expression(text):
    ours, theirs = names_for(tenon), names_for(torch)
    actual, expected = eval(text, ours), eval(text, theirs)
    assert_same(actual, expected)
    if isinstance(expected, torch.Tensor):  # A view there is one here.
        actual.zero_(), expected.zero_()
    for name in ARRAYS:
        assert_same(ours[name], theirs[name])


@pytest.mark.parametrize("text", cases(STATEMENTS))
def test_statement(text):
    ours, theirs = names_for(tenon), names_for(torch)
    ours_before, theirs_before = dict(ours), dict(theirs)
    exec(text, ours), exec(text, theirs)
    for name in ARRAYS:
        assert_same(ours[name], theirs[name])
        assert (ours[name] is ours_before[name]) == (theirs[name] is theirs_before[name])


@pytest.mark.parametrize("text", cases(MISTAKES))
def test_mistake(text):
    errors = (TypeError, ValueError, IndexError, AttributeError)
    with pytest.raises((*errors, RuntimeError)):
        eval(text, names_for(torch))
    ours = names_for(tenon)
    with pytest.raises(errors):
        eval(text, ours)
    assert all(np.array_equal(ours[name], array) for name, array in ARRAYS.items())


def test_gradients_pass_through_indexing_and_assignment():
    def gradient(library):
        names = names_for(library)
        x = names["x"].requires_grad_()
        y = 2 / x - x**2
        y[0, :, names["i"][:2]] = x[1, 0, 0]
        y[1, 1:] *= 3
        (y[names["mask"]].sum() + y[0, ::2].mean()).backward()
        return x.grad

    assert_same(gradient(tenon), gradient(torch))
