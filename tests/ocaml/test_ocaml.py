"""Builds the OCaml binding with dune, and runs each case of cases.ml in a process of its own."""

import os
import re
import subprocess
from pathlib import Path

import ocaml_programs
import pytest
import tenon

BUILD = Path(tenon.__file__).parents[3]
HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"
CASES = re.findall(r'\("(\w+)", \1\)', (HERE / "cases.ml").read_text())


@pytest.fixture(scope="module")
def program_of(tmp_path_factory, skip_for_toolchain):
    if not ocaml_programs.is_available():
        skip_for_toolchain("skipped the OCaml tests: they need ocamlopt, ocamlfind and dune")
    ocaml_programs.build_binding(BUILD)
    return lambda *files: ocaml_programs.build_program(BUILD, tmp_path_factory.mktemp("ml"), *files)


@pytest.fixture(scope="module")
def cases(program_of):
    return program_of(*(HERE / f"{name}.ml" for name in ("check", "calls", "collection", "cases")))


@pytest.mark.parametrize("name", CASES)
def test_case_passes_within_500_mb(cases, name, tmp_path):
    arguments = [name, BUILD / "tests/plugins/libtenon_mock.so", EXAMPLES / "digits", tmp_path]
    environment = os.environ | {"TENON_MOCK_MEMORY": str(14 << 20)}
    peak_kib = subprocess.check_output([cases, *arguments], env=environment)
    assert int(peak_kib) * 1024 < 500e6


def test_example_runs_a_model_and_trains_on_a_plugin(program_of):
    plugin = next(BUILD.glob("tests/vendor/**/libtenon_plain.so"))
    program = program_of(EXAMPLES / "ocaml/digits.ml")
    output = subprocess.check_output([program, EXAMPLES / "digits", plugin], text=True)
    exported, trained = map(float, re.findall(r"([\d.]+)% right", output))
    assert output.startswith("On plain:0") and exported > 95 and trained > 85
