"""The textbook Bradley-Terry model, by Newton's method. A tie is half a win for each item."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdfast._components.ranking.curvature import Curvature, sum_over_rows
from crowdfast._components.ranking.estimate import Estimate, Information
from crowdfast._components.ranking.linkage import centred, find_groups, has_maximum
from crowdfast._data.comparisons import Comparisons
from crowdfast._engine.backend import add
from crowdfast._engine.driver import Stopping, maximise
from crowdfast._kernels import _bradley_terry, _outcomes
from crowdfast._kernels.builds import best
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Flags, Floats, Integers

_PASS_COST = 3  # nanoseconds a row
_LONGEST_STEP = 3.0  # in logits; from a flat tail, Newton's step overshoots ever further
_ROUGHEST = 1e-2  # the tolerance of the first Newton steps; it tightens as the gradient shrinks


class _State(NamedTuple):
    scores: Floats


@dataclass(frozen=True)
class _Likelihood:
    """Rows that each stand for `counts` comparisons, of which left won `lead` more than right."""

    left: Codes
    right: Codes
    lead: Integers
    counts: Codes | None
    #: The items that get a pseudo-count: one tie with an item whose score is 0.
    anchored: Flags

    def at(
        self, scores: Floats, weights: Floats, residuals: Floats | None = None
    ) -> tuple[float, Floats, Curvature]:
        """Return the log posterior, its gradient and its curvature, which takes over `weights`."""

        def kernel(at: slice, sums: Floats) -> float:
            return best(_bradley_terry).plain_pass(
                self.left[at],
                self.right[at],
                self.lead[at],
                None if self.counts is None else self.counts[at],
                scores,
                sums,
                weights[at],
                None if residuals is None else residuals[at],
            )

        total, sums = sum_over_rows(kernel, len(self.left), (len(scores), 2), _PASS_COST)
        gradient, degrees, ridge = sums[:, 0], sums[:, 1], np.zeros(len(scores))
        if self.anchored.any():
            half = scores[self.anchored] / 2
            total -= np.logaddexp(half, -half).sum()
            gradient[self.anchored] -= np.tanh(half) / 2
            ridge[self.anchored] = (1 - np.tanh(half) ** 2) / 4
        return total, gradient, Curvature(self.left, self.right, weights, degrees, ridge)


def fit_plain(comparisons: Comparisons, stopping: Stopping) -> Estimate:
    """Maximise the likelihood, with a pseudo-count only in the groups where it has no maximum."""
    groups = find_groups(comparisons)
    likelihood = _by_pair(comparisons, ~has_maximum(comparisons, groups))
    weights = np.empty(len(likelihood.left))

    def step(state: _State) -> tuple[float, _State]:
        objective, gradient, curvature = likelihood.at(state.scores, weights)
        if not state.scores.any():
            return objective, _State(_from_records(gradient, curvature))
        # Rounding leaves a push on a whole group, which nothing would resist.
        gradient = np.where(likelihood.anchored, gradient, centred(gradient, groups))
        left_to_gain = (gradient**2 / curvature.diagonal).sum() / len(comparisons)
        tolerance = float(np.clip(np.sqrt(left_to_gain), _ROUGHEST**3, _ROUGHEST))
        newton = curvature.solve(gradient, tolerance)
        return objective, _State(state.scores + _shortened(newton, curvature, groups))

    start = _State(np.zeros(len(groups)))
    run = maximise(step, start, positive=(), size=len(comparisons), stopping=stopping)
    scores = centred((run.best.following if run.converged else run.best.state).scores, groups)
    return Estimate(comparisons.items, groups, scores, np.array(run.history), run.converged)


def plain_information(comparisons: Comparisons, estimate: Estimate) -> Information:
    """Return the likelihood's shape at the fitted scores, comparison by comparison."""
    anchored = ~has_maximum(comparisons, estimate.groups)
    rows = _Likelihood(comparisons.left, comparisons.right, comparisons.outcome, None, anchored)
    weights, residuals = np.empty((2, len(comparisons)))
    *_, curvature = rows.at(estimate.scores, weights, residuals)
    # Half a win varies less than a coin's toss. A pseudo-count of two wins keeps this above 0.
    n_ties = len(comparisons) - np.count_nonzero(comparisons.outcome)
    return Information(curvature, residuals, 1 - n_ties / (max(4 * weights.sum(), n_ties) + 2))


def _from_records(gradient: Floats, curvature: Curvature) -> Floats:
    """Step from equal scores to those that each item's record suggests, which saves two passes."""
    lead, games = 2 * gradient, 4 * curvature.degrees
    logits = np.log((games + lead + 1) / (games - lead + 1))
    # Varied opponents pull every record towards even, by the probit's rule of thumb.
    return logits / np.sqrt(max(1 - np.pi / 8 * logits.var(), 0.5))


def _shortened(step: Floats, curvature: Curvature, groups: Codes) -> Floats:
    """Scale each group's step down until it changes no compared pair's gap by too much."""
    if np.ptp(step) <= _LONGEST_STEP:
        return step
    changes = np.abs(step[curvature.left] - step[curvature.right])
    rows = np.flatnonzero(changes > _LONGEST_STEP)
    longest = np.full(len(groups), _LONGEST_STEP)
    np.maximum.at(longest, groups[curvature.left[rows]], changes[rows])
    return step * _LONGEST_STEP / longest[groups]


def _by_pair(comparisons: Comparisons, anchored: Flags) -> _Likelihood:
    """Merge the comparisons of each pair, if there are fewer pairs than comparisons."""
    left, right, outcome = comparisons.left, comparisons.right, comparisons.outcome
    n_items = len(anchored)
    if n_items**2 > len(left):
        return _Likelihood(left, right, outcome, None, anchored)

    def count(at: slice) -> Codes:
        table = np.zeros((n_items, n_items, 2), np.int32)
        _outcomes.count_pairs(left[at], right[at], outcome[at], table)
        return table

    table = add(threads.over(count, len(left)))
    counts, lead = table[..., 0] + table[..., 0].T, table[..., 1] - table[..., 1].T
    pairs = np.nonzero(np.triu(counts))
    first, second = np.array(pairs, np.int32)
    return _Likelihood(first, second, lead[pairs], counts[pairs], anchored)
