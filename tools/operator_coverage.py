"""Rewrites docs/operators.md from `tenon ops`: ./dev exec python tools/operator_coverage.py"""

import collections
import json
import subprocess
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]
DEVICES = ("cpu", "opencl")
UNDEFINED = "no definition"
PAGE = """\
# Operators

Tenon's operators are PyTorch's (ATen's). The catalogue, `ops/catalogue/aten.tsv`, lists their
schemas in groups. `tenon ops PATTERN --device D` tells how each is served, and
[adding-an-operator.md](adding-an-operator.md) how to write one.

`./dev exec python tools/operator_coverage.py` writes this page.

## Dense tensors, by family

A family is a folder of `ops/`, and includes the in-place, `out=`, `_foreach_` and other forms that
are derived from its definitions. A device's column counts the schemas that run on it with no help
from the host, in up to three sample calls each. One with no sample that runs there counts as the
host's.

{families}

{leftovers}

## The whole catalogue

Schemas that aren't counted for `cpu` are [refused](layouts.md#vendors-operators). Sparse, quantized
and nested ones have no sample calls, so they are counted for a device without being tried there.

{groups}
"""


def table(header: list[object], rows: list[list[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---|" + "--:|" * (len(header) - 1), *lines[1:]])


def listing(device: str) -> dict[str, dict[str, str]]:
    output = subprocess.check_output(["tenon", "ops", "--device", device, "--json"])
    return {entry["name"]: entry for entry in json.loads(output)}


def catalogue_groups() -> dict[str, list[str]]:
    groups = collections.defaultdict(list)
    for line in (ROOT / "ops/catalogue/aten.tsv").read_text().splitlines()[1:]:
        group, schema = line.split("\t")[:2]
        groups[group].append(schema.partition("(")[0])
    return groups


def main() -> None:
    groups = catalogue_groups()
    listings = {device: listing(device) for device in DEVICES}

    def served(device: str, names: list[str], *ways: str) -> list[str]:
        return [name for name in names if listings[device][name]["served"] in ways]

    def row(title: str, names: list[str]) -> list[object]:
        counts = [len(served(device, names, "kernel", "composed")) for device in DEVICES]
        return [title, len(names), *(f"{n} ({100 * n // len(names)}%)" for n in counts)]

    def leftover(device: str, way: str, title: str) -> str:
        names = served(device, groups["dense"], way)
        functions = sorted({name.removeprefix("aten::").partition(".")[0] for name in names})
        return f"{title}: {', '.join(f'`{name}`' for name in functions) or 'none'}."

    families = collections.defaultdict(list)
    for name in groups["dense"]:
        families[listings["cpu"][name]["family"] or UNDEFINED].append(name)
    by_family = [row(family, names) for family, names in sorted(families.items())]
    columns = ["Schemas", *(f"`{device}`" for device in DEVICES)]
    leftovers = [leftover("cpu", "missing", "Functions with a missing schema")]
    leftovers += [
        leftover(device, "host", f"Functions with a schema that `{device}` hands to the host")
        for device in DEVICES[1:]
    ]
    page = PAGE.format(
        families=table(["Family", *columns], [*by_family, row("**All**", groups["dense"])]),
        leftovers="\n\n".join(textwrap.fill(text, 100) for text in leftovers),
        groups=table(["Group", *columns], [row(*group) for group in groups.items()]),
    )
    (ROOT / "docs/operators.md").write_text(page)


if __name__ == "__main__":
    main()
