"""Votes that were counted up: a count a class, or a count a pattern of votes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from crowdfast._data.answers import NO_VALUE, parse_numbers
from crowdfast._data.columns import MAX_ROWS, Column
from crowdfast._data.joining import join_columns
from crowdfast._data.matching import example
from crowdfast._data.options import ROW, ReadOptions
from crowdfast._data.vote_table import VoteTable
from crowdfast._io.layouts import families
from crowdfast._io.layouts.id_columns import named_like_ids, row_ids
from crowdfast._io.layouts.parts import choice_names, is_unique
from crowdfast._io.layouts.roles import Plan, Questions, read_one
from crowdfast._io.names import is_derived, key, vocabulary, words
from crowdfast._io.nesting import Field
from crowdfast._io.sheet import Sheet
from crowdfast._utils.arrays import Floats, Offsets

WEIGHTS = "n", "count", "counts", "freq", "frequency", "weight", "cases"
#: Words in the names of classes and of their counts, which no worker has.
_CLASS_WORDS = vocabulary(
    "count counts num votes prob proba probability share pct yes no positive negative pos neg "
    "neutral neither other none unsure entailment contradiction class"
)
_FEW = 4
#: A tally is far smaller than its votes, so a slip of the keyboard could fill the memory.
MAX_COUNTED = min(MAX_ROWS, 500_000_000)


def read_counts(sheet: Sheet, options: ReadOptions) -> Questions:
    """Read a row a task and a column a class, which holds how many voted for it."""
    classes = sheet.find_all(options.label)
    kept = sheet.find_all(options.keep)
    tasks = row_ids(sheet, options, classes)
    if not classes:
        rest = [i for i in sheet.columns if i not in (*tasks, *kept) and sheet.header[i]]
        classes = [i for i in _whole_numbers(sheet, rest) if not _is_about_counts(sheet, i)]
        if len(classes) < 2:
            raise sheet.doubt("fewer than two columns hold counts; list the classes' with label=")
    if not tasks:
        first = sheet.columns[0]
        has_ids = first not in classes and is_unique(sheet.encoded([first], ragged=True)[0])
        tasks = [first if has_ids else sheet.find(ROW)]
    sheet.leave_out([i for i in sheet.columns if i not in (*tasks, *kept, *classes)])
    counts = np.column_stack([_counts(sheet, i, c) for i, c in _encoded(sheet, tasks, classes)])
    _check_total(sheet, counts.sum(dtype=float))
    if options.label == () and len(classes) > 2 and len(counts) >= _FEW:
        for at, i in enumerate(classes):
            if np.array_equal(2 * counts[:, at], counts.sum(axis=1)):
                raise sheet.doubt(
                    f"{sheet.show([i])} is the sum of the others; list the classes with label=",
                    {"label": [sheet.title(own) for own in classes if own != i]},
                )

    sheet.notes.insert(
        0, f"a count a class, with tasks in {sheet.show(tasks)} and classes {sheet.show(classes)}"
    )
    sheet.stated |= {
        "task": [*map(sheet.title, tasks)],
        "label": [*options.label] or [*map(sheet.title, classes)],
    }
    titles = [sheet.titles[i] if sheet.typed else sheet.header[i] for i in classes]
    stem, bare = choice_names([sheet.header[i] for i in classes])
    by_pattern = any(map(sheet.matching, options.label))
    if stem and all(bare) and (by_pattern or key(stem) in (*WEIGHTS, "num", "votes")):
        titles = bare  # such as votes_cat and votes_dog
    codes = np.repeat(np.tile(np.arange(len(classes), dtype=np.int32), len(counts)), counts.ravel())
    votes = Field(Column(codes, pd.Index(titles, tupleize_cols=False), "").compact())
    label = sheet.add("counts", votes.within(counts.sum(axis=1), np.ones(len(counts), bool)))
    return read_one(sheet, Plan("label", tasks, None, label), options)


def read_patterns(sheet: Sheet, options: ReadOptions) -> Questions:
    """Read a column a worker, and one more that says how many tasks had each row's votes."""
    named = [i for i in sheet.columns if key(sheet.header[i]) in WEIGHTS]
    if not options.label and not named:
        raise sheet.doubt(
            f"no column of the header ({sheet.show()}) is named like a count; pass label=",
            {"label": sheet.title(sheet.columns[-1])},
        )
    weight = sheet.pick("label", options.label, named)
    aside = {weight, *([] if options.worker else named_like_ids(sheet))}
    workers = [i for i in sheet.find_all(options.worker or ("*",)) if i not in aside]
    if not options.worker:
        others = [i for i in workers if sheet.role(i) == "remark" or is_derived(sheet.header[i])]
        sheet.leave_out(others)
        workers = [i for i in workers if sheet.header[i] and i not in others]
    if not workers:
        raise sheet.error(f"the columns {sheet.show()} hold no votes")
    *columns, weights = sheet.encoded([*workers, weight])
    counts = _counts(sheet, weight, weights)
    _check_total(sheet, counts.sum(dtype=float) * len(workers))
    rows, label = np.repeat(np.arange(len(counts)), counts), join_columns(columns)
    codes = label.codes.reshape(len(workers), -1).T[rows].ravel()
    numbers = pd.RangeIndex(len(rows))
    names = [sheet.titles[i] if sheet.typed else sheet.header[i] for i in workers]
    sheet.notes.insert(0, f"a row a pattern of votes, counted in {sheet.show([weight])}")
    sheet.stated |= {"worker": [*map(sheet.title, workers)], "label": sheet.title(weight)}
    table = VoteTable(
        Column(
            np.arange(len(rows), dtype=np.int32),
            numbers if sheet.typed else numbers.astype(str),
            "",
        ),
        Column(np.arange(len(workers), dtype=np.int32), pd.Index(names), ""),
        Column(codes, label.values, sheet.name).compact(),
        wide=True,
        place=lambda row: sheet.place(int(rows[row])),
    )
    return {"label": table}


def refuse_tallies(sheet: Sheet, columns: Sequence[int], numbers: Floats) -> None:
    """Refuse columns of numbers that look unlike workers. `numbers` is columns × rows."""
    numbers = numbers[:, np.isfinite(numbers).all(axis=0)]
    if not numbers.size:
        return
    sums, fractional = numbers.sum(axis=0), (numbers % 1 > 0).any(axis=1)
    n_varied = (numbers != numbers[:, :1]).any(axis=0).sum()
    n_named = sum(bool(_CLASS_WORDS & {*words(sheet.header[i])}) for i in columns)
    # Workers rate the same tasks high. Votes for one class are votes against the others.
    covariance = np.cov(numbers).sum() - numbers.var(axis=1, ddof=1).sum() if n_varied > 1 else 0
    low, high = numbers.min(axis=1), numbers.max(axis=1)
    if n_varied >= _FEW and len(sums) >= 2 * _FEW and np.allclose(sums, sums[0], 0, 0.03):
        sign = f"every row adds up to {sums[0]:g}"
    elif n_named >= 2:
        sign = "they are named like classes"
    elif len(sums) >= _FEW and numbers.min() == 0 and numbers.max() > 1 and covariance < 0:
        sign = "where one is high the others are low"
    elif len(sums) >= _FEW and any(np.array_equal(2 * own, sums) for own in numbers[2:]):
        sign = "one is the sum of the others"
    elif len(sums) >= _FEW and (low.max() > high.min() or 5 * np.median(high - low) < np.ptp(high)):
        sign = "they are on different scales"
    elif fractional.any() and len(np.unique(numbers)) > 20 and not sheet.typed:
        sign = "they could be any measurements"
    else:
        return
    raise sheet.doubt(
        f"the columns {sheet.show(columns)} seem not to be workers, as {sign}; pass "
        "layout='counts' for a count a class, or layout='wide' if each column is a worker",
        *([{"layout": "counts"}] if np.count_nonzero(~fractional) > 1 else []),
        *(
            [{"worker": families.shortest(sheet, columns)}]
            if len(np.unique(fractional)) == 1
            else []
        ),
    )


def likely_classes(sheet: Sheet, columns: dict[int, Column]) -> list[int]:
    """Return columns of counts that compete for each row's votes, if there seem to be some."""
    counts = {}
    for i, column in columns.items():
        numbers = np.append(_numbers(column) if len(column.values) < 1000 else [np.nan], 0)
        if (numbers >= 0).all() and not (numbers % 1).any() and len(column.values):
            counts[i] = numbers[column.codes]
    counts = {i: own for i, own in counts.items() if own.min() == 0}
    if len(counts) < 2 or max(own.max() for own in counts.values()) < 2:
        return []
    table = np.array([*counts.values()])
    return [*counts] if table.sum(axis=0).var() < table.var(axis=1).sum() else []


def _is_about_counts(sheet: Sheet, column: int) -> bool:
    """Return whether a column is named like a total, a result or an id, and not like a class."""
    name = sheet.header[column]
    is_result = is_derived(name) and name.lower() not in ("true", "correct", "agree")
    return is_result or key(name) in WEIGHTS or sheet.role(column) in ("label", "task", "task?")


def _encoded(sheet: Sheet, tasks: list[int], columns: list[int]) -> list[tuple[int, Column]]:
    return [
        *zip(columns, sheet.encoded([*tasks, *columns], ragged=True)[len(tasks) :], strict=True)
    ]


def _numbers(column: Column) -> Floats:
    return np.where(column.values.isin(NO_VALUE), 0, parse_numbers(column.values))


def _whole_numbers(sheet: Sheet, columns: list[int]) -> list[int]:
    """Return the columns that mostly hold whole numbers, and no fractions."""
    found = []
    for i, field in zip(columns, sheet.fields(columns, ragged=True), strict=True):
        numbers = _numbers(field.leaves)
        mostly = (
            field.leaves.holds(~np.isnan(numbers)).sum()
            > field.leaves.holds(np.isnan(numbers)).sum()
        )
        if not field.lists and mostly and not (numbers % 1 > 0).any():
            found.append(i)
    return found


def _counts(sheet: Sheet, at: int, column: Column) -> Offsets:
    numbers = _numbers(column)
    if (bad := ~((numbers >= 0) & (numbers <= MAX_ROWS) & (np.floor(numbers) == numbers))).any():
        cause = f"{example(column.values[bad])} in the column {sheet.show([at])} is not a count"
        raise sheet.error(cause, int(column.holds(bad).argmax()))
    return np.append(numbers, 0).astype(np.int64)[column.codes]


def _check_total(sheet: Sheet, n_votes: float) -> None:
    if n_votes > MAX_COUNTED:
        raise sheet.error(f"the counts make {n_votes:,.0f} votes; the limit is {MAX_COUNTED:,}")
