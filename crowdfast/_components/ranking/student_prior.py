"""A Student's t prior whose centre and scale are learned, for parameters with normal posteriors.

Its heavy tails let a few judges, or items, lie far out without loosening the prior for the rest.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crowdfast._components.ranking.estimate import Trait
from crowdfast._utils.arrays import Floats

PSEUDO_COUNT = 2  # members that lie `usual_spread` from the centre, so that no scale collapses
# A scale² of this many times the usual one costs half a nat. Where judges give a comparison or two
# each, skills and scores could otherwise grow without end.
WIDE = 4
_ROUNDS = 3  # of updates to the prior, for each pass over the comparisons
_LONGEST_STEP = 1.5  # a quadratic says little about a logistic curve further away than this


@dataclass(frozen=True)
class StudentPrior:
    """What is assumed of the prior before any comparison is seen."""

    degrees: Floats | float
    usual_spread: float
    usual_centre: float
    #: The variance of the centre about the usual one. With none, the centre is fixed.
    centre_variance: float = 0.0

    def precision(self, trait: Trait) -> Floats:
        """Return the precision of the normal prior that stands in for this one, for each member."""
        distance = (trait.mean - trait.centre) ** 2 + trait.variance
        return (self.degrees + 1) / (self.degrees * trait.spread + distance)

    def bound(self, trait: Trait) -> float:
        """Return the expected log prior plus the posterior's entropy, up to a constant."""
        relative = ((trait.mean - trait.centre) ** 2 + trait.variance) / trait.spread
        members = np.log(trait.variance / trait.spread)
        members -= (self.degrees + 1) * np.log1p(relative / self.degrees)
        total = members.sum()
        total -= PSEUDO_COUNT * (np.log(trait.spread) + self.usual_spread / trait.spread)
        total -= trait.spread / (WIDE * self.usual_spread)
        if self.centre_variance:
            total -= (trait.centre - self.usual_centre) ** 2 / self.centre_variance
        return float(total / 2)

    def spread_of(self, squares: float, n_members: float) -> float:
        """Return the scale² for members whose weighted squared distances add up to `squares`."""
        squares, count = squares + PSEUDO_COUNT * self.usual_spread, n_members + PSEUDO_COUNT
        return 2 * squares / (count + (count**2 + 4 * squares / (WIDE * self.usual_spread)) ** 0.5)

    def update(self, trait: Trait, gradient: Floats, curvature: Floats) -> Trait:
        """Fit the posterior and the prior to a quadratic likelihood about the present means."""
        evidence, new = gradient + curvature * trait.mean, trait
        centre, spread = trait.centre, trait.spread
        for _ in range(_ROUNDS):
            precision = self.precision(Trait(new.mean, new.variance, centre, spread))
            variance = 1 / (curvature + precision)
            if self.centre_variance:
                share = precision * variance
                centre = (share * evidence).sum() + self.usual_centre / self.centre_variance
                centre /= (share * curvature).sum() + 1 / self.centre_variance
            new = Trait((evidence + precision * centre) * variance, variance, centre, spread)
            # MacKay's update counts a member only as far as it is measured, and is far faster
            # than EM's where members hardly differ.
            squares = spread * (precision * (new.mean - centre) ** 2).sum()
            spread = self.spread_of(squares, (curvature * variance).sum())
        # For a judge who nearly always gives one answer, more variance means more curvature, and
        # a full step would swing to and fro.
        damping = 1 + curvature * new.variance * np.sqrt(new.variance)
        return Trait(
            trait.mean + np.clip(new.mean - trait.mean, -_LONGEST_STEP, _LONGEST_STEP),
            trait.variance + (new.variance - trait.variance) / damping,
            new.centre,
            new.spread,
        )
