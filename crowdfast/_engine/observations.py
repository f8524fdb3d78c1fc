"""Votes and gold, in the terms of a model's workers and classes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.domain import Domain
from crowdfast._data.matching import example, locate, unite
from crowdfast._engine.batch import Batch
from crowdfast._engine.posterior import Posterior
from crowdfast._engine.store import VoteStore
from crowdfast._utils.errors import InputError

#: Up to this many classes, or entries in all, dense passes are as fast as sparse ones.
FEW_CLASSES, SMALL_TABLE = 16, 2**18
_SPARSE_COST = 32  # a sparse pass takes as long as a dense one with this many classes


@dataclass(frozen=True, eq=False)
class Observations:
    """What one fit or prediction is given."""

    store: VoteStore
    #: The model's workers and classes. Workers who are not among them are numbered after them.
    workers: pd.Index
    domain: Domain
    #: The tasks' known classes, as the store's `match_gold` returns them.
    gold: Any = None

    @classmethod
    def first(cls, store: VoteStore, true_labels: Any = None) -> Observations:
        """Return the observations of a new model."""
        outline = store.outline
        gold, domain = store.match_gold(true_labels, outline.domain)
        return cls(store, outline.workers, domain, gold)

    @classmethod
    def further(
        cls, store: VoteStore, true_labels: Any, workers: pd.Index, domain: Domain
    ) -> Observations:
        """Return a further batch, and add its new workers and classes to a model's."""
        outline = store.outline
        gold, domain = store.match_gold(true_labels, domain.including(outline.domain.labels))
        return cls(store, unite(workers, outline.workers).rename("worker"), domain, gold)

    @classmethod
    def to_predict(cls, store: VoteStore, workers: pd.Index, domain: Domain) -> Observations:
        """Return votes for a model to label. It must know their classes."""
        outline = store.outline
        voted = outline.domain.labels[pd.unique(outline.cells.label)]
        if (found := domain.locate(voted)).min() < 0:
            raise InputError(
                f"the label {example(voted, int(found.argmin()))} is not among the model's classes "
                f"{domain.labels[:12].tolist()}; partial_fit accepts new classes"
            )
        return cls(store, workers, domain)

    @property
    def many_classes(self) -> bool:
        """Whether tables with a column a class would cost clearly more than the votes do."""
        own, n_classes = self.store.outline, len(self.domain)
        return n_classes > FEW_CLASSES and (len(own.cells) + own.n_tasks) * n_classes > SMALL_TABLE

    def batch(self, collapsed: bool = False) -> Batch:
        """Return the votes in blocks, with the model's numbers for workers and classes."""
        own, n_classes = self.store.outline, len(self.domain)
        backend = self.store.backend(self.gold, _SPARSE_COST if collapsed else n_classes)
        cells = own.cells.in_form(collapsed)
        batch = Batch(cells, backend, own.n_votes, own.overlap, self.gold is not None)
        if self.workers is own.workers and self.domain is own.domain:
            return batch
        workers = locate(own.workers, self.workers)
        n_known, new = len(self.workers), np.flatnonzero(workers < 0)
        workers[new] = n_known + np.arange(len(new))
        classes = self.domain.locate(own.domain.labels)
        return batch.recoded(*cells.renamed(n_known + len(new), n_classes, workers, classes))

    def posterior(self, values: Any, labels_unvoted: bool = False) -> Posterior:
        """Label the probabilities that a pass over `batch` wrote."""
        return self.store.posterior(values, self.domain, self.gold, labels_unvoted)
