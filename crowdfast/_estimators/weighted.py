"""Aggregators that find a weight for each worker, and then take a weighted vote."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd

from crowdfast._components.weighted_votes import WeightedParameters, WorkerWeights, elect_by_weight
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Convergence, Fit
from crowdfast._engine.observations import Observations
from crowdfast._engine.posterior import Posterior
from crowdfast._engine.result import FitResult, Start
from crowdfast._engine.statistics import reindexed
from crowdfast._estimators.consensus import Consensus
from crowdfast._estimators.estimator import Format
from crowdfast._estimators.saved.weighted_format import WEIGHTED_FIT
from crowdfast._estimators.textbook import Textbook
from crowdfast._utils import threads
from crowdfast._utils.errors import warn
from crowdfast._votes import as_votes


@dataclass(frozen=True)
class Weighing:
    """Weights, how far each iteration moved them, and whether they came to rest."""

    weights: WorkerWeights
    steps: tuple[float, ...] = ()
    converged: bool = True


@dataclass(eq=False)
class WeightedVote(Textbook):
    """As in crowd-kit, `labels_` and `probas_` are those of the last fit or prediction.

    Over several batches, a worker's weights are averaged by the votes behind them.
    """

    saved_as: ClassVar[Format] = WEIGHTED_FIT
    _collapses: ClassVar[bool] = True
    _second_opinion = Consensus.fit_observations
    _predicted = cast("FitResult | None", None)

    @abstractmethod
    def _find_weights(self, batch: Batch) -> Weighing:
        """Find the workers' weights in a batch."""

    @property
    def labels_(self) -> pd.Series:
        """Each task's heaviest class (the first, if several tie); empty if it has no votes."""
        return self._predicted.tasks.labels if self._predicted else super().labels_

    @property
    def probas_(self) -> pd.DataFrame:
        """Each class's share of a task's weight."""
        return self._predicted.tasks.frame if self._predicted else super().probas_

    def _skills(self) -> pd.Series:
        result = self.result_
        return pd.Series(weights_of(result).values, result.workers, name="skill", copy=True)

    def _learn(self, batch: Batch, start: Start) -> Fit:
        if not start.can_check(batch):
            warn(
                "no two workers share a task, so skill cannot be measured: the labels are the votes"
            )
        found = self._find_weights(batch)
        weights = found.weights
        if start.last:
            old, workers = weights_of(start.last), (start.last.workers, start.earlier.workers)
            before = reindexed(old.evidence, *workers, 0.0)
            sums = reindexed(old.values, *workers, 0.0) * before + weights.values * weights.evidence
            evidence = before + weights.evidence
            weights = WorkerWeights.measured(sums / np.maximum(evidence, 1), evidence)
        fit = elect_by_weight(self._to_label(batch), start, weights)
        if not found.steps:
            return fit
        history = tuple((-np.minimum.accumulate(found.steps)).tolist())
        convergence = Convergence(fit.convergence.log_likelihood, history, found.converged)
        return replace(fit, convergence=convergence)

    def _to_label(self, batch: Batch) -> Batch:
        """Return the batch that the weighted vote is taken on."""
        return batch

    def _predict(self, votes: Any) -> Posterior:
        with threads.limit(self.n_threads):
            result, store = self.result_, as_votes(votes).store
            posterior = result.predict(store)
        seen = Observations(store, result.workers, result.statistics.domain)
        self._predicted = replace(result, observations=seen, posterior=posterior)
        return posterior

    def _fit(self, source: Any, true_labels: Any) -> Self:
        super()._fit(source, true_labels)
        self._predicted = None
        return self

    def _keep(self, result: FitResult) -> Self:
        self._predicted = None
        return super()._keep(result)


def weights_of(result: FitResult) -> WorkerWeights:
    return cast(WeightedParameters, result.parameters).weights
