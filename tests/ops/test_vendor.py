"""The vendors' operators beside what PyTorch itself has of them here, and the refused schemas."""

import re

import pytest
import tenon
import torch
from catalogue import group
from comparison import describe, same_strides
from outcome import call_tenon, leaves, map_tensors

aten = torch.ops.aten
X, W = torch.randn(2, 3, 7, 6), torch.randn(4, 3, 2, 2)
STATE = [torch.randn(3, 2), torch.randn(3, 2)]
LSTM = [torch.randn(8, 5), torch.randn(8, 2), torch.randn(8), torch.randn(8)]


@pytest.mark.parametrize(
    ("name", "opaque", "arguments"),
    [
        ("mkldnn_convolution", False, (X, W, W[:, 0, 0, 0].clone(), [1, 0], [2, 1], [1, 2], 1)),
        ("mkldnn_linear", True, (X, torch.randn(2, 6), torch.randn(2))),
        ("mkldnn_max_pool2d", True, (X, [3, 2], [2, 1], [1, 0], [1, 1], True)),
        ("mkldnn_adaptive_avg_pool2d", True, (X, [1, 3])),
        *(
            (
                "mkldnn_rnn_layer",
                False,
                (
                    torch.randn(4, 3, 5),
                    *LSTM,
                    *STATE,
                    reverse,
                    [],
                    2,
                    2,
                    1,
                    True,
                    False,
                    reverse,
                    False,
                ),
            )
            for reverse in (False, True)
        ),
    ],
)
def test_as_pytorch_runs_it_with_onednn(name, opaque, arguments, device):
    given = map_tensors(torch.Tensor.to_mkldnn, arguments) if opaque else arguments
    expected = [x.to_dense() for x in leaves(getattr(aten, name)(*given))[:3]]
    torch.testing.assert_close(leaves(call_tenon(device, name, *arguments))[:3], expected)


@pytest.mark.parametrize("length_first", [False, True])
@pytest.mark.parametrize(
    ("name", "rest"),
    [
        ("_scaled_dot_product_flash_attention", ()),
        ("_scaled_dot_product_efficient_attention", (None, True)),
        ("_scaled_dot_product_efficient_attention", (None, False)),
        ("_scaled_dot_product_cudnn_attention", (None, True)),
        ("_flash_attention_forward", (None, None, 3, 3, 0.0, False, False)),
        ("_efficient_attention_forward", (None, None, None, None, None, 0.0, 0, True)),
    ],
)
def test_attention_has_the_layouts_of_pytorchs_meta_kernels(name, rest, length_first, device):
    x = torch.randn(2, 3, 5, 8).half()
    x = x.transpose(1, 2) if length_first else x
    ours = call_tenon(device, name, x, x, x, *rest)
    theirs = getattr(aten, name)(*[x.to("meta")] * 3, *rest)
    assert list(map(describe, ours)) == list(map(describe, theirs))
    assert same_strides(ours[0], theirs[0]) and same_strides(ours[1], theirs[1])


def test_fused_attention_refuses_what_it_cannot_repeat():
    x = torch.ones(1, 1, 2, 4)
    with pytest.raises(NotImplementedError, match="dropout .* use scaled_dot_product_attention"):
        call_tenon("cpu", "_scaled_dot_product_flash_attention", x, x, x, 0.5)
    with pytest.raises(NotImplementedError, match="alibi_slopes"):
        given = (x, x, x, None, None, 1, 1, 0.0, False, False)
        call_tenon("cpu", "_flash_attention_forward", *given, alibi_slopes=torch.ones(2))


def test_a_refused_call_gives_the_reason():
    with pytest.raises(NotImplementedError, match=re.escape("aten::_cslt_compress: its 2:4")):
        tenon.call("aten::_cslt_compress", torch.ones(4, 4))
    assert not group("internal") & {op.name for op in tenon.operators() if op.defined}
