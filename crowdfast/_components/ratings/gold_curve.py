"""Correct the crowd's scores with gold, by Bayesian linear regression.

Raters share errors, which their votes cannot show. The gold tasks' errors are regressed on a curve
in the score and on the busiest workers' residuals, under a prior centred on no correction.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from crowdfast._components.ratings.raters import Raters, posterior_of, residuals
from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Floats

#: Prior deviations of the offset, slope and bend, in standard deviations of a vote.
_CURVE = np.array([0.3, 0.2, 0.06])
#: Crowds are mostly near the truth, and now and then far from it. So the prior is a mixture: of
#: that curve stretched, and of workers' deviations (in errors), each with this probability.
_STRETCHES = {1.0: 0.8, 4.0: 0.15, 30.0: 0.03, 1000.0: 0.02}
_WORKER_DEVIATIONS = {0.4: 0.9, 2.0: 0.1}
#: With fewer gold tasks than this, the error that raters share is more guessed than measured.
MEASURING_GOLD = 10
_MAX_WORKERS = 40
_BEND_ENDS = 3.0  # standard deviations past which the curve goes on straight
_ERROR_TASKS, _SHARED = 2, 0.3  # the error starts from these tasks, sharing this much of the noise
_ERRORS = np.geomspace(1e-2, 1e4, 200)  # variances tried, over that start's


@dataclass(frozen=True)
class GoldCurve:
    """What to add to a score, and how far the truth then lies from it."""

    #: The offset, slope and bend, and their covariance.
    curve: Floats
    covariance: Floats
    #: What each worker's residual adds.
    weights: Floats
    #: The variance of the error that is left, on a task with the gold's mean posterior variance.
    error: float
    usual_variance: float
    #: How many gold tasks measured that error; none if they were no fair sample.
    n_gold: int

    def correct(self, rows: Rows, posterior: Floats, raters: Raters) -> None:
        """Correct some tasks' scores and variances, in place."""
        score, variance = posterior.T
        terms = _curve_terms(score, raters)
        if self.n_gold:
            variance[:] = self.error * _relative_error(variance, self.usual_variance)
            variance += np.einsum("ij,ij->i", terms @ self.covariance, terms)
            score += _shares(rows, raters, score) @ self.weights
        score += terms @ self.curve


def fit_curve(rows: Rows, truth: Floats, raters: Raters) -> GoldCurve:
    """Regress on gold tasks that are a fair sample."""
    score, variance = posterior_of(rows, raters).T
    usual, shares = float(variance.mean()), _shares(rows, raters, score)
    busiest = np.argsort(-np.bincount(rows.votes, minlength=len(raters.bias)), kind="stable")
    busiest = busiest[:_MAX_WORKERS]
    evened = 1 / np.sqrt(_relative_error(variance, usual))
    design = np.column_stack([_curve_terms(score, raters), shares[:, busiest].toarray()])
    design, errors = design * evened[:, None], (truth - raters.centre - score) * evened
    unit, n = np.sqrt(raters.score_variance + raters.usual_noise), len(_CURVE)
    start = usual + _SHARED * raters.usual_noise
    if len(errors) >= MEASURING_GOLD:
        left = errors - design[:, :n] @ np.linalg.lstsq(design[:, :n], errors)[0]
        start = left @ left / (len(errors) - n) + 1e-12 * unit**2

    fits, odds = [], []
    reduced = np.asarray(np.linalg.qr(np.column_stack([design, errors]), mode="r"))
    for (stretch, first), (deviation, second) in product(
        _STRETCHES.items(), _WORKER_DEVIATIONS.items()
    ):
        prior = np.append(stretch * unit * _CURVE, np.full(len(busiest), deviation * start**0.5))
        prior *= min(
            1, len(errors) / MEASURING_GOLD
        )  # a few tasks cannot show that they are typical
        fits.append(_regress(reduced, len(errors), prior, start))
        odds.append(fits[-1].log_evidence + np.log(first * second))
    chances = softmax(odds)
    terms = chances @ [fit.terms for fit in fits]
    spreads = [fit.covariance + np.outer(fit.terms - terms, fit.terms - terms) for fit in fits]
    covariance, error = np.tensordot(chances, spreads, 1), chances @ [fit.error for fit in fits]

    weights = np.zeros(len(raters.bias))
    weights[busiest] = terms[n:]
    # The doubt about workers' weights is spread evenly over the tasks.
    error += np.sum((design[:, n:] @ covariance[n:, n:]) * design[:, n:]) / len(errors)
    return GoldCurve(
        terms[:n], covariance[:n, :n].copy(), weights, float(error), usual, len(errors)
    )


class _Regression(NamedTuple):
    terms: Floats
    covariance: Floats
    error: float
    log_evidence: float


def _regress(reduced: Floats, n_tasks: int, prior: Floats, start: float) -> _Regression:
    """Regress the last column on the others, with the likeliest variance of error.

    `reduced` has the inner products of the columns on `n_tasks` rows.
    """
    left, singular, right = np.linalg.svd(reduced[:, :-1] * prior, full_matrices=False)
    along, tried = left.T @ reduced[:, -1], (start * _ERRORS)[:, None]
    across = np.sum((reduced[:, -1] - left @ along) ** 2) + _ERROR_TASKS * start
    total = singular**2 + tried
    loss = (along**2 / total + np.log(total)).sum(axis=1)
    loss += (across / tried + (n_tasks - len(along) + _ERROR_TASKS) * np.log(tried))[:, 0]
    best = loss.argmin()
    terms = prior * (right.T @ (singular * along / total[best]))
    covariance = np.eye(len(prior)) - right.T * (singular**2 / total[best]) @ right
    return _Regression(terms, covariance * np.outer(prior, prior), tried[best, 0], -loss[best] / 2)


def fit_offset(rows: Rows, truth: Floats, raters: Raters) -> GoldCurve:
    """Learn only a shift from gold that was chosen, perhaps for its answers.

    A vote's mean given the truth does not depend on that choice, so scores' shrinkage is undone.
    Half of the distance to the usual score is in doubt, and counts against the shift.
    """
    score, variance = posterior_of(rows, raters).T
    kept = np.maximum(1 - variance / raters.score_variance, 0.1)
    distance = (score - raters.score_mean) / kept
    errors = truth - raters.centre - raters.score_mean - distance
    offset = errors.mean()
    doubt = (errors.var() + raters.usual_noise) / len(errors) + (distance.mean() / 2) ** 2
    curve = np.array([np.sign(offset) * max(0.0, abs(offset) - np.sqrt(doubt)), 0, 0])
    return GoldCurve(curve, np.zeros((3, 3)), np.zeros(len(raters.bias)), 0.0, 1.0, 0)


def _curve_terms(score: Floats, raters: Raters) -> Floats:
    standard = (score - raters.score_mean) / np.sqrt(raters.score_variance)
    inner = np.clip(standard, -_BEND_ENDS, _BEND_ENDS)
    return np.column_stack([np.ones(len(score)), standard, inner * (2 * standard - inner) - 1])


def _shares(rows: Rows, raters: Raters, score: Floats) -> sparse.csr_array:
    """Return each residual over its task's number of votes, with outliers drawn in."""
    errors, lengths = residuals(rows, raters, score), np.diff(rows.offsets)
    errors.data *= (raters.dof + 1) / (raters.dof + errors.data**2) / lengths.repeat(lengths)
    return errors


def _relative_error(variance: Floats, usual: float) -> Floats:
    """Take half of a usual task's error to be shared, and half to fall with more votes."""
    return (1 + variance / usual) / 2
