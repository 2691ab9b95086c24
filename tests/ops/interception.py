"""Notes the ATen calls that PyTorch code makes, to be repeated afterwards.

Unlike `Twin`, this doesn't repeat them inside the dispatch mode, where PyTorch's own composites
take other paths and ignore lazy conjugation.
"""

import contextlib
from dataclasses import dataclass

import torch
from catalogue import DENSE
from outcome import copies_of, leaves, map_leaves, signature, spelling
from torch.utils._python_dispatch import TorchDispatchMode
from twin import IGNORED, all_arguments, replay


def is_dense(value):
    if isinstance(value, torch.Tensor):
        plain = not (value.is_nested or value.is_quantized or value._is_zerotensor())
        stored_only = value.dtype == torch.complex32
        return plain and not stored_only and value.layout == torch.strided and value.is_cpu
    if isinstance(value, torch.device):
        return value.type == "cpu"
    return not isinstance(value, torch.layout) or value == torch.strided


def show(value):
    if not isinstance(value, torch.Tensor):
        return spelling(value)
    layout = "" if value.is_contiguous() else f":strides{list(value.stride())}"
    return f"{spelling(value.dtype)}{list(value.shape)}{layout}"


@dataclass
class Call:
    name: str
    arguments: list
    raised: bool = True

    def __str__(self):
        shown = str(map_leaves(show, self.arguments))[1:-1].replace("'", "")
        return f"{self.name.removeprefix('aten::')}({shown})"

    def problem(self, device):
        if not signature(self.name).operator.defined:
            return "it isn't defined"
        tensors = (x for x in leaves(self.arguments) if isinstance(x, torch.Tensor))
        dtype = next((spelling(x.dtype) for x in tensors), None)
        comparison = replay(self.name, self.arguments, device, dtype)
        # From Python, most overloads refuse the number that stood for a tensor in C++.
        if comparison.expected.error and not self.raised:
            return None
        return comparison.difference()


class Interceptor(TorchDispatchMode):
    """Keeps the calls on dense tensors whose operator's name `wanted` accepts."""

    def __init__(self, wanted):
        super().__init__()
        self.wanted = wanted
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.name(), kwargs or {}
        dense = name in DENSE and all(map(is_dense, leaves([args, *kwargs.values()])))
        if not dense or name in IGNORED or not self.wanted(name):
            return func(*args, **kwargs)
        arguments = all_arguments(func, args, kwargs)
        call = Call(name, copies_of(arguments))
        self.calls.append(call)
        result = func(*args, **kwargs)
        call.raised = False
        return result


def calls_of(function, wanted=lambda name: True):
    """The calls that `function` makes, up to and including one that raises."""
    interceptor = Interceptor(wanted)
    with contextlib.suppress(Exception), interceptor:
        function()
    return interceptor.calls
