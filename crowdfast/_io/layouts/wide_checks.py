"""Decide from its values whether a table has a column a worker, and which columns those are.

Any table could be read that way. But workers share their labels, and notes, ids and scores do not.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from crowdfast._data.columns import Column
from crowdfast._data.matching import fold, whole_number
from crowdfast._io.names import role_of
from crowdfast._io.sheet import Sheet
from crowdfast._io.spellings import MAX_SPELLINGS, NO_VALUE
from crowdfast._utils.arrays import Codes, Flags, Floats

_IF_WIDE = "pass worker='*' if each column is a worker"
_IF_LONG = "name the columns with task=, worker= and label= if each row is a vote"
_FEW = 4  # fewer values say nothing about a column


def check_ids(sheet: Sheet, column: int, certain: bool, task: Column, label: Column) -> None:
    """Refuse a first column that may not hold ids, and a header among the rows."""
    again = np.asarray(task.values == sheet.header[column])
    if not certain and (
        len(task.values) < np.count_nonzero(task.codes >= 0)
        or 2 * task.values.isin(label.values).sum() >= len(task.values)
        or again.any()
        or label.values.isin(sheet.header).any()
    ):
        raise sheet.error(
            f"no column of the header ({sheet.show()}) is named like the task; "
            "choose one with task="
        )
    if again.any():
        row = int(np.argmax(task.codes == again.argmax()))
        raise sheet.error("another header starts here; give the parts as separate files", row)
    if len(task.values) > 1 and task.codes[0] >= 0 and role_of(task.values[0]) in ("task", "task?"):
        codes = label.codes.reshape(-1, len(task.codes))
        if not np.isin(codes[:, 1:], codes[:, 0][codes[:, 0] >= 0]).any():
            raise sheet.error("this looks like a second row of the header; keep only one", 0)


def find_workers(sheet: Sheet, columns: list[int], task: Column, label: Column) -> Flags:
    """Return which columns hold votes. Raise where that is in doubt."""
    classes, numbers = _as_classes(label)
    classes = classes.reshape(len(columns), -1)
    tallies = [np.unique(column[column >= 0], return_counts=True) for column in classes]
    n_columns = np.bincount(np.concatenate([found for found, _ in tallies]))
    counts = [(n.sum(), len(n), n[n_columns[found] == 1].sum()) for found, n in tallies]
    cells, distinct, own = np.array(counts).T  # `own` cells have a value that no other column has

    n_rows = np.count_nonzero(task.codes >= 0)
    foreign = (own > 0.9 * cells) & (len(columns) > 1)
    if n_rows >= 1.5 * len(task.values) > 0 and (foreign.any() or not np.isnan(numbers).all()):
        raise sheet.error(
            f"tasks have several rows, but no column ({sheet.show()}) is named like the worker "
            f"or the label; {_IF_LONG}, or {_IF_WIDE}"
        )

    asides = ("remark", "task", "task?")
    aside = np.array([not sheet.header[i] or sheet.roles[i] in asides for i in columns])
    free_text = foreign & (distinct >= max(_FEW, n_rows / 2))
    # Columns of names or of confidences share values with each other, but not with the votes.
    varied = (distinct > 1) & (cells >= max(_FEW, n_rows / 2)) & ~free_text
    usual = tallies[np.argmax(cells * (varied & ~aside))][0]
    apart = varied & (varied & ~aside).any()
    apart[apart] = [not np.isin(tallies[at][0], usual).any() for at in np.flatnonzero(apart)]

    other = free_text | (aside & (apart | (2 * own > cells) | (cells == 0)))
    # Rules that each vote for one class, or else abstain, need not share it.
    is_rule = (distinct == 1) & (cells < n_rows)
    if (doubtful := ~other & (apart | (foreign & (cells >= _FEW) & ~is_rule))).any():
        raise sheet.error(
            f"the values in {sheet.show(np.compress(doubtful, columns).tolist())} are unlike the "
            f"other columns'; leave out what is not votes with ignore=, {_IF_WIDE}, or {_IF_LONG}"
        )
    if np.count_nonzero(~other) < min(2, len(columns)):
        raise sheet.error(
            f"no column of the header ({sheet.show()}) is named like the worker or the label; "
            f"{_IF_LONG}, or {_IF_WIDE}"
        )
    _refuse_tallies(sheet, np.append(numbers, np.nan)[classes[:, :1000][~other]])
    sheet.leave_out(np.compress(other & (cells > 0), columns).tolist(), ": no votes there")
    return ~other


def _as_classes(label: Column) -> tuple[Codes, Floats]:
    """Return each cell's class, whatever its spelling, or -1; and each class's number, or NaN."""
    texts = label.values
    if len(texts) <= MAX_SPELLINGS:
        texts = pd.Index([fold(whole_number(text, text)) for text in texts.tolist()], dtype=object)
    mapping, classes = texts.where(~label.values.isin(NO_VALUE)).factorize()
    numbers = pd.to_numeric(np.asarray(classes, object), errors="coerce").astype(float)
    return np.append(mapping, -1).astype(np.int32)[label.codes], numbers


def _refuse_tallies(sheet: Sheet, numbers: Floats) -> None:
    """Refuse a column a class, with each task's counts or shares. `numbers` is columns × rows."""
    numbers = numbers[:, np.isfinite(numbers).all(axis=0)]
    sums = numbers.sum(axis=0)
    varied = len(sums) >= 2 * _FEW and (numbers != numbers[:, :1]).any(axis=0).sum() >= _FEW
    if varied and np.allclose(sums, sums[0], rtol=0, atol=0.03) and np.all(numbers >= 0):
        raise sheet.error(
            f"every row adds up to {sums[0]:g}, as counts or shares of the classes do, but the "
            f"models need each worker's votes; {_IF_WIDE}"
        )
