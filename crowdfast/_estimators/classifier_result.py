"""The result of a classifier's fit."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from crowdfast._components.linear_weights import LinearParameters, log_proba
from crowdfast._components.regression.recalibration import scores_of
from crowdfast._data.grouped import GroupedVotes
from crowdfast._engine.em import Fit
from crowdfast._engine.observations import Observations
from crowdfast._engine.posterior import Posterior
from crowdfast._engine.result import FitResult
from crowdfast._engine.store import LocalVotes
from crowdfast._utils.arrays import Floats


class Labeller:
    """A fit to the votes with a classifier's prior. It is made when it is first needed."""

    def __init__(self, make: Callable[[], FitResult] | FitResult) -> None:
        self._held = make

    @property
    def result(self) -> FitResult:
        if not isinstance(held := self._held, FitResult):
            self._held = held = held()  # which lets go of the features
        return held

    def __reduce__(self) -> tuple[Any, ...]:
        return Labeller, (self.result,)


@dataclass(frozen=True, eq=False)
class ClassifierResult(FitResult):
    """A classifier's fit. Its tasks are labelled, and its workers judged, by its `labeller`."""

    labeller: Labeller | None = None
    #: Whether the workers are labelling rules, which a confusion matrix cannot describe.
    ruled: bool = False
    #: The training rows' probabilities, where they had no votes but soft or single labels.
    soft_posterior: Floats | None = None

    @classmethod
    def of_fit(
        cls, name: str, settings: Mapping[str, Any], fit: Fit, seen: Observations | None
    ) -> ClassifierResult:
        return cast(ClassifierResult, cls.of(name, settings, fit, seen, featured=True))

    @property
    def judge(self) -> FitResult:
        return self.labeller.result if self.labeller else self

    @property
    def tasks(self) -> Posterior:
        return self.judge.tasks if self.labeller else super().tasks

    def combine(self, votes: GroupedVotes, prior: Floats) -> Floats:
        """Return new tasks' probabilities, given their votes and the classifier's `prior`."""
        judge, parameters = self.judge, self.judge.parameters
        if not isinstance(parameters, LinearParameters):
            posterior = judge.predict(LocalVotes(votes, prior)).in_memory
            assert posterior is not None
            return posterior.values
        if judge is not self:
            scores = scores_of(prior) @ parameters.coef.T + parameters.intercept
            prior = np.exp(log_proba(scores, prior.shape[1]))
        seen = Observations.to_predict(LocalVotes(votes), judge.workers, judge.statistics.domain)
        batch = parameters.heard(seen.batch())
        evidence, _ = batch.infer(parameters.log_prob(batch.cells), np.zeros(prior.shape[1]))
        joint = evidence * np.maximum(prior, 1e-300)
        return joint / joint.sum(axis=1, keepdims=True)
