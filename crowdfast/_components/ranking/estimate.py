"""What a Bradley-Terry model finds, and what it says of its own precision."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from crowdfast._components.ranking.curvature import Curvature
from crowdfast._utils.arrays import Codes, Floats, Offsets


@dataclass(frozen=True)
class Trait:
    """A number that each judge has: its posterior, and the centre and scale² of its prior."""

    mean: Floats
    variance: Floats
    centre: float
    spread: float


@dataclass(frozen=True)
class Judges:
    """The judges' traits. A trait that the comparisons cannot show has no variance."""

    ids: pd.Index
    #: How many comparisons each gave to the right item, called a tie, and gave to the left.
    record: Offsets
    skill: Trait
    side: Trait
    #: The log of the tie strength, or None if nobody called a tie.
    tie: Trait | None


@dataclass(frozen=True)
class Estimate:
    """A fit's scores, which are in logits, and sum to 0 in each group."""

    items: pd.Index
    groups: Codes
    scores: Floats
    #: The objective for each comparison, after each pass.
    history: Floats
    converged: bool
    judges: Judges | None = None


@dataclass(frozen=True)
class Information:
    """The likelihood near its maximum, from which intervals follow."""

    curvature: Curvature
    #: Each comparison's gradient in its gap. Its variance is `dispersion` times its weight.
    residuals: Floats
    dispersion: float = 1.0
    #: The curvature that each score shares with the judges' common side bias, and that bias's own.
    side_coupling: Floats | None = None
    side_precision: float = 1.0
    #: The variance of the typical judge's skill, which is the scores' unit.
    unit_variance: float = 0.0
    #: The probability that the judges taken to be reversed are the ones who are right.
    upside_down: float = 0.0
    #: The share of a judge's taste that the residuals show. Their skill takes up the rest.
    taste_shown: float = 1.0
