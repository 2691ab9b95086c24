"""Upsampling, at sizes and scales that sample calls don't reach."""

import random

import pytest
import tenon
import torch

aten = torch.ops.aten
FILTERS = [
    "upsample_bilinear2d",
    "upsample_bicubic2d",
    "_upsample_bilinear2d_aa",
    "_upsample_bicubic2d_aa",
    "_upsample_lanczos2d_aa",
]


@pytest.mark.parametrize("name", FILTERS)
def test_bytes_are_exact(twin, name):
    sizes = random.Random(0)
    for channels in (3, 3, 5, 5):
        x = torch.randint(256, (1, channels, sizes.randint(2, 60), sizes.randint(2, 60)))
        size = [sizes.randint(2, 90), sizes.randint(2, 90)]
        twin.check(getattr(aten, name).default, x.byte(), size, False)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize(
    ("size", "scales"),
    [([5, 16], (1.1, 2.3)), ([5, 7], (1.1, 1.1)), ([40, 2], (None, None)), ([30, 3], (2.0, 2.0))],
)
def test_the_gradient_is_the_transposed_matrix(name, size, scales):
    # PyTorch reads past the last image where a scale puts rows beyond it, so zeros follow.
    basis = torch.eye(40, 35, dtype=torch.float64).reshape(40, 1, 5, 7)[:35]
    matrix = getattr(aten, name)(basis, size, False, *scales).flatten(1)
    x = tenon.from_dlpack(torch.zeros(1, 1, 5, 7, dtype=torch.float64))
    x.requires_grad = True
    grad = torch.randn(1, 1, *size, dtype=torch.float64)
    y = tenon.call(f"aten::{name}", x, size, False, *scales)
    (found,) = tenon.grad(tenon.call("aten::sum", tenon.call("aten::mul.Tensor", y, grad)), [x])
    torch.testing.assert_close(torch.from_dlpack(found).flatten(), matrix @ grad.flatten())


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("scale", [1.005, 2.005])
def test_nearest_with_a_scale_that_rounds_to_a_whole_one(twin, scale, channels_last):
    for sizes in [(70, 90), (20, 20), (3, 4, 90), (150,)]:
        x = torch.randn(1, *sizes, 4).movedim(-1, 1)
        resample = getattr(aten, f"upsample_nearest{len(sizes)}d").vec
        twin.check(resample, x if channels_last else x.contiguous(), None, [scale] * len(sizes))


@pytest.mark.parametrize("channels_last", [False, True])
def test_passes_that_transpose_the_images(twin, channels_last):
    def laid_out(x):
        return x.movedim(-1, 1) if channels_last else x.movedim(-1, 1).contiguous()

    x = laid_out(torch.randint(256, (2, 45, 170, 3), dtype=torch.uint8))
    twin.check(aten._upsample_bicubic2d_aa.default, x, [37, 23], False)
    twin.check(aten._upsample_bicubic2d_aa.default, x.double(), [37, 23], False)
    grad = laid_out(torch.randn(1, 5, 9, 11, 19))
    twin.check(aten.upsample_nearest3d_backward.default, grad, [5, 9, 11], [1, 19, 4, 5, 7])
