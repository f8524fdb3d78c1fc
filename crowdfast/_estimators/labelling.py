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

from crowdfast._components.copying import with_leaders
from crowdfast._components.linear_weights import LinearParameters
from crowdfast._components.regression.joint_fit import doubting
from crowdfast._components.regression.recalibration import Recalibration, scores_of
from crowdfast._components.regression.scaling import Scaling
from crowdfast._data.features import Features
from crowdfast._data.grouped import GroupedVotes
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import MakeAnnotators, train
from crowdfast._engine.model import Parameters
from crowdfast._engine.observations import Observations
from crowdfast._engine.result import FitResult
from crowdfast._engine.statistics import Statistics
from crowdfast._engine.store import LocalVotes
from crowdfast._estimators.consensus import Consensus
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import CrowdfastWarning

_SETTLED = Stopping(300, 1e-7, rough=True)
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
    result: FitResult, out_of_fold: Callable[[], Floats | None], own_model: MakeAnnotators | None
) -> FitResult:
    """Return a fit's labeller: `Consensus`, unless the fit keeps its `own_model` of workers."""
    seen, prior = result.observations, out_of_fold()
    assert seen is not None
    if prior is None or own_model is None:
        return consensus(seen, prior)
    prior = np.where(np.isnan(prior), result.parameters.prevalence, prior)
    store = LocalVotes(seen.store.in_memory(), Features.of(scores_of(prior)))
    batch = replace(seen, store=store).batch()
    nobody = with_leaders(Statistics.empty(seen.workers, seen.domain), result.parameters.leaders)
    warm = result.statistics if batch.overlap else doubting(batch, nobody, own_model)
    classes = Recalibration(Scaling.of(batch.tasks), len(seen.domain))
    fit = train(batch, nobody, own_model, classes, _SETTLED, warm)
    weights = classes.scaling.raw(fit.weights)
    parameters = LinearParameters(
        **vars(fit.parameters),
        coef=weights[:-1].T.copy(),
        intercept=weights[-1],
        feature_names=None,
    )
    return FitResult.of(result.name, {}, replace(fit, parameters=parameters), seen, featured=True)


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
