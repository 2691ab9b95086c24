"""Dynamic shapes: symbols, ranges and guards."""

import collections
import dataclasses
import math

import pytest
import tenon
import torch
from pt2_files import GRAPH, Function, assert_runs_like, assert_same, in_json, randn, rezip
from torch.export import Dim


def refused(instance, *args, **kwargs):
    with pytest.raises((ValueError, TypeError)) as error:
        instance(*args, **kwargs)
    return str(error.value)


def test_wrong_shape_or_dtype_names_the_input_and_both_types(affine):
    instance = tenon.load_model(affine.path)
    for x, given in [
        (randn(2, 5), "float32[2, 5]"),
        (randn(4), "float32[4]"),
        (randn(2, 4).double(), "float64[2, 4]"),
        (randn(65, 4), "float32[65, 4]"),
        (3, "3"),
    ]:
        assert f"input 'x' is {given}, but the model takes float32[s" in refused(
            instance, x, randn(3)
        )


def test_derived_sizes_are_solved(load):
    module = Function(lambda self, a, b: a.view(-1, 2).sum(1) + b[1:])
    n = Dim("n", min=3, max=9)
    instance = load(module, randn(8), randn(5), dynamic_shapes=({0: 2 * n}, {0: n + 1}))
    for size in 3, 9:
        assert_runs_like(instance, module, randn(2 * size), randn(size + 1))
    assert "input 'a' is float32[7], but the model takes float32[2*s" in refused(
        instance, randn(7), randn(4)
    )
    assert "= 4 from a.shape[0]" in refused(instance, randn(8), randn(6))
    for size in 2, 10:
        assert "with 3 <= s" in refused(instance, randn(2 * size), randn(size + 1))


def test_minimum_of_two_admits_zero_and_one(load):
    module = Function(lambda self, cache, new: torch.cat([cache, new]) * 2)
    shapes = {0: Dim("past", min=2)}, {0: Dim("new", min=2)}
    instance = load(module, randn(4, 3), randn(5, 3), dynamic_shapes=shapes)
    for past, new in (0, 3), (3, 1), (1, 1), (0, 0):
        assert_runs_like(instance, module, randn(past, 3), randn(new, 3, seed=1))


def branch_on_size(x):
    return x * 2 if x.shape[0] % 4 == 0 else x * 3


Pair = collections.namedtuple("Pair", ["first", "Second"])
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="tests.Pair")


@dataclasses.dataclass
class Record:
    first: torch.Tensor
    second: torch.Tensor


torch.export.register_dataclass(Record, serialized_type_name="tests.Record")

# A forward that branches on the size of `b`, and how to call it with `a` and `b`.
SIGNATURES = {
    "plain": (lambda self, a, b: branch_on_size(b), lambda a, b: ((a, b), {})),
    "keywords": (lambda self, b, a: branch_on_size(b), lambda a, b: ((), {"a": a, "b": b})),
    "star": (lambda self, *xs: branch_on_size(xs[1]), lambda a, b: ((a, b), {})),
    "double_star": (lambda self, a, **kw: branch_on_size(kw["B"]), lambda a, b: ((a,), {"B": b})),
    "nested": (
        lambda self, d: branch_on_size(d["it's"][1]),
        lambda a, b: (({"it's": [a, b]},), {}),
    ),
    "named_tuple": (lambda self, p: branch_on_size(p.Second), lambda a, b: ((Pair(a, b),), {})),
    "dataclass": (lambda self, r: branch_on_size(r.second), lambda a, b: ((Record(a, b),), {})),
}


@pytest.mark.parametrize(
    ("signature", "strict"), [*((name, False) for name in SIGNATURES), ("keywords", True)]
)
def test_guards_are_enforced(export, signature, strict):
    forward, arrange = SIGNATURES[signature]
    a, b = randn(3), randn(8)
    shapes = torch.export.ShapesCollection()
    shapes[b] = {0: Dim.AUTO}
    args, kwargs = arrange(a, b)
    path = export(Function(forward), *args, kwargs=kwargs, dynamic_shapes=shapes, strict=strict)
    instance = tenon.load_model(path)
    assert_same(instance(a, randn(12)), randn(12) * 2)
    assert ".shape[0] % 4) == 0, which fails here, where " in refused(instance, a, randn(6))


# PyTorch itself can't decompose this one, whose guards read the example's base.
@pytest.mark.parametrize("decomposed", [False])
def test_example_that_was_a_slice(load):
    module = Function(lambda self, x: x.reshape(-1)[1:] * 2)
    instance = load(module, randn(9, 12)[2:6, :5], dynamic_shapes=({0: Dim.AUTO, 1: Dim.AUTO},))
    assert_runs_like(instance, module, randn(3, 7))


def with_guard(affine, tmp_path, code):
    edit = in_json(GRAPH, lambda program: program.update(guards_code=[code]))
    return rezip(affine.path, tmp_path / "m.pt2", edit)


GUARDS = [
    "N % 4 == 1",
    "(3 - N) // 4 == -1",
    "-N % 4 == 3",
    "2 * N ** 2 - N > 40 and not (N == 7) or N == 2",
    "-2 ** 2 + N == 1",
    "math.trunc(N / 3) == 2",
    "math.ceil(torch.sym_float(N) * 0.5) != math.floor(N / 2.0)",
    "round(N / 2) % 2 == 0",
    "torch.sym_max(4, torch.sym_min(N, 6)) == N",
    "max(N, 3, 4) + abs(2 - N) < 9",
    "(N if N > 4 else 10 - N) >= 7",
    "N & 3 | 4 ^ 1 == 5",
    "N << 2 >> 1 <= 1e1",
    "torch._sym_sqrt(N) < 2.3 and N < math.inf",
    "N == 1 or 12 % (N - 1) == 0",
]


@pytest.mark.parametrize("guard", GUARDS)
def test_guards_mean_what_python_means(affine, tmp_path, guard):
    instance = tenon.load_model(
        with_guard(affine, tmp_path, guard.replace("N", "L['x'].size()[0]"))
    )
    outcomes = set()
    for n in range(1, 10):
        holds = eval(guard, {"N": n, "math": math, "torch": torch})
        outcomes.add(holds)
        if holds:
            assert instance(randn(n, 4), randn(3))[1] == n
        else:
            assert f"x.shape[0] = {n}" in refused(instance, randn(n, 4), randn(3))
    assert outcomes == {True, False}


@pytest.mark.parametrize("code", ["L['x']._base.size()[0] == 99", "L['x'].stride()[0] == 99"])
def test_guards_on_the_examples_memory_are_dropped(affine, tmp_path, code):
    instance = tenon.load_model(with_guard(affine, tmp_path, code))
    assert_same(instance(**affine.inputs), affine.module(**affine.inputs))


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("print(1) == 0", "the function 'print' is not supported"),
        ("G['limit'] == 3", "something other than an input's size"),
        ("L['x'].size()[7] == 3", "a size that the input doesn't have"),
        ("L['x'].size()[0] ==", "ends too soon"),
        ("(" * 50_000, "nesting is over the limit"),
        ("-" * 50_000, "nesting is over the limit"),
        ("1 if 1 else " * 50_000, "nesting is over the limit"),
        ("1 + " * 50_000, "nesting is over the limit"),
        ("L['x'].size()[0] ** 99 > 0", "overflows"),
        ("9 ** 9 ** 9 ** 9 > 0", "overflows"),
        ("1 << 9223372036854775807", "overflows"),
    ],
    ids=lambda text: text[:12],
)
def test_other_guards_are_refused(cli, affine, tmp_path, code, cause):
    assert cause in cli.error(
        "run", with_guard(affine, tmp_path, code), "--input", affine.input_file
    )
