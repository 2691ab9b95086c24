"""A sparse tensor has no elements of its own, and nothing may act as if it had."""

import numpy as np
import pytest
import tenon
import torch
from catalogue import DENSE
from outcome import TENON_ERRORS, leaves, map_leaves, signature
from sparse_exchange import assert_same, call, to_pytorch, to_tenon
from tenon._native import testing

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MATRIX = torch.tensor([[1.0, 0, 2], [0, 0, 0], [0, 3, 4]])


@pytest.fixture(params=["sparse_coo", "sparse_csr"])
def matrix(request):
    return call("to_sparse", to_tenon(MATRIX), layout=request.param)


def as_strided(x):
    return call("to_dense", x) if isinstance(x, tenon.Tensor) else x


def densified(value):
    return to_pytorch(map_leaves(as_strided, value))


def as_sparse(x):
    return call("to_sparse", x) if isinstance(x, tenon.Tensor) else x


def call_with_all(operator, arguments):
    schema = signature(operator.name)
    named = list(zip(schema.names, arguments, strict=True))[schema.positional :]
    return tenon.call(operator.name, *arguments[: schema.positional], **dict(named))


def test_a_dense_operator_refuses_or_gives_the_dense_answer():
    accepted = set()
    for operator in (op for op in tenon.operators() if op.name in DENSE):
        valid = (x for x in testing.samples_of(operator) if not (x.must_fail or x.unpredictable))
        sample = next(valid, None)
        given = sample and sample.arguments("float64", "cpu")
        for place, value in enumerate(given or []):
            if not any(isinstance(x, tenon.Tensor) for x in leaves(value)):
                continue
            arguments = sample.arguments("float64", "cpu")
            try:
                arguments[place] = map_leaves(as_sparse, arguments[place])
                result = call_with_all(operator, arguments)
            except TENON_ERRORS:
                continue
            accepted.add(operator.name)
            # The round trip turns -0 into 0.
            arguments = sample.arguments("float64", "cpu")
            arguments[place] = map_leaves(lambda x: as_strided(as_sparse(x)), arguments[place])
            expected = call_with_all(operator, arguments)
            try:
                assert_same(densified(result), to_pytorch(expected))
            except AssertionError as error:
                pytest.fail(f"{operator.name}({sample.text}), argument {place} sparse: {error}")
    assert {"aten::sin", "aten::mm.out", "aten::_foreach_abs", "aten::multiply.Tensor"} <= accepted


def test_repeated_bools_count_once():
    flags = to_tenon(torch.sparse_coo_tensor([[0, 0], [1, 1]], [True, True], (2, 2)))
    ones = to_tenon(torch.ones(2, 2))
    for name, *rest in (
        ("sum",),
        ("sum.dim_IntList", [0]),
        ("mul.Scalar", 3),
        ("mul.Tensor", ones),
        ("add.Tensor", as_sparse(ones)),
    ):
        expected = call(name, as_strided(flags), *map(as_strided, rest))
        assert_same(densified(call(name, flags, *rest)), to_pytorch(expected))


def test_a_refusal_names_the_operator_and_the_layout(matrix):
    with pytest.raises(NotImplementedError, match=f"aten::cos: .* {matrix.layout} .*to_dense"):
        call("cos", matrix)


@pytest.mark.parametrize(
    "use",
    [
        np.from_dlpack,
        np.asarray,
        lambda x: np.from_dlpack(x, copy=True),
        lambda x: x.tolist(),
        lambda x: x[1:],
        lambda x: x.__setitem__(0, 1.0),
        lambda x: call("as_strided", x, [1], [1]),
        lambda x: call("set_.source_Tensor", to_tenon(MATRIX), x),
        lambda x: call("set_data", x, to_tenon(MATRIX)),
        lambda x: call("resize_", x, [9]),
        lambda x: call("sin.out", to_tenon(MATRIX), out=x),
        lambda x: call("zeros.out", [3, 3], out=x),
    ],
)
def test_its_memory_is_never_used(matrix, use):
    with pytest.raises((*TENON_ERRORS, BufferError), match="sparse"):
        use(matrix)
    assert torch.equal(densified(matrix), MATRIX)


def test_printing_shows_the_parts():
    assert repr(to_tenon(MATRIX.to_sparse_csr())).splitlines() == [
        "sparse_csr float32[3, 3]",
        "crow_indices:",
        "tensor([0, 2, 2, 4], int64[4])",
        "col_indices:",
        "tensor([0, 2, 1, 2], int64[4])",
        "values:",
        "tensor([1., 2., 3., 4.], float32[4])",
    ]


def test_gradients_are_refused(matrix):
    weight = to_tenon(MATRIX)
    weight.requires_grad = True
    for attempt in (
        lambda: call("requires_grad_", matrix),
        lambda: call("mm", matrix, weight),
        lambda: call("to_sparse", weight),
        lambda: (
            call("embedding", weight, to_tenon(torch.tensor([1])), sparse=True).sum().backward()
        ),
    ):
        with pytest.raises(NotImplementedError, match="sparse"):
            attempt()
    with tenon.no_grad():
        assert torch.equal(to_pytorch(call("mm", matrix, weight)), MATRIX @ MATRIX)


def test_a_compiled_function_runs_eagerly_on_a_sparse_argument(matrix):
    product = tenon.compile(lambda a, b: [call("mm", a, b)])
    for scale in (1, 2, 4):
        (result,) = product(matrix, to_tenon(MATRIX))
        assert torch.equal(to_pytorch(result), scale * MATRIX @ MATRIX)
        call("add_.Tensor", matrix, matrix)


def test_a_recording_refuses_to_capture_one(matrix):
    for function in (lambda x: [call("mm", matrix, x)], lambda x: [matrix]):
        with pytest.raises((ValueError, NotImplementedError), match="sparse"):
            tenon.compile(function)(to_tenon(MATRIX))


def test_values_are_shared_with_the_tensor(matrix):
    values, copy = call("values", matrix), call("clone", matrix)
    call("mul_.Scalar", matrix, 2)
    call("add_.Scalar", values, 1)
    call("resize_", values, [1])
    assert torch.equal(densified(matrix), 2 * MATRIX + (MATRIX != 0))
    assert torch.equal(densified(copy), MATRIX)


def test_a_converted_tensor_shares_nothing(matrix):
    others = {"sparse_coo", "sparse_csr", "sparse_csc"} - {matrix.layout}
    for layout in others:
        call("mul_.Scalar", call("to_sparse", matrix, layout=layout), 2)
    call("mul_.Scalar", call("t", call("to_sparse", matrix)), 2)
    assert torch.equal(densified(matrix), MATRIX)


@pytest.mark.parametrize("name", ["_sparse_softmax", "_sparse_log_softmax"])
def test_a_softmax_along_a_named_dimension(name):
    named = call("rename_", to_tenon(MATRIX.to_sparse()), ["rows", "columns"])
    result = call("rename_", call(f"{name}.Dimname", named, "columns"), None)
    assert_same(to_pytorch(result), getattr(torch.ops.aten, name)(MATRIX.to_sparse(), 1))


def test_a_plugins_kernel_never_gets_one(matrix, mock_device):
    there = call("_to_copy", matrix, device=mock_device)
    assert torch.equal(densified(call("neg", there)), -MATRIX)
    with pytest.raises(NotImplementedError, match=f"mock::scale: .* {matrix.layout} "):
        tenon.call("mock::scale", there)


@pytest.mark.parametrize("part", ["crow_indices", "col_indices"])
@pytest.mark.parametrize("wrong", [-(2**40), 2**40])
def test_indices_spoiled_later_are_errors(part, wrong, device):
    spoiled = to_tenon(MATRIX.to_sparse_csr(), device)
    dense = to_tenon(MATRIX, device)
    call("fill_.Scalar", call("select.int", call(part, spoiled), 0, 1), wrong)
    for name, *arguments in (
        ("mm", spoiled, dense),
        ("_sparse_mm.reduce", spoiled, dense, "amax"),
        ("sparse_sampled_addmm", spoiled, dense, dense),
        ("sparse_mask", dense, spoiled),
        ("to_dense", spoiled),
    ):
        with pytest.raises((ValueError, IndexError)):
            call(name, *arguments)
            tenon.synchronize(device)


@pytest.mark.parametrize("coalesced", [False, True])
@pytest.mark.parametrize("wrong", [-1, 3])
def test_an_unchecked_entry_outside_the_rows_is_an_error(wrong, coalesced, device):
    parts = to_tenon([torch.tensor([[0, wrong], [1, 1]]), torch.ones(2)], device)
    spoiled = call("_sparse_coo_tensor_unsafe", *parts, [3, 3], is_coalesced=coalesced)
    for name, *arguments in (("mv", to_tenon(torch.ones(3), device)), ("to_sparse_csr",)):
        with pytest.raises(IndexError):
            call(name, spoiled, *arguments)
            tenon.synchronize(device)


def test_parts_move_between_devices(matrix, mock_device):
    there = call("_to_copy", matrix, device=mock_device)
    assert call("values", there).device == there.device != "cpu"
    assert_same(to_pytorch(call("_to_copy", there, device="cpu")), to_pytorch(matrix))


def test_time_and_memory_follow_the_entries(device):
    size, count = 10**6, 20_000
    generator = torch.Generator().manual_seed(0)
    indices = torch.randint(size, (2, count), generator=generator)
    indices[1, : count // 2] = indices[0, count // 2 :]
    theirs = torch.sparse_coo_tensor(indices, torch.rand(count, generator=generator), (size, size))
    vector = torch.rand(size, generator=generator)
    ours = to_tenon(theirs, device)
    assert_same(to_pytorch(call("mv", ours, to_tenon(vector, device))), theirs @ vector)
    assert_same(to_pytorch(call("to_sparse_csc", ours)), theirs.to_sparse_csc())
    assert_same(to_pytorch(call("mm", ours, ours)), theirs @ theirs)
    assert_same(to_pytorch(call("add.Tensor", ours, call("t", ours))), theirs + theirs.t())
    assert_same(to_pytorch(call("_sparse_sum.dim", ours, [0])), torch.sparse.sum(theirs, 0))


@pytest.mark.parametrize("width", [1, 3, 16, 24, 45, 128])
def test_a_nan_stays_in_its_row_of_a_product(width, device):
    generator = torch.Generator().manual_seed(0)
    lengths = torch.tensor([3, 0, 40, 16, 1, 17, 2])
    kept = torch.arange(41) < lengths[:, None]
    dense = torch.randint(1, 9, kept.shape, generator=generator) * kept.float()
    dense[3, 5] = torch.nan
    other = torch.randint(9, (41, width), generator=generator).float()
    expected = dense @ other
    other[40] = torch.inf  # No entry meets it.
    result = call("mm", to_tenon(dense.to_sparse_csr(), device), to_tenon(other, device))
    assert_same(to_pytorch(result), expected)
