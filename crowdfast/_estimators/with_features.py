"""Label a table of features and its votes, as `crowdfast aggregate --features` does."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.matching import example, locate
from crowdfast._estimators.cooperative_classifier import CooperativeClassifier
from crowdfast._estimators.raykar import RaykarClassifier
from crowdfast._io.names import listed
from crowdfast._utils.errors import InputError, counted
from crowdfast._votes import Votes

#: The classifier that adds features to each model of the workers.
CLASSIFIERS = {
    "Consensus": RaykarClassifier,
    "DawidSkene": RaykarClassifier,
    "Cooperative": CooperativeClassifier,
}


def fit_with_features(
    features: pd.DataFrame, votes: Votes, gold: Any, model: str, name: str, n_threads: int | None
) -> RaykarClassifier:
    """Return a classifier whose rows are the tasks with votes, in order, and then the others.

    Every task of the votes must have features. `name` is what a message calls those.
    """
    rows = locate(votes.tasks, features.index)
    if len(lost := votes.tasks[rows < 0].tolist()):
        raise InputError(
            f"{name} has no features for {counted(len(lost), 'task')} of the votes: "
            f"{listed(lost, 3)}; its own ids are like {example(features.index)}"
        )
    order = np.concatenate([rows, np.delete(np.arange(len(features)), rows)], dtype=np.intp)
    return CLASSIFIERS[model](n_threads=n_threads).fit(features.iloc[order], votes, gold)
