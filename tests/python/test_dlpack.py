import gc
import weakref

import numpy as np
import pytest
import tenon
import torch

DTYPES = """bool uint8 int8 int16 int32 int64 uint16 uint32 uint64 float16 bfloat16 float32 float64
complex32 complex64 complex128 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz"""


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("dtype", DTYPES.split())
def test_round_trip_shares_memory(dtype):
    original = torch.empty(4, 6, dtype=getattr(torch, dtype))[1:, ::2].t()
    tensor = tenon.from_dlpack(original)
    assert (tensor.dtype, tensor.device) == (dtype, "cpu")
    assert (tensor.shape, tensor.strides) == ((3, 3), (2, 6))
    back = torch.from_dlpack(tensor)
    assert (back.data_ptr(), back.dtype) == (original.data_ptr(), original.dtype)
    assert (back.shape, back.stride()) == (original.shape, original.stride())


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
def test_rank_0_and_empty(shape):
    array = np.full(shape, 1.5)
    np.testing.assert_array_equal(np.from_dlpack(tenon.from_dlpack(array)), array, strict=True)


def test_a_write_reaches_the_array():
    array = np.zeros(4, np.float32)
    tenon.call("aten::add_.Tensor", tenon.from_dlpack(array[1::2]), 2)
    assert array.tolist() == [0, 2, 0, 2]


def test_the_array_lives_as_long_as_any_borrower():
    array = np.arange(3.0)
    alive = weakref.ref(array)
    tensor = tenon.from_dlpack(array)
    untaken, borrowed = tensor.__dlpack__(), np.from_dlpack(tensor)
    del array, tensor
    gc.collect()
    assert alive() is not None and borrowed.tolist() == [0, 1, 2]
    del untaken, borrowed
    assert alive() is None


def test_a_read_only_array_is_shared_but_never_written():
    owner = np.ones((2, 2), np.float32)
    array = owner.view()
    array.flags.writeable = False
    tensor = tenon.from_dlpack(array)
    with pytest.raises(ValueError, match="read-only"):
        tenon.call("aten::add_.Tensor", tensor, 1)
    with pytest.raises(ValueError, match="read-only"):
        tenon.call("aten::mm.out", owner.copy(), owner.copy(), out=tensor)
    assert not np.from_dlpack(tensor).flags.writeable
    for value in (1, 3):  # Its owner may still change it.
        assert owner.sum() == 4
        owner *= value
        assert np.from_dlpack(tenon.call("aten::mm", tensor, tensor))[0, 0] == 2 * value**2


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (np.arange(4.0)[::-1], "negative strides"),
        (np.zeros(17, np.uint8)[1:].view(np.float32), "unaligned"),
        (torch.tensor([1j]).conj().imag, "negative bit"),
    ],
)
def test_memory_that_cannot_be_shared(array, reason):
    with pytest.raises(BufferError, match=reason):
        tenon.from_dlpack(array)


def test_something_that_is_no_array():
    with pytest.raises(TypeError, match="list has no __dlpack__"):
        tenon.from_dlpack([1, 2])


def test_a_producer_from_before_dlpack_1():
    class Old:
        def __dlpack__(self, stream=None):
            return np.arange(3).__dlpack__()

    assert np.from_dlpack(tenon.from_dlpack(Old())).tolist() == [0, 1, 2]


def test_copy_on_request():
    array = np.arange(3.0)
    copy = np.from_dlpack(tenon.from_dlpack(array), copy=True)
    assert copy.tolist() == [0, 1, 2] and not np.shares_memory(copy, array)


def test_a_device_tensor_leaves_only_as_a_copy(mock_device):
    tensor = tenon.call("aten::_to_copy", np.arange(3.0), device=mock_device)
    with pytest.raises(BufferError, match="copy it to cpu"):
        tensor.__dlpack__()
    assert np.from_dlpack(tensor, device="cpu").tolist() == [0, 1, 2]


def test_pytorchs_tensors_cross_by_the_c_exchange_api(monkeypatch):
    monkeypatch.delattr(torch.Tensor, "__dlpack__")
    original = torch.arange(6.0).view(2, 3).T[1:]
    back = tenon._native.share_as(tenon.from_dlpack(original), torch.Tensor)
    assert back.data_ptr() == original.data_ptr() and back.stride() == original.stride()
    del original
    assert back.tolist() == [[1, 4], [2, 5]]


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(2, requires_grad=True),
        lambda: torch.tensor([1j]).conj(),
        lambda: torch.tensor([1j]).conj().imag,
        lambda: torch.ones(2).to_sparse(),
    ],
)
def test_pytorchs_tensors_that_memory_alone_does_not_describe(make):
    with pytest.raises(BufferError):
        tenon.from_dlpack(make())
