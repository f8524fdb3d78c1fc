"""Means and differences with intervals, from a random audit and a prediction for every task.

The estimator is the regression estimator of survey sampling (Cochran, 1977): the audit's mean,
corrected by how far its predictions stray from those of all tasks. Bad predictions cost width, and
never validity. Everything here is on plain arrays, so it serves any kind of answer.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from crowdfast._utils.arrays import Flags, Floats, Integers
from crowdfast._utils.validation import check_number

SHARE = (0.0, 1.0)
UNBOUNDED = (-np.inf, np.inf)

# Each group gets four pseudo-tasks: a low or high prediction with a low or high outcome. They
# stand for the errors that a small audit happened to miss (Agresti and Min, 2005).
_PSEUDO_WEIGHT = 0.5
_LOW_HIGH = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
_RIDGE = 0.02  # as a share of each predictor's variance, since they are nearly collinear
_TRUST = 0.5  # tasks at an extreme that it takes to move a slope halfway from its prior
_MOST_SKEW = 2.0  # that of an exponential; the quantile formula fails beyond it


class Interval(NamedTuple):
    """An estimate, and the ends of its interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimates:
    """Some estimates, with the first three cumulants of each truth. NaN where none is audited."""

    value: Floats
    centre: Floats
    variance: Floats
    third: Floats
    #: The part of the variance that does not fall with the audit's size.
    floor: Floats
    n_audited: Floats
    bounds: tuple[float, float]

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """Return the ends, as quantiles of a gamma distribution (Wilson and Hilferty, 1931)."""
        z, error = standard_errors(level), np.sqrt(self.variance)
        skew = np.clip(self.third / np.maximum(error**3, 1e-300), -_MOST_SKEW, _MOST_SKEW)
        ends = np.array([[-z], [z]]) / 6 - skew / 36
        low, high = self.centre + error * 2 * ends * (3 + 3 * skew * ends + (skew * ends) ** 2)
        # A share is open to errors of a kind that the audit could have missed (the rule of three).
        missed = (self.bounds == SHARE) * -np.log1p(-level) / (self.n_audited + 4 * _PSEUDO_WEIGHT)
        low = np.minimum(low, self.value * (1 - missed))
        high = np.maximum(high, self.value + (1 - self.value) * missed)
        return np.clip(low, *self.bounds), np.clip(high, *self.bounds)

    def growth(self, width: float, level: float) -> Floats:
        """Return about how many times larger the audit must be for this width; inf if none is."""
        low, high = self.interval(level)
        wanted = self.variance * (check_number("width", width, 1e-9) / (high - low)) ** 2
        room = wanted - self.floor
        return np.where(room <= 0, np.inf, (self.variance - self.floor) / np.maximum(room, 1e-300))


@dataclass(frozen=True, eq=False)
class Audited:
    """One quantity, such as a rating or whether a task is of some class, with a row a task."""

    #: The true value, or NaN.
    outcome: Floats
    #: A random sample of all the rows, whose outcomes are known. Other known rows say nothing of
    #: the rest.
    sampled: Flags
    #: Rows × predictors of the outcome, on its scale. None may have seen its own row's outcome.
    #: The first is reported for a group without audited tasks.
    predictors: Floats
    #: What a mean can be. With SHARE, an outcome may be 0 or 1 though none was seen to be.
    bounds: tuple[float, float] = SHARE
    #: Each row's group, from 0 up. By default there is one.
    groups: Integers | None = None
    #: The tasks that each row stands for. A row of unknown tasks may hold their mean predictors.
    weights: Floats | None = None

    def means(self) -> Estimates:
        """Estimate each group's mean, over these tasks and others like them."""
        fit = self._fit
        n, n_tasks = fit.n + 4 * _PSEUDO_WEIGHT, self._n_tasks + 4 * _PSEUDO_WEIGHT
        floor = (fit.outcome.variance - fit.residual.variance) / n_tasks
        third = fit.residual.third / n**2 + (fit.outcome.third - fit.residual.third) / n_tasks**2
        variance = fit.residual.variance / n + floor
        return self._estimates(*self._means, variance, 2 * third, floor)

    def unknown_means(self) -> Estimates:
        """Estimate each group's mean over its tasks whose outcome is not known; it needs some."""
        fit, (value, centre), n_tasks = self._fit, self._means, self._n_tasks
        n, n_unknown = fit.n + 4 * _PSEUDO_WEIGHT, np.maximum(self._sum(np.isnan(self.outcome)), 1)
        rest = (n_tasks * value - self._sum(np.nan_to_num(self.outcome))) / n_unknown
        undrawn = np.maximum(n_tasks - fit.n, 1)
        scale = undrawn / n_unknown
        floor = scale**2 * fit.residual.variance / undrawn
        variance = scale**2 * fit.residual.variance / n + floor
        third = scale**3 * fit.residual.third * (2 / n + 1 / undrawn) * (1 / n + 1 / undrawn)
        return self._estimates(rest, rest + centre - value, variance, third, floor)

    def difference(self, pairs: Integers | None = None) -> Estimates:
        """Estimate the mean of group 0 less that of group 1.

        Rows with the same number in `pairs`, such as answers to one prompt, may vary together.
        """
        means = self.means()
        variance, floor = means.variance.sum(), means.floor.sum()
        if pairs is not None:
            own = self._influences(means.value)
            together = np.bincount(pairs, own)
            # The pseudo-tasks' part stays, however alike the pairs are.
            least = (
                np.sum(_PSEUDO_WEIGHT / (self._fit.n + 4 * _PSEUDO_WEIGHT) ** 2)
                * np.ptp(self._corners) ** 2
            )
            change = max(together @ together - own @ own, min(least - variance, 0))
            variance, floor = variance + change, floor + min(change, 0) * floor / variance
        sign, span = np.array([[1, -1]]), self.bounds[1] - self.bounds[0]
        moments = sign @ means.centre, np.array([variance]), sign @ means.third, np.array([floor])
        return Estimates(sign @ means.value, *moments, sign**2 @ means.n_audited, (-span, span))

    def _influences(self, means: Floats) -> Floats:
        """Return each row's part in the error of `difference`."""
        fit, group, at = self._fit, self._group, np.flatnonzero(self.sampled)
        guess = self.predictors @ fit.slopes + (fit.y - fit.x @ fit.slopes)[group]
        own = (guess - means[group]) / self._n_tasks[group]
        own[at] += (self.outcome[at] - guess[at]) / (fit.n + 4 * _PSEUDO_WEIGHT)[group[at]]
        return np.where(group, -own, own)

    def _estimates(self, value: Floats, *cumulants: Floats) -> Estimates:
        if not (audited := self._fit.n > 0).all():
            guess = np.where(np.isnan(self.outcome), self.predictors[:, 0], self.outcome)
            value = np.where(audited, value, self._sum(guess) / self._n_tasks)
        centre, variance, third, floor = (np.where(audited, each, np.nan) for each in cumulants)
        value = np.clip(value, *self.bounds)
        return Estimates(value, centre, variance, third, floor, self._fit.n, self.bounds)

    @cached_property
    def _means(self) -> tuple[Floats, Floats]:
        sums = np.column_stack([self._sum(column) for column in self.predictors.T])
        return self._fit.at(sums / self._n_tasks[:, None])

    @cached_property
    def _group(self) -> Integers:
        return np.zeros(len(self.outcome), np.int64) if self.groups is None else self.groups

    @cached_property
    def _n_groups(self) -> int:
        return int(self._group.max(initial=0)) + 1

    @cached_property
    def _n_tasks(self) -> Floats:
        return np.maximum(self._sum(np.ones(len(self.outcome))), 1)

    def _sum(self, values: Any) -> Floats:
        """Add up the tasks' values by group."""
        values = values if self.weights is None else values * self.weights
        return np.asarray(np.bincount(self._group, values, self._n_groups), np.float64)

    @cached_property
    def _corners(self) -> Floats:
        """The pseudo-tasks' low and high values."""
        seen = self.outcome[self.sampled]
        if self.bounds == SHARE or len(seen) < 2:
            return np.array(SHARE if self.bounds == SHARE else [np.nan, np.nan])
        spread = max(seen.std(ddof=1), self.predictors[:, 0].std())
        return seen.mean() + np.array([-1.5, 1.5]) * spread

    @cached_property
    def _fit(self) -> _Regression:
        at = np.flatnonzero(self.sampled)
        x, y, group = self.predictors[at], self.outcome[at], self._group[at]
        return _Regression(x, y, group, self._n_groups, self._corners)


class _Moments(NamedTuple):
    variance: Floats
    third: Floats


class _Regression:
    """Outcomes on predictors, among audited tasks: an intercept a group, and slopes for all."""

    def __init__(self, x: Floats, y: Floats, group: Integers, n_groups: int, corners: Floats):
        def sums(values: Floats) -> Floats:
            return np.bincount(group, values, n_groups).astype(np.float64)

        self.n = sums(np.ones(len(y)))
        x_sum = np.column_stack([sums(column) for column in x.T])
        self.x, self.y = (
            x_sum / np.maximum(self.n, 1)[:, None],
            sums(y) / np.maximum(self.n, 1),
        )
        pseudo_x, pseudo_y = corners[_LOW_HIGH]
        pseudo_x = np.outer(pseudo_x, np.ones(x.shape[1]))

        # Until the audit shows otherwise, the first predictor is taken at its word.
        dx, trusted = x - self.x[group], np.eye(x.shape[1])[0]
        gram = dx.T @ dx
        ridge = _RIDGE * gram.diagonal() + _TRUST * np.nan_to_num(np.ptp(corners)) ** 2
        inverse = np.linalg.pinv(gram + np.diag(ridge), hermitian=True)
        self.slopes = trusted + inverse @ (dx.T @ (y - self.y[group] - dx @ trusted))
        leverage = np.minimum(np.einsum("ij,jk,ik->i", dx, inverse, dx), 0.5)

        def moments(real: Floats, pseudo: Floats, scale: Any) -> tuple[Floats, _Moments]:
            n = self.n + 4 * _PSEUDO_WEIGHT
            mean = (sums(real) + _PSEUDO_WEIGHT * pseudo.sum()) / n
            own, others = (real - mean[group]) * scale, pseudo - mean[:, None]
            found = ((sums(own**k) + _PSEUDO_WEIGHT * (others**k).sum(axis=1)) / n for k in (2, 3))
            return mean, _Moments(*found)

        # A task that pulled the slopes toward itself hides a part of its residual.
        residuals = y - x @ self.slopes, pseudo_y - pseudo_x @ self.slopes
        self._intercept, self.residual = moments(*residuals, 1 / (1 - leverage))
        self.outcome = moments(y, pseudo_y, 1.0)[1]

    def at(self, x: Floats) -> tuple[Floats, Floats]:
        """Return each group's mean outcome at its own `x`, without the pseudo-tasks and with."""
        return self.y + (x - self.x) @ self.slopes, self._intercept + x @ self.slopes


def standard_errors(level: float) -> float:
    """Return how many standard errors each way hold this share of a normal distribution."""
    return NormalDist().inv_cdf((1 + check_number("level", level, 0.01, 0.9999)) / 2)


def wilson(share: Any, n: Any, z: float) -> tuple[Floats, Floats]:
    """Return Wilson's interval for a share of `n` trials, `z` standard errors wide each way."""
    centre, half = share * n + z * z / 2, z * np.sqrt(n * share * (1 - share) + z * z / 4)
    low, high = (centre - half) / (n + z * z), (centre + half) / (n + z * z)
    return np.clip(low, 0, share), np.clip(high, share, 1)  # against rounding
