"""Runs one call on either side, each on its own copy of the arguments' memory.

Arguments are PyTorch's: one for each in the schema. Both outcomes hold PyTorch tensors.
"""

import functools
from dataclasses import dataclass, field

import tenon
import torch
import vendor_stand_ins  # noqa: F401 (It adds to the stand-ins.)
from layer_stand_ins import stand_in_for
from stand_ins import STAND_INS
from tenon._native import testing

ENUMS = (torch.dtype, torch.layout, torch.memory_format, torch.device)
TENON_ERRORS = (MemoryError, ValueError, TypeError, IndexError, RuntimeError, OSError)


@dataclass
class Outcome:
    error: Exception | None = None
    results: list = field(default_factory=list)  # With lists flattened.
    operands: list = field(default_factory=list)  # The tensor arguments, after the call.
    aliases: list = field(
        default_factory=list
    )  # For each result, the operand that it is a view of.


def leaves(value):
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def tensors_in(value, kind=torch.Tensor):
    return [leaf for leaf in leaves(value) if isinstance(leaf, kind)]


def map_leaves(function, value):
    if isinstance(value, list | tuple):
        return [map_leaves(function, item) for item in value]
    return function(value)


def map_tensors(function, value):
    return map_leaves(lambda x: function(x) if isinstance(x, torch.Tensor) else x, value)


def spelling(value):
    return str(value).removeprefix("torch.") if isinstance(value, ENUMS) else value


def dtype_numbered(number):
    """PyTorch's operators return a dtype as its number."""
    dtypes = (x for x in vars(torch).values() if isinstance(x, torch.dtype))
    return next(x for x in dtypes if torch.ops.prim.dtype(torch.empty(0, dtype=x)) == number)


def storage_id(tensor):
    if isinstance(tensor, tenon.Tensor):
        return testing.storage_id(tensor)
    return tensor.untyped_storage()._cdata


def whole_storage(tensor, dtype=None):
    return torch.empty(0, dtype=dtype or tensor.dtype).set_(tensor.untyped_storage())


def with_signs_of(model, tensor):
    """Makes `tensor` a lazy conjugate or negative if `model` is. Either may be Tenon's."""

    def call(name, x):
        return tenon.call(f"aten::{name}", x) if isinstance(x, tenon.Tensor) else getattr(x, name)()

    for question, view in (("is_conj", "_conj"), ("is_neg", "_neg_view")):
        if call(question, model):
            tensor = call(view, tensor)
    return tensor


def copies_of(arguments):
    """The same layouts, and the same sharing, on memory of their own."""
    storages = {}

    def copy(tensor):
        key = storage_id(tensor)
        if key not in storages:
            storages[key] = tensor.untyped_storage().clone()
        layout = (tensor.storage_offset(), tensor.shape, tensor.stride())
        return with_signs_of(
            tensor, torch.empty(0, dtype=tensor.dtype).set_(storages[key], *layout)
        )

    return map_tensors(copy, arguments)


def uploaded(arguments, device):
    """Tenon's arguments, with the same layouts and the same sharing."""
    storages = {}

    def upload(value):
        if not isinstance(value, torch.Tensor):
            return device if value == torch.device("cpu") else spelling(value)
        key = storage_id(value)
        if key not in storages:
            memory = tenon.from_dlpack(whole_storage(value, torch.uint8))
            storages[key] = testing.copy_storage(memory, device)
        layout = (value.shape, value.stride(), value.storage_offset())
        stored = testing.on_storage_of(storages[key], spelling(value.dtype), *layout)
        return with_signs_of(value, stored)

    return map_leaves(upload, arguments)


def download(tensor):
    """A PyTorch tensor with the same layout, on a copy of the whole storage."""
    dtype = getattr(torch, tensor.dtype)
    if tensor.device == "meta":
        return torch.empty_strided(tensor.shape, tensor.strides, dtype=dtype, device="meta")
    storage = torch.from_dlpack(testing.copy_storage(tensor, "cpu")).untyped_storage()
    layout = (tensor.storage_offset, tensor.shape, tensor.strides)
    return with_signs_of(tensor, torch.empty(0, dtype=dtype).set_(storage.clone(), *layout))


class Signature:
    """One schema, as both libraries know it."""

    def __init__(self, name):
        self.operator = testing.operator_named(name)
        schema = torch._C.parse_schema(self.operator.schema)
        self.names = [argument.name for argument in schema.arguments]
        self.types = [str(argument.real_type) for argument in schema.arguments]
        self.positional = sum(not argument.kwarg_only for argument in schema.arguments)
        self.written = [name in self.operator.writes for name in self.names]
        self.marked = [i for i, argument in enumerate(schema.arguments) if argument.is_write]
        self.destinations = [i for i, argument in enumerate(schema.arguments) if argument.is_out]
        self.returns_view = any(r.alias_info and not r.alias_info.is_write for r in schema.returns)
        self.returns_dtype = [str(r.real_type) for r in schema.returns] == ["ScalarType"]
        packet = getattr(torch.ops.aten, schema.name.removeprefix("aten::"), None)
        own = getattr(packet, schema.overload_name or "default", None)
        own = own and stand_in_for(self.operator, own, [self.names[i] for i in self.destinations])
        self.reference = STAND_INS.get(name.removeprefix("aten::"), own)

    def from_sample(self, arguments):
        def convert(type_name, value):
            if isinstance(value, tenon.Tensor):
                return download(value)
            if isinstance(value, str) and "Device" in type_name:
                return torch.device(value)
            return (
                getattr(torch, value)
                if isinstance(value, str) and "str" not in type_name
                else value
            )

        return [
            map_leaves(functools.partial(convert, type_name), value)
            for type_name, value in zip(self.types, arguments, strict=True)
        ]

    def operand_names(self, arguments):
        """For each tensor argument, its name and whether the call may write to it."""
        return [
            (name, written)
            for name, written, value in zip(self.names, self.written, arguments, strict=True)
            for _ in tensors_in(value)
        ]

    def _run(self, function, arguments, kind, errors):
        named = dict(zip(self.names[self.positional :], arguments[self.positional :], strict=True))
        operands = tensors_in(arguments, kind)
        try:
            results = leaves(function(*arguments[: self.positional], **named))
        except errors as error:
            return Outcome(error=error, operands=operands)
        storages = [storage_id(operand) for operand in operands]
        shared = [storage_id(result) if isinstance(result, kind) else None for result in results]
        aliases = [storages.index(one) if one in storages else None for one in shared]
        return Outcome(None, results, operands, aliases)

    def run_pytorch(self, arguments):
        outcome = self._run(self.reference, copies_of(arguments), torch.Tensor, Exception)
        for i, result in enumerate(outcome.results):
            outcome.results[i] = spelling(dtype_numbered(result) if self.returns_dtype else result)
        return outcome

    def run_tenon(self, arguments, device):
        def fetch(value):
            return download(value) if isinstance(value, tenon.Tensor) else value

        call = functools.partial(tenon.call, self.operator.name)
        try:
            outcome = self._run(call, uploaded(arguments, device), tenon.Tensor, TENON_ERRORS)
            outcome.results = map_leaves(fetch, outcome.results)
            outcome.operands = map_leaves(fetch, outcome.operands)
        except TENON_ERRORS as error:  # A device reports a bad index when it is next waited for.
            return Outcome(error=error)
        return outcome


signature = functools.cache(Signature)


def call_tenon(device, name, *args, **kwargs):
    """Calls `aten::name` on copies of PyTorch's tensors, and gives the results as PyTorch's."""
    results = tenon.call(f"aten::{name}", *uploaded(list(args), device), **kwargs)
    if not isinstance(results, tuple):
        return download(results)
    return tuple(download(x) if isinstance(x, tenon.Tensor) else x for x in results)


def call_with_all(operator, arguments):
    """Calls Tenon with one argument for each in the schema, keyword-only ones too."""
    names = signature(operator.name).names
    return tenon.call(operator.name, **dict(zip(names, arguments, strict=True)))
