"""The sweep's cases, and their summaries."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field

SIZE_NAMES = ["small", "cache", "memory"]
WORST_SHOWN = 40


@dataclass(frozen=True)
class Case:
    name: str
    is_out: bool
    pytorch: float  # Seconds, as are the next and `limit`.
    tenon: float
    family: str
    size: str
    dtype: str
    layout: str
    threads: int
    arguments: str
    limit: float  # To copy its operands and results, or to do its multiply-adds. 0 for a view.

    @property
    def ratio(self) -> float:
        return self.pytorch / self.tenon

    def __str__(self) -> str:
        return (
            f"{self.ratio:6.2f}x {self.limit / self.tenon:5.0%} {1e6 * self.tenon:10.2f}  "
            f"{self.size:<7}{self.dtype:<9}{self.layout:<14}{self.threads:<3}"
            f"{self.name}({self.arguments})"
        )


def summary(cases: Iterable[Case]) -> dict[str, float]:
    ratios = [case.ratio for case in cases]
    if not ratios:
        return {}
    return {
        "cases": len(ratios),
        "mean_ratio": statistics.geometric_mean(ratios),
        "share_from_0.9": sum(ratio >= 0.9 for ratio in ratios) / len(ratios),
        "under_0.7": sum(ratio < 0.7 for ratio in ratios),
    }


@dataclass
class Sweep:
    seed: int
    device: str
    cases: list[Case] = field(default_factory=list)
    disagreements: list[str] = field(default_factory=list)  # These aren't timed.
    unstretched: set[str] = field(default_factory=set)  # No sample of theirs could be grown.

    def summaries(self) -> dict[str, dict[str, float]]:
        groups = {
            f"{size}, {'out=' if is_out else 'allocating'}": summary(
                case for case in self.cases if (case.size, case.is_out) == (size, is_out)
            )
            for is_out in (False, True)
            for size in SIZE_NAMES
        }
        for kind in ("dtype", "layout", "threads", "family"):
            for value in sorted({getattr(case, kind) for case in self.cases}):
                groups[f"{kind} {value}"] = summary(
                    case for case in self.cases if getattr(case, kind) == value and not case.is_out
                )
        return {name: group for name, group in groups.items() if group}

    def as_json(self) -> dict[str, object]:
        return vars(self) | {
            "cases": [vars(case) | {"ratio": case.ratio} for case in self.worst_first()],
            "unstretched": sorted(self.unstretched),
            "summaries": self.summaries(),
        }

    def worst_first(self) -> list[Case]:
        return sorted(self.cases, key=lambda case: case.ratio)

    def __str__(self) -> str:
        lines = [f"The sweep on {self.device} with seed {self.seed}, worst first"]
        lines.append("  ratio limit   Tenon us  size   dtype    layout        threads, call")
        lines += map(str, self.worst_first()[:WORST_SHOWN])
        lines.append(f"\n{'':<26}  cases  geometric mean  >= 0.9x  < 0.7x")
        lines += [
            f"{name:<26}{group['cases']:>7}{group['mean_ratio']:>15.2f}x"
            f"{group['share_from_0.9']:>9.1%}{group['under_0.7']:>8}"
            for name, group in self.summaries().items()
        ]
        lines.append("Targets for allocating calls, at each size: 2x, 95% and 0.")
        lines.append(f"{len(self.unstretched)} operators had no sample that could be stretched.")
        lines += [f"Not timed: {text}" for text in self.disagreements]
        return "\n".join(lines)
