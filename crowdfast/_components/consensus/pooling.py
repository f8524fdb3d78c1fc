"""Confusion matrices that are pooled as far as the votes allow.

A worker's matrix has a Dirichlet prior around a profile: the crowd's matrix, with the odds of being
right scaled to the worker's own.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from crowdfast._components.confusions import LogConfusions, log_confusions
from crowdfast._data.cells import Cells
from crowdfast._engine.model import FLOOR, SMOOTHING, AnnotatorModel, AnnotatorParameters
from crowdfast._engine.statistics import Statistics
from crowdfast._kernels import _pooling
from crowdfast._utils.arrays import Codes, Floats

#: The least and the most pseudo-counts for each entry of a matrix. With fewer, a vote would mostly
#: confirm itself.
STRENGTHS = 3.0, 32.0
_DAMPING = 16.0  # votes on a class, past which a worker has no more say in the strength

A = TypeVar("A", Floats, Codes)


@dataclass(frozen=True, eq=False)
class Profiles:
    """What to expect of each worker, before looking at their own matrix."""

    #: Labels × classes: how the crowd answers.
    crowd: Floats
    #: By worker: the odds of being right, over the crowd's.
    odds: Floats
    #: By worker: a rule's one label, or -1.
    rules: Codes
    #: The pseudo-counts on each class that pull a worker toward the profile.
    strength: float

    @classmethod
    def estimate(cls, cells: Cells, counts: Floats, rules: Codes, adapt: bool = True) -> Profiles:
        """Fit to counts. Unless the strength is to `adapt` to them, it is the greatest."""
        if rules.max(initial=-1) >= 0:
            counts = counts * (rules < 0).take(cells.worker)[:, None]
        pooled, n_classes = cells.by_label(counts), cells.n_classes
        accuracy = (pooled.trace() + 1.5) / (pooled.sum() + 2)
        crowd = _crowd(pooled, accuracy)
        by_class = cells.by_worker(counts)
        votes, usual = by_class @ np.ones(n_classes), by_class @ crowd.diagonal()
        right, extra = cells.by_worker(cells.right(counts)), SMOOTHING * accuracy
        odds = (right + extra) / (usual + extra)
        odds *= (votes - usual + SMOOTHING - extra) / (votes - right + SMOOTHING - extra)
        least, most = (each * n_classes for each in STRENGTHS)
        if not adapt:
            return cls(crowd, odds, rules, most)
        # The method of moments: a Dirichlet's strength sets how much wider the counts spread.
        excess, largest = _pooling.overdispersion(cells, counts, crowd, odds, _DAMPING)
        spread = max(0, excess) / (largest + 1e-6)
        return cls(crowd, odds, rules, max(least, 1 / (spread + 1 / most)))

    def pseudo_counts(self, cells: Cells) -> Floats:
        """Return cells × classes. Further workers get the crowd's."""
        out, odds = np.empty((len(cells), cells.n_classes)), extended(self.odds, cells, 1)
        _pooling.expect(cells, self.crowd, odds, self.strength, out)
        if self.rules.max(initial=-1) >= 0:
            rule = extended(self.rules, cells, -1).take(cells.worker)
            out[rule >= 0] = self.strength * (rule == cells.label)[rule >= 0, None]
        return out


@dataclass(frozen=True, eq=False)
class PooledParameters(AnnotatorParameters):
    """P(label | class) is in proportion to a count plus the profile's pseudo-count."""

    cells: Cells
    counts: Floats
    profiles: Profiles
    smoothing: float = SMOOTHING
    #: The profiles' pseudo-counts on these cells, if they are known already.
    known: Floats | None = None

    @cached_property
    def normalised(self) -> LogConfusions:
        """θ on the fit's own cells."""
        return self._normalised(self.cells, self.counts, self.known)

    def log_prob(self, cells: Cells) -> Floats:
        if cells is self.cells:
            return self.normalised.table
        both, counts, places = self.cells.widen(cells, self.counts)
        return self._normalised(both, counts, None).table[places]

    def accuracies(self) -> Floats:
        """Return workers × classes of P(right | class)."""
        cells, profiles = self.cells, self.profiles
        usual = profiles.crowd.diagonal()
        right = np.multiply.outer(profiles.odds, usual)
        right *= profiles.strength / (right + (1 - usual))
        right[cells.worker, cells.label] += cells.right(self.counts)
        return right / (cells.by_worker(self.counts) + profiles.strength)

    def _normalised(self, cells: Cells, counts: Floats, known: Floats | None) -> LogConfusions:
        pseudo_counts = self.profiles.pseudo_counts(cells) if known is None else known
        each = np.arange(len(cells), dtype=np.int32)
        return log_confusions(cells, counts, each, pseudo_counts, self.profiles.strength)


class Pooled(AnnotatorModel[PooledParameters]):
    """Estimates the matrices under profiles that stay fixed."""

    def __init__(self, statistics: Statistics, profiles: Profiles) -> None:
        super().__init__(statistics, SMOOTHING)
        self._profiles, self._pseudo_counts = profiles, profiles.pseudo_counts(self.cells)

    def m_step(self, by_cause: Floats) -> PooledParameters:
        return PooledParameters(self.cells, by_cause[0], self._profiles, known=self._pseudo_counts)

    def log_prior(self, parameters: PooledParameters) -> float:
        return parameters.normalised.log_prior


def extended(values: A, cells: Cells, default: float) -> A:
    """Return values or rows by worker, with a default for any further workers in `cells`."""
    if len(values) == cells.n_workers:
        return values
    more = np.full((cells.n_workers - len(values), *values.shape[1:]), default, values.dtype)
    return np.concatenate([values, more])


def _crowd(pooled: Floats, accuracy: float) -> Floats:
    """Return the crowd's matrix, whose errors are evened out as far as chance explains them."""
    others = 1 - np.eye(len(pooled))
    errors = pooled * others
    spread = (errors.sum(axis=1, keepdims=True) + 1) * others
    shift = spread * (errors.sum(axis=0) / (spread.sum(axis=0) + FLOOR)) - errors
    noise = min(1.0, errors.sum() / (np.vdot(shift, shift) + FLOOR))
    one_vote = accuracy + others * ((1 - accuracy) / max(1, len(pooled) - 1) - accuracy)
    crowd: Floats = pooled + noise * shift + one_vote
    return crowd / crowd.sum(axis=0)
