"""Every defined schema's derivatives, on its sample calls."""

import warnings

import pytest
import tenon
from gradients import GradientCheck, is_checked, with_extremes
from outcome import signature
from tenon._native import testing

CHECKED = [operator.name for operator in tenon.operators() if is_checked(operator)]


@pytest.mark.parametrize("name", CHECKED, ids=[name.removeprefix("aten::") for name in CHECKED])
def test_derivatives(name, device, request):
    schema = signature(name)
    samples = [sample for sample in testing.samples_of(schema.operator) if not sample.must_fail]
    if schema.operator.base is not None and not request.config.getoption("--full"):
        samples = samples[:2]  # A derived form inherits its rule.
    report = []
    with warnings.catch_warnings(action="ignore"):
        for sample in samples:
            for dtype in ("float64", "complex128") if sample.takes_dtype else ("float64",):
                arguments = sample.arguments(dtype, "cpu")
                if arguments is None:
                    continue
                arguments = with_extremes(schema.from_sample(arguments))
                if problem := GradientCheck(schema, arguments, device).problem():
                    report.append(f"{sample.text}\n    {dtype}, {problem}")
    if report:
        pytest.fail("\n  ".join([schema.operator.schema, *report[:4]]), pytrace=False)
