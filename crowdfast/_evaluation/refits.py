"""Fit a model's votes again, to check it."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.gold import match_gold
from crowdfast._data.matching import locate
from crowdfast._diagnostics.outlook import chance_right
from crowdfast._engine.result import FitResult
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._utils import threads
from crowdfast._utils.arrays import Offsets
from crowdfast._utils.errors import CrowdfastWarning
from crowdfast._votes import load_gold

_FOLDS = 4


def held_out(model: Aggregator, true_labels: Any = None) -> pd.DataFrame:
    """Label the tasks that have gold and votes, each by a fit that lacked its gold.

    `true_labels` adds to the gold that the model was fitted with. The columns are `truth`, `label`,
    `confidence`, `right`, and the task's `place` in the votes.
    """
    result = model.result_
    tasks, used = result.local, _with_gold(result)
    chosen, confidence = tasks.argmax.copy(), chance_right(result)
    fold = np.random.default_rng(0).permutation(len(used)) % _FOLDS
    for hidden in range(min(_FOLDS, len(used))):
        at = used[fold == hidden]
        fitted = _refit(model, at)
        chosen[at] = fitted.local.argmax[at]
        confidence[at] = fitted.judge.local.values[at, chosen[at]]

    votes = tasks.votes
    true_labels = load_gold(true_labels, votes.tasks, tasks.domain)
    given, domain = match_gold(true_labels, votes.tasks, tasks.domain)
    classes = domain.labels
    among, truth = (
        locate(tasks.classes, classes),
        np.full(len(chosen), -1) if given is None else given,
    )
    if tasks.gold is not None:
        truth[used] = among[tasks.gold[used]]
    at = np.flatnonzero((truth >= 0) & (votes.votes_per_task > 0))
    columns = {
        "truth": classes[truth[at]],
        "label": tasks.classes[chosen[at]],
        "confidence": confidence[at],
        "right": truth[at] == among[chosen[at]],
        "place": at,
    }
    return pd.DataFrame(columns, votes.tasks[at])


def _with_gold(result: FitResult) -> Offsets:
    gold = result.local.gold
    return np.empty(0, np.int64) if gold is None else np.flatnonzero(gold >= 0)


def _refit(model: Aggregator, hidden: Offsets) -> FitResult:
    """Fit a new model like this one to its last batch, without the gold of the `hidden` tasks."""
    result = model.result_
    assert result.observations
    gold = result.observations.gold.copy()
    gold[hidden] = -1
    seen = replace(result.observations, gold=gold if gold.max() >= 0 else None)
    quiet = warnings.catch_warnings(action="ignore", category=CrowdfastWarning)  # said once already
    with quiet, threads.limit(model.n_threads):
        return model.fit_observations(seen, **result.settings)
