"""The catalogue's schemas, by group."""

from pathlib import Path

TABLE = Path(__file__).parents[2] / "ops/catalogue/aten.tsv"


def group(name):
    rows = (line.split("\t") for line in TABLE.read_text().splitlines())
    return frozenset(schema.partition("(")[0] for own, schema in rows if own == name)


DENSE = group("dense")
SPARSE = group("sparse")
# Their arguments aren't plain tensors, so each of these groups has a test file of its own.
TESTED_APART = group("named") | group("nested") | group("quantized") | SPARSE
