"""The range for the labels' accuracy where nothing has measured it, learned from public sets."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdfast._diagnostics.audits.intervals import Interval, standard_errors
from crowdfast._diagnostics.default_model import calibrated, default_fit
from crowdfast._diagnostics.labels.evidence import Evidence
from crowdfast._utils.arrays import Flags

_FEW, _TYPICAL, _MANY = 5, 20, 100  # workers: the public sets say little of fewer, or of more


class Spread(NamedTuple):
    """Where a set's real accuracy lies about its mean confidence, in log odds."""

    #: The middle for a typical number of workers, and its rise with their logarithm. A small panel
    #: shares more of its errors than its votes show.
    offset: float
    crowd: float
    #: The scales of the two halves of a logistic distribution.
    below: float
    above: float


#: Fitted to the public sets by `python -m bench.audits`.
SPREAD = Spread(offset=-0.04, crowd=0.19, below=0.37, above=0.37)


@dataclass(frozen=True)
class Guess:
    """What the votes alone say of some labels."""

    #: Their mean probability under the default model.
    confidence: float
    n_tasks: int
    n_workers: int
    #: 0 if the votes show that workers err independently, up to 1 if they do not.
    dependence: float

    @classmethod
    def of(cls, found: Evidence, among: Flags) -> Guess:
        right, votes = found.chance_right[among], found.tasks.votes
        default = calibrated(default_fit(found.result))
        dependence = 1 - default.checks.independence if default else 1.0
        n_workers = _TYPICAL if votes.anonymous else len(votes.workers)
        return cls(float(right.mean()), len(right), n_workers, dependence)

    @property
    def crowding(self) -> float:
        """What `Spread.crowd` multiplies."""
        return math.log(np.clip(self.n_workers, _FEW, _MANY) / _TYPICAL)

    def range(self, level: float, spread: Spread = SPREAD) -> Interval:
        """Return where the accuracy of such labels lies on `level` of all sets."""
        z, tail = standard_errors(level), math.log((1 + level) / (1 - level))
        odds = self.confidence / max(1 - self.confidence, 1e-9)
        odds *= math.exp(self.dependence * (spread.offset + spread.crowd * self.crowding))
        scales = 0, -spread.below, spread.above
        middle, low, high = (1 - 1 / (1 + odds * math.exp(tail * each)) for each in scales)
        luck = z * math.sqrt((middle * (1 - middle) + z * z / 4 / self.n_tasks) / self.n_tasks)
        low, high = (
            middle - math.hypot(middle - low, luck),
            middle + math.hypot(high - middle, luck),
        )
        return Interval(middle, max(low, 0.0), min(high, 1.0))
