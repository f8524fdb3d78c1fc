"""Label a classifier's rows from their features and their votes together.

A classifier has seen its training rows' votes, so its predictions there would count them twice.
Out-of-fold predictions have not, and `Consensus` takes those as its prior.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from crowdfast._data.grouped import GroupedVotes
from crowdfast._engine.em import Fit
from crowdfast._engine.model import Parameters
from crowdfast._engine.observations import Observations
from crowdfast._engine.posterior import Posterior
from crowdfast._engine.result import FitResult
from crowdfast._engine.store import LocalVotes
from crowdfast._estimators.consensus import Consensus
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import CrowdfastWarning

_SUSPECT = 0.1  # the share of votes from one-label workers at which it is worth looking for rules
_BUSY = 5  # votes, below which one label is all that a person could be expected to give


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

    @property
    def by_consensus(self) -> bool:
        """Whether `Consensus` is the labeller, and not the fit's own confusion matrices."""
        return self.labeller is not None and self.judge.name == Consensus.__name__

    def combine(self, votes: GroupedVotes, prior: Floats) -> Floats:
        """Return new tasks' probabilities, given their votes and the classifier's `prior`."""
        if self.by_consensus:
            posterior = self.judge.predict(LocalVotes(votes, prior)).in_memory
            assert posterior is not None
            return posterior.values
        seen = Observations.to_predict(LocalVotes(votes), self.workers, self.statistics.domain)
        return _by_confusions(self, seen, prior)


def consensus(seen: Observations, prior: Floats | None = None) -> FitResult:
    """Return the default model's fit to the votes, with any out-of-fold `prior`."""
    if prior is not None:
        seen = replace(seen, store=LocalVotes(seen.store.in_memory(), prior))
    return Consensus.fit_observations(seen)


def quiet_consensus(seen: Observations) -> FitResult:
    """Return a first fit to the votes alone. The labeller will say whatever there is to say."""
    with warnings.catch_warnings(action="ignore", category=CrowdfastWarning):
        return consensus(seen)


def relabel(
    result: ClassifierResult, out_of_fold: Callable[[], Floats | None], own_model: bool
) -> FitResult:
    """Return a fit's labeller: `Consensus`, unless the fit keeps its `own_model` of workers."""
    seen, prior = result.observations, out_of_fold()
    assert seen is not None
    if prior is None or not own_model:
        return consensus(seen, prior)
    posterior = seen.posterior(_by_confusions(result, seen, prior), labels_unvoted=True)
    shared = {name: getattr(result, name) for name in ("statistics", "parameters", "convergence")}
    return FitResult(
        result.name,
        result.settings,
        **shared,
        observations=seen,
        posterior=posterior,
        featured=True,
    )


def rule_model(seen: Observations) -> Parameters | None:
    """Return the default model's parameters if the workers are rules, and otherwise None.

    A rule's label is the same whatever the class, so a confusion matrix learns nothing from it.
    What tells is whether it fires, which `Consensus` models.
    """
    cells = seen.store.outline.cells
    single = np.bincount(cells.worker)[cells.worker] == 1
    if not single.any() or len(seen.domain) < 2:
        return None
    votes = seen.store.sum(_votes_by_cell)
    if votes @ (single & (votes >= _BUSY)) < _SUSPECT * votes.sum():
        return None
    found = quiet_consensus(seen).parameters
    return found if found.labels_unvoted else None


def _by_confusions(result: FitResult, seen: Observations, prior: Floats) -> Floats:
    """Return the posterior of independent votes, under a prior for each task."""
    batch = result.parameters.heard(seen.batch())
    evidence, _ = batch.infer(result.parameters.log_prob(batch.cells), np.zeros(len(seen.domain)))
    joint = evidence * np.maximum(prior, 1e-300)
    return joint / joint.sum(axis=1, keepdims=True)


def _votes_by_cell(votes: GroupedVotes) -> Any:
    return np.bincount(votes.codes, minlength=len(votes.cells))
