"""Writes the package's type stubs, from the signatures that the built module gives.

Usage: write_stubs MODULE.so TEMPLATE.pyi NATIVE.pyi OPS.pyi
"""

import importlib.util
import keyword
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

# Overloads that overlap are tried in order, as they are at run time.
HEADER = "# Generated from the catalogue.\n# mypy: ignore-errors\n"
PLACE_OF_METHODS = re.compile(r"^ *def __getattr__.*\n", re.MULTILINE)


def load(path: str) -> Any:
    spec = importlib.util.spec_from_file_location("tenon._native", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def method(name: str, function: Any) -> str:
    signatures = dict.fromkeys(function._signatures)
    mark = "    @overload\n" if len(signatures) > 1 else ""
    return "".join(f"{mark}    def {name}{signature}: ...\n" for signature in signatures)


def functions(native: Any) -> str:
    overloads = defaultdict(list)
    for op in native.operators():
        name, _, overload = op.name.removeprefix("aten::").partition(".")
        if op.defined and op.name.startswith("aten::"):
            overloads[name].append(overload or "default")
    parts = []
    for name, exact_names in overloads.items():
        function = native.find_function(f"aten::{name}")
        parts += [f"class _Op_{name}:\n", method("__call__", function)]
        parts += [method(n, getattr(function, n)) for n in exact_names if not keyword.iskeyword(n)]
        parts.append(f"{name}: _Op_{name}\n")
    return "".join(parts)


def named_tuples(text: str) -> str:
    return "".join(
        f"class {name}(NamedTuple):\n"
        + "".join(f"    {n}: _Tensor\n" for n in name.split("__")[1:])
        for name in sorted(set(re.findall(r"\b_Named__\w+", text)))
    )


def main(module: str, template: str, native_stub: str, ops_stub: str) -> None:
    native = load(module)
    members = vars(native.Tensor).items()
    methods = "".join(method(name, x) for name, x in members if hasattr(x, "_signatures"))
    ops = functions(native)
    text = PLACE_OF_METHODS.sub(methods, Path(template).read_text())
    text += "from typing import NamedTuple\n" + named_tuples(methods + ops)
    Path(native_stub).write_text(HEADER + text)

    defined = set(re.findall(r"\b_\w+", text))
    used = sorted(set(re.findall(r"\b_(?:[A-Z]\w+|int|float|bool)\b", ops)) & defined)
    imports = f"from typing import Any, overload\nfrom ._native import {', '.join(used)}\n"
    Path(ops_stub).write_text(HEADER + imports + ops)


if __name__ == "__main__":
    main(*sys.argv[1:])
