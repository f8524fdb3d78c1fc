"""Score a classifier on labels that it did not learn from, however noisy they are."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from crowdfast._components.copying import TiedCopyingParameters, copying_model
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import locate
from crowdfast._engine.model import Parameters, infer
from crowdfast._engine.observations import Observations
from crowdfast._engine.result import FitResult
from crowdfast._engine.store import LocalVotes
from crowdfast._estimators.targets import SoftLabels, Targets
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import within

_UNSEEN = np.log(1e-10)  # the log-probability of a class that the training rows lacked


def score(result: FitResult, log_proba: Floats, given: Targets, weights: Any) -> float:
    """Return the accuracy on a plain sequence of labels, and otherwise a mean log-likelihood."""
    classes, targets = result.classes, given.labels
    if isinstance(targets, SoftLabels):
        logs = _among(log_proba, classes, targets.classes)
        return _mean((targets.probabilities * logs).sum(axis=1), weights)
    if given.plain:
        votes = targets
        labelled = votes.votes_per_task > 0
        right = np.full(len(labelled), np.nan)
        said = locate(targets.classes, classes)[votes.cells.label[votes.codes]]
        right[labelled] = said == log_proba[labelled].argmax(axis=1)
        return _mean(right, weights)
    if weights is not None:
        raise InputError("sample_weight cannot be used with votes")
    return _log_likelihood(result, log_proba, targets) / len(targets)


def _log_likelihood(result: FitResult, log_proba: Floats, votes: GroupedVotes) -> float:
    known, parameters = result.statistics, result.parameters
    if not len(known.workers):
        raise InputError("a model fitted to soft labels knows no workers, so cannot score votes")
    if known.domain.locate(votes.classes).min() >= 0:
        seen = Observations.to_predict(LocalVotes(votes), known.workers, known.domain)
    else:  # a fold may hold a class that the training rows lacked
        seen = Observations(LocalVotes(votes), known.workers, known.domain.including(votes.classes))
        wide = known.widened(known.workers, seen.domain)
        tied = isinstance(parameters.annotators, TiedCopyingParameters)
        annotators = copying_model(wide, parameters.annotators.smoothing, tied)
        parameters = Parameters.of(annotators.m_step(wide.by_cause), wide)
    batch = parameters.heard(seen.batch())
    evidence, total = infer(batch, parameters.log_prob(batch.cells), np.zeros(len(seen.domain)))
    # That gave every class the same prior. Put the classifier's in its place.
    logs = _among(log_proba, known.classes, seen.domain.labels)
    return float(total + special.logsumexp(logs, axis=1, b=evidence).sum())


def _among(log_proba: Floats, classes: pd.Index, wanted: pd.Index) -> Floats:
    places = locate(wanted, classes)
    return np.where(places < 0, _UNSEEN, log_proba[:, places])


def _mean(values: Floats, weights: Any) -> float:
    given = ~np.isnan(values)
    if weights is not None:
        weights = within("sample_weight", weights, 0, 1e100)
        if np.shape(weights) != values.shape or not weights[given].any():
            raise InputError("sample_weight needs a weight for each row, not all of them 0")
        weights = weights[given]
    return float(np.average(values[given], weights=weights))
