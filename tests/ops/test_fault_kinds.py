"""Kinds of fault that tensor libraries have shipped, tried on every operator's samples.

test_samples.py has strided operands and sums of bools, and test_large.py has 2^31 elements.
"""

import random
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import pytest
import torch
import variations
from allowances import Allowance
from comparison import Comparison, first_line
from interception import Call
from outcome import map_tensors, signature, tensors_in
from probing import accepted_by_pytorch
from pytorch_quirks import QUIRKS
from tenon._native import testing
from test_samples import DEFINED
from twin import replay

SAMPLES = 3
OWN = [name for name in DEFINED if signature(name).operator.base is None]
# `set_` and its forms take a whole storage, so they would see where in it an operand was put.
WRITING = [x for x in DEFINED if any(signature(x).written) and not x.startswith("aten::set")]

# PyTorch's backward kernels treat NaN and mixed dtypes differently in vector and scalar loops.
FORWARD = "^(?!.*(backward|jvp))"


def allow_refusal(comparison):
    """PyTorch lets through some calls that mean nothing, such as with a kernel of size 0."""
    if comparison.actual.error:
        comparison.expected = comparison.actual


def allow_fewer_nans(comparison):
    """Whether infinities cancel to NaN depends on the order of work. Tenon may only make fewer."""
    ours, theirs = (
        tensors_in([x.results, x.operands]) for x in (comparison.actual, comparison.expected)
    )
    for actual, expected in zip(ours, theirs, strict=False):
        if (
            actual.shape == expected.shape
            and actual.dtype == expected.dtype
            and expected.isnan().any()
        ):
            actual[expected.isnan()] = expected[expected.isnan()]


def allow_rounding_the_mean(comparison):
    """At 20,000 that is 1e-3, where cancellation would be more than the variance itself."""
    comparison.allowance = Allowance("The mean is rounded.", tolerance=(4e-3, 4e-3))


@dataclass(frozen=True)
class Kind:
    vary: Callable
    dtypes: tuple = ("float32",)
    pattern: str = ""  # For the operators that it can tell anything about.
    relax: Callable = lambda comparison: None


KINDS = [
    Kind(variations.channels_last),
    Kind(variations.empty_batch),
    Kind(variations.empty_inner_axis, relax=allow_refusal),
    Kind(variations.one_nan, pattern=FORWARD),
    Kind(variations.one_infinity, pattern=FORWARD, relax=allow_fewer_nans),
    Kind(variations.nan_beside_beta_of_zero, ("float32", "bfloat16")),
    Kind(variations.wide_integers, ("int64",)),
    Kind(variations.rank_0_operand, ("float16", "int16"), FORWARD),
    Kind(
        variations.long_axis,
        ("bfloat16",),
        r"sum|mean|norm|var|std|softmax|(?<!grouped_)mm\b|mv|dot|linear|loss|avg|_add|index_put|embedding(?!_bag)",
    ),
    Kind(
        variations.large_mean,
        pattern=FORWARD + ".*(var|std|cov|corrcoef|(layer|group|batch|instance)_norm)",
        relax=allow_rounding_the_mean,
    ),
    Kind(variations.negative_operands, ("int8", "int64"), "div|remainder|fmod|pow|gcd|lcm|shift"),
    Kind(variations.overhanging_windows, pattern="pool"),
    Kind(variations.masked_attention, pattern="attention"),
]


def cases(schema, dtype, full):
    """Some of the samples whose results are predictable, with arguments in this dtype."""
    generator = random.Random(schema.operator.name)
    samples = [
        x for x in testing.samples_of(schema.operator) if not (x.must_fail or x.unpredictable)
    ]
    for sample in samples if full else generator.sample(samples, min(len(samples), SAMPLES)):
        given, other = (sample.arguments(name, "cpu") for name in (dtype, "float64"))
        if given is None or other is None or schema.reference is None:
            continue
        arguments = schema.from_sample(given)
        pairs = zip(tensors_in(arguments), tensors_in(schema.from_sample(other)), strict=False)
        tested = [x for x, y in pairs if x.dtype != y.dtype]
        if tested:
            yield variations.Case(schema, arguments, tested, generator)


@pytest.fixture(autouse=True)
def _quietly():
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        yield


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.vary.__name__)
def test_varied_samples(kind, device, request):
    """A variation that PyTorch refuses need only not crash."""
    quirks = QUIRKS.get(kind.vary, {})
    varied = [
        (case.schema, arguments, dtype)
        for name in OWN
        if re.search(kind.pattern, name)
        for dtype in kind.dtypes
        for case in cases(signature(name), dtype, request.config.getoption("--full"))
        for arguments in kind.vary(case)
    ]
    accepted = accepted_by_pytorch([call[:2] for call in varied])
    problems = {}
    for (schema, arguments, dtype), comparable in zip(varied, accepted, strict=True):
        if not comparable or any(re.search(x, schema.operator.name) for x in quirks):
            schema.run_tenon(arguments, device)
            continue
        comparison = replay(schema.operator.name, arguments, device, dtype)
        comparison.unchecked |= {"strides", "aliasing"}
        kind.relax(comparison)
        if problem := comparison.difference():
            name = schema.operator.name
            problems.setdefault(name, f"{Call(name, arguments)}: {problem}")
    if problems:
        pytest.fail("\n".join(problems.values()), pytrace=False)
    assert any(accepted)


def overlapping(case):
    """The first destination repeats its elements; is an input; and lies across an input."""
    written = [x for i, x in enumerate(case.arguments) if case.schema.written[i]]
    targets = [x for x in tensors_in(written)[:1] if x.numel() > 1]
    for target in targets:
        yield case.changing(lambda x: x.flatten()[0].expand(x.shape), [target])
        others = [x for x in tensors_in(case.arguments) if x.dtype == target.dtype and x.numel()]
        others = [x for x in others if not any(x is y for y in tensors_in(written))]
        for source in others[:2]:
            for shift in 0, 1:
                memory = torch.cat([source.flatten(), target.flatten(), source.flatten()[:1]])
                places = {id(source): 0, id(target): shift}

                def place(x, memory=memory, places=places):
                    return memory[places[id(x)] :][: x.numel()].view(x.shape)

                yield case.changing(place, [source, target])


def overlap_problem(schema, arguments, device):
    """Tenon may do as PyTorch does, or else act as if it had read the inputs first."""
    comparison = Comparison(schema, arguments, device, "float32")
    if error := comparison.actual.error:
        # PyTorch only refuses repeated elements in some operators. The others' results are garbage.
        return (
            None if comparison.expected.error or "share memory" in str(error) else first_line(error)
        )
    if not comparison.expected.error and comparison.difference() is None:
        return None
    comparison.expected = schema.run_pytorch(map_tensors(torch.clone, arguments))
    if comparison.expected.error:
        return None
    comparison.unchecked.add("strides")
    index = [written for _, written in schema.operand_names(arguments)].index(True)
    return comparison.difference_in("operands", index)


def test_destinations_that_overlap(device, request):
    problems, compared = {}, 0
    for name in (name for name in WRITING if re.search(FORWARD, name)):
        for case in list(cases(signature(name), "float32", request.config.getoption("--full"))):
            for arguments in overlapping(case):
                compared += 1
                if problem := overlap_problem(case.schema, arguments, device):
                    problems.setdefault(name, f"{Call(name, arguments)}: {problem}")
    if problems:
        pytest.fail("\n".join(problems.values()), pytrace=False)
    assert compared
