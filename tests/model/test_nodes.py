"""The graph's nodes: their arguments and outputs, scalars, devices and subgraphs."""

import math

import pytest
import tenon
import torch
from pt2_files import CALLS, GRAPH, Function, assert_runs_like, assert_same, in_json, randn, rezip
from torch._higher_order_ops import scan
from torch.export import Dim


def test_arguments_and_outputs(load):
    def forward(self, x):
        values, indices = x.topk(2, largest=False)
        left, right = x.split([1, 3], dim=1)
        written = x.clone().mul_(2)
        written[:, 1] += 1
        joined = torch.cat([right, left], 1).add(x, alpha=3)
        return values, indices, written, joined, x[:, indices[0]], x.to(torch.float64) * 1j

    module = Function(forward)
    assert_runs_like(load(module, randn(3, 4)), module, randn(3, 4, seed=1))


@pytest.mark.parametrize("overload", ["default", "out"])
def test_a_model_cannot_open_files(export, tmp_path, overload):
    victim = tmp_path / "victim"

    def open_a_file(program):
        values = {"filename": {"as_string": str(victim)}, "shared": {"as_bool": True}}
        values["size"] = {"as_int": 3}
        program["graph_module"]["graph"]["nodes"][0].update(
            target=f"torch.ops.aten.from_file.{overload}",
            inputs=[{"name": name, "arg": value, "kind": 1} for name, value in values.items()],
        )

    path = export(Function(lambda self, x: x.neg()), randn(3))
    with pytest.raises(Exception, match="a model may not open files"):
        tenon.load_model(rezip(path, tmp_path / "m.pt2", in_json(GRAPH, open_a_file)))
    assert not victim.exists()


def test_outputs_are_never_lazy(export):
    module = Function(lambda self, x: ((x * 1j + 2).mH, (x * 1j).conj().imag))
    instance = tenon.load_model(export(module, randn(3, 4)))
    for _ in range(CALLS):
        outputs = [torch.from_dlpack(output) for output in instance(randn(3, 4))]
        torch.testing.assert_close(outputs, list(module(randn(3, 4))))


def test_infinite_arguments(load):
    def forward(self, x):
        return [x.masked_fill(x > 0, value) for value in (math.inf, -math.inf, math.nan, 1e-30)]

    module = Function(forward)
    assert_runs_like(load(module, randn(8)), module, randn(8, seed=1))


def test_arithmetic_on_sizes(load):
    def forward(self, x):
        n = x.shape[0]
        numbers = (3 - n) // 4, (3 - n) % 4, n * n, torch.sym_max(n, 7), torch.sym_min(n, 7)
        return *numbers, x + (n > 6), math.trunc(n / 3), x * n**0.5 + n, x.new_ones(n + 1, 2)

    module = Function(forward)
    instance = load(module, randn(8), dynamic_shapes=({0: Dim.AUTO},))
    for n in 8, 5, 13:
        assert_runs_like(instance, module, randn(n))


def test_sizes_that_depend_on_data(load):
    def forward(self, x):
        found = (x > 0).nonzero()
        count = (x > 0.5).sum().item()
        torch._check(count >= 0)
        return found * 2, x[x < 0].exp(), x.new_ones(count) * x[0], found.shape[0]

    module = Function(forward)
    instance = load(module, randn(12))
    for seed in range(5):
        assert_runs_like(instance, module, randn(12, seed=seed))


def test_failed_assertion_names_its_node(export, device):
    def forward(self, x):
        count = x.item()
        torch._check(count <= 4)
        return torch.ones(3) * count

    instance = tenon.load_model(export(Function(forward), torch.tensor(2)), device=device)
    assert_same(instance(torch.tensor(4)), torch.full([3], 4.0))
    with pytest.raises(Exception, match=r"node '_assert_scalar.*u0 <= 4"):
        instance(torch.tensor(5))


def test_exported_device_means_the_named_one(export, mock_device, tmp_path):
    module = Function(lambda self, x: x.to(torch.float64) + torch.arange(3, device=x.device))

    def pretend_cuda(entries):
        assert b'"as_device": {"type": "cpu"' in entries[GRAPH]
        entries[GRAPH] = entries[GRAPH].replace(b'"cpu", "index": null', b'"cuda", "index": 1')

    path = rezip(export(module, randn(3)), tmp_path / "m.pt2", pretend_cuda)
    for device in "cpu", mock_device:
        instance = tenon.load_model(path, device=device)
        assert instance(randn(3)).device == device
        assert_runs_like(instance, module, randn(3, seed=1))


def test_cond(load):
    def forward(self, x):
        y = torch.cond(x.sum() > 0, lambda v: v.sin() * self.w, lambda v: v - x.shape[0], (x + 1,))
        return torch.cond(x.shape[0] > 4, lambda v: (v * 2, v + 1), lambda v: (v * 3, -v), (y,))

    module = Function(forward, w=randn(1))
    instance = load(module, randn(6), dynamic_shapes=({0: Dim("n")},))
    for x in torch.ones(6), -torch.ones(6), torch.ones(3), -torch.ones(3):
        assert_runs_like(instance, module.forward, x)


def test_while_loop(load):
    def forward(self, x, steps):
        def body(i, a, b):
            return i + 1, b + self.w, a * 0.5 + x

        return torch.while_loop(lambda i, a, b: i < steps, body, (torch.tensor(0), x + 1, x * 2))

    def unrolled(x, steps):
        a, b = x + 1, x * 2
        for _ in range(steps):
            a, b = b + module.w, a * 0.5 + x
        return steps, a, b

    module = Function(forward, w=randn(3, seed=1))
    instance = load(module, randn(3), torch.tensor(2))
    for steps in 5, 0, 1:
        assert_runs_like(instance, unrolled, randn(3, seed=steps), torch.tensor(steps))


def test_wrappers_that_change_nothing(export, device):
    def forward(self, x):
        with torch.no_grad():
            a, b = x * self.w, x + 1
            with torch.autocast("cpu", enabled=False):
                c = a @ b
        return a, b, c

    module = Function(forward, w=randn(3))
    with torch.enable_grad():
        path = export(module, randn(3))
    assert b"wrap_with_set_grad_enabled" in path.read_bytes()
    assert b"wrap_with_autocast" in path.read_bytes()
    assert_runs_like(tenon.load_model(path, device=device), module, randn(3, seed=1))


@torch.library.custom_op("absent::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


twice.register_fake(torch.empty_like)


@torch.library.custom_op("absent::thrice", mutates_args=())
def thrice(x: torch.Tensor) -> torch.Tensor:
    return x * 3


thrice.register_fake(torch.empty_like)


def test_all_that_is_missing_is_listed_at_once(cli, export):
    def forward(self, x):
        return scan(lambda total, row: (total + row, thrice(row)), x[0].clone(), twice(x))

    message = cli.error("run", export(Function(forward), randn(3, 3)))
    assert message.endswith(
        "needs 2 operators that Tenon doesn't have on cpu: absent::thrice, absent::twice\n"
    )


def test_a_refused_operator_gives_its_reason_at_load(cli, export, tmp_path):
    def rename(program):
        program["graph_module"]["graph"]["nodes"][0]["target"] = (
            "torch.ops.aten._cslt_compress.default"
        )

    path = export(Function(lambda self, x: twice(x)), randn(3))
    message = cli.error("run", rezip(path, tmp_path / "m.pt2", in_json(GRAPH, rename)))
    assert "aten::_cslt_compress (its 2:4 sparse format" in message and "use linear" in message


def test_a_plugins_own_operator(export, mock_device, tmp_path):
    def rename(program):
        (node,) = program["graph_module"]["graph"]["nodes"]
        node["target"] = "torch.ops.mock.scale.default"
        node["inputs"][0]["name"] = "self"

    path = export(Function(lambda self, x: twice(x)), randn(3))
    path = rezip(path, tmp_path / "m.pt2", in_json(GRAPH, rename))
    assert_runs_like(tenon.load_model(path, device=mock_device), twice, randn(3))
