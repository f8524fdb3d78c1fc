"""The class prior of Raykar et al. (2010): a logistic regression on each task's features.

With μ the posterior and p the regression's probabilities, the log-likelihood has the gradient
g = Σ (μ - p) x, and EM's M-step has the Hessian -H, where H = Σ p (1 - p) x xᵀ. Each pass makes one
Newton step, H⁻¹ g. H costs many passes and changes slowly, so it is kept until its size has moved.
With more than two classes, each gets an H of its own, and acceleration finds how they interact.
Wide or sparse features solve for the step by conjugate gradients, and never form H.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdfast._components.scaling import Scaling
from crowdfast._engine import passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.model import Expectation, PriorParameters
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _logistic
from crowdfast._kernels.builds import best
from crowdfast._utils.arrays import Floats

_WIDE = 600  # features, from which forming H costs more than it saves
_STALE = 1.4  # H is formed again once Σ p (1 - p) has changed by this factor
_CG_STEPS, _CG_TOLERANCE = 40, 0.1
_ROWS_PER_WEIGHT = 150  # in a sample that gives H to within about a sixth


@dataclass(frozen=True)
class Derivatives(Expectation):
    """With the gradient in the raw weights, each class's Σ p (1 - p), and each H if asked for."""

    gradient: Floats
    curvature: Floats
    hessians: Floats


class Logistic:
    """A prior that differs by task. Its weights are in standard coordinates."""

    def __init__(self, scaling: Scaling, n_classes: int, C: float) -> None:
        self.scaling, self._n_classes = scaling, n_classes
        # The penalty is |w|² / 2C on the raw slopes, as in scikit-learn.
        self._penalty = np.append(self.scaling.scale**2 / C, 0)[:, None]
        self._hessian_free = self.scaling.sparse or len(self.scaling.scale) > _WIDE
        self._first: Floats | None = None
        self._stale, self._highest = not self._hessian_free, -np.inf
        # Each H divided by its Σ p (1 - p); that sum when H was taken up; the penalised inverse.
        self._shapes: Any = None
        self._curvature: Any = None
        self._inverses: Any = None

    def sample_step(self) -> int:
        """Return n such that one row in n is enough for a first fit, or 1 if that saves little."""
        n_weights = len(self._penalty) * (self._n_classes - 1)
        step = self.scaling.n_rows // max(_ROWS_PER_WEIGHT * n_weights, 2000)
        return step if step >= 5 and not self._hessian_free else 1

    def continue_from(self, rough: Logistic, weights: Floats) -> None:
        """Start from the weights and the H of a fit to a sample."""
        self._first, self._shapes, self._stale = weights, rough._shapes, False
        diagonal = np.einsum("kii->ki", self._shapes)
        np.maximum(diagonal, 0.5, out=diagonal)  # the sample may have missed a rare feature

    def start(self, totals: Floats) -> PriorParameters:
        if self._first is not None:
            return PriorParameters(totals, self._first)
        logs = np.log(totals + 1)
        intercepts = np.diff(logs) if self._n_classes == 2 else logs - logs.mean()
        weights = np.zeros((len(self._penalty), len(intercepts)))
        weights[-1] = intercepts
        return PriorParameters(totals, weights)

    def e_step(self, batch: Batch, table: Floats, parameters: PriorParameters) -> Derivatives:
        n_classes, scaling = self._n_classes, self.scaling
        standardising = np.array([scaling.centre, scaling.scale]) if self._stale else None
        counts, log_likelihood, totals, *derivatives = batch.tasks.sum(
            count, n_classes, passes.padded(table), scaling.raw(parameters.weights), standardising
        )
        counts = passes.unpadded(counts, n_classes)
        return Derivatives(log_likelihood, counts, totals[:n_classes], *derivatives)

    def m_step(
        self, batch: Batch, parameters: PriorParameters, found: Derivatives
    ) -> PriorParameters:
        weights, n_classes = parameters.weights, self._n_classes
        gradient = self.scaling.standard(found.gradient) - self._penalty * weights
        if self._hessian_free:
            move = self._solve(batch, self.scaling.raw(weights), gradient, found.curvature)
        else:
            objective = found.log_likelihood + self.log_prior(parameters)
            self._review(objective, found.curvature, found.hessians)
            move = (self._inverses @ gradient.T[..., None])[..., 0].T
            if n_classes > 2:  # raising every class alike does nothing, yet each H expects it to
                move = (move - move.mean(axis=1, keepdims=True)) * (1 - 1 / n_classes)
        return PriorParameters(found.totals, weights + move)

    def log_prior(self, parameters: PriorParameters) -> float:
        return -float((self._penalty * parameters.weights**2).sum()) / 2

    def infer(self, batch: Batch, table: Floats, parameters: PriorParameters) -> tuple[Any, float]:
        raw = self.scaling.raw(parameters.weights)
        return batch.tasks.fill(_infer, self._n_classes, passes.padded(table), raw)

    def _review(self, objective: float, curvature: Floats, hessians: Floats) -> None:
        """Take up a new H, or ask for one, unless this state is a guess that went wrong."""
        if objective < self._highest - 0.01 * abs(self._highest):
            return
        self._highest, curvature = max(objective, self._highest), curvature[:, None, None] + 1e-12
        if self._stale:
            self._shapes = (hessians + np.tril(hessians, -1).transpose(0, 2, 1)) / curvature
        if self._stale or self._inverses is None:
            ridge = (self._penalty + 1e-9 * curvature) * np.eye(len(self._penalty))
            self._inverses = np.linalg.inv(self._shapes * curvature + ridge)
            self._curvature = curvature
        ratio = curvature / self._curvature
        self._stale = bool(ratio.max() > _STALE or ratio.min() < 1 / _STALE)

    def _solve(self, batch: Batch, raw: Floats, gradient: Floats, curvature: Floats) -> Floats:
        """Return roughly H⁻¹ g, by conjugate gradients scaled by what H's diagonal should be."""
        diagonal = self._penalty + curvature.mean() + 1e-12
        move, residual = np.zeros_like(gradient), gradient.copy()
        direction = residual / diagonal
        size = first_size = np.vdot(residual, direction)
        for _ in range(_CG_STEPS):
            if size <= _CG_TOLERANCE**2 * first_size:
                break
            bent = batch.tasks.sum(_bend, self._n_classes, raw, self.scaling.raw(direction))
            bent = self.scaling.standard(bent) + (self._penalty + 1e-9 * diagonal) * direction
            length = size / np.vdot(direction, bent)
            move += length * direction
            residual -= length * bent
            scaled = residual / diagonal
            size, previous = np.vdot(residual, scaled), size
            direction = scaled + size / previous * direction
        return move


def count(
    rows: Rows, n_classes: int, table: Floats, weights: Floats, standardising: Floats | None
) -> tuple[Any, ...]:
    """Return a block's counts, and the sums that `_logistic.count` describes."""
    counts = passes.aligned(*table.shape)
    counts.fill(0)
    return counts, *best(_logistic).count(rows, n_classes, table, weights, counts, standardising)


def _infer(rows: Rows, out: Floats, table: Floats, weights: Floats) -> float:
    return best(_logistic).infer(rows, table, weights, out)


def _bend(rows: Rows, n_classes: int, weights: Floats, direction: Floats) -> Floats:
    return best(_logistic).bend(rows, n_classes, weights, direction)
