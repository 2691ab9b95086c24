import json
import subprocess
from pathlib import Path

import tenon
from catalogue import DENSE, TABLE, group

COMMAND = Path(tenon.__file__).parents[3] / "cli/tenon"


def test_every_dense_schema_is_defined():
    missing = sorted(DENSE - {op.name for op in tenon.operators() if op.defined})
    assert not missing, f"{len(missing)} of {len(DENSE)} are undefined: {', '.join(missing[:40])}"


def test_no_schema_is_missing():
    listing = json.loads(subprocess.check_output([COMMAND, "ops", "--device=meta", "--json"]))
    assert len(listing) >= len(TABLE.read_text().splitlines()) - 1
    # Whatever is composed on `meta`, where nothing runs, has a definition for every device.
    assert not [op["name"] for op in listing if op["served"] not in ("composed", "refused")]


def test_a_refusal_names_something_to_use():
    listing = json.loads(subprocess.check_output([COMMAND, "ops", "--device=meta", "--json"]))
    functions = {
        op["name"].removeprefix("aten::").partition(".")[0]
        for op in listing
        if op["served"] == "composed"
    }
    refusals = {op["name"]: op["refusal"] for op in listing if op["served"] == "refused"}
    assert (
        group("internal")
        <= refusals.keys()
        <= group("internal") | group("vendor") | group("autograd")
    )
    for name, reason in refusals.items():
        advice = reason.partition("use ")[2].replace(",", "").split()
        assert "tenon::grad" in advice or functions.intersection(advice), name
    text = subprocess.check_output([COMMAND, "ops", "aten::_cslt_compress"], text=True)
    assert text.startswith("refused") and refusals["aten::_cslt_compress"] in text
