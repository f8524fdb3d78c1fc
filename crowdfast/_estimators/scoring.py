"""Score a classifier on labels that it did not learn from, however noisy they are."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import special

from crowdfast._components.copying import TiedCopyingParameters, copying_model
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import locate
from crowdfast._engine.model import Parameters
from crowdfast._engine.observations import Observations
from crowdfast._engine.result import FitResult
from crowdfast._engine.store import LocalVotes
from crowdfast._estimators.classifier_result import ClassifierResult
from crowdfast._estimators.targets import SoftLabels, Targets
from crowdfast._estimators.training_rows import WeightedVotes, read_weights
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError

_UNSEEN = np.log(1e-10)  # the log-probability of a class that the training rows lacked


def score(result: ClassifierResult, log_proba: Floats, given: Targets, weights: Any) -> float:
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
    if result.ruled:
        implied = result.judge.predict(LocalVotes(targets)).frame.to_numpy()
        return _mean((implied * np.maximum(log_proba, _UNSEEN)).sum(axis=1), weights)
    weights = read_weights(weights, len(log_proba))
    n_votes = len(targets) if weights is None else weights @ targets.votes_per_task
    if not n_votes:
        raise InputError("no row has both a vote and a sample_weight above zero")
    return float(_log_likelihood(result, log_proba, targets, weights) / n_votes)


def _log_likelihood(
    result: FitResult, log_proba: Floats, votes: GroupedVotes, weights: Floats | None
) -> float:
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
    batch = parameters.heard(replace(seen, store=WeightedVotes(votes, None, weights)).batch())
    table, flat = parameters.log_prob(batch.cells), np.zeros(len(seen.domain))
    evidence, total = batch.infer(table, flat)[0], batch.count(table, flat)[0]
    # That gave every class the same prior. Put the classifier's in its place.
    logs = special.logsumexp(_among(log_proba, known.classes, seen.domain.labels), 1, evidence)
    rest = logs * (votes.votes_per_task > 0)
    return float(total + (rest.sum() if weights is None else weights @ rest))


def _among(log_proba: Floats, classes: pd.Index, wanted: pd.Index) -> Floats:
    places = locate(wanted, classes)
    return np.where(places < 0, _UNSEEN, log_proba[:, places])


def _mean(values: Floats, weights: Any) -> float:
    given = ~np.isnan(values)
    if weights is not None:
        weights = cast(Floats, read_weights(weights, len(values)))[given]
        if not weights.any():
            raise InputError("no row has both a label and a sample_weight above zero")
    return float(np.average(values[given], weights=weights))
