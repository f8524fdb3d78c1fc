"""Fit the raters in two stages.

With one prior for every score, a worker who was given good tasks would look lenient. So the first
stage has no prior: it learns biases only from tasks that workers share. That shows what each
worker's queue of tasks was like, and the second stage fits everything under those priors.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdfast._components.kept_gold import few_tasks
from crowdfast._components.ratings.raters import (
    SLOPE_VARIANCE,
    Moments,
    Raters,
    TaskPrior,
    e_step,
    posterior_of,
    residuals,
)
from crowdfast._data.other_answers import LARGEST
from crowdfast._engine.backend import Backend
from crowdfast._engine.driver import Run, Stopping
from crowdfast._engine.em import Convergence
from crowdfast._engine.keeping import maximise_keeping, until_precise
from crowdfast._engine.rows import Rows, sampled
from crowdfast._utils.arrays import Floats

#: Degrees of freedom. Light tails keep a skewed crowd's mean. Heavy ones are for residuals past
#: this kurtosis, unless over this share of votes tie: a pile at zero is no sign of outliers.
LIGHT_TAILS, HEAVY_TAILS, _MOST_KURTOSIS, _MOST_TIES = 15.0, 4.0, 5.0, 0.15
_FAR = 8.0  # residuals count as no more than this, so that one slip does not change the tails
#: A worker's noise starts from this many votes at the crowd's, and this share of their own votes
#: more. Without the share, two copies of one judge would seem flawless, and outvote everybody.
_NOISE_VOTES, _NOISE_SHARE = 5.0, 0.1
_BIAS_WORKERS, _BIAS_SPREAD = 2.0, 0.3  # the spread of biases starts from these, in units
_FLAT = 1e8  # a prior variance, in squared units, that says nothing
_FINEST = 1e-14  # the least noise, in squared units
_LEAST_SIGNAL = 0.2  # of the variance of scores; so that no fit shrinks them all to one number
_KURTOSIS = 3.0  # a sample variance's own variance, times its size, allowing for long tails
#: A sample needs this many votes, and this many for each worker beyond one a task.
_SAMPLE_VOTES, _SAMPLE_VOTES_EACH = 100_000, 100
_QUEUE_HOLD = 10.0  # precision of a slope's prior, for each vote, if queues explain every score
_ROUGH_PASSES = 30


@dataclass(frozen=True)
class Numbers:
    """Blocks of ratings, and their sizes."""

    tasks: Backend[Rows]
    n_votes: int
    n_tasks: int
    n_workers: int
    #: Whether any task has votes from two workers.
    overlap: bool

    @cached_property
    def few(self) -> Rows:
        """An even spread of the tasks, in memory."""
        return few_tasks(self.tasks, self.n_votes)


class _Additive(NamedTuple):
    bias: Floats
    #: The noise, and the variance of biases.
    variances: Floats


class _Affine(NamedTuple):
    bias: Floats
    slope: Floats
    noise: Floats


def fit_raters(
    numbers: Numbers, stopping: Stopping, earlier: Raters | None
) -> tuple[Raters, Convergence]:
    """Fit, given what `earlier` batches showed of these workers."""
    few = numbers.few
    assert few.values is not None
    low, centre, high = np.quantile(few.values, [0.25, 0.5, 0.75])
    unit = float((high - low) / 1.35 or few.values.std() or abs(centre) or 1)
    unit = max(unit, 1 / LARGEST)
    raters = earlier or _unknown(numbers.n_workers, float(centre), unit)
    unit = max(unit, math.sqrt(raters.usual_noise))
    if not numbers.overlap:
        moments = Moments(*numbers.tasks.sum(e_step, raters, TaskPrior(0.0, _FLAT * unit**2))[1].T)
        return _remembering(raters, raters, moments), Convergence(0.0)
    if earlier and not earlier.measured:
        raters, earlier = _unknown(numbers.n_workers, earlier.centre, unit), None

    spare = (numbers.n_votes - numbers.n_tasks) // numbers.n_workers
    step = min(numbers.n_votes // _SAMPLE_VOTES, spare // _SAMPLE_VOTES_EACH)
    sample = numbers.tasks.map(sampled, step) if step > 1 else numbers.tasks
    sizes = sample.sum(_sizes)

    def rule_for(n_votes: int) -> Stopping:
        return until_precise(stopping, len(_Affine._fields) * numbers.n_workers, n_votes)

    rough = replace(rule_for(sizes[0]), n_iter=_ROUGH_PASSES, rough=True)
    for dof in (raters.dof, HEAVY_TAILS):
        start, moments = _fit_additive(sample, sizes, replace(raters, dof=dof), unit, rough)
        start, queues = _with_queues(start, moments)
        noise = np.where(raters.n_votes > 0, raters.noise, start.usual_noise)
        before = replace(raters, noise=noise, bias_variance=start.bias_variance)
        rule = rough if step > 1 else rule_for(sizes[0])
        fitted, moments, run = _fit_affine(sample, sizes[0], start, before, queues, rule)
        if earlier or dof == HEAVY_TAILS or not _has_outliers(few, fitted):
            break
    if step > 1:
        rule = rule_for(numbers.n_votes)
        fitted, moments, run = _fit_affine(
            numbers.tasks, numbers.n_votes, fitted, before, queues, rule
        )
    return _remembering(fitted, raters, moments).anchored(moments), Convergence.of(
        run, run.best.objective
    )


def _unknown(n_workers: int, centre: float, unit: float) -> Raters:
    zeros, ones = np.zeros(n_workers), np.ones(n_workers)
    by_worker = (zeros, ones, ones * unit**2, zeros, zeros, zeros)
    return Raters(*by_worker, centre, LIGHT_TAILS, unit**2, unit**2, 0.0, unit**2, False)


def _sizes(rows: Rows) -> tuple[int, int]:
    return len(rows.votes), int(np.count_nonzero(np.diff(rows.offsets)))


def _has_outliers(rows: Rows, raters: Raters) -> bool:
    assert rows.values is not None
    lengths = np.diff(rows.offsets)
    follows = np.diff(np.repeat(np.arange(len(rows)), lengths)) == 0
    if np.sum(follows & (np.diff(rows.values) == 0)) >= _MOST_TIES * follows.sum():
        return False
    errors = residuals(rows, raters, posterior_of(rows, raters)[:, 0]).data
    squares = np.minimum(np.abs(errors[np.repeat(lengths > 1, lengths)]), _FAR) ** 2
    return bool(np.mean(squares**2) > _MOST_KURTOSIS * np.mean(squares) ** 2)


def _fit_additive(
    tasks: Backend[Rows], sizes: tuple[int, int], before: Raters, unit: float, stopping: Stopping
) -> tuple[Raters, Moments]:
    """Fit biases and one noise, with the biases integrated out."""
    n_votes, n_tasks = sizes
    flat, spare = TaskPrior(0.0, _FLAT * unit**2), max(1, n_votes - n_tasks)
    known = before.n_votes / before.noise
    usual, least = _BIAS_WORKERS * (_BIAS_SPREAD * unit) ** 2, _FINEST * unit**2 * spare

    def step(state: _Additive) -> tuple[float, _Additive, tuple[Raters, Moments]]:
        noise, spread = map(float, state.variances)
        raters = replace(
            before,
            bias=state.bias,
            noise=np.full(len(known), noise),
            usual_noise=noise,
            bias_variance=spread,
        )
        bound, sums = tasks.sum(e_step, raters, flat)
        m = Moments(*sums.T)
        prior = known + 1 / spread
        unsure = 1 / (m.n_votes / noise + prior)
        away = state.bias - before.bias
        bound -= (
            n_votes * math.log(noise)
            + least / noise
            + prior @ away**2
            - np.log(unsure * prior).sum()
            + _BIAS_WORKERS * math.log(spread)
            + usual / spread
        ) / 2
        move = (m.residual / noise - prior * away) / (m.weight / noise + prior)
        squares = m.residual_squared - m.score_variance * before.slope**2
        squares = squares - 2 * move * m.residual + move**2 * m.weight + m.n_votes * unsure
        # How much of each worker's prior variance is still the crowd's.
        shared = 1 / (1 + known * spread)
        between = ((away + move) ** 2 + unsure).sum() + usual
        variances = [
            (max(0.0, squares.sum()) + least) / spare,
            between / (shared.sum() + _BIAS_WORKERS),
        ]
        return bound, _Additive(state.bias + move, np.array(variances)), (raters, m)

    start = _Additive(before.bias, np.array([before.usual_noise, before.bias_variance]))
    return maximise_keeping(step, start, ("variances",), n_votes, stopping)[1]


def _with_queues(raters: Raters, m: Moments) -> tuple[Raters, TaskPrior]:
    """Set the prior of all scores, and return that of each worker's, shrunk by empirical Bayes."""
    n, total = np.maximum(m.weight, 1e-9), m.weight.sum()
    n_active = np.count_nonzero(m.n_votes)
    mean, error = m.score.sum() / total, m.score_variance.sum() / total
    variance = max(m.score_squared.sum() / total - mean**2, error)

    def shrunk(own: Floats, usual: float, scatter: float) -> tuple[Floats, Floats]:
        between = max(0.0, (n @ (own - usual) ** 2 - n_active * scatter) / total)
        kept = n * between / (n * between + scatter)
        return usual + kept * (own - usual), between * (1 - kept)

    means, unsure = shrunk(m.score / n, mean, variance)
    own = (m.score_squared - 2 * means * m.score) / n + means**2
    within = max(n @ own / total, error)
    variances = shrunk(own, within, _KURTOSIS * within**2)[0]
    signal = np.maximum(variances - error, _LEAST_SIGNAL * np.maximum(variances, error)) + unsure
    raters = replace(
        raters,
        measured=True,
        score_mean=mean,
        score_variance=max(variance - error, _LEAST_SIGNAL * variance),
    )
    signal *= raters.dof / (raters.dof + 2)  # from a variance to a Student-t's parameter
    alike = np.ptp(means) == 0 and np.ptp(signal) == 0
    return raters, TaskPrior(means[0], signal[0]) if alike else TaskPrior(means, signal)


def _fit_affine(
    tasks: Backend[Rows],
    n_votes: int,
    start: Raters,
    before: Raters,
    queues: TaskPrior,
    stopping: Stopping,
) -> tuple[Raters, Moments, Run[_Affine]]:
    """Fit each worker's bias, slope and noise, with priors centred on what was known `before`."""
    known = before.n_votes / before.noise
    on_bias, on_both = known + 1 / before.bias_variance, known * before.seen_mean
    steadiness = known * (before.seen_variance + before.seen_mean**2) + 1 / SLOPE_VARIANCE
    # Where queues differ, their priors are rough, and a slope would mostly make up for that.
    held = _QUEUE_HOLD * min(1.0, np.var(queues.mean) / start.score_variance) ** 2

    def step(state: _Affine) -> tuple[float, _Affine, tuple[Raters, Moments]]:
        raters = replace(start, **state._asdict())
        bound, sums = tasks.sum(e_step, raters, queues)
        m, noise = Moments(*np.ascontiguousarray(sums.T)), state.noise
        on_slope = steadiness + held * m.n_votes
        bias, slope = state.bias - before.bias, state.slope - before.slope
        pull_bias, pull_slope = on_bias * bias + on_both * slope, on_both * bias + on_slope * slope
        pseudo, earlier = _NOISE_VOTES + _NOISE_SHARE * m.n_votes, before.n_votes
        pseudo_squares = pseudo * start.usual_noise + earlier * before.noise
        n = m.n_votes + pseudo + earlier
        penalty = bias * pull_bias + slope * pull_slope + n * np.log(noise) + pseudo_squares / noise
        bound -= penalty.sum() / 2

        second = m.score_squared + m.score_variance
        a, b, c = m.weight + noise * on_bias, m.score + noise * on_both, second + noise * on_slope
        first, other = m.residual - noise * pull_bias, m.residual_score - noise * pull_slope
        determinant = a * c - b * b
        up, steeper = (c * first - b * other) / determinant, (a * other - b * first) / determinant
        squares = m.residual_squared - 2 * (up * m.residual + steeper * m.residual_score)
        squares += up**2 * m.weight + 2 * up * steeper * m.score + steeper**2 * second
        noise = (np.maximum(squares, 0) + pseudo_squares) / n
        return bound, _Affine(state.bias + up, state.slope + steeper, noise), (raters, m)

    state = _Affine(start.bias, start.slope, start.noise)
    run, found = maximise_keeping(step, state, ("noise",), n_votes, stopping)
    return *found, run


def _remembering(raters: Raters, before: Raters, m: Moments) -> Raters:
    """Add this batch's votes to those that each worker gave before."""
    weight = np.maximum(before.n_votes + m.weight, 1e-9)
    mean = (before.n_votes * before.seen_mean + m.score) / weight
    squares = before.n_votes * (before.seen_variance + before.seen_mean**2) + m.score_squared
    variance = np.maximum(squares / weight - mean**2, 0)
    return replace(
        raters, n_votes=before.n_votes + m.n_votes, seen_mean=mean, seen_variance=variance
    )
