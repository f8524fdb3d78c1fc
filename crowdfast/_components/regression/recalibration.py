"""Fit workers under a classifier's out-of-fold scores, with one slope and an intercept a class.

A regression with many weights can blame the classes for its only annotator's errors, and so find
that annotator perfect. With one weight it cannot.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from crowdfast._components.regression.logistic import Derivatives, Logistic
from crowdfast._components.regression.scaling import Scaling
from crowdfast._engine.batch import Batch
from crowdfast._engine.model import PriorParameters
from crowdfast._utils.arrays import Floats

_PRECISION = 0.05  # of the prior on the slope, for scores of variance 1


def scores_of(probabilities: Floats) -> Floats:
    """Return rows × outputs of log-odds."""
    logs = np.log(probabilities + 1e-12)
    return np.diff(logs) if logs.shape[1] == 2 else logs - logs.mean(axis=1, keepdims=True)


class Recalibration(Logistic):
    """A regression on `scores_of`, whose matrix of slopes is a multiple of the identity."""

    def __init__(self, scaling: Scaling, n_classes: int) -> None:
        spreads = 1 / scaling.scale[scaling.scale > 0]
        scale = np.full_like(scaling.scale, 1 / spreads.mean() if len(spreads) else 0)
        scaling = replace(scaling, scale=scale, sparse=True)  # so that no pass forms H
        super().__init__(scaling, n_classes, np.full_like(scale, _PRECISION / len(scale)))
        self.first = np.vstack([np.eye(len(scale)), 0 * scale])

    def m_step(
        self, batch: Batch, parameters: PriorParameters, found: Derivatives
    ) -> PriorParameters:
        weights = parameters.weights
        gradient = self.scaling.standard(found.gradient) - self.penalty * weights
        slope = np.trace(gradient[:-1]) / (found.curvature.sum() + _PRECISION)
        intercepts = gradient[-1] / (found.curvature + 1)
        move = np.vstack([slope * np.eye(len(intercepts)), intercepts])
        bent = np.vdot(move, self.bend(batch, weights, move) + (self.penalty + 1e-9) * move)
        length = np.vdot(gradient, move) / bent if bent > 0 else 0.0
        return PriorParameters(found.totals, weights + length * move)
