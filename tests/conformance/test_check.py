"""`tenon check` passes sound backends, and catches each planted fault."""

import json
import os
import pty
import shlex
import subprocess
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest
import tenon

BUILD = Path(tenon.__file__).parents[3]
TENON = BUILD / "cli/tenon"
MOCK = BUILD / "tests/plugins/libtenon_mock.so"
PLANTED = BUILD / "tests/conformance/libtenon_planted.so"

# Each fault, a case that must catch it, and part of what that case must say.
FAULTS = [
    ("ignores_strides", "map/copy/float32", "expected"),
    ("ignores_offset", "map/copy/int32", "at [0]: expected"),
    ("writes_past_the_end", "map/copy/float32", "outside its elements, 1 from the first"),
    ("overruns_scratch", "scan/order", "past the plan's 64 scratch_bytes"),
    ("loses_nan", "instruction/max/float32", "expected nan"),
    ("rounds_down", "instruction/round/float64", "expected -0, actual -1"),
    ("ignores_checks", "instruction/check/fails", "too large), actual success"),
    ("stops_at_a_failed_check", "instruction/check/fails", "must run to its end"),
    ("accumulates_in_half", "reduce/long_sum/float16", "expected 19995"),
    ("swaps_scan_order", "scan/order", "operand 1 at [0, 1]"),
    ("ignores_mask", "scatter/add/float32/0", "expected"),
    ("unstable_sort", "sort/ascending/int32/0", "operand 2 at"),
    ("drops_epilogue", "matmul/epilogue/float32/0", "expected"),
    ("idle_kernel", "operator/neg/usual", "call: aten::neg("),
    ("signals_early", "stream/events", "waits for an event"),
    ("never_waits", "stream/synchronize", "after synchronize"),
    ("uploads_at_the_start", "device/copy_parts", "after uploading"),
    ("keeps_host_pointer", "device/host_reuse", "as soon as upload returned"),
    ("hides_out_of_memory", "device/out_of_memory", "expected TENON_ERROR_OUT_OF_MEMORY"),
    ("crashes", "sort/ascending/bool/0", "it crashed"),
    ("exits", "sort/ascending/bool/0", "it ended the process"),
]


def check(*arguments, stderr=subprocess.PIPE, **variables):
    command = [TENON, "check", *map(str, arguments)]
    environment = os.environ | variables
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=stderr, text=True, env=environment, timeout=300
    )


def filters(*names):
    return [word for name in names for word in ("--filter", name)]


def cases(*arguments, **variables):
    run = check(*arguments, "--json", **variables)
    report = json.loads(run.stdout)
    assert run.returncode == (1 if report["failed"] else 0)
    return {case["name"]: case for case in report["cases"]}


def with_status(found, status):
    return {name: case["detail"] for name, case in found.items() if case["status"] == status}


def groups(names):
    return {name.partition("/")[0] for name in names}


CONVOLUTIONS = {"convolution", "convolution_input_gradient", "convolution_weight_gradient"}
SHARED_GROUPS = {"instruction", "map", "reduce", "scan", "scatter", "sort", "matmul", "operator"}


@pytest.mark.parametrize(
    ("target", "part", "expected"),
    [
        ("cpu", 1, SHARED_GROUPS | {"device", "stream", "attention", "convolution"}),
        ("onednn", 1, {"matmul", "operator", *CONVOLUTIONS}),
        (MOCK, 0.3, SHARED_GROUPS),
    ],
    ids=["cpu", "onednn", "mock"],
)
def test_a_sound_backend_passes(target, part, expected):
    if target == "onednn" and not (BUILD / "backends/libtenon_onednn.so").exists():
        pytest.skip("the onednn plugin isn't built")
    found = cases(target, "--part", part)
    assert with_status(found, "failed") == {}
    assert groups(with_status(found, "passed")) >= expected


def test_with_no_fault_planted_those_cases_pass():
    names = {name for _, name, _ in FAULTS}
    assert set(with_status(cases(PLANTED, *filters(*names)), "passed")) == names


@pytest.mark.parametrize(("fault", "name", "words"), FAULTS, ids=[row[0] for row in FAULTS])
def test_a_planted_fault_is_caught(fault, name, words):
    found = cases(PLANTED, "--filter", name, TENON_PLANTED_FAULT=fault)
    assert words in with_status(found, "failed")[name]


def test_the_run_goes_on_after_a_crash():
    found = cases(PLANTED, *filters("sort/*/bool", "operator/neg"), TENON_PLANTED_FAULT="crashes")
    assert [case["status"] for case in found.values()] == ["failed", "failed", "passed"]


def test_the_run_goes_on_after_a_hang():
    selection = filters("sort/ascending/bool", "operator/neg")
    hung, after = cases(PLANTED, *selection, "--timeout", 2, TENON_PLANTED_FAULT="hangs").values()
    assert "it hung" in hung["detail"]
    assert after["status"] == "passed"


def test_a_failure_shows_its_inputs_and_a_command_that_repeats_it_alone():
    fault = {"TENON_PLANTED_FAULT": "ignores_strides"}
    run = check(PLANTED, "--filter", "map/random", "--seed", 5, "--max-failures", 1, **fault)
    failure = run.stdout.partition("\n\n")[0]
    for words in ("expected", "actual", "operand 0:", "strides", "%0 = load"):
        assert words in failure
    again = check(*shlex.split(failure.partition("repeat: tenon check")[2]), **fault)
    assert again.returncode == 1
    assert again.stdout.startswith(failure)
    assert "1 of 1 cases" in again.stdout


def test_what_a_plugin_lacks_or_declines_neither_passes_nor_fails():
    expected = {
        "instruction/add/float32": "passed",
        "instruction/add/float64": "declined",
        "scan/order": "absent",
        "operator/mm/usual": "declined",
    }
    limits = {"TENON_MOCK_PRIMITIVES": "map", "TENON_MOCK_DTYPES": "bool,int32,float32"}
    found = cases(MOCK, *filters(*expected), **limits)
    assert {name: case["status"] for name, case in found.items()} == expected


def test_all_adds_forms_and_dtypes():
    selection = filters("operator/neg", "operator/neg_")
    assert list(cases("cpu", *selection)) == ["operator/neg/usual"]
    assert "operator/neg_/bfloat16" in with_status(cases("cpu", *selection, "--all"), "passed")


def test_the_seed_chooses_the_part():
    def part(seed):
        return set(cases("cpu", "--filter", "instruction", "--part", 0.2, "--seed", seed))

    assert part(1) == part(1) != part(2)
    assert 20 < len(part(1)) < 60


def test_junit(tmp_path):
    selection = filters("instruction/max/*32", "convolution/plain/float64/0")
    check(PLANTED, *selection, "--junit", tmp_path / "check.xml", TENON_PLANTED_FAULT="loses_nan")
    suite = ElementTree.parse(tmp_path / "check.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert "expected nan" in suite.find("testcase[@name='instruction/max/float32']/failure").text


def test_timing_ranks_the_slowest_first():
    found = cases(MOCK, "--time", *filters("time/add_tiny", "time/embedding")).values()
    seconds = [case["device_seconds"] for case in found]
    assert len(seconds) == 2
    assert seconds == sorted(seconds, reverse=True)
    assert all(case["host_seconds"] > 0 and "by mock" in case["detail"] for case in found)


def test_progress_is_only_for_a_terminal():
    assert check("cpu", "--filter", "scan/order").stderr == ""
    screen, terminal = pty.openpty()
    check("cpu", "--filter", "scan/order", "--in-process", stderr=terminal)
    os.close(terminal)
    assert b"[1/1]" in os.read(screen, 1000)
    os.close(screen)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere"], "device 'nowhere' is unavailable"),
        (["./absent.so"], "there is no such file"),
        (["meta"], "nothing to check"),
        (["cpu", "--filter", "nothing"], "no case is selected"),
        (["cpu", "--junit", BUILD / "absent/check.xml"], "can't write"),
        ([PLANTED], "it crashed"),
    ],
)
def test_a_run_that_cannot_start_says_why(arguments, words):
    run = check(*arguments, TENON_PLANTED_FAULT="crashes_on_load")
    assert (run.returncode, run.stdout) == (1, "")
    assert words in run.stderr
