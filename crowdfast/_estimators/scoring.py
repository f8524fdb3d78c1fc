"""Score a classifier on labels that it did not learn from, however noisy they are."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from crowdfast._components.class_priors import Prevalence
from crowdfast._data.matching import locate
from crowdfast._engine.em import align
from crowdfast._estimators.crowd_model import CrowdModel
from crowdfast._estimators.intake import meet, open_batch
from crowdfast._estimators.targets import SoftLabels, is_one_column
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import within
from crowdfast._votes import Votes

_UNSEEN = np.log(1e-10)  # the log-probability of a class that the training rows lacked


def score(
    model: Any, log_proba: Floats, y: Any, targets: Votes | SoftLabels, weights: Any
) -> float:
    """Return the accuracy on a plain sequence of labels, and otherwise a mean log-likelihood."""
    classes = pd.Index(model.classes_)
    if isinstance(targets, SoftLabels):
        logs = _among(log_proba, classes, targets.classes)
        return _mean((targets.probabilities * logs).sum(axis=1), weights)
    if is_one_column(y):
        labelled = targets.votes_per_task > 0
        right = np.full(len(labelled), np.nan)
        given = locate(targets.classes, classes)[targets._cells.label[targets._codes]]
        right[labelled] = given == log_proba[labelled].argmax(axis=1)
        return _mean(right, weights)
    if weights is not None:
        raise InputError("sample_weight cannot be used with votes")
    return _log_likelihood(model, log_proba, targets) / len(targets)


def _log_likelihood(model: CrowdModel, log_proba: Floats, votes: Votes) -> float:
    known = model._fit.learned
    if not len(known.workers):
        raise InputError("a model fitted to soft labels knows no workers, so cannot score votes")
    learned, _ = meet(votes, known, None)
    n_classes, equal = len(learned.classes), np.ones(len(learned.classes))
    with threads.limit(model.n_threads):
        batch, learned = align(open_batch(votes, learned, None), learned)
        table = model._annotators(learned).predictive(learned.tally)
        evidence, total = Prevalence(equal, False).infer(batch, table, (equal,))
    # That gave every class the same prior. Put the classifier's in its place.
    logs = _among(log_proba, known.classes, learned.classes)
    return float(total + special.logsumexp(logs, axis=1, b=n_classes * evidence).sum())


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
