"""What the layers are compared with where PyTorch's own CPU kernel won't do.

An entry of `DEFINITIONS` is the mathematics of an operator that PyTorch has only for CUDA.
"""

import functools

import torch
from torch.utils._pytree import tree_map_only

# PyTorch's kernels take the memory of these operators' tensors to be contiguous, without checking.
IGNORING_STRIDES = {
    "_ctc_loss",
    "_embedding_bag_dense_backward",
    "_fused_adagrad",
    "_fused_adam",
    "_fused_adamw",
    "_fused_sgd",
    "_masked_softmax",
    "_rowwise_prune",
    "_scaled_dot_product_flash_attention_for_cpu_backward",
    "_weight_norm_differentiable_backward",
    "_weight_norm_interface",
    "_weight_norm_interface_backward",
    "ctc_loss",
    "native_batch_norm_backward",
    "native_layer_norm_backward",
    "rrelu_with_noise",
}
DEFINITIONS = {}


def stand_in_for(operator, kernel, destinations):
    """`kernel` is PyTorch's, and `destinations` has the names of the out= arguments."""
    function = operator.name.removeprefix("aten::").partition(".")[0]
    if function.removesuffix("_") in IGNORING_STRIDES:
        return functools.partial(on_contiguous_copies, kernel)
    if function in DEFINITIONS:
        return functools.partial(into, destinations, DEFINITIONS[function])
    return kernel


def on_contiguous_copies(kernel, *arguments, **named):
    copied = {}

    def copy(tensor):
        if tensor.is_contiguous():
            return tensor
        return copied.setdefault(tensor, tensor.contiguous())

    arguments, named = tree_map_only(torch.Tensor, copy, (arguments, named))
    results = kernel(*arguments, **named)
    for tensor, dense in copied.items():
        if not torch.equal(tensor.nan_to_num(), dense.nan_to_num()):
            tensor.copy_(dense)
    originals = {dense: tensor for tensor, dense in copied.items()}
    return tree_map_only(torch.Tensor, lambda x: originals.get(x, x), results)


def into(destinations, definition, *arguments, **named):
    outs = [named.pop(name) for name in destinations]
    results = definition(*arguments, **named)
    if not outs:
        return results
    results = results if isinstance(results, tuple) else (results,)
    return tuple(out.resize_(x.shape).copy_(x) for out, x in zip(outs, results, strict=True))


def definition(function):
    DEFINITIONS[function.__name__] = function
    return function


@definition
def _fused_rms_norm_backward(grad, x, shape, rstd, weight, mask):
    assert list(x.shape[-len(shape) :]) == list(shape)
    weighted = grad if weight is None else grad * weight
    along = (weighted * x).mean(tuple(range(-len(shape), 0)), keepdim=True)
    gradients = (weighted * rstd - x * rstd**3 * along, (grad * x * rstd).sum_to_size(shape))
    return tuple(x.contiguous() if on else None for x, on in zip(gradients, mask, strict=True))


@definition
def _fused_dropout(x, p, generator=None):
    assert x.is_floating_point() or x.is_complex()
    mask = torch.empty_like(x, dtype=torch.uint8).bernoulli_(p)
    return x * mask / p, mask


@definition
def _masked_scale(x, mask, scale):
    assert x.is_floating_point()
    return x * mask * scale


def by_channel(x):
    return x.transpose(0, 1).flatten(1)


def spread(vector, x, default=None):
    return default if vector is None else vector.reshape(x.shape[1], *[1] * (x.dim() - 2))


@definition
def batch_norm_stats(x, eps):
    variance, mean = torch.var_mean(by_channel(x.detach()), 1, correction=0)
    return mean, (variance + eps).rsqrt()


@definition
@torch.no_grad()
def batch_norm_gather_stats_with_counts(x, means, rstds, mean, variance, momentum, eps, counts):
    count = counts.sum()
    shares = counts.double() / count
    first = shares @ means.double()
    second = shares @ (rstds.double() ** -2 - eps + means.double() ** 2) - first**2
    if mean is not None:
        mean.lerp_(first.to(mean.dtype), momentum)
        variance.lerp_((second * count / (count - 1)).to(variance.dtype), momentum)
    return first.to(means.dtype), (second + eps).rsqrt().to(means.dtype)


@definition
def batch_norm_gather_stats(x, means, *rest):
    counts = torch.full([len(means)], rest[-1])
    return batch_norm_gather_stats_with_counts(x, means, *rest[:-1], counts)


@definition
def batch_norm_elemt(x, weight, bias, mean, rstd, eps):
    return (x - spread(mean, x)) * spread(rstd, x) * spread(weight, x, 1) + spread(bias, x, 0)


@definition
def batch_norm_backward_reduce(grad, x, mean, rstd, weight, for_x, for_weight, for_bias):
    plain, centred = by_channel(grad).sum(1), by_channel(grad * (x - spread(mean, x))).sum(1)
    sums = (plain, centred, centred * rstd, plain.clone())
    wanted = (for_x, for_x, for_weight, for_bias)
    return tuple(total if on else None for total, on in zip(sums, wanted, strict=True))


@definition
def batch_norm_backward_elemt(grad, x, mean, rstd, weight, plain, centred, counts):
    slope = spread(rstd**2 * centred, x)
    correction = (spread(plain, x) + (x - spread(mean, x)) * slope) / counts.sum()
    return (grad - correction) * spread(rstd, x) * spread(weight, x, 1)


def biased(gates, bias):
    return gates if bias is None else gates + bias


def dense(*tensors):
    return tuple(x if x is None else x.contiguous() for x in tensors)


@definition
def _thnn_fused_lstm_cell(from_input, from_hidden, cx, input_bias=None, hidden_bias=None):
    i, f, g, o = (biased(from_input, input_bias) + biased(from_hidden, hidden_bias)).chunk(4, 1)
    i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
    cy = f * cx + i * g
    return dense(o * cy.tanh(), cy, torch.cat([i, f, g, o], 1).detach())


@definition
def _thnn_fused_lstm_cell_backward_impl(to_hy, to_cy, cx, cy, workspace, has_bias):
    sigmoid, tanh = torch.ops.aten.sigmoid_backward, torch.ops.aten.tanh_backward
    i, f, g, o = workspace.chunk(4, 1)
    to_cy = to_cy + tanh(to_hy * o, cy.tanh())
    gates = [sigmoid(to_cy * g, i), sigmoid(to_cy * cx, f), tanh(to_cy * i, g)]
    gates = torch.cat([*gates, sigmoid(to_hy * cy.tanh(), o)], 1)
    return dense(gates, to_cy * f, gates.sum(0) if has_bias else None)


@definition
def _thnn_fused_lstm_cell_backward(*arguments):
    gates, to_cx, to_bias = _thnn_fused_lstm_cell_backward_impl(*arguments)
    return gates, gates, to_cx, to_bias, to_bias


@definition
def _thnn_fused_gru_cell(from_input, from_hidden, hx, input_bias=None, hidden_bias=None):
    a, b = biased(from_input, input_bias).chunk(3, 1), biased(from_hidden, hidden_bias).chunk(3, 1)
    r, z = (a[0] + b[0]).sigmoid(), (a[1] + b[1]).sigmoid()
    n = (a[2] + r * b[2]).tanh()
    return dense((1 - z) * n + z * hx, torch.cat([r, z, n, hx, b[2]], 1).detach())


@definition
def _thnn_fused_gru_cell_backward(grad, workspace, has_bias):
    sigmoid, tanh = torch.ops.aten.sigmoid_backward, torch.ops.aten.tanh_backward
    r, z, n, hx, share = workspace.chunk(5, 1)
    to_n = tanh(grad * (1 - z), n)
    both = [sigmoid(to_n * share, r), sigmoid(grad * (hx - n), z)]
    gates = [torch.cat([*both, last], 1) for last in (to_n, to_n * r)]
    return dense(*gates, grad * z, *(x.sum(0) if has_bias else None for x in gates))
