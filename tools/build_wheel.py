"""Builds a wheel that holds the libraries that it needs from this conda environment.

auditwheel can't do it: it never bundles libstdc++, and most systems' is too old for this compiler.
"""

import argparse
import json
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from pack_for_gpu import ROOT, libraries_of

# A process must have one unwinder, and only the system's OpenCL loader knows its drivers.
LEFT_TO_THE_SYSTEM = ("libgcc_s.", "libOpenCL.")
# The oldest systems whose libgcc_s has GCC 12's half-precision routines.
OLDEST_GLIBC = 35
COMPILED_IN = ["cli11", "dlpack", "libboost-headers", "nanobind", "openblas", "xbyak"]


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def private_name(library: Path) -> str:
    """One that no other package has loaded."""
    return library.name.replace(".so", "-tenon.so", 1)


def file_for(library: Path) -> Path:
    """conda's libgomp.so.1 is LLVM's runtime, which aborts beside a copy of itself. GNU's won't."""
    return library.with_name("libgomp.so.1.0.0") if library.name == "libgomp.so.1" else library


def demote_unique_symbols(library: Path) -> None:
    """The loader merges these by name, which corrupts the locales of two copies of libstdc++."""
    dynamic_symbols, gnu_unique, weak, symbol_size = 11, 10, 2, 24
    elf = bytearray(library.read_bytes())
    table, header_size, count = struct.unpack_from("<Q10xHH", elf, 40)
    for header in range(table, table + count * header_size, header_size):
        kind, start, size = struct.unpack_from("<4xI16xQQ", elf, header)
        if kind == dynamic_symbols:
            for info in range(start + 4, start + size, symbol_size):
                if elf[info] >> 4 == gnu_unique:
                    elf[info] = weak << 4 | elf[info] & 15
    library.write_bytes(elf)


def bundle(own: list[Path], folder: Path) -> set[Path]:
    """Copies what these binaries need into the folder, and points them all there."""
    needed = {path for binary in own for path in libraries_of(binary)}
    needed = {path for path in needed if not path.name.startswith(LEFT_TO_THE_SYSTEM)}
    copies = {folder / private_name(path): file_for(path) for path in needed}
    for copy, path in copies.items():
        run("strip", "--strip-unneeded", path, "-o", copy)
        run("patchelf", "--set-soname", copy.name, copy)
    renames = [word for x in needed for word in ("--replace-needed", x.name, private_name(x))]
    for binary in [*own, *copies]:
        relative = folder.relative_to(binary.parent, walk_up=True)
        demote_unique_symbols(binary)
        run("patchelf", *renames, binary)
        # A plugin may open a library that lies beside it.
        run("patchelf", "--set-rpath", f"$ORIGIN/{relative}:$ORIGIN", binary)
    return set(copies.values())


def copy_licences(libraries: set[Path], folder: Path) -> None:
    prefix = Path(sys.prefix).resolve()
    files = {str(library.resolve().relative_to(prefix)) for library in libraries}
    for path in prefix.glob("conda-meta/*.json"):
        package = json.loads(path.read_text())
        if package["name"] not in COMPILED_IN and files.isdisjoint(package["files"]):
            continue
        target = folder / package["name"]
        target.mkdir(parents=True)
        (target / "PACKAGE").write_text("{name} {version}: {license}\n".format_map(package))
        for name in package["files"]:
            if name.startswith("share/licenses/"):
                shutil.copy(prefix / name, target)
        # Most packages keep their texts only in conda's cache of downloads.
        cached = Path(package["link"]["source"], "info/licenses")
        if cached.is_dir():
            shutil.copytree(cached, target, dirs_exist_ok=True)
        if len(list(target.iterdir())) == 1:
            print(f"warning: the wheel lacks the licence of {package['name']}", file=sys.stderr)


def set_tag(description: Path, binaries: list[Path]) -> None:
    versions = re.findall(r"GLIBC_2\.(\d+)", run("readelf", "--version-info", *binaries))
    # meson-python names the Python that built it, not the oldest that can load the module.
    tag = f"cp312-abi3-manylinux_2_{max(OLDEST_GLIBC, *map(int, versions))}_"
    description.write_text(re.sub(r"cp\d+-abi3-linux_", tag, description.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the wheel goes")
    parser.add_argument("--source", default=ROOT, help="what pip builds: this checkout by default")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    pip = [sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "--no-index"]
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([*pip, "--no-cache-dir", "-w", scratch, options.source], check=True)
        run(sys.executable, "-m", "wheel", "unpack", "-d", scratch, *Path(scratch).glob("*.whl"))
        (info,) = Path(scratch).glob("*/*.dist-info")
        folder = info.parent / ".tenon.mesonpy.libs"
        own = [path for path in info.parent.rglob("*") if path.is_file() and is_elf(path)]
        copy_licences(bundle(own, folder), info / "licenses/bundled")
        set_tag(info / "WHEEL", [*own, *folder.glob("*.so*")])
        print(run(sys.executable, "-m", "wheel", "pack", "-d", options.folder, info.parent), end="")


if __name__ == "__main__":
    main()
