"""Mixed precision, against `torch.autocast`."""

import threading
import warnings

import pytest
import tenon
import torch
from catalogue import TESTED_APART
from comparison import describe
from outcome import leaves, map_tensors, signature, spelling, tensors_in
from tenon._native import testing
from torch._subclasses import FakeTensorMode

FUNCTIONAL = [
    op.name
    for op in tenon.operators()
    if op.defined and op.name.startswith("aten::") and "!" not in op.schema
    if op.name not in TESTED_APART
    if isinstance(signature(op.name).reference, torch._ops.OpOverload)
]


def listed_for(key):
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    return [name for name in FUNCTIONAL if has_kernel(name, key)]


def valid_calls(schema, lower):
    """The first samples that PyTorch accepts: in float32, in the half type, and in both."""
    samples = [x for x in testing.samples_of(schema.operator) if not x.must_fail]
    for sample in samples[:3]:
        if (arguments := sample.arguments("float32", "cpu")) is None:
            continue
        arguments = schema.from_sample(arguments)
        if schema.run_pytorch(arguments).error:
            continue
        lowered = map_tensors(lambda x: x.to(lower) if x.dtype == torch.float32 else x, arguments)
        yield from (arguments, lowered, lowered[:1] + arguments[1:])


def dtypes_of(results):
    return [spelling(x.dtype) for x in tensors_in(results)]


def is_autocasts_doing(schema, arguments, actual, expected):
    """Whether either side does otherwise without it."""
    plain = schema.run_tenon(arguments, "cpu"), schema.run_pytorch(arguments)
    return [dtypes_of(x.results) for x in plain] != [
        dtypes_of(x.results) for x in (actual, expected)
    ]


def test_every_operators_dtypes_on_cpu():
    problems = {}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # PyTorch's linalg_polar has no half types, but under autocast its parts let them through.
        for name in (name for name in FUNCTIONAL if name != "aten::linalg_polar"):
            schema = signature(name)
            for arguments in valid_calls(schema, torch.bfloat16):
                with torch.autocast("cpu", torch.bfloat16), tenon.autocast("bfloat16"):
                    expected = schema.run_pytorch(arguments)
                    actual = schema.run_tenon(arguments, "cpu")
                if expected.error or dtypes_of(actual.results) == dtypes_of(expected.results):
                    continue
                if not is_autocasts_doing(schema, arguments, actual, expected):
                    continue
                given = [describe(x) for x in tensors_in(arguments)]
                got = actual.error or dtypes_of(actual.results)
                problems[name] = f"{name}{given}: {got}, not {dtypes_of(expected.results)}"
    assert not problems, "\n".join(problems.values())


def test_dtypes_on_other_devices_are_cudas(mock_device):
    """PyTorch's fake tensors follow CUDA's list without a GPU."""
    problems, compared = [], set()
    for name in listed_for("AutocastCUDA"):
        schema = signature(name)
        for arguments in valid_calls(schema, torch.float16):
            expected = dtypes_under_cuda_autocast(schema, arguments)
            with tenon.autocast("float16"):
                actual = schema.run_tenon(arguments, mock_device)
            if expected is not None:
                compared.add(name)
                if dtypes_of(actual.results) != expected:
                    problems.append(
                        f"{name}: {actual.error or dtypes_of(actual.results)}, not {expected}"
                    )
    assert not problems, "\n".join(problems)
    assert len(compared) > 50


def dtypes_under_cuda_autocast(schema, arguments):
    with FakeTensorMode():
        fakes = map_tensors(lambda x: torch.empty(x.shape, dtype=x.dtype, device="cuda"), arguments)
        named = dict(zip(schema.names, fakes, strict=True))
        torch.set_autocast_enabled("cuda", True)  # torch.autocast would look for a GPU.
        try:
            return dtypes_of(leaves(schema.reference(**named)))
        except Exception:  # It needs values, or PyTorch refuses it under autocast.
            return None
        finally:
            torch.set_autocast_enabled("cuda", False)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_values(dtype):
    x, weight, bias, labels = (
        torch.randn(5, 8),
        torch.randn(4, 8),
        torch.randn(4),
        torch.arange(5) % 4,
    )
    with torch.autocast("cpu", getattr(torch, dtype)), tenon.autocast(dtype):
        scores = tenon.call("aten::linear", x, weight, bias)
        loss = tenon.call("aten::cross_entropy_loss", scores, labels)
        torch.testing.assert_close(
            torch.from_dlpack(scores), torch.nn.functional.linear(x, weight, bias)
        )
        expected = torch.nn.functional.cross_entropy(torch.from_dlpack(scores), labels)
    torch.testing.assert_close(torch.from_dlpack(loss), expected)


def product_dtype(dtype=torch.float32):
    x = torch.ones(2, 2, dtype=dtype)
    return tenon.call("aten::mm", x, x).dtype


def test_what_is_left_alone():
    x = torch.ones(2, 2)
    with tenon.autocast("bfloat16"):
        assert product_dtype(torch.float64) == "float64"
        assert product_dtype(torch.int64) == "int64"
        assert tenon.call("aten::addmm_", x.clone(), x, x).dtype == "float32"
        third = torch.full((1, 1), 1 / 3)
        out = tenon.call("aten::mm.out", third, torch.ones(1, 1), out=torch.empty(1, 1))
        assert torch.from_dlpack(out) == third


def test_scopes_nest_and_belong_to_a_thread():
    elsewhere = []
    with tenon.autocast("bfloat16"):
        with tenon.autocast(None):
            assert product_dtype() == "float32"
        with tenon.autocast("float16"):
            assert product_dtype() == "float16"
        with pytest.raises(TypeError, match="not float64"), tenon.autocast("float64"):
            pass
        thread = threading.Thread(target=lambda: elsewhere.append(product_dtype()))
        thread.start()
        thread.join()
        assert product_dtype() == "bfloat16"
    assert [product_dtype()] == elsewhere == ["float32"]


def test_gradients_pass_through_the_conversions():
    x, weight = torch.randn(3, 4), torch.randn(2, 4)
    ours = tenon.from_dlpack(weight.clone())
    ours.requires_grad = weight.requires_grad = True
    with torch.autocast("cpu", torch.bfloat16), tenon.autocast("bfloat16"):
        loss = tenon.call("aten::sum", tenon.call("aten::linear", x, ours))
        expected = torch.nn.functional.linear(x, weight).sum()
    loss.backward()
    expected.backward()
    torch.testing.assert_close(torch.from_dlpack(ours.grad), weight.grad)
