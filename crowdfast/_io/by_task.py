"""Files with a row a task, such as features and soft labels. They are joined by id."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.joining import combine
from crowdfast._data.matching import example, locate
from crowdfast._data.options import ROW, Names, ReadOptions
from crowdfast._io.layouts.id_columns import named_like_ids
from crowdfast._io.names import listed
from crowdfast._io.numbers import as_numbers, has_number
from crowdfast._io.sheet import Sheet
from crowdfast._io.sheets import open_sheets
from crowdfast._io.source import FilePath
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Flags
from crowdfast._utils.errors import InputError, counted, warn
from crowdfast._utils.validation import check_path

_SUM_TOLERANCE = 0.03  # room for shares rounded to two places


def read_features(
    path: FilePath, *, task: Names = None, ignore: Names = None, encoding: str | None = None
) -> pd.DataFrame:
    """Read a row of numbers for each task.

    Parameters
    ----------
    path : path
        A file with the tasks' ids and columns of finite numbers. Columns named `label`, or like
        gold or notes, are left out with a warning.
    task, ignore, encoding
        As for `read_votes`.

    Returns
    -------
    pandas.DataFrame
        Indexed by task.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import crowdfast as cf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "X.csv").write_text("id;weight\\n007;4,25\\n")
    ...     cf.read_features(f"{folder}/X.csv").to_dict()
    {'weight': {'007': 4.25}}
    """
    with threads.limit():
        sheet, ids = open_by_task(
            check_path(path), ReadOptions.of(task=task, ignore=ignore, encoding=encoding)
        )
        answers = [
            i
            for i in sheet.columns
            if i not in ids
            and (sheet.role(i) in ("gold", "outcome") or sheet.header[i].lower() == "label")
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
    """Read probabilities by task.

    Parameters
    ----------
    path : path
        A file with the tasks' ids and one probability, or one a class. Several must add up to 1,
        give or take rounding. Tasks with none are left out.
    task, ignore, encoding
        As for `read_votes`.

    Returns
    -------
    pandas.DataFrame
        Indexed by task.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import crowdfast as cf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "z.csv").write_text("task,cat,dog\\na,0.75,0.25\\nb,,\\n")
    ...     cf.read_soft_labels(f"{folder}/z.csv").to_dict("index")
    {'a': {'cat': 0.75, 'dog': 0.25}}
    """
    with threads.limit():
        sheet, ids = open_by_task(
            check_path(path), ReadOptions.of(task=task, ignore=ignore, encoding=encoding)
        )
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
        report_unmatched(ids, name, sources[first], first)
        shared = shared[report_unmatched(shared, first, ids, name)]
    return shared


def report_unmatched(ids: pd.Index, name: str, others: pd.Index, their_name: str) -> Flags:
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


def open_by_task(source: Any, options: ReadOptions) -> tuple[Sheet, list[int]]:
    """Return a table and its ids' columns. Those chosen for the votes need not be in it."""
    if not hasattr(source, "columns") and not isinstance(source, dict):
        check_path(source)
    sheet, *others = open_sheets(source, options)
    if others:
        raise sheet.error(f"the columns are not those of {others[0].name}; give one file")
    if options.task and all(map(sheet.named, options.task)):
        return sheet, [*map(sheet.find, options.task)]
    named = named_like_ids(sheet)
    usual = sheet.named("task") or sheet.with_role("task") or sheet.named("id")
    if named:
        return sheet, [sheet.pick("task", (), usual or sheet.with_role("task?") or named)]
    if options.task == (ROW,):
        return sheet, [sheet.find(ROW)]
    # A header that names the answers is a header, so what comes before them is the task.
    first, *rest = sheet.columns or [0]
    if sheet.header[first] and not (len(rest) == 1 and sheet.role(rest[0])):
        raise sheet.error(
            f"no column of the header ({sheet.show()}) is named like the task; "
            "rows are joined by id, so name the ids' column 'task'"
        )
    return sheet, [first]


def _read_numbers(sheet: Sheet, ids: list[int]) -> tuple[pd.DataFrame, Codes]:
    """Return the named columns by task, and the row of the file that each task is on."""
    columns = [i for i in sheet.columns if i not in ids and sheet.header[i]]
    if not columns:
        raise sheet.error(f"there are no columns of numbers beside {sheet.show(ids)}")
    if lists := [i for i in columns if not sheet.is_stored(i)]:
        raise sheet.error(
            f"{sheet.show(lists)} must hold a number a row; leave it out with ignore="
        )
    stored = [i for i in ids if sheet.is_stored(i)]
    arrays = sheet.cells([*stored, *columns])
    task = combine([*map(sheet.encode, arrays, ids)] if stored == ids else sheet.encoded(ids))
    cells = dict(zip(columns, arrays[len(stored) :], strict=True))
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
        refuse_no_id(sheet, task.codes, np.count_nonzero(~np.isnan(numbers), axis=1) > 0)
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


def refuse_no_id(sheet: Sheet, codes: Codes, filled: Flags) -> None:
    if (lost := filled & (codes < 0)).any():
        raise sheet.error("the row has no task id", int(lost.argmax()))


def _refuse(sheet: Sheet, table: pd.DataFrame, rows: Codes, bad: Flags, rule: str) -> None:
    if bad.any():
        at, column = np.argwhere(bad)[0]
        value = table.to_numpy()[at, column]
        held = "is empty" if pd.isna(value) else f"holds {value:g}"
        raise sheet.error(f"the column {table.columns[column]!r} {held}, but {rule}", int(rows[at]))
