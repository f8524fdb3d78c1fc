"""Models of soft labels, which allow for rounding and for labels of exactly 0 or 1.

In both models the log-odds that a label z gives class 1 are a multiple of logit z. That is infinite
at the ends, and badly off where rounding has moved z by much of its distance from one. So a label
there is read as what it is, a range: it becomes a cell, with the range's probability in the table.
"""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy import special

from crowdfast._components.discriminant.gaussians import Evidence, Sums
from crowdfast._components.discriminant.reports import Reports
from crowdfast._components.supervisors.sources import Beta, LogisticNormal, Supervisor
from crowdfast._utils.arrays import Codes, Floats

_GRIDS = np.array([*range(1, 101), 128, 200, 255, 256, 500, 1000, 10_000, 100_000])
_NEAR = 50  # rounding steps from an end; further in, the density serves for the range
_PILE = 3  # labels
_LOOK = 500  # labels that must fit a grid before all are tried
_H = 1e-4  # the step of finite differences
_STENCIL = _H * np.stack(np.meshgrid([-1, 0, 1], [-1, 0, 1], indexing="ij"))


def rounding_step(z: Floats) -> float:
    """Return the coarsest of the usual steps (1/5, 0.01, 1/255, ...) that fits all z, or 0."""

    def fits(values: Floats, grid: Any) -> Any:
        steps = values * grid
        return (np.abs(steps - np.rint(steps)) <= 1e-7 * grid).all(axis=-1)  # allows for float32

    likely = _GRIDS[fits(z[:: 1 + len(z) // _LOOK], _GRIDS[:, None])]
    return next((1 / grid for grid in likely if fits(z, grid)), 0.0)


def unclipped(z: Floats) -> Floats:
    """Move a pile of equal labels at either extreme, as clipping leaves, out to 0 or 1."""
    for end, extreme in enumerate([np.fmin.reduce(z), np.fmax.reduce(z)]):
        if 0 < abs(extreme - end) < 0.5 and np.count_nonzero(pile := z == extreme) >= _PILE:
            z = np.where(pile, end, z)
    return z


class SoftReports(Reports):
    """Labels from 0 to 1, or NaN, whose density in class 1 mirrors that in class 0.

    The state is two numbers: the labels' spread, and a gap that changes sign with the classes.
    """

    #: The state's limits, which only degenerate labels reach.
    _limits: Floats
    logits: Floats

    def __init__(self, z: Floats) -> None:
        z, present = unclipped(z), ~np.isnan(z)
        given = z if present.all() else z[present]
        step = rounding_step(given)
        ranged = np.minimum(z, 1 - z) <= _NEAR * step
        self.offsets = np.zeros(len(z) + 1, np.int64)
        if ranged.any():
            np.cumsum(ranged, out=self.offsets[1:])
        self._read_ranges(z[ranged], given, step)
        self._z, self.labelled = z, present

        exact = present & ~ranged
        self._n_exact = float(np.count_nonzero(exact))
        z = z if self._n_exact == len(z) else np.where(exact, z, 0.5)
        log_z, log_rest = np.log(z), np.log(1 - z)
        self._log_products = log_z.sum() + log_rest.sum() + (len(z) - self._n_exact) * np.log(4)
        self.logits = logits = np.subtract(log_z, log_rest, out=log_z)
        self._logit_sum, self._logit_squares = logits.sum(), np.einsum("i,i", logits, logits)

    def weighted(self, weights: Floats | None) -> Reports:
        if weights is not None:
            exact = weights * (self.labelled & (self.offsets[1:] == self.offsets[:-1]))
            self._n_exact = float(exact.sum())
            self._log_products = exact @ (self.logits - 2 * np.logaddexp(0, self.logits))
            self._logit_sum, self._logit_squares = exact @ self.logits, exact @ self.logits**2
        return super().weighted(weights)

    def _read_ranges(self, z: Floats, every: Floats, step: float) -> None:
        """Make a cell of each distinct z, with its range as distances from the nearer end."""
        keys = 2 * np.rint(np.minimum(z, 1 - z) / (step or 1)).astype(np.intp) + (z > 0.5)
        found = np.bincount(keys) > 0
        self.cells = (np.cumsum(found, dtype=np.int32) - 1)[keys]
        steps, self.sides = np.divmod(np.flatnonzero(found), 2)
        self._ranges = np.array([np.maximum(steps - 0.5, 0), steps + 0.5]) * step
        # An end stands for everything short of the nearest other label.
        for cell in np.flatnonzero(steps == 0):
            distance = 1 - every if self.sides[cell] else every
            nearest = np.where(distance > step / 2, distance, 1).min()
            self._ranges[1, cell] = min(nearest - step / 2, 0.5)

    def one_sided(self) -> bool:
        return not np.fmin.reduce(self._z) < 0.5 < np.fmax.reduce(self._z)

    def face_value(self) -> Evidence:
        return super().face_value()._replace(tilt=1e6)  # class 1 where z > 0.5

    @abstractmethod
    def _density(self, spread: Any, gap: Any) -> tuple[Any, Any]:
        """Return the tilt, and the exact labels' total log density if all were in class 0."""

    @abstractmethod
    def _tails(self, spread: Any, gap: Any, z: Floats) -> tuple[Floats, Floats]:
        """Return the probabilities below and above z in class 0."""

    def _table(self, spread: Any, gap: Any) -> Floats:
        """Return cells × classes of log P(range | class), for parameters of any shape."""
        if not len(self.sides):
            return np.empty((*np.shape(gap), 0, 2))
        edges, where = np.unique(self._ranges, return_inverse=True)
        mirror = np.array([1, -1])
        below, above = self._tails(
            spread[..., None, None], gap[..., None, None] * mirror, edges[:, None]
        )
        start, end = where
        # Differences of the smaller tail keep their digits.
        chance = np.where(
            below[..., start, :] < 0.5,
            below[..., end, :] - below[..., start, :],
            above[..., start, :] - above[..., end, :],
        )
        chance = np.where(self.sides[:, None], chance[..., ::-1], chance)
        return np.log(np.maximum(chance, 1e-300))

    def evidence(self, state: Floats) -> Evidence:
        spread, gap = np.clip(state, -self._limits, self._limits)
        return Evidence(np.ascontiguousarray(self._table(spread, gap)), *self._density(spread, gap))

    def _expected(self, state: Floats, sums: Sums) -> Any:
        """Return the labels' expected log-likelihood, which the M-step raises."""
        tilt, constant = self._density(*state)
        return (
            constant + tilt * sums.logits + (self._table(*state) * sums.counts).sum(axis=(-2, -1))
        )

    def improve(self, state: Floats, sums: Sums) -> Floats:
        """Take Newton's step on derivatives from finite differences, halved until it rises."""
        state = np.clip(state, -self._limits, self._limits)
        q = self._expected(state[:, None, None] + _STENCIL, sums)
        gradient = np.array([q[2, 1] - q[0, 1], q[1, 2] - q[1, 0]]) / (2 * _H)
        cross = (q[2, 2] - q[2, 0] - q[0, 2] + q[0, 0]) / 4
        bends = q[2, 1] - 2 * q[1, 1] + q[0, 1], q[1, 2] - 2 * q[1, 1] + q[1, 0]
        curvatures, axes = np.linalg.eigh(np.array([[bends[0], cross], [cross, bends[1]]]) / _H**2)
        # Using each curvature's size climbs even where the function is flat or bends upwards.
        step = axes @ (gradient @ axes / (np.abs(curvatures) + 1e-9 * sums.totals.sum()))
        step /= max(1, np.abs(step).max() / 2)
        while np.abs(step).max() > 1e-10:
            ahead = np.clip(state + step, -self._limits, self._limits)
            if np.abs(step).max() < _H or self._expected(ahead, sums) >= q[1, 1]:
                return ahead
            step /= 2
        return state

    def start(self, sums: Sums) -> Floats:
        state = np.array([1.0, 0.5])
        for _ in range(50):
            earlier, state = state, self.improve(state, sums)
            if np.abs(state - earlier).max() < 0.03:
                break
        return state

    def backwards(self, state: Floats) -> bool:
        return bool(state[1] < 0)

    def mirrored(self, state: Floats) -> Floats:
        return state * [1, -1]

    def take(self, order: Codes) -> Reports:
        return type(self)(self._z[order])


class BetaLabels(SoftReports):
    """z is Beta(m, n) in class 0. The state is log(m + n) and log(n / m)."""

    _limits = np.array([13.0, 13.0])

    @staticmethod
    def _shapes(spread: Any, gap: Any) -> tuple[Any, Any]:
        return np.exp(spread) / (1 + np.exp(gap)), np.exp(spread) / (1 + np.exp(-gap))

    def _density(self, spread: Any, gap: Any) -> tuple[Any, Any]:
        m, n = self._shapes(spread, gap)
        shared = ((m + n) / 2 - 1) * self._log_products - self._n_exact * special.betaln(m, n)
        return n - m, shared - (n - m) * self._logit_sum / 2

    def _tails(self, spread: Any, gap: Any, z: Floats) -> tuple[Floats, Floats]:
        m, n = self._shapes(spread, gap)
        below = special.betainc(m, n, z)
        return below, special.betainc(n, m, 1 - z, where=below > 0.99, out=1 - below)

    def supervisor(self, state: Floats) -> Supervisor:
        return Beta(*self._shapes(*np.clip(state, -self._limits, self._limits)))


class LogisticNormalLabels(SoftReports):
    """logit z is N(−δ/2, σ²) in class 0. The state is log σ and δ / σ."""

    _limits = np.array([13.0, 1000.0])

    def _density(self, spread: Any, gap: Any) -> tuple[Any, Any]:
        sigma = np.exp(spread)
        squares = self._logit_squares / sigma**2 + gap * self._logit_sum / sigma
        each = gap**2 / 8 + spread + np.log(2 * np.pi) / 2
        return gap / sigma, -squares / 2 - self._n_exact * each - self._log_products

    def _tails(self, spread: Any, gap: Any, z: Floats) -> tuple[Floats, Floats]:
        standard = special.logit(z) / np.exp(spread) + gap / 2
        return special.ndtr(standard), special.ndtr(-standard)

    def supervisor(self, state: Floats) -> Supervisor:
        spread, gap = np.clip(state, -self._limits, self._limits)
        return LogisticNormal(gap * np.exp(spread), np.exp(spread))


def mean_log_likelihood(supervisor: Beta | LogisticNormal, z: Floats, log_proba: Floats) -> float:
    """Return how well a supervisor, and each row's class probabilities, predict soft labels."""
    labels: SoftReports
    if isinstance(supervisor, Beta):
        m, n = supervisor.m, supervisor.n
        labels, state = BetaLabels(z), np.log(np.array([m + n, n / m]))
    else:
        shift, sigma = supervisor.shift, supervisor.sigma
        labels, state = LogisticNormalLabels(z), np.array([np.log(sigma), shift / sigma])
    table, tilt, constant, _ = labels.evidence(state)
    scores = log_proba + np.outer(labels.logits, [0, tilt])
    scores[np.diff(labels.offsets) > 0] += table[labels.cells]
    return float((np.logaddexp(*scores.T).sum() + constant) / labels.labelled.sum())
