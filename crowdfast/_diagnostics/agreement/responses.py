"""Votes of any kind as numbered labels, and the scale that those lie on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import chdtr

from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.grouping import take_tasks
from crowdfast._data.matching import as_index, example, locate
from crowdfast._data.numbering import number_integers
from crowdfast._data.other_answers import label_numbers
from crowdfast._diagnostics.agreement.tallies import Tallies
from crowdfast._kernels import _rows
from crowdfast._utils.arrays import Codes, Floats, Offsets
from crowdfast._utils.errors import InputError
from crowdfast._votes import Votes, as_votes

MAX_SCALE_POINTS = 1_000  # for weighted kappa and AC2, which compare each two points

_BY_CHANCE = 0.01  # of a matrix of unrelated votes passing for counts
_ROWS_CHECKED = 10_000


@dataclass(frozen=True)
class Responses:
    """Task i has the votes codes[offsets[i]:offsets[i + 1]]. A code has a worker and a label."""

    offsets: Offsets
    codes: Codes
    worker: Codes
    label: Codes
    n_workers: int
    #: The labels, or for sets, the options.
    names: pd.Index
    #: Each label's place on the scale, rising, if they have one.
    values: Floats | None = None
    #: Labels × options, if the labels are sets.
    members: csr_array | None = None

    @classmethod
    def of(cls, votes: Votes) -> Responses:
        """Number the distinct answers. Declared levels and numbers come with their scale."""
        own = votes.store.in_memory()
        cells, names, values, members = own.cells, own.classes, None, None
        offsets, codes, worker, label = own.offsets, own.codes, cells.worker, cells.label
        if own.domain.kind == "multilabel":
            offsets, codes, answers, members = _number_sets(own)
        elif own.values is not None:
            values, ranks = np.unique(own.values, return_inverse=True)
            names, answers = pd.Index(values), ranks.astype(np.int32)
        else:
            if own.domain.ordered:
                numbers = label_numbers(names)
                rising = np.isfinite(numbers).all() and (np.diff(numbers) > 0).all()
                values = numbers if rising else np.arange(len(names), dtype=np.float64)
            return cls(offsets, codes, worker, label, cells.n_workers, names, values)
        n_labels = int(answers.max()) + 1
        codes, pairs = number_integers(worker[codes] * np.int64(n_labels) + answers)
        worker, label = (part.astype(np.int32) for part in np.divmod(pairs, n_labels))
        return cls(offsets, codes, worker, label, cells.n_workers, names, values, members)

    @property
    def n_labels(self) -> int:
        return len(self.names) if self.members is None else self.members.shape[0]

    def on_scale(self, order: Any, needed_for: str) -> Responses:
        """Return these with `values`, evenly spaced if `order` lists the labels, lowest first."""
        if self.members is not None:
            raise InputError(f"{needed_for} needs answers on a scale, but these are sets")
        if order is not None:
            names = as_index(order)
            place = locate(self.names, names, loosely=True)
            if place.min() < 0:
                lost = example(self.names, int(place.argmin()))
                raise InputError(f"order= lacks the label {lost}")
            values = np.arange(len(names), dtype=np.float64)
            return replace(self, label=place[self.label], names=names, values=values)
        if self.values is not None:
            return self
        values = label_numbers(self.names)
        if not np.isfinite(values).all():
            raise InputError(
                f"{needed_for} needs labels that are numbers, not "
                f"{example(self.names, int(np.isfinite(values).argmin()))}; or list them in order="
            )
        values, first, rank = np.unique(values, return_index=True, return_inverse=True)
        label = rank.astype(np.int32)[self.label]
        return replace(self, label=label, names=self.names[first], values=values)

    def tallies(self) -> Tallies:
        return Tallies.count(self.offsets, self.codes, self.label, self.n_labels)

    def tallies_of_two(self) -> Tallies:
        """Return what `Cohen` takes: the tasks with one vote from each of the two workers."""
        label = (self.label + self.worker * self.n_labels).astype(np.int32)
        second = np.repeat([0, 1], self.n_labels)
        tallies = Tallies.count(self.offsets, self.codes, label, 2 * self.n_labels)
        return tallies.take(np.flatnonzero((tallies.n_votes == 2) & (tallies.counts @ second == 1)))


def _number_sets(votes: GroupedVotes) -> tuple[Offsets, Codes, Codes, csr_array]:
    """Return the answers' offsets by task, cells and numbers, and distinct sets × options."""
    labels, n_options = votes.cells.label[votes.codes], len(votes.domain)
    starts = np.append(np.flatnonzero(labels == n_options), len(labels))
    keys = np.zeros(len(starts) - 1, np.int64)
    _rows.hash_patterns(starts, labels, keys)
    answers, distinct = number_integers(keys)
    one_of_each = np.empty(len(distinct), np.int32)
    one_of_each[answers] = np.arange(len(answers))
    ends, ticks = take_tasks(starts, labels, one_of_each)
    members = csr_array((np.ones(len(ticks)), ticks, ends), (len(distinct), n_options + 1))
    return starts.searchsorted(votes.offsets), votes.codes[starts[:-1]], answers, members[:, :-1]


def read(source: Any, kind: Any = "auto") -> Votes:
    """Encode votes, unless they are a matrix that could as well hold counts."""
    votes = as_votes(source, kind=kind)
    if _may_be_counts(source, votes):
        raise InputError(
            "this matrix could hold a count for each class, as statsmodels takes it, or a label "
            'for each worker; pass cf.read_votes(matrix, layout="counts") for counts, or '
            "cf.Votes(matrix) for labels"
        )
    return votes


def _may_be_counts(source: Any, votes: Votes) -> bool:
    """Return whether `source` is a full matrix of whole numbers that compete within each row.

    Workers who agree at all make the rows' sums vary more than their columns do together. Counts
    make them vary less: not at all, where every task has as many votes.
    """
    shape, numbers = (votes.n_tasks, len(votes.workers)), votes.classes.to_numpy()
    if not isinstance(source, np.ndarray | list | tuple | pd.DataFrame) or shape[1] < 2:
        return False
    if numbers.dtype.kind not in "iuf" or len(votes) != shape[0] * shape[1]:
        return False
    if numbers.min() < 0 or not 2 <= numbers.max() < 2**31 or (numbers % 1).any():
        return False
    if np.shape(source) != shape or "label" in getattr(source, "columns", ()):
        return False
    matrix = np.asarray(source[:_ROWS_CHECKED], np.float64)
    of_sums, of_columns, df = matrix.sum(axis=1).var(), matrix.var(axis=0).sum(), len(matrix) - 1
    return not of_sums or (0 in numbers and chdtr(df, df * of_sums / of_columns) < _BY_CHANCE)
