"""An interval, in closed form, for a ratio of observed to expected disagreement."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.special import stdtrit

from crowdfast._utils.arrays import Floats

# Few tasks may hide a kind of task altogether, so the variance allows for this many unseen ones.
PSEUDO_TASKS = 0.5


@dataclass(frozen=True)
class Ratio:
    """A ratio of two sums over tasks, or an array of such ratios.

    Task i adds d[i] to the observed sum and, to first order, e[i] to the expected one.
    """

    value: Floats
    n_tasks: Any
    observed: Any  #: Σ d
    observed_squares: Any  #: Σ d²
    chance: Any  #: Σ e
    chance_squares: Any  #: Σ e²
    residual_squares: Any  #: Σ (d − e Σ d / Σ e)²
    most: Any = 2.0  #: The ratio's bound: 2 where the coefficient cannot fall below −1.

    @classmethod
    def of(
        cls,
        value: Floats,
        observed: Floats,
        chance: Floats,
        n_tasks: Floats,
        most: float = 2.0,
        indirect: Floats | float = 0.0,
    ) -> Ratio:
        """Sum d and e, given for rows that each stand for `n_tasks` tasks."""
        terms = observed, observed**2, chance, chance**2
        d, d_squared, e, e_squared = (n_tasks @ term for term in terms)
        residuals = observed + indirect - d / e * chance
        return cls(value, n_tasks.sum(), d, d_squared, e, e_squared, n_tasks @ residuals**2, most)

    @classmethod
    def join(cls, ratios: Sequence[Ratio]) -> Ratio:
        """Return these, which are on the same tasks, end to end."""
        table = np.empty((len(fields(cls)), len(ratios), len(ratios[0].value)))
        for i, ratio in enumerate(ratios):
            for row, field in zip(table, vars(ratio).values(), strict=True):
                row[i] = field
        return cls(*table.reshape(len(table), -1))

    @property
    def standard_error(self) -> Floats:
        """The standard error of linearisation, for tasks drawn at random and these workers."""
        variance = np.maximum(self.residual_squares, 0) * divide(self.n_tasks, self.n_tasks - 1)
        return np.where(np.isnan(self.value), np.nan, divide(np.sqrt(variance), self.chance))

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """Return Wilson's interval for value / most, at the sample size that has its variance.

        That is Kott and Carr's (1997) interval for a proportion from a clustered sample. Unlike
        value ± t × error, it keeps its width where the workers always agreed.
        """
        share = np.clip(self.value / self.most, 0, 1)
        # How far one task moves the share: as the disagreements seen do, or if there are none, by
        # one part in the number of tasks that the expected disagreement rests on.
        step = np.where(
            self.observed > 0,
            divide(self.observed_squares, self.observed * self.chance * self.most),
            divide(self.chance_squares, self.chance**2),
        )
        variance = (self.standard_error / self.most) ** 2 + PSEUDO_TASKS * step**2
        per_task = variance / (share * (1 - share) + PSEUDO_TASKS * step)
        pull = stdtrit(self.n_tasks[0] - 1, (1 + level) / 2) ** 2 * per_task
        centre, half = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        scale = self.most / (1 + pull)
        low, high = np.maximum((centre - half) * scale, 0), (centre + half) * scale
        return np.minimum(low, self.value), np.maximum(np.minimum(high, self.most), self.value)


def divide(top: Any, bottom: Any) -> Floats:
    """Return top / bottom, or NaN where `bottom` is not above 0."""
    return top / np.where(bottom > 0, bottom, np.nan)
