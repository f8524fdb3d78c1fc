"""Numeric and multi-label answers as `GroupedVotes`.

A number's cell is its worker, and the numbers lie beside the cells. A set is a vote for a marker,
the label after the last option, and then a vote for each option ticked. So an empty set is an
answer, and a set costs what its ticks do.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.answer_groups import GroupedAnswers, group_ratings, settle_ticks
from crowdfast._data.cells import Cells
from crowdfast._data.columns import Column, encode
from crowdfast._data.domain import Domain
from crowdfast._data.grouped import MAX_WORKERS_BY_CLASSES, GroupedVotes
from crowdfast._data.grouping import Repeats, group_by_task
from crowdfast._data.matching import example, locate
from crowdfast._data.numbering import number_integers, recode, renumber
from crowdfast._data.vote_table import Ticks, VoteTable
from crowdfast._kernels import _group_ticks
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Floats, Integers, Offsets
from crowdfast._utils.errors import InputError, counted

NUMBERS = Domain(pd.Index(["score"]), "numeric", declared=True)
#: Squares of squares of ratings must stay finite.
LARGEST = 1e60


def check_scale(scale: Any) -> tuple[float, float]:
    """Return a declared scale's ends, or infinities for None."""
    try:
        low, high = (-np.inf, np.inf) if scale is None else map(float, scale)
    except (TypeError, ValueError):
        low = high = np.nan
    if not low < high or isinstance(scale, str):
        raise InputError(f"scale must be the lowest and highest rating, like (1, 5), not {scale!r}")
    return low, high


def check_within(values: Floats, scale: Any, place: Callable[[int], str]) -> None:
    """Raise if a number is outside a declared scale, or too large. NaN is no number."""
    low, high = check_scale(scale)
    least, most = max(low, -LARGEST), min(high, LARGEST)

    def fits(at: slice) -> bool:
        own = values[at]
        return not (
            np.fmin.reduce(own, initial=most) < least or np.fmax.reduce(own, initial=least) > most
        )

    if not all(threads.over(fits, len(values))):
        row = int(np.argmax((values < least) | (values > most)))
        limits = (
            "the limit of ±1e60" if low <= values[row] <= high else f"the scale {low:g} to {high:g}"
        )
        raise InputError(f"{place(row)} has the rating {values[row]:.15g}, outside {limits}")


def group_numbers(table: VoteTable, repeats: Repeats, scale: Any = None) -> GroupedVotes:
    """Group a long table of numbers, which is spent afterwards."""
    assert table.values is not None
    check_within(values := np.ascontiguousarray(table.values), scale, table.place)
    worker, n_tasks = table.worker.sorted(), len(table.task.values)
    workers = worker.values
    found = group_ratings(
        table.task.codes, worker.codes, values, n_tasks, len(workers), repeats, table.place
    )
    if len(found.codes) + found.dropped < len(values) or len(workers) > len(values):
        used = np.flatnonzero(np.bincount(found.codes, minlength=len(workers)))
        workers, _ = workers[used], renumber(found.codes, used, len(workers))
    return _grouped(table, workers, NUMBERS, Cells.every(len(workers), 1), found)


def flatten_lists(cells: pd.Series, kinds: tuple[type, ...], name: str) -> tuple[Column, Ticks]:
    """Return the options in a column of Python collections, end to end. Any other cell is one."""
    starts, listed = np.empty(len(cells) + 1, np.int64), np.empty(len(cells), np.bool_)
    try:
        codes, found = _group_ticks.flatten(cells.tolist(), kinds, starts, listed.view(np.uint8))
    except TypeError:
        raise InputError(f"{name} has lists or objects inside its lists of options") from None
    options = encode(pd.Series(found, dtype=object), name)
    listed[~listed] = cells[~listed].notna()
    return Column(recode(codes, options.codes), options.values, name), Ticks(starts, listed)


def group_ticks(table: VoteTable, repeats: Repeats) -> GroupedVotes:
    """Group a long table of sets, whose options are settled."""
    assert table.ticks is not None
    options, worker, starts = table.label.values, table.worker.sorted(), table.ticks.starts
    n_labels, n_rows = len(options) + 1, len(starts) - 1
    if len(worker.values) * n_labels > MAX_WORKERS_BY_CLASSES:
        raise InputError(
            f"{len(worker.values):,} workers × {len(options):,} options is past the limit of "
            f"{MAX_WORKERS_BY_CLASSES:,}"
        )
    # The rows are grouped as if each were a label, and then spelled out.
    by_row = VoteTable(
        table.task,
        Column(np.minimum(worker.codes, 0), pd.RangeIndex(1)),
        Column(
            np.where(table.ticks.answered, np.arange(n_rows, dtype=np.int32), -1),
            pd.RangeIndex(n_rows),
        ),
        place=table.place,
    )
    offsets, rows = group_by_task(by_row)
    answers = np.empty(len(rows) + 1, np.int64)
    keys = np.empty(len(rows) + len(table.label.codes) + 1, np.int32)
    latest = np.full(n_labels, -1, np.int32)
    _group_ticks.spell_out(rows, worker.codes, starts, table.label.codes, latest, answers, keys)
    codes, pairs = number_integers(keys[: answers[-1]])
    del keys
    own, label = np.divmod(pairs, n_labels)
    own, active = number_integers(own)
    cells = Cells(len(active), n_labels, own, np.full_like(own, -1), label)
    domain = Domain(options, "multilabel", loose=table.loose_labels, declared=True)
    found = settle_ticks(offsets, answers, codes, cells, repeats)
    return _grouped(table, worker.values[active], domain, cells, found)


def _grouped(
    table: VoteTable, workers: pd.Index, domain: Domain, cells: Cells, found: GroupedAnswers
) -> GroupedVotes:
    if not len(found.codes) and not table.partial:
        raise InputError("there are no votes: every label is missing")
    fates = (found.dropped, "left out"), (found.kept, "kept")
    notes = *table.notes, *(f"{counted(n, 'repeated vote')} {to}" for n, to in fates if n)
    return GroupedVotes(
        table.task.values.rename("task"),
        workers.rename("worker"),
        domain,
        cells,
        found.offsets,
        found.codes,
        found.overlap,
        notes,
        found.values,
        n_repeats=found.dropped + found.kept,
    )


def label_numbers(labels: pd.Index) -> Floats:
    """Return labels as numbers, with NaN for those that are not."""
    if labels.dtype.kind in "iufb":
        return labels.to_numpy(np.float64)
    return np.asarray(pd.to_numeric(pd.Series(labels.astype(str)), errors="coerce"), np.float64)


def cell_numbers(domain: Domain, cells: Cells) -> Floats | None:
    """Return each cell's number for votes that were read as classes, or None for numeric ones."""
    if domain.kind == "numeric":
        return None
    if domain.kind == "multilabel":
        raise InputError("these votes are sets of options, not numbers; use MultiLabel")
    numbers = label_numbers(domain.labels)[cells.label]
    if len(bad := np.flatnonzero(~(np.abs(numbers) <= LARGEST))):
        label = example(domain.labels, int(cells.label[bad[0]]))
        raise InputError(f"the label {label} is not a number, so cannot be averaged")
    return numbers


def renamed_cells(
    cells: Cells, own: Domain, whole: Domain, workers: Codes, n_workers: int
) -> tuple[Cells, Codes]:
    """Return `Cells.renamed` for a wider domain, in which the marker of a set stays last."""
    labels, n_labels = locate(own.labels, whole.labels), len(whole)
    if whole.kind == "multilabel":
        labels, n_labels = np.append(labels, np.int32(n_labels)), n_labels + 1
    return cells.renamed(n_workers, n_labels, workers, labels)


def answers_of(votes: GroupedVotes) -> GroupedVotes:
    """Return one vote an answer: for sets, only the markers."""
    if votes.domain.kind != "multilabel":
        return votes
    markers = np.flatnonzero((votes.cells.label == len(votes.domain)).take(votes.codes))
    offsets = np.searchsorted(markers, votes.offsets)
    return replace(votes, offsets=offsets, codes=votes.codes[markers])


def option_lists(options: pd.Index, codes: Integers, ends: Offsets) -> Any:
    """Return an array of lists of options, each of which ends at its place in `ends`."""
    lists = np.empty(len(ends), object)
    _group_ticks.as_lists(options.tolist(), codes.astype(np.int32, copy=False), ends, lists)
    return lists


def answer_frame(votes: GroupedVotes) -> pd.DataFrame:
    """Return one row an answer, grouped by task. A label is a number or a list."""
    answers = answers_of(votes)
    labels: Any = votes.values
    if labels is None:
        label = votes.cells.label[votes.codes]
        ticks = label < len(votes.domain)
        ends = np.append(np.flatnonzero(~ticks), len(label))[1:] - np.arange(1, len(answers) + 1)
        labels = option_lists(votes.classes, label[ticks], ends)
    columns = {
        "task": votes.tasks.repeat(answers.votes_per_task),
        "worker": votes.workers[votes.cells.worker[answers.codes]],
        "label": labels,
    }
    return pd.DataFrame(columns)
