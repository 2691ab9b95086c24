"""Ways to turn a sample call into one of a kind that tensor libraries have got silently wrong.

Each takes a `Case`, and yields lists of arguments.
"""

import random
from dataclasses import dataclass
from math import inf, nan

import layouts
import torch
from outcome import Signature, map_tensors, tensors_in

LONG = 3000


@dataclass
class Case:
    schema: Signature
    arguments: list
    tested: list  # The tensors that have the dtype under test, rather than a fixed one.
    random: random.Random

    def changing(self, change, tensors=None):
        chosen = {id(x) for x in (self.tested if tensors is None else tensors)}
        return map_tensors(lambda x: change(x) if id(x) in chosen else x, self.arguments)

    def resizing(self, size, change):
        """Changes each axis of that size, so that operands which matched still do."""

        def resize(x):
            for axis in (axis for axis in range(x.dim()) if x.shape[axis] == size):
                x = change(x, axis)
            return x

        return map_tensors(resize, self.arguments)

    def setting(self, /, **values):
        names = self.schema.names
        return [values.get(name, x) for name, x in zip(names, self.arguments, strict=True)]

    def sizes(self):
        return sorted({size for x in self.tested for size in x.shape if size > 1})


def channels_last(case):
    images = [x for x in case.tested if x.dim() in (4, 5)]
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    for chosen in (images[:1], images) if images else ():
        yield case.changing(lambda x: x.contiguous(memory_format=formats[x.dim()]), chosen)


def emptied(case, sizes):
    for size in sizes:
        if all(x.shape.count(size) <= 1 for x in tensors_in(case.arguments)):
            yield case.resizing(size, lambda x, axis: x.narrow(axis, 0, 0).clone())


def empty_batch(case):
    return emptied(case, case.tested[0].shape[:1])


def empty_inner_axis(case):
    return emptied(case, [size for size in case.sizes() if size not in case.tested[0].shape[:1]])


def planted(case, value):
    for tensor in (x for x in case.tested[:3] if x.numel() > 0):
        place = torch.tensor(case.random.randrange(tensor.numel()))
        changed = tensor.clone().put_(place, torch.tensor(value, dtype=tensor.dtype))
        yield case.changing(lambda _, changed=changed: changed, [tensor])


def one_nan(case):
    return planted(case, nan)


def one_infinity(case):
    yield from planted(case, inf)
    yield from planted(case, -inf)


def nan_beside_beta_of_zero(case):
    if "beta" in case.schema.names and "alpha" in case.schema.names:
        yield case.setting(self=torch.full_like(case.arguments[0], nan), beta=0)


def wide_integers(case):
    yield case.changing(lambda x: x + (2**53 + 1), case.tested[:1])
    yield case.changing(lambda x: x - (2**53 + 1))


def rank_0_operand(case):
    """One of a wider dtype, inside a larger storage."""
    if torch.Tag.pointwise not in getattr(case.schema.reference, "tags", ()):
        return
    for tensor in case.tested[:3] if len(case.tested) > 1 else ():
        for dtype in torch.float64, torch.int64:
            yield case.changing(
                lambda _, d=dtype: layouts.offset(torch.tensor(3, dtype=d)), [tensor]
            )


def long_axis(case):
    """Of values with one sign, whose sum would stall in half precision."""
    for size in case.sizes():
        if all(x.shape.count(size) <= 1 for x in tensors_in(case.arguments)):
            longer = case.resizing(size, lambda x, axis, n=LONG // size: torch.cat([x] * n, axis))
            yield map_tensors(lambda x: x.abs() if x.is_floating_point() else x, longer)


def large_mean(case):
    yield case.changing(lambda x: x + 20000, case.tested[:1])


def negative_operands(case):
    for chosen in (case.tested[:1], case.tested[1:], case.tested):
        yield case.changing(lambda x: -3 * x.abs() - 1, chosen)


def overhanging_windows(case):
    if "ceil_mode" not in case.schema.names or case.schema.names[0] != "self":
        return
    axes = int(case.schema.operator.name.partition("pool")[2][0])
    for _ in range(8):
        kernel = [case.random.randint(1, 4) for _ in range(axes)]
        yield case.setting(
            kernel_size=kernel,
            stride=[case.random.randint(1, 4) for _ in kernel],
            padding=[case.random.randint(0, size // 2) for size in kernel],
            ceil_mode=True,
            count_include_pad=case.random.random() < 0.5,
        )


def masked_attention(case):
    """Causal masks that aren't square, and a row with nothing to attend to."""
    if not {"query", "key", "value", "is_causal"} <= {*case.schema.names}:
        return
    if case.schema.names[0] != "query":
        return
    query, key, value = case.arguments[:3]
    yield case.setting(query=torch.cat([query] * 3, -2), attn_mask=None, is_causal=True)
    longer = {"key": torch.cat([key, -key], -2), "value": torch.cat([value, value + 1], -2)}
    yield case.setting(**longer, attn_mask=None, is_causal=True)
    mask = query.new_zeros(query.shape[-2], key.shape[-2])
    mask[:1] = -inf
    yield case.setting(attn_mask=mask, is_causal=False)
