"""The first inputs of each fuzzer, and the words that it should try."""

import io
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import formula_seeds
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
NUMBERS = ["0", "-1", "255", "2147483648", "4611686018427387904", "9223372036854775807", "1e308"]


def npy() -> Iterator[bytes]:
    for dtype, version in ("?", (1, 0)), ("<f2", (1, 0)), (">c16", (2, 0)), (">i4", (3, 0)):
        for array in np.ones((), dtype), np.ones((0, 2), dtype), np.ones((2, 3), dtype, order="F"):
            file = io.BytesIO()
            np.lib.format.write_array(file, array, version)
            yield file.getvalue()


def safetensors() -> Iterator[bytes]:
    for count in 1, 3, 20:
        header: dict[str, object] = {"__metadata__": {"note": "\u00e9"}}
        for i in range(count):
            dtype, shape = [("F32", [2]), ("I64", []), ("U8", [2, 1, 4])][i % 3]
            header[f"t{i}"] = {"dtype": dtype, "shape": shape, "data_offsets": [8 * i, 8 * i + 8]}
        text = json.dumps(header, separators=(",", ":")).encode()
        yield len(text).to_bytes(8, "little") + text + bytes(8 * count)


def schema() -> Iterator[bytes]:
    for line in (ROOT / "ops/catalogue/aten.tsv").read_bytes().splitlines()[1::20]:
        yield line.split(b"\t")[1]


def function_names() -> list[str]:
    """Every spelling of each function of size expressions."""
    table = (ROOT / "graph/pt2/scalar_functions.cpp").read_text()
    return " ".join(re.findall(r'^    \{"([^"]+)", (?:\d|kFolds),', table, re.MULTILINE)).split()


def calls_of_functions() -> Iterator[bytes]:
    for name in filter(str.isidentifier, function_names()):
        yield from (f"E{name}({operands})".encode() for operands in ("a", "a, bb"))


def pt2() -> Iterator[bytes]:
    import model_seeds  # It imports PyTorch, which the other targets don't need.

    yield from model_seeds.seeds()
    yield from calls_of_functions()


# Each target's seeds, and the sources whose string literals are its words.
TARGETS: dict[str, tuple[Callable[[], Iterator[bytes]], str]] = {
    "pt2": (pt2, "graph/pt2/*.cpp"),
    "safetensors": (safetensors, "graph/files/safetensors.cpp"),
    "npy": (npy, "graph/files/npy.cpp"),
    "schema": (schema, "registry/schema_parser.cpp"),
    "formula": (formula_seeds.seeds, "primitives/formula/validate.h"),
}


def words_in(sources: str) -> set[str]:
    text = "".join(path.read_text() for path in ROOT.glob(sources))
    literals = re.findall(r'"([^"\\\n]+)"', re.sub(r"#include.*", "", text))
    return {it for it in literals if " " not in it}


def write(target: str, folder: Path) -> None:
    make, sources = TARGETS[target]
    extra = NUMBERS + (function_names() if target == "pt2" else [])
    words = sorted(word for word in words_in(sources) | set(extra) if len(word) <= 64)
    (folder / "dictionary").write_text("".join(f'"{word}"\n' for word in words))
    if (folder / "seeds").exists():
        return
    made = list(make())
    (folder / "seeds").mkdir()
    for number, seed in enumerate(made):
        (folder / "seeds" / str(number)).write_bytes(seed)
