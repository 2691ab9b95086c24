"""Every defined schema's sample calls, against PyTorch."""

import warnings

import layouts
import pytest
import tenon
import torch
from catalogue import TESTED_APART
from comparison import Comparison, describe, first_line, guard_difference
from outcome import map_tensors, signature, tensors_in
from tenon._native import testing

# A sample is repeated in other layouts for the first dtype of each group in which it is valid.
DTYPE_GROUPS = (
    ("float32", "float64", "bfloat16", "float16"),
    ("int64", "int32", "int16", "int8", "uint8", "bool"),
    ("complex64", "complex128"),
)
PROBLEMS_SHOWN = 6
DEFINED = [
    op.name
    for op in tenon.operators()
    if op.defined and op.name.startswith("aten::") and op.name not in TESTED_APART
]


class SampleCheck:
    def __init__(self, schema, sample, dtype, device, arguments):
        self.schema, self.sample, self.dtype, self.device = schema, sample, dtype, device
        self.arguments = schema.from_sample(arguments)
        self.plain = self.compare(self.arguments)

    def compare(self, arguments):
        return Comparison(
            self.schema, arguments, self.device, self.dtype, self.sample.unpredictable
        )

    def relaid(self, layout, indices):
        return [map_tensors(layout, x) if i in indices else x for i, x in enumerate(self.arguments)]

    def repeats(self):
        """Yields what was varied, and the problem with it if there is one."""
        yield "on meta", self.on_meta()
        if "layouts" in self.plain.unchecked:
            return
        schema = self.schema
        if schema.destinations:  # The inputs' layouts are tried on the base.
            yield "strided out=", self.into_strided_views()
            emptied = self.compare(self.relaid(lambda out: out.new_empty(0), schema.destinations))
            # PyTorch gives it the result's strides or contiguous ones, by how the form is made.
            emptied.unchecked.add("strides")
            yield "empty out=", emptied.difference()
            return
        inputs = [i for i, value in enumerate(self.arguments) if tensors_in(value)]
        if not inputs:
            return
        for layout in (layouts.transposed, layouts.offset, layouts.sliced):
            yield layout.__name__, self.with_layout(layout, inputs)
        if len(inputs) > 1:
            yield "first operand transposed", self.with_layout(layouts.transposed, inputs[:1])
        read = [i for i in inputs if not schema.written[i]]
        if read and ":distinct" not in self.sample.text and ":{" not in self.sample.text:
            yield "last operand expanded", self.with_layout(layouts.expanded, read[-1:])

    def with_layout(self, layout, indices):
        comparison = self.compare(self.relaid(layout, indices))
        # Only a view has a reason to refuse a layout.
        if comparison.expected.error and not self.schema.returns_view:
            return None
        return comparison.difference()

    def into_strided_views(self):
        """Held to PyTorch's results for contiguous destinations, since its kernels may differ."""
        arguments = self.relaid(layouts.sliced, self.schema.destinations)
        outcome = self.schema.run_tenon(arguments, self.device)
        if outcome.error:
            return f"Tenon raises {first_line(outcome.error)}"
        before = tensors_in(arguments)
        count = len(tensors_in([arguments[i] for i in self.schema.destinations]))
        for i in range(len(before) - count, len(before)):
            after = outcome.operands[i]
            if before[i].shape != self.plain.expected.operands[i].shape:
                continue  # It was resized.
            problem = guard_difference(before[i], after)
            if problem := problem or self.plain.difference_in("operands", i, after):
                return problem
        return None

    def on_meta(self):
        if self.schema.operator.data_dependent or "meta" in self.plain.unchecked:
            return None
        outcome = self.schema.run_tenon(self.arguments, "meta")
        if outcome.error:
            return f"Tenon raises {first_line(outcome.error)}"
        on_meta, real = (
            [describe(x) for x in tensors_in(one.results + one.operands)]
            for one in (outcome, self.plain.actual)
        )
        return None if on_meta == real else f"it gives {on_meta}, not {real}"


def check_sample(schema, sample, device):
    """Gives the problems found, and PyTorch's first error if it refused every dtype."""
    problems, errors = [], []
    for group in DTYPE_GROUPS if sample.takes_dtype else [["float32"]]:
        repeated = False
        for dtype in group:
            arguments = sample.arguments(dtype, "cpu")
            if arguments is None:
                continue
            check = SampleCheck(schema, sample, dtype, device, arguments)
            errors.append(check.plain.expected.error)
            if problem := check.plain.difference():
                problems.append(f"{dtype}: {problem}")
            elif errors[-1] is None and sample.must_fail:
                problems.append(f"{dtype}: it is marked as an error, but isn't one")
            elif errors[-1] is None and not repeated and not check.plain.actual.error:
                repeated = True
                problems += [f"{dtype}, {how}: {found}" for how, found in check.repeats() if found]
    return problems, None if None in errors else (errors or [ValueError("no dtype fits")])[0]


@pytest.mark.parametrize("name", DEFINED, ids=[name.removeprefix("aten::") for name in DEFINED])
def test_schema(name, device):
    schema = signature(name)
    samples = testing.samples_of(schema.operator)
    if name == "aten::record_stream":
        pytest.skip("no sample can give a stream; tests/runtime calls it")
    assert samples, f"{name} has no sample call"
    if schema.reference is None:
        pytest.skip("this release of PyTorch has no such schema")

    report, refusals = [], []
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        for sample in samples:
            problems, refusal = check_sample(schema, sample, device)
            if not sample.must_fail:
                refusals.append(refusal)
            # A rule can make a call that is no use, such as one that broadcasts in place.
            if refusal and not sample.must_fail and schema.operator.base is None:
                problems.append(f"it isn't marked `!`, but PyTorch raises {first_line(refusal)}")
            if problems:
                more = len(problems) - PROBLEMS_SHOWN
                shown = problems[:PROBLEMS_SHOWN] + ([f"and {more} more"] if more > 0 else [])
                report.append("\n    ".join([sample.text, *shown]))
    if refusals and all(refusals) and not report:
        report.append(f"PyTorch refuses every sample: {first_line(refusals[0])}")
    if report:
        pytest.fail("\n  ".join([schema.operator.schema, *report[:PROBLEMS_SHOWN]]), pytrace=False)
