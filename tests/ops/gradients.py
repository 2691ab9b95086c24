"""Checks one call's derivatives: the first against PyTorch's, the second by finite differences."""

import functools

import tenon
import torch
from allowances import allowance_for
from catalogue import TESTED_APART
from comparison import first_line
from outcome import TENON_ERRORS, copies_of, download, map_tensors, tensors_in, uploaded
from properties import property_of

FIRST_TOLERANCE = {"rtol": 1e-8, "atol": 1e-9}
DIFFERENCE_TOLERANCE = {"rtol": 1e-4, "atol": 1e-5}
STEP = 1e-6
DOUBLES = (torch.float64, torch.complex128)


# They change a tensor's gradient state or layout; tests/autograd has their tests.
NOT_FUNCTIONS = ("aten::requires_grad_", "aten::set_", "aten::resize_", "aten::_resize_output_")


def is_checked(operator):
    """PyTorch differentiates no out= form."""
    return (
        operator.defined
        and operator.name.startswith("aten::")
        and operator.name not in TESTED_APART
        and not operator.name.startswith(NOT_FUNCTIONS)
        and "Tensor" in operator.schema.partition("->")[0]
        and "!)" not in operator.schema.partition("->")[0].partition("*, ")[2]
    )


def seeded_like(tensor, seed):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(tensor.shape, dtype=tensor.dtype, generator=generator)


def replace_tensors(arguments, replace):
    """`replace` gets each tensor's place among them, and the tensor."""
    places = iter(range(len(tensors_in(arguments))))
    return map_tensors(lambda tensor: replace(next(places), tensor), arguments)


class PyTorch:
    kind, errors = torch.Tensor, Exception

    def __init__(self, schema):
        self.schema, self.call, self.grad = schema, schema.reference, torch.autograd.grad

    def arguments(self, arguments):
        return copies_of(arguments)

    def fetch(self, tensor):
        return tensor.detach().resolve_conj().resolve_neg()

    def clone(self, tensor):
        return tensor.clone()


class Tenon:
    kind, errors = tenon.Tensor, TENON_ERRORS

    def __init__(self, schema, device):
        self.schema, self.device, self.grad = schema, device, tenon.grad
        self.call = functools.partial(tenon.call, schema.operator.name)

    def arguments(self, arguments):
        tenon.manual_seed(0)
        return uploaded(arguments, self.device)

    def fetch(self, tensor):
        return download(tenon.call("aten::clone", tenon.call("aten::detach", tensor)))

    def clone(self, tensor):
        return tenon.call("aten::clone", tensor)


class Run:
    """One call on one side, in which the tensors at some places require gradients."""

    def __init__(self, side, arguments, places):
        self.side, schema = side, side.schema
        given = side.arguments(arguments)
        tensors = tensors_in(given, side.kind)
        self.inputs = [tensors[i] for i in places]
        for tensor in self.inputs:
            tensor.requires_grad = True
        # A leaf can't be written, so the call gets a copy.
        for i in schema.marked:
            copies = [side.clone(x) for x in tensors_in(given[i], side.kind)]
            given[i] = copies if isinstance(given[i], list) else next(iter(copies), None)
        named = dict(
            zip(schema.names[schema.positional :], given[schema.positional :], strict=True)
        )
        results = side.call(*given[: schema.positional], **named)
        self.results = tensors_in(results, side.kind) or tensors_in(
            [given[i] for i in schema.marked], side.kind
        )
        self.tracked = [i for i, result in enumerate(self.results) if result.requires_grad]

    def upload(self, tensors):
        return self.side.arguments(list(tensors))

    def gradients(self, outputs, inputs, weights, **options):
        """With None for an input that no gradient reaches."""
        pairs = [
            (x, w)
            for x, w in zip(outputs, weights, strict=True)
            if x is not None and x.requires_grad
        ]
        if not pairs:
            return [None] * len(inputs)
        outputs, weights = zip(*pairs, strict=True)
        return self.side.grad(outputs, inputs, weights, allow_unused=True, **options)

    def fetch(self, gradients, like):
        fetch = self.side.fetch
        return [
            torch.zeros_like(fetch(x)) if gradient is None else fetch(gradient)
            for gradient, x in zip(gradients, like, strict=True)
        ]


def inner(xs, ys):
    return sum((x.conj() * y).real.sum().item() for x, y in zip(xs, ys, strict=True))


def mismatch(actual, expected, tolerance):
    """Where PyTorch has NaN, such as 0 times infinity, the derivative doesn't exist."""
    for i, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            return f"input {i} gets {ours.dtype}{list(ours.shape)}"
        wrong = ~torch.isclose(ours, theirs, **tolerance) & ~theirs.isnan()
        if wrong.any():
            at = tuple(wrong.nonzero()[0].tolist())
            return f"input {i} at {list(at)} gets {ours[at].item()!r}, not {theirs[at].item()!r}"
    return None


class GradientCheck:
    def __init__(self, schema, arguments, device):
        self.schema, self.arguments = schema, arguments
        self.ours, self.theirs = Tenon(schema, device), PyTorch(schema)
        self.tensors = tensors_in(arguments)
        self.unchecked = allowance_for(schema.operator, "float64").unchecked
        if any(tensor.is_complex() for tensor in self.tensors):
            self.unchecked += allowance_for(schema.operator, "complex128").unchecked

    def problem(self):
        candidates = [i for i, tensor in enumerate(self.tensors) if tensor.dtype in DOUBLES]
        if not candidates or "gradients" in self.unchecked:
            return None
        if self.schema.run_tenon(self.arguments, self.ours.device).error:
            return None
        # Some arguments, such as running statistics, may not require a gradient.
        choices = [candidates]
        if len(candidates) > 1 and self.expected(candidates) is None:
            choices = [[i] for i in candidates]
        for places in choices:
            try:
                problem = self.check(places)
            except TENON_ERRORS as error:
                # Where PyTorch has no derivative either, a refusal is right.
                problem = self.expected(places) and f"Tenon raises {first_line(error)}"
            if problem:
                return f"with respect to tensors {places}: {problem}"
        return None

    def expected(self, places, second=False):
        """PyTorch's run and its gradients, or None if it has none."""
        if "PyTorch's gradients" in self.unchecked:
            return None
        try:
            run = Run(self.theirs, self.arguments, places)
            weights = [seeded_like(run.results[i], i) for i in run.tracked]
            if not second:
                return run, self.first(run, run.tracked, weights)
            return run, self.second(run, run.tracked, weights)
        except Exception:
            return None

    def first(self, run, tracked, weights):
        outputs = [run.results[i] for i in tracked]
        return run.fetch(run.gradients(outputs, run.inputs, run.upload(weights)), run.inputs)

    def second(self, run, tracked, weights):
        """The gradient, for inputs and weights, of the first gradient along a fixed direction."""
        given = run.upload(weights)
        for weight in given:
            weight.requires_grad = True
        outputs = [run.results[i] for i in tracked]
        first = run.gradients(outputs, run.inputs, given, create_graph=True)
        along = run.upload(
            seeded_like(run.side.fetch(x), 100 + i) for i, x in enumerate(run.inputs)
        )
        return run.fetch(run.gradients(first, run.inputs + given, along), run.inputs + given)

    def check(self, places):
        run = Run(self.ours, self.arguments, places)
        expected = self.expected(places)
        tracked = run.tracked
        if expected:
            tracked = expected[0].tracked
            if extra := [i for i in run.tracked if i not in tracked]:
                return f"results {extra} require a gradient, and PyTorch's don't"
        results = [self.ours.fetch(run.results[i]) for i in tracked]
        weights = [seeded_like(result, i) for result, i in zip(results, tracked, strict=True)]
        if not tracked or (not expected and any(x.dtype not in DOUBLES for x in results)):
            return None
        actual = self.first(run, tracked, weights)
        inputs = [self.tensors[i] for i in places]

        def moved(values):
            new = dict(zip(places, values, strict=False))
            arguments = replace_tensors(self.arguments, lambda i, tensor: new.get(i, tensor))
            return Run(self.ours, arguments, places)

        def weighted_results(values):
            shifted = moved(values)
            return inner([self.ours.fetch(shifted.results[i]) for i in tracked], weights)

        is_double = all(result.dtype in DOUBLES for result in results)
        # Random draws, and free choices such as signs and ties, have derivatives of their own.
        if expected and not self.differs(run, expected[0], tracked):
            tolerance = FIRST_TOLERANCE if is_double else {"rtol": 1e-2, "atol": 1e-2}
            if problem := mismatch(actual, expected[1], tolerance):
                return problem
        elif is_double and (problem := slope_mismatch(weighted_results, inputs, actual)):
            return problem
        if not is_double or "second gradients" in self.unchecked:
            return None

        def weighted_gradient(values):
            along = [seeded_like(x, 100 + i) for i, x in enumerate(inputs)]
            return inner(self.first(moved(values), tracked, values[len(places) :]), along)

        second = self.second(moved(inputs), tracked, weights)
        problem = slope_mismatch(weighted_gradient, inputs + weights, second)
        if problem and (theirs := self.expected(places, second=True)):
            problem = mismatch(second, theirs[1], DIFFERENCE_TOLERANCE) and problem
        return problem and f"second derivative: {problem}"

    def differs(self, ours, theirs, tracked):
        """In a differentiable result, or in one that has several right values, such as an index."""
        rule = property_of(self.schema.operator)
        free = [i for i in (rule.free if rule else []) if i < len(theirs.results)]
        pairs = (
            (self.ours.fetch(ours.results[i]), self.theirs.fetch(theirs.results[i]))
            for i in {*tracked, *free}
        )
        return self.schema.operator.random or not all(
            x.shape == y.shape and torch.allclose(x, y, 1e-3, 1e-3, True) for x, y in pairs
        )


def slope_mismatch(function, point, gradient):
    """Compares a gradient with the function's slope along a random line, if it is smooth there."""
    direction = [seeded_like(x, 200 + i) for i, x in enumerate(point)]
    try:
        before, here, after = (
            function([x + step * d for x, d in zip(point, direction, strict=True)])
            for step in (-STEP, 0, STEP)
        )
    except TENON_ERRORS:  # The point is on the edge of the operator's domain.
        return None
    left, right = torch.tensor([here - before, after - here], dtype=torch.float64) / STEP
    slope, claimed = (left + right) / 2, inner(gradient, direction)
    rounding = 1e-15 * abs(here) / STEP
    allowed = DIFFERENCE_TOLERANCE["atol"] + DIFFERENCE_TOLERANCE["rtol"] * slope.abs() + rounding
    is_smooth = slope.isfinite() and (left - right).abs() <= 10 * allowed
    if is_smooth and not (slope - claimed).abs() <= allowed + (left - right).abs():
        return f"its slope along a line is {claimed!r}, but differences give {slope.item()!r}"
    return None


def with_extremes(arguments):
    """NaN becomes 0, and the infinities 100 and -100."""
    return map_tensors(
        lambda x: (
            x.nan_to_num_(0, 100, -100)
            if x.dtype in DOUBLES and x.stride() and min(x.stride()) > 0
            else x
        ),
        arguments,
    )
