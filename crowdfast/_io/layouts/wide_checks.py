"""Decide from its values whether a table has a column a worker, and which columns those are.

Any table could be read that way. But workers share their labels, and notes, ids and scores do not.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.answers import NO_VALUE, parse_numbers
from crowdfast._data.columns import Column
from crowdfast._data.matching import fold, whole_number
from crowdfast._data.options import ROW
from crowdfast._io.layouts import families
from crowdfast._io.layouts.counted import WEIGHTS, refuse_tallies
from crowdfast._io.layouts.parts import agreement
from crowdfast._io.names import is_criterion, key, role_of, vocabulary, words
from crowdfast._io.sheet import Sheet
from crowdfast._io.spellings import MAX_SPELLINGS
from crowdfast._utils.arrays import Codes, Flags, Floats

_IF_WIDE = "pass worker='*' if each column is a worker"
_IF_LONG = "name the columns with task=, worker= and label= if each row is a vote"
_SAMPLE = 300  # rows and columns that show how a table's cells agree
_ENOUGH = 30
_HANDFUL = 12  # in a table of more columns, one that is no worker hardly matters
_UNRELATED, _RELATED = 0.15, 0.3  # correlations
#: What columns are called that sort the tasks into numbered groups.
_GROUPINGS = vocabulary("fold set round group part level block condition version wave phase")
_FEW = 4  # fewer values say nothing about a column
#: What a first column is called that says who filled in the row, or when.
_RESPONDENTS = "timestamp", "time", "date", "email", "emailaddress", "person", "student"


def check_ids(sheet: Sheet, column: int, certain: bool, task: Column, label: Column) -> None:
    """Refuse a first column that may not hold ids, and a header among the rows."""
    again = np.asarray(task.values == sheet.header[column])
    names = [name for name in sheet.header if not name.isdecimal()]
    if not certain and (
        len(task.values) < np.count_nonzero(task.codes >= 0)
        or 2 * task.values.astype(str).isin(label.values.astype(str)).sum() >= len(task.values)
        or again.any()
        or label.values.isin(names).any()
        or key(sheet.header[column]) in _RESPONDENTS
    ):
        raise sheet.doubt(
            f"no column of the header ({sheet.show()}) is named like the task; "
            "choose one with task="
        )
    if again.any() and sheet.header[column] != ROW and not sheet.header[column].isdecimal():
        row = int(np.argmax(task.codes == again.argmax()))
        raise sheet.error("another header starts here; give the parts as separate files", row)
    first = str(task.values[0]) if len(task.values) > 1 and task.codes[0] >= 0 else ""
    if role_of(first) in ("task", "task?"):
        codes = label.codes.reshape(-1, len(task.codes))
        if not np.isin(codes[:, 1:], codes[:, 0][codes[:, 0] >= 0]).any():
            raise sheet.error("this looks like a second row of the header; keep only one", 0)


def find_workers(
    sheet: Sheet,
    columns: list[int],
    in_family: Flags,
    task: Column,
    label: Column,
) -> Flags:
    """Return which columns hold votes. Raise where that is in doubt."""
    classes, numbers = _as_classes(label)
    classes = classes.reshape(len(columns), -1)
    keep = np.ones(len(columns), bool)
    if in_family.any():
        _refuse_strangers(sheet, columns, in_family, classes)
        keep = in_family.copy()
    keep[keep] = _alike(sheet, _some(columns, keep), classes[keep], numbers, task)
    workers = _some(columns, keep)
    _refuse_by_names(sheet, workers)
    _refuse_shared_tasks(sheet, workers, task)
    if not in_family.any() or not families.are_numbered(sheet, workers):
        sample = _some_rows(classes)[keep][:_SAMPLE]
        refuse_tallies(sheet, workers[:_SAMPLE], np.append(numbers, np.nan)[sample])
        _refuse_other_tables(sheet, workers, sample, numbers)
    filled = (classes >= 0).any(axis=1)
    sheet.leave_out(_some(columns, ~keep & filled), ": no votes there")
    return keep


def _some(columns: Sequence[int], flags: Flags) -> list[int]:
    return [i for i, wanted in zip(columns, flags, strict=True) if wanted]


def _some_rows(classes: Codes) -> Codes:
    """Draw rows from the whole table, since it may be sorted by class."""
    n_rows = classes.shape[1]
    return classes[:, np.random.default_rng(0).choice(n_rows, min(n_rows, _SAMPLE), replace=False)]


def _is_aside(sheet: Sheet, column: int) -> bool:
    return not sheet.header[column] or sheet.role(column) in ("remark", "task", "task?")


def _refuse_strangers(sheet: Sheet, columns: list[int], in_family: Flags, classes: Codes) -> None:
    """Refuse a column beside annotator1 and annotator2 that holds labels like theirs."""
    family = _some(columns, in_family)
    if len(patterns := families.of_votes(sheet)) > 1:
        raise sheet.doubt(
            f"the columns {sheet.show(family)} could be votes on different questions; "
            "list one question's with worker=",
            *({"worker": families.shortest(sheet, own)} for own in [*patterns.values(), family]),
        )
    voted = np.zeros(classes.max() + 2, bool)
    voted[classes[in_family]], voted[-1] = True, False
    alike = [
        i
        for i, own in zip(_some(columns, ~in_family), classes[~in_family], strict=True)
        if not _is_aside(sheet, i) and voted[own].sum() > 0.8 * np.count_nonzero(own >= 0)
    ]
    sample = _some_rows(classes)[in_family]
    rows = np.indices(sample.shape, np.int32)[1].ravel()
    answers = [i for i in columns if sheet.role(i) == "label" and i not in alike]
    numbered = families.by_number(sheet, _some(columns, ~in_family))
    twins = [pattern for pattern, own in numbered.items() if len(own) == len(family)]
    answers += sheet.find_all(twins)
    if answers and sample.shape[1] >= _ENOUGH and agreement(rows, sample.ravel()) < 0.1:
        who = families.shortest(sheet, family)
        raise sheet.doubt(
            f"the columns {sheet.show(family)} do not agree, so they could hold ids or options, "
            f"and {sheet.show(answers)} the answers; say which with worker= and label=",
            *({"worker": who, "label": pattern} for pattern in twins),
            {"worker": who},
        )
    if alike:
        raise sheet.doubt(
            f"{sheet.show(alike)} could be votes too, or be worked out from them; "
            "list the workers' columns with worker=",
            *({"worker": families.shortest(sheet, own)} for own in (family, family + alike)),
        )


def _alike(
    sheet: Sheet, columns: list[int], classes: Codes, numbers: Floats, task: Column
) -> Flags:
    """Return which columns share their labels, if the others are plainly something else."""
    column, found, counts = _tallies(classes)

    def by_column(weights: Any = None) -> Any:
        return np.bincount(column, weights, len(columns))

    n_columns = np.bincount(found)
    # `own` cells have a value that no other column has.
    cells, distinct, own = (
        by_column(counts),
        by_column(),
        by_column(counts * (n_columns[found] == 1)),
    )

    n_rows = np.count_nonzero(task.codes >= 0)
    measures = by_column(numbers[found] % 1 > 0) > 0
    if measures.all():  # measurements are seldom equal
        foreign = np.zeros(len(columns), bool)
    else:
        foreign = (own > 0.9 * cells) & (len(columns) > 1)
    is_text = np.isnan(numbers[np.flatnonzero(n_columns)]).all()
    if n_rows >= 1.5 * len(task.values) > 0 and (foreign.any() or not is_text):
        raise sheet.doubt(
            f"tasks have several rows, but no column ({sheet.show()}) is named like the worker "
            f"or the label; {_IF_LONG}, or {_IF_WIDE}"
        )

    aside = np.array([_is_aside(sheet, i) for i in columns])
    free_text = foreign & (distinct >= max(_FEW, n_rows / 2))
    # Columns of names or of confidences share values with each other, but not with the votes.
    varied = (distinct > 1) & (cells >= max(_FEW, n_rows / 2)) & ~free_text
    usual = found[column == np.argmax(by_column(counts * n_columns[found]) * (varied & ~aside))]
    apart = varied & (varied & ~aside).any() & ~measures.all()
    apart &= by_column(np.isin(found, usual)) == 0

    other = free_text | (aside & (apart | (2 * own > cells) | (cells == 0)))
    # Rules that each vote for one class, or else abstain, need not share it.
    is_rule = (distinct == 1) & (cells < n_rows)
    doubtful = ~other & (apart | (foreign & (cells >= _FEW) & ~is_rule))
    if doubtful.any():
        raise sheet.doubt(
            f"the values in {sheet.show(_some(columns, doubtful))} are unlike the other columns'; "
            f"leave out what is not votes with ignore=, {_IF_WIDE}, or {_IF_LONG}",
        )
    if np.count_nonzero(~other) < min(2, len(columns)):
        raise sheet.doubt(
            f"no column of the header ({sheet.show()}) is named like the worker or the label; "
            f"{_IF_LONG}, or {_IF_WIDE}"
        )
    return ~other


def _tallies(classes: Codes) -> tuple[Any, Any, Any]:
    """Return each column and class that occur together, and how often."""
    width = int(classes.max()) + 2
    if classes.shape[1] >= width:
        counts = np.concatenate([np.bincount(own + 1, minlength=width) for own in classes])
        keys, counts = np.flatnonzero(counts), counts[counts > 0]
    else:
        keys = classes + (np.arange(len(classes))[:, None] * width + 1)
        keys, counts = np.unique(keys, return_counts=True)
    column, found = np.divmod(keys, width)
    return column[found > 0], found[found > 0] - 1, counts[found > 0]


def _refuse_by_names(sheet: Sheet, workers: list[int]) -> None:
    """Refuse columns that are named like tasks, like questions, or like a count of rows."""
    every = {"worker": families.shortest(sheet, workers)}
    if families.are_items(sheet, workers):
        raise sheet.doubt(
            f"the columns {sheet.show(workers)} are named like tasks, so a row could be a worker; "
            "say which with layout=",
            {"layout": "raters"},
            every,
        )
    if groups := families.grid(sheet, workers):
        raise sheet.doubt(
            f"the columns {sheet.show(workers)} could be votes on different questions; "
            "list one question's with worker=",
            *({"worker": families.shortest(sheet, group)} for group in groups[:3]),
            every,
        )
    if weights := [i for i in workers if key(sheet.header[i]) in WEIGHTS and sheet.header[i][1:]]:
        raise sheet.doubt(
            f"{sheet.show(weights)} is named like a count, and not like a worker; pass "
            "layout='patterns' or layout='counts', or list the workers with worker="
        )


def _refuse_shared_tasks(sheet: Sheet, workers: list[int], task: Column) -> None:
    """Refuse one column of answers, and files in which the same columns answer the same tasks."""
    again = len(task.values) < 0.75 * np.count_nonzero(task.codes >= 0)
    if sheet.files[1:] and again:
        raise sheet.doubt(
            "the files have the same tasks and the same columns, so each could be a worker; "
            "if so, pass worker=':file' and choose the labels' column with label="
        )
    if len(workers) == 1 and sheet.n_files == 1 and not sheet.has("task"):
        raise sheet.doubt(
            f"only {sheet.show(workers)} could hold votes, and nothing says whose they are; "
            f"{_IF_LONG}"
        )


def _refuse_other_tables(sheet: Sheet, workers: list[int], sample: Codes, numbers: Floats) -> None:
    """Refuse a row a worker, and a column a quality. `sample` is columns × rows of classes."""
    columns, rows = (np.ravel(at).astype(np.int32) for at in np.indices(sample.shape))
    across, down = agreement(rows, sample.ravel()), agreement(columns, sample.ravel())
    every = {"worker": families.shortest(sheet, workers)}
    if (
        len(workers) > 2 * max(_FEW, sample.shape[1])
        and sample.shape[1] > 1
        and down > 2 * max(across, 0.1)
    ):
        raise sheet.doubt(
            "labels agree down the columns and not along the rows, so a row could be a worker; "
            "say which with layout=",
            {"layout": "raters"},
            every,
        )
    # Any questions may share numbers, or yes and no. Only words as labels show a common question.
    used = np.unique(sample[sample >= 0])
    generic = len(used) <= 2 or not np.isnan(numbers[used]).any()
    names = [sheet.header[i] for i in workers]
    if not (names[1:] and generic):
        return
    are_words = np.array([not any(map(str.isdecimal, name)) for name in names])
    links = _correlations(
        sample, numbers if len(used) > 2 else np.arange(len(numbers), dtype=float)
    )
    known = ~np.isnan(links) & (not sheet.has("task"))
    unrelated = are_words.all() and known.any() and max(across, links[known].mean()) < _UNRELATED
    if unrelated or 3 * sum(map(is_criterion, names)) >= len(names):
        raise sheet.doubt(
            f"the columns {sheet.show(workers)} could be different questions, and not workers; "
            "if they are workers, list them with worker=",
            every,
        )
    # A careless worker is unrelated to the others too, but answers on their scale.
    for at in np.flatnonzero(are_words & known.any(axis=1)) if len(names) <= _HANDFUL else ():
        rest = np.arange(len(names)) != at
        theirs = links[known & rest & rest[:, None]]
        if len(theirs) and links[at][known[at]].mean() < min(
            2 * _UNRELATED, theirs.mean() - _RELATED
        ):
            scale = {*sample[at].tolist(), -1}
            if _GROUPINGS & {*words(names[at])} or all(
                scale != {*own, -1} for own in sample[rest].tolist()
            ):
                raise sheet.doubt(
                    f"{names[at]!r} does not go with the other columns, so it may hold no votes; "
                    "list the workers' columns with worker=",
                    {"worker": families.shortest(sheet, _some(workers, rest))},
                    every,
                )


def _correlations(sample: Codes, numbers: Floats) -> Floats:
    """Return how each two columns go together, or NaN. Workers do, however lenient each is."""
    values = pd.DataFrame(np.append(numbers, np.nan)[sample[:_HANDFUL].T])
    links = np.full((len(sample),) * 2, np.nan)
    links[:_HANDFUL, :_HANDFUL] = values.corr(min_periods=_ENOUGH)
    np.fill_diagonal(links, np.nan)
    return links


def _as_classes(label: Column) -> tuple[Codes, Floats]:
    """Return each cell's class, whatever its spelling, or -1; and each class's number, or NaN."""
    texts = label.values
    if len(texts) <= MAX_SPELLINGS:
        folded = [fold(whole_number(text, text)) for text in map(str, texts.tolist())]
        texts = pd.Index(folded, dtype=str)
    mapping, classes = texts.where(~label.values.isin(NO_VALUE)).factorize()
    return np.append(mapping, -1).astype(np.int32)[label.codes], parse_numbers(pd.Index(classes))
