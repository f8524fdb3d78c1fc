"""The range for the labels' accuracy where nothing has measured it, learned from public sets."""

from __future__ import annotations

import math
from typing import NamedTuple

from crowdfast._diagnostics.audits.intervals import Interval, standard_errors


class Spread(NamedTuple):
    """Where a set's real accuracy lies about its mean confidence, in log odds."""

    #: The scales of the two halves of a logistic distribution.
    below: float
    above: float


#: Fitted to the public sets by `python -m bench.audits`.
SPREAD = Spread(below=0.42, above=0.35)


def accuracy_range(
    confidence: float, n_tasks: int, level: float, spread: Spread = SPREAD
) -> Interval:
    """Return where the accuracy of labels with this mean confidence lies on `level` of all sets."""
    z, tail = standard_errors(level), math.log((1 + level) / (1 - level))
    middle = min(confidence, 1.0)
    odds = middle / max(1 - middle, 1e-9)
    low, high = (1 - 1 / (1 + odds * math.exp(tail * s)) for s in (-spread.below, spread.above))
    luck = z * math.sqrt((middle * (1 - middle) + z * z / 4 / n_tasks) / n_tasks)
    low, high = middle - math.hypot(middle - low, luck), middle + math.hypot(high - middle, luck)
    return Interval(middle, max(low, 0.0), min(high, 1.0))
