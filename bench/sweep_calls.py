"""One call as both libraries make it: checking that they agree, and timing them in turn."""

import ctypes
import functools
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tenon
import torch
from sweep_cases import leaves, mapped, overload, tensors_in
from tenon._native import testing  # type: ignore[attr-defined]

TOLERANCES = {torch.bfloat16: 2e-2, torch.float16: 2e-3}  # Otherwise:
TOLERANCE = 1e-4
MOST_COMPARED = 1 << 17  # Elements of a result, spread evenly over it.
TURN_SECONDS = 3e-4
CASE_SECONDS = 0.06  # Slow calls get fewer turns.

Loop = Callable[[int], object]


@dataclass(frozen=True)
class Timer:
    device: str
    clock: Callable[[], float]
    rounds: int
    # The module of C++ loops. It links a libtorch with no devices, so for those Python loops.
    native: ctypes.CDLL | None

    def seconds(self, loop: Loop, count: int = 1) -> float:
        start = self.clock()
        loop(count)
        if self.device != "cpu":
            tenon.synchronize(self.device)
            torch.get_device_module(self.device).synchronize(self.device)
        return (self.clock() - start) / count

    def in_turn(self, *loops: Loop) -> list[float]:
        """Each one's median time for a call."""
        first = [self.seconds(loop) for loop in loops]
        if max(first) < TURN_SECONDS * 10:  # Tenon compiles a formula at its fourth launch.
            first = [min(self.seconds(loop, 3), self.seconds(loop, 2)) for loop in loops]
        counts = [max(1, round(TURN_SECONDS / max(time, 1e-8))) for time in first]
        rounds = min(self.rounds, int(CASE_SECONDS / sum(first)))
        turns = [list(map(self.seconds, loops, counts)) for _ in range(max(rounds, 1))]
        if rounds < 3:  # Too few for a median, and too long for warming up to matter.
            return list(map(min, first, *turns))
        return [statistics.median(times) for times in zip(*turns, strict=True)]


def for_pytorch(name: str, arguments: dict[str, Any]) -> Callable[[], Any]:
    """Tenon spells dtypes, layouts and memory formats as strings."""
    positional, named = [], {}
    for declared in overload(name)._schema.arguments:
        value, kind = arguments[declared.name], str(declared.real_type)
        if isinstance(value, str) and "str" not in kind:
            value = torch.device(value) if "Device" in kind else getattr(torch, value)
        if declared.kwarg_only:
            named[declared.name] = value
        else:
            positional.append(value)
    return functools.partial(overload(name), *positional, **named)


class Call:
    """Both sides read the same memory. Each has its own copy of what it writes."""

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        def for_one_side(convert: Callable[[Any], Any]) -> dict[str, Any]:
            def operand(key: str, x: Any) -> Any:
                return convert(x.clone() if key in written else x) if torch.is_tensor(x) else x

            return {key: mapped(functools.partial(operand, key), arguments[key]) for key in names}

        written = testing.operator_named(name).writes
        names = [declared.name for declared in overload(name)._schema.arguments]
        self.name, self.arguments = name, {key: arguments[key] for key in names}
        self.ours = for_one_side(tenon.from_dlpack)
        self.theirs = for_pytorch(name, for_one_side(lambda x: x))

    def run(self) -> tuple[list[Any], list[Any], float]:
        """PyTorch's results, Tenon's, and the slower side's time."""
        start = time.process_time()
        # Tenon goes first: some of PyTorch's kernels crash on arguments that it refuses.
        actual = leaves(tenon.call(self.name, **self.ours))
        middle = time.process_time()
        expected = tensors_in(self.theirs())
        if any(x.layout != torch.strided or x.is_nested or x.is_quantized for x in expected):
            raise TypeError("the sweep is of strided tensors")
        seconds = max(middle - start, time.process_time() - middle)
        return expected, [torch.from_dlpack(x) for x in actual if type(x) is tenon.Tensor], seconds

    def time(self, timer: Timer) -> list[float]:
        """PyTorch's seconds, and Tenon's."""
        native = timer.native
        if native is None:
            ours = functools.partial(tenon.call, self.name, **self.ours)
            return timer.in_turn(python_loop(self.theirs), python_loop(ours))

        def theirs(count: int) -> None:
            if not native.repeat_call(ctypes.c_int64(count)):
                raise RuntimeError("libtorch can't repeat the call")

        try:
            native.note_next_call()
            self.theirs()
            return timer.in_turn(theirs, testing.repeated_call(self.name, [*self.ours.values()]))
        finally:
            native.forget_call()

    def in_float64(self) -> list[Any]:
        def widened(x: Any) -> Any:
            if not torch.is_tensor(x):
                return "float64" if x in ("bfloat16", "float16", "float32") else x
            # Some of PyTorch's kernels ignore strides.
            return (x.double() if x.is_floating_point() else x).clone(
                memory_format=torch.contiguous_format
            )

        arguments = {key: mapped(widened, value) for key, value in self.arguments.items()}
        return tensors_in(for_pytorch(self.name, arguments)())


def python_loop(call: Callable[[], object]) -> Loop:
    def loop(count: int) -> None:
        for _ in range(count):
            call()

    return loop


def spread(x: Any) -> Any:
    while x.numel() > MOST_COMPARED:
        axis = max(range(x.dim()), key=x.size)
        x = x.movedim(axis, 0)[:: (x.numel() // MOST_COMPARED) | 3].movedim(0, axis)
    return x


def error_between(actual: Any, expected: Any, signless: bool) -> float:
    """The worst difference, over the element's magnitude plus the typical one."""
    wide = torch.complex128 if expected.is_complex() else torch.float64
    a, b = (spread(x).to(wide).nan_to_num(12345, 1e300, -1e300) for x in (actual, expected))
    if signless:
        a, b = a.abs(), b.abs()
    if b.numel() == 0:
        return 0
    return float(((a - b).abs() / (b.abs() + b.abs().clamp(max=1e4).mean() + 1e-30)).max())


def disagreement(call: Call, expected: list[Any], actual: list[Any], free: str) -> str | None:
    """`free` is what may differ: "values", "signs" or nothing."""
    layouts = [[(x.dtype, tuple(x.shape)) for x in results] for results in (expected, actual)]
    if layouts[0] != layouts[1]:
        return f"PyTorch gives {layouts[0]}, but Tenon {layouts[1]}"
    for index, (a, b) in enumerate(zip(actual, expected, strict=True)):
        if free == "values":
            break
        if not (b.is_floating_point() or b.is_complex()):
            # Ties leave open the indices that come with values.
            if call.name == "aten::argsort":  # It needn't be stable.
                keys, axis = call.arguments["self"].nan_to_num(), call.arguments["dim"]
                a, b = keys.gather(axis, a), keys.gather(axis, b)
            if index == 0 and not torch.equal(spread(a), spread(b)):
                return "the integers differ"
            continue
        limit = TOLERANCES.get(b.dtype, TOLERANCE)
        if (error := error_between(a, b, free == "signs")) <= limit:
            continue
        # As in the tests, Tenon may be twice as far from the exact result as PyTorch is,
        # unless PyTorch is plainly wrong.
        exact = call.in_float64()[index]
        ours, theirs = (error_between(x, exact, free == "signs") for x in (a, b))
        if not ours <= limit + 2 * min(theirs, 0.1):
            return f"result {index} is off by {error:.1e}"
    return None
