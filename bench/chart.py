"""Draw the README's chart from docs/benchmarks/aggregation.md: python -m bench.chart"""

import re
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

FOLDER = Path(__file__).parents[1] / "docs" / "benchmarks"
ROW = re.compile(r"^\| ([^|]+) \| ([\d.]+ m?s) \| ([\d.]+ m?s) \| ([\d,]+) \|$", re.MULTILINE)
#: The section of the page that each panel shows, and its title.
PANELS = {
    "The default model": "Defaults: aggregate against crowd-kit's DawidSkene",
    "Equal iterations": "Dawid–Skene, 20 iterations each",
}


def draw(ax: Axes, rows: list[tuple[str, ...]]) -> None:
    ratios = [float(row[3].replace(",", "")) for row in rows]
    bars = ax.barh([row[0] for row in rows], ratios, 0.7, color="#1769c2")
    labels = [f"{ratio}×: {ours} against {theirs}" for _, ours, theirs, ratio in rows]
    ax.bar_label(bars, labels, padding=4, color="#333", size=9)
    ax.tick_params(left=False, labelsize=9)
    ax.set(xticks=[], ylim=(len(rows) - 0.5, -0.5))
    ax.spines[["top", "right", "bottom"]].set_visible(False)


def main() -> None:
    sections = (FOLDER / "aggregation.md").read_text("utf-8").split("\n## ")
    tables = [ROW.findall(next(s for s in sections if s.startswith(name))) for name in PANELS]
    heights = [*map(len, tables)]
    figure = Figure(figsize=(9, 1 + 0.24 * sum(heights)), layout="constrained")
    figure.suptitle("Times faster than crowd-kit, from a shuffled frame to labels", size=12)
    axes = figure.subplots(2, sharex=True, height_ratios=heights)
    for ax, rows, title in zip(axes, tables, PANELS.values(), strict=True):
        draw(ax, rows)
        ax.set_title(title, size=10, loc="left")
        ax.margins(x=0.55)
    figure.savefig(FOLDER / "speed.png", dpi=100, metadata={"Software": None})


if __name__ == "__main__":
    main()
