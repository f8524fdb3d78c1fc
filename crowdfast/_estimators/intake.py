"""Put new votes and a model's knowledge in the same terms."""

from __future__ import annotations

from functools import singledispatch
from typing import Any

import pandas as pd

from crowdfast._data.gold import match_gold
from crowdfast._data.matching import example, locate, unite
from crowdfast._engine.backend import Backend, ThreadBackend
from crowdfast._engine.batch import Batch
from crowdfast._engine.posterior import TaskResults
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Codes
from crowdfast._utils.errors import InputError
from crowdfast._votes import Votes


def meet(
    votes: Votes, earlier: Statistics | None, true_labels: Any
) -> tuple[Statistics, Codes | None]:
    """Return `earlier` widened to these votes' workers and classes, and each task's gold class."""
    workers, classes, loosely = votes.workers, votes.classes, votes.loose_labels
    if earlier:
        loosely = earlier.loose_labels
        workers = unite(earlier.workers, workers).rename("worker")
        classes = unite(earlier.classes, classes, loosely=loosely).rename("label")
    true_labels = votes.gold if true_labels is None else true_labels
    gold, classes = find_gold(votes, true_labels, classes, loosely)
    if earlier:
        return earlier.widened(workers, classes), gold
    return Statistics.nothing(workers, classes, loosely), gold


def refuse_new_classes(votes: Votes, learned: Statistics) -> None:
    """Raise if the votes have a label that the model has never seen."""
    voted = votes.classes[pd.unique(votes._cells.label)]
    found = locate(voted, learned.classes, loosely=learned.loose_labels)
    if found.min() < 0:
        raise InputError(
            f"the label {example(voted, int(found.argmin()))} is not among the model's classes "
            f"{learned.classes[:12].tolist()}; partial_fit accepts new classes"
        )


# Votes on a cluster have their own versions of the next three, in cluster/intake.py.


@singledispatch
def find_gold(
    votes: Votes, true_labels: Any, classes: pd.Index, loosely: bool
) -> tuple[Any, pd.Index]:
    """Return each task's known class, and `classes` with any that only gold has."""
    return match_gold(true_labels, votes.tasks, classes, loosely=loosely)


@singledispatch
def task_results(
    votes: Votes, classes: pd.Index, gold: Any, posterior: Any, featured: bool = False
) -> TaskResults:
    """Return the results for the votes' tasks."""
    return TaskResults(votes, classes, gold, posterior, featured)


@singledispatch
def open_batch(
    votes: Votes, learned: Statistics, gold: Codes | None, features: Any = None
) -> Batch:
    """Return the votes in blocks, with the workers and classes numbered as in `learned`."""
    rows = Rows(votes._offsets, votes._codes, len(votes._cells), gold, features=features)
    blocks = ThreadBackend.split(rows, len(learned.classes))
    return as_batch(votes, blocks, learned, gold is not None)


def as_batch(votes: Votes, blocks: Backend, learned: Statistics, has_gold: bool) -> Batch:
    """Renumber the workers and classes of blocks of `votes` as in `learned`."""
    batch = Batch(votes._cells, blocks, len(votes), votes.overlap, has_gold)
    if learned.workers is votes.workers and learned.classes is votes.classes:
        return batch
    workers = locate(votes.workers, learned.workers)
    classes = locate(votes.classes, learned.classes, loosely=learned.loose_labels)
    sizes = len(learned.workers), len(learned.classes)
    return batch.recoded(*votes._cells.renamed(*sizes, workers, classes))
