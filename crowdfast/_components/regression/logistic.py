"""The class prior of Raykar et al. (2010): a logistic regression on each task's features.

With μ the posterior and p the regression's probabilities, the log-likelihood has the gradient
g = Σ (μ - p) x. One pass gives the E-step and g, and the M-step is one step along g.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from crowdfast._components.regression.scaling import Scaling
from crowdfast._components.regression.steps import NewtonSteps, QuasiNewtonSteps
from crowdfast._engine import passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.model import Expectation, PriorParameters
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _logistic
from crowdfast._kernels.builds import best
from crowdfast._utils.arrays import Floats

_WIDE = 600  # features, from which forming H costs more than it saves
_ROWS_PER_WEIGHT = 150  # in a sample that gives H to within about a sixth


@dataclass(frozen=True)
class Derivatives(Expectation):
    """With the gradient in the raw weights, each class's Σ p (1 - p), and each H if asked for."""

    #: Σ μ (1 - μ) over the outputs.
    doubt: float
    gradient: Floats
    curvature: Floats
    hessians: Floats


class Logistic:
    """A prior that differs by task. Its weights are in standard coordinates."""

    def __init__(self, scaling: Scaling, n_classes: int, precisions: Floats) -> None:
        self.scaling, self.n_classes = scaling, n_classes
        self.penalise(precisions)
        #: Where the next fit starts, if not from the classes' prevalence.
        self.first: Floats | None = None
        #: Σ p (1 - p) and Σ μ (1 - μ) over the outputs, in the last pass.
        self.curvature = self.doubt = 0.0
        wide = scaling.sparse or len(scaling.scale) > _WIDE
        self._steps = QuasiNewtonSteps() if wide else NewtonSteps()

    @property
    def forms_hessian(self) -> bool:
        return isinstance(self._steps, NewtonSteps)

    def penalise(self, precisions: Floats) -> None:
        """Give each feature's standard weights a normal prior of this precision."""
        self.penalty = np.append(precisions, 0)[:, None]

    def sample_step(self) -> int:
        """Return n such that one row in n is enough for a first fit, or 1 if that saves little."""
        n_weights = len(self.penalty) * (self.n_classes - 1)
        step = self.scaling.n_rows // max(_ROWS_PER_WEIGHT * n_weights, 2000)
        return step if step >= 5 and self.forms_hessian else 1

    def continue_from(self, rough: Logistic, weights: Floats) -> None:
        """Start from the weights and the H of a fit to a sample."""
        assert isinstance(rough._steps, NewtonSteps)
        self.first, self._steps = weights, NewtonSteps(rough._steps.shapes)
        diagonal = np.einsum("kii->ki", self._steps.shapes)
        np.maximum(diagonal, 0.5, out=diagonal)  # the sample may have missed a rare feature

    def start(self, totals: Floats) -> PriorParameters:
        if self.first is not None:
            return PriorParameters(totals, self.first)
        logs = np.log(totals + 1)
        intercepts = np.diff(logs) if self.n_classes == 2 else logs - logs.mean()
        weights = np.zeros((len(self.penalty), len(intercepts)))
        weights[-1] = intercepts
        return PriorParameters(totals, weights)

    def e_step(self, batch: Batch, table: Floats, parameters: PriorParameters) -> Derivatives:
        n_classes, scaling = self.n_classes, self.scaling
        stale = isinstance(self._steps, NewtonSteps) and self._steps.stale
        standardising = np.array([scaling.centre, scaling.scale]) if stale else None
        counts, log_likelihood, doubt, totals, *derivatives = batch.tasks.sum(
            count, n_classes, passes.padded(table), scaling.raw(parameters.weights), standardising
        )
        counts = passes.unpadded(counts, n_classes)
        return Derivatives(log_likelihood, counts, totals[:n_classes], doubt, *derivatives)

    def m_step(
        self, batch: Batch, parameters: PriorParameters, found: Derivatives
    ) -> PriorParameters:
        weights, gradient = parameters.weights, self.scaling.standard(found.gradient)
        self.curvature, self.doubt = float(found.curvature.sum()) + 1e-12, found.doubt
        if isinstance(self._steps, NewtonSteps):
            objective = found.log_likelihood + self.log_prior(parameters)
            self._steps.review(objective, found.curvature, found.hessians, self.penalty)
            move = self._steps.move(gradient - self.penalty * weights)
        else:
            bend, curvature = partial(self.bend, batch, weights), float(found.curvature.mean())
            move = self._steps.move(weights, gradient, self.penalty, curvature, bend)
        return PriorParameters(found.totals, weights + move)

    def log_prior(self, parameters: PriorParameters) -> float:
        return -float((self.penalty * parameters.weights**2).sum()) / 2

    def infer(self, batch: Batch, table: Floats, parameters: PriorParameters) -> tuple[Any, float]:
        raw = self.scaling.raw(parameters.weights)
        return batch.tasks.fill(_infer, self.n_classes, passes.padded(table), raw)

    def bend(self, batch: Batch, weights: Floats, direction: Floats) -> Floats:
        """Return H at `weights` times `direction`, in one pass."""
        raw = self.scaling.raw(weights), self.scaling.raw(direction)
        return self.scaling.standard(batch.tasks.sum(_bend, self.n_classes, *raw))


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
