import os
import re
import subprocess
import sys
from pathlib import Path

import tenon

RIGHT = """
from typing import assert_type
import tenon
from tenon import Tensor, ops

x = ops.randn(2, 3, generator=tenon.Generator(1), requires_grad=True)
y = 2 * x[0, ::2] + tenon.tensor([[1.0, 2.0]]) ** 2
assert_type(ops.add.Tensor(y, y, alpha=2).view(-1).to("float64").sum(0, keepdim=True), Tensor)
assert_type(x.max(1).indices, Tensor)
assert_type(ops.max(x, x), Tensor)
assert_type(ops.cat([x, x]).split(1), tuple[Tensor, ...])
assert_type(ops.equal(x, x), bool)
assert_type(x.size(0), int)
"""
WRONG = [
    "ops.no_such(x)",
    "x.no_such()",
    "ops.softmax(x, 0.5)",
    "ops.mm(x)",
    "ops.add.Scalar(x, x)",
    "x.sum(dims=1)",
    "x + 'text'",
    "x.max().indices.values",
    "count: int = x.relu()",
]


def test_mypy_accepts_a_right_program_and_each_wrong_line_is_found(tmp_path):
    exec(RIGHT, {})
    (tmp_path / "program.py").write_text(RIGHT + "\n".join(WRONG))
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--cache-dir=/dev/null", "program.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(tenon.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    lines = {int(line) for line in re.findall(r"^program.py:(\d+): error", done.stdout, re.M)}
    first = RIGHT.count("\n") + 1
    assert lines == set(range(first, first + len(WRONG))), done.stdout + done.stderr
