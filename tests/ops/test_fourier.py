"""Fourier transforms at lengths of every kind, against PyTorch's in float64."""

import math

import pytest
import tenon
import torch

# Each radix; rows too short to turn and long enough; ragged vectors; large prime factors.
LENGTHS = [1, 2, 3, 7, 16, 30, 61, 67, 134, 143, 256, 400, 625, 1009, 4096, 6006]


def transform(name, x, device, *arguments):
    placed = tenon.call("aten::_to_copy", tenon.from_dlpack(x), device=device)
    result = tenon.call(f"aten::fft_{name}", placed, *arguments)
    return torch.from_dlpack(tenon.call("aten::_to_copy", result, device="cpu"))


def check_length(n, rows, dtype, device):
    parts = torch.randn(2, rows, n, dtype=dtype)
    z = torch.complex(*parts)
    for name, x in (("fft", z), ("ifft", z), ("rfft", parts[0]), ("irfft", z)):
        wide = x.to(torch.promote_types(x.dtype, torch.float64))
        expected = getattr(torch.fft, name)(wide, n)
        error = (transform(name, x, device, n) - expected).norm() / expected.norm()
        # In float64 the reference errs as much as we do.
        assert error <= torch.finfo(dtype).eps * (1 + math.log2(n) / 2), (name, rows)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("n", LENGTHS)
def test_accuracy(n, dtype, device):
    for rows in (1, 19):
        check_length(n, rows, dtype, device)


def test_more_lengths_than_have_tables_kept(device):
    for n in [*range(40, 60), 40]:
        check_length(n, 2, torch.float32, device)


@pytest.mark.parametrize("n", [1, 8, 17, 60, 134, 1001])
def test_the_default_made_of_maps(n, mock_device):
    """The mock device has no routine of its own."""
    check_length(n, 3, torch.float32, "mock")


def test_rows_do_not_affect_each_other(device):
    x = torch.randn(3, 24)
    clean = transform("rfft", x, device)
    x[1, 5] = torch.nan
    assert torch.equal(transform("rfft", x, device)[::2], clean[::2])


@pytest.mark.parametrize("on_mock", [False, True])
def test_a_recording_transforms_new_values(on_mock, device, mock_device):
    def round_trip(x):
        return [tenon.call("aten::fft_irfft", tenon.call("aten::fft_rfft", x), x.shape[-1])]

    compiled = tenon.compile(round_trip)
    for x in torch.randn(3, 2, 34):
        placed = tenon.call(
            "aten::_to_copy", tenon.from_dlpack(x), device="mock" if on_mock else device
        )
        result = tenon.call("aten::_to_copy", compiled(placed)[0], device="cpu")
        torch.testing.assert_close(torch.from_dlpack(result), x)
