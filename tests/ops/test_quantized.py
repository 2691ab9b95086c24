"""Quantized tensors, against PyTorch's."""

import functools
import math

import pytest
import tenon
import torch
from catalogue import group
from shells import Case, assert_same, check_schema, grid_of, to_tenon
from tenon import ops

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
aten = torch.ops.aten
RANDOM = torch.Generator().manual_seed(0)


def randn(*shape):
    return torch.randn(shape, generator=RANDOM)


X = randn(2, 3, 5, 4) * 3
EDGES = torch.tensor([-math.inf, -1e12, -1.25, -0.25, 0.25, 0.75, 63.75, 1e12, math.inf])
SCALES, ZEROS = torch.tensor([0.5, 0.03, 0.1]), torch.tensor([0, 3, 100])


@functools.cache
def quantized(kind="tensor"):
    if kind == "tensor":
        return torch.quantize_per_tensor(X, 0.05, 120, torch.quint8)
    return torch.quantize_per_channel(
        X, SCALES, ZEROS + 0.25 if kind == "fraction" else ZEROS, 1, torch.quint8
    )


def filled(result):
    side = ops if isinstance(result, tenon.Tensor) else aten
    return [side.int_repr(result) * 0, *grid_of(result, side)]


def cell(name, gates, state):
    """The weights are small, since FBGEMM's sums saturate on processors without VNNI."""
    weights = [
        torch.randint(-50, 50, (gates * 4, n), generator=RANDOM).to(torch.int8) for n in (5, 4)
    ]
    packed = [aten.fbgemm_pack_quantized_matrix(w) for w in weights]
    sums = [
        w.sum(1, dtype=torch.int32) - zero * w.shape[1]
        for w, zero in zip(weights, (2, -3), strict=True)
    ]
    biases = [randn(gates * 4), randn(gates * 4)]
    return Case(name, [randn(3, 5), state, *weights, *biases, *packed, *sums, 0.01, 0.02, 2, -3])


@functools.cache
def cases():
    q, by_channel, fractional = (quantized(kind) for kind in ("tensor", "channel", "fraction"))
    ranges = [X, X.abs() + 1, -X.abs(), X * 0, X * 1e-6, torch.tensor([-1.0, 1])]
    grid = {"scales": SCALES.double(), "zero_points": ZEROS, "axis": 1, "dtype": torch.qint8}
    return [
        *(
            Case("quantize_per_tensor", [x, scale, 3, dtype])
            for x, scale in ((X.mT, 0.03), (EDGES, 0.5), (X[:0], 1.0))
            for dtype in (torch.quint8, torch.qint8, torch.qint32)
        ),
        Case("quantize_per_tensor.tensor_qparams", [X, SCALES[1], ZEROS[1], torch.qint8]),
        Case("quantize_per_tensor.tensors", [[X, X[0], EDGES], SCALES, ZEROS, torch.quint8]),
        *(
            Case("quantize_per_channel", [X, SCALES, z, 1, torch.quint8])
            for z in (ZEROS, ZEROS + 0.25)
        ),
        Case("quantize_per_channel", [X.transpose(1, 3), SCALES, -ZEROS, 3, torch.qint8]),
        *(
            Case("quantize_per_tensor_dynamic", [x, dtype, reduced])
            for x in ranges
            for dtype, reduced in (
                (torch.quint8, False),
                (torch.qint8, True),
                (torch.float16, False),
            )
        ),
        *(
            Case("_choose_qparams_per_tensor", [x, reduced])
            for x in ranges
            for reduced in (False, True)
        ),
        *(
            Case("choose_qparams_optimized", [X.flatten(), n, 200, 0.16, bits])
            for n, bits in ((120, 4), (30, 2))
        ),
        Case("_make_per_tensor_quantized_tensor", [X.int(), 0.5, -2]),
        Case("_make_per_channel_quantized_tensor", [X.to(torch.int8), SCALES.double(), ZEROS, 1]),
        Case(
            "_empty_affine_quantized",
            [[2, 3]],
            {"scale": 0.5, "zero_point": 1, "dtype": torch.qint8},
            settle=filled,
        ),
        Case("_empty_per_channel_affine_quantized", [[2, 3]], grid, settle=filled),
        *(Case("empty_quantized", [[4, 3], x], settle=filled) for x in (q, by_channel)),
        *(
            Case(name, [x])
            for name in ("dequantize.self", "int_repr", "qscheme")
            for x in (q, by_channel, fractional)
        ),
        Case("dequantize.self", [X.double()]),
        Case("dequantize.self", [torch.quantize_per_tensor(X, 1e-3, -7, torch.qint32)]),
        Case("dequantize.tensors", [[q, by_channel]]),
        *(Case(name, [q]) for name in ("q_scale", "q_zero_point")),
        *(
            Case(f"q_per_channel_{part}", [x])
            for part in ("scales", "zero_points", "axis")
            for x in (by_channel, fractional)
        ),
        Case("quantized_max_pool1d", [q[0], [2], [1], [1]]),
        Case("quantized_max_pool2d", [q, [3, 2], [2, 1], [1, 0], [1, 2], True]),
        Case("quantized_max_pool3d", [q[None], [2, 2, 2], [1, 2, 1]]),
        Case("quantized_batch_norm", [q, randn(3), randn(3), randn(3), SCALES, 1e-3, 0.25, 100]),
        cell("quantized_lstm_cell", 4, [randn(3, 4), randn(3, 4)]),
        cell("quantized_gru_cell", 3, randn(3, 4)),
        cell("quantized_rnn_relu_cell", 1, randn(3, 4)),
        cell("quantized_rnn_tanh_cell", 1, randn(3, 4)),
    ]


@pytest.mark.parametrize("name", sorted(group("quantized")))
def test_schema(name, device):
    check_schema(name, cases(), device)


@pytest.mark.parametrize(
    "call",
    [
        "q.relu()",
        "q.clone().relu_()",
        "q.detach().to('cpu').transpose(2, 3).contiguous()",
        "q.permute(1, 0, 3, 2).reshape(6, -1).t().narrow(0, 1, 2)",
        "q.select(0, 1).unsqueeze(0).squeeze().flatten(1).view(-1, 5)[1:].unbind()",
        "q[:1].expand(2, -1, -1, -1).squeeze(1)",
        "ops.max_pool2d(q, [2, 2]), ops.max_pool1d(q[0], [2]), ops.max_pool3d(q[None], [2, 2, 2])",
        "q.clone().copy_(x * 2), q[0].clone().copy_(q[1])",
        "c.clone(), q.equal(q.clone()), q.equal(q.relu()), q.numel(), q.shape",
    ],
)
def test_dense_operators_that_take_them(call, device):
    given = {"q": quantized(), "c": quantized("channel"), "x": X}
    ours = {name: to_tenon(x, device) for name, x in given.items()}
    assert_same(eval(call, ours | {"ops": ops}), eval(call, given | {"ops": aten}))


def test_a_view_shares_the_codes():
    q = to_tenon(quantized())
    q[1].relu_()
    assert_same([q[0], q[1]], [quantized()[0], quantized()[1].relu()])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("ops.quantize_per_tensor(x, 1.0, 256, 'uint8')", "zero_point must be from 0 to 255"),
        ("ops.quantize_per_tensor(x, 1.0, 0, 'int16')", "codes must be uint8, int8 or int32"),
        ("ops.quantize_per_tensor(x.double(), 1.0, 0, 'int8')", "only float32"),
        ("ops.quantize_per_tensor(x.requires_grad_(), 1.0, 0, 'int8')", "no derivative"),
        ("ops.quantize_per_channel(x, s, z, 0, 'int8')", "3 scales for axis 0"),
        ("ops.quantize_per_channel(x, s, z, 4, 'int8')", "no axis 4"),
        ("ops.quantize_per_channel(x, s, z * 2, 1, 'int8')", "each zero point must be a code"),
        ("ops.quantize_per_tensor_dynamic(x / 0, 'int8', False)", "must be finite"),
        ("ops._make_per_tensor_quantized_tensor(q, 1.0, 0)", "is quantized"),
        ("ops.choose_qparams_optimized(x, 121, 200, 0.16, 4)", "numel must be"),
        ("c.q_scale()", "quantized per channel"),
        ("c.t()", "quantized per channel"),
        ("q.q_per_channel_axis()", "must be quantized per channel"),
        ("x.int_repr()", "must be quantized"),
        ("q.float()", "use dequantize"),
        ("q.copy_(c)", "different grids"),
        ("x.copy_(q)", "use dequantize"),
        ("q + q", "add isn't defined for the quantized layout; use dequantize first"),
    ],
)
def test_bad_input(call, message):
    given = {"q": quantized(), "c": quantized("channel"), "x": X, "s": SCALES, "z": ZEROS}
    with pytest.raises((ValueError, TypeError, IndexError, NotImplementedError), match=message):
        eval(call, {name: to_tenon(x) for name, x in given.items()} | {"ops": ops})
