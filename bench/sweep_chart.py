"""Draws a sweep as SVG: python bench/sweep_chart.py RESULTS.json > CHART.svg"""

import json
import math
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sweep_report import SIZE_NAMES

LEFT, TOP, PANEL, GAP, ROW = 120, 62, 240, 24, 20
LOWEST, HIGHEST = 1 / 8, 32  # Ratios beyond these are drawn at the edge.
WIN, LOSS, INK, GRID = "#2f6fb5", "#d1452b", "#222", "#ddd"


def text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def panel(left: int, size: str, cases: list[dict[str, Any]], families: list[str]) -> Iterator[str]:
    def place(ratio: float) -> float:
        return left + PANEL * math.log(min(max(ratio, LOWEST), HIGHEST) / LOWEST, HIGHEST / LOWEST)

    bottom = TOP + ROW * len(families)
    mean = statistics.geometric_mean(case["ratio"] for case in cases)
    yield text(left + PANEL / 2, TOP - 10, f"{size}: {mean:.2f}&#215; over {len(cases)} cases")
    for ratio in (0.25, 1, 4, 16):
        colour = INK if ratio == 1 else GRID
        yield f'<path d="M{place(ratio):.0f} {TOP}V{bottom}" stroke="{colour}"/>'
        yield text(place(ratio), bottom + 16, f"{ratio:g}&#215;")
    for row, family in enumerate(families):
        y = TOP + ROW * row + ROW // 2
        ratios = [case["ratio"] for case in cases if case["family"] == family]
        for colour, loses in ((WIN, False), (LOSS, True)):
            dots = "".join(
                f"M{place(ratio):.0f} {y + index * 5 % 11 - 5}h0"
                for index, ratio in enumerate(ratios)
                if (ratio < 1) == loses
            )
            yield f'<path d="{dots}" stroke="{colour}" stroke-width="3" stroke-linecap="round"/>'
        if ratios:
            x = place(statistics.geometric_mean(ratios))
            yield f'<path d="M{x:.0f} {y - 8}v16" stroke="{INK}" stroke-width="2"/>'


def chart(sweep: dict[str, Any]) -> str:
    cases = [case for case in sweep["cases"] if not case["is_out"]]
    families = sorted({case["family"] for case in cases})
    sizes = [size for size in SIZE_NAMES if any(case["size"] == size for case in cases)]
    width, height = LEFT + len(sizes) * (PANEL + GAP), TOP + ROW * len(families) + 28
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        f'font-family="sans-serif" font-size="12" fill="{INK}">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(width / 2, 22, "Speed over libtorch. A dot is a case; a bar is a geometric mean."),
    ]
    for row, family in enumerate(families):
        parts.append(text(LEFT - 10, TOP + ROW * row + 14, family.replace("_", " "), "end"))
    for index, size in enumerate(sizes):
        chosen = [case for case in cases if case["size"] == size]
        parts += panel(LEFT + index * (PANEL + GAP), size, chosen, families)
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(chart(json.loads(Path(sys.argv[1]).read_text())["sweep"]))
