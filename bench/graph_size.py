"""Whether a graph of ten times the size takes ten times as long to load, record and replay."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tenon
from report import Row, Table
from written_graph import WIDTH, Argument, WrittenGraph, tensors

NODES = 2000
PHASES = ("load", "first call", "recording", "replay")

# Each adds about `count` nodes. It gives the results, and what the last one holds when every input
# is 1.
Shape = Callable[[WrittenGraph, int], tuple[list[Argument], float]]


def add(graph: WrittenGraph, a: Argument, b: Argument) -> Argument:
    return graph.call("add.Tensor", self=a, other=b)


def chain(graph: WrittenGraph, count: int) -> tuple[list[Argument], float]:
    total = x = graph.input()
    for _ in range(count // 2):
        total = graph.call("relu.default", self=add(graph, total, x))
    return [total], 1 + count // 2


def fan(graph: WrittenGraph, count: int) -> tuple[list[Argument], float]:
    """Every branch reads the input, and all are alive at once."""
    x = graph.input()
    branches = [graph.call("cumsum.default", self=x, dim={"as_int": 0}) for _ in range(count // 3)]
    branches += [add(graph, x, {"as_int": i}) for i in range(count // 3)]
    products = [graph.call("mul.Tensor", self=branch, other=x) for branch in branches[::-2]]
    stacked = graph.call("stack.default", tensors=tensors([*branches, *products]))
    return [graph.call("amin.default", self=stacked, dim={"as_ints": [0]})], 1


def weights(graph: WrittenGraph, count: int) -> tuple[list[Argument], float]:
    total = graph.input()
    for _ in range(count):
        total = add(graph, total, graph.buffer(2))
    return [total], 1 + 2 * count


def caches(graph: WrittenGraph, count: int) -> tuple[list[Argument], float]:
    """As many inputs, outputs and written buffers."""
    results = []
    for _ in range(count // 2):
        x, cache = graph.input(), graph.buffer(3)
        graph.assign(cache, graph.call("maximum.default", self=cache, other=x))
        results.append(add(graph, cache, x))
    return results, 4


def stretches(graph: WrittenGraph, count: int) -> tuple[list[Argument], float]:
    """Every fourth node has a result whose shape depends on the data, which ends a recording."""
    total = x = graph.input()
    for _ in range(count // 4):
        total = add(graph, graph.call("relu.default", self=total), x)
        mask = graph.call("gt.Scalar", self=x, other={"as_int": 0})
        total = graph.call("masked_select.default", self=total, mask=mask)
    return [total], 1 + count // 4


def milliseconds(path: Path, inputs: int, expected: float) -> list[float]:
    """Of this thread's CPU time, for each phase. No tensor is large enough for another thread."""
    ones = [tenon.from_dlpack(np.ones(WIDTH, "float32")) for _ in range(inputs)]
    start = time.thread_time()
    instance = tenon.load_model(path)
    times = [time.thread_time() - start]
    for _ in range(5):
        start = time.thread_time()
        results = instance(*ones)
        times.append(time.thread_time() - start)
        last = results[-1] if isinstance(results, tuple) else results
        np.testing.assert_array_equal(np.from_dlpack(last), expected)
    return [1e3 * seconds for seconds in (*times[:3], min(times[3:]))]


def rows_of(shape: Shape, folder: Path, rounds: int) -> list[Row]:
    cases = []
    for count in NODES, 10 * NODES:
        graph, path = WrittenGraph(), folder / f"{shape.__name__}{count}.pt2"
        results, expected = shape(graph, count)
        graph.save(path, results)
        cases.append((path, len(graph.inputs) - len(graph.weights), expected))
    milliseconds(*cases[0])  # Kernels are compiled once for the process.
    small, large = np.min([[milliseconds(*it) for it in cases] for _ in range(rounds)], axis=0)
    return [
        Row(f"{shape.__name__}, {phase}", float(10 * small[i]), float(large[i]))
        for i, phase in enumerate(PHASES)
    ]


def measure(rounds: int) -> Table:
    with tempfile.TemporaryDirectory() as folder:
        shapes = chain, fan, weights, caches, stretches
        rows = [row for shape in shapes for row in rows_of(shape, Path(folder), rounds)]
    # The larger graph falls out of caches that hold the smaller.
    return Table(f"{10 * NODES} nodes", "ms", 0.67, rows, baseline=f"10 x {NODES}")
