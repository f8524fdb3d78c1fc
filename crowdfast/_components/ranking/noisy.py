"""Bradley-Terry with a skill, a side bias and a tie strength for each judge, by variational EM.

Left, right and a tie have odds exp(x / 2), exp(-x / 2) and exp(tie), where
x = skill * (left's score - right's) + side. Every parameter has a normal posterior, so a judge or
an item that is little known moves the others little.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdfast._components.ranking.curvature import Curvature, sum_over_rows
from crowdfast._components.ranking.estimate import Estimate, Information, Judges, Trait
from crowdfast._components.ranking.linkage import centred, find_groups
from crowdfast._components.ranking.student_prior import StudentPrior
from crowdfast._components.ranking.unit import best_unit, unit_variance, upside_down
from crowdfast._data.comparisons import Comparisons, count_outcomes
from crowdfast._engine.driver import Stopping, maximise
from crowdfast._kernels import _bradley_terry
from crowdfast._kernels.builds import best
from crowdfast._utils.arrays import Floats

_SCORE_PRIOR = StudentPrior(degrees=10, usual_spread=1.0, usual_centre=0.0)
# A judge's traits have this many degrees of freedom, plus (_SHOWS_TAILS / comparisons)². Fewer
# comparisons cannot show that a judge is unusual, and heavy tails would only inflate the scale.
_JUDGE_DEGREES, _SHOWS_TAILS = 2.5, 25
_SKILL_SPREAD, _SIDE_SPREAD, _TIE_SPREAD = 0.25, 0.1, 1.0  # before any are seen
_COMMON_SIDE_VARIANCE = 0.25  # a whole crowd seldom picks one side over 73% of the time
_COMMON_TIE_VARIANCE = 9.0
_PASS_COST = 6  # nanoseconds a row
_NEWTON_TOLERANCE = 3e-3


class _Posterior(NamedTuple):
    score: Trait
    skill: Trait
    side: Trait
    tie: Trait


class _State(NamedTuple):
    """A posterior as the driver takes it. The last two have an entry for each of its traits."""

    scores: Floats
    score_variances: Floats
    means: Floats
    variances: Floats
    centres: Floats
    spreads: Floats

    @classmethod
    def of(cls, posterior: _Posterior) -> _State:
        score, *traits = posterior
        return cls(
            score.mean,
            score.variance,
            np.array([trait.mean for trait in traits]),
            np.array([trait.variance for trait in traits]),
            np.array([trait.centre for trait in posterior]),
            np.array([trait.spread for trait in posterior]),
        )

    def posterior(self) -> _Posterior:
        means, variances = [self.scores, *self.means], [self.score_variances, *self.variances]
        return _Posterior(*map(Trait, means, variances, self.centres, self.spreads))


@dataclass(frozen=True)
class _JudgeSums:
    skill_gradient: Floats
    skill_curvature: Floats
    side_gradient: Floats
    side_curvature: Floats
    shared_curvature: Floats
    expected_ties: Floats


def fit_noisy(
    comparisons: Comparisons, stopping: Stopping, sides: bool
) -> tuple[Estimate, Information]:
    """Fit the scores, the judges and their priors. Without `sides`, no judge prefers one."""
    model = _Model(comparisons, sides)
    positive = "score_variances", "variances", "spreads"
    start = _State.of(model.start())
    run = maximise(model.step, start, positive=positive, size=len(comparisons), stopping=stopping)
    posterior = run.best.state.posterior()
    groups = find_groups(comparisons)
    ids = comparisons.judge.values if comparisons.judge else pd.RangeIndex(1)
    tie = posterior.tie if model.tie_prior else None
    estimate = Estimate(
        comparisons.items,
        groups,
        centred(posterior.score.mean, groups),
        np.array(run.history),
        run.converged,
        Judges(ids, model.record, posterior.skill, posterior.side, tie),
    )
    return estimate, model.information(posterior)


class _Model:
    """The comparisons, and a prior for each trait that they can show."""

    def __init__(self, comparisons: Comparisons, sides: bool) -> None:
        self._data, self._n_items = comparisons, len(comparisons.items)
        judge = comparisons.judge
        self._judge = judge.codes if judge else np.zeros(len(comparisons), np.int32)
        n_judges = len(judge.values) if judge else 1
        self.record = count_outcomes(self._judge, n_judges, comparisons.outcome)
        self._weights = np.empty(len(comparisons))

        degrees = _JUDGE_DEGREES + (_SHOWS_TAILS / self.record.sum(1)) ** 2
        n_right, n_ties, n_left = self.record.sum(0)
        self.skill_prior = self.side_prior = self.tie_prior = None
        if n_judges > 1 and self._n_items > 2:  # between two items, skill is only taste
            self.skill_prior = StudentPrior(degrees, _SKILL_SPREAD, 1.0)
        if sides:
            self.side_prior = StudentPrior(degrees, _SIDE_SPREAD, 0.0, _COMMON_SIDE_VARIANCE)
        if n_ties:
            usual = float(np.log(2 * n_ties / (n_left + n_right + 1)))
            self.tie_prior = StudentPrior(degrees, _TIE_SPREAD, usual, _COMMON_TIE_VARIANCE)

    def start(self) -> _Posterior:
        """Begin with equal items and typical judges, each as well known as its count allows."""
        counts, ties = self.record.sum(1), self.record[:, 1].astype(np.float64)

        def typical(prior: StudentPrior | None, curvature: Floats, fixed: float = 0) -> Trait:
            if prior is None:
                return _fixed(len(curvature), fixed)
            variance = 1 / (1 / prior.usual_spread + curvature)
            means = np.full(len(curvature), prior.usual_centre)
            return Trait(means, variance, prior.usual_centre, prior.usual_spread)

        tie = typical(self.tie_prior, ties + 0.5)
        if self.tie_prior:
            tie = replace(tie, mean=np.log((2 * ties + np.exp(tie.centre)) / (counts - ties + 1)))
        met = sum(
            np.bincount(s, minlength=self._n_items) for s in (self._data.left, self._data.right)
        )
        return _Posterior(
            typical(_SCORE_PRIOR, np.asarray(met / 4, np.float64)),
            typical(self.skill_prior, counts / 4, 1),
            typical(self.side_prior, counts / 4),
            tie,
        )

    def step(self, state: _State) -> tuple[float, _State]:
        """Return the evidence lower bound, and the state after the scores' and judges' updates."""
        posterior = state.posterior()
        objective, score = self._update_scores(posterior)
        priors = _SCORE_PRIOR, self.skill_prior, self.side_prior, self.tie_prior
        objective += sum(p.bound(trait) for p, trait in zip(priors, posterior, strict=True) if p)
        objective += (self.record[:, 1] * posterior.tie.mean).sum()
        return objective, _State.of(self._update_judges(posterior._replace(score=score)))

    def information(self, posterior: _Posterior) -> Information:
        """Return the likelihood's shape at a posterior."""
        data, passes = self._data, self._passes(posterior)
        residuals = np.empty(len(data))
        _, sums = sum_over_rows(
            lambda at, sums: passes(at).for_intervals(sums, self._weights[at], residuals[at]),
            len(data),
            (self._n_items, 2),
            _PASS_COST,
        )
        ridge = _SCORE_PRIOR.precision(posterior.score)
        found = Information(
            Curvature(data.left, data.right, self._weights, sums[:, 1], ridge), residuals
        )
        if self.side_prior:
            unmeasured = _COMMON_SIDE_VARIANCE + posterior.side.spread / len(self.record)
            precision = sums[:, 1].sum() / 2 + 1 / unmeasured
            found = replace(found, side_coupling=sums[:, 0].copy(), side_precision=precision)
        if self.skill_prior:
            found = replace(
                found,
                unit_variance=unit_variance(self.skill_prior, posterior.skill, self.record.sum(1)),
                upside_down=upside_down(posterior.skill, self._n_items),
                taste_shown=1 - 1 / (self._n_items - 1),
            )
        return found

    def _update_scores(self, posterior: _Posterior) -> tuple[float, Trait]:
        """Return the expected log-likelihood, and the scores after a Newton step."""
        data, score, passes = self._data, posterior.score, self._passes(posterior)
        total, sums = sum_over_rows(
            lambda at, sums: passes(at).for_items(sums, self._weights[at]),
            len(data),
            (self._n_items, 2),
            _PASS_COST,
        )
        ridge = _SCORE_PRIOR.precision(score)
        curvature = Curvature(data.left, data.right, self._weights, sums[:, 1], ridge)
        mean = score.mean + curvature.solve(sums[:, 0] - ridge * score.mean, _NEWTON_TOLERANCE)
        variance = 1 / curvature.diagonal
        squares = score.spread * (ridge * (mean**2 + variance)).sum()
        return total, Trait(mean, variance, 0.0, _SCORE_PRIOR.spread_of(squares, len(mean)))

    def _update_judges(self, posterior: _Posterior) -> _Posterior:
        score, skill, side, tie = posterior
        sums = self._judge_sums(posterior)
        if self.skill_prior:
            skill = self.skill_prior.update(skill, sums.skill_gradient, sums.skill_curvature)
        if self.side_prior:
            explained = sums.shared_curvature * (skill.mean - posterior.skill.mean)
            side = self.side_prior.update(side, sums.side_gradient - explained, sums.side_curvature)
        if self.tie_prior:
            excess = self.record[:, 1] - sums.expected_ties
            tie = self.tie_prior.update(tie, excess, sums.expected_ties)
        if self.skill_prior:
            score, skill = best_unit(_SCORE_PRIOR, score, self.skill_prior, skill)
        return _Posterior(score, skill, side, tie)

    def _judge_sums(self, posterior: _Posterior) -> _JudgeSums:
        passes, shape = self._passes(posterior), (len(self.record), 6)
        _, sums = sum_over_rows(
            lambda at, sums: passes(at).for_judges(sums), len(self._data), shape, _PASS_COST
        )
        return _JudgeSums(*sums.T.copy())

    def _passes(self, posterior: _Posterior) -> Callable[[slice], _bradley_terry.NoisyPass]:
        """Return a function that sets the kernel up for some of the rows."""
        data, (score, skill, side, tie) = self._data, posterior
        strength = np.exp(np.minimum(tie.mean + tie.variance / 2, 50)) * bool(self.tie_prior)
        items = np.column_stack([score.mean, score.variance])
        judges = np.column_stack([skill.mean, skill.variance, side.mean, side.variance, strength])
        return lambda at: best(_bradley_terry).NoisyPass(
            data.left[at], data.right[at], self._judge[at], data.outcome[at], items, judges
        )


def _fixed(n_judges: int, value: float) -> Trait:
    return Trait(np.full(n_judges, value, float), np.zeros(n_judges), value, 0.0)
