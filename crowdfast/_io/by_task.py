"""Files with a row a task: gold, features and soft labels. They are joined by id."""

from __future__ import annotations

import os
from collections.abc import Mapping

import numpy as np
import pandas as pd

from crowdfast._data.matching import as_ids, as_index, example, locate
from crowdfast._io.formats import open_sheet
from crowdfast._io.layouts.common import known_answers, task_key
from crowdfast._io.layouts.wide import task_columns
from crowdfast._io.names import Chosen, Names, listed
from crowdfast._io.numbers import as_numbers, has_number
from crowdfast._io.sheet import Sheet
from crowdfast._io.source import FilePath
from crowdfast._io.spellings import settle_gold
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Flags
from crowdfast._utils.errors import InputError, counted, warn
from crowdfast._utils.validation import check_path

_SUM_TOLERANCE = 0.03  # room for shares rounded to two places


def read_gold(
    path: FilePath,
    tasks: pd.Index | None = None,
    classes: pd.Index | None = None,
    *,
    task: Names = None,
    label: str | None = None,
    encoding: str | None = None,
    missing: object = None,
) -> pd.Series:
    """Read known answers by task. Given the votes' `tasks`, warn of ids that are not among them.

    Given their `classes`, labels are integers just if those are. The other options are those of
    `read_votes`.
    """
    tasks = None if tasks is None else as_ids(tasks).unique()
    classes = None if classes is None else as_index(classes)
    with threads.limit():
        chosen = Chosen.of(task=task, label=label)
        sheet, ids = _open(path, chosen, encoding)
        others = [i for i in sheet.columns if i not in ids and sheet.header[i]]
        named = (
            sheet.with_role("gold")
            or sheet.with_role("label", "outcome")
            or sheet.with_role("label?")
        )
        if len(named or others) != 1 and not chosen.label:
            raise sheet.error(
                f"the gold labels could be in {sheet.show(named or others) or 'no column'}; "
                "name the right column 'gold'"
            )
        column = sheet.pick("label", chosen.label, named or others)
        *parts, answers = sheet.read([*ids, column], ragged=True)
        task_ids = sheet.encode(task_key(parts), ids[0])
        labels = sheet.encode(answers, column)
    _refuse_no_id(sheet, task_ids.codes, labels.codes >= 0)
    written = known_answers(task_ids, labels)
    gold = None if written is None else settle_gold(written, classes, missing)
    if gold is None or gold.empty:
        raise sheet.error(f"the column {sheet.show([column])} has no gold labels")
    if tasks is not None:
        _found(gold.index.unique(), sheet.name, tasks, "the votes")
    return gold


def read_features(
    path: FilePath, *, task: Names = None, ignore: Names = None, encoding: str | None = None
) -> pd.DataFrame:
    """Read a row of numbers for each task. The options are those of `read_votes`."""
    with threads.limit():
        sheet, ids = _open(path, Chosen.of(task=task, ignore=ignore), encoding)
        answers = [
            i
            for i in sheet.columns
            if i not in ids
            and (sheet.roles[i] in ("gold", "outcome") or sheet.header[i].lower() == "label")
        ]
        if answers:
            sheet.leave_out(answers)
            warn(f"{sheet.name}: left out {sheet.show(answers)}, as labels are not features")
        table, rows = _read_numbers(sheet, ids)
    _refuse(sheet, table, rows, ~np.isfinite(table.to_numpy()), "a feature must be a finite number")
    return table


def read_soft_labels(
    path: FilePath, *, task: Names = None, ignore: Names = None, encoding: str | None = None
) -> pd.DataFrame:
    """Read probabilities by task: one column, or one a class. Tasks with none are left out."""
    with threads.limit():
        sheet, ids = _open(path, Chosen.of(task=task, ignore=ignore), encoding)
        table, rows = _read_numbers(sheet, ids)
    given = table.notna().any(axis=1).to_numpy()
    table, rows = table[given], rows[given]
    shares = table.to_numpy()
    _refuse(sheet, table, rows, ~((shares >= 0) & (shares <= 1)), "a soft label is from 0 to 1")
    if table.shape[1] == 1:
        return table
    sums = shares.sum(axis=1)
    if (wrong := np.abs(sums - 1) > max(_SUM_TOLERANCE, 0.005 * min(table.shape[1], 20))).any():
        at = wrong.argmax()
        raise sheet.error(f"the soft labels add up to {sums[at]:g}, not 1", int(rows[at]))
    return table / sums[:, None]


def shared_tasks(sources: Mapping[str, pd.Index]) -> pd.Index:
    """Return the ids that all the named sources have, in the first's order, and warn of others."""
    (first, shared), *others = sources.items()
    for name, ids in others:
        _found(ids, name, sources[first], first)
        shared = shared[_found(shared, first, ids, name)]
    return shared


def _found(ids: pd.Index, name: str, others: pd.Index, their_name: str) -> Flags:
    """Return which ids are among the others, and report those that are not."""
    found = locate(ids, others) >= 0
    if not found.any():
        raise InputError(
            f"no task id of {name} is in {their_name}: the one has ids like {example(ids)}, "
            f"and the other like {example(others)}"
        )
    if not found.all():
        lost = ids[~found].tolist()
        warn(
            f"{name}: left out {counted(len(lost), 'task')} not in {their_name}: {listed(lost, 3)}"
        )
    return found


def _open(path: FilePath, chosen: Chosen, encoding: str | None) -> tuple[Sheet, list[int]]:
    """Return the table and its ids' columns. Those chosen for the votes need not be in it."""
    sheet = open_sheet(os.path.expanduser(check_path(path)), chosen, encoding)
    ids, certain = task_columns(sheet, chosen if all(map(sheet.named, chosen.task)) else Chosen())
    # A header that names the answers is a header, so what comes before them is the task.
    if not certain and not (len(sheet.columns) == 2 and sheet.roles[sheet.columns[1]]):
        raise sheet.error(
            f"no column of the header ({sheet.show()}) is named like the task; "
            "rows are joined by id, so name the ids' column 'task'"
        )
    return sheet, ids


def _read_numbers(sheet: Sheet, ids: list[int]) -> tuple[pd.DataFrame, Codes]:
    """Return the named columns by task, and the row of the file that each task is on."""
    columns = [i for i in sheet.columns if i not in ids and sheet.header[i]]
    if not columns:
        raise sheet.error(f"there are no columns of numbers beside {sheet.show(ids)}")
    arrays = sheet.read([*ids, *columns])
    task = sheet.encode(task_key(arrays[: len(ids)]), ids[0])
    cells = dict(zip(columns, arrays[len(ids) :], strict=True))
    del arrays
    remarks = [
        i
        for i in sheet.with_role("remark", "task", "task?")
        if i in cells and not has_number(cells[i])
    ]
    if remarks and len(remarks) < len(columns):
        warn(f"{sheet.name}: left out {sheet.show(remarks)}, which holds no numbers")
        columns = [i for i in columns if i not in remarks]
    numbers = as_numbers(sheet, columns, [cells.pop(i) for i in columns])

    rows = np.arange(len(numbers), dtype=np.int32)
    if len(task.values) < len(rows):
        _refuse_no_id(sheet, task.codes, np.count_nonzero(~np.isnan(numbers), axis=1) > 0)
        rows = rows[task.codes >= 0]
        _, firsts, places = np.unique(task.codes[rows], return_index=True, return_inverse=True)
        own, first = numbers[rows], numbers[rows[firsts[places]]]
        if (clash := ((own != first) & ~(np.isnan(own) & np.isnan(first))).any(axis=1)).any():
            row = int(rows[clash.argmax()])
            cause = (
                f"the task {example(task.values, task.codes[row])} comes again with other numbers"
            )
            raise sheet.error(cause, row)
        rows = np.sort(rows[firsts])
        numbers = numbers[rows]
    if not len(rows):
        raise sheet.error("there are no rows under the header")
    index = task.values[task.codes[rows]].rename("task")
    return pd.DataFrame(numbers, index, [sheet.header[i] for i in columns], copy=False), rows


def _refuse_no_id(sheet: Sheet, codes: Codes, filled: Flags) -> None:
    if (lost := filled & (codes < 0)).any():
        raise sheet.error("the row has no task id", int(lost.argmax()))


def _refuse(sheet: Sheet, table: pd.DataFrame, rows: Codes, bad: Flags, rule: str) -> None:
    if bad.any():
        at, column = np.argwhere(bad)[0]
        value = table.to_numpy()[at, column]
        held = "is empty" if pd.isna(value) else f"holds {value:g}"
        raise sheet.error(f"the column {table.columns[column]!r} {held}, but {rule}", int(rows[at]))
