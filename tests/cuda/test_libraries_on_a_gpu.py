"""Exchange with PyTorch's CUDA tensors, and the work that NVIDIA's libraries do."""

import pytest
import tenon
import torch


@pytest.fixture
def cuda(gpu):
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return gpu


@pytest.mark.parametrize("on_side_stream", [False, True])
def test_exchange_follows_slow_work_both_ways(on_side_stream, cuda):
    with torch.cuda.stream(torch.cuda.Stream() if on_side_stream else None):
        x = torch.zeros(1 << 26, device=cuda)
        for step in range(20):
            torch.cuda._sleep(5_000_000)
            y = torch.from_dlpack(tenon.call("aten::add.Tensor", x + 1, 1))
            torch.cuda._sleep(5_000_000)
            x = y.clone()
            del y
            tenon.call("aten::full", [1 << 26], -1.0, device=cuda)  # It may have y's memory.
            assert step % 5 or bool((x == 2 * step + 2).all())


def test_non_blocking_copies(cuda):
    x = torch.randn(1 << 20)
    source, target = (tenon.call("aten::_pin_memory", x * k) for k in (1, 0))
    remote = tenon.call("aten::_to_copy", source, device=cuda, non_blocking=True)
    tenon.call("aten::copy_", target, tenon.call("aten::neg", remote), True)
    tenon.synchronize(cuda)
    assert torch.equal(torch.from_dlpack(target), -x)


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    ("queries", "keys", "groups"), [(256, 256, 8), (200, 333, 2), (333, 200, 1)]
)
def test_fused_attention(queries, keys, groups, is_causal, cuda):
    q = torch.randn(2, queries, 8, 64, dtype=torch.float16).transpose(1, 2)
    k, v = torch.randn(2, 2, groups, keys, 64, dtype=torch.float16)
    options = {"is_causal": is_causal, "enable_gqa": True}
    operands = (x.to(cuda) for x in (q, k, v))
    actual = tenon.call("aten::scaled_dot_product_attention", *operands, **options)
    expected = torch.nn.functional.scaled_dot_product_attention(
        q.float(), k.float(), v.float(), **options
    )
    torch.testing.assert_close(
        torch.from_dlpack(actual).cpu().float(), expected, atol=3e-3, rtol=3e-3
    )


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64, torch.int64])
@pytest.mark.parametrize("sizes", [(1, 2500), (3, 100_001), (200, 2501)])
def test_long_sorts_are_stable(sizes, dtype, descending, cuda):
    x = (torch.randn(sizes) * 100).round().to(dtype)
    actual = tenon.call("aten::sort.stable", x.to(cuda), stable=True, descending=descending)
    for ours, expected in zip(actual, x.sort(stable=True, descending=descending), strict=True):
        assert torch.equal(torch.from_dlpack(ours).cpu(), expected)
