"""Finds the first way in which Tenon's outcome of a call differs from PyTorch's."""

import functools

import torch
from allowances import TOLERANCES, allowance_for
from outcome import map_leaves, spelling, tensors_in, whole_storage, with_signs_of
from properties import Answer, property_of

HALF = (torch.float16, torch.bfloat16)
WIDER = dict.fromkeys((*HALF, torch.float32), torch.float64) | {torch.complex64: torch.complex128}


def first_line(error):
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"


def widened(value):
    if isinstance(value, torch.Tensor) and value.dtype in WIDER:
        flat = whole_storage(value).to(WIDER[value.dtype])
        layout = (value.shape, value.stride(), value.storage_offset())
        return with_signs_of(value, flat.as_strided(*layout))
    return WIDER.get(value, value) if isinstance(value, torch.dtype) else value


def in_float64(tensor):
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


def wrong_elements(actual, expected, tolerance, precise):
    """A mask of the elements that differ, or None if none does.

    PyTorch rounds too. So a value may instead be as near to PyTorch's result in float64, which
    `precise` gives, as twice the distance of PyTorch's own worst element.
    """
    if expected.dtype == torch.complex32:  # PyTorch can't compare these.
        actual, expected = actual.to(torch.complex64), expected.to(torch.complex64)
    real = expected.dtype.to_real()
    if real in TOLERANCES or not expected.is_floating_point():
        if torch.equal(actual, expected):
            return None
        if real not in TOLERANCES:
            return actual != expected
    rtol, atol = tolerance or TOLERANCES.get(real, (0, 0))
    dtype, actual, expected = expected.dtype, in_float64(actual), in_float64(expected)
    wrong = ~torch.isclose(actual, expected, rtol, atol, equal_nan=True)
    exact = precise() if wrong.any() and dtype in WIDER else None
    if exact is not None and exact.shape == expected.shape:
        exact = in_float64(exact)
        slack = 2 * (expected - exact).abs().nan_to_num(0, 0, 0).max().item()
        wrong &= ~torch.isclose(actual, exact, rtol, atol + slack)
    return wrong if wrong.any() else None


def value_difference(actual, expected, tolerance=None, precise=lambda: None):
    wrong = wrong_elements(actual, expected, tolerance, precise)
    if wrong is None:
        return None
    at = tuple(wrong.nonzero()[0].tolist())
    return (
        f"{int(wrong.sum())} of {wrong.numel()} values differ; at {list(at)} "
        f"Tenon has {actual[at].item()!r}, PyTorch {expected[at].item()!r}"
    )


def describe(value):
    if isinstance(value, torch.Tensor):
        return f"{spelling(value.dtype)}{list(value.shape)}"
    return repr(value)


def same_strides(a, b):
    """An empty tensor's strides mean nothing, nor does that of an axis of size 1."""
    axes = zip(a.shape, a.stride(), b.stride(), strict=True)
    return a.numel() == 0 or all(size == 1 or x == y for size, x, y in axes)


def same_bytes(a, b):
    return torch.equal(whole_storage(a, torch.uint8), whole_storage(b, torch.uint8))


class Comparison:
    """One call, made on both sides. `dtype` is the name of the dtype under test."""

    def __init__(self, signature, arguments, device, dtype=None, unpredictable=False):
        self.signature, self.arguments = signature, arguments
        self.allowance = allowance_for(signature.operator, dtype)
        self.unchecked = {*self.allowance.unchecked, *(["values"] if unpredictable else [])}
        self.expected = signature.run_pytorch(arguments)
        self.actual = signature.run_tenon(arguments, device)

    @functools.cached_property
    def _in_float64(self):
        torch.set_default_dtype(torch.float64)  # For integers that become floats.
        try:
            return self.signature.run_pytorch(map_leaves(widened, self.arguments))
        finally:
            torch.set_default_dtype(torch.float32)

    def _precise(self, part, index):
        return None if self._in_float64.error else getattr(self._in_float64, part)[index]

    def _is_free(self, part, index):
        """Whether this result, or the destination that holds it, has several right values."""
        rule = property_of(self.signature.operator)
        if rule is None:
            return False
        if part == "results":
            return index in rule.free
        return any(i in rule.free and x == index for i, x in enumerate(self.expected.aliases))

    @functools.cached_property
    def _broken_property(self):
        arguments = dict(zip(self.signature.names, self.arguments, strict=True))
        answer = Answer(arguments, self.actual.results, self.expected.results)
        return property_of(self.signature.operator).failure(answer)

    def difference(self):
        if self.expected.error or self.actual.error:
            return self._error_difference()
        if len(self.actual.results) != len(self.expected.results):
            return f"{len(self.actual.results)} results, not {len(self.expected.results)}"
        for i in range(len(self.expected.results)):
            if problem := self.difference_in("results", i) or self._alias_difference(i):
                return f"result {i}: {problem}"
        for i, (name, written) in enumerate(self.signature.operand_names(self.arguments)):
            if problem := self._operand_difference(i, written):
                return f"`{name}` after the call: {problem}"
        return None

    def _error_difference(self):
        if not self.expected.error:
            if "acceptance" in self.unchecked and isinstance(self.actual.error, TypeError):
                return None
            return f"Tenon alone raises {first_line(self.actual.error)}"
        if self.actual.error or "refusal" in self.unchecked:
            return None
        message = str(self.expected.error)
        if "refer to a single memory location" in message:
            return None  # Tenon reads its inputs first; test_fault_kinds.py checks the values.
        lacks_half_kernel = "not implemented for" in message and (
            "Half'" in message or "'BFloat16'" in message
        )
        return (
            None if lacks_half_kernel else f"PyTorch alone raises {first_line(self.expected.error)}"
        )

    def difference_in(self, part, index, actual=None):
        """Compares a result or an operand; or, strides apart, another tensor in its place."""
        check_strides = actual is None and "strides" not in self.unchecked
        own = getattr(self.actual, part)[index]
        actual = own if actual is None else actual
        expected = getattr(self.expected, part)[index]
        if type(actual) is type(expected) and isinstance(expected, float | complex):
            dtype = torch.complex128 if isinstance(expected, complex) else torch.float64
            actual, expected = (
                torch.tensor(actual, dtype=dtype),
                torch.tensor(expected, dtype=dtype),
            )
        if type(actual) is type(expected) is int and "values" in self.unchecked:
            return None
        if describe(actual) != describe(expected):
            return f"Tenon gives {describe(actual)}, PyTorch {describe(expected)}"
        if not isinstance(expected, torch.Tensor):
            return None
        if "values" not in self.unchecked and not expected.is_meta:
            precise = functools.partial(self._precise, part, index)
            problem = value_difference(actual, expected, self.allowance.tolerance, precise)
            if problem and self._is_free(part, index):
                problem = self._broken_property or value_difference(actual, own)
            if problem:
                return problem
        if check_strides and not same_strides(actual, expected):
            return f"Tenon's strides are {actual.stride()}, PyTorch's {expected.stride()}"
        return None

    def _alias_difference(self, index):
        if "aliasing" in self.unchecked:
            return None

        def relation(outcome):
            operand, result = outcome.aliases[index], outcome.results[index]
            if operand is None:
                return "a new tensor"
            name = self.signature.operand_names(self.arguments)[operand][0]
            signs = "conjugate " * result.is_conj() + "negative " * result.is_neg()
            offset = result.storage_offset() if result.numel() else 0
            return f"a {signs}view of `{name}` at offset {offset}"

        actual, expected = relation(self.actual), relation(self.expected)
        return None if actual == expected else f"Tenon gives {actual}, PyTorch {expected}"

    def _operand_difference(self, index, written):
        before = tensors_in(self.arguments)[index]
        actual, expected = self.actual.operands[index], self.expected.operands[index]
        if not written and same_bytes(actual, before) and same_bytes(expected, before):
            return None if actual.shape == before.shape else "its shape changed"
        if problem := self.difference_in("operands", index):
            return problem
        if not written and not any(self.signature.written):
            return "it was written, and the operator declares no write"
        if same_bytes(actual, expected) or guard_difference(before, expected):
            return None
        return guard_difference(before, actual)


def outside(tensor):
    """The bytes of the storage that aren't the tensor's elements."""
    marks = torch.ones(whole_storage(tensor).shape, dtype=torch.bool)
    marks.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()).fill_(False)
    return whole_storage(tensor, torch.uint8).view(len(marks), tensor.element_size())[marks]


def guard_difference(before, after):
    """Checks that a tensor's layout, and the memory around it, were left alone."""
    if before.shape != after.shape or not same_strides(before, after):
        return f"its layout changed to {list(after.shape)} with strides {after.stride()}"
    return None if torch.equal(outside(before), outside(after)) else "memory outside it was written"
