"""Results for each task, turned into pandas objects on first use."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.cells import Cells, sum_by
from crowdfast._data.matching import locate
from crowdfast._engine import passes
from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import Statistics
from crowdfast._kernels import _tasks, _workers
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Flags, Floats, Integers
from crowdfast._votes import Votes

_TIE = 1e-9  # runners-up this close differ only by the order of additions


@dataclass(eq=False)
class TaskResults:
    """The posterior of each task in `votes`."""

    votes: Votes
    classes: pd.Index
    gold: Codes | None
    posterior: Floats
    #: Whether the posterior draws on features, so that even a task's only vote can be checked.
    featured: bool = False
    #: Results on a cluster give tables and a record, but not `posterior`.
    in_memory = True

    @cached_property
    def choice(self) -> tuple[Codes, Flags]:
        """Each task's likeliest class, and whether another ties with it."""
        return passes.choose(self.posterior)

    @cached_property
    def labels(self) -> pd.Series:
        return pd.Series(
            self.classes.array.take(self.choice[0]), self.votes.tasks, name="agg_label", copy=False
        )

    @cached_property
    def probas(self) -> pd.DataFrame:
        return pd.DataFrame(self.posterior, self.votes.tasks, self.classes, copy=True)

    @cached_property
    def cell_labels(self) -> Codes:
        """The label of each of the votes' cells, as a column of the posterior."""
        votes = self.votes
        if votes.classes is self.classes:
            return votes._cells.label
        return locate(votes.classes, self.classes, loosely=True)[votes._cells.label]

    def table(self) -> pd.DataFrame:
        """Return each task's label and runner-up, their probabilities, its votes, and any tie."""
        chosen, tied = self.choice
        second, confidence, second_confidence = np.empty_like(chosen), *np.empty((2, len(chosen)))
        _tasks.runners_up(self.posterior, chosen, _TIE, confidence, second, second_confidence)
        columns = {
            "label": self.classes.array.take(chosen),
            "confidence": confidence,
            "n_votes": self.votes.votes_per_task,
            "tie": tied.copy(),
            "runner_up": optional(self.classes, second),
            "runner_up_confidence": second_confidence,
        }
        return pd.DataFrame(columns, self.votes.tasks, copy=False)

    def record(
        self, learned: Statistics, earlier: Statistics | None, n_threads: int | None
    ) -> Statistics:
        """Count these votes against this posterior, and add the `earlier` batches' record.

        A model's own tally serves its M-step, and may be surer than the probabilities that it
        reports. Workers are judged by a record instead. Its `by_worker["checks"]` says how much
        the counts are worth, as `_workers.count` describes.
        """
        votes, workers, classes = self.votes, learned.workers, learned.classes
        rows = Rows(
            votes._offsets, votes._codes, len(votes._cells), self.gold, None, self.posterior
        )
        with threads.limit(n_threads):
            blocks = ThreadBackend.split(rows, len(classes))
            counts, checks = blocks.sum(count_votes, self.cell_labels, 1 if self.featured else 2)
        past = Statistics.nothing(workers, classes, learned.loose_labels)
        past = earlier.widened(workers, classes) if earlier else past
        worker = locate(votes.workers, workers)[votes._cells.worker]
        own, places = Cells.distinct(
            len(workers), len(classes), worker, votes._cells.heard, self.cell_labels
        )
        cells, own_places, past_places = own.union(past.cells)
        tally = sum_by(own_places[places], len(cells), counts)[None]
        tally[:, past_places] += past.tally
        checks = sum_by(worker, len(workers), checks)
        checks += np.nan_to_num(past.by_worker.get("checks", 0.0))
        totals = past.totals + np.ones(len(rows)) @ self.posterior
        return replace(past, cells=cells, tally=tally, totals=totals, by_worker={"checks": checks})


def optional(values: pd.Index, codes: Integers) -> pd.Categorical[Any]:
    """Return values[codes], missing where a code is -1. Whole numbers stay whole."""
    return pd.Categorical.from_codes(codes, values.rename(None), validate=False)


def count_votes(rows: Rows, labels: Codes, least: int) -> tuple[Floats, Floats]:
    """Return the counts and checks of `_workers.count`, for rows whose features are a posterior."""
    posterior = rows.features
    counts, checks = np.zeros((rows.n_cells, posterior.shape[1])), np.zeros((rows.n_cells, 3))
    _workers.count(rows.offsets, rows.cells, labels, posterior, rows.gold, least, counts, checks)
    return counts, checks
