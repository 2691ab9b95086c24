"""What `tenon ops --json` tells a generator of bindings, and the manual's program."""

import ctypes
import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import tenon

BUILD = Path(tenon.__file__).parents[3]
ROOT = Path(__file__).parents[2]


def listed(*arguments, **environment):
    command = [BUILD / "cli/tenon", "ops", "--json", *arguments]
    output = subprocess.check_output(command, env=os.environ | environment)
    return {operator["name"]: operator for operator in json.loads(output)}


@pytest.fixture(scope="module")
def operators():
    return listed("aten::*", "--device", "meta")


def test_every_schema_has_a_function_of_its_own(operators):
    library = ctypes.CDLL(BUILD / "bindings/c/libtenon-c.so")
    names = {operator["c_name"] for operator in operators.values()}
    assert len(names) == len((ROOT / "ops/catalogue/aten.tsv").read_text().splitlines()) - 1
    assert [name for name in names if not hasattr(library, name)] == []
    assert operators["aten::add_.Tensor"]["c_name"] == "tenon_aten_add__Tensor"


@pytest.mark.parametrize(
    "name, argument, default",
    [
        ("add.Tensor", "alpha", 1),
        ("rrelu", "lower", 0.125),
        ("threshold", "value", "none given"),
        ("allclose", "atol", 1e-8),
        ("smooth_l1_loss", "beta", 1.0),
        ("mse_loss", "reduction", 1),
        ("max_pool2d", "dilation", [1, 1]),
        ("max_pool2d", "stride", []),
        ("max_pool2d", "ceil_mode", False),
        ("gelu", "approximate", "none"),
        ("randint", "dtype", "int64"),
        ("randint", "device", None),
        ("contiguous", "memory_format", "contiguous_format"),
    ],
)
def test_defaults_are_resolved(operators, name, argument, default):
    [found] = [a for a in operators[f"aten::{name}"]["arguments"] if a["name"] == argument]
    assert repr(found.get("default", "none given")) == repr(default)


def test_types_and_alias_marks(operators):
    def marks(name, part):
        keys = ("type", "optional", "keyword_only", "length", "alias", "written")
        return [tuple(map(item.get, keys)) for item in operators[f"aten::{name}"][part]]

    assert marks("sum.IntList_out", "arguments")[1:] == [
        ("int[]", True, False, 1, None, False),
        ("bool", False, False, None, None, False),
        ("ScalarType", True, True, None, None, False),
        ("Tensor", False, True, None, "a", True),
    ]
    assert marks("unbind.int", "results") == [("Tensor[]", False, False, None, "a", False)]


def test_a_plugins_operator_has_no_typed_function():
    found = listed("mock::*", "--device", "mock", TENON_PLUGIN_PATH=str(BUILD / "tests/plugins"))
    assert found["mock::scale"]["c_name"] is None
    assert found["mock::scale"]["arguments"][1]["default"] == 2.0


def test_the_manuals_program_builds_with_pkg_config(tmp_path):
    source, program = tmp_path / "main.c", tmp_path / "main"
    source.write_text(re.search(r"```c\n(.*?)```", (ROOT / "docs/c.md").read_text(), re.S)[1])
    package = BUILD / "meson-uninstalled/tenon-c-uninstalled.pc"
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", package], text=True)
    compiler = [*shlex.split(os.environ.get("CC", "cc")), "-std=c99", "-pedantic", "-Werror"]
    subprocess.run([*compiler, source, *shlex.split(flags), "-o", program], check=True)
    assert subprocess.check_output([program], text=True) == "6\n"
