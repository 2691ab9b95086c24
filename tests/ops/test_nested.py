"""Nested tensors, against PyTorch's."""

import functools

import pytest
import tenon
import torch
from catalogue import group
from shells import Case, assert_same, check_schema, to_tenon
from tenon import ops

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
aten = torch.ops.aten
nest = torch._nested_tensor_from_tensor_list
RANDOM = torch.Generator().manual_seed(0)


def randn(*shape):
    return torch.randn(shape, generator=RANDOM)


VALUES, PADDED, OFFSETS = randn(6, 4), randn(3, 4, 4), torch.tensor([0, 2, 2, 6])
MASK = torch.tensor([[1, 1, 0, 0], [1, 0, 0, 0], [1, 1, 1, 1]]).bool()
MEMBERS = [randn(2, 4), randn(1, 4), randn(3, 4)]
W, B = randn(3, 4), randn(4)


def jagged(values, offsets, dummy=None, lengths=None, ragged_idx=1):
    return torch.nested.nested_tensor_from_jagged(values, offsets, lengths, ragged_idx)


def jagged_from_padded(padded, offsets, dummy, ragged_idx):
    """The definition, since PyTorch's operator only runs with its own dummy."""
    rows = [x.narrow(ragged_idx - 1, 0, n) for x, n in zip(padded, offsets.diff(), strict=True)]
    return jagged(torch.cat(rows, ragged_idx - 1), offsets, ragged_idx=ragged_idx)


def select_gradient(grad, self, dim, index):
    """The definition, since PyTorch's kernel fails along any axis but the first."""
    members = [torch.zeros_like(x) for x in self.unbind()]
    for member, own in zip(members, grad.unbind(), strict=True):
        member.select(dim - 1, index).copy_(own)
    return nest(members)


@functools.cache
def cases():
    n, uneven = nest(MEMBERS), nest([randn(2, 3), randn(3, 1), randn(0, 2)])
    j, holed = jagged(VALUES, OFFSETS), jagged(VALUES, OFFSETS, None, torch.tensor([1, 0, 3]))
    sizes = n._nested_tensor_size()
    tables = [torch.tensor(x) for x in ([[2, 2], [1, 3]], [[1, 4], [9, 2]], [1, 10])]
    scattered = torch._nested_view_from_buffer(VALUES.flatten(), *tables)
    return [
        Case("_nested_tensor_from_tensor_list", [MEMBERS]),
        Case("_nested_tensor_from_tensor_list", [[VALUES.T, VALUES[:0]], torch.float64]),
        Case("_nested_tensor_from_tensor_list", [[]]),
        Case("_nested_view_from_buffer", [VALUES.flatten(), *tables]),
        *(
            Case("_nested_view_from_jagged", given, reference=jagged)
            for given in ([VALUES, OFFSETS, B], [VALUES.T, OFFSETS, B, torch.tensor([1, 0, 3]), 2])
        ),
        *(
            Case(f"_nested_tensor_{part}", [x])
            for part in ("size", "strides", "storage_offsets")
            for x in (n, scattered)
        ),
        *(
            Case(f"_nested_get_{part}", [x])
            for part in ("values", "offsets", "lengths", "ragged_idx", "min_seqlen", "max_seqlen")
            for x in (jagged(VALUES, OFFSETS), holed)
        ),
        Case(
            "_nested_compute_contiguous_strides_offsets", [torch.tensor([[2, 3], [2, 0], [1, 2]])]
        ),
        *(
            Case(name, given)
            for name in ("to_padded_tensor", "nested_to_padded_tensor")
            for given in (
                [n, -1.0],
                [uneven, 2.0],
                [n, 0.0, [4, 3, 5]],
                [scattered.contiguous(), 1.0],
            )
        ),
        Case("to_padded_tensor", [j, 7.0, [3, 3, 4]]),
        Case("_jagged_to_padded_dense_forward", [VALUES, [OFFSETS], [3], 7.0]),
        Case("_padded_dense_to_jagged_forward", [PADDED, [OFFSETS], 6]),
        Case("_padded_dense_to_jagged_forward", [PADDED[..., 0], [OFFSETS]]),
        *(
            Case(
                "_nested_from_padded_tensor",
                [PADDED, OFFSETS, B, axis],
                reference=jagged_from_padded,
            )
            for axis in (1, 2)
        ),
        Case("_nested_from_padded", [PADDED, sizes]),
        Case("_nested_from_padded", [PADDED.view(3, 2, 4, 2), sizes, True]),
        Case("_nested_from_padded_and_nested_example", [PADDED, n]),
        Case("_nested_tensor_from_mask", [PADDED, MASK]),
        Case("_nested_tensor_from_mask", [PADDED, ~MASK, False]),
        *(Case("_nested_tensor_from_mask_left_aligned", [PADDED, x]) for x in (MASK, ~MASK)),
        Case("_nested_tensor_softmax_with_shape", [randn(3, 2, 3, 3), n]),
        Case("_nested_sum_backward", [n.sum(-1, keepdim=True), n, [2], True]),
        Case("_nested_select_backward", [MEMBERS[2], n, 0, 2]),
        Case(
            "_nested_select_backward",
            [nest([x[:, 0] for x in MEMBERS]), n, 2, 1],
            reference=select_gradient,
        ),
    ]


@pytest.mark.parametrize("name", sorted(group("nested")))
def test_schema(name, device):
    check_schema(name, cases(), device)


def kinds():
    """Packed, with gaps between the members, jagged, and jagged with gaps."""
    tables = [torch.tensor(x) for x in ([[2, 4], [1, 4]], [[1, 2], [4, 1]], [1, 12])]
    return [
        nest(MEMBERS),
        torch._nested_view_from_buffer(VALUES.flatten(), *tables),
        jagged(VALUES, OFFSETS),
        jagged(VALUES, OFFSETS, None, torch.tensor([1, 0, 3])),
    ]


@pytest.mark.parametrize("kind", range(4))
@pytest.mark.parametrize(
    "call",
    [
        "x.abs().sqrt().neg().exp().sin().cos().tanh().sigmoid()",
        "ops.gelu(x) * ops.silu(x) / (x.relu() + 1) - x",
        "2 * x + b",
        "x.relu_().add_(x, alpha=2)",
        "x.clone().copy_(x * 2).double().detach()",
        "x.softmax(-1)",
        "x.log_softmax(-2)",
        "ops.linear(x, w, b[:3])",
        "ops.layer_norm(x, [4], b, b)",
    ],
)
def test_a_dense_operator_acts_on_each_member(call, kind, device):
    theirs = kinds()[kind]
    x, w, b = to_tenon([theirs, W, B], device)
    result = eval(call, {"ops": ops, "x": x, "w": w, "b": b})
    expected = [eval(call, {"ops": aten, "x": x.clone(), "w": W, "b": B}) for x in theirs.unbind()]
    assert result.layout == x.layout
    assert_same([*result.unbind(), result[-1]], [*expected, expected[-1]])
    assert result.numel() == sum(x.numel() for x in expected)


def test_members_are_views_of_the_values():
    values = to_tenon(VALUES)
    x = ops._nested_view_from_jagged(values, *to_tenon([OFFSETS, B, torch.tensor([1, 0, 3])]))
    x.neg_()
    assert_same([values, x.values()], [VALUES * torch.tensor([-1, 1, -1, -1, -1, 1])[:, None]] * 2)
    assert x.shape == (3, 3, 4) and tenon.call("aten::size.int", x, 2) == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("ops._nested_tensor_from_tensor_list([v, v[0]])", "each member must have rank 2"),
        ("ops._nested_tensor_from_tensor_list([v.requires_grad_()])", "can't have a gradient"),
        ("ops._nested_view_from_jagged(v, o * 2, v)", "doesn't fit"),
        ("ops._nested_view_from_jagged(v, o.flip(0), v)", "doesn't fit"),
        ("ops._nested_view_from_jagged(v, o, v, o)", "one more offset than members"),
        ("ops._nested_view_from_jagged(v, o, v, None, 3)", "ragged_idx must be"),
        ("ops._nested_view_from_buffer(v[0], o[None, 3:], o[None, 1:2], o[:1])", "isn't inside"),
        ("ops._nested_view_from_buffer(v[0], o[None, 1:2], -o[None, 1:2], o[1:2])", "isn't inside"),
        ("ops._nested_tensor_from_mask(p, ~m)", "true only before"),
        ("ops._padded_dense_to_jagged_forward(p[:, :3], [o])", "but its padded form"),
        ("ops._nested_get_offsets(n)", "must have the jagged layout"),
        ("n.to_padded_tensor(0.0, [3, 2, 4])", "but its padded form"),
        ("n + p", "a dense operand must have rank 0 or 1"),
        ("n + ops._nested_tensor_from_tensor_list([v])", "must have the same sizes"),
        ("n.softmax(0)", "not the one that lists them"),
        ("n.select(0, 3)", "no member 3"),
        ("tenon.call('aten::size.int', n, 1)", "is ragged"),
        ("ops.linear(n, v.requires_grad_())", "no derivative with a nested operand"),
        ("n.sum()", "sum isn't defined for the nested layout; use to_padded_tensor first"),
    ],
)
def test_bad_input(call, message):
    given = {"n": nest(MEMBERS), "v": VALUES, "o": OFFSETS, "p": PADDED, "m": MASK}
    with pytest.raises((ValueError, TypeError, IndexError, NotImplementedError), match=message):
        eval(call, {name: to_tenon(x) for name, x in given.items()} | {"ops": ops, "tenon": tenon})
