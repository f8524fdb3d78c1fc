"""The stages of a fit.

Each stage is a few rounds. A round runs EM with the workers' profiles fixed, then refits those.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import cast

from crowdfast._components.consensus import dependence, rules, start
from crowdfast._components.consensus.dependence import Products
from crowdfast._components.consensus.parameters import Allowances, ConsensusParameters
from crowdfast._components.consensus.state import Tuned
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import Convergence, Fit, align

ANCHOR = 0.3  # the weight of the vote shares, for each unit of correlation
PANEL_ANCHOR = 0.9  # and in a panel of rules, whose overlaps say little about who is right

_ROUNDS = 8  # the most in a stage
_ROUGH = 1000  # tolerances: where the first round stops
_LAG = 30  # a later one stops at the last one's gain over this, since its profiles will change
_SETTLED = 100  # tolerances: a round that gains less ends its stage
_CHANCE_GAIN = 3.0  # so does one that gains less log-likelihood than this in all,
_OVERFIT_GAIN = 0.05  # or than this share of what overfitting brings

# The first round pools hard: workers who are fitted to a poor start would keep it.
_FIRST = {"strength": 128.0} | dict.fromkeys(
    ["optimism", "correlation", "gold_shift", "gold_tasks", *Products._fields], 0.0
)


class Fitting:
    """A fit to one batch under given leaders. It makes a rough round; `finish` does the rest."""

    def __init__(
        self, batch: Batch, earlier: Tuned, stopping: Stopping, warm: Tuned | None
    ) -> None:
        earlier = replace(earlier, overall=_FIRST | earlier.overall)
        self._batch, self._earlier = align(batch, earlier)
        self._stopping, self._tol = stopping, _ROUGH * stopping.tol
        if earlier.totals.any() or warm or batch.has_gold:
            statistics = cast(Tuned, start.as_known(batch, earlier, warm).statistics)
        else:
            statistics = start.as_equals(self._batch, self._earlier)
        self.model = Allowances(rules.with_suspects(statistics, batch))
        self._round(anchor=0)
        self.model.statistics = rules.confirmed(self.model.statistics)

    def finish(self) -> Fit:
        """Fit independent workers, measure how wrong that is, and allow for it."""
        panel = self.model.statistics.overall["panel"]
        self._measure()
        for _ in range(_ROUNDS if self._run.converged and not panel else 0):
            settled = self._round(anchor=0)
            self._measure()
            if settled:
                break
        # Shared errors pull EM toward any clusters that explain them, which need not be the
        # classes. The vote shares tie each class to its label.
        anchor = PANEL_ANCHOR if panel else ANCHOR * self.model.statistics.overall["correlation"]
        for _ in range(_ROUNDS if anchor else 0):
            if self._round(anchor):
                break
        if self._batch.has_gold:
            self._calibrate()
        model, run = self.model, self._run
        posterior, log_likelihood = model.posterior(self._batch), model.log_likelihood(self._batch)
        parameters = ConsensusParameters.tuned(model.statistics)
        return Fit(model.statistics, parameters, posterior, Convergence.of(run, log_likelihood))

    def _round(self, anchor: float) -> bool:
        """Make a round, and return whether it should be the last of its stage."""
        stopping = replace(self._stopping, tol=self._tol)
        self._run = run = self.model.converge(self._batch, self._earlier, anchor, stopping)
        by_cause, totals = run.best.following
        self.model = Allowances(replace(self.model.statistics, by_cause=by_cause, totals=totals))

        gain, tol = run.history[-1] - run.history[0], self._stopping.tol
        self._tol = max(tol, min(gain / _LAG, _ROUGH * tol))
        # Where votes cannot tell two explanations apart, further rounds only drift between them.
        overfit = self.model.statistics.overall["optimism"] * math.log(len(totals))
        least = max(_SETTLED * tol, _CHANCE_GAIN / self._batch.n_votes, _OVERFIT_GAIN * overfit)
        return gain < least or not run.converged

    def _measure(self) -> None:
        """Set the pooling, optimism and correlation, from this batch and earlier ones together."""
        before, by_cause = self._earlier.overall, self.model.statistics.by_cause
        products, strength, optimism = self.model.survey(self._batch, self._earlier)
        sums = {name: before[name] + value for name, value in products._asdict().items()}
        share = self._batch.n_votes / (self._batch.n_votes + float(self._earlier.by_cause.sum()))
        self.model.note(
            strength=before["strength"] * (strength / before["strength"]) ** share,
            optimism=before["optimism"] + share * (optimism - before["optimism"]),
            correlation=Products(**sums).correlation(
                copied=float(by_cause[1:].sum() / by_cause.sum())
            ),
            **sums,
        )

    def _calibrate(self) -> None:
        """Let gold correct the correlation."""
        overall = self.model.statistics.overall
        n_gold, scores = self.model.score_gold(self._batch)
        if n_gold:
            before, total = overall["gold_shift"], overall["gold_tasks"] + n_gold
            shift = dependence.gold_shift(scores, overall["correlation"])
            self.model.note(gold_shift=before + n_gold / total * (shift - before), gold_tasks=total)
