"""Label a classifier's rows from their features and their votes together.

A classifier has seen its training rows' votes, so its predictions there would count them twice.
Out-of-fold predictions have not, and `Consensus` takes those as its prior.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from crowdfast._data.grouped import GroupedVotes
from crowdfast._engine.model import Parameters
from crowdfast._engine.observations import Observations
from crowdfast._engine.result import FitResult
from crowdfast._engine.store import LocalVotes
from crowdfast._estimators.classifier_result import ClassifierResult, by_confusions
from crowdfast._estimators.consensus import Consensus
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import CrowdfastWarning

_SUSPECT = 0.1  # the share of votes from one-label workers at which it is worth looking for rules
_BUSY = 5  # votes, below which one label is all that a person could be expected to give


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
    posterior = seen.posterior(by_confusions(result, seen, prior), labels_unvoted=True)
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


def _votes_by_cell(votes: GroupedVotes) -> Any:
    return np.bincount(votes.codes, minlength=len(votes.cells))
