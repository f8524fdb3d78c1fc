"""How far to shrink the covariance toward its diagonal, given or chosen from the sample."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from crowdfast._utils.arrays import Floats

_LEAST_WITHIN = 0.02  # the least share of a feature's variance that is taken to be within classes
_MOST = 20.0  # times (features / rows)²: with ample rows, shrinking would only bias Δ
_LEAST_SIGNAL = 0.1


@dataclass(frozen=True)
class Shrinkage:
    """The covariance within classes is (its estimate + amount × target) / sharpness."""

    amount: float
    #: Each feature's share of its own variance.
    target: Floats | float = 1.0
    sharpness: float = 1.0

    @classmethod
    def chosen(cls, correlation: Floats, with_labels: Floats, n_rows: float) -> Shrinkage:
        """Choose from the features' correlations with one another, and with the labels.

        The amount minimises the expected squared error of the correlations within classes (Ledoit
        and Wolf, 2004; Schäfer and Strimmer, 2005). The sharpness restores the variances.
        """
        d = len(with_labels)
        within = np.maximum(1 - with_labels**2, _LEAST_WITHIN)
        pairs = np.tril(correlation - np.outer(with_labels, with_labels), -1) ** 2
        seen, by_chance = float((1 / within) @ pairs @ (1 / within)), d * (d - 1) / 2 / n_rows
        amount = min(by_chance / max(seen - by_chance, 1e-300), _MOST * (d / n_rows) ** 2)
        return cls(amount, within, 1 + amount)

    def tempered(self, length: float, noise: float) -> Shrinkage:
        """Allow for the `noise` in the squared `length` of the gap between the class means."""
        signal = max(1 - noise / length, _LEAST_SIGNAL) if length > 0 else 1.0
        return replace(self, sharpness=self.sharpness * signal)
