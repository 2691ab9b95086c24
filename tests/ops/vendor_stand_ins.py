"""The operators named after one library, in terms of PyTorch's generic ones."""

import itertools
import math

import torch
from layer_stand_ins import DEFINITIONS, definition
from product_stand_ins import gradients_of, linear_backward

aten = torch.ops.aten


def convolve(x, w, b, padding, stride, dilation, groups, *hints):
    return aten.convolution(x, w, b, stride, padding, dilation, False, [0], groups)


def convolve_transposed(x, w, b, padding, extra, stride, dilation, groups, *hints):
    return aten.convolution(x, w, b, stride, padding, dilation, True, extra, groups)


def rectified(x, w, b, stride, padding, *rest):
    return convolve(x, w, b, padding, stride, *rest).relu()


def rectified_sum(x, w, z, alpha, b, stride, padding, *rest):
    return convolve(x, w, b, padding, stride, *rest).add_(z, alpha=alpha).relu()


def without_bias(function):
    return lambda x, w, *rest: function(x, w, None, *rest)


def pool_gradient(pool):
    return lambda grad, _, x, *window: gradients_of(lambda x: pool(x, *window), grad, [x], [1])[0]


def batch_norm_gradients(x, grad, *rest):
    return aten.native_batch_norm_backward(
        grad.contiguous(), x.contiguous(), *rest[:5], True, rest[5], [True] * 3
    )


def ctc(log_probs, targets, inputs, lengths, blank, deterministic, zero_infinity):
    def losses(x):
        sizes = (torch.as_tensor(inputs).tolist(), torch.as_tensor(lengths).tolist())
        return aten._ctc_loss(x.contiguous(), targets.contiguous(), *sizes, blank, zero_infinity)[0]

    ones = log_probs.new_ones(log_probs.shape[1])
    return losses(log_probs), gradients_of(losses, ones, [log_probs], [1])[0].detach()


def workspace():
    return torch.empty(0, dtype=torch.uint8)


def copy(x):
    return x.clone(memory_format=torch.contiguous_format)


DEFINITIONS.update(
    _cudnn_ctc_loss=ctc,
    _lstm_mps=lambda *given: (*aten.lstm.input(*given), workspace(), workspace(), workspace()),
    _mkldnn_reshape=lambda x, shape: copy(x.reshape(shape)),
    _mkldnn_transpose=lambda x, *dims: copy(x.transpose(*dims)),
    _mkldnn_transpose_=aten.transpose_,
    _mps_convolution=convolve,
    _mps_convolution_transpose=without_bias(convolve_transposed),
    _nnpack_available=lambda: False,
    _nnpack_spatial_convolution=lambda *given: convolve(*given, [1], 1),
    _triton_multi_head_attention=lambda *given: aten._native_multi_head_attention(*given)[0],
    _triton_scaled_dot_attention=lambda q, k, v, p: aten.scaled_dot_product_attention(
        q, k, v, None, p
    ),
    _use_cudnn_ctc_loss=lambda *given: False,
    _use_miopen_ctc_loss=lambda *given: False,
    cudnn_affine_grid_generator=lambda x, *size: aten.affine_grid_generator(x, size, True),
    cudnn_affine_grid_generator_backward=lambda x, *size: aten.affine_grid_generator_backward(
        x, size, True
    ),
    cudnn_batch_norm=lambda *given: (*aten.native_batch_norm(*given), workspace()),
    cudnn_batch_norm_backward=batch_norm_gradients,
    cudnn_convolution=without_bias(convolve),
    cudnn_convolution_add_relu=rectified_sum,
    cudnn_convolution_relu=rectified,
    cudnn_convolution_transpose=without_bias(convolve_transposed),
    cudnn_grid_sampler=lambda x, grid: aten.grid_sampler_2d(x, grid, 0, 0, True),
    cudnn_grid_sampler_backward=lambda x, grid, grad: aten.grid_sampler_2d_backward(
        grad, x, grid, 0, 0, True, [True, True]
    ),
    miopen_batch_norm=aten.native_batch_norm,
    miopen_batch_norm_backward=batch_norm_gradients,
    miopen_convolution=convolve,
    miopen_convolution_add_relu=rectified_sum,
    miopen_convolution_relu=rectified,
    miopen_convolution_transpose=convolve_transposed,
    miopen_ctc_loss=ctc,
    miopen_depthwise_convolution=convolve,
    mkldnn_adaptive_avg_pool2d=aten._adaptive_avg_pool2d,
    mkldnn_adaptive_avg_pool2d_backward=aten._adaptive_avg_pool2d_backward,
    mkldnn_convolution=convolve,
    mkldnn_linear=aten.linear,
    mkldnn_linear_backward=linear_backward,
    mkldnn_linear_backward_input=lambda size, grad, w: (grad @ w).reshape(size),
    mkldnn_linear_backward_weights=lambda grad, x, w, bias: linear_backward(
        x, grad, w, [0, 1, bias]
    )[1:],
    mkldnn_max_pool2d=aten.max_pool2d,
    mkldnn_max_pool2d_backward=pool_gradient(aten.max_pool2d),
    mkldnn_max_pool3d=aten.max_pool3d,
    mkldnn_max_pool3d_backward=pool_gradient(aten.max_pool3d),
    mkldnn_reorder_conv2d_weight=lambda w, *geometry: w.clone(),
    mkldnn_reorder_conv3d_weight=lambda w, *geometry: w.clone(),
    to_mkldnn=lambda x, dtype: copy(x.to(dtype or x.dtype)),
    to_mkldnn_backward=lambda grad, x: grad.to(x.dtype, copy=True),
)


@definition
def mps_convolution_backward(x, grad, w, padding, stride, dilation, groups, mask):
    geometry = (stride, padding, dilation, False, [0], groups)
    return aten.convolution_backward(grad, x, w, [len(w)], *geometry, mask)


@definition
def mps_convolution_transpose_backward(x, grad, w, padding, extra, stride, dilation, groups, mask):
    geometry = (stride, padding, dilation, True, extra, groups)
    return aten.convolution_backward(grad, x, w, None, *geometry, [*mask, False])[:2]


@definition
def fbgemm_linear_int8_weight(x, w, packed, sums, scale, zero, bias):
    """PyTorch's own, with the two arguments that only it can make."""
    w = w.contiguous()
    given = (aten.fbgemm_pack_quantized_matrix(w), w.sum(1, dtype=torch.int32) - zero * w.shape[1])
    return aten.fbgemm_linear_int8_weight(x, w, *given, scale, zero, bias)


DEFINITIONS["fbgemm_linear_int8_weight_fp32_activation"] = fbgemm_linear_int8_weight


@definition
def miopen_rnn(x, weights, stride, hx, cx, mode, hidden, layers, batch_first, *rest):
    dropout, train, both_ways, steps, _ = rest
    layer = [aten.rnn_relu, aten.rnn_tanh, aten.lstm, aten.gru][mode]
    given = (
        hx if cx is None else [hx, cx],
        weights,
        stride >= 4,
        layers,
        dropout,
        train,
        both_ways,
    )
    results = (
        layer.data(x, torch.tensor(steps), *given) if steps else layer.input(x, *given, batch_first)
    )
    return (*results, x.new_empty(0))[:3] + (workspace(), x.new_empty(0))


@definition
def _cudnn_rnn(x, weights, stride, flat, hx, cx, mode, hidden, projected, *rest):
    return miopen_rnn(x, weights, stride, hx, cx, mode, hidden, *rest)


@definition
def mkldnn_rnn_layer(x, w_ih, w_hh, b_ih, b_hh, h, c, reverse, *rest):
    outputs = {}
    for step in sorted(range(len(x)), reverse=reverse):
        h, c = aten.lstm_cell(x[step], [h, c], w_ih, w_hh, b_ih, b_hh)
        outputs[step] = h
    return torch.stack([outputs[step] for step in range(len(x))]), h, c, workspace()


def attend(q, k, v, bias=None, scale=None, before=None, after=None, from_end=False):
    """On [batch, heads, length, width]. Gives the result, and the logarithm of each row's total."""
    k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = q @ k.mT * (scale or q.shape[-1] ** -0.5) + (0 if bias is None else bias)
    shift = k.shape[2] - q.shape[2] if from_end else 0
    seen = torch.ones(scores.shape[2:], dtype=torch.bool)
    seen = seen if before is None else seen.triu(shift - before)
    seen = seen if after is None else seen.tril(shift + after)
    scores = scores.masked_fill(~seen, -math.inf)
    return scores.softmax(-1) @ v, scores.logsumexp(-1).detach()


def attend_packed(q, k, v, cum_q, cum_k, used=None, **options):
    """On [total length, heads, width]. The totals are a list, of [heads, length]."""
    assert cum_q[-1] == len(q) and cum_k[-1] == len(k)
    results, totals = [], []
    spans = zip(itertools.pairwise(cum_q), itertools.pairwise(cum_k), strict=True)
    for i, ((a, b), (c, d)) in enumerate(spans):
        d = d if used is None else c + used[i]
        result, total = attend(
            *(x.transpose(0, 1)[None] for x in (q[a:b], k[c:d], v[c:d])), **options
        )
        results.append(result[0].transpose(0, 1))
        totals.append(total[0])
    return torch.cat(results), totals


def swapped(*tensors):
    return [x.transpose(1, 2) for x in tensors]


def states(dtype=torch.int64, first=()):
    return torch.zeros(first, dtype=dtype), torch.zeros((), dtype=dtype)


def gradients(function, grad, *operands):
    return gradients_of(lambda *x: function(*x)[0], grad, operands, [True] * len(operands))


def flash(q, k, v, cum_q, cum_k, max_q, max_k, dropout, causal, debug=False, **named):
    after = 0 if causal else named.get("window_size_right")
    options = {"before": named.get("window_size_left"), "after": after, "from_end": True}
    if q.dim() == 3:
        used = named.get("seqused_k")
        result, totals = attend_packed(q, k, v, cum_q, cum_k, used, scale=named["scale"], **options)
        totals = torch.cat(totals, 1)
    else:
        result, totals = attend(*swapped(q, k, v), scale=named["scale"], **options)
        result = result.transpose(1, 2)
    return result, totals, *states(torch.uint64, [2]), q.new_empty(0)


def flash_of_float8(operands, factors, *given, **named):
    def restored(x, factor):
        heads = x.shape[2]
        return (
            x
            if factor is None
            else x * factor.repeat_interleave(heads // factor.shape[1], 1)[:, None, :, None]
        )

    result, *rest = flash(*map(restored, operands, factors), *given, **named)
    return result.bfloat16(), *rest


@definition
def _flash_attention_forward(*given, **named):
    if len(given) == 10:
        return flash(*given, **named)
    return flash_of_float8(given[:3], given[10:], *given[3:10], **named)


@definition
def _flash_attention_forward_no_dropout_inplace(out, *given, **named):
    result, totals, *_ = flash(*given, **named)
    out.copy_(result)
    return totals


@definition
def _flash_attention_backward(grad, q, k, v, out, totals, *given, **named):
    return gradients(lambda *x: flash(*x, *given[:6], **named), grad, q, k, v)


@definition
def _scaled_dot_product_flash_attention(q, k, v, *given, scale):
    factors, rest = given[:-3], (None, None, 0, 0, *given[-3:])
    operands = swapped(q, k, v)
    result, totals, *rest = (
        flash_of_float8(operands, factors, *rest, scale=scale)
        if factors
        else flash(*operands, *rest, scale=scale)
    )
    return result.transpose(1, 2), totals, None, None, q.shape[2], k.shape[2], *rest


@definition
def _scaled_dot_product_flash_attention_backward(grad, q, k, v, *given, scale):
    after = 0 if given[7] else None
    return gradients(lambda *x: attend(*x, None, scale, None, after, True), grad, q, k, v)


@definition
def _efficient_attention_forward(
    q, k, v, bias, cum_q, cum_k, max_q, max_k, p, kind, wanted, **named
):
    window = named.get("window_size")
    options = {"before": window and window - 1, "after": 0 if kind else None, "from_end": kind == 2}
    if cum_q is None:
        result, totals = attend(*swapped(q, k, v), bias, named["scale"], **options)
        result, max_q, max_k = result.transpose(1, 2), q.shape[1], k.shape[1]
    else:
        result, totals = attend_packed(
            q[0], k[0], v[0], cum_q, cum_k, scale=named["scale"], **options
        )
        result = result[None]
    room = -(-max_q // 32) * 32 * wanted
    totals = torch.stack(
        [aten.constant_pad_nd(x, [0, room - x.shape[1]], math.inf) for x in totals]
    )
    return result, totals, *states(), max_q, max_k


@definition
def _efficient_attention_backward(grad, q, k, v, bias, out, *given, **named):
    rest = (*given[:4], 0, given[8], False)
    return gradients(
        lambda *x: _efficient_attention_forward(*x, *rest, **named), grad, q, k, v, bias
    )


@definition
def _scaled_dot_product_efficient_attention(q, k, v, bias, wanted, p, causal, scale):
    given = (*swapped(q, k, v), bias, None, None, None, None, p, int(causal), wanted)
    result, *rest = _efficient_attention_forward(*given, scale=scale)
    return result.transpose(1, 2), *rest[:3]


@definition
def _scaled_dot_product_efficient_attention_backward(grad, q, k, v, bias, *given, scale):
    return gradients(
        lambda *x: attend(*x, scale, None, 0 if given[-1] else None), grad, q, k, v, bias
    )


@definition
def _cudnn_attention_forward(
    q, k, v, bias, cum_q, cum_k, max_q, max_k, wanted, p, causal, debug, **named
):
    options = {"scale": named["scale"], "after": 0 if causal else None}
    if q.dim() == 3:
        result, totals = attend_packed(q, k, v, cum_q, cum_k, **options)
        totals = torch.cat(totals, 1)
    else:
        result, totals = attend(q, k, v, bias, **options)
        totals = totals[..., None]
    return result, totals, None, None, max_q, max_k, *states(), None


@definition
def _scaled_dot_product_cudnn_attention(q, k, v, bias, *given, scale):
    lengths = (q.shape[2], k.shape[2])
    return _cudnn_attention_forward(q, k, v, bias, None, None, *lengths, *given, scale=scale)


@definition
def _cudnn_attention_backward(grad, q, k, v, out, totals, seed, offset, *given, scale):
    rest = (*given[:5], True, *given[5:], False)
    return gradients(lambda *x: _cudnn_attention_forward(*x, *rest, scale=scale), grad, q, k, v)


DEFINITIONS["_scaled_dot_product_cudnn_attention_backward"] = _cudnn_attention_backward


@definition
def _scaled_dot_product_attention_math_for_mps(q, k, v, mask, *given, **named):
    bias = torch.where(mask, q.new_zeros(()), -math.inf) if mask.dtype == torch.bool else mask
    return aten._scaled_dot_product_attention_math(q, k, v, bias, *given, **named)
