"""From a process's start to a model's first result: `tenon run`, and Python on the same file."""

import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from statistics import median

import torch
from model_cases import CASES, exported
from models import check
from report import Row, Table
from safetensors.torch import load_file, save_file

# The file can't be loaded until transformers has registered the class of its outputs.
IN_PYTHON = """
import sys, torch, transformers.modeling_outputs
from safetensors.torch import load_file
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


def compare(name: str, folder: Path, options: Namespace) -> tuple[Row, Row, Row]:
    model = CASES[name].model()
    path = exported(name, model, options.exports)
    inputs = CASES[name].inputs(model, batch=1)
    given, saved = folder / "inputs.safetensors", folder / "outputs.safetensors"
    save_file(inputs, given)
    ours = [
        options.build / "cli/tenon",
        "run",
        path,
        "--input",
        given,
        "--threads",
        options.threads,
    ]
    run(*ours, "--output", saved)
    with torch.no_grad():
        outputs = [value for _, value in sorted(load_file(saved).items())]
        check(name, outputs, model(**inputs).to_tuple())
    python = [sys.executable, "-c", IN_PYTHON, path, given, options.threads]
    found = [(*run(*python), *run(*ours)) for _ in range(options.rounds)]
    python_ms, python_peak, our_ms, our_peak = map(median, zip(*found, strict=True))
    weights = sum(x.nbytes for x in (*model.parameters(), *model.buffers())) / 2**20
    return (
        Row(name, python_ms, our_ms),
        Row(name, python_peak, our_peak),
        Row(name, weights, our_peak),
    )


def measure(options: Namespace) -> list[Table]:
    with tempfile.TemporaryDirectory() as folder:
        rows = [compare(name, Path(folder), options) for name in options.models]
    times, peaks, overheads = map(list, zip(*rows, strict=True))
    return [
        Table("Time to a first result", "ms", 10, times),
        Table("Its peak memory", "MiB", 1, peaks),
        # Stricter than the target, which also allows for the activations.
        Table("Its peak memory", "MiB", round(1 / 1.3, 2), overheads, "Weights"),
    ]
