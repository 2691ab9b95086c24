"""Repeats in Tenon each ATen call that some PyTorch code makes."""

import torch
from comparison import Comparison
from outcome import signature, tensors_in
from torch.utils._python_dispatch import TorchDispatchMode

# PyTorch's own bookkeeping, and calls whose values are unspecified.
IGNORED = {"aten::lift_fresh", "aten::detach"}
UNINITIALISED = ("aten::empty", "aten::new_empty")


def default_of(argument):
    """PyTorch's schemas hold an enumeration's default as a number."""
    enumerations = {
        "ScalarType": {4: torch.int64},
        "MemoryFormat": {0: torch.contiguous_format},
        "Layout": {0: torch.strided},
    }
    for name, members in enumerations.items():
        if name in str(argument.real_type) and argument.default_value is not None:
            return members[argument.default_value]
    return argument.default_value


def all_arguments(function, args, kwargs):
    """One for each in the schema."""
    return [
        args[i] if i < len(args) else kwargs.get(argument.name, default_of(argument))
        for i, argument in enumerate(function._schema.arguments)
    ]


def replay(name, arguments, device, dtype=None):
    """Makes a call on both sides. Values aren't compared if they are random or uninitialised."""
    generators = [torch.default_generator]
    generators += [x for x in arguments if isinstance(x, torch.Generator)]
    before = [generator.get_state() for generator in generators]
    comparison = Comparison(signature(name), arguments, device, dtype)
    # An operator that can draw random numbers, such as attention, often draws none.
    drew = not all(map(torch.equal, before, (x.get_state() for x in generators)))
    if drew or name.startswith(UNINITIALISED) or grew(comparison):
        comparison.unchecked.add("values")
    return comparison


def grew(comparison):
    """Whether `resize_` or its like gave a tensor new memory, which is uninitialised."""
    if "resize" not in comparison.signature.operator.name:
        return False
    held = comparison.arguments[0].untyped_storage().nbytes()
    return any(x.untyped_storage().nbytes() > held for x in comparison.expected.results)


class Twin(TorchDispatchMode):
    """Strides, offsets and shared storages are part of each call, and carry over."""

    def __init__(self, device):
        super().__init__()
        self.device = device
        self.calls = []

    def check(self, function, *args, **kwargs):
        """Compares one overload itself, even one that PyTorch would decompose first."""
        arguments = all_arguments(function, args, kwargs)
        problem = replay(function.name(), arguments, self.device).difference()
        self.calls.append(function.name())
        operands = [(tuple(x.shape), x.stride(), x.dtype) for x in tensors_in(arguments)]
        assert problem is None, f"{function.name()} on {operands}: {problem}"

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.name() not in IGNORED:
            self.check(func, *args, **(kwargs or {}))
        return func(*args, **(kwargs or {}))

    def __exit__(self, error_type, *details):
        super().__exit__(error_type, *details)
        assert error_type or self.calls, "PyTorch made no call"
