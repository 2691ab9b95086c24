"""Storages, files and fills, where a sample can't express the call or PyTorch is no reference."""

import pytest
import tenon
import torch
from outcome import download, uploaded

aten = torch.ops.aten


def call(name, *arguments, **named):
    return tenon.call(f"aten::{name}", *arguments, **named)


def test_questions_about_shared_storage(twin):
    x = torch.zeros(2, 3)
    for other in (x.view(2, 3), x.view(3, 2), x[1], x.view(torch.int32)):
        twin.check(aten.is_set_to.default, x, other)
        twin.check(aten._has_same_storage_numel.default, x, other)


def test_slice_inverse(twin):
    x = torch.arange(12.0).view(3, 4)
    twin.check(aten.slice_inverse.default, x[:, 1::2], x, 1, 1, None, 2)


def test_set_grows_the_storage(device):
    target, source = uploaded([torch.zeros(1), torch.tensor([1.0, 2])], device)
    call("set_.source_Tensor_storage_offset", target, source, 1, [4])
    call("fill_.Scalar", target, 7)
    assert download(target).tolist() == [7] * 4
    assert download(source).tolist() == [1, 7]


@pytest.mark.parametrize("rows", [2, 3, 6, 7, 8])
def test_wrapped_diagonal_in_any_layout(rows, device):
    """PyTorch is right only for a contiguous matrix."""
    [x] = uploaded([torch.zeros(2, rows).t()], device)
    call("fill_diagonal_", x, 1, True)
    assert torch.equal(download(x), torch.zeros(rows, 2).fill_diagonal_(1, wrap=True))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int32, torch.half, torch.float])
def test_a_tensor_filler_must_fit(twin, dtype):
    x = torch.zeros(3, dtype=dtype)
    values = [127, 128, -128, -129, 255, 256, -256, 2**31, -1.0, 2.0**31, 7e4, 1 + 0j, 1j]
    tensors = [
        *map(torch.tensor, [*values, torch.inf, torch.nan]),
        torch.tensor(1e300, dtype=float),
    ]
    for value in tensors:
        twin.check(aten.masked_fill.Tensor, x, torch.tensor([True, False, True]), value)
        twin.check(aten.index_fill.int_Tensor, x, 0, torch.tensor([1]), value)


def test_an_excluded_element_shares_no_gradient(device):
    """PyTorch gives a third to each here, and so loses the excluded element's share."""
    x, index, source = uploaded([torch.ones(1), torch.tensor([0, 0]), torch.ones(2)], device)
    source.requires_grad = True
    result = call("scatter_reduce.two", x, 0, index, source, "amax", include_self=False)
    assert download(tenon.grad([call("sum", result)], [source])[0]).tolist() == [0.5, 0.5]


def test_questions_about_the_device(mock_device):
    [here], [there] = (uploaded([torch.arange(3)], device) for device in ("cpu", mock_device))
    assert (call("get_device", here), call("get_device", there)) == (-1, 0)
    same, brought = call("_to_cpu", [here, there])
    assert call("is_set_to", same, here)
    assert torch.from_dlpack(brought).tolist() == [0, 1, 2]


def test_print(capfd):
    call("_print", "a line")
    assert capfd.readouterr().out == "a line\n"


def test_from_file(tmp_path):
    path = tmp_path / "values"
    call("fill_.Scalar", call("from_file", str(path), True, 3, dtype="uint8"), 7)
    assert path.read_bytes() == b"\7\7\7"
    private = call("from_file", str(path), size=2, dtype="uint8")
    assert download(call("add_.Scalar", private, 1)).tolist() == [8, 8]
    assert path.read_bytes() == b"\7\7\7"
    assert call("from_file", str(path)).shape == (0,)
    with pytest.raises(Exception, match="it has 3 bytes, but 4 are wanted"):
        call("from_file", str(path), size=1)
    with pytest.raises(Exception, match="not a regular file"):
        call("from_file", str(tmp_path), size=1)
