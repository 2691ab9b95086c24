"""What small calls cost from other languages, beyond what they cost from C++."""

import tempfile
from collections import defaultdict
from pathlib import Path

import haskell_programs
import ocaml_programs
from programs import output_of
from report import OverheadTable, Row, Table


def least_times(programs: dict[str, Path], rounds: int) -> dict[str, dict[str, float]]:
    """By language and then by call. A program prints a column for each language in its key."""
    times: dict[str, dict[str, float]] = defaultdict(dict)
    for _ in range(rounds):
        for languages, program in programs.items():
            for name, *columns in map(str.split, output_of(program).splitlines()):
                for language, time in zip(languages.split(), map(float, columns), strict=True):
                    times[language][name] = min(time, times[language].get(name, time))
    return times


def measure(build: Path, rounds: int) -> list[Table]:
    programs = {"C++ C": build / "bench/c_calls"}
    with tempfile.TemporaryDirectory() as folder:
        if ocaml_programs.is_available():
            ocaml_programs.build_binding(build)
            source = Path(__file__).with_name("ocaml_calls.ml")
            programs["OCaml"] = ocaml_programs.build_program(build, Path(folder), source)
        if haskell_programs.is_available():
            haskell_programs.build_binding(build)
            source = Path(__file__).with_name("HaskellCalls.hs")
            programs["Haskell"] = haskell_programs.build_program(build, Path(folder), source, "-O")
        times = least_times(programs, rounds)
    from_cpp = times.pop("C++")
    return [
        OverheadTable(
            f"Small calls from {language}",
            "ns",
            target=30 if language == "C" else 150,
            rows=[Row(name, from_cpp[name], time) for name, time in calls.items()],
            baseline="C++",
        )
        for language, calls in times.items()
    ]
