"""The probabilities of the outcomes of comparisons that have not been made."""

from __future__ import annotations

import numpy as np
import pandas as pd

from crowdfast._components.ranking.estimate import Estimate, Trait
from crowdfast._data.comparisons import Comparisons
from crowdfast._data.matching import locate
from crowdfast._diagnostics.ranking.leaderboard import Gaps, moderated
from crowdfast._diagnostics.ranking.uncertainty import Uncertainty
from crowdfast._utils.arrays import Floats, Integers


def forecast(estimate: Estimate, uncertainty: Uncertainty, pairs: Comparisons) -> pd.DataFrame:
    """Return the columns left, tie and right. Items that are new or not linked count as equal."""
    known = locate(pairs.items, estimate.items)
    left, right = known[pairs.left], known[pairs.right]
    gaps = Gaps.between(estimate, uncertainty, left, right)
    linked = (left >= 0) & (right >= 0) & ~np.isnan(gaps.means)
    logit = np.where(linked, gaps.means, 0)
    variance = np.where(linked, gaps.variances, 2 * estimate.scores.var())
    tie = np.full(len(pairs), -np.inf)
    if judges := estimate.judges:
        at = np.full(len(pairs), 0 if len(judges.ids) == 1 else -1)
        if pairs.judge:
            at = locate(pairs.judge.values, judges.ids)[pairs.judge.codes]
        (skill, skill_variance), (side, side_variance) = _of(judges.skill, at), _of(judges.side, at)
        variance = (skill**2 + skill_variance) * variance + skill_variance * logit**2
        logit, variance = skill * logit + side, variance + side_variance
        if judges.tie:
            tie = moderated(*_of(judges.tie, at))
    half = moderated(logit, variance) / 2
    odds = np.exp(np.array([half, tie, -half]) - np.maximum(np.abs(half), tie))
    return pd.DataFrame((odds / odds.sum(0)).T, columns=["left", "tie", "right"])


def _of(trait: Trait, at: Integers) -> tuple[Floats, Floats]:
    """Return some judges' means and variances. A new judge, at -1, has the prior's."""
    return np.append(trait.mean, trait.centre)[at], np.append(trait.variance, trait.spread)[at]
