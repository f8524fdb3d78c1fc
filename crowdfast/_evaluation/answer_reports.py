"""What a report says of numbers and of sets."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crowdfast._components.ratings.task_scores import covered
from crowdfast._estimators.multilabel import MultiLabel
from crowdfast._estimators.ratings import Ratings
from crowdfast._evaluation.page_writer import Section
from crowdfast._evaluation.plots import BLUE, FLAG_COLOURS, GREY
from crowdfast._utils.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS, _MOST_TASKS, _MOST_POINTS = 500, 50, 2000


def ratings_section(model: Ratings, true_labels: Any, target: float) -> Section:
    """Return the scores' errors, their mean, the raters, and the tasks most in doubt."""
    context, scorer = _shared(model, true_labels), model.result_.model
    ends = model.intervals().to_numpy()
    widths = ends[:, 1] - ends[:, 0]
    context |= {
        "mean": next(model.means().itertuples()),
        "reach": np.median(widths[widths > 0]) / 2 if (widths > 0).any() else np.nan,
        "of_truth": covered(scorer) == "truth",
        "n_gold": scorer.n_gold,
        "measured": scorer.raters.measured,
        "scores": model.scores_.dropna(),
        "plot_scores": _plot_scores,
        "plot_raters": _plot_raters,
    }
    return Section("ratings.html", context)


def options_section(model: MultiLabel, true_labels: Any, target: float) -> Section:
    """Return the options' rates, the workers, and the tasks most in doubt."""
    context, rates = _shared(model, true_labels), model.rates()
    context |= {
        "rates": rates.nlargest(_MOST_ROWS, "rate"),
        "n_options": len(rates),
        "n_audited": rates["n_audited"].max(),
        "unsure": np.nanmean(model.result_.local.least_sure()[0] < 0.8),
        "measured": model.result_.model.measured,
        "plot_tickers": _plot_tickers,
    }
    return Section("options.html", context)


def _shared(model: Ratings | MultiLabel, true_labels: Any) -> dict[str, Any]:
    if true_labels is not None:
        raise InputError("for numbers and sets, give the gold to fit, and then write the report")
    workers, votes = model.worker_table(), model.result_.local.votes
    ranked = workers.assign(fine=workers["flag"].isna())
    ranked = ranked.sort_values(["fine", "n_votes"], ascending=[True, False], kind="stable")
    return {
        "sizes": str(model).partition("\n")[0],
        "converged": model.converged_,
        "n_known": len(model.result_.local.known),
        "workers": ranked[:_MOST_ROWS],
        "drawn": workers.nlargest(_MOST_POINTS, "n_votes"),
        "n_workers": len(workers),
        "n_flagged": workers["flag"].count(),
        "doubtful": model.review(_MOST_TASKS),
        "kept": [] if votes.kept is None else [*votes.kept.columns],
    }


def _plot_scores(scores: pd.Series, ax: Axes) -> None:
    low, high = scores.quantile([0.001, 0.999])
    ax.hist(scores.clip(low, high), 30, color=BLUE)
    ax.set(xlabel="score", ylabel="tasks")


def _plot_raters(table: pd.DataFrame, ax: Axes) -> None:
    ax.axvline(0, color=GREY, linewidth=0.8)
    _scatter(table, "bias", "correlation", ax)
    ax.set(xlabel="bias, from harsh to lenient", ylabel="correlation with the scores")
    ax.set_ylim(min(0, table["correlation"].min() - 0.05), 1.03)


def _plot_tickers(table: pd.DataFrame, ax: Axes) -> None:
    _scatter(table, "recall", "precision", ax)
    ax.set(xlabel="share of options found", ylabel="share of ticks that are right")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.03, 1.03))


def _scatter(table: pd.DataFrame, x: str, y: str, ax: Axes) -> None:
    """Draw a dot a worker, whose area follows their votes."""
    colours = [FLAG_COLOURS.get(flag, BLUE) for flag in table["flag"]]
    sizes = 8 + 60 * table["n_votes"] / table["n_votes"].max()
    ax.scatter(table[x], table[y], sizes, colours, alpha=0.7, linewidths=0)
