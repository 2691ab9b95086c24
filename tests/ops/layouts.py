"""The same values in other layouts."""

import torch

GUARD_BYTE = 1  # Makes a valid bool, and a tiny float.


def placed(tensor, strides, offset):
    extent = sum(max(size - 1, 0) * step for size, step in zip(tensor.shape, strides, strict=True))
    memory = torch.empty((offset + extent + 4) * tensor.element_size(), dtype=torch.uint8)
    view = memory.fill_(GUARD_BYTE).view(tensor.dtype).as_strided(tensor.shape, strides, offset)
    return view.copy_(tensor)


def dense_strides(sizes):
    return torch.empty(sizes, device="meta").stride()


def transposed(tensor):
    """The first axis is the fastest."""
    return placed(tensor, dense_strides(tensor.shape[::-1])[::-1], 0)


def offset(tensor):
    return placed(tensor, tensor.stride(), 3)


def sliced(tensor):
    """Every other element of a larger tensor, with a gap after each row."""
    return placed(tensor, [2 * step for step in dense_strides([n + 1 for n in tensor.shape])], 1)


def conjugated(tensor):
    return tensor.conj_physical().conj()


def negated(tensor):
    """Not indices: PyTorch overlooks the sign of one in a list."""
    return tensor.neg()._neg_view() if tensor.is_floating_point() or tensor.is_complex() else tensor


def expanded(tensor):
    """Unlike the others, this changes the values: the first slice stands for all."""
    axes = [axis for axis, size in enumerate(tensor.shape) if size > 1]
    return tensor.narrow(axes[0], 0, 1).expand(tensor.shape) if axes else tensor
