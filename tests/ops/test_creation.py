"""Conversions among all dtypes and between devices, and long ranges."""

import pytest
import tenon
import torch
from outcome import download, spelling
from tenon._native import testing

NAMES = (
    *("bool", "uint8", "int8", "int16", "int32", "int64", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64", "complex32", "complex64", "complex128"),
    *("float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"),
)
DTYPES = [getattr(torch, name) for name in NAMES]
pytestmark = pytest.mark.filterwarnings("ignore:ComplexHalf", "ignore:Casting complex")


def upload(x, device):
    memory = testing.copy_storage(tenon.from_dlpack(x.view(torch.uint8)), device)
    return testing.on_storage_of(memory, spelling(x.dtype), x.shape, x.stride(), 0)


def bytes_of(x):
    return x.contiguous().view(torch.uint8).tolist()


def converted(x, dtype, device):
    return download(tenon.call("aten::_to_copy", upload(x, device), dtype=spelling(dtype)))


@pytest.mark.parametrize("source", DTYPES, ids=NAMES)
def test_conversion_to_every_dtype(source, device):
    x = torch.tensor([0, 1, 0.004, 0.3, 2.5, 3.5, 17, 19, 100.7, 113]).to(source)
    for target in DTYPES:
        assert bytes_of(converted(x, target, device)) == bytes_of(x.to(target)), target


def test_unsigned_values_above_the_signed_range(device):
    for source, values in [
        (torch.uint16, [40000, 65535]),
        (torch.uint32, [3 * 10**9, 2**32 - 1]),
        (torch.uint64, [2**63, 2**63 + 2**39 + 1, 2**64 - 2**41]),
    ]:
        x = torch.tensor(values, dtype=source)
        for target in (torch.float32, torch.float64, torch.complex128, torch.int64, torch.bool):
            assert bytes_of(converted(x, target, device)) == bytes_of(x.to(target))
        assert converted(x.double(), source, device).tolist() == x.double().to(source).tolist()


@pytest.mark.parametrize("dtype", DTYPES[1:], ids=NAMES[1:])
def test_a_copy_keeps_every_bit(dtype, device):
    x = torch.arange(-(2**15), 2**15).to(torch.int16).view(dtype)
    if dtype in (torch.float16, torch.bfloat16) and device != "cpu":
        x = x[~x.isnan()]  # The ABI lets a backend widen a half, which may change a NaN's payload.
    copy = download(tenon.call("aten::clone", upload(x, device)))
    assert torch.equal(copy.view(torch.uint8), x.view(torch.uint8))


def test_copies_between_devices_convert_broadcast_and_keep_layouts(mock_device):
    x = torch.randn(2, 3, 4, 6)
    for source in (x, x.permute(0, 2, 3, 1), x[..., 1::2], x[:1].expand(2, 3, 4, 6), x[:0]):
        there = tenon.call("aten::_to_copy", tenon.from_dlpack(source), device=mock_device)
        back = torch.from_dlpack(tenon.call("aten::_to_copy", there, dtype="float16", device="cpu"))
        assert torch.equal(back, source.half())
        assert source.numel() == 0 or back.stride() == source.half().stride()

    target = torch.zeros(3, 12, dtype=torch.float64)
    tenon.call("aten::copy_", tenon.from_dlpack(target[:, ::2]), upload(x[0, 0, 0], mock_device))
    assert torch.equal(target[:, ::2], x[0, 0, :1].double().expand(3, 6))
    assert not target[:, 1::2].any()


def test_other_layouts_are_refused_by_name():
    with pytest.raises(NotImplementedError, match="sparse_coo"):
        tenon.call("aten::ones", [2], layout="sparse_coo")


@pytest.mark.parametrize("bounds", [(-1000, 1000, 0.1), (0.5, 2**24 + 99, 1), (5, -5, -1 / 3)])
def test_a_float32_range_is_within_a_rounding_of_exact(bounds, device):
    start, _, step = bounds
    values = download(tenon.call("aten::arange.start_step", *bounds, device=device))
    places = torch.arange(len(values))[-20000:]
    exact = start + places.double() * step
    torch.testing.assert_close(values[places].double(), exact, rtol=2**-23, atol=1e-10)
