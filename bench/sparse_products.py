"""A CSR matrix times a dense one, in float32, against PyTorch."""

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
    (20_000, 20, 256),
    (100_000, 10, 32),
    (100_000, 10, 4),
    (100_000, 10, 1),
)


def random_matrix(size: int, per_row: int) -> Any:
    places = torch.randint(size, (2, size * per_row))
    entries = torch.sparse_coo_tensor(places, torch.randn(size * per_row), (size, size))
    return entries.to_sparse_csr()


def calls_for(size: int, per_row: int, width: int) -> list[functools.partial[Any]]:
    """PyTorch's and Tenon's, on the same memory."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        matrix, dense = random_matrix(size, per_row), torch.randn(size, width)
    parts = (matrix.crow_indices(), matrix.col_indices(), matrix.values())
    ours = tenon.call("aten::sparse_csr_tensor.crow_col_value_size", *parts, [size, size])
    return [
        functools.partial(torch.mm, matrix, dense),
        functools.partial(tenon.call, "aten::mm", ours, tenon.from_dlpack(dense)),
    ]


def measure(threads: int, rounds: int) -> Table:
    torch.set_num_threads(threads)
    tenon.set_thread_count(threads)
    torch.manual_seed(0)
    table = Table("CSR times dense", "us", 1, [])
    for size, per_row, width in CASES:
        calls = calls_for(size, per_row, width)
        torch.testing.assert_close(torch.from_dlpack(calls[1]()), calls[0]())
        times: list[list[float]] = [[], []]
        for _ in range(rounds):
            for found, call in zip(times, calls, strict=True):
                found += [1e3 * milliseconds for milliseconds in time_block(call)]
        table.rows.append(Row.of_medians(f"{size} rows of {per_row}, by {width}", *times))
    return table
