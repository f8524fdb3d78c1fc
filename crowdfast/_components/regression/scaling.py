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
    #: The rows that have any label, which alone are measured.
    n_rows: int
    sparse: bool
    #: Whether those labels are soft.
    soft: bool

    @classmethod
    def of(cls, blocks: Backend[Rows]) -> Scaling:
        """Measure the features, and refuse any that are not finite."""
        parts = blocks.sum(_measure)
        counts, sizes, means, squares, sparse, soft = map(np.array, zip(*parts, strict=True))
        if not sizes.any():
            raise InputError("no row has both a label and a sample_weight above zero")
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
            centre,
            varies / np.where(varies, spread, 1),
            int(counts.sum()),
            bool(sparse.any()),
            bool(soft.any()),
        )

    @property
    def n_varying(self) -> int:
        return int(np.count_nonzero(self.scale))

    def raw(self, standard: Floats) -> Floats:
        """Return the weights on x that act as `standard` does on z."""
        slopes = standard[:-1] * self.scale[:, None]
        return np.vstack([slopes, standard[-1] - self.centre @ slopes])

    def standard(self, gradient: Floats) -> Floats:
        """Turn a gradient in the raw weights into one in the standard weights."""
        slopes = (gradient[:-1] - self.centre[:, None] * gradient[-1]) * self.scale[:, None]
        return np.vstack([slopes, gradient[-1]])


def label_weights(rows: Rows) -> Floats:
    """Return each row's weight, or 0 if it has no label."""
    if rows.features.soft is not None:
        told = rows.features.soft[:, 0] >= 0
    else:
        told = rows.offsets[1:] > rows.offsets[:-1]
        told = told if rows.gold is None else told | (rows.gold >= 0)
    return told.astype(np.float64) if rows.weights is None else told * rows.weights


def _measure(rows: Rows) -> list[tuple[int, float, Floats, Floats, bool, bool]]:
    """Return a block's labelled rows, their weight, means and squared deviations, and its form."""
    if not len(rows):
        return []
    features, weights = rows.features, label_weights(rows)
    sparse, size = features.starts is not None, float(weights.sum())
    sums, squares, shift = np.zeros((3, features.n_columns))
    if not sparse:  # sums about a row of the data do not cancel
        shift[:] = features.values[weights.argmax()]
    best(_moments).add_moments(features, weights, shift, sums, squares)
    with np.errstate(invalid="ignore", over="ignore"):
        means = sums / (size or 1)
        deviations = squares - sums * means
        deviations[deviations < 1e-10 * squares] = 0
        return [
            (
                int(np.count_nonzero(weights)),
                size,
                shift + means,
                deviations,
                sparse,
                features.soft is not None,
            )
        ]
