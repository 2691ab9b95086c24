"""Builds the fuzzers with clang, ASan and UBSan, and runs each for a time. `./dev fuzz` runs this.

Only the sources that a target exercises are instrumented. They are linked ahead of the ordinary
libtenon.so, which supplies the rest.
"""

import argparse
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import seeds

ROOT = Path(__file__).resolve().parents[2]
SANITIZE = [
    "-fsanitize=fuzzer,address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
    "-D_GLIBCXX_ASSERTIONS",
]
TENSORS = ["core/layout.cpp", "core/tensor.cpp", "graph/files/mapped_file.cpp"]
JSON = ["graph/files/json.cpp", "tests/fuzz/json_mutator.cpp"]
MODELS = ["graph/pt2/*.cpp", "graph/model/*.cpp", "registry/bind_arguments.cpp"]


@dataclass
class Target:
    sources: list[str]
    longest_input: int


TARGETS = {
    "pt2": Target([*TENSORS, *JSON, *MODELS, "core/scalar.cpp", "registry/value.cpp"], 32768),
    "safetensors": Target([*TENSORS, *JSON, "graph/files/safetensors.cpp"], 4096),
    "npy": Target([*TENSORS, "graph/files/npy.cpp"], 1024),
    "schema": Target(["registry/schema_parser.cpp", "registry/value.cpp"], 1024),
    "formula": Target(["primitives/formula/validate.cpp"], 512),
}


def output_of(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()


class Builder:
    def __init__(self, build: Path, out: Path) -> None:
        self.build, self.out = build, out
        libgcc = output_of(*shlex.split(os.environ["CXX"]), "-print-libgcc-file-name")
        self.clang = ["clang++-22", f"--gcc-install-dir={Path(libgcc).parent}", *SANITIZE]
        entries = json.loads((build / "compile_commands.json").read_text())
        self.commands = {(build / it["file"]).resolve(): it["command"] for it in entries}

    def compile(self, source: Path) -> Path:
        flags = re.findall(r" (-[ID]\S+|-std=\S+|-f(?:no-strict|fp-)\S+)", self.commands[source])
        result = self.out / "objects" / source.relative_to(ROOT).with_suffix(".o")
        result.parent.mkdir(parents=True, exist_ok=True)
        command = ["ccache", *self.clang, *flags, "-O1", "-g1", "-c", source, "-o", result]
        subprocess.run(command, cwd=self.build, check=True)
        return result

    def link(self, name: str, pool: ThreadPoolExecutor) -> None:
        patterns = [f"tests/fuzz/{name}.cpp", *TARGETS[name].sources]
        objects = pool.map(self.compile, [it for each in patterns for it in ROOT.glob(each)])
        libraries = [f"-L{self.build}", f"-Wl,-rpath,{self.build}", "-ltenon"]
        libraries += [*shlex.split(os.environ["LDFLAGS"]), "-lfmt", "-lsimdjson", "-lminiz"]
        (self.out / name).mkdir(exist_ok=True)
        program = self.out / name / "fuzzer"
        subprocess.run([*self.clang, *objects, *libraries, "-o", program], check=True)


def cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run(name: str, folder: Path, seconds: int) -> bool:
    """Goes on from the corpus of earlier runs. Says whether nothing was found."""
    (folder / "corpus").mkdir(exist_ok=True)
    seeds.write(name, folder)
    options = [f"-max_len={TARGETS[name].longest_input}", "-dict=dictionary", "-timeout=20"]
    options += ["-malloc_limit_mb=512", "-print_final_stats=1", "-len_control=0"]
    with open(folder / "log", "w") as log:
        fuzzer = subprocess.Popen(["./fuzzer", *options, "corpus", "seeds"], cwd=folder, stderr=log)
    used = 0.0
    while used < seconds and fuzzer.poll() is None:
        used = cpu_seconds(fuzzer.pid)
        time.sleep(1)
    fuzzer.send_signal(signal.SIGUSR1)  # libFuzzer then stops in good order.
    clean = fuzzer.wait() == 0
    text = (folder / "log").read_text(errors="replace")
    edges = re.findall(r" cov: (\d+)", text)
    runs = re.findall(r"number_of_executed_units: (\d+)", text)
    figures = f"{runs[-1]} runs, {edges[-1]} edges, " if runs and edges else ""
    outcome = "nothing found" if clean else f"FAILED: see {folder / 'log'}"
    print(f"{name}: {used:.0f} CPU seconds, {figures}{outcome}", flush=True)
    return clean


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("seconds", type=int, nargs="?", default=600, help="of CPU time, for each")
    parser.add_argument("targets", nargs="*", choices=list(TARGETS), help="by default, all")
    given = parser.parse_args()
    names = given.targets or list(TARGETS)
    out = given.build.resolve() / "fuzz"
    builder = Builder(given.build.resolve(), out)
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        for name in names:
            builder.link(name, pool)
        return 0 if all(list(pool.map(lambda it: run(it, out / it, given.seconds), names))) else 1


if __name__ == "__main__":
    sys.exit(main())
