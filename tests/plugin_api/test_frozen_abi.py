"""The plugin ABI only grows. `abi-1.0/` holds that version's headers, and is never edited."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tenon

BUILD = Path(tenon.__file__).parents[3]
ROOT = Path(__file__).parents[2]
FROZEN = Path(__file__).parent / "abi-1.0"
CURRENT = ROOT / "plugin_api/include"
DIGITS = ROOT / "examples/digits"
# These say how much a version has.
MAY_RISE = {
    "TENON_ABI_MINOR",
    "TENON_DTYPE_COUNT",
    "TENON_OP_END_OF_LOWERED",
    "TENON_PRIMITIVE_COUNT",
}


def cc(headers, *arguments, source=None):
    command = [*shlex.split(os.environ.get("CC", "gcc")), "-std=c99", "-pedantic-errors"]
    return subprocess.check_output([*command, f"-I{headers}", *arguments], input=source, text=True)


def declarations(headers):
    text = cc(headers, "-E", "-P", headers / "tenon/plugin.h")
    return " ".join(re.findall(r"\w+|\S", text))


def structs(headers):
    found = re.findall(r"struct (tenon_\w+) \{ (.*?) \}(?: tenon_\w+)? ;", declarations(headers))
    return dict(found)


def test_structs_keep_their_members():
    frozen, current = structs(FROZEN), structs(CURRENT)
    assert {"tenon_device", "tenon_formula", "tenon_value"} <= frozen.keys()
    for name, members in frozen.items():
        may_grow = members.startswith("size_t size ;")
        assert current[name][: len(members) if may_grow else None] == members


def test_integer_types_and_the_entry_point_stay():
    pattern = r"typedef \w+ tenon_\w+ ;|tenon_status tenon_plugin_init .*?;"
    frozen, current = (set(re.findall(pattern, declarations(x))) for x in (FROZEN, CURRENT))
    assert len(frozen) == 3 and frozen <= current


def test_enumerators_keep_their_values(tmp_path):
    names = sorted(set(re.findall(r"\bTENON_\w+", declarations(FROZEN))))
    prints = "".join(f'printf("%d ", {name});\n' for name in names)
    source = f"#include <stdio.h>\n#include <tenon/plugin.h>\nint main(void) {{ {prints} }}\n"

    def values(headers):
        cc(headers, "-xc", "-", "-o", tmp_path / "values", source=source)
        printed = subprocess.check_output(tmp_path / "values").split()
        return dict(zip(names, map(int, printed), strict=True))

    frozen, current = values(FROZEN), values(CURRENT)
    assert (frozen["TENON_ABI_MAJOR"], frozen["TENON_ABI_MINOR"]) == (1, 0)
    for name, value in frozen.items():
        assert current[name] >= value if name in MAY_RISE else current[name] == value, name


@pytest.fixture(scope="module")
def frozen_plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen")
    for source, name in (("plain.c", "frozen"), ("first_nan.c", "nan")):
        files = [ROOT / "examples/plugins" / source, "-o", folder / f"libtenon_{name}.so"]
        cc(FROZEN, "-shared", "-fPIC", f'-DNAME="{name}"', *files)
    return folder


def test_a_device_and_its_kernel_built_for_1_0_run(frozen_plugins):
    assert tenon.load_plugin(frozen_plugins / "libtenon_frozen.so") == ["frozen:0"]
    x = tenon.tensor([1.0, 2.0, 3.0], device="frozen")
    assert (tenon.call("frozen::reverse", x) * 2).tolist() == [6, 4, 2]
    del x
    tenon.unload_plugin("frozen")


def test_a_model_runs_on_that_device_under_a_layer_built_for_1_0(frozen_plugins, tmp_path):
    def run(*options):
        command = [BUILD / "cli/tenon", "run", DIGITS / "digits.pt2", "--device", "frozen"]
        return subprocess.run(
            [*command, "--layer", "first_nan", *options],
            env=os.environ | {"TENON_PLUGIN_PATH": str(frozen_plugins)},
            capture_output=True,
            text=True,
        )

    done = run("--input", DIGITS / "images.npy", "--labels", DIGITS / "labels.npy")
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"([\d.]+)%", done.stdout)[1]) > 95
    np.save(tmp_path / "nan.npy", np.load(DIGITS / "images.npy") * np.nan)
    assert "has a NaN" in run("--input", tmp_path / "nan.npy").stderr
