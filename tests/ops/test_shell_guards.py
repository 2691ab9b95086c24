"""A quantized or nested tensor has no elements of its own, and nothing may act as if it had."""

import numpy as np
import pytest
import tenon
from catalogue import DENSE
from outcome import TENON_ERRORS, call_with_all, leaves, map_leaves
from shells import assert_same
from tenon import ops
from tenon._native import testing

MAKE = {
    "quantized": lambda x: ops.quantize_per_tensor(x.float(), 0.25, 3, "int8"),
    "nested": lambda x: ops._nested_tensor_from_tensor_list(x.unbind()),
}


def dense(x):
    if not isinstance(x, tenon.Tensor) or not (x.is_quantized or x.is_nested):
        return x
    return x.dequantize() if x.is_quantized else x.to_padded_tensor(0.0)


def plain():
    return tenon.tensor([[1.0, -2], [3, 4]])


@pytest.fixture(params=MAKE)
def kind(request):
    return request.param


def test_a_dense_operator_refuses_or_gives_the_dense_answer(kind):
    def shell(x):
        return MAKE[kind](x) if isinstance(x, tenon.Tensor) and x.dtype == "float32" else x

    accepted = set()
    for operator in (op for op in tenon.operators() if op.name in DENSE):
        # These ask about the dtype, or round their result to the grid.
        if kind == "quantized" and any(
            x in operator.name for x in ("copy", "result_type", "::is_")
        ):
            continue
        valid = (x for x in testing.samples_of(operator) if not (x.must_fail or x.unpredictable))
        sample = next(valid, None)
        for place, value in enumerate((sample and sample.arguments("float32", "cpu")) or []):
            if not any(
                isinstance(x, tenon.Tensor) and x.dtype == "float32" and x.numel()
                for x in leaves(value)
            ):
                continue
            arguments, same = (sample.arguments("float32", "cpu") for _ in range(2))
            try:
                arguments[place] = map_leaves(shell, arguments[place])
                same[place] = map_leaves(dense, arguments[place])
                result = call_with_all(operator, arguments)
            except TENON_ERRORS:
                continue
            accepted.add(operator.name)
            try:
                assert_same(map_leaves(dense, result), call_with_all(operator, same))
            except AssertionError as error:
                pytest.fail(f"{operator.name}({sample.text}), argument {place}: {error}")
    assert {"aten::relu_", "aten::detach"} <= accepted


@pytest.mark.parametrize(
    "use",
    [
        np.from_dlpack,
        np.asarray,
        lambda x: np.from_dlpack(x, copy=True),
        lambda x: x.tolist(),
        lambda x: x.sum(),
        lambda x: x.__setitem__(x, 1.0),
        lambda x: x.as_strided([1], [1]),
        lambda x: x.t_(),
        lambda x: x.resize_([9]),
        lambda x: x.requires_grad_(),
        lambda x: x.to_sparse(),
        lambda x: plain().to_sparse() * x,
        lambda x: tenon.call("aten::set_.source_Tensor", plain(), x),
        lambda x: tenon.call("aten::set_data", x, plain()),
        lambda x: ops.neg(plain().to(x.dtype), out=x),
        lambda x: ops.zeros([2, 2], out=x),
        lambda x: tenon.compile(lambda y: [dense(x) + y])(plain()),
    ],
)
def test_its_memory_is_never_used(kind, use):
    x = MAKE[kind](plain())
    with pytest.raises((*TENON_ERRORS, BufferError), match=kind):
        use(x)
    assert_same(dense(x), plain())


def test_a_compiled_function_runs_eagerly_on_one(kind):
    function = tenon.compile(lambda x: [dense(x.relu())])
    for factor in (1, -1):
        assert_same(function(MAKE[kind](plain() * factor)), (plain() * factor).relu())


def test_parts_move_between_devices(kind, mock_device):
    moved = MAKE[kind](plain()).to(mock_device).relu()
    assert moved.device == mock_device
    assert_same(dense(moved.to("cpu")), plain().relu())


def test_printing_shows_the_parts():
    assert repr(MAKE["quantized"](plain()[0])).splitlines() == [
        "quantized int8[2] with scale 0.25 and zero point 3",
        "codes:",
        "tensor([ 7, -5], int8[2])",
    ]
    assert repr(MAKE["nested"](plain())).splitlines() == [
        "nested float32[2, 2]",
        "0:",
        "tensor([ 1., -2.], float32[2])",
        "1:",
        "tensor([3., 4.], float32[2])",
    ]
