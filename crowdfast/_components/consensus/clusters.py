"""Groups of workers who disagree with one another less than expected."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from crowdfast._components.leaders.pairs import Pairs, shortfall
from crowdfast._engine.model import FLOOR
from crowdfast._utils.arrays import Flags, Floats, Integers

_CLOSE = 0.25  # a source's disagreements, as a share of those expected, when pairs are scored
_EVIDENCE = 3.0  # the log-likelihood ratio that joins two groups
_MOST_WORKERS = 400  # those with the closest partners are clustered


@dataclass(frozen=True, eq=False)
class Group:
    """Some workers, and the pairs among them."""

    workers: Integers
    pairs: Integers
    shared: float
    differing: float

    @classmethod
    def of(cls, workers: Integers, pairs: Pairs) -> Group:
        inside = flags(workers, len(pairs.totals))
        own = np.flatnonzero(inside[pairs.first] & inside[pairs.second])
        return cls(workers, own, pairs.shared[own].sum(), pairs.differing[own].sum())

    def __len__(self) -> int:
        return len(self.workers)

    @property
    def rate(self) -> float:
        """How often two of them disagree."""
        return (self.differing + 0.5) / (self.shared + 0.5)

    def least_error(self, pairs: Pairs) -> float:
        """Return how often the most faithful member departs from what the group has in common."""
        if len(self) == 2:
            return self.rate / 2
        ends = np.append(pairs.first[self.pairs], pairs.second[self.pairs])
        shared, differing, by_chance = (
            np.bincount(ends, np.tile(each[self.pairs], 2))[self.workers]
            for each in (pairs.shared, pairs.differing, pairs.by_chance)
        )
        # Two members' kappa is the product of their own, so the logs add up.
        logs = np.log(np.maximum(1 - differing / (by_chance + FLOOR), 0.01))
        own = ((len(self) - 1) * logs - logs.sum() / 2) / (len(self) - 2)
        errors = (1 - np.exp(np.minimum(own, 0))) * by_chance / shared
        return float(np.min(errors + np.sqrt(self.rate * (len(self) - 1) / shared)))

    def falls_short(self, pairs: Pairs, share: float, votes: Floats) -> bool:
        """Return whether they clearly disagree less than this share of what `pairs` expects."""
        sums = self.shared, self.differing, share * pairs.expected[self.pairs].sum()
        evidence = shortfall(*np.array(sums)[:, None])[0]
        # Pairs on one task repeat one another, and the members were picked from all workers.
        overlap = max(1, 2 * self.shared / votes[self.workers].sum())
        return bool(evidence > _EVIDENCE * overlap + len(self) * math.log(len(votes)))


def cluster(pairs: Pairs, expected: Floats, among: Flags) -> list[Group]:
    """Join workers, best first, while the pairs between two groups are closer than expected."""
    kept = np.flatnonzero(among[pairs.first] & among[pairs.second])
    first, second = pairs.first[kept], pairs.second[kept]
    shared, differing = pairs.shared[kept], pairs.differing[kept]
    rate = np.clip(expected[kept] / shared, 1e-6, 0.999)
    scores = (shared - differing) * np.log((1 - _CLOSE * rate) / (1 - rate))
    scores += differing * math.log(_CLOSE)
    close = np.flatnonzero(scores > _EVIDENCE)
    if not len(close):
        return []
    close = close[np.argsort(-scores[close].round(6), kind="stable")]
    ranked = np.column_stack([first[close], second[close]]).ravel()
    workers = ranked[np.sort(np.unique(ranked, return_index=True)[1])][:_MOST_WORKERS]

    place = np.full(len(among), len(workers))  # the others share a last row, which is dropped
    place[workers] = np.arange(len(workers))
    links = np.zeros((len(workers) + 1,) * 2)
    links[place[first], place[second]] = scores.round(6)
    links = (links + links.T)[:-1, :-1].copy()
    group = np.arange(len(workers))
    while links.flat[best := int(links.argmax())] > _EVIDENCE:
        one, other = divmod(best, len(links))
        links[:, one] = links[one] = links[one] + links[other]
        links[:, other] = links[other] = links[one, one] = 0
        group[group == other] = one
    joined = np.flatnonzero(np.bincount(group) > 1)
    return [Group.of(np.sort(workers[group == each]), pairs) for each in joined]


def flags(workers: Integers, n_workers: int) -> Flags:
    """Return which of all workers these are."""
    marked = np.zeros(n_workers, bool)
    marked[workers] = True
    return marked
