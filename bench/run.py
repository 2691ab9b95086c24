"""Times PyTorch and Tenon in turn, on equal threads, after checking that their results agree."""

import argparse
import ctypes
import json
import os
import re
import sys
from pathlib import Path

import binding_calls
import model_parts
import programs
import tenon
from report import Table
from sweep_report import SIZE_NAMES

PARTS = [
    *model_parts.PARTS,
    "calls",
    "bindings",
    "python",
    "startup",
    "training",
    "sparse",
    "graph-size",
    "sweep",
]
# The other libraries read these as they load.
AVX2_ENVIRONMENT = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument(
        "parts",
        nargs="*",
        choices=PARTS,
        help="all by default; `models` downloads about 1.7 GB once",
    )
    parser.add_argument("--threads", type=int, default=tenon.thread_count())
    parser.add_argument("--rounds", type=int, default=5, help="how many turns each side gets")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--save", type=Path, help="also write the JSON to this file")
    parser.add_argument("--exports", type=Path, help="where exports are kept; build/bench/exports")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    model_parts.add_options(parser)
    sweep = parser.add_argument_group("the sweep")
    sweep.add_argument("--seed", type=int, default=0, help="draws the cases and their sizes")
    sweep.add_argument("--families", nargs="+", help="folders of ops/")
    sweep.add_argument("--only", default="", help="a regular expression for operators' names")
    sweep.add_argument("--sizes", nargs="+", choices=SIZE_NAMES, default=SIZE_NAMES)
    sweep.add_argument("--fraction", type=float, default=1, help="scales the number of cases")
    sweep.add_argument("--device", default="cpu", help="one that both libraries have")
    sweep.add_argument("--avx2", action="store_true", help="no AVX-512 on either side")
    sweep.add_argument("--cpu-time", action="store_true", help="one thread, for a busy machine")
    options = parser.parse_args()
    if options.parts != ["sweep"] and (options.avx2 or options.cpu_time or options.device != "cpu"):
        parser.error("--avx2, --cpu-time and --device need `sweep` as the only part")
    options.parts = options.parts or PARTS
    options.threads = 1 if options.cpu_time else options.threads
    return options


def describe_machine(threads: int) -> dict[str, object]:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    # The plugin links this library statically, and chooses its kernels in the same way.
    kernel_name = ctypes.CDLL(f"{sys.prefix}/lib/libopenblas.so.0").openblas_get_corename
    kernel_name.restype = ctypes.c_char_p
    return {"cpu": name and name[1], "threads": threads, "openblas": kernel_name().decode()}


def measure(options: argparse.Namespace) -> list[Table]:
    parts = options.parts
    folder = options.build / "bench"
    tables = []
    if "calls" in parts:
        tables += programs.small_calls(folder, options.threads, options.rounds)
    if "python" in parts:
        import python_calls

        tables.append(python_calls.measure(options.threads, options.rounds))
    if "bindings" in parts:
        tables += binding_calls.measure(options.build.resolve(), options.rounds)
    if "startup" in parts:
        tables += programs.start_up(folder, options.threads, options.rounds)
    sys.path.append(str(Path(__file__).parents[1] / "examples/export"))
    if "training" in parts:
        import training

        tables += training.measure(options.threads, options.rounds)
    if "sparse" in parts:
        import sparse_products

        tables += sparse_products.measure(options.threads, options.rounds)
    if "graph-size" in parts:
        import graph_size

        tables.append(graph_size.measure(options.rounds))
    return tables + model_parts.measure(options)


def main() -> None:
    # These would hold OpenBLAS to another processor's kernels.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    options = parse_options()
    if options.avx2:
        os.environ |= AVX2_ENVIRONMENT
    tables = measure(options)
    on_cpu = options.device == "cpu"
    machine = describe_machine(options.threads) if on_cpu else {"device": options.device}
    results = machine | {"tables": [table.as_json() for table in tables]}
    texts = [", ".join(f"{key}: {value}" for key, value in machine.items()), *map(str, tables)]
    if "sweep" in options.parts:
        import sweep

        swept = sweep.measure(options)
        results["sweep"] = swept.as_json()
        texts.append(str(swept))
    if options.save:
        options.save.write_text(json.dumps(results, indent=2))
    print(json.dumps(results, indent=2) if options.json else "\n\n".join(texts))


if __name__ == "__main__":
    main()
