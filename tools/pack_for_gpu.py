"""Packs the build, the GPU's tests and the benchmarks, for a host that has no network or conda."""

import argparse
import importlib.util
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
MOST_BYTES = 60_000_000
BINARIES = [
    "libtenon.so",
    "cli/tenon",
    "backends/libtenon_cpu.so",
    "backends/libtenon_cuda.so",
    "backends/cuda/libtenon-cub.so",
    "bench/device_calls",
    "bindings/python/tenon/_native.abi3.so",
]
SOURCES = [
    "pyproject.toml",
    "bench/*.py",
    "ops/*/*.cpp",  # The sweep finds each operator's family there.
    "tests/conftest.py",
    "tests/cuda/conftest.py",
    "tests/cuda/test_libraries_on_a_gpu.py",
    "tools/run_on_gpu.py",
]
# pytest and what it needs, all in pure Python.
MODULES = ["pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments"]


def place(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copy(source, target)


def libraries_of(binary: Path) -> list[Path]:
    """Those from the environment. The host has the system's, and NVIDIA's."""
    listing = subprocess.check_output(["ldd", binary], text=True)
    paths = map(Path, re.findall(r"=> (/\S+)", listing))
    return [path for path in paths if path.resolve().is_relative_to(Path(sys.prefix).resolve())]


def gather(build: Path, folder: Path) -> None:
    for name in BINARIES:
        place(build / name, folder / "build" / name)
    (folder / "build/tenon-plugins").symlink_to("backends")
    for library in {path for name in BINARIES for path in libraries_of(build / name)}:
        place(library, folder / "lib" / library.name)
    subprocess.run(["strip", "--strip-debug", *(folder / "lib").iterdir()], check=True)

    for path in (build / "bindings/python/tenon").glob("*.py"):
        place(path, folder / "build" / path.relative_to(build))
    for path in (path for pattern in SOURCES for path in ROOT.glob(pattern)):
        place(path, folder / path.relative_to(ROOT))
    for name in MODULES:
        spec = importlib.util.find_spec(name)
        assert spec and spec.origin, f"{name} isn't installed"
        path = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
        place(path, folder / "python" / path.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("archive", type=Path)
    options = parser.parse_args()
    options.archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        gather(options.build, Path(scratch, "tenon"))
        subprocess.run(["tar", "-czf", options.archive, "-C", scratch, "tenon"], check=True)
    size = options.archive.stat().st_size
    print(f"{options.archive}: {size / 1e6:.1f} MB")
    if size > MOST_BYTES:
        sys.exit(f"it should be under {MOST_BYTES / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
