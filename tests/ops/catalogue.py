"""The schemas that Tenon means to define."""

from pathlib import Path

TABLE = Path(__file__).parents[2] / "ops/catalogue/aten.tsv"
DENSE = frozenset(
    line.removeprefix("dense\t").partition("(")[0]
    for line in TABLE.read_text().splitlines()
    if line.startswith("dense\t")
)
