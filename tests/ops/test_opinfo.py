"""PyTorch's OpInfo: the calls that its samples, their gradients and its error inputs make."""

import collections
import warnings

import pytest
import torch
from gradients import GradientCheck, is_checked
from opinfo import ENTRIES, Sampler
from outcome import signature

SHOWN_FOR_A_SCHEMA = 3


def check_entry(name, device, share):
    problems, count = collections.defaultdict(list), 0
    with warnings.catch_warnings(action="ignore"):
        for call in Sampler(name, share).calls():
            count += 1
            if problem := call.problem(device):
                problems[call.name].append(f"{call}: {problem}")
    report = []
    for found in problems.values():
        more = len(found) - SHOWN_FOR_A_SCHEMA
        report += found[:SHOWN_FOR_A_SCHEMA] + ([f"  and {more} more"] if more > 0 else [])
    if report:
        pytest.fail("\n".join(report), pytrace=False)
    assert count, "the entry made no call"


@pytest.mark.parametrize("name", ENTRIES)
def test_entry(name, device, request):
    check_entry(name, device, None if request.config.getoption("--full") else 1)


@pytest.mark.parametrize("name", [name for name in ENTRIES if ENTRIES[name].supports_autograd])
def test_derivatives(name, device, request):
    sampler = Sampler(name, None if request.config.getoption("--full") else 1)
    with warnings.catch_warnings(action="ignore"):
        for call in sampler.differentiable_calls():
            schema = signature(call.name)
            if is_checked(schema.operator):
                problem = GradientCheck(schema, call.arguments, device).problem()
                assert problem is None, f"{call}: {problem}"


def test_samples_are_the_same_each_time():
    def drawn():
        samples = Sampler("nn_functional_poisson_nll_loss", None).samples(torch.float32, False)
        return [(sample.input.tolist(), sample.kwargs) for sample in samples]

    assert drawn() == drawn()
