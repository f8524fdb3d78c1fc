"""Another model's probabilities as evidence beside the votes, trusted as far as they earn it.

A multinomial regression on the model's log-probabilities recalibrates it, by maximising the
likelihood of the votes: noise gets no slope, and overconfidence a small one. Over the classes'
prevalence, the result is a likelihood ratio, which multiplies the posterior. Models and people
tend to make the same mistakes, so that ratio counts for less the more votes a task has.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crowdfast._utils.arrays import Codes, Floats

#: Each is added to the probabilities before a log is taken, and the two logs get a slope each. The
#: first hears little but the ranking, and the second how sure the model is.
FLOORS = 1e-2, 1e-6
# With n votes, the ratio has the power h / (n + h). For a real crowd h is 1, or up to 2 where the
# model seems to err far less than the votes. It nears 10 as workers are shown to be independent.
_HALVING, _BETTER, _INDEPENDENT = 1.0, 2.0, 10.0
_FAR_LESS = 3.0  # the votes' errors over the model's, from which h rises in proportion
_UNVOTED = 0.5  # the n of a task with no votes: the regression learned the crowd's mistakes too
_BY_CHANCE = 6.0  # about the most that noise adds to twice the regression's log-likelihood
_PRECISION = 0.25  # of a prior that keeps a model that is never wrong from an infinite slope
_GOLD_PRECISION = 2.0  # of the prior on the log of the factor by which gold changes the power
_ENTRIES = 200_000  # tasks × classes, at most, that the regression is fitted to
_LEAST_TASKS = 2000
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Trust:
    """How a model's probabilities become evidence. A row of NaN is no opinion."""

    #: For each floor, the slope on log(probability + floor); and each class's offset.
    floors: Floats
    slopes: Floats
    offsets: Floats
    #: The evidence has the power worth / (votes + halving), as if no task had under `least` votes.
    worth: float
    halving: float
    least: float

    def apply(self, posterior: Floats, prior: Floats, n_votes: Any) -> Floats:
        """Return tasks × classes, given the votes and the prior. What was certain stays so."""
        evidence = self.evidence(prior, n_votes)
        joint = posterior * np.exp(np.maximum(evidence - evidence.max(axis=1, keepdims=True), -600))
        return joint / joint.sum(axis=1, keepdims=True)

    def evidence(self, prior: Floats, n_votes: Any) -> Floats:
        """Return what is added to each task's log-probabilities."""
        power = self.worth / (np.maximum(n_votes, self.least) + self.halving)
        return np.nan_to_num(self.log_ratios(prior) * power[:, None], copy=False)

    def log_ratios(self, prior: Floats) -> Floats:
        """Return the log-likelihood ratios at their full power, up to a constant for each task."""
        return np.tensordot(self.slopes, _logs(prior, self.floors), 1) + self.offsets


def learn_trust(
    posterior: Floats,
    prior: Floats,
    n_votes: Any,
    gold: Codes | None = None,
    independence: float = 0.0,
) -> Trust:
    """Learn how far to trust `prior`, from tasks × classes of it and of the votes' posterior.

    Where `posterior` leaves a gold task unsure, as if it had no gold, that gold also shows how much
    the prior adds to the votes. So pass such rows only if the gold is a fair sample.
    `independence` is how far the workers are known not to share errors, from 0 to 1.
    """
    n_classes, floors = posterior.shape[1], np.array(FLOORS)
    known = np.zeros(len(prior), bool) if gold is None else gold >= 0
    heard = ~np.isnan(prior[:, 0])
    rows = _some(heard & ((n_votes > 0) | known), n_classes)
    trust = Trust(floors, 0 * floors, np.zeros(n_classes), _HALVING, _HALVING, _UNVOTED)
    if not len(rows):
        return trust
    targets = posterior[rows]
    if gold is not None:
        targets[known[rows]] = gold[rows][known[rows], None] == np.arange(n_classes)
    slopes, offsets, gain = _regress(targets, _logs(prior[rows], floors))
    share = max(0, 1 - _BY_CHANCE / max(2 * gain, _TINY))
    trust = replace(trust, slopes=share * slopes, offsets=share * offsets)
    alone = _log_softmax(trust.log_ratios(prior[rows]) + np.log(targets.mean(axis=0) + _TINY))
    better = (1 - targets.max(axis=1)).sum() / ((1 - np.exp(alone.max(axis=1))).sum() + 1)
    halving = float(np.clip(better / _FAR_LESS, _HALVING, _BETTER))
    halving = 1 / ((1 - independence**2) / halving + independence**2 / _INDEPENDENT)
    trust = replace(trust, worth=halving * _unseen(targets, prior[rows]), halving=halving)
    if gold is None or not len(rows := _some(heard & known & (n_votes > 0), n_classes)):
        return trust
    evidence = trust.evidence(prior[rows], n_votes[rows])
    return replace(trust, worth=trust.worth * _by_gold(posterior[rows], evidence, gold[rows]))


def _some(chosen: Any, n_classes: int) -> Any:
    rows, most = np.flatnonzero(chosen), max(_ENTRIES // n_classes, _LEAST_TASKS)
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, False)


def _logs(prior: Floats, floors: Floats) -> Floats:
    return np.log(prior + floors[:, None, None])


def _regress(targets: Floats, logs: Floats) -> tuple[Floats, Floats, float]:
    """Return the slopes, the offsets less the log prevalence, and the gain in log-likelihood."""
    from scipy.optimize import minimize  # slow to import, and few fits have a prior

    n_slopes, (n_tasks, n_classes) = len(logs), targets.shape
    logs = logs - logs.mean(axis=2, keepdims=True)
    means = logs.mean(axis=1)
    logs -= means[:, None]
    spreads = np.sqrt(np.square(logs).mean(axis=(1, 2)))
    spreads[spreads < 1e-9] = np.inf  # the same probabilities for every task
    logs /= spreads[:, None, None]
    usual = np.log((targets.sum(axis=0) + 1 / n_classes) / (n_tasks + 1))
    ratios = targets / np.exp(usual)  # the votes' likelihood under each class

    def loss(weights: Floats) -> tuple[float, Floats]:
        fitted = _log_softmax(
            np.tensordot(weights[:n_slopes], logs, 1) + weights[n_slopes:] + usual
        )
        joint = np.exp(fitted) * ratios + _TINY
        likelihoods = joint.sum(axis=1, keepdims=True)
        residuals = np.exp(fitted) - joint / likelihoods
        gradient = np.append(np.tensordot(logs, residuals, 2), residuals.sum(axis=0))
        penalty = _PRECISION * weights
        return float(weights @ penalty / 2 - np.log(likelihoods).sum()), gradient + penalty

    start = np.zeros(n_slopes + n_classes)
    bounds = [(0, None)] * n_slopes + [(None, None)] * n_classes
    found = minimize(loss, start, jac=True, bounds=bounds, tol=1e-12)
    slopes = found.x[:n_slopes] / spreads
    return slopes, found.x[n_slopes:] - slopes @ means, float(loss(start)[0] - found.fun)


def _unseen(targets: Floats, prior: Floats) -> float:
    """Return 1, or less if the prior has evidently seen these votes.

    Even a model that is always right differs from the votes' label wherever that is wrong. Half of
    that is allowed for, since the posterior may be too modest.
    """
    top = targets.max(axis=1)
    backed = targets[np.arange(len(top)), prior.argmax(axis=1)]
    # A tie in the votes is left out: there is no label to differ from.
    decided = (targets >= top[:, None] - 1e-9).sum(axis=1) == 1
    differing = np.count_nonzero(decided & (backed < top - 1e-9))
    return float(min(1, (differing + 1) / ((1 - top[decided]).sum() / 2 + 1)))


def _by_gold(posterior: Floats, evidence: Floats, gold: Codes) -> float:
    """Return the most probable factor on the evidence, given the true classes of some tasks."""
    from scipy.optimize import minimize_scalar

    logs, rows = np.log(posterior + _TINY), np.arange(len(gold))

    def loss(log_factor: float) -> float:
        fitted = _log_softmax(logs + np.exp(log_factor) * evidence)[rows, gold]
        return float(_GOLD_PRECISION * log_factor**2 / 2 - fitted.sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 5)).x))


def _log_softmax(scores: Floats) -> Floats:
    scores = scores - scores.max(axis=1, keepdims=True)
    return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
