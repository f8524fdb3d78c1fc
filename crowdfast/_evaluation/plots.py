"""Plots of a fitted model. Each draws on a Matplotlib `ax`, or on a new figure, and returns it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crowdfast._data.matching import as_ids, locate
from crowdfast._diagnostics.audits.intervals import standard_errors, wilson
from crowdfast._diagnostics.confusion_tables import confusion_table
from crowdfast._diagnostics.labels.evidence import Evidence, evidence
from crowdfast._diagnostics.outlook import votes_needed
from crowdfast._diagnostics.standings import FLAGS, LEVEL, standings
from crowdfast._diagnostics.summary import UNSURE
from crowdfast._diagnostics.wording import distinct, width
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._estimators.crowd_model import CrowdModel
from crowdfast._evaluation.lettering import lettered
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_kind

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "#2b6cb0", "#d9730d", "#8a94a0"
FLAG_COLOURS = {"adversary": "#c0262d", "spammer": ORANGE, "copier": "#8e4fb5", "weak": "#66707c"}
MOST_NAMED = 40  # rows that have room for a name

_MOST_DRAWN = 250  # intervals
_BINS, _LEAST_BIN = 8, 25  # of a calibration plot, and the tasks in each


def plot_workers(model: CrowdModel, ax: Axes | None = None) -> Axes:
    """Rank the workers by accuracy, with 90% intervals. Of over 250, evenly spaced ranks show.

    Parameters
    ----------
    model : fitted aggregator or crowd classifier
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import crowdfast as cf
    >>> from matplotlib.figure import Figure
    >>> crowd = cf.simulate(200, 5)
    >>> ax = cf.plot_workers(cf.aggregate(crowd.votes), ax=Figure().subplots())
    """
    check_kind("model", model, CrowdModel)
    ax, standing, workers = (
        axes_or_new(ax),
        standings(model.result_),
        model.result_.statistics.workers,
    )
    (low, high), flags = standing.interval(LEVEL), standing.flags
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
    """Show how one worker, or the crowd, answers each class; of many, the 12 most confused.

    Parameters
    ----------
    model : fitted aggregator or crowd classifier
    worker : optional
        A worker's id. By default, the whole crowd.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import crowdfast as cf
    >>> from matplotlib.figure import Figure
    >>> crowd = cf.simulate(200, 5)
    >>> ax = cf.plot_confusion(cf.aggregate(crowd.votes), ax=Figure().subplots())
    """
    check_kind("model", model, CrowdModel)
    record = model.result_.record
    (at,) = [None] if worker is None else locate(as_ids([worker]), record.workers)
    if at == -1:
        raise InputError(f"the model has no votes by the worker {worker!r}")
    table = confusion_table(record, at)
    rates, shown = table.to_numpy(), table.index

    ax, edges = axes_or_new(ax), np.arange(len(shown) + 1) - 0.5
    ax.pcolormesh(edges, edges, rates, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
    for row, column in np.argwhere(rates >= 0.005):
        rate, size = rates[row, column], "medium" if len(shown) <= 6 else "x-small"
        text = f"{rate:.0%}" if len(shown) <= 6 else f"{100 * rate:.0f}"
        colour = "white" if rate > 0.55 else "black"
        ax.text(column, row, text, ha="center", va="center", color=colour, size=size)
    names = lettered(shown, 24)
    slant: Any = {"rotation": 30, "ha": "right"} if width("".join(names["labels"])) > 20 else {}
    ax.set_xticks(range(len(shown)), **names, **slant)
    _name_rows(ax, shown, 24)
    ax.set(xlabel="answer given", ylabel="true class", ylim=(edges[-1], edges[0]))
    ax.spines[:].set_visible(False)
    return ax


def plot_followers(model: CrowdModel, ax: Axes | None = None) -> Axes:
    """Show how often each follower copies their leader; of over 40, those who copy most.

    Parameters
    ----------
    model : fitted aggregator or crowd classifier
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import crowdfast as cf
    >>> from matplotlib.figure import Figure
    >>> crowd = cf.simulate(200, 5)
    >>> ax = cf.plot_followers(cf.aggregate(crowd.votes), ax=Figure().subplots())
    """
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
    both = np.union1d(shown, statistics.leaders[shown])
    names = dict(zip(both, distinct(statistics.workers[both], 28), strict=True))
    _name_rows(ax, [f"{names[at]} → {names[statistics.leaders[at]]}" for at in shown], 70)
    _percent(ax.xaxis, "how often the first copies the second")
    ax.set_xlim(0, 1)
    return ax


def plot_confidence(model: Aggregator, ax: Axes | None = None) -> Axes:
    """Count the tasks without gold by the probability that their label is right.

    Parameters
    ----------
    model : fitted aggregator
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import crowdfast as cf
    >>> from matplotlib.figure import Figure
    >>> crowd = cf.simulate(200, 5)
    >>> ax = cf.plot_confidence(cf.aggregate(crowd.votes), ax=Figure().subplots())
    """
    check_kind("model", model, Aggregator)
    found = evidence(model.result_)
    return draw_confidence(found.chance_right[found.open], axes_or_new(ax))


def draw_confidence(chances: Floats, ax: Axes) -> Axes:
    """Plot a histogram of probabilities."""
    edges = np.linspace(0, 1, 21)
    heights = np.histogram(np.minimum(chances, 1), edges)[0]
    colours = np.where(edges[1:] <= UNSURE + 1e-9, ORANGE, BLUE)
    ax.bar(edges[:-1], heights, 0.047, align="edge", color=colours)
    _percent(ax.xaxis, "confidence")
    ax.set(ylabel="tasks", xlim=(min(0.5, edges[np.argmax(heights > 0)]), 1))
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.locator_params("y", integer=True)
    return ax


def plot_accuracy_by_votes(model: Aggregator, target: float = 0.95, ax: Axes | None = None) -> Axes:
    """Show the accuracy to expect from each number of votes a task, beside `target`.

    Parameters
    ----------
    model : fitted aggregator
    target : float, default=0.95
        The accuracy that is wanted.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import crowdfast as cf
    >>> from matplotlib.figure import Figure
    >>> crowd = cf.simulate(200, 5)
    >>> ax = cf.plot_accuracy_by_votes(cf.aggregate(crowd.votes), ax=Figure().subplots())
    """
    check_kind("model", model, Aggregator)
    n_votes = model.result_.local.votes.votes_per_task
    now = n_votes[n_votes > 0].mean()
    return draw_forecast(model.accuracy_by_votes(), target, now, axes_or_new(ax))


def draw_forecast(curve: pd.Series, target: float, now: float, ax: Axes) -> Axes:
    """Plot accuracy by votes a task, of which there are `now`."""
    curve = curve[: round(max(10, 2 * now, 1.3 * (votes_needed(curve, target) or 0)))]
    ax.plot(curve.index, curve, color=BLUE)
    ax.axhline(target, color=ORANGE, linestyle="--", label="target")
    ax.axvline(min(now, len(curve)), color=GREY, linestyle=":", label=f"now ({now:.1f})")
    ax.legend(frameon=False, loc="center right")
    ax.set_xlabel("votes on every task")
    ax.locator_params("x", integer=True)
    _percent(ax.yaxis, "forecast accuracy")
    return ax


def plot_calibration(model: Aggregator, true_labels: Any = None, ax: Axes | None = None) -> Axes:
    """Compare confidence with accuracy on tasks with gold, which is hidden from the fit in turn.

    Parameters
    ----------
    model : fitted aggregator
    true_labels : Series, dict, table or path, optional
        Gold beyond what the model was fitted with.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import crowdfast as cf
    >>> from matplotlib.figure import Figure
    >>> crowd = cf.simulate(200, 5)
    >>> ax = cf.plot_calibration(cf.aggregate(crowd.votes), crowd.truth, ax=Figure().subplots())
    """
    check_kind("model", model, Aggregator)
    checked = Evidence(model.result_, true_labels).table()
    if checked.empty:
        raise InputError("calibration needs gold: give true_labels here, or to fit")
    return draw_calibration(checked, axes_or_new(ax))


def draw_calibration(checked: pd.DataFrame, ax: Axes) -> Axes:
    """Plot the table that `Evidence.table` returns."""
    cuts = np.linspace(0, 1, np.clip(len(checked) // _LEAST_BIN, 1, _BINS) + 1)[1:-1]
    bins = checked.groupby(np.digitize(checked["confidence"], checked["confidence"].quantile(cuts)))
    confidence, accuracy = bins[["confidence", "right"]].mean().to_numpy().T
    low, high = wilson(accuracy, bins.size().to_numpy(), standard_errors(LEVEL))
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
    text = lettered(names, most)
    ax.set_yticks(range(first, first + len(text["labels"])), **text)
    ax.set_ylim(first + len(text["labels"]) - 0.4, first - 0.6)


def _percent(axis: Any, label: str) -> None:
    axis.set_major_formatter(lambda share, _: f"{round(100 * share, 1):g}%")
    axis.set_label_text(label)
