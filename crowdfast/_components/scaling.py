"""Standard coordinates for a linear model's weights, so that features' units cannot matter."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crowdfast._engine.backend import Backend
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _moments
from crowdfast._kernels.builds import best
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError

_CONSTANT = 1e-11  # a spread this small beside the mean is lost in rounding


@dataclass(frozen=True)
class Scaling:
    """z = (x - centre) × scale has mean 0 and variance 1. A constant feature has the scale 0.

    The features themselves are never changed. Weights have a row a feature, then the intercepts.
    """

    centre: Floats
    scale: Floats
    n_rows: int
    sparse: bool

    @classmethod
    def of(cls, blocks: Backend[Rows]) -> Scaling:
        """Measure the features, and refuse any that are not finite."""
        parts = blocks.sum(_measure)
        sizes, means, squares, sparse = map(np.array, zip(*parts, strict=True))
        with np.errstate(invalid="ignore", over="ignore"):
            centre = sizes @ means / sizes.sum()
            spread = np.sqrt((squares.sum(axis=0) + sizes @ (means - centre) ** 2) / sizes.sum())
        if not np.isfinite(spread).all():
            raise InputError(
                f"the column {np.isfinite(spread).argmin()} of X contains NaN, infinity, "
                "or a value too large to square"
            )
        varies = spread > np.maximum(_CONSTANT * np.abs(centre), 1e-100)
        return cls(
            centre, varies / np.where(varies, spread, 1), int(sizes.sum()), bool(sparse.any())
        )

    def raw(self, standard: Floats) -> Floats:
        """Return the weights on x that act as `standard` does on z."""
        slopes = standard[:-1] * self.scale[:, None]
        return np.vstack([slopes, standard[-1] - self.centre @ slopes])

    def standard(self, gradient: Floats) -> Floats:
        """Turn a gradient in the raw weights into one in the standard weights."""
        slopes = (gradient[:-1] - self.centre[:, None] * gradient[-1]) * self.scale[:, None]
        return np.vstack([slopes, gradient[-1]])


def _measure(rows: Rows) -> list[tuple[int, Floats, Floats, bool]]:
    """Return a block's size, means and squared deviations, and whether it is sparse."""
    features, size = rows.features, len(rows)
    if not size:
        return []
    sparse = features.starts is not None
    sums, squares, shift = np.zeros((3, features.n_columns))
    if not sparse:  # sums about a row of the data do not cancel
        shift[:] = features.values[0]
    best(_moments).add_moments(features, shift, sums, squares)
    with np.errstate(invalid="ignore", over="ignore"):
        deviations = squares - sums * sums / size
        deviations[deviations < 1e-10 * squares] = 0
        return [(size, shift + sums / size, deviations, sparse)]
