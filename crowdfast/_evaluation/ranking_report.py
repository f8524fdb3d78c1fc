"""A ranking's leaderboard plot, and its section of a report."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from crowdfast._diagnostics.ranking.judge_table import judge_table
from crowdfast._diagnostics.ranking.ranking_summary import sizes
from crowdfast._diagnostics.wording import distinct
from crowdfast._estimators.ranker import Ranker
from crowdfast._evaluation.page_writer import Section
from crowdfast._evaluation.plots import BLUE, GREY, MOST_NAMED, axes_or_new
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_count, check_kind

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 500  # in a table on the page
_HEAD_TO_HEAD = 10
_NEXT_PAIRS = 20


def plot_ranking(
    model: Ranker,
    top: int = MOST_NAMED,
    level: float = 0.95,
    elo: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw the best items' scores with their intervals. A line parts groups that never met.

    Parameters
    ----------
    model : BradleyTerry or NoisyBradleyTerry
        A fitted model.
    top : int
        How many rows of `model.ranking()` to draw.
    level, elo
        As for `ranking`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import crowdfast as cf
    >>> model = cf.rank({"winner": ["a", "b"], "loser": ["b", "c"]})
    >>> [name.get_text() for name in cf.plot_ranking(model).get_yticklabels()]
    ['a', 'b', 'c']
    """
    check_kind("model", model, Ranker)
    table = model.ranking(level, elo=elo)[: check_count("top", top)]
    ax, rows = axes_or_new(ax), np.arange(len(table))
    ax.hlines(rows, table["low"], table["high"], BLUE, alpha=0.45, linewidth=2.5)
    ax.plot(table["score"], rows, "o", color=BLUE, markersize=5)
    for row in np.flatnonzero(np.diff(table["group"])):
        ax.axhline(row + 0.5, color=GREY, linestyle="--", linewidth=0.8)
    ax.set_yticks(rows, distinct(table.index, 32), parse_math=False)
    ax.set_ylim(len(table) - 0.4, -0.6)
    ax.grid(axis="x", alpha=0.25)
    ax.set_xlabel(
        f"{'Elo rating' if elo else 'score in logits'}, with its {100 * level:g}% interval"
    )
    return ax


def ranking_section(model: Ranker, true_labels: Any, target: float) -> Section:
    """Return what a report says of a ranking. `target` is the intervals' confidence."""
    if true_labels is not None:
        raise InputError("the report on a ranking takes no true labels")
    result, table = model.result_, model.ranking(target, elo=True)
    if table.empty:
        raise InputError("the model was fitted to no comparisons, so there is nothing to report")
    first_group, found = table[table["group"] == 1], result.estimate.judges
    best = [*first_group.index[:_HEAD_TO_HEAD]]
    judges = judge_table(found, target) if found else None
    if judges is not None:
        judges = judges.sort_values("flags", key=lambda flags: flags == "", kind="stable")
    context = {
        "result": result,
        "model": model,
        "sizes": sizes(result),
        "level": target,
        "table": table,
        "leaders": first_group.index[first_group["rank_low"] == 1],
        "n_settled": int((table["above_next"] > (1 + target) / 2).sum()),
        "best": best,
        "beats": model.compare(best, best)["beats"].to_numpy().reshape(len(best), -1),
        "judges": judges,
        "pairs": model.next_pairs(_NEXT_PAIRS),
        "plot": plot_ranking,
        "most_rows": _MOST_ROWS,
    }
    return Section("ranking.html", context)
