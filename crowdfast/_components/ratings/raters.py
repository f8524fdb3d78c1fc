"""The annotator model for numbers: rating = centre + bias + slope × score + Student-t noise.

Scores here are measured from the centre, so that no sum of squares loses digits to an offset.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from crowdfast._engine import passes
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _ratings
from crowdfast._kernels.builds import best
from crowdfast._utils.arrays import Codes, Floats

#: Workers whose slope is below the first share of a good worker's follow nothing, and have no say
#: in what the numbers mean. Their say grows until the second.
_ATTENTION = (0.05, 0.2)
_MOST_LUCK = 0.15  # of that share, what may be put down to chance
SLOPE_VARIANCE = 0.3**2  # of their prior, about 1
_GOOD_QUANTILE = 0.8  # of workers, by vote
_LEAST_SLOPE = 0.1  # of the crowd as a whole, so that votes at chance cannot reverse the scale
_UNSHRUNK = 1e18  # widens a prior until it moves no score


class Moments(NamedTuple):
    """Sufficient statistics by worker. All but the first use the Student-t weights."""

    n_votes: Floats
    weight: Floats
    score: Floats
    score_squared: Floats
    score_variance: Floats
    residual: Floats
    residual_score: Floats
    residual_squared: Floats


class TaskPrior(NamedTuple):
    """The mean and variance of scores: numbers for all tasks, or arrays for each worker's tasks."""

    mean: Floats | float
    variance: Floats | float


@dataclass(frozen=True)
class Raters:
    """Every worker's parameters, and the crowd's."""

    bias: Floats
    slope: Floats
    #: The variance parameter of each worker's noise.
    noise: Floats
    #: Each worker's votes, and the mean and variance of the scores that those were on.
    n_votes: Floats
    seen_mean: Floats
    seen_variance: Floats
    centre: float
    #: Degrees of freedom of the noise.
    dof: float
    #: The noise of a worker not yet seen, and the variance of biases.
    usual_noise: float
    bias_variance: float
    score_mean: float
    score_variance: float
    #: Whether workers ever shared a task. If not, nothing is known of them, and no score is shrunk.
    measured: bool

    def table(self, prior: TaskPrior) -> Floats:
        """Return the row for each worker that the kernel reads."""
        columns = (self.slope, self.centre + self.bias, 1 / self.noise, *prior)
        return np.column_stack(np.broadcast_arrays(*columns))

    def taken(self, places: Codes) -> Raters:
        """Return the workers at these places, where -1 is a worker not yet seen."""

        def take(values: Floats, unseen: float) -> Floats:
            return np.append(values, unseen)[places]

        return replace(
            self,
            bias=take(self.bias, 0),
            slope=take(self.slope, 1),
            noise=take(self.noise, self.usual_noise),
            n_votes=take(self.n_votes, 0),
            seen_mean=take(self.seen_mean, 0),
            seen_variance=take(self.seen_variance, 0),
        )

    @property
    def noise_variance(self) -> Floats:
        """The variance of Gaussian noise that would be fitted with each worker's `noise`."""
        return self.noise * (self.dof + 2) / self.dof

    def own_slopes(self) -> Floats:
        """Return the slopes without their prior's pull toward 1."""
        pull = self.noise / (SLOPE_VARIANCE * self.n_votes * self.seen_variance + self.noise / 4)
        return self.slope + (self.slope - 1) * pull

    def attention(self) -> Floats:
        """Return 0 for workers whose answers do not rise with the score, and 1 for the rest."""
        good = of_good_worker(self.slope, self.n_votes)
        if good <= 0:
            return np.ones(len(self.slope))
        luck = 1.5 * np.sqrt(self.noise / (self.n_votes * self.seen_variance + self.noise))
        return np.interp(
            self.slope / good - np.minimum(luck / good, _MOST_LUCK), _ATTENTION, (0, 1)
        )

    def anchored(self, m: Moments) -> Raters:
        """Rescale scores to be the mean rating that the attentive workers would give.

        `m` has the residuals, which hold whatever the priors kept out of the workers' own lines.
        """
        attention, means = self.attention(), self.seen_mean
        each = attention / (attention @ self.n_votes)
        say = each * self.n_votes
        mean, within = say @ means, say @ self.seen_variance + 1e-12 * self.score_variance
        # Slopes are measured within a worker's tasks, and say nothing of the gaps between queues.
        between = float(say @ (means - mean) ** 2)
        left = each @ (m.residual_score - mean * m.residual) / (within + between)
        between = max(0.0, between - float(2 * within * (say @ (1 / np.maximum(self.n_votes, 1)))))
        slope = (within * (say @ self.slope + left) + between) / (within + between)
        slope = np.maximum(slope, _LEAST_SLOPE)
        bias = say @ (self.bias + self.slope * means) + each @ m.residual - slope * mean
        return replace(
            self,
            bias=self.bias - self.slope * bias / slope,
            slope=self.slope / slope,
            seen_mean=slope * self.seen_mean + bias,
            seen_variance=slope**2 * self.seen_variance,
            score_mean=float(slope * self.score_mean + bias),
            score_variance=float(slope**2 * self.score_variance),
        )


def of_good_worker(values: Floats, n_votes: Floats) -> float:
    """Return the value that the workers who gave most of the votes do not pass."""
    order = np.argsort(values)
    votes = np.cumsum(n_votes[order])
    return float(values[order[np.searchsorted(votes, _GOOD_QUANTILE * votes[-1])]])


def rating_rows(rows: Rows, worker: Codes, values: Floats | None, n_workers: int) -> Rows:
    """Return rows with a cell a worker, given each cell's worker and, for classes, its number."""
    if values is None and np.array_equal(worker, np.arange(n_workers)):
        return rows
    own = rows.with_votes(worker.take(rows.votes), n_workers)
    return own if values is None else replace(own, values=values.take(rows.votes))


def e_step(rows: Rows, raters: Raters, prior: TaskPrior) -> tuple[float, Floats]:
    """Return the lower bound, less the terms in log noise, and the columns of `Moments`."""
    sums = passes.aligned(len(raters.bias), len(Moments._fields))
    sums.fill(0)
    return _run(rows, raters, prior, sums, None), sums


def infer(rows: Rows, out: Floats, raters: Raters) -> float:
    """Write each task's posterior mean, from the centre, and its variance."""
    variance = raters.score_variance * (1 if raters.measured else _UNSHRUNK)
    return _run(rows, raters, TaskPrior(raters.score_mean, variance), None, out)


def posterior_of(rows: Rows, raters: Raters) -> Floats:
    """Return what `infer` writes."""
    out = np.empty((len(rows), 2))
    infer(rows, out, raters)
    return out


def residuals(rows: Rows, raters: Raters, scores: Floats) -> sparse.csr_array:
    """Return tasks × workers residuals, in units of each worker's noise."""
    worker, start, stop = rows.votes, rows.offsets[0], rows.offsets[-1]
    assert rows.values is not None
    expected = raters.bias[worker] + raters.slope[worker] * scores.repeat(np.diff(rows.offsets))
    errors = (rows.values[start:stop] - raters.centre - expected) / np.sqrt(raters.noise)[worker]
    return sparse.csr_array((errors, worker, rows.offsets - start), (len(rows), len(raters.bias)))


def _run(
    rows: Rows, raters: Raters, prior: TaskPrior, sums: Floats | None, out: Floats | None
) -> float:
    assert rows.values is not None
    return best(_ratings).run(
        rows.offsets,
        rows.cells,
        rows.values,
        raters.table(prior),
        raters.dof,
        float(np.mean(prior.mean)),
        float(np.mean(prior.variance)),
        np.ndim(prior.mean) > 0,
        sums,
        out,
    )
