"""A model of levels in which the truth is a level, and workers miss it by little or by much.

P(answer l | quality z) ∝ exp(θ · features), with four features: the squared distance from l to z,
the plain distance, l itself (harsh or lenient) and l² (a love of the middle, or of the ends). The
log-likelihood of a table of counts is concave in θ, so the M-step is Newton's.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from crowdfast._data.cells import Cells
from crowdfast._engine import passes
from crowdfast._engine.backend import Backend
from crowdfast._engine.driver import Stopping, maximise
from crowdfast._engine.keeping import until_precise
from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Floats

N_FEATURES = 4
_POOLED = 2  # the first features have a mean that is learned; the crowd's habits have the mean 0
#: Prior deviations of a worker's θ about the crowd's. Habits act through the weight of the squared
#: distance, so a second part grows with the crowd's.
_DEVIATIONS, _BY_SHARPNESS = np.array([0.3, 0.7, 0.7, 0.01]), np.array([0.4, 0.0, 0.4, 0.15])
_MEAN_PRECISION = 0.01
_QUALITIES = 3  # to a level, where errors are smooth enough to tell them apart
_MAX_QUALITIES = 32
_LONGEST_STEP = 2.0


class _State(NamedTuple):
    workers: Floats
    crowd: Floats
    #: The share of tasks at each quality.
    prior: Floats


@dataclass(frozen=True, eq=False)
class NearMisses:
    """Each worker's θ and the crowd's, and the share of tasks at each level and quality in it."""

    workers: Floats
    crowd: Floats
    prior: Floats

    def tables(self, cells: Cells, positions: Floats) -> tuple[Floats, Floats]:
        """Return the padded table and prior. Workers past those of the fit are like the crowd."""
        strangers = np.tile(self.crowd, (cells.n_workers - len(self.workers), 1))
        features = _features(positions, self.prior.shape[1])
        logs = _log_confusions(np.vstack([self.workers, strangers]), features)
        return _padded(logs, cells, self.prior.ravel())

    def infer(self, rows: Rows, tables: tuple[Floats, Floats]) -> tuple[Floats, float]:
        """Return the probabilities of levels, and the log-likelihood."""
        qualities = np.empty((len(rows), self.prior.size))
        log_likelihood = passes.infer(rows, qualities, *tables)
        return np.einsum("ilq->il", qualities.reshape(len(rows), *self.prior.shape)), log_likelihood


def fit_near_misses(
    tasks: Backend[Rows],
    cells: Cells,
    positions: Floats,
    earlier: Floats,
    n_votes: int,
    stopping: Stopping,
    start: NearMisses | None = None,
) -> NearMisses:
    """Fit to tasks without gold, and to `earlier` counts by worker, level given and true level."""
    stopping = until_precise(stopping, N_FEATURES * cells.n_workers, n_votes)
    n_levels = len(positions)
    if start is None:
        crowd = np.array([0.5, 1.0, 0.0, 0.0])
        even = np.full((n_levels, 1), 1 / n_levels)
        start = NearMisses(np.tile(crowd, (cells.n_workers, 1)), crowd, even)
        start = _fit(tasks, cells, positions, earlier, n_votes, stopping, start, 0.0)
        if start.crowd[0] <= 0:  # workers hit the level or miss it, and nothing lies in between
            return start
        n_qualities = max(1, min(_QUALITIES, _MAX_QUALITIES // n_levels))
        start = replace(start, prior=start.prior.repeat(n_qualities, axis=1) / n_qualities)
    return _fit(tasks, cells, positions, earlier, n_votes, stopping, start, max(0, start.crowd[0]))


def _features(positions: Floats, n_qualities: int) -> Floats:
    """Return answers × qualities × features, on a scale whose levels have the variance 2."""
    within = (np.arange(n_qualities) + 0.5) / n_qualities - 0.5
    quality = (positions[:, None] + within * np.gradient(positions)[:, None]).ravel()
    unit = positions.std() / np.sqrt(2)
    distance = (positions[:, None] - quality) / unit
    level = np.broadcast_to(((positions - positions.mean()) / unit)[:, None], distance.shape)
    return np.stack([-(distance**2) / 2, -np.abs(distance), level, level**2 - 2], axis=2)


def _log_confusions(workers: Floats, features: Floats) -> Floats:
    """Return answers × qualities × workers, so that sums over answers run along whole rows."""
    return np.asarray(log_softmax(features @ workers.T, axis=0))


def _padded(logs: Floats, cells: Cells, prior: Floats) -> tuple[Floats, Floats]:
    table = np.ascontiguousarray(logs[cells.label, :, cells.worker])
    return passes.padded(table), passes.padded_prior(np.log(prior))


def _fit(
    tasks: Backend[Rows],
    cells: Cells,
    positions: Floats,
    earlier: Floats,
    n_votes: int,
    stopping: Stopping,
    start: NearMisses,
    sharpness: float,
) -> NearMisses:
    n_qualities, size = start.prior.shape[1], start.prior.size
    features = _features(positions, n_qualities)
    flat = features.reshape(-1, N_FEATURES)
    products = (flat[:, :, None] * flat[:, None]).reshape(len(flat), -1)
    precision = 1 / (_DEVIATIONS**2 + (_BY_SHARPNESS * sharpness) ** 2)
    fixed = earlier.transpose(1, 2, 0).repeat(n_qualities, axis=1) / n_qualities
    pooled = slice(_POOLED)

    def step(at: _State) -> tuple[float, _State]:
        logs, prior = _log_confusions(at.workers, features), at.prior / at.prior.sum()
        objective, found, totals = tasks.sum(passes.count, *_padded(logs, cells, prior))
        counts, away = fixed.copy(), at.workers - at.crowd
        counts[cells.label, :, cells.worker] += found[:, :size]
        objective += np.vdot(fixed, logs) + np.log(prior).sum() / n_qualities
        objective -= ((away**2 @ precision).sum() + _MEAN_PRECISION * at.crowd @ at.crowd) / 2

        probas, met = np.exp(logs), counts.sum(axis=0)
        expected = (probas * met).reshape(len(flat), -1).T
        gradient = (counts.reshape(len(flat), -1).T - expected) @ flat - precision * away
        means = (probas.transpose(1, 2, 0) @ features.transpose(1, 0, 2)).transpose(1, 0, 2)
        hessian = (expected @ products).reshape(-1, N_FEATURES, N_FEATURES) + np.diag(precision)
        inverse = np.linalg.inv(hessian - means.transpose(0, 2, 1) @ (means * met.T[..., None]))
        own, follows = np.einsum("wij,wj->wi", inverse, gradient), inverse * precision
        # The crowd's mean moves in the same Newton step, or the two would creep after each other.
        curvature = precision[:, None] * (len(own) * np.eye(N_FEATURES) - follows.sum(axis=0))
        curvature += _MEAN_PRECISION * np.eye(N_FEATURES)
        pull = precision * (away + own).sum(axis=0) - _MEAN_PRECISION * at.crowd
        shift = np.zeros(N_FEATURES)
        shift[pooled] = np.linalg.solve(curvature[pooled, pooled], pull[pooled])
        own += follows @ shift
        length = _LONGEST_STEP / max(_LONGEST_STEP, np.abs(own).max())
        totals = totals[:size] + 1 / n_qualities
        return float(objective), _State(
            at.workers + length * own, at.crowd + length * shift, totals / totals.sum()
        )

    first = _State(start.workers, start.crowd, start.prior.ravel())
    last = maximise(step, first, positive=("prior",), size=n_votes, stopping=stopping).best.state
    return NearMisses(
        last.workers, last.crowd, (last.prior / last.prior.sum()).reshape(-1, n_qualities)
    )
