"""What a pilot sample says about the items and their labels, how surely, and whether it fits."""

from __future__ import annotations

import math
import warnings
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import special

from crowdfast._components.consensus.parameters import ConsensusParameters
from crowdfast._components.discriminant.analysis import Analysis, Training
from crowdfast._components.discriminant.reports import CrowdVotes
from crowdfast._components.discriminant.soft_labels import SoftReports
from crowdfast._components.supervisors.panel import Panel
from crowdfast._components.supervisors.sources import Flip, Supervisor
from crowdfast._diagnostics.audits.gold_sample import random_gold
from crowdfast._engine.observations import Observations
from crowdfast._engine.store import LocalVotes
from crowdfast._estimators.labelling import quiet_consensus
from crowdfast._estimators.stochastic_lda import StochasticLDA
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import ConvergenceWarning, InputError
from crowdfast.efficiency.formulas import relative_efficiency
from crowdfast.efficiency.real_crowds import SharedErrors, chance_of_class_1
from crowdfast.efficiency.wide_pilots import Projection

_LEAST = 30  # labelled items
_AMPLE = 20  # items a feature, below which a fit overstates its own Δ past simple correction
_WIDE = 3  # and below which it cannot show whether the features are normal
_SURE = 4.0  # standard errors that a misfit must exceed, besides being large enough to matter
_DRIFT = 0.3  # in simulations, Δ is overstated by half or more from about here
_FAR = "the pilot is far from the two-Gaussian model: "


class Estimate(NamedTuple):
    """The parameters that a plan rests on. The last two are those of `vote_efficiency`."""

    prevalence: float
    delta: float
    supervisor: Supervisor
    shared_errors: float = 0.0
    normality: float = 1.0


class Pilot:
    """A sample, and the fit of `StochasticLDA` to it."""

    def __init__(self, X: Any, y: Any, tasks: Any, true_labels: Any) -> None:
        self._model = StochasticLDA(shrinkage=0.0)
        self._sample, self._domain = self._model.read_sample(X, y, true_labels, tasks)
        self.n_features, self._size = self._sample.x.shape[1], int(self._sample.n_labelled)
        if self._size < _LEAST:
            raise InputError(f"a pilot needs at least {_LEAST} labelled items, not {self._size:,}")
        whole, self._projection = self._sample, None
        if self._size < _AMPLE * self.n_features:
            with threads.limit():
                self._projection = Projection.of(whole)
            self._sample = self._projection.sample
        self._fit = self._model.analyse_sample(self._sample)
        self._raw = self._estimate(self._sample, self._fit)
        if self._raw.delta == 0:
            raise InputError("the pilot's features say nothing about its labels")
        self._wide = self._size < _WIDE * self.n_features
        if self._wide or not self._projection:
            self._misfits = _misfits(self._sample.x, self._fit)
        else:
            self._misfits = _misfits(whole.x, self._model.analyse_sample(whole))
        self._shared = self._find_shared_errors()
        delta = (
            self._projection.delta(*self._raw[:3]) if self._projection else self._unbiased_delta()
        )
        self.estimate = self._allowing(self._raw._replace(delta=delta), 0.5, 0.5)

    def _estimate(self, sample: Training, fit: Analysis) -> Estimate:
        """Describe a fit. A crowd's rates are those that it shows without gold."""
        reporting = fit.reporting
        if sample.gold is not None and not isinstance(sample.reports, SoftReports):
            reporting = self._model.analyse_sample(sample._replace(gold=None)).reporting
        supervisor = sample.reports.supervisor(reporting)
        if isinstance(supervisor, Flip):  # one hard label an item is one vote
            supervisor = Panel(1 - supervisor.rate, 1 - supervisor.rate, n_votes=1)
        return Estimate(fit.classes.prevalence, fit.classes.delta, supervisor)

    def _find_shared_errors(self) -> SharedErrors | None:
        (prevalence, _, crowd, *_), (_, reports, gold) = self._raw, self._sample
        if not isinstance(crowd, Panel):
            return None
        independence, n_votes = 0.0, np.diff(reports.offsets)
        known = np.flatnonzero(n_votes * (gold is not None and gold >= 0))
        if isinstance(reports, CrowdVotes):
            seen = Observations(LocalVotes(reports.votes), reports.votes.workers, self._domain)
            checks = cast(ConsensusParameters, quiet_consensus(seen).parameters).checks
            independence = checks.independence
            if gold is not None:  # honeypots and corrected errors say nothing of the other items
                known = random_gold(reports.votes, gold, self._domain).places
        shared = SharedErrors.expected(crowd, prevalence, independence)
        if gold is None:
            return shared
        ones = np.diff(np.append(0, reports.sides[reports.cells].cumsum())[reports.offsets])
        chance = chance_of_class_1(crowd, prevalence, ones[known], n_votes[known])
        return shared.given(np.where(gold[known], chance, 1 - chance))

    def _allowing(self, estimate: Estimate, shared: float, normality: float) -> Estimate:
        """Add what the sample leaves unknown, at these quantiles."""
        if self._shared is None:
            return estimate
        # Features that are not normal are likelier to help nearly as much than not at all.
        normality = math.sqrt(normality) if self._misfits or self._wide else 1.0
        return estimate._replace(shared_errors=self._shared.quantile(shared), normality=normality)

    def _unbiased_delta(self) -> float:
        """Take from Δ² what noise in each feature's coefficient adds to it, to first order."""
        prevalence, delta, supervisor, *_ = self._raw
        spread = prevalence * (1 - prevalence)
        # Without labels an item is worth little, so counting only the labelled is close.
        worth = max(relative_efficiency(supervisor, prevalence, delta, np.inf), 1e-9)
        known = 0 if self._sample.gold is None else np.count_nonzero(self._sample.gold >= 0)
        items = known + (self._size - known) * worth
        noise = self.n_features * (1 + spread * delta**2) / (spread * items)
        return math.sqrt(max(delta**2 - noise, delta**2 / 10))

    def resample(self, n_resamples: int, rng: np.random.Generator) -> list[Estimate]:
        """Refit to bootstrap resamples of the items, and draw what the sample leaves unknown."""
        estimates, n_rows = [], len(self._sample.x)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            for _ in range(n_resamples):
                sample = self._sample.take(rng.integers(n_rows, size=n_rows, dtype=np.int32))
                estimates.append(self._estimate(sample, self._model.analyse_sample(sample)))
        levels = [(rng.permutation(n_resamples) + 0.5) / n_resamples for _ in range(3)]
        (prevalence, raw, supervisor, *_), deltas = (
            self._raw,
            np.array([e.delta for e in estimates]),
        )
        if projection := self._projection:  # the folds' directions vary as much again as scores
            reached = np.maximum(raw + math.sqrt(2) * (deltas - np.median(deltas)), 0)
            pairs = zip(reached, levels[2], strict=True)
            deltas = np.array([projection.delta(prevalence, r, supervisor, at) for r, at in pairs])
        else:  # resampling inflates Δ once more, so only its spread is kept
            deltas = np.maximum(deltas, 1e-9)
            deltas *= self.estimate.delta / np.median(deltas)
        return [
            self._allowing(one._replace(delta=delta), shared, normality)
            for one, delta, shared, normality in zip(estimates, deltas, *levels[:2], strict=True)
        ]

    def doubts(self) -> list[str]:
        """Say in what ways the sample differs from the model, where that is clear and large."""
        doubts, (prevalence, delta, supervisor, *_) = [_FAR + m for m in self._misfits], self._raw
        if self._wide:
            doubts.append(
                f"with {self.n_features:,} features and {self._size:,} items, the least possible "
                "error is extrapolated from cross-validated fits"
            )
        if self._projection:
            noisy = delta**2 < _SURE**2 * self._projection.noise(prevalence, supervisor)
        else:  # with weak labels and many features, EM can split the items along a chance direction
            noisy = self.estimate.delta**2 < delta**2 / 2 or self._fit.drift > _DRIFT
        if noisy:
            doubts.append(
                "much of the pilot's separation is noise: use more items or fewer features"
            )
        return doubts


def _misfits(x: Any, fit: Analysis) -> list[str]:
    classes, delta = fit.classes, max(fit.classes.delta, 1e-9)
    odds = x @ classes.coef + classes.intercept - special.logit(classes.prevalence)
    along = odds / delta  # N(∓Δ/2, 1) by class
    found = [
        fit.anchored and "its features have clusters that are not the classes",
        _shape_along(along, classes.prevalence, delta),
        *_spread_across(x, along, fit.posterior[:, 1]),
    ]
    return [misfit for misfit in found if misfit]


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
