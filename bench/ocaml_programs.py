"""Builds the OCaml binding, and programs that use it, against a build folder."""

import shutil
import subprocess
from pathlib import Path

from toolchains import system_environment

ROOT = Path(__file__).parents[1]


def is_available() -> bool:
    return all(shutil.which(tool) for tool in ("dune", "ocamlfind", "ocamlopt"))


def environment(build: Path) -> dict[str, str]:
    return system_environment(build) | {
        "PKG_CONFIG_PATH": str(build / "meson-uninstalled"),
        "OCAMLPATH": str(build / "ocaml/install/default/lib"),
    }


def build_binding(build: Path) -> None:
    folders = ["--root", ROOT / "bindings/ocaml", "--build-dir", build / "ocaml"]
    command = ["dune", "build", *map(str, folders), "--profile", "release", "@install"]
    subprocess.run(command, env=environment(build), check=True)


def build_program(build: Path, folder: Path, *sources: Path) -> Path:
    """Compiles in `folder`, since OCaml writes beside its sources."""
    program = folder / sources[-1].stem
    copies = [Path(shutil.copy(source, folder)).name for source in sources]
    options = ["-g", "-thread", "-package", "tenon,threads.posix", "-linkpkg", "-o", str(program)]
    command = ["ocamlfind", "ocamlopt", *options, *copies]
    subprocess.run(command, cwd=folder, env=environment(build), check=True)
    return program
