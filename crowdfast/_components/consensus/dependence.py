"""How far the votes on one task err together, and the posterior that allows for it."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from crowdfast._engine import passes
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _dependence
from crowdfast._kernels.builds import best
from crowdfast._utils.arrays import Codes, Floats

GAIN = 6.0  # the true correlation for each unit that is left after a fit
COPY_POWER = 4.0  # copy rates hide it too: what is left shrinks as (1 − copied) to this power

_BLIND = 0.2  # a visible share this small is mostly noise, and is not scaled up
_ERRORS = 2.0  # standard errors within which a correlation is taken for none
_ROOTS = np.array([0, 0.07, 0.14, 0.22, 0.3, 0.4, 0.5, 0.62, 0.75, 0.9, 1.1, 1.4])  # tried on gold
_ROOT_DOUBT = 0.15  # how far off the correlation's square root may be, before gold


class Products(NamedTuple):
    """Sums over tasks of the products of two votes' residuals: right or not, less P(right)."""

    products: float = 0.0
    #: The variance of `products`.
    noise: float = 0.0
    #: What `products` would be at a correlation of 1.
    most: float = 0.0
    pairs: float = 0.0
    #: Each pair's number of votes on its task.
    crowding: float = 0.0

    def correlation(self, copied: float) -> float:
        """Estimate the correlation between two votes on one task, given its class.

        `copied` is the share of all votes that are copies.
        """
        if self.products <= _ERRORS * math.sqrt(self.noise) or self.most <= 0:
            return 0.0
        left = (self.products - _ERRORS**2 * self.noise / self.products) / self.most
        # A fit takes most shared errors for skill, and all of them when tasks have two votes.
        visible = max(0, 1 - 2 * self.pairs / self.crowding)
        left *= visible / (visible**2 + _BLIND**2)
        return math.tanh(GAIN * left / max(1 - copied, 0.01) ** COPY_POWER)


class Evidence(NamedTuple):
    """What a pass needs, padded."""

    table: Floats
    #: The log prior of a task that has votes.
    prior: Floats
    #: Each cell's weight: how much one of its votes says, beyond what it may have copied.
    says: Floats
    #: The log-probabilities to fall back on, as far as the evidence is doubted.
    fallback: Floats
    #: The log prior of a task that has no votes.
    unvoted: Floats


def survey(rows: Rows, evidence: Evidence, residuals: Floats) -> tuple[Floats, Floats]:
    """Return the `Products`, and the squared posterior's sums by cell."""
    squares = np.zeros(evidence.table.shape)
    return np.array(best(_dependence).survey(rows, *evidence[:3], residuals, squares)), squares


def temper(rows: Rows, out: Floats, evidence: Evidence, least: float, correlation: float) -> float:
    """Write each task's posterior, at the temperature least + (n − 1) × correlation."""
    best(_dependence).temper(rows, *evidence, least, correlation, out)
    return 0.0  # `Backend.fill` wants something to add up


def score_gold(rows: Rows, evidence: Evidence, least: float) -> tuple[float, Floats]:
    """Return the number of gold tasks with votes, and their log-probability at each correlation."""
    scores = np.zeros(len(_ROOTS))
    if rows.gold is None:
        return 0.0, scores
    rows = rows.take(
        np.flatnonzero((rows.gold >= 0) & (np.diff(rows.offsets) > 0)).astype(np.int32)
    )
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    hidden, out = replace(rows, gold=None), np.empty((len(rows), len(evidence.prior)))
    right = np.arange(len(rows)) * out.shape[1] + cast(Codes, rows.gold)
    for at, root in enumerate(_ROOTS):
        temper(hidden, out, evidence, least, root**2)
        scores[at] = np.sum(weights * np.log(out.take(right) + 1e-10))
    return float(weights.sum()), scores


def gold_shift(scores: Floats, correlation: float) -> float:
    """Return how far gold, scored by `score_gold`, moves the square root of the correlation."""
    roots = np.append(math.sqrt(correlation), _ROOTS)
    shifts = roots - roots[0]
    chances = np.interp(roots, _ROOTS, scores) - (shifts / _ROOT_DOUBT) ** 2 / 2
    return float(shifts[np.argmax(chances)])


def paired(residuals: Floats) -> Floats:
    """Lay out cells × classes residuals as `survey` reads them."""
    wide = passes.padded(residuals)
    return np.hstack([wide, wide * wide])
