"""Builds the Haskell binding, and programs that use it, against a build folder."""

import os
import shutil
import subprocess
from pathlib import Path

from toolchains import system_environment

ROOT = Path(__file__).parents[1]


def is_available() -> bool:
    return all(shutil.which(tool) for tool in ("cabal", "ghc", "hsc2hs"))


def environment(build: Path) -> dict[str, str]:
    return system_environment(build) | {
        "PKG_CONFIG_PATH": str(build / "haskell/pkgconfig"),
        "CABAL_DIR": str(build / "haskell/cabal"),
        "CABAL_CONFIG": os.devnull,  # The default one names Hackage, whose index cabal then wants.
    }


def build_binding(build: Path) -> None:
    # cabal looks for the plain name in pkg-config's list, which has "tenon-c-uninstalled".
    listed = build / "haskell/pkgconfig/tenon-c.pc"
    listed.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(build / "meson-uninstalled/tenon-c-uninstalled.pc", listed)
    command = ["cabal", "build", "-v1", "--offline", f"--builddir={build / 'haskell'}", "tenon"]
    subprocess.run(command, cwd=ROOT / "bindings/haskell", env=environment(build), check=True)


def build_program(build: Path, folder: Path, source: Path, *options: str) -> Path:
    """The modules that `source` imports are beside it."""
    program = folder / source.stem
    packages = next((build / "haskell/packagedb").glob("ghc-*"))
    command = ["ghc", "-v0", "-threaded", "-package-db", str(packages), "-package", "tenon"]
    command += [f"-i{source.parent}", "-outputdir", str(folder), "-o", str(program), *options]
    subprocess.run([*command, str(source)], env=environment(build), check=True)
    return program
