"""The votes of one fit or prediction, ready for passes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from crowdfast._data.cells import Cells
from crowdfast._data.numbering import number_integers
from crowdfast._engine import passes, sparse_passes
from crowdfast._engine.backend import Backend
from crowdfast._engine.rows import Rows, compacted, recoded, sampled
from crowdfast._engine.statistics import check_tables
from crowdfast._kernels import _rows
from crowdfast._utils.arrays import Codes, Floats, Offsets


class Batch:
    """Blocks of tasks, and the cells that their codes stand for."""

    def __init__(
        self, cells: Cells, tasks: Backend[Rows], n_votes: int, overlap: bool, has_gold: bool
    ) -> None:
        check_tables(cells)
        self.cells, self.n_votes = cells, n_votes
        #: Every task, in order.
        self.tasks = tasks
        #: Whether any task has votes from two workers, and whether any has a known class.
        self.overlap, self.has_gold = overlap, has_gold

    @property
    def checked(self) -> bool:
        """Whether any vote can be checked, against another worker's or against gold."""
        return self.overlap or self.has_gold

    @cached_property
    def compact(self) -> Backend[Rows]:
        """Weighted rows that give the same sums as `tasks`, faster. They have no features."""
        return self.tasks.map(compacted)

    @cached_property
    def shares(self) -> tuple[Floats, Floats]:
        """The sums by cell and by class of each task's vote shares, where every fit starts."""
        return self.count_shares()

    def count_shares(self, weights: Floats | float = 1.0) -> tuple[Floats, Floats]:
        """Return `shares`, for votes with these weights by cell. With 0, only gold counts."""
        cells = self.cells
        if cells.collapsed:
            table = sparse_passes.weights_table(len(cells), weights)
            ones = np.ones(cells.n_classes)
            return self.compact.sum(sparse_passes.count, cells.label, table, ones, True)[1:]
        tables = passes.one_hot(cells.label, cells.n_classes, weights)
        _, counts, totals = self.compact.sum(passes.count, *tables, True)
        return passes.unpadded(counts, cells.n_classes), totals[: cells.n_classes]

    def infer_shares(self, prevalence: Floats, weights: Floats | float = 1.0) -> Any:
        """Return each task's shares of votes, or the classes' prevalence where it has none."""
        cells = self.cells
        if cells.collapsed:
            table = sparse_passes.weights_table(len(cells), weights)
            return self.tasks.collect(sparse_passes.infer, cells.label, table, prevalence, True)[0]
        tables = passes.one_hot(cells.label, cells.n_classes, weights)
        return self.tasks.fill(passes.infer_shares, cells.n_classes, prevalence, *tables)[0]

    def count(self, table: Floats, log_prior: Floats) -> tuple[float, Floats, Floats]:
        """Make an E-step. Return the log-likelihood, and the posterior's sums by cell and class."""
        if self.cells.collapsed:
            return self.compact.sum(sparse_passes.count, self.cells.label, table, np.exp(log_prior))
        padded, n_classes = (passes.padded(table), passes.padded_prior(log_prior)), len(log_prior)
        log_likelihood, counts, totals = self.compact.sum(passes.count, *padded)
        return log_likelihood, passes.unpadded(counts, n_classes), totals[:n_classes]

    def infer(self, table: Floats, log_prior: Floats) -> tuple[Any, float]:
        """Return each task's posterior under one prior for all, and the log-likelihood."""
        if self.cells.collapsed:
            prior = np.exp(log_prior)
            return self.tasks.collect(sparse_passes.infer, self.cells.label, table, prior)
        padded = passes.padded(table), passes.padded_prior(log_prior)
        return self.tasks.fill(passes.infer, len(log_prior), *padded)

    def collapse(self) -> Batch:
        """Return the same votes, for tables of right and wrong and for sparse posteriors."""
        return self._changed(self.cells.in_form(True), _unchanged)

    def sample(self, step: int) -> Batch:
        """Return one task in every `step`, and as many again with gold, with their features."""
        n_votes = max(1, self.n_votes // step)
        return Batch(
            self.cells, self.tasks.map(sampled, step), n_votes, self.overlap, self.has_gold
        )

    def recoded(self, cells: Cells, mapping: Codes) -> Batch:
        """Return the same votes among other cells, where the cell c is mapping[c]."""
        if len(cells) == len(mapping) and np.array_equal(mapping, np.arange(len(cells))):
            return self._changed(cells, _unchanged)
        return self._changed(cells, recoded, mapping, len(cells))

    def following(self, leaders: Codes) -> Batch:
        """Return the votes with a cell for each label heard from the worker leaders[j], or -1."""
        if leaders.max(initial=-1) < 0:
            return self
        old, n_classes = self.cells, self.cells.n_classes
        keys = np.unique(np.concatenate(self.compact.sum(_list_heard, old, leaders)))
        cell, heard_after = np.divmod(keys, n_classes + 1)
        heard = heard_after.astype(np.int32) - 1
        cells, mapping = Cells.distinct(
            old.n_workers, n_classes, old.worker[cell], heard, old.label[cell]
        )
        return self._changed(cells.in_form(old.collapsed), _with_heard, old, leaders, keys, mapping)

    def _changed(self, cells: Cells, function: Callable[..., Rows], *args: Any) -> Batch:
        tasks = self.tasks.map(function, *args)
        batch = Batch(cells, tasks, self.n_votes, self.overlap, self.has_gold)
        # Rows that were merged are few, and cheaper to change than to merge again.
        if "compact" in vars(self):
            batch.compact = self.compact.map(function, *args)
        return batch


def _unchanged(rows: Rows) -> Rows:
    return rows


def _heard(rows: Rows, cells: Cells, leaders: Codes) -> tuple[Codes, Any]:
    keys, said = np.empty(len(rows.votes), np.int64), np.zeros(cells.n_workers + 1, np.int64)
    _rows.hear(
        rows.offsets, rows.cells, cells.worker, cells.label, leaders, cells.n_classes, said, keys
    )
    return number_integers(keys)


def _list_heard(rows: Rows, cells: Cells, leaders: Codes) -> list[Offsets]:
    return [_heard(rows, cells, leaders)[1]]


def _with_heard(rows: Rows, cells: Cells, leaders: Codes, keys: Offsets, mapping: Codes) -> Rows:
    codes, own_keys = _heard(rows, cells, leaders)
    return rows.with_votes(mapping[np.searchsorted(keys, own_keys)].take(codes), len(keys))
