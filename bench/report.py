"""Measurements on both sides, and how they are shown."""

import statistics
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """The medians of one case. Less is better."""

    name: str
    pytorch: float
    tenon: float

    @staticmethod
    def of_medians(name: str, pytorch: list[float], tenon: list[float]) -> "Row":
        return Row(name, statistics.median(pytorch), statistics.median(tenon))

    @property
    def ratio(self) -> float:
        return self.pytorch / self.tenon


@dataclass(frozen=True)
class Table:
    title: str
    unit: str
    target: float  # For the geometric mean of the ratios.
    rows: list[Row]
    baseline: str = "PyTorch"

    @property
    def mean_ratio(self) -> float:
        return statistics.geometric_mean(row.ratio for row in self.rows)

    @property
    def met(self) -> bool:
        return self.mean_ratio >= self.target

    def as_json(self) -> dict[str, object]:
        rows = [vars(row) | {"ratio": row.ratio} for row in self.rows]
        return vars(self) | {"rows": rows, "mean_ratio": self.mean_ratio, "met": self.met}

    def __str__(self) -> str:
        lines = [f"{f'{self.title} ({self.unit})':<36}{self.baseline:>10}{'Tenon':>10}{'ratio':>9}"]
        lines += [
            f"  {row.name:<34}{row.pytorch:>10.1f}{row.tenon:>10.1f}{row.ratio:>8.2f}x"
            for row in self.rows
        ]
        verdict = f"target {self.target:g}x: {'met' if self.met else 'MISSED'}"
        lines.append(f"  {'geometric mean':<54}{self.mean_ratio:>8.2f}x  {verdict}")
        return "\n".join(lines)


class OverheadTable(Table):
    """Its target is the most that any row may cost beyond the baseline."""

    @property
    def met(self) -> bool:
        return all(row.tenon - row.pytorch <= self.target for row in self.rows)

    def __str__(self) -> str:
        lines = [f"{f'{self.title} ({self.unit})':<36}{self.baseline:>10}{'here':>10}{'more':>9}"]
        lines += [
            f"  {row.name:<34}{row.pytorch:>10.1f}{row.tenon:>10.1f}{row.tenon - row.pytorch:>9.1f}"
            for row in self.rows
        ]
        lines.append(f"  target, at most {self.target:g} more: {'met' if self.met else 'MISSED'}")
        return "\n".join(lines)
