"""Pilots with too few items for their features, whose own fit would separate any labels."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from crowdfast._components.discriminant.analysis import Training, analyse
from crowdfast._components.supervisors.sources import Supervisor
from crowdfast._engine.driver import Stopping
from crowdfast._estimators.folds import N_FOLDS
from crowdfast._utils.arrays import Floats
from crowdfast.efficiency.formulas import relative_efficiency

_NEARLY = Stopping(100, 1e-4, rough=True)


@dataclass(frozen=True)
class Projection:
    """A pilot with one feature: each item's score from a shrunk fit to the other folds."""

    sample: Training
    #: How many independent features would add as much noise to a fitted direction.
    dimensions: float

    @classmethod
    def of(cls, sample: Training) -> Projection:
        x, reports = sample.x, sample.reports
        # Neighbours in the order of their first votes, or soft labels, go to different folds.
        first = np.append(reports.sides[reports.cells], 0)[reports.offsets[:-1]]
        order = np.lexsort((first if reports.logits is None else reports.logits, reports.labelled))
        scores = np.empty((len(x), 1))
        for fold in range(N_FOLDS):
            test = order[fold::N_FOLDS]
            others = sample.take(np.delete(np.arange(len(x), dtype=np.int32), test))
            coef = analyse(others, None, True, _NEARLY).classes.coef
            along = x[test] @ coef
            scores[test, 0] = (along - along.mean()) / (along.std() or 1)
        return cls(sample._replace(x=scores), _dimensions(x))

    def noise(self, prevalence: float, supervisor: Supervisor) -> float:
        """Return what each dimension's noise adds to the squared gap that a fold found."""
        items = self.sample.n_labelled * (1 - 1 / N_FOLDS) * _worth(prevalence, supervisor)
        return 1 / (items * prevalence * (1 - prevalence))

    def delta(
        self, prevalence: float, reached: float, supervisor: Supervisor, level: float = 0.5
    ) -> float:
        """Return the Δ at which a fit to so few items would separate others by `reached`.

        With ν the noise in the squared gap, reached² = Δ⁴ / (Δ² + ν (1 + b Δ²)). The term b is from
        estimating the covariance with wrong labels. Shrinkage can remove it or, if few features
        hold the whole gap, multiply it. `level` is a quantile of that range.
        """
        b = prevalence * (1 - prevalence) * (1 - _worth(prevalence, supervisor)) * 4 * level**2
        noise = self.dimensions * self.noise(prevalence, supervisor)
        half = reached**2 * (1 + noise * b) / 2
        return max(math.sqrt(half + math.sqrt(half**2 + reached**2 * noise)), 1e-9)


def _worth(prevalence: float, supervisor: Supervisor) -> float:
    """Return a label's efficiency with no help from the features."""
    return float(max(relative_efficiency(supervisor, prevalence, 1e-3, np.inf), 1e-3))


def _dimensions(x: Floats) -> float:
    """Return (Σ λ)² / Σ λ² for the features' correlation matrix, less the sample's bias."""
    varying = x[:, np.ptp(x, axis=0) > 0]
    z = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    n, d = z.shape
    squares = float(np.square(z @ z.T if n < d else z.T @ z).sum()) / n**2 - d * (d - 1) / (n - 1)
    return d**2 / max(squares, d, 1)
