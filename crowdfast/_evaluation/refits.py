"""Fit a model's votes again, to check it."""

from __future__ import annotations

import warnings
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.gold import match_gold
from crowdfast._data.matching import locate
from crowdfast._diagnostics.outlook import chance_right
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._estimators.consensus import Consensus
from crowdfast._utils.arrays import Offsets
from crowdfast._utils.errors import CrowdfastWarning

_FOLDS = 4


def second_opinion(model: Aggregator, learned: Statistics) -> Aggregator:
    """Return the default model, fitted to the same tasks and gold."""
    return _refit(Consensus(n_threads=model.n_threads), model, _with_gold(model))


def held_out(model: Aggregator, true_labels: Any = None) -> pd.DataFrame:
    """Label the tasks that have gold and votes, each by a fit that lacked its gold.

    `true_labels` adds to the gold that the model was fitted with. The columns are `truth`, `label`,
    `confidence`, `right`, and the task's `place` in the votes.
    """
    tasks, used = model._tasks, _with_gold(model)
    chosen, confidence = tasks.choice[0].copy(), chance_right(model)
    fold = np.random.default_rng(0).permutation(len(used)) % _FOLDS
    for hidden in range(min(_FOLDS, len(used))):
        fitted, at = _refit(copy(model), model, used[fold != hidden]), used[fold == hidden]
        chosen[at] = fitted._tasks.choice[0][at]
        confidence[at] = fitted._judge._tasks.posterior[at, chosen[at]]

    votes = tasks.votes
    given, classes = match_gold(true_labels, votes.tasks, tasks.classes, loosely=votes.loose_labels)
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


def _with_gold(model: Aggregator) -> Offsets:
    gold = model._tasks.gold
    return np.empty(0, np.int64) if gold is None else np.flatnonzero(gold >= 0)


def _refit(fresh: Aggregator, model: Aggregator, told: Offsets) -> Aggregator:
    """Fit `fresh` to a model's last batch, on its workers and classes, and the gold at `told`."""
    tasks, learned = model._tasks, model._fit.learned
    known = told if tasks.gold is None else tasks.gold[told]
    gold = pd.Series(tasks.classes[known], tasks.votes.tasks[told])
    blank = Statistics.nothing(learned.workers, learned.classes, learned.loose_labels)
    with warnings.catch_warnings(action="ignore", category=CrowdfastWarning):  # said once already
        return fresh._absorb(tasks.votes, gold, blank)
