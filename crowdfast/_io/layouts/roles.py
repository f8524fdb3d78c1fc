"""Which columns hold what, for any table that has a vote in each row or each item of a list."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdfast._data.answers import parse_numbers
from crowdfast._data.columns import Column
from crowdfast._data.joining import combine, first_rows
from crowdfast._data.matching import as_index, example
from crowdfast._data.options import NOBODY, ReadOptions
from crowdfast._data.vote_table import ANONYMOUS, VoteTable
from crowdfast._io.layouts.parts import among, constant, flattened, split_cells
from crowdfast._io.nesting import Field
from crowdfast._io.sheet import Sheet
from crowdfast._io.times import as_times
from crowdfast._utils.errors import counted

#: The votes on each question, by its name.
Questions = dict[str, VoteTable]


@dataclass(frozen=True)
class Withdrawal:
    """Votes do not count where a column holds one of some lower-case words."""

    column: int
    words: tuple[str, ...]
    what: str


@dataclass(frozen=True)
class Plan:
    """The columns of one question, or of all where a column says which each vote is for."""

    name: str
    task: Sequence[int]
    #: None if the workers are anonymous.
    worker: int | None
    label: int
    question: int | None = None
    gold: int | None = None
    #: A column that is true where the vote is the known answer.
    is_gold: int | None = None
    seconds: int | None = None
    time: int | None = None
    withdrawals: Sequence[Withdrawal] = ()
    #: Whether rows may stop short of the header.
    ragged: bool = False
    #: Whether the question was put on only some tasks, so that the others are none of its own.
    sparse: bool = False
    #: Whether a row shows that its worker answered, as a grid's blank cell does not.
    answered: bool = False


def only(columns: Sequence[int]) -> int | None:
    """Return the first of the columns that a table may or may not have."""
    return columns[0] if columns else None


def pick_worker(sheet: Sheet, options: ReadOptions, candidates: Sequence[int]) -> int | None:
    """Return the workers' column, or None if the user says that they are anonymous."""
    if not options.worker and not candidates:
        raise sheet.doubt(
            f"no column ({sheet.show()}) names the worker; choose one with worker=",
            {"worker": NOBODY},
        )
    return None if options.worker == (NOBODY,) else sheet.pick("worker", options.worker, candidates)


class Spread:
    """A sheet with a row for each item of some lists, in which outer values repeat."""

    def __init__(self, sheet: Sheet, column: int, deepest: Field, level: int) -> None:
        self.sheet, self.level = sheet, level
        self._column, self._deepest = column, deepest

    def place(self, item: int) -> str:
        return self.sheet.place(self._deepest.row_of(self.level, item))

    def fits(self, field: Field) -> bool:
        """Return whether a field's lists are these, or parallel to them."""
        return self._mismatch(field) is None

    def column(self, column: int, field: Field, level: int | None = None) -> Column:
        """Return a field's value for each item of a level, by default the votes'."""
        if (row := self._mismatch(field)) is not None:
            names = self.sheet.show([self._column, column])
            raise self.sheet.error(f"the lists in {names} differ in length", row)
        level = self.level if level is None else level
        return self.repeated(flattened(field, level), len(field.lists), level)

    def repeated(self, values: Column, start: int, stop: int | None = None) -> Column:
        """Repeat the values of one level for each item of a deeper one."""
        for starts in self._deepest.lists[start : self.level if stop is None else stop]:
            values = Column(np.repeat(values.codes, np.diff(starts)), values.values, values.name)
        return values

    def _mismatch(self, field: Field) -> int | None:
        pairs = zip(field.lists[: self.level], self._deepest.lists, strict=False)
        for level, (own, theirs) in enumerate(pairs):
            if own is not theirs and not np.array_equal(own, theirs):
                return field.row_of(level, int((own != theirs).argmax()) - 1)
        return None


def read_plan(sheet: Sheet, plan: Plan, options: ReadOptions) -> tuple[VoteTable, Spread]:
    """Return the votes, and how any other column can be laid beside them."""
    ids = [*plan.task, *(i for i in (plan.worker, plan.question) if i is not None)]
    kept = [*(plan.task if plan.task[1:] else ()), *sheet.find_all(options.keep)]
    time = plan.time if options.repeats in ("first", "last") else None
    others = (plan.gold, plan.is_gold, plan.seconds, time, *(w.column for w in plan.withdrawals))
    columns = [*dict.fromkeys([*ids, plan.label, *kept, *(i for i in others if i is not None)])]
    fields = dict(zip(columns, sheet.fields(columns, ragged=plan.ragged), strict=True))
    if options.split:
        _split(fields, plan, options.split)

    deepest = max(ids, key=lambda i: len(fields[i].lists))
    level = len(fields[deepest].lists)
    # A list of answers is a list of votes if nobody's name is on it, and else one set of options.
    if plan.worker is None and len(fields[plan.label].lists) > level:
        deepest, level = plan.label, level + 1
    spread = Spread(sheet, deepest, fields[deepest], level)

    def at(i: int, level: int | None = None) -> Column:
        return spread.column(i, fields[i], level)

    # Tasks are made before they are repeated, so that one with an empty list of votes stays.
    own = max(len(fields[i].lists) for i in plan.task)
    tasks = combine([at(i, own) for i in plan.task])
    task, label = spread.repeated(tasks, own), at(plan.label)
    worker = constant(ANONYMOUS, len(task.codes)) if plan.worker is None else at(plan.worker)
    if options.split and plan.answered and not fields[plan.label].lists:
        label = _blanks_as_empty(sheet, label, worker, options)
    for rule in plan.withdrawals:
        gone = among(at(rule.column), *rule.words)
        if gone.any():
            rows = np.flatnonzero(gone)
            for starts in reversed(fields[deepest].lists[len(fields[rule.column].lists) : level]):
                rows = np.unique(np.searchsorted(starts, rows, "right") - 1)
            sheet.notes.append(f"{counted(len(rows), rule.what)} left out")
            label = label.blank(gone).compact()

    table = VoteTable(task, worker, label, place=spread.place, anonymous=plan.worker is None)
    if plan.gold is not None:
        table.gold = known_answers(task, at(plan.gold))
    elif plan.is_gold is not None:
        table.gold = known_answers(task, label.blank(~among(at(plan.is_gold), "true", "1")))
    if plan.seconds is not None:
        spent = fields[plan.seconds]
        seconds = np.append(parse_numbers(spent.leaves.values), np.nan)[at(plan.seconds).codes]
        for starts in fields[deepest].lists[len(spent.lists) : level]:  # a page of several votes
            seconds /= max(1, np.diff(starts).max())
        table.seconds = seconds
    if time is not None:
        table.times = as_times(sheet, time, at(time))
    table.kept = by_task(sheet, tasks, {i: at(i, own) for i in kept})
    if plan.sparse:
        table.task = task.blank(label.codes < 0).compact()
    return table, spread


def _blanks_as_empty(sheet: Sheet, label: Column, worker: Column, options: ReadOptions) -> Column:
    """Joining no options gives a blank, so that is an answer, unless there is a [] to say so."""
    blank, values = (label.codes < 0) & (worker.codes >= 0), label.values.tolist()
    declared = options.missing is not None and "" in as_index(options.missing)
    if declared or "[]" in values or not blank.any():
        return label
    sheet.notes.append(
        f"{counted(int(blank.sum()), 'blank answer')} taken as choosing nothing; "
        "if they were skipped, pass missing=''"
    )
    codes = np.where(blank, np.int32(len(values)), label.codes)
    return Column(codes, pd.Index([*values, frozenset()], tupleize_cols=False), label.name)


def read_one(sheet: Sheet, plan: Plan, options: ReadOptions) -> Questions:
    """Return the votes of a plan, under its name."""
    return {plan.name: read_plan(sheet, plan, options)[0]}


def known_answers(task: Column, gold: Column) -> pd.Series | None:
    """Return the gold labels in some rows by task, each pair once."""
    rows = (task.codes >= 0) & (gold.codes >= 0)
    if not rows.any():
        return None
    pairs = pd.DataFrame({"task": task.codes[rows], "label": gold.codes[rows]}).drop_duplicates()
    return pd.Series(gold.values[pairs["label"]], task.values[pairs["task"]])


def by_task(sheet: Sheet, task: Column, columns: dict[int, Column]) -> pd.DataFrame | None:
    """Return the value that each task has in some columns."""
    frame = {}
    for i, column in columns.items():
        owners = np.where(column.codes >= 0, task.codes, -1)
        codes = np.append(column.codes, -1)[first_rows(owners, len(task.values))]
        if (other := (owners >= 0) & (codes[owners] != column.codes)).any():
            raise sheet.error(
                f"the column {sheet.show([i])} has several values for the task "
                f"{example(task.values, owners[other.argmax()])}, so it cannot be kept by task"
            )
        values = column.values
        if codes.min(initial=0) < 0 and values.dtype.kind in "biu":
            values = values.astype(object)
        frame[sheet.title(i)] = values.array.take(codes, allow_fill=True)
    return pd.DataFrame(frame, task.values.rename("task")) if frame else None


def _split(fields: dict[int, Field], plan: Plan, separator: str) -> None:
    """Make lists of texts that join several votes. One worker's choices are split later."""
    if plan.worker is not None:
        workers, labels = (split_cells(fields[i], separator) for i in (plan.worker, plan.label))
        sizes = np.diff(workers.lists[-1])
        if len(workers.lists) != len(labels.lists) or len(sizes) != len(labels.given[-1]):
            return
        # A worker's name may hold the separator by chance, but then the labels do not keep step.
        alike = (sizes == np.diff(labels.lists[-1]))[sizes > 1]
        if 2 * np.count_nonzero(alike) <= len(alike) or alike.size < 0.5 * np.count_nonzero(sizes):
            return
        fields[plan.worker] = workers
    if plan.worker is not None or not fields[plan.label].lists:
        fields[plan.label] = split_cells(fields[plan.label], separator)
