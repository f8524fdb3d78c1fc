"""The kinds of vote that occur, which are the rows of every table of counts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crowdfast._data.numbering import number_integers
from crowdfast._kernels import _rows
from crowdfast._utils.arrays import Bytes, Codes, Floats, Offsets


@dataclass(frozen=True, eq=False)
class Cells:
    """Cell i is worker[i] answering label[i], having heard the label heard[i] from a leader.

    `heard` is -1 for a worker who answered alone. Cells are sorted by worker, heard and label.
    """

    n_workers: int
    n_classes: int
    worker: Codes
    heard: Codes
    label: Codes
    #: Whether a table on these cells has, in place of a column a class, only two: for the class
    #: that is the cell's label, and for any other.
    collapsed: bool = False

    @classmethod
    def distinct(
        cls, n_workers: int, n_classes: int, worker: Codes, heard: Codes, label: Codes
    ) -> tuple[Cells, Codes]:
        """Return the cells in these triples, and which of them each triple is."""
        keys = (worker.astype(np.int64) * (n_classes + 1) + heard + 1) * n_classes + label
        codes, found = number_integers(keys)
        pair, labels = np.divmod(found, n_classes)
        workers, heard_after = np.divmod(pair, n_classes + 1)
        worker, heard, label = (x.astype(np.int32) for x in (workers, heard_after - 1, labels))
        return cls(n_workers, n_classes, worker, heard, label), codes

    @classmethod
    def every(cls, n_workers: int, n_classes: int) -> Cells:
        """Return a cell for each label from each worker, answering alone."""
        worker, label = np.divmod(np.arange(n_workers * n_classes, dtype=np.int32), n_classes)
        return cls(n_workers, n_classes, worker, np.full_like(worker, -1), label)

    def __len__(self) -> int:
        return len(self.worker)

    @property
    def width(self) -> int:
        """The columns of a table on these cells."""
        return 2 if self.collapsed else self.n_classes

    def in_form(self, collapsed: bool) -> Cells:
        """Return the same cells, for tables that are collapsed or not."""
        return self if collapsed == self.collapsed else replace(self, collapsed=collapsed)

    def collapse(self, counts: Floats) -> Floats:
        """Return each cell's right and wrong votes."""
        right = self.right(counts)
        return np.column_stack([right, np.maximum(np.einsum("ck->c", counts) - right, 0)])

    @cached_property
    def starts(self) -> Offsets:
        """Worker j has the cells starts[j] to starts[j + 1]."""
        return np.cumsum(np.bincount(self.worker + 1, minlength=self.n_workers + 1), dtype=np.int64)

    @cached_property
    def right_places(self) -> Offsets:
        """Where each cell's own label lies in a flattened table."""
        rows = np.arange(len(self), dtype=np.int64) * self.width
        return rows if self.collapsed else rows + self.label

    @cached_property
    def agrees(self) -> Bytes:
        """Whether each cell's label is the one that was heard."""
        return (self.heard == self.label).view(np.uint8)

    @cached_property
    def hearer(self) -> Codes:
        """Each cell's worker, or -1 if nothing was heard."""
        return np.where(self.heard < 0, self.heard, self.worker)

    @cached_property
    def unheard(self) -> tuple[Cells, Codes]:
        """The cells without what was heard, and which of those each cell is."""
        alone = np.full_like(self.heard, -1)
        own, places = Cells.distinct(self.n_workers, self.n_classes, self.worker, alone, self.label)
        return own.in_form(self.collapsed), places

    def widen(self, other: Cells, values: Floats) -> tuple[Cells, Floats, Codes]:
        """Return the cells of both, these cells' `values` on them, and where the other's are.

        The other may have further workers, numbered after these. Its new cells get zeros.
        """
        both, places, own_places = other.union(self)
        widened = np.zeros((len(both), *values.shape[1:]))
        widened[own_places] = values
        return both, widened, places

    def union(self, other: Cells) -> tuple[Cells, Codes, Codes]:
        """Return the cells of both, and where these and the other's are among them."""
        both, codes = Cells.distinct(
            self.n_workers,
            self.n_classes,
            np.concatenate([self.worker, other.worker]),
            np.concatenate([self.heard, other.heard]),
            np.concatenate([self.label, other.label]),
        )
        return both.in_form(self.collapsed), codes[: len(self)], codes[len(self) :]

    def renamed(
        self, n_workers: int, n_classes: int, workers: Codes, classes: Codes
    ) -> tuple[Cells, Codes]:
        """Return the cells with workers[j] for worker j and classes[k] for k, and their places."""
        heard = np.where(self.heard < 0, self.heard, classes[self.heard])
        triples = workers[self.worker], heard, classes[self.label]
        cells, places = Cells.distinct(n_workers, n_classes, *triples)
        return cells.in_form(self.collapsed), places

    def by_worker(self, values: Floats) -> Floats:
        """Add up a value, or a row of values, for each cell over each worker's cells."""
        return sum_by(self.worker, self.n_workers, values)

    def by_label(self, values: Floats) -> Floats:
        """Add up a value, or a row of values, for each cell over each label's cells."""
        return sum_by(self.label, self.n_classes, values)

    def table(self, right: Floats, wrong: Floats) -> Floats:
        """Return a table with each cell's `right` under its label, and `wrong` elsewhere."""
        if self.collapsed:
            return np.column_stack([right, wrong])
        table = np.repeat(wrong, self.n_classes)
        table[self.right_places] = right
        return table.reshape(len(self), self.n_classes)

    def right(self, counts: Floats) -> Floats:
        """Return each cell's entry for the class that is its label."""
        return counts[:, 0] if self.collapsed else counts.take(self.right_places)


def sum_by(group: Codes, n_groups: int, values: Floats) -> Floats:
    """Add up the rows of `values` that share a group."""
    sums = np.zeros((n_groups, *values.shape[1:]))
    if len(values):
        rows = np.ascontiguousarray(values, np.float64).reshape(len(values), -1)
        _rows.add_rows(rows, group, sums.reshape(n_groups, -1))
    return sums
