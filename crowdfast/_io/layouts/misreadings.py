"""Signs that columns do not hold what their names say."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from crowdfast._data.columns import Column
from crowdfast._data.options import FILE, NOBODY, ReadOptions
from crowdfast._data.plain import MANY_REPEATS
from crowdfast._data.vote_table import ROLES, VoteTable
from crowdfast._io.layouts.parts import agreement, completing, n_distinct, varies_within
from crowdfast._io.layouts.roles import Plan, Spread
from crowdfast._io.names import is_derived, key, listed, role_of, vocabulary, words
from crowdfast._io.sheet import Sheet
from crowdfast._utils.arrays import Codes
from crowdfast._utils.errors import InputError

_SAMPLE_VOTES = 20_000
_MAX_OTHERS, _MAX_LOOKED_AT = 60, 2_000
#: Columns by these names tell a worker's true repeats apart.
_REPEATS = vocabulary("run round sample seed trial repeat repetition rep iteration pass attempt")
_REPEATS |= vocabulary("session batch date day time temperature version revision")
#: What tasks are about, and questions are not.
_SUBJECTS = {"system", "model", "method", "condition", "id", "topic", "query"}
#: What a system makes, for someone else to judge.
_OUTPUTS = vocabulary("output generation completion summary translation hypothesis response")
#: Fewer tasks may be unanimous, or fewer rows have a task each, by chance.
_FEW = 3
#: With this many votes, an agreement beyond chance of less than this is none.
_ENOUGH, _AT_CHANCE = 50, 0.1


def refuse_other_headers(table: VoteTable) -> None:
    """Refuse a row of other names for the three columns, as a second file would bring."""
    columns = table.task, table.worker, table.label
    for code, text in enumerate(table.label.first_values(_MAX_LOOKED_AT)):
        if isinstance(text, str) and role_of(text) in ROLES:
            row = int(np.argmax(table.label.codes == code))
            cells = [str(c.values[c.codes[row]]) for c in columns if c.codes[row] >= 0]
            if {*map(role_of, cells)} == {*ROLES}:
                raise InputError(
                    f"{table.place(row)}: another header starts here; "
                    "give the parts as separate files"
                )


class _Sample:
    """All the votes on some tasks, and what the sheet's other columns hold beside them."""

    def __init__(self, plan: Plan, table: VoteTable, spread: Spread, beside: Sequence[int]) -> None:
        self.sheet, self._spread, self._table = spread.sheet, spread, table
        used = {*plan.task, plan.worker, plan.label, plan.question, *beside}
        self.columns = [
            i
            for i in self.sheet.columns
            if i not in used and i not in self.sheet.nested and self.sheet.depth(i) <= spread.level
        ][:_MAX_OTHERS]
        self.task_names = [*map(self.sheet.title, plan.task)]

    @cached_property
    def rows(self) -> Any:
        task = self._table.task
        limit = max(1, len(task.values) * _SAMPLE_VOTES // max(1, len(task.codes)))
        rows = np.flatnonzero(task.codes.view(np.uint32) < limit)
        return rows[self._table.label.codes[rows] >= 0]

    def codes(self) -> list[Codes]:
        return [getattr(self._table, role).codes[self.rows] for role in ROLES]

    @cached_property
    def others(self) -> dict[int, Codes]:
        fields = zip(self.columns, self.sheet.fields(self.columns, ragged=True), strict=True)
        spread = self._spread
        return {i: spread.column(i, own).codes[self.rows] for i, own in fields if spread.fits(own)}


def check(
    plan: Plan, table: VoteTable, spread: Spread, options: ReadOptions, beside: Sequence[int]
) -> None:
    """Refuse votes that look unlike votes, where another column of the sheet explains why."""
    sample = _Sample(plan, table, spread, beside)
    if sample.columns and len(sample.rows):
        _check_repeats(sample, plan, table, options)
        if not options.task:
            _check_tasks(sample, plan, table)
        if not options.label:
            _check_labels(sample, plan)
    if not options.worker:
        _check_workers(sample, plan, table)


def check_rows(sheet: Sheet, options: ReadOptions, task: Column, used: Sequence[int]) -> None:
    """Refuse ids that repeat where a row holds a task's votes, if other columns tell them apart.

    `used` starts with the ids' column.
    """
    rows = np.flatnonzero(task.codes >= 0)
    if (
        options.task
        or options.repeats != "merge"
        or len(task.values) > (1 - MANY_REPEATS) * len(rows)
    ):
        return
    taken = {*used, *sheet.opened, *(i for name in options.ignore for i in sheet.named(name))}
    columns = [
        i
        for i, name in enumerate(sheet.header)
        if i not in taken and sheet.is_stored(i) and not _REPEATS & {*words(name)}
    ][:_MAX_OTHERS]
    ids = task.codes[rows]
    for i, other in zip(columns, sheet.encoded(columns, ragged=True), strict=True):
        tells_apart = n_distinct(ids, other.codes[rows]) > (1 - MANY_REPEATS) * len(rows)
        if tells_apart and sheet.header[i]:
            raise sheet.doubt(
                f"each {sheet.show(used[:1])} has several rows, which differ in {sheet.show([i])}; "
                "say if that is a part of the task, or the question, or if these are repeats",
                {"task": [*map(sheet.title, (used[0], i))]},
                {"question": sheet.title(i)},
                {"repeats": "keep"},
            )


def check_repeats(
    plan: Plan, table: VoteTable, spread: Spread, options: ReadOptions, beside: Sequence[int]
) -> None:
    """Refuse repeated votes that another column shows to be on different things."""
    _check_repeats(_Sample(plan, table, spread, beside), plan, table, options)


def _check_repeats(sample: _Sample, plan: Plan, table: VoteTable, options: ReadOptions) -> None:
    if plan.worker is None or plan.question is not None or options.repeats != "merge":
        return
    if not sample.columns:
        return
    sheet, (task, worker, _) = sample.sheet, sample.codes()
    n_tasks, n_pairs = n_distinct(task), n_distinct(task, worker)
    if len(task) - n_pairs <= MANY_REPEATS * len(task):
        return
    others = {
        i: other
        for i, other in sample.others.items()
        if i not in (plan.time, plan.seconds) and not _REPEATS & {*words(sheet.header[i])}
    }
    if n_pairs == n_tasks and not options.worker and len(table.worker.values) > 1:
        for i, other in others.items():
            if n_distinct(other) < 0.75 * len(task) < n_distinct(task, other) * 0.8:
                raise sheet.doubt(
                    f"every task has one value of {sheet.show([plan.worker])} in several rows, "
                    "so that seems not to be the worker; choose it with worker=",
                    {"worker": sheet.title(i)},
                    {"repeats": "keep"},
                )
    if parts := completing(task, worker, others):
        names = [*map(sheet.title, parts)]
        choices: list[dict[str, Any]] = [
            {"task": [*sample.task_names, *names]},
            {"repeats": "keep"},
        ]
        # Every task is asked each question.
        n_values = n_distinct(others[parts[0]])
        if not parts[1:] and n_distinct(task, others[parts[0]]) > 0.5 * n_tasks * n_values:
            is_subject = bool(_SUBJECTS & {*words(names[0])}) or n_values > n_tasks
            choices.insert(is_subject, {"question": names[0]})
        raise sheet.doubt(
            f"workers answer each task several times, once for each value of {sheet.show(parts)}; "
            "say if that is the question, or a part of the task, or if these are repeats",
            *choices,
        )


def _check_tasks(sample: _Sample, plan: Plan, table: VoteTable) -> None:
    sheet, (task, worker, label) = sample.sheet, sample.codes()
    if np.bincount(task + 1).max() == 1 and len(task) > _FEW and len(table.worker.values) > 1:
        likely = [
            sheet.title(i)
            for i, other in sample.others.items()
            if n_distinct(other) < 0.75 * len(task) and n_distinct(other, worker) > 0.95 * len(task)
        ]
        if likely:
            raise sheet.doubt(
                f"no value of {sheet.show(plan.task)} has two votes, so it seems not to be the "
                "task; choose it with task=",
                *({"task": name} for name in (*likely, sample.task_names)),
            )
    if plan.worker is not None and sheet.header[plan.worker] == FILE:
        at_chance = len(task) > _ENOUGH and agreement(task, label) < _AT_CHANCE
        for i, other in sample.others.items():
            names_tasks = at_chance and n_distinct(other) > len(task) / 2
            is_text = sheet.header[i].lower() in ("text", "sentence")
            if (is_text or names_tasks) and varies_within(task, other):
                shared = n_distinct(other) < len(task)
                raise sheet.doubt(
                    f"one value of {sheet.show(plan.task)} goes with different values of "
                    f"{sheet.show([i])}; choose the tasks' column with task=",
                    {"task": sheet.title(i) if shared else sample.task_names},
                )


def _check_workers(sample: _Sample, plan: Plan, table: VoteTable) -> None:
    """Refuse a user, a source or a model that may have made the items, and not judged them."""
    sheet = sample.sheet
    if plan.worker is None or len(table.worker.values) < 2 or sheet.n_files > len(sheet.files):
        return
    name = sheet.title(plan.worker)
    if sheet.role(plan.worker) == "worker?" or key(name).startswith("user"):
        task, worker, _ = sample.codes()
        if _FEW < n_distinct(task) == n_distinct(task, worker):
            raise sheet.doubt(
                f"no task has two values of {name!r}, so that could be where the item is from, "
                "and the labels final ones; if it is who voted, say so with worker=",
                {"worker": name},
            )
        made = [i for i in sample.columns if key(sheet.header[i]) in _OUTPUTS]
        if sheet.role(plan.worker) == "worker?" and any(
            varies_within(task, sample.others.get(i, task)) for i in made
        ):
            raise sheet.doubt(
                f"each {name!r} has its own {sheet.show(made)}, so it could be what was judged, "
                "and not the judge; if it is the judge, say so with worker=",
                {"worker": name},
                {"task": [*sample.task_names, name], "worker": NOBODY},
            )


def _check_labels(sample: _Sample, plan: Plan) -> None:
    sheet, (task, worker, label) = sample.sheet, sample.codes()
    is_constant = not varies_within(task, label)
    if np.count_nonzero(np.bincount(task + 1) > 1) < _FEW:
        return
    is_plain = key(sheet.header[plan.label]) == "label" or len(task) <= _ENOUGH
    at_chance = not is_plain and agreement(task, label) < _AT_CHANCE
    if not is_constant and not at_chance and sheet.role(plan.label) == "label":
        return
    likely = [
        sheet.title(i)
        for i, other in sample.others.items()
        if sheet.role(i) != "remark"
        and (is_constant or not is_derived(sheet.header[i]))
        and i not in (plan.seconds, plan.time)
        and varies_within(task, other)
        and (varies_within(worker, other) or plan.worker is None)
        and (agreement(task, other) > _AT_CHANCE or sheet.role(i) in ("label", "label?"))
    ]
    own = sheet.title(plan.label)
    if likely and is_constant:
        raise sheet.doubt(
            f"{own!r} never differs within a task, so it seems to describe the task and not to be "
            "the vote; choose the labels' column with label=",
            *({"label": name} for name in (*likely, own)),
        )
    if likely and at_chance:
        raise sheet.doubt(
            f"workers do not agree in {own!r}, so the votes could be in {listed(likely)}; "
            "choose with label=",
            *({"label": name} for name in (*likely, own)),
        )
    if likely:
        raise sheet.doubt(
            f"workers agree in {listed(likely)} as they do in {own!r}, so any could be the label; "
            "choose with label=",
            *({"label": name} for name in (own, [own, *likely], *likely)),
        )
