"""The C++ benchmarks, each built once against libtorch and once against Tenon."""

import json
import math
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from report import Row, Table

SIDES = ("libtorch", "tenon")


def output_of(program: Path, *arguments: str) -> str:
    return subprocess.run(
        [program, *arguments], stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def require_same(what: str, pytorch: str, tenon: str) -> None:
    """Each is a list of numbers."""
    expected, actual = ([float(word) for word in text.split()] for text in (pytorch, tenon))
    pairs = zip(expected, actual, strict=False)
    if len(expected) != len(actual) or not all(math.isclose(a, b, rel_tol=1e-5) for a, b in pairs):
        sys.exit(f"{what}: libtorch gives {pytorch}, but Tenon {tenon}")


def small_calls(folder: Path, threads: int, rounds: int) -> list[Table]:
    def run(side: str, duration: str) -> dict[str, Any]:
        options = ["--benchmark_format=json", f"--benchmark_min_time={duration}", str(threads)]
        results = json.loads(output_of(folder / f"small_calls_{side}", *options))
        return {case["name"]: case for case in results["benchmarks"]}

    expected, actual = (run(side, "1x") for side in SIDES)
    for name in expected:
        require_same(name, expected[name]["label"], actual[name]["label"])

    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    for _ in range(rounds):
        for side in SIDES:
            for name, case in run(side, "0.05s").items():
                times[name, side].append(case["real_time"] / case["threads"])
    rows = [Row.of_medians(name, *(times[name, side] for side in SIDES)) for name in expected]
    # Each caller has its own tensors. The time is the wall's, over the calls that both make.
    together = [
        Row.of_medians(name, times[name, "tenon"], times[f"together/{name}/threads:2", "tenon"])
        for name in expected
    ]
    return [
        Table("Small calls from C++", "ns", target=5, rows=rows),
        Table("Two callers at once", "ns", target=1.8, rows=together, baseline="alone"),
    ]


def start_up(folder: Path, threads: int, rounds: int) -> list[Table]:
    def run(side: str) -> list[str]:
        return output_of(folder / f"add_two_{side}", str(threads)).splitlines()

    expected, actual = (run(side)[0] for side in SIDES)
    require_same("the sum", expected, actual)

    times: dict[str, list[float]] = {side: [] for side in SIDES}
    peaks: dict[str, list[float]] = {side: [] for side in SIDES}
    for _ in range(3 * rounds):
        for side in SIDES:
            start = time.perf_counter()
            _, peak_kib = run(side)
            times[side].append(1e3 * (time.perf_counter() - start))
            peaks[side].append(int(peak_kib) / 1024)
    name = "a program that adds two tensors"
    return [
        Table("Time to finish", "ms", target=10, rows=[Row.of_medians(name, *times.values())]),
        Table("Peak memory", "MiB", target=5, rows=[Row.of_medians(name, *peaks.values())]),
    ]
