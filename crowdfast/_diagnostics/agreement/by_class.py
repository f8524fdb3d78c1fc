"""Agreement on each class against all the others, or on each option of a set."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.sparse import csc_array

from crowdfast._diagnostics.agreement.measures import Measure
from crowdfast._diagnostics.agreement.ratio import Ratio, divide
from crowdfast._utils.arrays import Floats

ClassCoefficient = Literal["alpha_nominal", "fleiss_kappa", "specific_agreement"]


@dataclass(frozen=True)
class ByClass(Measure):
    """`Pooled` on the votes for and against each column of the tallies, or specific agreement.

    Specific agreement is how often another vote on the task has the class, given that one has.
    Only the tasks that have a class are visited for it, so the cost follows the votes.
    """

    coefficient: ClassCoefficient

    @cached_property
    def _task_weight(self) -> Floats:
        n_votes = self.tallies.n_votes
        return np.ones(len(n_votes)) if self.coefficient == "fleiss_kappa" else n_votes

    @cached_property
    def _entries(self) -> tuple[Floats, Floats]:
        """For each entry of the counts, its weight of votes, and its disagreement."""
        counts, n_votes = self.tallies.counts, self.tallies.n_votes
        lengths = np.diff(counts.indptr)
        weight = counts.data * (self._task_weight / n_votes).repeat(lengths)
        others = n_votes.repeat(lengths) - 1
        return weight, weight * (others + 1 - counts.data) / others

    def _sum(self, entries: Floats, weights: Floats) -> Any:
        """Return each class's weighted sum of a value for each entry."""
        counts = self.tallies.counts
        return csc_array((entries, counts.indices, counts.indptr), counts.shape[::-1]) @ weights

    def ratios(self, weights: Floats) -> Floats:
        totals, observed = (self._sum(entries, weights) for entries in self._entries)
        if self.coefficient == "specific_agreement":
            return divide(observed, totals)
        everything = self._task_weight @ weights
        pool = everything - (self.coefficient == "alpha_nominal")
        return divide(observed * pool, totals * (everything - totals))

    def estimate(self) -> Ratio:
        n_tasks, size, (x, d) = self.tallies.n_tasks, self._task_weight, self._entries
        sum_x, sum_d, xx, xd, dd = (self._sum(v, n_tasks) for v in (x, d, x * x, x * d, d * d))
        x_size, d_size = self._sum(x, n_tasks * size), self._sum(d, n_tasks * size)
        # A task's expected disagreement is e = a x + b size, with x its weight of the class.
        specific = self.coefficient == "specific_agreement"
        share = np.zeros_like(sum_x) if specific else sum_x / (n_tasks @ size)
        a, b = 1 - 2 * share, share**2
        sum_e = sum_x * (1 - share)
        ee = a**2 * xx + 2 * a * b * x_size + b**2 * (n_tasks @ size**2)
        ratio = divide(sum_d, sum_e)
        residuals = dd - 2 * ratio * (a * xd + b * d_size) + ratio**2 * ee
        value, most = self.ratios(self.as_given)[:, 0], 1.0 if specific else 2.0
        return Ratio(value, n_tasks.sum(), sum_d, dd, sum_e, ee, residuals, most)
