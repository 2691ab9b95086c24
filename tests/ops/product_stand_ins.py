"""References, from their definitions, for the products that PyTorch can't run on the CPU."""

import itertools

import torch

aten = torch.ops.aten


def widened(overload):
    def product(*arguments, **coefficients):
        *operands, dtype = arguments
        own = operands[-1].dtype
        assert dtype == own or (own in (torch.float16, torch.bfloat16) and dtype == torch.float32)
        return overload(*(x.to(dtype) for x in operands), **coefficients)

    return product


def gradients_of(function, grad, operands, mask):
    with torch.enable_grad():
        operands = [x if x.requires_grad else x.detach().requires_grad_() for x in operands]
        found = torch.autograd.grad(function(*operands), operands, grad, create_graph=True)
    return tuple(x.contiguous() if wanted else None for x, wanted in zip(found, mask, strict=True))


def linear_backward(self, grad, weight, mask):
    bias = weight.new_zeros(len(weight))
    return gradients_of(aten.linear, grad, (self, weight, bias), mask)


def matmul_backward(grad, self, other, mask):
    return gradients_of(aten.matmul, grad, (self, other), mask)


def tensor_core_places(shape):
    """For each nibble of the packed words, the row and the column of its code."""
    tile, step, lane, word, nibble = torch.meshgrid(*map(torch.arange, (*shape, 8)), indexing="ij")
    column = 32 * (step * shape[3] + word) + 8 * (nibble % 4) + 2 * (lane % 4) + nibble // 4
    return 8 * tile + lane // 4, column


def nibbles(words):
    return words.unsqueeze(-1) >> 4 * torch.arange(8) & 15


def pack_for_tensor_cores(pairs, inner_tiles):
    assert inner_tiles in (2, 4, 8)
    codes = torch.stack([pairs >> 4, pairs & 15], -1).flatten(1).long()
    shape = (len(codes) // 8, codes.shape[1] // (16 * inner_tiles), 32, inner_tiles // 2)
    return (codes[tensor_core_places(shape)] << 4 * torch.arange(8)).sum(-1).int()


def per_code(x, group):
    return x.double().T.repeat_interleave(group, 1)


def times_weight(x, weight):
    assert x.dtype in (torch.float32, torch.float16, torch.bfloat16)
    return (x.double() @ weight.T).to(x.dtype)


def int4_for_tensor_cores(x, packed, group, scales_and_zeros):
    codes = torch.empty(8 * len(packed), x.shape[1], dtype=torch.int64)
    codes[tensor_core_places(packed.shape)] = nibbles(packed)
    scales, zeros = (per_code(part, group) for part in scales_and_zeros.unbind(2))
    return times_weight(x, (codes - 8) * scales + zeros)


def int4_with_zero_points(x, packed, group, scales, zeros):
    codes = nibbles(packed).flatten(1)
    return times_weight(x, (codes - per_code(zeros, group)) * per_code(scales, group))


def scaled_groups(a, b, a_scale, b_scale, offs, bias, scale_result, out_dtype, fast):
    a, b, products = a.double(), b.double(), []
    ends = range(1, len(a) + 1) if offs is None else offs.tolist()
    for group, (start, end) in enumerate(itertools.pairwise([0, *ends])):
        part = slice(start, end)
        if a.dim() == b.dim() == 2:
            left, rows = a[:, part], a_scale.reshape(len(ends), -1)[group]
            right, columns = b[part], b_scale.reshape(len(ends), -1)[group]
        else:
            left, rows = (a[part], a_scale[part]) if a.dim() == 2 else (a[group], a_scale[group])
            right, columns = (
                (b[:, part], b_scale[part]) if b.dim() == 2 else (b[group], b_scale[group])
            )
        products.append(left @ right * rows[:, None] * columns)
    joined = torch.stack(products) if a.dim() == b.dim() else torch.cat(products, a.dim() - 2)
    return joined.to(out_dtype or torch.bfloat16)


def scaled_groups_v2(a, b, a_scales, _, __, b_scales, ___, ____, offs, bias, out_dtype, *rest):
    return scaled_groups(a, b, a_scales[0], b_scales[0], offs, bias, None, out_dtype, False)


def into(function):
    def write(*arguments, **named):
        outs = [named.pop(name) for name in list(named) if name.startswith("out")]
        results = function(*arguments, **named)
        if isinstance(results, tuple):
            return tuple(o.resize_(x.shape).copy_(x) for o, x in zip(outs, results, strict=True))
        return outs[0].resize_(results.shape).copy_(results)

    return write


PRODUCT_STAND_INS = {
    "_convert_weight_to_int4pack": pack_for_tensor_cores,
    "_weight_int4pack_mm": int4_for_tensor_cores,
    "_weight_int4pack_mm_with_scales_and_zeros": int4_with_zero_points,
    "_scaled_grouped_mm": scaled_groups,
}
for name, function in {
    "linear_backward": linear_backward,
    "matmul_backward": matmul_backward,
    "_scaled_grouped_mm_v2": scaled_groups_v2,
}.items():
    PRODUCT_STAND_INS |= {name: function, f"{name}.out": into(function)}
for name in ("mm", "bmm", "addmm", "baddbmm"):
    function = widened(getattr(aten, name).default)
    PRODUCT_STAND_INS |= {f"{name}.dtype": function, f"{name}.dtype_out": into(function)}
