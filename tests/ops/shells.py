"""Compares calls that take or give quantized and nested tensors with PyTorch's."""

import itertools
import warnings
from dataclasses import dataclass, field

import tenon
import torch
from outcome import download, leaves, map_leaves, uploaded
from tenon import ops
from tenon._native import testing

CODES = {torch.quint8: "uint8", torch.qint8: "int8", torch.qint32: "int32"}


def grid_of(x, side):
    if side.qscheme(x) == 0:
        return [side.q_scale(x), side.q_zero_point(x)]
    return [
        side.q_per_channel_scales(x),
        side.q_per_channel_zero_points(x),
        side.q_per_channel_axis(x),
    ]


def to_tenon(value, device="cpu"):
    def convert(x):
        if not isinstance(x, torch.Tensor):
            return CODES[x] if isinstance(x, torch.dtype) and x in CODES else uploaded(x, device)
        if x.is_quantized:
            grid = to_tenon(grid_of(x, torch.ops.aten), device)
            kind = "tensor" if len(grid) == 2 else "channel"
            return tenon.call(
                f"aten::_make_per_{kind}_quantized_tensor", convert(x.int_repr()), *grid
            )
        if x.layout == torch.jagged:
            parts = to_tenon([x.values(), x.offsets(), x.offsets(), x.lengths()], device)
            return ops._nested_view_from_jagged(*parts, x._ragged_idx)
        if x.is_nested:
            tables = (
                x._nested_tensor_size(),
                x._nested_tensor_strides(),
                x._nested_tensor_storage_offsets(),
            )
            return ops._nested_view_from_buffer(*to_tenon([x.values(), *tables], device))
        return uploaded(x, device)

    return map_leaves(convert, value)


def contents(value):
    """Plain tensors and numbers that say all that either library's result holds."""

    def of(x):
        if not isinstance(x, tenon.Tensor | torch.Tensor):
            return {x: None} if isinstance(x, str) else x  # Only keys are compared as text.
        side = ops if isinstance(x, tenon.Tensor) else torch.ops.aten
        if x.is_quantized:
            return {"codes": of(side.int_repr(x)), "grid": contents(grid_of(x, side))}
        if x.is_nested:
            return {str(x.layout).removeprefix("torch."): contents(x.unbind())}
        return download(x) if isinstance(x, tenon.Tensor) else x

    return [of(x) for x in leaves(value)]


def assert_same(ours, theirs):
    torch.testing.assert_close(contents(ours), contents(theirs), equal_nan=True)


@dataclass
class Case:
    name: str
    arguments: list
    named: dict = field(default_factory=dict)
    reference: object = None  # In place of PyTorch's operator.
    settle: object = None  # What to compare of an uninitialised result.

    def expected(self):
        function, _, overload = self.name.partition(".")
        run = self.reference or getattr(getattr(torch.ops.aten, function), overload or "default")
        with warnings.catch_warnings(action="ignore"):
            return run(*self.arguments, **self.named)

    def check(self, operator, device):
        """`operator` is this case's, or a form derived from it."""
        arguments = to_tenon(self.arguments, device)
        named = {key: to_tenon(x, device) for key, x in self.named.items()}
        if "Device? device" in operator.schema:
            named["device"] = device
        if "out" in operator.writes:
            on_device = {"device": device} if "Device? device" in operator.base.schema else {}
            model = tenon.call(operator.base.name, *arguments, **named | on_device)
            named["out"] = map_leaves(another_like, model)
            if "ScalarType? dtype" not in operator.schema:
                named.pop("dtype", None)
        result = tenon.call(operator.name, *arguments, **named)
        result, expected = named.get("out", result), self.expected()
        if self.settle:
            result, expected = self.settle(result), self.settle(expected)
        assert_same(result, expected)


def another_like(model):
    """Of the same kind and dtype, but another size."""
    plain = ops.zeros([1], dtype=model.dtype, device=model.device)
    if model.is_quantized:
        return ops._make_per_tensor_quantized_tensor(plain, 7.0, 0)
    return ops._nested_tensor_from_tensor_list([plain]) if model.is_nested else plain


def check_schema(name, cases, device):
    """Fails unless some case calls it."""
    operator = root = testing.operator_named(name)
    while root.base is not None:
        root = root.base
    own = [case for case in cases if f"aten::{case.name}" == root.name]
    assert own, f"no case calls {name}"
    for case in own if operator.base is None else itertools.islice(own, 1):
        case.check(operator, device)
