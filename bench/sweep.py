"""Every public operator beside libtorch, at sizes, dtypes and layouts that a seed draws."""

import argparse
import contextlib
import ctypes
import functools
import math
import random
import re
import sys
import time
import warnings
from collections.abc import Iterator

import tenon
import torch
from sweep_calls import Call, Timer, disagreement
from sweep_cases import (
    LAYOUTS,
    Pattern,
    Stretch,
    Subject,
    overload,
    patterns,
    relaid,
    subjects,
    tensors_in,
)
from sweep_report import Case, Sweep
from torch.utils.flop_counter import FlopCounterMode

# The range of elements in the largest tensor, and how many cases an operator gets on average.
SIZES = {
    "small": (16, 1 << 10, 2.0),
    "cache": (1 << 14, 1 << 18, 2.0),
    "memory": (1 << 23, 1 << 24, 0.3),
}
DTYPES = ["float32", "float32", "bfloat16", "int64"]
PRODUCT_FAMILIES = {"attention", "convolution", "linear_algebra"}
SLOWEST_CALL = 0.08  # Seconds. A case stops growing before either side would take much longer.
MOST_RESULTS = 256
REFUSALS = (RuntimeError, ValueError, TypeError, IndexError, AttributeError, BufferError)


def set_threads(count: int) -> None:
    torch.set_num_threads(count)
    tenon.set_thread_count(count)


class Sweeper:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.device: str = options.device
        native = None
        if self.device == "cpu":
            native = ctypes.CDLL(options.build / "bench/libsweep.so")
            native.repeat_call.restype = ctypes.c_bool
            native.run_at_peak.restype = ctypes.c_int64
            native.silence_warnings()
            if options.avx2:
                native.limit_to_avx2()
        clock = time.thread_time if options.cpu_time else time.perf_counter
        self.timer = Timer(self.device, clock, options.rounds, native)
        self.result = Sweep(options.seed, self.device)
        self.rates: dict[tuple[int, int], float] = {}

    def rate(self, size: int, threads: int) -> float:
        """The faster side's bytes per second, in a copy of about `size` bytes in all; for a size
        of 0, floating-point operations per second."""
        key = size.bit_length(), threads
        if key in self.rates:
            return self.rates[key]
        native = self.timer.native
        if size > 0:
            x = torch.ones(max(3 << key[0] >> 5, 1), device=self.device)
            work, call = (
                2 * x.nbytes,
                Call("aten::copy_", {"self": x + 1, "src": x, "non_blocking": False}),
            )
            seconds = min(call.time(self.timer))
        elif native is not None:
            rounds = ctypes.c_int64(1 << 20)
            work = native.run_at_peak(rounds, threads)
            turns = (
                self.timer.seconds(lambda _: native.run_at_peak(rounds, threads)) for _ in range(5)
            )
            seconds = min(turns)
        else:  # A device's peak is taken to be its best product.
            x = torch.ones(4096, 4096, device=self.device)
            work, seconds = (
                2 * 4096**3,
                min(Call("aten::mm", {"self": x, "mat2": x}).time(self.timer)),
            )
        return self.rates.setdefault(key, work / seconds)

    def grow(self, pattern: Pattern, target: float, odd: bool, draw: random.Random) -> Stretch:
        """In steps, since a result or a call's time may grow much faster than the operands."""
        elements = min(target, 200)
        before: tuple[int, list[float]] | None = None
        while True:
            stretch = Stretch(pattern.sizes_for(elements, odd), self.device)
            call = Call(pattern.subject.name, pattern.fill(stretch, draw))
            results, _, seconds = call.run()
            if elements < 1 << 16 and seconds < 1:  # First calls set things up.
                seconds = call.run()[2]
            operands = max(map(math.prod, pattern.shapes(stretch.sizes)))
            largest = max([operands, *(x.numel() for x in results)])
            # How much of each bound is used, and the power of the size that it grows as.
            used = [
                largest / target,
                (seconds + 1e-6) / SLOWEST_CALL,
                (len(results) + 1) / MOST_RESULTS,
            ]
            powers = [1.0, 1.0, 1.0]
            if before and operands > 2 * before[0]:
                growths = zip(used, before[1], strict=True)
                powers = [max(math.log(a / b, operands / before[0]), 1) for a, b in growths]
            before = operands, used
            rooms = [share ** (-1 / power) for share, power in zip(used, powers, strict=True)]
            room = min(rooms if len(results) > 8 else rooms[:2])
            if room <= 16 or elements > 16 * target:
                return Stretch(pattern.sizes_for(operands * min(room, 16), odd), self.device)
            elements = max(elements, operands) * 16

    def valid_call(
        self, subject: Subject, size: str, draw: random.Random
    ) -> tuple[Pattern, Call, str, tuple[list[object], list[object], float]] | None:
        target = math.exp(draw.uniform(*map(math.log, SIZES[size][:2])))
        odd, layout = draw.random() < 0.5, draw.choice(LAYOUTS)
        for dtype in dict.fromkeys([draw.choice(DTYPES), "float32", "int64"]):
            for pattern in patterns(subject, dtype, draw):
                with contextlib.suppress(*REFUSALS):
                    arguments = pattern.fill(self.grow(pattern, target, odd, draw), draw)
                    changed = relaid(arguments, layout, subject.operator.writes)
                    call = Call(subject.name, changed or arguments)
                    return pattern, call, layout if changed else "contiguous", call.run()
        return None

    def cases(self, subject: Subject, size: str, draw: random.Random) -> Iterator[Case]:
        threads = draw.choice([1, self.options.threads])
        set_threads(threads)
        if (found := self.valid_call(subject, size, draw)) is None:
            self.result.unstretched.add(subject.name)
            return
        pattern, call, layout, (expected, actual, _) = found
        operands = tensors_in(list(call.arguments.values()))
        tensors = operands + expected
        free = "signs" if subject.family == "factorizations" else ""
        free = "values" if pattern.unpredictable or subject.operator.random else free
        moved = sum(min(x.nbytes, x.untyped_storage().nbytes()) for x in tensors)
        limit = moved / self.rate(moved, threads) if subject.family != "views" and moved else 0
        if subject.family in PRODUCT_FAMILIES and size != "small":
            counter = FlopCounterMode(display=False)
            with contextlib.suppress(TypeError), counter:  # It misreads a few schemas.
                Call(call.name, call.arguments).theirs()  # It may write what `expected` holds.
            limit = max(limit, counter.get_total_flops() / self.rate(0, threads))
        describe = functools.partial(
            Case,
            family=subject.family,
            size=size,
            dtype=str(tensors[0].dtype).removeprefix("torch."),
            layout=layout,
            threads=threads,
            arguments=show(call.arguments),
            limit=limit,
        )

        def measured(call: Call, is_out: bool) -> Iterator[Case]:
            name = call.name.removeprefix("aten::")
            if problem := disagreement(call, expected, actual, free):
                self.result.disagreements.append(f"{name}({show(call.arguments)}): {problem}")
            else:
                yield describe(name, is_out, *call.time(self.timer))

        yield from measured(call, False)
        if subject.out_name is None or draw.random() < 0.5:
            return
        with contextlib.suppress(*REFUSALS, KeyError):  # PyTorch's forms don't all match.
            outs = [x.name for x in overload(subject.out_name)._schema.arguments if x.is_out]
            call = Call(
                subject.out_name,
                call.arguments | dict(zip(outs, map(torch.empty_like, expected), strict=True)),
            )
            expected, actual, _ = call.run()
            yield from measured(call, True)


def show(arguments: dict[str, object]) -> str:
    def text(x: object) -> str:
        if isinstance(x, list):
            return f"[{','.join(map(text, x))}]"
        return "x".join(map(str, x.shape)) + "t" if isinstance(x, torch.Tensor) else str(x)

    return ", ".join(text(x) for x in arguments.values() if x is not None)


def measure(options: argparse.Namespace) -> Sweep:
    torch.manual_seed(options.seed)
    torch.backends.cudnn.allow_tf32 = False  # Tenon's float32 is float32.
    sweeper = Sweeper(options)
    chosen = [
        subject
        for subject in subjects()
        if subject.family in (options.families or [subject.family])
        if re.search(options.only, subject.name.removeprefix("aten::"))
    ]
    if not chosen:
        sys.exit(f"nothing is selected; the families are {sorted({s.family for s in subjects()})}")
    with torch.inference_mode(), warnings.catch_warnings(action="ignore"):
        for size in options.sizes:
            count = SIZES[size][2] * options.fraction
            for subject in chosen:
                # A case depends only on these, so that --only repeats it.
                for turn in range(math.ceil(count)):
                    draw = random.Random(f"{options.seed} {subject.name} {size} {turn}")
                    if turn + draw.random() >= count:
                        continue
                    try:
                        sweeper.result.cases += sweeper.cases(subject, size, draw)
                    except REFUSALS as error:
                        sweeper.result.disagreements.append(f"{subject.name}: {error!r}")
    set_threads(options.threads)
    return sweeper.result
