"""The few lines that a fitted ranking prints."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from crowdfast._diagnostics.ranking.judge_table import judge_table
from crowdfast._diagnostics.ranking.leaderboard import ranked_order
from crowdfast._diagnostics.ranking.ranking_result import RankingResult
from crowdfast._diagnostics.ranking.uncertainty import rank_bounds
from crowdfast._diagnostics.wording import short
from crowdfast._utils.errors import counted

_NAMED = 5  # items or judges in a list
_LEVEL = 0.95


def describe(result: RankingResult) -> str:
    """Return what a ranking rests on, who may be first, and whom it flags."""
    ending = "" if result.estimate.converged else "; not converged"
    return "\n  ".join(
        [f"{result.name}: {sizes(result)}{ending}", *_findings(result), *result.notes]
    )


def sizes(result: RankingResult) -> str:
    """Return how many comparisons, items and judges there were."""
    estimate, n_rows = result.estimate, int(result.uncertainty.record.sum()) // 2
    text = f"{counted(n_rows, 'comparison')} of {counted(len(estimate.items), 'item')}"
    text += f" in {result.n_groups:,} groups" if result.n_groups > 1 else ""
    n_judges = len(estimate.judges.ids) if estimate.judges else 0
    return text + (f" by {n_judges:,} judges" if n_judges > 1 else "")


def _findings(result: RankingResult) -> Iterator[str]:
    estimate = result.estimate
    if result.n_groups == 1:
        order = ranked_order(estimate)
        leaders = order[rank_bounds(estimate, result.uncertainty, _LEVEL)[0][order] == 1]
        names = _listed([*estimate.items[leaders[:_NAMED]]], len(leaders))
        yield f"best: {names}" if len(leaders) == 1 else f"too close to call for first: {names}"
    if estimate.judges:
        table = judge_table(estimate.judges, _LEVEL).sort_values("comparisons", ascending=False)
        flags = table["flags"][table["flags"] != ""].str.split(", ").explode()
        for flag in np.unique(flags):
            flagged = flags.index[flags == flag]
            named = f": {_listed([*flagged[:_NAMED]], len(flagged))}" if len(table) > 1 else ""
            yield f"{counted(len(flagged), 'judge')} flagged as {flag!r}{named}"


def _listed(first: list[object], total: int) -> str:
    rest = f" and {total - len(first):,} more" if total > len(first) else ""
    return ", ".join(map(short, first)) + rest
