"""What a pilot sample says about the items and their labels, how surely, and whether it fits."""

from __future__ import annotations

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from crowdfast._components.discriminant.analysis import Analysis
from crowdfast._components.discriminant.reports import Reports
from crowdfast._components.supervisors.sources import Supervisor
from crowdfast._estimators.stochastic_lda import StochasticLDA
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import ConvergenceWarning, InputError
from crowdfast.efficiency.formulas import relative_efficiency

_SURE = 4.0  # standard errors that a misfit must exceed, besides being large enough to matter
_DRIFT = 0.3  # in simulations, Δ is overstated by half or more from about here
_FAR = "the pilot is far from the two-Gaussian model: "


class Estimate(NamedTuple):
    """The parameters that a plan rests on."""

    prevalence: float
    delta: float
    supervisor: Supervisor


class Pilot:
    """A sample, and the fit of `StochasticLDA` to it."""

    def __init__(self, X: Any, y: Any, tasks: Any, true_labels: Any) -> None:
        self._model = StochasticLDA(shrinkage=0.0)
        self._sample, _ = self._model.read_sample(X, y, true_labels, tasks)
        self.n_features, self._size = self._sample.x.shape[1], self._sample.n_labelled
        if self._size < (least := max(30, 2 * self.n_features)):
            raise InputError(
                f"a pilot with {self.n_features:,} features needs at least {least:,} labelled "
                f"items, not {self._size:,}"
            )
        self._fit = self._model.analyse_sample(self._sample)
        self._raw = _estimate(self._fit, self._sample.reports)
        if self._raw.delta == 0:
            raise InputError("the pilot's features say nothing about its labels")
        self.estimate = self._raw._replace(delta=self._unbiased_delta())

    def _unbiased_delta(self) -> float:
        """Take from Δ² what noise in each feature's coefficient adds to it, to first order."""
        prevalence, delta, supervisor = self._raw
        spread = prevalence * (1 - prevalence)
        # Without labels an item is worth little, so counting only the labelled is close.
        worth = max(relative_efficiency(supervisor, prevalence, delta, np.inf), 1e-9)
        known = 0 if self._sample.gold is None else np.count_nonzero(self._sample.gold >= 0)
        items = known + (self._size - known) * worth
        noise = self.n_features * (1 + spread * delta**2) / (spread * items)
        return math.sqrt(max(delta**2 - noise, delta**2 / 10))

    def resample(self, n_resamples: int, rng: np.random.Generator) -> list[Estimate]:
        """Refit to bootstrap resamples of the items."""
        estimates, n_rows = [], len(self._sample.x)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            for _ in range(n_resamples):
                sample = self._sample.take(rng.integers(n_rows, size=n_rows, dtype=np.int32))
                estimates.append(_estimate(self._model.analyse_sample(sample), sample.reports))
        # Resampling inflates Δ once more, so only its spread is kept.
        deltas = np.maximum([one.delta for one in estimates], 1e-9)
        deltas *= self.estimate.delta / np.median(deltas)
        return [one._replace(delta=delta) for one, delta in zip(estimates, deltas, strict=True)]

    def doubts(self) -> list[str]:
        """Say in what ways the sample differs from the model, where that is clear and large."""
        prevalence, delta, _ = self._raw
        classes, posterior = self._fit.classes, self._fit.posterior[:, 1]
        odds = self._sample.x @ classes.coef + classes.intercept - special.logit(prevalence)
        along = odds / delta  # N(∓Δ/2, 1) by class
        found = [
            self._fit.anchored and "its features have clusters that are not the classes",
            _shape_along(along, prevalence, delta),
            *_spread_across(self._sample.x, along, posterior),
        ]
        doubts = [_FAR + doubt for doubt in found if doubt]
        # With weak labels and many features, EM can split the items along a chance direction.
        if self.estimate.delta**2 < delta**2 / 2 or self._fit.drift > _DRIFT:
            doubts.append(
                "much of the pilot's separation is noise: use more items or fewer features"
            )
        return doubts


def _estimate(fit: Analysis, reports: Reports) -> Estimate:
    return Estimate(fit.classes.prevalence, fit.classes.delta, reports.supervisor(fit.reporting))


def _shape_along(along: Floats, prevalence: float, delta: float) -> str | None:
    """Compare the discriminant's distribution with the fitted mixture, by Kolmogorov's distance."""
    ordered = np.sort(along)
    expected = (1 - prevalence) * special.ndtr(ordered + delta / 2)
    expected += prevalence * special.ndtr(ordered - delta / 2)
    distance = np.abs(expected - (np.arange(len(along)) + 0.5) / len(along)).max()
    if distance < max(0.03, 1.4 / math.sqrt(len(along))):
        return None
    return f"its discriminant's distribution is up to {distance:.0%} from a mixture of two normals"


def _spread_across(x: Any, along: Floats, posterior: Floats) -> list[str]:
    """Across the discriminant, squared distances should be χ², and the same in both classes."""
    centred, along = x - x.mean(axis=0, dtype=np.float64), along - along.mean()
    centred /= np.where(np.ptp(x, axis=0) > 0, centred.std(axis=0), np.inf)
    centred -= np.outer(along, along @ centred / (along @ along))
    variances, axes = np.linalg.eigh(centred.T @ centred / len(x))
    kept = variances > 1e-6
    if not (rank := np.count_nonzero(kept)):
        return []
    squares = np.square(centred @ (axes[:, kept] / np.sqrt(variances[kept]))).sum(axis=1)

    doubts = []
    tails = squares.var() / (2 * rank)
    if tails > max(2, 1 + _SURE * math.sqrt(8 * (rank + 2) / rank / len(x))):
        doubts.append(f"its features have heavy tails ({tails:.1f} times the normal variation)")
    weights = np.array([1 - posterior, posterior]) + 1e-12
    low, high = np.sort(weights @ squares / weights.sum(axis=1))
    error = math.sqrt(squares.var() * (1 / weights.sum(axis=1)).sum())
    if high > 1.25 * low and high - low > _SURE * error:
        doubts.append(f"one class has {high / low:.1f} times the other's variance")
    return doubts
