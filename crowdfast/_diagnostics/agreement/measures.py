"""The coefficients. Each is 1 − observed disagreement / the disagreement expected by chance.

`ratios(weights)` gives that ratio for each column of `weights`, which says how many tasks each row
of the tallies stands for: one column for the votes as they are, and many for a bootstrap.
`estimate()` adds its variance, from each task's first-order effect on both sums (Gwet, 2008).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdfast._diagnostics.agreement.distances import Distance, Squared
from crowdfast._diagnostics.agreement.ratio import Ratio, divide
from crowdfast._diagnostics.agreement.tallies import Tallies
from crowdfast._utils.arrays import Floats


@dataclass(frozen=True)
class Measure(ABC):
    """A coefficient, or one for each class, on some tallies."""

    tallies: Tallies

    @abstractmethod
    def ratios(self, weights: Floats) -> Floats:
        """Return 1 − the coefficient, or NaN, with a last axis for the columns of `weights`."""

    @abstractmethod
    def estimate(self) -> Ratio:
        """Return the same for the votes as they are, with what its interval needs."""

    def value(self) -> float:
        """Return the coefficient."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return 1 - float(self.ratios(self.as_given)[0])

    @property
    def as_given(self) -> Floats:
        """The weights of the votes as they are."""
        return self.tallies.n_tasks[:, None]


@dataclass(frozen=True)
class Pooled(Measure):
    """Chance pairs any two votes: Krippendorff's alpha, or `by_task`, Fleiss' kappa.

    Alpha weighs votes equally and pairs them without replacement. Kappa weighs tasks equally.
    """

    distance: Distance
    by_task: bool = False

    @cached_property
    def vote_weight(self) -> Floats:
        return 1 / self.tallies.n_votes if self.by_task else np.ones(len(self.tallies))

    @cached_property
    def observed(self) -> Floats:
        """Each row's disagreement."""
        return self.distance.within(self.tallies) * self.vote_weight / (self.tallies.n_votes - 1)

    def totals(self, weights: Floats) -> Floats:
        """Return each label's weight of votes."""
        return self.tallies.by_label @ (
            weights * self.vote_weight[:, None] if self.by_task else weights
        )

    def ratios(self, weights: Floats) -> Floats:
        totals = self.totals(weights)
        return self.ratio_of(self.observed @ weights, totals, self.distance.to_all(totals))

    def ratio_of(self, observed: Floats, totals: Floats, to_all: Floats) -> Floats:
        """Return the ratio, given what `distance.to_all` makes of the totals."""
        chance = np.einsum("kb,kb->b", totals, to_all) * (np.count_nonzero(totals, axis=0) > 1)
        return divide(observed * (totals.sum(axis=0) - (not self.by_task)), chance)

    def estimate(self) -> Ratio:
        return self.estimate_with(0.0)

    def estimate_with(self, indirect: Floats | float) -> Ratio:
        """Return the estimate, where each row has this further effect on the observed sum."""
        totals, n_tasks = self.totals(self.as_given), self.tallies.n_tasks
        to_all = self.distance.to_all(totals)
        mean = to_all[:, 0] / totals.sum()
        by_label = 2 * mean - mean @ totals[:, 0] / totals.sum()
        chance = self.vote_weight * (self.tallies.counts @ by_label)
        ratio = self.ratio_of(self.observed @ self.as_given, totals, to_all)
        return Ratio.of(ratio, self.observed, chance, n_tasks, indirect=indirect)


@dataclass(frozen=True)
class OrdinalAlpha(Measure):
    """Alpha on the labels' middle ranks among all the votes. The labels must be in rising order."""

    def ratios(self, weights: Floats) -> Floats:
        totals = self.tallies.by_label @ weights
        alpha = Pooled(self.tallies, Squared(_ranks(totals)))
        per_vote = weights / (self.tallies.n_votes[:, None] - 1)
        observed = np.einsum("rb,rb->b", alpha.distance.within(self.tallies), per_vote)
        return alpha.ratio_of(observed, totals, alpha.distance.to_all(totals))

    def estimate(self) -> Ratio:
        tallies, n_votes = self.tallies, self.tallies.n_votes
        totals = tallies.by_label @ tallies.n_tasks
        ranks, per_vote = _ranks(totals), tallies.n_tasks / (n_votes - 1)
        alpha = Pooled(tallies, Squared(ranks))
        # A vote also moves the ranks of the labels above it. `slope` is the effect of each rank.
        slope = ranks * (tallies.by_label @ (per_vote * n_votes) - (1 - alpha.value()) * totals)
        slope -= tallies.by_label @ (per_vote * (tallies.counts @ ranks))
        return alpha.estimate_with(-4 * (tallies.counts @ (slope.cumsum() - slope / 2)))


@dataclass(frozen=True)
class Percent(Measure):
    """The share of the pairs of votes on a task that agree, averaged over tasks."""

    @cached_property
    def observed(self) -> Floats:
        return self.tallies.differing / (self.tallies.n_votes * (self.tallies.n_votes - 1))

    def ratios(self, weights: Floats) -> Floats:
        return divide(self.observed @ weights, weights.sum(axis=0))

    def estimate(self) -> Ratio:
        ratio, ones = self.ratios(self.as_given), np.ones(len(self.tallies))
        return Ratio.of(ratio, self.observed, ones, self.tallies.n_tasks, most=1.0)


@dataclass(frozen=True)
class Gwet(Measure):
    """Gwet's AC1, or AC2 with a distance that is not nominal. The largest distance must be 1."""

    kappa: Pooled

    @cached_property
    def factor(self) -> float:
        """Chance agreement is this times the chance that two votes of the pool differ."""
        n_labels = self.tallies.counts.shape[1]
        distances = self.kappa.distance.to_all(np.ones((n_labels, 1))).sum()
        return (n_labels**2 - distances) / (n_labels * (n_labels - 1)) if n_labels > 1 else np.nan

    def ratios(self, weights: Floats) -> Floats:
        n_tasks = weights.sum(axis=0)
        unlike = 1 - ((self.kappa.totals(weights) / n_tasks) ** 2).sum(axis=0)
        return divide(self.kappa.observed @ weights, n_tasks * (1 - self.factor * unlike))

    def estimate(self) -> Ratio:
        tallies, ratio = self.tallies, self.ratios(self.as_given)
        shares = self.kappa.totals(self.as_given)[:, 0] / tallies.n_tasks.sum()
        alike = 2 * (tallies.counts @ shares) / tallies.n_votes - shares @ shares
        most = max(2.0, 1 / (1 - self.factor * (1 - shares @ shares)))
        chance = 1 - self.factor * (1 - alike)
        return Ratio.of(ratio, self.kappa.observed, chance, tallies.n_tasks, most=most)


@dataclass(frozen=True)
class Cohen(Measure):
    """Cohen's kappa: chance pairs a vote of one worker with a vote of the other.

    Each task has a vote of each. `tallies` has the first worker's labels, then the second's.
    """

    distance: Distance

    @cached_property
    def observed(self) -> Floats:
        tallies, n_labels = self.tallies, self.tallies.counts.shape[1] // 2
        both = tallies.counts[:, :n_labels] + tallies.counts[:, n_labels:]
        differing = 2.0 * (np.diff(both.indptr) - 1)
        merged = Tallies(both, tallies.keys, tallies.n_tasks, tallies.n_votes, differing)
        return self.distance.within(merged) / 2

    def ratios(self, weights: Floats) -> Floats:
        first, second = np.split(self.tallies.by_label @ weights, 2)
        chance = np.einsum("kb,kb->b", first, self.distance.to_all(second))
        chance *= np.count_nonzero(first + second, axis=0) > 1
        return divide(self.observed @ weights * weights.sum(axis=0), chance)

    def estimate(self) -> Ratio:
        n_tasks = self.tallies.n_tasks
        shares = (self.tallies.by_label @ n_tasks).reshape(2, -1) / n_tasks.sum()
        to_first, to_second = self.distance.to_all(shares.T.copy()).T
        chance = self.tallies.counts @ np.append(to_second, to_first) - shares[0] @ to_second
        return Ratio.of(self.ratios(self.as_given), self.observed, chance, n_tasks)


def _ranks(totals: Floats) -> Floats:
    """Return each label's middle rank, less the mean rank."""
    return totals.cumsum(axis=0) - totals / 2 - totals.sum(axis=0) / 2
