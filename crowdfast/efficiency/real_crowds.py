"""What votes are worth when the crowd shares errors, and the features are not normal.

Some items mislead a whole crowd. Its votes on them agree, so only gold can show them. And much of
a noisy label's worth in theory comes from correcting it by the shape of the features, which real
features allow only in part.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from crowdfast._components.supervisors.panel import Panel
from crowdfast._components.supervisors.sources import Flip
from crowdfast._utils.arrays import Floats, Integers
from crowdfast.efficiency.formulas import relative_efficiency

#: The share of misleading items over the share of votes that are visibly wrong: its quantiles from
#: 5% to 95% in 23 public sets, by bench/shared_error_prior.py.
HIDDEN = np.array([0.05, 0.08, 0.18, 0.32, 0.36, 0.65, 0.72, 0.77, 1.12, 1.46])
_NONE = 0.25  # the least chance that a crowd shares no errors at all
_UNLIKE = 0.02  # the chance of a crowd like none of those, so that gold can show any share
_MOST = 0.45
_POINTS = np.arange(0.5, 200) / 200


@dataclass(frozen=True)
class SharedErrors:
    """Shares of misleading items, in rising order, and how likely each is."""

    shares: Floats
    chances: Floats

    @classmethod
    def expected(cls, crowd: Panel, prevalence: float, independence: float) -> SharedErrors:
        """Return what real crowds suggest. `independence` is how far the votes have shown that."""
        visible = 1 - prevalence * crowd.sensitivity - (1 - prevalence) * crowd.specificity
        usual = visible * np.interp(_POINTS, np.linspace(0.05, 0.95, len(HIDDEN)), HIDDEN)
        shares = np.concatenate([[0], np.minimum(usual, _MOST), _MOST * _POINTS])
        none, each = max(_NONE, independence), np.array([1 - _UNLIKE, _UNLIKE]) / len(_POINTS)
        chances = np.append(none, np.repeat((1 - none) * each, len(_POINTS))) + 1e-9
        order = np.argsort(shares)
        return cls(shares[order], chances[order] / chances.sum())

    def given(self, chance_of_gold: Floats) -> SharedErrors:
        """Update on random gold, given the chance of each true class if no item misled."""
        shares = self.shares[:, None]
        logs = np.log((1 - shares) * chance_of_gold + shares * (1 - chance_of_gold) + 1e-300)
        return SharedErrors(self.shares, special.softmax(np.log(self.chances) + logs.sum(axis=1)))

    def quantile(self, level: float) -> float:
        return float(self.shares[np.searchsorted(self.chances.cumsum()[:-1], level)])


def chance_of_class_1(crowd: Panel, prevalence: float, ones: Integers, n_votes: Integers) -> Floats:
    """Return the posterior of independent votes, of which `ones` are for class 1."""
    in_0, in_1 = _log_chances(crowd, ones, n_votes)
    return special.expit(special.logit(prevalence) + in_1 - in_0)


def vote_efficiency(
    votes: Panel, population: tuple[float, float, int], shared: float, normality: float
) -> float:
    """Return the efficiency of interchangeable votes, if a `shared` share of items misleads them.

    `normality` runs from 0, for labels that must be taken at face value, to 1 for the theory.
    """
    ideal, (prevalence, delta, _) = relative_efficiency(votes, *population), population
    if votes.n_votes is None or (shared, normality) == (0, 1):
        return float(ideal)
    n = int(votes.n_votes)
    ones = np.arange(n + 1)
    ways = special.gammaln(n + 1) - special.gammaln(ones + 1) - special.gammaln(n - ones + 1)
    alone = np.exp(ways + np.array(_log_chances(votes, ones, n)))  # classes × votes for class 1
    misled = (1 - shared) * alone + shared * alone[::-1]
    before, after = (relative_efficiency(_as_flip(each), *population) for each in (alone, misled))
    ideal *= after / max(before, 1e-300)

    # At face value, a label that has a squared correlation r with the class leaves more of its
    # variance unexplained by the features, and has less to explain.
    spread = prevalence * (1 - prevalence)
    seen = np.array([1 - prevalence, prevalence]) @ misled + 1e-300
    r = float(spread * (np.square(misled[1] - misled[0]) / seen).sum())
    plain = min(ideal, r / (1 + (1 - r) * spread * delta**2))
    return float(plain + normality * (ideal - plain))


def _log_chances(crowd: Panel, ones: Integers, n_votes: Integers | int) -> tuple[Floats, Floats]:
    in_0, in_1 = np.clip([1 - crowd.specificity, crowd.sensitivity], 1e-9, 1 - 1e-9)
    return (
        ones * np.log(in_0) + (n_votes - ones) * np.log1p(-in_0),
        ones * np.log(in_1) + (n_votes - ones) * np.log1p(-in_1),
    )


def _as_flip(channel: Floats) -> Flip:
    """Return the one noisy label whose classes overlap as much, by Bhattacharyya's coefficient."""
    overlap = min(1.0, float(np.sqrt(channel[0] * channel[1]).sum()))
    return Flip((1 - np.sqrt(1 - overlap**2)) / 2)
