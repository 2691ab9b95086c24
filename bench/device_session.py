"""What the benchmarks on a device share: its name, timing, and going on after a failure."""

import statistics
import time
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tenon
import torch

ROUNDS = 5
WARM_UP_CALLS = 5  # Enough for Tenon to record and capture, and for torch.compile to do the same.
ERROR_LIMITS = {torch.float32: 2e-4, torch.bfloat16: 4e-2}

Call = Callable[[], object]


@dataclass
class Session:
    device: str
    tiny: bool
    only: str
    build: Path
    failed: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        torch.manual_seed(0)
        torch.set_grad_enabled(False)
        torch.backends.cudnn.allow_tf32 = False  # Tenon's float32 is float32.
        self.module = torch.get_device_module(self.device)

    def describe(self) -> str:
        name = "" if self.device == "cpu" else f" ({self.module.get_device_name(self.device)})"
        return f"device: {self.device}{name}, PyTorch: {torch.__version__}"

    def each(self, names: Iterable[str], measure: Callable[[str], None]) -> None:
        """Measures the selected cases, and notes those that fail."""
        for name in names:
            try:
                if self.only in name:
                    measure(name)
            except Exception:
                print(f"{name} failed:\n{traceback.format_exc(limit=-2)}", flush=True)
                self.failed.append(name)

    def seconds(self, call: Call, count: int = 1) -> float:
        """For each call, until the device has finished them all."""
        self.wait()
        start = time.perf_counter()
        for _ in range(count):
            call()
        self.wait()
        return (time.perf_counter() - start) / count

    def wait(self) -> None:
        tenon.synchronize(self.device)
        self.module.synchronize(self.device)

    def microseconds(self, *calls: Call) -> list[float]:
        """Each one's median, over turns of about 20 ms."""
        counts = []
        for call in calls:
            self.seconds(call, WARM_UP_CALLS)
            counts.append(1 if self.tiny else max(3, round(0.02 / self.seconds(call, 3))))
        turns = [list(map(self.seconds, calls, counts)) for _ in range(ROUNDS)]
        return [1e6 * statistics.median(times) for times in zip(*turns, strict=True)]


def require_close(actual: Any, expected: Any, dtype: torch.dtype) -> float:
    """Returns the largest difference over the largest magnitude. Integers must be equal."""
    actual = torch.from_dlpack(actual).to(expected.device)
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        raise ValueError(f"the result is {actual.dtype} {actual.shape}, unlike PyTorch's")
    error = float((actual.float() - expected.float()).abs().max() / expected.float().abs().max())
    if not error <= (ERROR_LIMITS[dtype] if expected.is_floating_point() else 0):
        raise ValueError(f"the relative error against PyTorch is {error:.1e}")
    return error
