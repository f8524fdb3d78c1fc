"""Do some raters err together? One score a task should leave their residuals uncorrelated."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from crowdfast._components.ratings.raters import (
    Moments,
    Raters,
    TaskPrior,
    e_step,
    posterior_of,
    residuals,
)
from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Floats

_REFITS = 3
_MAX_VOTES = 40  # of one task, since the work grows as their square
#: The mean squared correlation that rounding alone leaves, and that of raters who do err together.
_SLIGHT, _MARKED = 0.05**2, np.geomspace(0.09**2, 0.5**2, 12)
_SCATTER = 4.0  # that mean's variance times the pairs: twice what unrelated pairs would give
PRIOR_CHANCE = 1 / 3  # of their erring together
_OPEN_MIND = 0.02  # what earlier batches showed leaves either answer this much chance


def _unguarded(rows: Rows, raters: Raters) -> Raters:
    """Return raters with Gaussian noise that is not held to the crowd's.

    Those safeguards misjudge very good and very poor workers, which would pass for shared errors.
    """
    raters = replace(raters, dof=1e4)
    for _ in range(_REFITS):
        m = Moments(*e_step(rows, raters, TaskPrior(raters.score_mean, raters.score_variance))[1].T)
        raters = replace(raters, noise=(m.residual_squared + 3 * raters.noise) / (m.n_votes + 3))
    return raters


def chance_of_dependence(rows: Rows, raters: Raters, before: float = PRIOR_CHANCE) -> float:
    """Return the posterior probability that pairs of these raters share errors."""
    lengths, raters = np.diff(rows.offsets), _unguarded(rows, raters)
    score, variance = posterior_of(rows, raters).T
    errors = residuals(rows, raters, score)
    # What the doubt about a task's score adds to the product of two residuals on it.
    hidden = (raters.slope / np.sqrt(raters.noise))[rows.votes] * np.sqrt(variance).repeat(lengths)
    kept = np.arange(len(hidden)) - errors.indptr[:-1].repeat(lengths) < _MAX_VOTES
    starts = np.append(0, np.minimum(lengths, _MAX_VOTES).cumsum())
    own, hidden, workers = errors.data[kept], hidden[kept], rows.votes[kept]
    size = np.bincount(workers, own**2 + hidden**2, len(raters.bias)) + 1
    scale = np.sqrt((np.bincount(workers, minlength=len(size)) + 1) / size)[workers]
    own, hidden = own * scale, hidden * scale

    def by_pair(*columns: Floats) -> sparse.coo_array:
        tables = [sparse.csr_array((values, workers, starts), errors.shape) for values in columns]
        stacked = sparse.vstack(tables, format="csr")
        return sparse.triu(stacked.T @ stacked, 1)

    n = by_pair(np.ones(len(own))).data
    products = by_pair(own, hidden).data
    squares = by_pair(own**2, np.sqrt(2) * own * hidden, hidden**2).data
    n_pairs = n @ (n - 1)
    # With three raters or fewer, one score can account for any correlations.
    if np.count_nonzero(np.bincount(workers)) <= 3 or n_pairs == 0:
        return before
    found = (products @ products - squares.sum()) / n_pairs
    truths = np.append(_SLIGHT, _MARKED)
    scatter = _SCATTER / n_pairs + (truths / 2) ** 2
    fits = -((found - truths) ** 2 / scatter + np.log(scatter)) / 2
    fits = np.exp(fits - fits.max())
    before = min(max(before, _OPEN_MIND), 1 - _OPEN_MIND)
    together = before * fits[1:].mean()
    return float(together / (together + (1 - before) * fits[0]))
