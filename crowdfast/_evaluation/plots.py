"""Plots of a fitted model. Each draws on a Matplotlib `ax`, or on a new figure, and returns it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crowdfast._data.cells import sum_by
from crowdfast._data.matching import as_ids, locate
from crowdfast._diagnostics.audits.intervals import wilson
from crowdfast._diagnostics.outlook import chance_right, without_gold
from crowdfast._diagnostics.standings import FLAGS, standings
from crowdfast._diagnostics.summary import UNSURE, short
from crowdfast._diagnostics.worker_table import SOME
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._estimators.crowd_model import CrowdModel
from crowdfast._evaluation.refits import held_out
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_kind

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "#2b6cb0", "#d9730d", "#8a94a0"
FLAG_COLOURS = {"adversary": "#c0262d", "spammer": ORANGE, "copier": "#8e4fb5"}
MOST_NAMED = 40  # rows that have room for a name
MOST_CLASSES = 12

_MOST_DRAWN = 250  # intervals
_CONFIDENCE_BINS = [0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.995]


def plot_workers(model: CrowdModel, ax: Axes | None = None) -> Axes:
    """Rank the workers by accuracy, with 90% intervals. Of over 250, evenly spaced ranks show."""
    check_kind("model", model, CrowdModel)
    ax, standing, workers = (
        axes_or_new(ax),
        standings(model.result_),
        model.result_.statistics.workers,
    )
    (low, high), flags = standing.interval(0.9), standing.flags
    ranks = np.linspace(0, len(workers) - 1, min(len(workers), _MOST_DRAWN)).round().astype(int)
    shown, named = np.argsort(-standing.accuracy, kind="stable")[ranks], len(workers) <= MOST_NAMED
    for code, flag in enumerate(["no flag", *FLAGS], -1):
        if (chosen := flags[shown] == code).any():
            at, rank, colour = shown[chosen], ranks[chosen] + 1, FLAG_COLOURS.get(flag, BLUE)
            accuracy, ends = standing.accuracy[at], (low[at], high[at])
            (ax.hlines if named else ax.vlines)(rank, *ends, colour, alpha=0.45)
            x, y = (accuracy, rank) if named else (rank, accuracy)
            ax.plot(x, y, "o", color=colour, markersize=5 if named else 2.5, label=flag)
    if named:
        _name_rows(ax, workers[shown], first=1)
    else:
        ax.set_xlabel(f"rank among {len(workers):,} workers")
    _percent(ax.xaxis if named else ax.yaxis, "accuracy, with its 90% interval")
    if flags[shown].max() >= 0:
        ax.legend(frameon=False, loc="upper left" if named else "lower left")
    return ax


def plot_confusion(model: CrowdModel, worker: Any = None, ax: Axes | None = None) -> Axes:
    """Show how one worker, or the crowd, answers each class; of many, the 12 most confused."""
    check_kind("model", model, CrowdModel)
    record = standings(model.result_).record
    cells, counts, own = record.cells, record.counts, slice(None)
    if worker is not None:
        (at,) = locate(as_ids([worker]), record.workers)
        if at < 0:
            raise InputError(f"the model has no votes by the worker {worker!r}")
        own = slice(cells.starts[at], cells.starts[at + 1])
    table = sum_by(cells.label[own], cells.n_classes, counts[own]).T
    met = table.sum(axis=1, keepdims=True)
    mistakes = met[:, 0] + table.sum(axis=0) - 2 * table.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES])
    rates = (table / np.where(met < SOME, np.nan, met))[np.ix_(shown, shown)]

    ax, edges = axes_or_new(ax), np.arange(len(shown) + 1) - 0.5
    ax.pcolormesh(edges, edges, rates, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
    for row, column in np.argwhere(rates >= 0.005):
        rate, size = rates[row, column], "medium" if len(shown) <= 6 else "x-small"
        text = f"{rate:.0%}" if len(shown) <= 6 else f"{100 * rate:.0f}"
        colour = "white" if rate > 0.55 else "black"
        ax.text(column, row, text, ha="center", va="center", color=colour, size=size)
    names = [short(label, 20) for label in record.classes[shown]]
    slant: Any = {"rotation": 30, "ha": "right"} if len("".join(names)) > 20 else {}
    ax.set_xticks(range(len(names)), names, parse_math=False, **slant)
    _name_rows(ax, names)
    ax.set(xlabel="answer given", ylabel="true class", ylim=(edges[-1], edges[0]))
    ax.spines[:].set_visible(False)
    return ax


def plot_followers(model: CrowdModel, ax: Axes | None = None) -> Axes:
    """Show how often each follower copies their leader; of over 40, those who copy most."""
    check_kind("model", model, CrowdModel)
    ax, statistics, rates = (
        axes_or_new(ax),
        model.result_.statistics,
        standings(model.result_).copy_rates,
    )
    followers = np.flatnonzero(statistics.leaders >= 0)
    shown = followers[np.argsort(-rates[followers], kind="stable")[:MOST_NAMED]]
    flagged = standings(model.result_).flags[shown] == FLAGS.get_loc("copier")
    ax.barh(range(len(shown)), rates[shown], color=np.where(flagged, FLAG_COLOURS["copier"], GREY))
    pairs = zip(
        statistics.workers[shown], statistics.workers[statistics.leaders[shown]], strict=True
    )
    _name_rows(ax, [f"{short(one, 28)} → {short(other, 28)}" for one, other in pairs], 60)
    _percent(ax.xaxis, "how often the first copies the second")
    ax.set_xlim(0, 1)
    return ax


def plot_confidence(model: Aggregator, ax: Axes | None = None) -> Axes:
    """Count the tasks without gold by the probability that their label is right."""
    check_kind("model", model, Aggregator)
    right = np.minimum(chance_right(model.result_)[without_gold(model.result_)], 1)
    ax, edges = axes_or_new(ax), np.linspace(0, 1, 21)
    heights = np.histogram(right, edges)[0]
    colours = np.where(edges[1:] <= UNSURE + 1e-9, ORANGE, BLUE)
    ax.bar(edges[:-1], heights, 0.047, align="edge", color=colours)
    _percent(ax.xaxis, "confidence")
    ax.set(ylabel="tasks", xlim=(min(0.5, edges[np.argmax(heights > 0)]), 1))
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.locator_params("y", integer=True)
    return ax


def plot_accuracy_by_votes(model: Aggregator, target: float = 0.95, ax: Axes | None = None) -> Axes:
    """Show the accuracy to expect from each number of votes a task, beside `target`."""
    check_kind("model", model, Aggregator)
    ax, now = axes_or_new(ax), model.result_.local.votes.votes_per_task.mean()
    curve = model.accuracy_by_votes()[
        : round(max(10, 2 * now, 1.3 * (model.votes_needed(target) or 0)))
    ]
    ax.plot(curve.index, curve, color=BLUE)
    ax.axhline(target, color=ORANGE, linestyle="--", label="target")
    ax.axvline(min(now, len(curve)), color=GREY, linestyle=":", label=f"now ({now:.1f})")
    ax.legend(frameon=False, loc="center right")
    ax.set_xlabel("votes on every task")
    ax.locator_params("x", integer=True)
    _percent(ax.yaxis, "expected accuracy")
    return ax


def plot_calibration(model: Aggregator, true_labels: Any = None, ax: Axes | None = None) -> Axes:
    """Compare confidence with accuracy on tasks with gold, which is hidden from the fit in turn."""
    check_kind("model", model, Aggregator)
    checked = held_out(model, true_labels)
    if checked.empty:
        raise InputError("calibration needs gold: give true_labels here, or to fit")
    return draw_calibration(checked, axes_or_new(ax))


def draw_calibration(checked: pd.DataFrame, ax: Axes) -> Axes:
    """Plot the table that `held_out` returns."""
    bins = checked.groupby(np.digitize(checked["confidence"], _CONFIDENCE_BINS))
    confidence, accuracy = bins[["confidence", "right"]].mean().to_numpy().T
    low, high = wilson(accuracy, bins.size().to_numpy(), 1.645)
    start = min(confidence.min(), 0.5)
    ax.plot([start, 1], [start, 1], color=GREY, linestyle="--", label="calibrated")
    ax.vlines(confidence, low, high, BLUE, alpha=0.45)
    ax.plot(confidence, accuracy, "o-", color=BLUE, label="measured, with 90% interval")
    ax.legend(frameon=False, loc="upper left")
    _percent(ax.xaxis, "confidence")
    _percent(ax.yaxis, "labels that match gold")
    return ax


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _name_rows(ax: Axes, names: Iterable[Any], most: int = 32, first: int = 0) -> None:
    labels = [short(name, most) for name in names]
    ax.set_yticks(range(first, first + len(labels)), labels, parse_math=False)
    ax.set_ylim(first + len(labels) - 0.4, first - 0.6)


def _percent(axis: Any, label: str) -> None:
    axis.set_major_formatter(lambda share, _: f"{round(100 * share, 1):g}%")
    axis.set_label_text(label)
