import tenon
from catalogue import DENSE


def test_every_dense_schema_is_defined():
    missing = sorted(DENSE - {op.name for op in tenon.operators() if op.defined})
    assert not missing, f"{len(missing)} of {len(DENSE)} are undefined: {', '.join(missing[:40])}"
