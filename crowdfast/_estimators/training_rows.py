"""A regression's rows: features, with votes or soft labels, gold and weights."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from crowdfast._data.features import Features
from crowdfast._data.grouped import GroupedVotes
from crowdfast._engine.backend import Backend, ThreadBackend
from crowdfast._engine.batch import Batch
from crowdfast._engine.model import Parameters
from crowdfast._engine.observations import Observations
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import Statistics
from crowdfast._engine.store import LocalVotes
from crowdfast._estimators.block_labels import taught
from crowdfast._estimators.targets import SoftLabels, Targets
from crowdfast._utils.arrays import Flags, Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import within


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """All but the features. Rows with `soft` labels learn from those, and not their votes."""

    #: The votes and gold, if there are votes; and the model's workers and classes, with no counts.
    seen: Observations | None
    statistics: Statistics
    soft: Floats | None
    weights: Floats | None
    #: What turns the votes into soft labels, if they are those of rules.
    teacher: Parameters | None = None

    @classmethod
    def of(cls, targets: Targets, sample_weight: Any) -> TrainingRows:
        weights, labels = read_weights(sample_weight, len(targets)), targets.labels
        if isinstance(labels, GroupedVotes):
            seen = Observations(LocalVotes(labels), labels.workers, targets.domain, targets.gold)
            return cls(seen, Statistics.empty(seen.workers, seen.domain), None, weights)
        nobody = Statistics.empty(pd.Index([], name="worker"), targets.domain)
        return cls(None, nobody, _with_gold(labels, targets), weights)

    def batch(self, matrix: Any, chosen: Flags | None = None) -> Batch:
        """Return the rows in blocks. Any that are not `chosen` get the weight 0.

        `matrix` is None where the votes are on a cluster, with their features.
        """
        weights = self.weights
        if chosen is not None:
            weights = np.where(chosen, 1.0 if weights is None else weights, 0.0)
        if (seen := self.seen) is None:
            rows = replace(Rows.without_votes(Features.of(matrix, self.soft)), weights=weights)
            blocks = ThreadBackend.split(rows, len(self.statistics.classes))
            batch = Batch(self.statistics.cells, blocks, len(rows), overlap=True, has_gold=False)
        elif matrix is None:
            batch = seen.batch()
        else:
            store = WeightedVotes(seen.store.in_memory(), Features.of(matrix, self.soft), weights)
            batch = replace(seen, store=store).batch()
        if weights is not None:  # the tolerance is for each vote, so it must scale with them
            total = weights @ seen.store.in_memory().votes_per_task if seen else weights.sum()
            batch.n_votes = cast(int, total or 1)
        return taught(batch, self.teacher) if self.teacher else batch


@dataclass(frozen=True, eq=False)
class WeightedVotes(LocalVotes):
    """Votes whose tasks each count as often as their weight says."""

    weights: Floats | None = None

    def backend(self, gold: Any, n_classes: int) -> Backend[Rows]:
        rows = replace(Rows.of(self.votes, gold, self.features), weights=self.weights)
        return ThreadBackend.split(rows, n_classes)


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """Return a weight for each row, or None if there are none."""
    if sample_weight is None:
        return None
    weights = within("sample_weight", sample_weight, 0, 1e100)
    if np.shape(weights) not in ((), (n_rows,)):
        raise InputError(
            f"sample_weight needs a weight for each of X's {n_rows:,} rows, but has the shape "
            f"{weights.shape}"
        )
    if not np.any(weights):
        raise InputError("every sample_weight is zero")
    return np.full(n_rows, weights)


def _with_gold(soft: SoftLabels, targets: Targets) -> Floats:
    """Return soft labels in which a known class has the probability 1."""
    if targets.gold is None:
        return soft.probabilities
    values = np.zeros((len(targets), len(targets.domain)))
    values[:, targets.domain.locate(soft.classes)] = soft.probabilities
    values[np.isnan(soft.probabilities[:, 0])] = np.nan
    known = targets.gold >= 0
    values[known] = targets.gold[known, None] == np.arange(len(targets.domain))
    return values
