"""How far a ranking's scores, gaps and ranks may be from the truth."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crowdfast._components.ranking.estimate import Estimate, Information
from crowdfast._components.ranking.linkage import centred
from crowdfast._data.comparisons import Comparisons, item_records
from crowdfast._diagnostics.ranking.covariance import Covariance, by_size, exact_size, invert
from crowdfast._diagnostics.ranking.design_effects import MOST_DEGREES, design_effects
from crowdfast._utils.arrays import Floats, Integers, Offsets

_UNIT_DEGREES = 4  # what the skills' prior adds to the degrees of freedom of their spread
_BAND = 1.2  # in a large group, standard errors are rounded up to powers of this


@dataclass(frozen=True)
class Uncertainty:
    """The evidence behind a fit's scores."""

    #: Each item's losses, ties and wins.
    record: Offsets
    #: For a given unit. The unit's own variance stretches all scores, and so changes no order.
    covariance: Covariance
    degrees: Floats
    unit_variance: float
    upside_down: float
    #: The largest share of a score's variance that comes from its always having one side.
    side_share: float

    @classmethod
    def of_nothing(cls) -> Uncertainty:
        """Return the evidence on no items."""
        none = np.empty(0)
        return cls(np.empty((0, 3), np.int64), Covariance(none, np.empty((0, 1))), none, 0, 0, 0)


def assess(comparisons: Comparisons, estimate: Estimate, information: Information) -> Uncertainty:
    """Work out the scores' covariance, allowing for shared prompts and judges, and for sides."""
    groups = estimate.groups
    independent = invert(information.curvature, groups)
    effects = design_effects(comparisons, information, independent, groups)
    by_side = np.zeros(len(groups))
    if (coupling := information.side_coupling) is not None:
        shift = information.curvature.solve(coupling, tolerance=1e-12)
        left_over = max(information.side_precision - float(coupling @ shift), 1.0)
        by_side = centred(shift, groups) / np.sqrt(left_over)
    covariance = Covariance(
        independent.own * effects.factor,
        np.column_stack([independent.factor * np.sqrt(effects.factor)[:, None], by_side]),
    )
    return Uncertainty(
        item_records(comparisons),
        covariance,
        effects.degrees,
        information.unit_variance,
        information.upside_down,
        float((by_side**2 / covariance.variances).max()),
    )


def bounds(
    estimate: Estimate,
    uncertainty: Uncertainty,
    values: Floats,
    variances: Floats,
    degrees: Floats,
    level: float,
) -> tuple[Floats, Floats]:
    """Return intervals for scores or gaps, given their variances for a known unit."""
    tail, sizes = (1 - level) / 2, np.abs(values)
    n_judges = len(estimate.judges.ids) if estimate.judges else 1
    unit_quantile = _quantile(np.array([n_judges - 1.0 + _UNIT_DEGREES]), tail)
    margin = _quantile(degrees, tail) * np.sqrt(variances)
    stretch = np.hypot(margin, unit_quantile * sizes * np.sqrt(uncertainty.unit_variance)) - margin
    far, near = sizes + margin + stretch, sizes - margin
    # Another unit can bring a bound close to 0, but cannot take it across.
    near = np.where(near > 0, near * np.exp(-stretch / np.maximum(near, 1e-300)), near - stretch)
    if uncertainty.upside_down >= tail:
        near = -far
    return np.where(values < 0, -far, near), np.where(values < 0, -near, far)


def probability_better(
    uncertainty: Uncertainty, gaps: Floats, variances: Floats, degrees: Floats
) -> Floats:
    """Return the probability that each true gap is above 0."""
    from scipy.special import stdtr

    upright = stdtr(degrees, gaps / np.sqrt(variances + 1e-300))
    return upright + uncertainty.upside_down * (1 - 2 * upright)


def rank_bounds(
    estimate: Estimate, uncertainty: Uncertainty, level: float
) -> tuple[Offsets, Offsets]:
    """Return each item's best and worst rank: it passes all but those shown to differ from it."""
    scores, groups, flipped = estimate.scores, estimate.groups, uncertainty.upside_down
    above, below = np.zeros((2, len(scores)), np.int64)
    if flipped < (1 - level) / 2:
        quantiles = _quantile(uncertainty.degrees, ((1 - level) / 2 - flipped) / (1 - 2 * flipped))
        margins = quantiles * np.sqrt(uncertainty.covariance.variances)
        for members in by_size(groups):
            if members.shape[1] > exact_size(len(scores)):
                for row in members:
                    above[row], below[row] = _count_by_band(scores[row], margins[row])
                continue
            own, errors = scores[members], np.sqrt(uncertainty.covariance.of_all_gaps(members))
            errors *= np.maximum(quantiles[members][..., None], quantiles[members][:, None])
            clear = own[..., None] - own[:, None] > errors
            above[members], below[members] = clear.sum(1), clear.sum(2)
    return 1 + above, np.bincount(groups)[groups] - below


def _count_by_band(scores: Floats, margins: Floats) -> tuple[Integers, Integers]:
    """Count the items clearly above and below each, as if independent, without forming pairs."""
    order = np.argsort(scores)
    scores, margins = scores[order], margins[order]
    bands = np.ceil(np.log(margins) / np.log(_BAND))
    above, below = np.zeros((2, len(scores)), np.int64)
    for band in np.unique(bands):
        others = scores[bands == band]
        reach = np.sqrt(margins**2 + margins[bands == band].max() ** 2)
        above[order] += len(others) - np.searchsorted(others, scores + reach, "right")
        below[order] += np.searchsorted(others, scores - reach)
    return above, below


def _quantile(degrees: Floats, tail: float) -> Floats:
    """Return Student's upper quantiles, from degrees of freedom rounded down by up to 2%."""
    from scipy.special import stdtrit

    steps, at = np.unique(
        np.floor(50 * np.log(np.clip(degrees, 1, MOST_DEGREES))), return_inverse=True
    )
    return -stdtrit(np.exp(steps / 50), tail)[at]
