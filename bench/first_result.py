"""From a process's start to a model's first result: `tenon run`, and Python on the same file."""

import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from statistics import median

import torch
from live_activations import live_bytes
from model_cases import CASES, exported
from models import check
from report import OverheadTable, Row, Table
from safetensors.torch import load_file, save_file

MEMORY_FACTOR = 1.3  # Of the weights and live activations together.
# The file can't be loaded until transformers has registered the class of its outputs.
IN_PYTHON = """
import importlib, sys, torch
from safetensors.torch import load_file
importlib.import_module(sys.argv[4])
torch.set_num_threads(int(sys.argv[3]))
with torch.no_grad():
    torch.export.load(sys.argv[1]).module()(**load_file(sys.argv[2]))
"""
# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
_, status, usage = os.wait4(child, 0)
print(1e3 * (time.perf_counter() - start), usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def run(*command: object) -> tuple[float, float]:
    """Milliseconds, and peak memory in MiB."""
    launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    taken, peak = subprocess.check_output(launch, text=True).splitlines()[-1].split()
    return float(taken), float(peak)


def tenon_run(path: Path, inputs: Path, options: Namespace) -> list[object]:
    program = options.build / "cli/tenon"
    return [program, "run", path, "--input", inputs, "--threads", options.threads]


def trivial_peak(folder: Path, options: Namespace) -> float:
    """What any run costs: the program, its libraries and the cpu plugin."""
    path, given, inputs = folder / "relu.pt2", folder / "relu.safetensors", torch.ones(4)
    torch.export.save(torch.export.export(torch.nn.ReLU(), (inputs,)), path)
    save_file({"input": inputs}, given)
    return run(*tenon_run(path, given, options))[1]


def compare(name: str, folder: Path, options: Namespace) -> tuple[Row, Row, Row]:
    model = CASES[name].model()
    path = exported(name, model, options.exports)
    inputs = CASES[name].inputs(model, batch=1)
    given, saved = folder / "inputs.safetensors", folder / "outputs.safetensors"
    save_file(inputs, given)
    ours = tenon_run(path, given, options)
    run(*ours, "--output", saved)
    with torch.no_grad():
        outputs = [value for _, value in sorted(load_file(saved).items())]
        expected = model(**inputs)
    check(name, outputs, expected.to_tuple())
    registrar = type(expected).__module__
    python = [sys.executable, "-c", IN_PYTHON, path, given, options.threads, registrar]
    found = [(*run(*python), *run(*ours)) for _ in range(options.rounds)]
    python_ms, python_peak, our_ms, our_peak = map(median, zip(*found, strict=True))
    weights = sum(x.nbytes for x in (*model.parameters(), *model.buffers())) / 2**20
    live = live_bytes(path, inputs) / 2**20
    return (
        Row(name, python_ms, our_ms),
        Row(name, python_peak, our_peak),
        Row(f"{name}, {weights:.0f} + {live:.1f} live", MEMORY_FACTOR * (weights + live), our_peak),
    )


def measure(options: Namespace) -> list[Table]:
    with tempfile.TemporaryDirectory() as folder:
        rows = [compare(name, Path(folder), options) for name in options.models]
        trivial = trivial_peak(Path(folder), options)
    times, peaks, overheads = map(list, zip(*rows, strict=True))
    return [
        Table("Time to a first result", "ms", 10, times),
        Table("Its peak memory", "MiB", 1, peaks),
        OverheadTable(f"Its peak; any run takes {trivial:.0f}", "MiB", 0, overheads, "Bound"),
    ]
