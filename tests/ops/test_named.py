"""Named dimensions. PyTorch has dropped them, so the reference is its positional operators."""

import re
import warnings

import pytest
import tenon
import torch
from catalogue import group
from comparison import Comparison
from outcome import Signature, leaves, map_leaves, tensors_in, uploaded
from tenon import ops
from tenon._native import testing

NAMED = [testing.operator_named(name) for name in sorted(group("named")) if "sparse" not in name]
BY_RULE = [op for op in NAMED if op.base is not None]
LETTERS = "abcdefgh"


def named(names, *shape, device="cpu", **options):
    """Gives a tensor with one letter or `*` for each dimension, and PyTorch's with its values."""
    plain = torch.randn(shape or [2 + LETTERS.find(x) % 3 for x in names], **options)
    return uploaded(plain, device).rename(list(names)), plain


def holds(tensor, names, expected):
    assert tensor.names == tuple(names)
    torch.testing.assert_close(torch.from_dlpack(tensor.detach().cpu()), expected)


class ByName(Signature):
    """PyTorch runs the positional operator, and Tenon the one that takes names."""

    def __init__(self, op):
        super().__init__(op.base.name)
        self.twin, self.dims = op, re.findall(r"[( ]Dimname\S* (\w+)", op.schema)

    def _run(self, function, arguments, kind, errors):
        if kind is tenon.Tensor:
            function = self.call_by_name
        return super()._run(function, arguments, kind, errors)

    def call_by_name(self, *positional, **keywords):
        given = dict(zip(self.names, positional, strict=False)) | keywords
        is_factory = self.dims == ["names"]
        first = positional[0] if is_factory else leaves(positional[0])[0]
        self.given = list(LETTERS[: len(first) if is_factory else first.ndim])
        if is_factory:
            given["names"] = self.given
        else:
            first.rename_(self.given)
            given |= {x: map_leaves(self.given.__getitem__, given[x]) for x in self.dims}
        self.chosen = leaves([given[x] for x in self.dims])
        results = tenon.call(self.twin.name, **given)
        self.found = [list(x.names) for x in tensors_in(results, tenon.Tensor)]
        return results

    def expected_names(self, rank):
        if "gather" in self.twin.name and rank != len(self.given):  # An empty index has any rank.
            return ["*"] * rank
        if "transpose" in self.twin.name:
            swap = dict(zip(self.chosen, reversed(self.chosen), strict=True))
            return [swap.get(x, x) for x in self.given]
        return [x for x in self.given if rank == len(self.given) or x not in self.chosen]

    def can_name(self, arguments):
        if self.dims == ["names"]:
            return True
        rank = leaves(arguments[0])[0].dim()
        axes = leaves([arguments[self.names.index(x)] for x in self.dims])
        return axes and all(axis is not None and -rank <= axis < rank for axis in axes)


@pytest.mark.parametrize("op", BY_RULE, ids=[op.name.removeprefix("aten::") for op in BY_RULE])
def test_an_overload_with_names_is_the_positional_one(op, device):
    schema, compared = ByName(op), 0
    for sample in testing.samples_of(op.base):
        arguments = None if sample.must_fail else sample.arguments("float32", "cpu")
        if arguments is None or not schema.can_name(arguments := schema.from_sample(arguments)):
            continue
        with warnings.catch_warnings(action="ignore"):
            comparison = Comparison(schema, arguments, device, "float32", sample.unpredictable)
            assert comparison.difference() is None, sample.text
        if not comparison.actual.error:
            compared += 1
            assert schema.found == [schema.expected_names(len(x)) for x in schema.found]
    assert compared


def test_the_samples_for_other_devices_run():
    for op in NAMED:
        keywords = re.findall(
            r"(\w+)(?:=[^,)]*)?[,)]",
            re.sub(r"\(\w!?[^()]*\)", "", op.schema.partition(") ->")[0]) + ")",
        )
        outcomes = set()
        for sample in testing.samples_of(op):
            if (arguments := sample.arguments("float32", "cpu")) is None:
                continue
            try:
                tenon.call(op.name, **dict(zip(keywords, arguments, strict=True)))
                assert not sample.must_fail, f"{op.name}: {sample.text}"
                outcomes.add("ran")
            except (ValueError, TypeError, IndexError, RuntimeError):
                outcomes.add("failed")
        assert "ran" in outcomes, op.name


# For a tensor named "abc": the other arguments, the result's names, and its values.
OWN = {
    "rename": ([["x", "*", "z"]], "x*z", lambda x: x),
    "rename_": ([None], "***", lambda x: x),
    "refine_names": ([["a", "b", "c"]], "abc", lambda x: x),
    "align_to": ([["c", "d", "a", "b"]], "cdab", lambda x: x.permute(2, 0, 1)[:, None]),
    "align_to.ellipsis_idx": ([["b", "d"], 1], "bacd", lambda x: x.transpose(0, 1)[..., None]),
    "align_as": ("cbda", "cbda", lambda x: x.permute(2, 1, 0)[:, :, None]),
    "align_tensors": ("dabc", "dabc", lambda x: x[None]),
    "flatten.named_out_dim": ([1, -1, "x"], "ax", lambda x: x.flatten(1)),
    "flatten.using_names": (["b", "b", "x"], "axc", lambda x: x),
    "flatten.DimnameList": ([["a", "b"], "x"], "xc", lambda x: x.flatten(0, 1)),
    "unflatten.Dimname": (["c", [2, -1], ["x", "y"]], "abxy", lambda x: x.unflatten(2, [2, 2])),
    "diagonal.Dimname": (
        {"outdim": "x", "dim1": "c", "dim2": "a", "offset": -1},
        "bx",
        lambda x: x.diagonal(-1, 2, 0),
    ),
}


def test_every_schema_has_a_case():
    assert len(NAMED) + 2 == len(group("named"))  # The two sparse ones have their own test.
    assert {op.name for op in NAMED if op.base is None} == {f"aten::{name}" for name in OWN}


@pytest.mark.parametrize("name", OWN)
def test_naming_and_arranging(name, device):
    rest, names, expected = OWN[name]
    x, plain = named("abc", device=device)
    rest = [named(rest, device=device)[0]] if isinstance(rest, str) else rest
    if name == "align_tensors":
        result = ops.align_tensors([x, *rest])[0]
    elif isinstance(rest, dict):
        result = tenon.call(f"aten::{name}", x, **rest)
    else:
        result = tenon.call(f"aten::{name}", x, *rest)
    holds(result, names, expected(plain))
    assert testing.storage_id(result) == testing.storage_id(x)
    assert x.names == tuple(names if name.endswith("_") else "abc")


@pytest.mark.parametrize(
    ("call", "names"),
    [
        ("x.sigmoid() * 2 - x", "abc"),
        ("x.clamp_(min=0)", "abc"),
        ("(x > 0).float().softmax(1)", "abc"),
        ("x.clone().fill_(1).normal_(1, 0)", "abc"),
        ("x.sum([0, -1])", "b"),
        ("x.amax(1, keepdim=True)", "abc"),
        ("x.argmax(-2)", "ac"),
        ("x.mean()", ""),
        ("x.permute(2, 0, 1)", "cab"),
        ("x.movedim(0, -1)", "bca"),
        ("x.swapaxes(0, 1).mT", "bca"),
        ("x.transpose_(0, 2)", "cba"),
        ("x[:1].squeeze()", "bc"),
        ("x[1, :, 1:]", "bc"),
        ("x.unsqueeze(-2)", "ab*c"),
        ("x.expand(2, -1, -1, -1)", "*abc"),
        ("x.reshape(4, 3, 2)", "***"),
        ("x @ x.mT", "***"),
        ("x.resize_(4, 3, 2)", "***"),
    ],
)
def test_what_becomes_of_names(call, names, device):
    x, plain = named("abc", device=device)
    holds(eval(call, {"x": x}), names, eval(call, {"x": plain}))


def test_broadcasting_joins_names_and_an_out_tensor_takes_them():
    (x, plain_x), (y, plain_y) = named("a*", 2, 3), named("b", 3)
    holds(x + y, "ab", plain_x + plain_y)
    out = named("xy", 2, 3)[0]
    holds(ops.mul(x, y, out=out), "ab", plain_x * plain_y)
    holds(ops._foreach_neg([x, y])[1], "b", -plain_y)
    holds(x.sum("a"), "*", plain_x.sum(0))
    holds(x.sub_(y), "ab", plain_x - plain_y)
    assert repr(y).endswith("float32[3] named [b])")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("x.add_(x.t())", r"the names \[a, b\] and \[b, a\] don't line up"),
        ("x.rename(['a', '*']) + x.rename(['*', 'a'])", "don't line up"),
        ("x.sum('c')", r'no dimension is named "c"; the names are \[a, b\]'),
        ("x.rename(None).sum('*')", "no dimension is named"),
        ("x.rename_(['a'])", "needs a name for each dimension"),
        ("x.rename_(['a', 'b c'])", "must be an identifier"),
        ("x.flatten(['b', 'a'], 'c')", "must be neighbours"),
        ("x.unflatten('a', [1, 2], ['c'])", "needs a name for each dimension"),
        ("ops.zeros([2, 2], names=['c', 'c'], out=x)", "repeat"),
    ],
)
def test_a_wrong_call_changes_nothing(call, message):
    x, plain = named("ab", 2, 2)
    with pytest.raises((ValueError, IndexError), match=message):
        eval(call)
    holds(x, "ab", plain)


@pytest.mark.parametrize("name", ["_sparse_softmax", "_sparse_log_softmax"])
def test_names_on_a_sparse_tensor(name, device):
    plain = torch.randn(3, 4).relu()
    x = uploaded(plain, device).to_sparse().rename(["a", "b"])
    result = tenon.call(f"aten::{name}.Dimname", x, "b")
    assert result.names == ("a", "b")
    holds(result.to_dense(), "**", getattr(torch.ops.aten, name)(plain.to_sparse(), 1).to_dense())


def test_a_compiled_function_sees_its_arguments_names():
    function = tenon.compile(lambda x: [x.exp().sum("a")])
    for names, axis in (("ab", 0), ("ba", 1)):
        x, plain = named(names, 2, 2)
        holds(function(x)[0], "b", plain.exp().sum(axis))


def test_gradients_pass_through_named_calls():
    def loss(x, rows, columns):
        # The inner calls of `cov`, and the rule of `mm`, line up different dimensions.
        return (x.softmax(columns) * x).sum(rows).sum() + (x.cov() @ x * x.t().t()).sum()

    x, plain = named("ab", 3, 3, dtype=torch.float64)
    loss(x.requires_grad_(), "a", "b").backward()
    loss(plain.requires_grad_(), 0, 1).backward()
    torch.testing.assert_close(torch.from_dlpack(x.grad), plain.grad)
    assert (x * x).sum("a").names == ("b",)
