"""Loops over a first axis, and autocast regions."""

import pytest
import tenon
import torch
from pt2_files import GRAPH, Function, assert_runs_like, assert_same, in_json, randn, rezip
from torch._higher_order_ops import scan
from torch._higher_order_ops.associative_scan import associative_scan
from torch._higher_order_ops.map import map as map_slices
from torch.export import Dim

ANY_LENGTH = {"dynamic_shapes": ({0: Dim.DYNAMIC},)}


def test_scan(load):
    def step(state, row):
        total, count = state
        return (total * module.w + row, count + 1), (total.sum(), row * count)

    def forward(self, x):
        return scan(step, (x.new_zeros(3), x.new_ones(())), x, reverse=True)

    def unrolled(x):
        state, sums, rows = (torch.zeros(3), torch.ones(())), x.new_empty(len(x)), x.clone()
        for i in reversed(range(len(x))):
            state, (sums[i], rows[i]) = step(state, x[i])
        return state, sums, rows

    module = Function(forward, w=randn(3, seed=1))
    instance = load(module, randn(4, 3), **ANY_LENGTH)
    for length in 40, 1, 0:
        assert_runs_like(instance, unrolled, randn(length, 3))


def test_scan_that_keeps_only_its_state(load):
    module = Function(lambda self, x: scan(lambda a, b: (a * b, None), x[0] + 1, x)[0])
    assert_runs_like(load(module, randn(4, 3)), lambda x: (x[0] + 1) * x.prod(0), randn(4, 3))


def test_map(load):
    def forward(self, x):
        return map_slices(lambda pair, w: (pair[0] @ w, pair[1] + 1), (x, x.sum(1)), self.w)

    module = Function(forward, w=randn(3, 2, seed=1))
    instance = load(module, randn(4, 3), **ANY_LENGTH)
    assert_runs_like(instance, lambda x: (x @ module.w, x.sum(1) + 1), randn(6, 3))


@pytest.mark.parametrize("mode", ["pointwise", "generic"])
def test_associative_scan(load, mode):
    def compose(first, second):
        return first[0] * second[0], first[1] * second[0] + second[1]

    def unrolled(a, b):
        b = b.clone()
        for i in range(1, b.shape[1]):
            b[:, i] += b[:, i - 1] * a[:, i]
        return a.cumprod(1), b

    module = Function(lambda self, a, b: associative_scan(compose, (a, b), 1, combine_mode=mode))
    instance = load(module, randn(2, 5), randn(2, 5))
    assert_runs_like(instance, unrolled, randn(2, 5, seed=1), randn(2, 5, seed=2))


def test_nested_vmap(load):
    def forward(self, x):
        def against_all(row):
            return torch.vmap(lambda other: (row * self.w - other).sum())(x.exp()), self.w + 1

        return torch.vmap(against_all, out_dims=(0, 1))(x)

    module = Function(forward, w=randn(3, seed=1))
    assert_runs_like(load(module, randn(4, 3), **ANY_LENGTH), module, randn(5, 3))


def test_vmap_writes_to_its_operand(export, device):
    module = Function(
        lambda self, x: torch.vmap(torch.Tensor.add_)(self.w, x) * 2, w=torch.zeros(3, 2)
    )
    instance = tenon.load_model(export(module, randn(3, 2)), device=device)
    for calls in range(1, 5):
        assert_same(instance(torch.ones(3, 2)), torch.full((3, 2), 2.0 * calls))


def test_vmap_without_an_end_is_refused(export, tmp_path):
    def cut(program):
        nodes = program["graph_module"]["graph"]["nodes"]
        nodes[:] = [node for node in nodes if "decrement" not in node["target"]]

    path = export(Function(lambda self, x: torch.vmap(torch.sin)(x)), randn(3))
    with pytest.raises(OSError, match="vmap has no end"):
        tenon.load_model(rezip(path, tmp_path / "m.pt2", in_json(GRAPH, cut)))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_autocast_regions(load, dtype):
    def forward(self, x):
        with torch.autocast("cpu", dtype=dtype):
            low = x @ self.w
            with torch.autocast("cpu", enabled=False):
                full = x @ self.w
            loss = torch.nn.functional.mse_loss(low, full)
        return low, low.softmax(0), full, loss, x @ x

    # Eighths, so that rounding the operands loses nothing.
    module = Function(forward, w=(8 * randn(3, 3, seed=1)).round() / 8)
    assert_runs_like(load(module, randn(3, 3)), module, (8 * randn(3, 3)).round() / 8)


def test_autocast_for_another_device_changes_nothing(export, device, tmp_path):
    def forward(self, x):
        with torch.autocast("cpu"):
            return x @ x

    def for_cuda(entries):
        entries[GRAPH] = entries[GRAPH].replace(b'"as_string": "cpu"', b'"as_string": "cuda"')

    path = rezip(export(Function(forward), randn(3, 3)), tmp_path / "m.pt2", for_cuda)
    assert_runs_like(tenon.load_model(path, device=device), lambda x: x @ x, randn(3, 3))


def test_a_recording_is_for_one_autocast_setting(export, device):
    instance = tenon.load_model(export(Function(lambda self, x: x @ x), randn(4, 4)), device=device)
    x = (4 * randn(4, 4)).round()
    for dtype in 2 * ["float32", "bfloat16", "float16"]:
        with tenon.autocast(None if dtype == "float32" else dtype):
            for _ in range(3):
                assert_same(instance(x), (x @ x).to(getattr(torch, dtype)))
