"""Single operators on a device: small calls, those that memory bounds, and products."""

import functools
import json
import subprocess
from collections.abc import Callable, Iterator
from typing import Any

import tenon
import torch
from device_session import Call, Session, require_close
from report import Row, Table

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16}
ALLOWED_MICROSECONDS = 0.5  # Beyond a bare launch.

# A schema and its arguments. They are made only when the case is measured.
Cases = dict[str, Callable[[], tuple[Any, ...]]]


def as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)


def both_sides(schema: str, *arguments: Any) -> tuple[Call, Call, int]:
    """PyTorch's call and Tenon's, on the same memory, and the bytes of its inputs and outputs."""
    name, _, overload = schema.partition(".")
    operator = getattr(getattr(torch.ops.aten, name), overload or "default")
    shared = [tenon.from_dlpack(x) if torch.is_tensor(x) else x for x in arguments]
    theirs = functools.partial(operator, *arguments)
    ours = functools.partial(tenon.call, f"aten::{schema}", *shared)
    expected = as_tuple(theirs())
    # PyTorch's own sums in bfloat16 may be too rough to judge by.
    widened = (x.float() if torch.is_tensor(x) and x.is_floating_point() else x for x in arguments)
    precise = as_tuple(operator(*widened))
    for actual, wanted, value in zip(as_tuple(ours()), expected, precise, strict=True):
        if len(expected) == 1 or wanted.is_floating_point():  # Ties leave indices open.
            require_close(actual, value.to(wanted.dtype), arguments[0].dtype)
    return theirs, ours, sum(x.nbytes for x in (*arguments, *expected) if torch.is_tensor(x))


def timed(session: Session, cases: Cases) -> list[tuple[Row, int]]:
    rows = []

    def measure(name: str) -> None:
        theirs, ours, size = both_sides(*cases[name]())
        rows.append((Row(name, *session.microseconds(theirs, ours)), size))

    session.each(cases, measure)
    return rows


def small_calls(session: Session) -> Iterator[Table]:
    rows: list[Row] = []

    def run_program(_: str) -> None:
        command = [str(session.build / "bench/device_calls"), session.device]
        times = json.loads(subprocess.check_output(command))
        allowed = 1e3 * (times.pop("bare launch", 0) + ALLOWED_MICROSECONDS)
        rows.extend(Row(name, allowed, 1e3 * time) for name, time in times.items())

    session.each(["small calls from C++"], run_program)
    yield Table("Small calls from C++", "ns", 1, rows, baseline="bare+500")

    x = torch.randn(4, 4, device=session.device)
    cases: Cases = {
        "add": lambda: ("add.Tensor", x, x),
        "sum": lambda: ("sum", x),
        "mm": lambda: ("mm", x, x),
        "softmax": lambda: ("softmax.int", x, 1),
    }
    yield Table("Small calls from Python", "us", 1, [row for row, _ in timed(session, cases)])


def memory_cases(session: Session, dtype: torch.dtype) -> Cases:
    """Each has 64 Mi elements in its largest operand."""
    side, batch, pixels = (64, 2, 8) if session.tiny else (8192, 64, 128)
    x = torch.randn(side, side, device=session.device, dtype=dtype)
    row = x[0].clone()
    images = x.view(batch, -1, pixels, pixels)
    rows = torch.randperm(side, device=session.device)
    return {
        "add": lambda: ("add.Tensor", x, x.flip(0)),
        "bias add": lambda: ("add.Tensor", x, row),
        "transpose": lambda: ("contiguous", x.t()),
        "gelu": lambda: ("gelu", x),
        "sum 0": lambda: ("sum.dim_IntList", x, [0]),
        "sum 1": lambda: ("sum.dim_IntList", x, [1]),
        "var": lambda: ("var.correction", x, [1]),
        "argmax": lambda: ("argmax", x, 1),
        "softmax": lambda: ("softmax.int", x, 1),
        "logsumexp": lambda: ("logsumexp", x, [1]),
        "layer_norm": lambda: ("layer_norm", x, [side], row, row),
        "cumsum": lambda: ("cumsum", x, 1),
        "index_select": lambda: ("index_select", x, 0, rows),
        "max_pool": lambda: ("max_pool2d", images, [2, 2]),
        "bilinear x2": lambda: (
            "upsample_bilinear2d",
            images[: max(batch // 4, 1)],
            [2 * pixels, 2 * pixels],
            False,
        ),
        "reflect pad": lambda: ("reflection_pad2d", images, [1, 1, 1, 1]),
        "group_norm": lambda: ("group_norm", images, 32),
        "topk": lambda: ("topk", x, 16),
        "copy": lambda: ("clone", x),
    }


def memory_bound(session: Session) -> Iterator[Table]:
    for name, dtype in DTYPES.items():
        cases = memory_cases(session, dtype)
        theirs, ours, size = both_sides(*cases.pop("copy")())
        rate = size / min(session.microseconds(theirs, ours))
        print(f"\nThe faster copy moves {rate / 1e3:.0f} GB/s in {name}.")
        rows = timed(session, cases)
        yield Table(f"Memory-bound, {name}", "us", 1, [row for row, _ in rows])
        at_rate = [Row(row.name, size / rate, row.tenon) for row, size in rows]
        yield Table(f"Share of that rate, {name}", "us", 0.8, at_rate, baseline="at rate")


def product_cases(session: Session, dtype: torch.dtype) -> Cases:
    side, batch, channels, tokens = (32, 2, 8, 16) if session.tiny else (4096, 32, 256, 2048)

    def normal(*sizes: int) -> Any:
        return torch.randn(sizes, device=session.device, dtype=dtype)

    def convolution(is_transposed: bool, order: Any) -> tuple[Any, ...]:
        x, w = normal(batch, channels, 28, 28), normal(channels, channels, 3, 3)
        x, w = x.contiguous(memory_format=order), w.contiguous(memory_format=order)
        return "convolution", x, w, None, [1, 1], [1, 1], [1, 1], is_transposed, [0, 0], 1

    def gradients() -> tuple[Any, ...]:
        _, x, *rest = convolution(False, torch.channels_last)
        return "convolution_backward", x.flip(0), x, *rest, [True, True, True]

    def attention(is_causal: bool) -> tuple[Any, ...]:
        operands = [normal(4, 16, tokens, 64) for _ in range(3)]
        return "scaled_dot_product_attention", *operands, None, 0.0, is_causal

    return {
        "mm": lambda: ("mm", normal(side, side), normal(side, side)),
        "linear": lambda: ("linear", normal(side, side), normal(side, side), normal(side)),
        "bmm": lambda: ("bmm", normal(batch, side // 4, 128), normal(batch, 128, side // 4)),
        "convolution": lambda: convolution(False, torch.contiguous_format),
        "convolution, channels last": lambda: convolution(False, torch.channels_last),
        "transposed convolution": lambda: convolution(True, torch.channels_last),
        "convolution's gradients": gradients,
        "attention": lambda: attention(False),
        "causal attention": lambda: attention(True),
    }


def products(session: Session) -> Iterator[Table]:
    for name, dtype in DTYPES.items():
        rows = timed(session, product_cases(session, dtype))
        yield Table(f"Products, {name}", "us", 0.95, [row for row, _ in rows])
