"""All that a fitted model knows of a crowd: counts and a few values, and nothing about tasks."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.cells import Cells
from crowdfast._data.matching import locate
from crowdfast._utils.arrays import Codes, Floats


@dataclass(frozen=True)
class Statistics:
    """Expected counts, from which an annotator model derives its parameters.

    Counts add, and a new worker, class or cell simply has none. So prediction, learning from
    further batches, and saving are written once, for every model.
    """

    workers: pd.Index
    classes: pd.Index
    cells: Cells
    #: Parts × cells × classes: the votes in each cell on tasks of each class. A model with hidden
    #: causes for a vote, such as copying or guessing, has a part for each.
    tally: Floats
    #: The tasks in each class.
    totals: Floats
    #: Labels × classes: all workers' votes, as counted when each batch's fit began.
    pooled: Floats
    #: The worker whom each worker follows, or -1.
    leaders: Codes
    #: A model's own values for each worker; NaN for one it has not met.
    by_worker: dict[str, Floats] = field(default_factory=dict)
    #: A model's own values for the whole crowd.
    overall: dict[str, float] = field(default_factory=dict)
    #: Whether labels match classes in any case, spacing or Unicode form.
    loose_labels: bool = False

    @classmethod
    def nothing(cls, workers: pd.Index, classes: pd.Index, loose_labels: bool) -> Statistics:
        """Return the knowledge of a model that has seen no votes."""
        none, n_classes = np.empty(0, np.int32), len(classes)
        return cls(
            workers,
            classes,
            Cells(len(workers), n_classes, none, none, none),
            np.zeros((1, 0, n_classes)),
            np.zeros(n_classes),
            np.zeros((n_classes, n_classes)),
            np.full(len(workers), -1, np.int32),
            loose_labels=loose_labels,
        )

    @classmethod
    def from_contents(cls, contents: dict[str, Any]) -> Statistics:
        """Undo `contents`. Kernels trust the result, so anything out of range is a ValueError."""
        workers, classes = contents["workers"].rename("worker"), contents["classes"].rename("label")
        sizes = n_workers, n_classes = len(workers), len(classes)
        if not (workers.is_unique and classes.is_unique and n_classes):
            raise ValueError("its workers or classes are not distinct")
        n_cells = len(contents["cell_worker"])

        def checked(name: str, shape: tuple[int, ...], low: int, high: float) -> Any:
            array: Any = np.ascontiguousarray(contents[name], float if high == np.inf else np.int32)
            if array.shape != shape or not ((array >= low) & (array < high)).all():
                raise ValueError(f"{name} has the wrong shape, or a value out of range")
            return array

        cells, places = Cells.distinct(
            *sizes,
            checked("cell_worker", (n_cells,), 0, n_workers),
            checked("cell_heard", (n_cells,), -1, n_classes),
            checked("cell_label", (n_cells,), 0, n_classes),
        )
        by_worker = {name: np.asarray(v, np.float64) for name, v in contents["by_worker"].items()}
        if (places != np.arange(n_cells)).any() or {*map(len, by_worker.values())} - {n_workers}:
            raise ValueError("its cells or workers are out of order")
        return cls(
            workers,
            classes,
            cells,
            checked("tally", (max(1, len(contents["tally"])), n_cells, n_classes), 0, np.inf),
            checked("totals", (n_classes,), 0, np.inf),
            checked("pooled", (n_classes, n_classes), 0, np.inf),
            checked("leaders", (n_workers,), -1, n_workers),
            by_worker,
            dict(contents["overall"]),
            bool(contents["loose_labels"]),
        )

    def contents(self) -> dict[str, Any]:
        """Return the parts that a saved model holds, under the names of the file format."""
        cells = self.cells
        own = {"cell_worker": cells.worker, "cell_heard": cells.heard, "cell_label": cells.label}
        return own | {name: value for name, value in vars(self).items() if name != "cells"}

    @property
    def counts(self) -> Floats:
        """Cells × classes: the tally, whatever each vote's cause."""
        return self.tally[0] if len(self.tally) == 1 else self.tally.sum(axis=0)

    @property
    def crowd_accuracy(self) -> float:
        """The share of `pooled` that is right, with a right vote and a wrong one added."""
        return float((np.trace(self.pooled) + 1) / (self.pooled.sum() + 2))

    def covered_by(self, other: Statistics) -> bool:
        """Return whether `other` has every worker and class of this."""
        pairs = (self.workers, other.workers), (self.classes, other.classes)
        return all(locate(own, others).min() >= 0 for own, others in pairs)

    def on(self, cells: Cells, places: Codes) -> Statistics:
        """Return the same knowledge on more cells, among which its own are at `places`."""
        tally = np.zeros((len(self.tally), len(cells), cells.n_classes))
        tally[:, places] = self.tally
        return replace(self, cells=cells, tally=tally)

    def widened(self, workers: pd.Index, classes: pd.Index) -> Statistics:
        """Return the same knowledge among more workers and classes."""
        if workers.equals(self.workers) and classes.equals(self.classes):
            return self
        worker, label = locate(self.workers, workers), locate(self.classes, classes)
        cells, places = self.cells.renamed(len(workers), len(classes), worker, label)
        wide = Statistics.nothing(workers, classes, self.loose_labels)
        tally = np.zeros((len(self.tally), len(cells), len(classes)))
        tally[:, places[:, None], label] = self.tally
        wide.totals[label] = self.totals
        wide.pooled[label[:, None], label] = self.pooled
        wide.leaders[worker] = np.where(self.leaders < 0, -1, worker[self.leaders])
        for name, values in self.by_worker.items():
            wide.by_worker[name] = np.full((len(workers), *values.shape[1:]), np.nan)
            wide.by_worker[name][worker] = values
        return replace(wide, cells=cells, tally=tally, overall=self.overall)
