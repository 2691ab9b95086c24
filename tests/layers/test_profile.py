import json
import os
import subprocess
import time
from pathlib import Path

import numpy
import pytest
import tenon
import torch

BUILD = Path(tenon.__file__).parents[3]
DIGITS = Path(__file__).parents[2] / "examples/digits"
NAN_PLUGIN = BUILD / "tests/vendor/libtenon_nan.so"


def rows_of(profile):
    return {(row.op, row.plugin): row for row in profile.rows()}


def slices_in(path):
    """Checks what Perfetto needs: on each track, slices nest or follow one another."""
    slices = [x for x in json.loads(path.read_text())["traceEvents"] if x["ph"] == "X"]
    for track in {x["tid"] for x in slices}:
        ends = []
        for one in (x for x in slices if x["tid"] == track):
            ends = [end for end in ends if end > one["ts"] + 0.002]
            assert one["dur"] >= 0 and all(one["ts"] + one["dur"] <= end + 0.002 for end in ends)
            ends.append(one["ts"] + one["dur"])
    return slices


def test_time_is_by_outermost_operator_and_plugin():
    x = tenon.from_dlpack(torch.randn(8, 8))
    start = time.perf_counter()
    with tenon.profile() as profile:
        for _ in range(3):
            tenon.call("aten::softmax.int", x, 1)
    elapsed = time.perf_counter() - start
    tenon.call("aten::neg", x)
    rows = rows_of(profile)
    assert {name: row.count for name, row in rows.items()} == {
        ("aten::softmax.int", "core"): 3,
        ("aten::softmax.int", "cpu"): 3,
    }
    assert all(row.host_seconds > 0 and row.device_seconds is None for row in rows.values())
    assert sum(row.host_seconds for row in rows.values()) < elapsed
    assert "aten::softmax.int" in str(profile)


def test_device_time_has_its_own_track(mock_device, tmp_path):
    x = tenon.call("aten::ones", [64], device=mock_device)
    with tenon.profile() as profile:
        tenon.call("aten::exp", x)
    assert rows_of(profile)["aten::exp", "mock"].device_seconds > 0
    profile.save_trace(tmp_path / "trace.json")
    assert [(x["tid"], x["cat"]) for x in slices_in(tmp_path / "trace.json")] == [
        (1, "operator"),
        (1, "launch"),
        (2, "launch"),
    ]


def test_host_fallback_is_marked():
    (device,) = tenon.load_plugin(BUILD / "tests/vendor/libtenon_plain.so")
    x = tenon.call("aten::ones", [4], device=device)
    with tenon.profile() as profile:
        tenon.call("aten::exp", x)
    assert set(rows_of(profile)) == {("aten::exp", "core"), ("aten::exp", "host")}
    assert "host fallback" in str(profile)


def test_an_error_leaves_the_profile_whole():
    x = tenon.from_dlpack(torch.ones(2))
    with tenon.profile() as profile:
        with pytest.raises(IndexError):
            tenon.call("aten::softmax.int", x, 5)
        with pytest.raises(ValueError, match="already"), tenon.profile():
            pass
        tenon.call("aten::neg", x)
    assert rows_of(profile)["aten::neg", "core"].count == 1


@pytest.mark.parametrize("repeat", [[], ["--repeat", "1"]], ids=["first", "replayed"])
def test_command_line(repeat, tmp_path):
    command = ["tenon", "run", DIGITS / "digits.pt2", "--input", DIGITS / "images.npy", *repeat]
    printed = subprocess.run(
        [*command, "--profile", tmp_path / "trace.json"], check=True, capture_output=True, text=True
    ).stdout
    assert "aten::conv2d" in printed and "host ms" in printed
    slices = slices_in(tmp_path / "trace.json")
    assert any("aten::linear" in x["name"] and x["cat"] == "launch" for x in slices)


def test_a_plugins_layer_finds_the_first_nan(mock_device):
    tenon.load_plugin(NAN_PLUGIN)
    for device in ("cpu", mock_device):
        x = tenon.call("aten::arange.start", -1.0, 3.0, device=device)
        with tenon.layer("first_nan"):
            tenon.call("aten::exp", x)
            with pytest.raises(ValueError, match="aten::log: result 0 has a NaN, at element 0"):
                tenon.call("aten::log", x)
        tenon.call("aten::log", x)


def test_a_plugins_layer_from_the_command_line(tmp_path):
    (tmp_path / NAN_PLUGIN.name).symlink_to(NAN_PLUGIN)
    images = torch.zeros(1, 8, 8)
    images[0, 3, 3] = torch.nan
    numpy.save(tmp_path / "images.npy", images)
    done = subprocess.run(
        [
            "tenon",
            "run",
            DIGITS / "digits.pt2",
            "--input",
            tmp_path / "images.npy",
            "--layer",
            "first_nan",
        ],
        env=os.environ | {"TENON_PLUGIN_PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "aten::unsqueeze: result 0 has a NaN" in done.stderr
