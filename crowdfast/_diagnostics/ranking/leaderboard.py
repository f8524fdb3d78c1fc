"""A ranking as tables: the leaderboard, and two items head to head."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdfast._components.ranking.estimate import Estimate
from crowdfast._diagnostics.ranking.uncertainty import (
    Uncertainty,
    bounds,
    probability_better,
    rank_bounds,
)
from crowdfast._utils.arrays import Floats, Integers

ELO_POINTS = 400 / np.log(10)  # to a logit: 400 points are odds of ten to one
ELO_MEAN = 1000.0
_DECIMALS = 7  # scores that agree this far differ only by rounding


@dataclass(frozen=True)
class Gaps:
    """The differences between pairs of scores: NaN where no comparisons link the two items."""

    means: Floats
    variances: Floats
    degrees: Floats

    @classmethod
    def between(
        cls, estimate: Estimate, uncertainty: Uncertainty, first: Integers, second: Integers
    ) -> Gaps:
        """Return the first items' scores less the second items'."""
        linked = estimate.groups[first] == estimate.groups[second]
        return cls(
            np.where(linked, estimate.scores[first] - estimate.scores[second], np.nan),
            uncertainty.covariance.of_gaps(first, second),
            np.minimum(uncertainty.degrees[first], uncertainty.degrees[second]),
        )


def moderated(logits: Floats, variances: Floats) -> Floats:
    """Return the logits of the mean probabilities, for normal logits (MacKay 1992)."""
    return logits / np.sqrt(1 + np.pi / 8 * variances)


def win_probability(uncertainty: Uncertainty, gaps: Gaps) -> Floats:
    """Return the probability that a typical judge who picks an item picks the first."""
    upright = (1 + np.tanh(moderated(gaps.means, gaps.variances) / 2)) / 2
    return upright + uncertainty.upside_down * (1 - 2 * upright)


def ranked_order(estimate: Estimate) -> Integers:
    """Return the items by group, and within each from the best."""
    return np.lexsort((-estimate.scores.round(_DECIMALS), estimate.groups))


def leaderboard(
    estimate: Estimate, uncertainty: Uncertainty, level: float, elo: bool
) -> pd.DataFrame:
    """Return a row for each item, in ranked order."""
    order, scores = ranked_order(estimate), estimate.scores
    variances = uncertainty.covariance.variances
    low, high = bounds(estimate, uncertainty, scores, variances, uncertainty.degrees, level)
    best, worst = rank_bounds(estimate, uncertainty, level)
    groups = estimate.groups[order]
    is_last = np.diff(groups, append=-1) != 0
    gaps = Gaps.between(estimate, uncertainty, order, np.roll(order, -1))
    better = probability_better(uncertainty, gaps.means, gaps.variances, gaps.degrees)

    # Equal scores share the best of their ranks.
    begins = (np.diff(scores[order].round(_DECIMALS), prepend=np.inf) != 0) | np.roll(is_last, 1)
    first_equal = np.maximum.accumulate(np.where(begins, np.arange(len(order)), 0))
    unit, mean = (ELO_POINTS, ELO_MEAN) if elo else (1.0, 0.0)
    losses, ties, wins = uncertainty.record[order].T
    columns = {
        "group": groups + 1,
        "rank": 1 + first_equal - np.searchsorted(groups, groups),
        "score": mean + unit * scores[order],
        "low": mean + unit * low[order],
        "high": mean + unit * high[order],
        "rank_low": best[order],
        "rank_high": worst[order],
        "beats_next": np.where(is_last, np.nan, win_probability(uncertainty, gaps)),
        "above_next": np.where(is_last, np.nan, better),
        "wins": wins,
        "ties": ties,
        "losses": losses,
    }
    return pd.DataFrame(columns, estimate.items[order].rename("item"))


def head_to_head(
    estimate: Estimate, uncertainty: Uncertainty, gaps: Gaps, level: float, elo: bool
) -> pd.DataFrame:
    """Return a row for each pair of items."""
    low, high = bounds(estimate, uncertainty, gaps.means, gaps.variances, gaps.degrees, level)
    unit = ELO_POINTS if elo else 1.0
    columns = {
        "difference": unit * gaps.means,
        "low": unit * low,
        "high": unit * high,
        "beats": win_probability(uncertainty, gaps),
        "above": probability_better(uncertainty, gaps.means, gaps.variances, gaps.degrees),
    }
    return pd.DataFrame(columns)
