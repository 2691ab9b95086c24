"""Runs the checks and benchmarks that need a GPU. Each goes on after another fails."""

import argparse
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
TENON = str(ROOT / "build/cli/tenon")
CHECKS = ["check", "sanitizer", "tests", "accuracy"]  # These run together.
# These run alone. Each has this share of the time that is left.
BENCHMARKS = {"calls": 1, "products": 2, "memory": 3, "models": 8, "sweep": 8}
OPTIONAL = ["sweep"]  # It needs a run to itself.
CHECKS_SHARE = 0.3
# Compiling kernels takes most of a check's time, so parts of the suite run side by side.
SHARDS = ["[a-h]", "[i-l]", "[m-n]", "[p-r]", "[s-z]"] + [
    f"operator/{start}"
    for start in ["_[a-f]", "_[!a-f]", "[a-b]", "[c-e]", "[f-k]", "l", "[m-n]", "[o-r]", "[!_a-r]"]
]


@dataclass(frozen=True)
class Job:
    name: str
    command: list[str]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev run-packed", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"of {', '.join([*CHECKS, *BENCHMARKS])}; all but sweep"
    )
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=570, help="for all the parts together")
    parser.add_argument("--tiny", action="store_true", help="small sizes and few cases, as a trial")
    parser.add_argument("--only", default="", help="the benchmarks' cases whose names contain this")
    parser.add_argument("--out", type=Path, default=Path("results"), help="for logs and JSON")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*CHECKS, *BENCHMARKS}:
        parser.error(f"no part is named {', '.join(sorted(unknown))}")
    options.parts = options.parts or [x for x in [*CHECKS, *BENCHMARKS] if x not in OPTIONAL]
    options.out = options.out.absolute()
    return options


def jobs_for(part: str, options: argparse.Namespace) -> list[Job]:
    check = [TENON, "check", options.device]
    if part == "check" and options.tiny:
        return [Job(part, [*check, "--part", "0.01"])]
    if part == "check":
        return [Job(f"check-{i}", [*check, "--filter", f"{x}*"]) for i, x in enumerate(SHARDS)]
    if part == "sanitizer":
        sanitizer = ["compute-sanitizer", "--error-exitcode=1", "--report-api-errors=no"]
        subset = [*check, "--in-process", "--part", "0.02"]
        tools = ("memcheck", "racecheck")
        return [Job(tool, [*sanitizer, f"--tool={tool}", *subset]) for tool in tools]
    if part == "tests":
        return [Job(part, [sys.executable, "-m", "pytest", "-rs", str(ROOT / "tests/cuda")])]
    if part == "sweep":
        command = [sys.executable, str(ROOT / "bench/run.py"), part, "--device", options.device]
        command += ["--build", str(ROOT / "build"), "--only", options.only]
        command += ["--save", str(options.out / "sweep.json")]
        return [Job(part, [*command, "--fraction", "0.01" if options.tiny else "0.5"])]
    command = [sys.executable, str(ROOT / "bench/on_device.py"), part, "--device", options.device]
    command += ["--only", options.only, "--json", str(options.out / f"{part}.json")]
    return [Job(part, command + ["--tiny"] * options.tiny)]


def environment(out: Path) -> dict[str, str]:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))

    def joined(name: str, before: list[Path], after: list[Path]) -> dict[str, str]:
        return {name: ":".join(filter(None, map(str, [*before, os.getenv(name, ""), *after])))}

    return (
        {"TENON_CACHE_DIR": str(out / "kernels")}
        | os.environ
        | joined("LD_LIBRARY_PATH", [ROOT / "lib"], [])
        | joined("PYTHONPATH", [ROOT / "build/bindings/python", ROOT / "python"], [])
        | joined("PATH", [], [toolkit / "bin"])
    )


def run(job: Job, out: Path, seconds: float) -> str:
    """Returns the verdict, and shows the end of the job's log."""
    log = out / f"{job.name}.log"
    start = time.monotonic()
    with log.open("w") as output:
        try:
            process = subprocess.Popen(
                job.command, stdout=output, stderr=output, env=environment(out), process_group=0
            )
            verdict = "passed" if process.wait(seconds) == 0 else "FAILED"
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            verdict = "OUT OF TIME"
        except OSError as error:
            print(error, file=output)
            verdict = "NOT RUN"
    lines = log.read_text(errors="replace").splitlines()[-100 if job.name in BENCHMARKS else -6 :]
    if job.name == "tests" and verdict == "passed" and "skipped" in lines[-1]:
        verdict = "SKIPPED"
    print(f"== {job.name}: {verdict} in {time.monotonic() - start:.0f} s", *lines, sep="\n")
    return verdict


def main() -> None:
    options = parse_options()
    options.out.mkdir(parents=True, exist_ok=True)
    end = time.monotonic() + options.seconds
    shares = {part: share for part, share in BENCHMARKS.items() if part in options.parts}
    checks = [job for part in CHECKS if part in options.parts for job in jobs_for(part, options)]
    seconds = options.seconds * (CHECKS_SHARE if shares else 1)
    with ThreadPoolExecutor(max(len(checks), 1)) as pool:
        running = {job.name: pool.submit(run, job, options.out, seconds) for job in checks}
    verdicts = {name: future.result() for name, future in running.items()}
    for part in list(shares):
        total = sum(shares.values())
        seconds = (end - time.monotonic()) * shares.pop(part) / total
        verdicts[part] = run(jobs_for(part, options)[0], options.out, seconds)
    print(f"\nThe logs are in {options.out}. A benchmark passes if it is right, however slow.")
    print(*(f"{verdict:<12}{name}" for name, verdict in verdicts.items()), sep="\n")
    sys.exit(any(verdict != "passed" for verdict in verdicts.values()))


if __name__ == "__main__":
    main()
