"""What the `tenon` executable prints."""

import json
import re

import numpy as np
import pytest
import torch
from pt2_files import Function, randn
from safetensors.torch import load_file, save_file


def report(text):
    """The lines of `tenon run`, by their labels."""
    return {line[:10].strip(): line[11:] for line in text.splitlines()}


@pytest.mark.parametrize(
    ("command", "word"),
    [([], "backends"), (["run"], "--strict"), (["ops"], "PATTERN"), (["backends"], "--json")],
)
def test_help(cli, command, word):
    assert word in cli(*command, "--help")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name a command"),
        (["walk"], "walk"),
        (["run"], "MODEL is required"),
        (["run", "m.pt2", "--repeat", "0"], "--repeat"),
        (["run", "m.pt2", "--threads", "many"], "--threads"),
        (["run", "m.pt2", "--device", "absent"], "absent"),
        (["run", "m.pt2", "--output", "out.npy"], "saved as safetensors"),
        (["ops", "--device", "absent"], "absent"),
        (["ops", "no such thing"], "no operator matches"),
    ],
)
def test_misuse(cli, arguments, cause):
    assert cause in cli.error(*arguments)


def test_omp_num_threads_lowers_the_default_count(cli, affine):
    def device(value, *options):
        arguments = "run", affine.path, "--input", affine.input_file, *options
        return report(cli(*arguments, env={"OMP_NUM_THREADS": value}))["device"]

    assert device("1") == "cpu, 1 host thread"
    assert device("1", "--threads", 3) == "cpu, 3 host threads"
    assert device("4000") == device("5000")


def test_run(cli, affine, tmp_path):
    options = "--output", tmp_path / "out", "--repeat", 3, "--threads", 1
    lines = report(cli("run", affine.path, "--input", affine.input_file, *options))
    assert lines["device"] == "cpu, 1 host thread"
    assert re.search(r"cpu \(\d+\)", lines["served by"])
    assert lines["output_0"].startswith("scores: float32[5, 3]  [")
    shown = [float(value) for value in lines["output_0"].split("  [")[1].split(", ")[:-1]]
    assert shown == pytest.approx(affine.scores.flatten()[:6].tolist(), rel=1e-4)
    assert lines["output_1"] == "rows: 5"
    assert re.fullmatch(
        r"load .* ms, first call .* ms, steady .* ms \(median of 3\)", lines["time"]
    )
    expected = {"output_0": affine.scores, "output_1": torch.tensor(5)}
    torch.testing.assert_close(load_file(tmp_path / "out"), expected)


def test_run_with_no_input_lists_them(cli, affine):
    text = re.sub(r"s\d+", "N", cli("run", affine.path))
    assert [" ".join(line.split()) for line in text.splitlines()[:-1]] == [
        "input x: float32[N, 4]",
        "input Shift: float32[3]",
        "requires 0 <= N <= 64",
        "output scores: float32[N, 3]",
        "output rows: int N",
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        ["a.npy", "b.npy"],
        ["Shift.npy", "x.npy"],
        ["shift.npy", "a.npy"],
        ["b.npy", "x=a.npy"],
        ["only_shift.safetensors", "k=v.npy"],
    ],
)
def test_npy_inputs_match_by_name_stem_or_position(cli, affine, tmp_path, arguments):
    for stem in "a", "x", "k=v":
        np.save(tmp_path / stem, affine.inputs["x"].numpy())
    for stem in "b", "Shift", "shift":
        np.save(tmp_path / stem, affine.inputs["Shift"].numpy())
    save_file({"shift": affine.inputs["Shift"]}, tmp_path / "only_shift.safetensors")
    inputs = [f"--input={argument}" for argument in arguments]
    cli("run", *inputs, affine.path, "--output", "out", cwd=tmp_path)
    torch.testing.assert_close(load_file(tmp_path / "out")["output_0"], affine.scores)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"y": randn(1)}, "no input 'y'; its inputs are: x (float32[s"),
        ({"Shift": randn(4)}, "input 'Shift' is float32[4], but the model takes float32[3]"),
        (
            {"Shift": randn(3).double()},
            "input 'Shift' is float64[3], but the model takes float32[3]",
        ),
    ],
)
def test_wrong_input(cli, affine, tmp_path, changes, cause):
    save_file(affine.inputs | changes, tmp_path / "in")
    assert cause in cli.error("run", affine.path, "--input", tmp_path / "in")


def test_one_file_too_many(cli, affine, tmp_path):
    np.save(tmp_path / "extra", np.zeros(3))
    inputs = "--input", affine.input_file, "--input", tmp_path / "extra.npy"
    assert "extra.npy: every input of the model already" in cli.error("run", affine.path, *inputs)


def test_repeating_saves_the_first_call(cli, export, tmp_path):
    def forward(self, x, step):
        self.total.add_(step)
        return x.add_(self.total), None

    shapes = None, torch.export.Dim.DYNAMIC
    path = export(Function(forward, total=torch.zeros(())), torch.ones(2), 3, dynamic_shapes=shapes)
    np.save(tmp_path / "x", np.ones(2, np.float32))
    options = "--input", "x.npy", "--input", "step=5", "--repeat", 4, "--output", "out"
    lines = report(cli("run", path, *options, cwd=tmp_path))
    assert (lines["state"], lines["output_1"]) == ("total (reset before each call)", "None")
    torch.testing.assert_close(load_file(tmp_path / "out"), {"output_0": torch.full([2], 6.0)})


def test_accuracy_on_every_device(cli, affine, tmp_path):
    labels = affine.scores.argmax(1)
    labels[0] = (labels[0] + 1) % 3
    data = tmp_path / "data"
    save_file(affine.inputs | {"labels": labels}, data)
    text = cli("run", affine.path, "--input", data, "--labels", data, "--device", "all")
    reports = [report(part) for part in text.split("\n\n")]
    assert {"cpu", "mock:0"} <= {lines["device"].split(",")[0] for lines in reports}
    assert {lines["accuracy"] for lines in reports} == {"80.00% top-1 (4 of 5)"}

    np.save(tmp_path / "short", labels[:2].numpy())
    options = "--input", affine.input_file, "--labels", tmp_path / "short.npy"
    assert "the labels are int64[2]" in cli.error("run", affine.path, *options)


def test_host_fallback_and_strict(cli, affine):
    run = "run", affine.path, "--input", affine.input_file, "--device", "mock"
    assert report(cli(*run, "--strict"))["on host"] == "none"
    no_matmul = {"TENON_MOCK_PRIMITIVES": "map"}
    assert report(cli(*run, env=no_matmul))["on host"] == "aten::matmul (1)"
    assert "node 'matmul'" in cli.error(*run, "--strict", env=no_matmul)


def served(cli, *arguments, **options):
    return {
        op["name"]: op["served"] for op in json.loads(cli("ops", *arguments, "--json", **options))
    }


def test_ops(cli):
    everything = json.loads(cli("ops", "--json"))
    assert len(everything) >= 3223
    schema = "aten::mm(Tensor self, Tensor mat2) -> Tensor"
    mm = next(op for op in everything if op["name"] == "aten::mm")
    assert (mm["schema"], mm["served"]) == (schema, "composed")
    assert set(served(cli, "addmm")) == {op["name"] for op in everything if "addmm" in op["name"]}
    assert set(served(cli, "?mm.o*t")) == {"aten::bmm.out"}
    listed, reason, total = cli("ops", "aten::m[m]").splitlines()
    assert (listed, total) == (f"composed  {schema}", "on cpu: 1 composed")
    assert "matmul from cpu (priority 0)" in reason


def test_ops_on_a_device(cli):
    only_map = {"env": {"TENON_MOCK_PRIMITIVES": "map"}}
    for name, expected in ("neg", "kernel"), ("relu", "composed"), ("mm", "host"):
        assert (
            served(cli, f"aten::{name}", "--device=mock", **only_map)[f"aten::{name}"] == expected
        )
    assert served(cli, "aten::mm", "--device=mock")["aten::mm"] == "composed"


def test_ops_tries_the_other_layouts(cli):
    listing = json.loads(cli("ops", "--device=mock", "--json"))
    tried = [op for op in listing if op["family"] in ("sparse", "quantized", "nested")]
    [solve] = [op for op in tried if op["served"] != "composed"]
    assert (solve["name"], solve["served"]) == ("aten::_spsolve", "host")
    assert "a factorization" in solve["lacks"][0]
    only_map = {"TENON_MOCK_PRIMITIVES": "map"}
    assert served(cli, "::_coalesce", "--device=mock", env=only_map)["aten::_coalesce"] == "host"


def test_backends(cli, tmp_path):
    (tmp_path / "libtenon_broken.so").write_text("not a library")
    options = {"env": {"TENON_PLUGIN_PATH": str(tmp_path)}}
    plugins = {
        plugin["name"]: plugin for plugin in json.loads(cli("backends", "--json", **options))
    }
    assert plugins["cpu"]["loaded"] and plugins["cpu"]["devices"][0]["name"] == "cpu"
    assert not plugins["broken"]["loaded"]
    assert f"broken: skipped: {plugins['broken']['problem']}" in cli("backends", **options)
