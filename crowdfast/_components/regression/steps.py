"""Two ways to turn a logistic regression's gradient into a step, in standard coordinates.

With p the regression's probabilities, EM's M-step has the Hessian -H, where H = Σ p (1 - p) x xᵀ.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from crowdfast._utils.arrays import Floats

_STALE = 1.4  # H is formed again once Σ p (1 - p) has changed by this factor
_MEMORY = 10  # steps that L-BFGS remembers
_RIDGE = 1e-9  # of the curvature: enough to make H regular


class NewtonSteps:
    """H⁻¹ g. H costs many passes and changes slowly, so it is kept until its size has moved.

    With more than two classes, each gets an H of its own, and acceleration finds how they interact.
    """

    def __init__(self, shapes: Floats | None = None) -> None:
        #: Each H divided by its Σ p (1 - p).
        self.shapes: Any = shapes
        #: Whether the next pass should form H.
        self.stale = shapes is None
        self._highest = -np.inf
        # That sum when H was taken up, the penalty then, and the penalised inverse.
        self._curvature: Any = None
        self._penalty: Any = None
        self._inverses: Any = None

    def review(
        self, objective: float, curvature: Floats, hessians: Floats, penalty: Floats
    ) -> None:
        """Take up a new H, or ask for one, unless this state is a guess that went wrong."""
        same = penalty is self._penalty
        if same and objective < self._highest - 0.01 * abs(self._highest):
            return
        self._highest = max(objective, self._highest) if same else objective
        curvature = curvature[:, None, None] + 1e-12
        if self.stale:
            self.shapes = (hessians + np.tril(hessians, -1).transpose(0, 2, 1)) / curvature
        if self.stale or self._curvature is None:
            self._curvature = curvature
        if self.stale or not same:
            ridge = (penalty + _RIDGE * curvature) * np.eye(len(penalty))
            self._inverses, self._penalty = np.linalg.inv(self.shapes * curvature + ridge), penalty
        ratio = curvature / self._curvature
        self.stale = bool(ratio.max() > _STALE or ratio.min() < 1 / _STALE)

    def move(self, gradient: Floats) -> Floats:
        """Return the step for a penalised gradient."""
        move, n_outputs = (self._inverses @ gradient.T[..., None])[..., 0].T, gradient.shape[1]
        if n_outputs == 1:
            return move
        # Raising every class alike does nothing, yet each H expects it to.
        return (move - move.mean(axis=1, keepdims=True)) * (1 - 1 / n_outputs)


class QuasiNewtonSteps:
    """L-BFGS, which never forms H. It sees the log-likelihood's own curvature, not only EM's."""

    def __init__(self) -> None:
        # Changes in the weights, and the falls in the unpenalised gradient that went with them.
        self._changes: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
        self._last: tuple[Floats, Floats] | None = None

    def move(
        self,
        weights: Floats,
        gradient: Floats,
        penalty: Floats,
        curvature: float,
        bend: Callable[[Floats], Floats],
    ) -> Floats:
        """Return the step for an unpenalised gradient. `bend` multiplies by H, in one pass."""
        if self._last:
            self._changes.append((weights - self._last[0], self._last[1] - gradient))
        self._last, diagonal = (weights, gradient), penalty + curvature + 1e-12
        rest, taken = gradient - penalty * weights, []
        for step, fall in reversed(self._changes):
            fall = fall + penalty * step
            # The likelihood is not concave, and the workers' parameters move it too.
            if (bent := np.vdot(step, fall)) > 1e-8 * np.vdot(step, diagonal * step):
                share = np.vdot(step, rest) / bent
                rest = rest - share * fall
                taken.append((step, fall, bent, share))
        move = rest / diagonal
        if not taken:
            bent = np.vdot(move, bend(move) + (penalty + _RIDGE * diagonal) * move)
            return move * (np.vdot(rest, move) / bent) if bent > 0 else move
        _, fall, bent, _ = taken[0]
        move *= bent / np.vdot(fall, fall / diagonal)
        for step, fall, bent, share in reversed(taken):
            move += (share - np.vdot(fall, move) / bent) * step
        return move
