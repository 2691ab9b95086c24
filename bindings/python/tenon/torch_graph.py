"""Runs one of PyTorch's graphs of ATen calls on Tenon's tensors."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.fx.node import map_aggregate, map_arg

from ._native import Operator, Tensor, call, from_dlpack, operators

# Python's own functions, on the sizes and numbers in a graph.
_SCALAR_MODULES = ("_operator", "builtins", "math")
_SCALAR_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    torch.sym_float: float,
    torch.sym_int: int,
    torch.sym_max: max,
    torch.sym_min: min,
    torch.sym_not: lambda x: not x,
    torch.sym_sum: lambda *terms: sum(terms[0] if isinstance(terms[0], list | tuple) else terms),
    torch.sym_ite: lambda condition, a, b: a if condition else b,
}
# Layouts here may differ from the traced ones. The graph writes through no view.
_RENAMED = {"aten::view": "aten::reshape", "aten::_unsafe_view": "aten::reshape"}
_READ_STRIDES = (
    "aten::as_strided",
    "aten::sym_stride",
    "aten::view_as_complex",
    "aten::view.dtype",
)


@functools.cache
def _catalogue() -> dict[str, Operator]:
    return {op.name: op for op in operators() if op.name.startswith("aten::")}


def _operator_of(target: Any) -> Operator | None:
    if not isinstance(target, torch._ops.OpOverload):
        return None
    if not target.name().startswith("aten::"):  # A plugin's, which may have just been loaded.
        return next((op for op in operators() if op.name == target.name()), None)
    found = _catalogue().get(target.name())
    return found if found is not None and found.defined else None


def _scalar_function(node: Any) -> Callable[..., Any] | None:
    if node.target in _SCALAR_FUNCTIONS:
        return _SCALAR_FUNCTIONS[node.target]
    is_plain = getattr(node.target, "__module__", None) in _SCALAR_MODULES
    return node.target if is_plain else None


def to_device(tensor: Any, device: str) -> Tensor:
    """Shares the memory of a tensor that is already there."""
    shared = from_dlpack(tensor.detach().resolve_conj().resolve_neg())
    moved: Tensor = (
        shared if shared.device == device else call("aten::to.device", shared, device, shared.dtype)
    )
    return moved


class Graph:
    """A callable from Tenon's tensors and Python's numbers to a list of the same."""

    def __init__(self, module: Any, device: str) -> None:
        self._device = device
        self._nodes = list(module.graph.nodes)
        calls = [node for node in self._nodes if node.op.startswith("call_")]
        lacking = {
            str(node.target)
            for node in calls
            if not _operator_of(node.target) and not _scalar_function(node)
        }
        if lacking:
            raise NotImplementedError(f"Tenon lacks these operators: {', '.join(sorted(lacking))}")
        used = [op for node in calls if (op := _operator_of(node.target))]
        self.is_random = any(op.random for op in used)
        # A size that depends on values can't be recorded.
        self.is_recordable = not any(op.data_dependent for op in used)
        self._constants = {
            node: to_device(functools.reduce(getattr, node.target.split("."), module), device)
            for node in self._nodes
            if node.op == "get_attr"
        }
        last_user = {used: node for node in self._nodes for used in node.all_input_nodes}
        self._dying = {
            node: [used for used in node.all_input_nodes if last_user[used] is node]
            for node in self._nodes
        }

    def __call__(self, *arguments: Any) -> list[Any]:
        given = iter(arguments)
        values: dict[Any, Any] = dict(self._constants)
        for node in self._nodes[:-1]:
            if node.op == "placeholder":
                values[node] = next(given)
            elif node.op != "get_attr":
                args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
                values[node] = self._call(node, list(args), kwargs)
                for dead in self._dying[node]:
                    del values[dead]
        return list(map_arg(self._nodes[-1].args[0], values.__getitem__))

    def _spell(self, value: Any) -> Any:
        if isinstance(value, torch.device):
            return self._device
        if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
            return str(value).removeprefix("torch.")
        return value

    def _call(self, node: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if function := _scalar_function(node):
            return function(*args, **kwargs)
        name = node.target.name()
        if name.startswith(_READ_STRIDES):
            args[0] = in_order_of(args[0], node.args[0].meta["val"])
        elif name == "aten::convolution" and len(args[0].shape) == 4:
            # All that follows inherits this layout, the activations that are saved included.
            args[0] = call("aten::contiguous", args[0], memory_format="channels_last")
        args, kwargs = map_aggregate((args, kwargs), self._spell)
        return call(_RENAMED.get(name, name), *args, **kwargs)


def in_order_of(tensor: Tensor, traced: Any) -> Tensor:
    """The tensor, with its axes in memory as PyTorch traced them. It is copied only if need be."""
    if not torch._prims_common.is_non_overlapping_and_dense_or_false(traced):
        return tensor  # A slice or a broadcast is a view here too.
    strides = [x.node.hint if isinstance(x, torch.SymInt) else x for x in traced.stride()]
    order = sorted(range(len(strides)), key=lambda axis: -(strides[axis] or 0))
    ordered = call("aten::contiguous", call("aten::permute", tensor, order))
    restored: Tensor = call(
        "aten::permute", ordered, sorted(range(len(order)), key=order.__getitem__)
    )
    return restored
