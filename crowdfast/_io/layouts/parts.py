"""The general parts that layouts are made of. Each works on encoded columns."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from crowdfast._data.answers import NO_VALUE, singled, split_text
from crowdfast._data.columns import Column, encode
from crowdfast._data.joining import as_sets, first_rows, join_columns, number_rows
from crowdfast._data.matching import fold
from crowdfast._data.numbering import renumber
from crowdfast._data.vote_table import gather
from crowdfast._io.nesting import Field
from crowdfast._io.sheet import Sheet
from crowdfast._utils.arrays import Codes, Flags

AS_GOLD = " (to use it, give this file as gold too)"
_MAX_ID_PARTS = 4
_ON, _OFF = ("true", "1", "1.0", "on"), ("false", "0", "0.0", "off")


def constant(value: object, n_rows: int) -> Column:
    """Return a column with one value in every row."""
    return Column(np.zeros(n_rows, np.int32), pd.Index([value], tupleize_cols=False), "")


def among(column: Column, *words: str) -> Flags:
    """Return which rows hold one of these lower-case words, in any case."""
    return column.holds([fold(value) in words for value in column.values.tolist()])


def n_distinct(*columns: Codes) -> int:
    """Count the distinct rows of some columns of codes."""
    return int(number_rows(columns).max(initial=-1)) + 1


def in_step(first: Column, second: Column) -> bool:
    """Return whether each value of one column goes with a value of its own in another."""
    rows = first.codes >= 0
    a, b = first.codes[rows], second.codes[rows]
    return bool((b >= 0).all()) and n_distinct(a) == n_distinct(b) == n_distinct(a, b)


def is_unique(column: Column) -> bool:
    """Return whether a column is mostly filled, and never has a value twice."""
    n_filled = int(np.count_nonzero(column.codes >= 0))
    return len(column.values) == n_filled > len(column.codes) / 3


def completing(task: Codes, worker: Codes, others: dict[int, Codes]) -> list[int]:
    """Return the few columns that, with the task, part a worker's repeated votes; or none.

    They must part them alike for all workers, which a time or a row's own id does not.
    """
    found: list[int] = []
    n_rows, n_pairs = len(task), n_distinct(task, worker)
    while len(found) < _MAX_ID_PARTS:
        shared = [
            i for i in others if i not in found and n_distinct(task, others[i]) < 0.75 * n_rows
        ]
        gains = {
            i: (n_distinct(task, worker, others[i]), -n_distinct(task, others[i])) for i in shared
        }
        best = max(gains, key=gains.__getitem__, default=None)
        if best is None or gains[best][0] == n_distinct(task, worker):
            break
        found.append(best)
        task = number_rows([task, others[best]])
        if gains[best][0] - n_pairs > 0.8 * (n_rows - n_pairs):
            return found
    return []


def varies_within(groups: Codes, column: Codes) -> bool:
    """Return whether any group holds two values of a column."""
    rows = (groups >= 0) & (column >= 0)
    return n_distinct(groups[rows], column[rows]) > n_distinct(groups[rows])


def agreement(groups: Codes, labels: Codes) -> float:
    """Return how much more often labels are equal within a group than by chance, as kappa does."""
    rows = (groups >= 0) & (labels >= 0)

    def pairs(*columns: Codes) -> float:
        sizes = np.bincount(number_rows([column[rows] for column in columns])).astype(float)
        return float(sizes @ (sizes - 1))

    within, n_rows = pairs(groups), int(np.count_nonzero(rows))
    chance = pairs(labels) / max(1, n_rows * (n_rows - 1))
    return (pairs(groups, labels) / within - chance) / (1 - chance) if within and chance < 1 else 0


def side_by_side(columns: Sequence[Column]) -> Field:
    """Return a list for each row, of what it has in each column."""
    joined = join_columns(columns)
    codes = np.ascontiguousarray(joined.codes.reshape(len(columns), -1).T)
    column = Column(codes.ravel(), joined.values, joined.name)
    if joined.values.dtype.kind not in "biuf":  # in order of appearance, as in any other column
        order = np.argsort(first_rows(column.codes, len(joined.values)), kind="stable")
        column = Column(
            renumber(column.codes, order, len(order)), joined.values[order], joined.name
        )
    items = Field(column)
    return items.within(np.full(len(codes), len(columns)), np.ones(len(codes), bool))


def split_cells(field: Field, separator: str) -> Field:
    """Return each text as the list of the values in it."""
    column = field.leaves
    lists = [split_text(str(value), separator) for value in column.values.tolist()]
    items = encode(pd.Series([item for own in lists for item in own], dtype=object), column.name)
    starts, taken = gather(np.cumsum([0, *map(len, lists)]), column.codes)
    return Field(items.take(taken), (*field.lists, starts), (*field.given, column.codes >= 0))


def flattened(field: Field, level: int = 0) -> Column:
    """Return a value for each item of a level: the set of all that lies under it, if lists do."""
    if len(field.lists) <= level:
        return field.leaves
    starts = field.lists[level]
    for inner in field.lists[level + 1 :]:
        starts = inner[starts]
    return as_sets(field.leaves, starts, field.given[level])


def is_flags(column: Column, *, strict: bool = False) -> bool:
    """Return whether a column holds only true and false; or unless `strict`, 1 and 0."""
    allowed = ("true", "false") if strict else _ON + _OFF
    return all(fold(value) in allowed or value in NO_VALUE for value in column.first_values(20))


def as_one_answer(flags: Sequence[Column], names: Sequence[str]) -> Column:
    """Return the set of the names of each row's true columns. A row of empty cells has none."""
    ticked = np.column_stack([among(column, *_ON) for column in flags])
    given = np.any([column.codes >= 0 for column in flags], axis=0)
    members = Column(np.nonzero(ticked)[1].astype(np.int32), pd.Index(names), flags[0].name)
    return as_sets(members, np.append(0, np.cumsum(ticked.sum(axis=1))), given)


def choice_names(names: Sequence[str]) -> tuple[str, list[str]]:
    """Return what some names share, and what is left of each: pet, and cat and dog."""
    parts = [re.split(r"([\W_]+)", name) for name in names]
    shortest = min(map(len, parts))

    def shared(step: int) -> int:
        same = [len({*own}) == 1 for own in zip(*(p[::step] for p in parts), strict=False)]
        return min([*same, False].index(False), shortest - 1) // 2 * 2

    head = shared(1)
    tail = min(shared(-1), shortest - 1 - head)
    stem = "".join(parts[0][: max(head - 1, 0)] or parts[0][len(parts[0]) - tail + 1 :])
    return stem, ["".join(own[head : len(own) - tail]) for own in parts]


def gather_flags(sheet: Sheet, columns: Sequence[int], *, strict: bool = False) -> list[int]:
    """Make one answer of each group of true-or-false columns such as pet.cat and pet.dog."""
    groups = defaultdict(list)
    for i in columns:
        groups[sheet.header[i].rpartition(".")[0]].append(i)
    answers = [*columns]
    for stem, group in groups.items():
        if len(group) < 2 or stem in ("", "Answer"):
            continue
        fields = sheet.fields(group, ragged=True)
        if len({len(field.lists) for field in fields}) > 1:
            continue
        flags = [field.leaves for field in fields]
        if all(is_flags(column, strict=strict) for column in flags):
            names = [sheet.header[i].removeprefix(f"{stem}.") for i in group]
            answer = Field(as_one_answer(flags, names), fields[0].lists, fields[0].given)
            answers = [i for i in answers if i not in group] + [sheet.add(stem, answer, group)]
    return answers


def unwrapped(field: Field, level: int = 0) -> Field:
    """Return a field without the list at a level, where that only wraps one value."""
    starts = field.lists[level]
    if len(field.lists) == level + 1:
        leaves = singled(flattened(field, level))
        return Field(leaves, field.lists[:level], field.given[:level])
    inner = field.lists[level + 1][starts]
    given = np.append(field.given[level + 1], False)[starts[:-1]] & (np.diff(starts) > 0)
    lists = (*field.lists[:level], inner, *field.lists[level + 2 :])
    return Field(field.leaves, lists, (*field.given[:level], given, *field.given[level + 2 :]))
