"""Sparse matrices in float32, against PyTorch: CSR times dense, and one very large matrix."""

import functools
import warnings
from typing import Any

import tenon
import torch
from models import time_block
from report import Row, Table

# The square matrix's size, its mean number of entries in a row, and the dense matrix's width.
CASES = (
    (200, 8, 16),
    (4000, 40, 64),
    (4000, 40, 4),
    (20_000, 20, 256),
    (100_000, 10, 32),
    (100_000, 10, 4),
    (100_000, 10, 1),
)


def random_matrix(size: int, per_row: int) -> Any:
    places = torch.randint(size, (2, size * per_row))
    entries = torch.sparse_coo_tensor(places, torch.randn(size * per_row), (size, size))
    return entries.to_sparse_csr()


def compared(name: str, calls: list[functools.partial[Any]], rounds: int, scale: float) -> Row:
    """The calls are PyTorch's and Tenon's. The scale converts from milliseconds."""
    times: list[list[float]] = [[], []]
    for _ in range(rounds):
        for found, call in zip(times, calls, strict=True):
            found += [scale * milliseconds for milliseconds in time_block(call)]
    return Row.of_medians(name, *times)


def calls_for(size: int, per_row: int, width: int) -> list[functools.partial[Any]]:
    """PyTorch's and Tenon's, on the same memory."""
    matrix, dense = random_matrix(size, per_row), torch.randn(size, width)
    parts = (matrix.crow_indices(), matrix.col_indices(), matrix.values())
    ours = tenon.call("aten::sparse_csr_tensor.crow_col_value_size", *parts, [size, size])
    return [
        functools.partial(torch.mm, matrix, dense),
        functools.partial(tenon.call, "aten::mm", ours, tenon.from_dlpack(dense)),
    ]


def measure_products(rounds: int) -> Table:
    table = Table("CSR times dense", "us", 1, [])
    for size, per_row, width in CASES:
        calls = calls_for(size, per_row, width)
        torch.testing.assert_close(torch.from_dlpack(calls[1]()), calls[0]())
        table.rows.append(compared(f"{size} rows of {per_row}, by {width}", calls, rounds, 1e3))
    return table


def measure_large(rounds: int, size: int = 10**6, count: int = 10**7) -> Table:
    """Each step takes the one before's result. Made dense, the matrix would take 4 TB."""
    table = Table(f"{count:.0e} entries in {size:.0e} rows", "ms", 1, [])

    def step(name: str, theirs: functools.partial[Any], *ours: Any) -> tuple[Any, Any]:
        calls = [theirs, functools.partial(tenon.call, *ours)]
        table.rows.append(compared(name, calls, rounds, 1))
        return calls[0](), calls[1]()

    parts = (torch.randint(size, (2, count)), torch.randn(count), [size, size])
    dense = torch.randn(size, 8)
    build = functools.partial(torch.sparse_coo_tensor, *parts, check_invariants=True)
    a, b = step("build and check", build, "aten::sparse_coo_tensor.indices_size", *parts)
    a, b = step("coalesce", functools.partial(a.coalesce), "aten::coalesce", b)
    a, b = step("to CSR", functools.partial(a.to_sparse_csr), "aten::to_sparse_csr", b)
    a, b = step("times 8 columns", functools.partial(a.mm, dense), "aten::mm", b, dense)
    torch.testing.assert_close(torch.from_dlpack(b), a)
    return table


def measure(threads: int, rounds: int) -> list[Table]:
    torch.set_num_threads(threads)
    tenon.set_thread_count(threads)
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return [measure_products(rounds), measure_large(rounds)]
