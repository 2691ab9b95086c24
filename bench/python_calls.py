"""What a call from Python costs on 16 elements. The calls are those of small_calls.cpp."""

import time
import timeit
from typing import Any

import tenon
import torch
from report import Row, Table

CALLS = {
    "add": "ops.add(a, b)",
    "add_": "a.add_(b)",
    "add.out": "ops.add(a, b, out=out)",
    "add scalar": "ops.add(a, 1.5)",
    "empty": "ops.empty([16])",
    "view": "a.view(4, 4)",
    "sum": "ops.sum(a)",
    "mm": "ops.mm(square, square)",
    "softmax": "ops.softmax(square, 1)",
    "cat": "ops.cat([a, b])",
    "a * b": "a * b",
    "square[1, 1:]": "square[1, 1:]",
}
REPEATS = 5000


def operands(ops: Any) -> dict[str, Any]:
    steps = ops.arange(16.0)
    square = (steps - 2).view(4, 4)
    return {"ops": ops, "a": steps + 1, "b": steps - 4.5, "out": steps, "square": square}


def measure(threads: int, rounds: int) -> Table:
    torch.set_num_threads(threads)
    tenon.set_thread_count(threads)
    rows = []
    with torch.inference_mode():
        for name, text in CALLS.items():
            sides = [operands(torch), operands(tenon.ops)]
            expected, actual = (torch.from_dlpack(eval(text, names)) for names in sides)
            if name != "empty":
                torch.testing.assert_close(actual, expected)
            timers = [timeit.Timer(text, timer=time.thread_time_ns, globals=x) for x in sides]
            turns = [[timer.timeit(REPEATS) / REPEATS for timer in timers] for _ in range(rounds)]
            rows.append(Row.of_medians(name, *map(list, zip(*turns, strict=True))))
    return Table("Small calls from Python", "ns", target=2, rows=rows)
