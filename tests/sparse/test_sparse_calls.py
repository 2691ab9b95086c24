"""The calls in `sparse_calls.txt`, against PyTorch."""

import collections
import contextlib
import functools
import re
from pathlib import Path

import pytest
import tenon
import torch
from catalogue import SPARSE
from outcome import TENON_ERRORS, map_tensors
from sparse_exchange import assert_same, call, to_pytorch, to_tenon
from sparse_operands import Operands

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

USUAL_DTYPES = (torch.float32, torch.bfloat16, torch.int32, torch.complex128)
OTHER_DTYPES = (torch.float64, torch.float16, torch.int64, torch.int8, torch.bool, torch.complex64)
HALVES = (torch.bfloat16, torch.float16)


def read_calls():
    calls, names = collections.defaultdict(list), []
    for line in Path(__file__).with_name("sparse_calls.txt").read_text().splitlines():
        if line.lstrip().startswith("#"):
            continue
        if line.startswith(" "):
            for name in names:
                calls[name].append(line.strip())
        else:
            names = line.split()
    return calls


def find_forms():
    """For each operator, the schemas of the sparse group that are derived from it."""
    forms = collections.defaultdict(list)
    for form in (op for op in tenon.operators() if op.name in SPARSE and op.base):
        root = form
        while root.base:
            root = root.base
        forms[root.name.removeprefix("aten::")].append(form)
    return forms


CALLS, FORMS = read_calls(), find_forms()


@functools.cache
def compiled(text):
    return compile(text, text, "eval")


class Case:
    def __init__(self, name, line, dtype):
        self.name, self.dtype = name, dtype
        self.mark, self.text, self.result = re.fullmatch("(!*)(.*?)(?:=> (.*))?", line).groups()

    def arguments(self, dtype):
        names = Operands(dtype).names() | {"given": lambda *args, **kwargs: (args, kwargs)}
        return *eval(compiled(f"given({self.text})"), names), names

    def run_pytorch(self, dtype):
        args, kwargs, names = self.arguments(dtype)
        if self.result:
            result = eval(compiled(self.result), names | dict(zip("abc", args, strict=False)))
        else:
            function, _, overload = self.name.partition(".")
            packet = getattr(torch.ops.aten, function)
            result = getattr(packet, overload or "default")(*args, **kwargs)
        return map_tensors(torch.Tensor.detach, [result, args])

    def expected(self):
        """The result and the arguments afterwards. A half type's are float32's, rounded once."""
        if self.dtype not in HALVES:
            return self.run_pytorch(self.dtype)

        def rounded(x):
            if x.dtype != torch.float32:
                return x
            unsorted = x.layout == torch.sparse_coo and not x.is_coalesced()
            return (x.coalesce() if unsorted else x).to(self.dtype)

        return map_tensors(rounded, self.run_pytorch(torch.float32))

    def uploaded(self, device):
        args, kwargs, _ = self.arguments(self.dtype)
        if "layout" in kwargs and not any(isinstance(x, torch.Tensor) for x in args):
            kwargs["device"] = device
        return to_tenon(args, device), {key: to_tenon(x, device) for key, x in kwargs.items()}

    def check_error(self, device):
        args, kwargs = self.uploaded(device)
        # Another device may report a bad index later, when it is waited for.
        with pytest.raises(TENON_ERRORS, match=r"^aten::" if device == "cpu" else None):
            call(self.name, *args, **kwargs)
            tenon.synchronize(device)
        if self.mark == "!":
            with pytest.raises((RuntimeError, IndexError, TypeError, ValueError)):
                self.run_pytorch(self.dtype)

    def check(self, device):
        args, kwargs = self.uploaded(device)
        try:
            expected = self.expected()
        except (RuntimeError, TypeError):
            if self.dtype == torch.float32:
                raise
            # PyTorch lacks many kernels outside the floats.
            with contextlib.suppress(*TENON_ERRORS):
                to_pytorch(call(self.name, *args, **kwargs))
            return
        result = call(self.name, *args, **kwargs)
        actual = to_pytorch([result, args])
        if self.dtype in HALVES:
            actual = map_tensors(
                lambda x: x.coalesce() if x.is_sparse and x.dtype == self.dtype else x, actual
            )
        assert_same(actual, expected)
        if self.dtype == torch.float32:
            for form in FORMS[self.name]:
                self.check_form(form, result, expected[0], device)

    def check_form(self, form, model, expected, device):
        args, kwargs = self.uploaded(device)
        kwargs = {key: x for key, x in kwargs.items() if re.search(rf" {key}[=,]", form.schema)}
        before = to_pytorch(args)
        if "out" in form.writes:
            kwargs["out"] = call("zeros_like", model)
        result = tenon.call(form.name, *args, **kwargs)
        assert_same(to_pytorch([result, kwargs.get("out", result)]), [expected, expected])
        assert_same(to_pytorch(args), before)


@pytest.mark.parametrize("name", CALLS)
def test_calls(name, device, request):
    dtypes = USUAL_DTYPES + (OTHER_DTYPES if request.config.getoption("--full") else ())
    problems = []
    for line in CALLS[name]:
        for dtype in dtypes[:1] if line.startswith("!") else dtypes:
            case = Case(name, line, dtype)
            try:
                case.check_error(device) if case.mark else case.check(device)
            except (AssertionError, pytest.fail.Exception, *TENON_ERRORS) as error:
                problems.append(f"{line}\n    {dtype}: {' '.join(str(error).split())[:250]}")
                break
    if problems:
        pytest.fail("\n  ".join([name, *problems]), pytrace=False)


def test_every_sparse_schema_has_a_valid_call():
    valid = [name for name, lines in CALLS.items() if any(x[0] != "!" for x in lines)]
    called = {f"aten::{name}" for name in valid}
    called |= {form.name for name in valid for form in FORMS[name]}
    assert len(SPARSE) == 159
    assert not SPARSE - called
