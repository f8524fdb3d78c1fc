"""The likeliest readings of a table whose names do not settle it. None is ever taken unasked."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, permutations
from typing import Any

import numpy as np

from crowdfast._data.answers import parse_numbers
from crowdfast._data.columns import Column
from crowdfast._data.options import FILE, NOBODY, ROW, ReadOptions
from crowdfast._data.vote_table import ROLES
from crowdfast._io.layouts import families
from crowdfast._io.layouts.parts import agreement, is_flags, n_distinct, split_cells, varies_within
from crowdfast._io.layouts.raters import sharing_labels
from crowdfast._io.layouts.row_ids import named_like_ids
from crowdfast._io.layouts.tallies import WEIGHTS
from crowdfast._io.names import is_derived, key
from crowdfast._io.nesting import Field
from crowdfast._io.sheet import Sheet, is_packed

Choice = dict[str, Any]
_MAX_COLUMNS, _MAX_ROWS = 14, 20_000
_JOINERS = ",", "|", ";"


def propose(sheet: Sheet, options: ReadOptions) -> Iterator[Choice]:
    """Yield options to add to those given, the likeliest first."""
    for i in sorted(sheet.nested):
        sheet.take_apart(i)
    sheet.hold(sheet.columns)
    for i in sheet.columns:
        if is_packed(sheet.fields([i])[0].leaves):
            sheet.take_apart(i)
    fields = dict(zip(sheet.columns, sheet.fields(sheet.columns), strict=True))
    flat = {i: field.leaves for i, field in fields.items() if not field.lists}
    if options.header and not sheet.typed and _header_is_a_row(sheet, flat):
        yield {"header": False}
        return
    if sheet.n_files > 1:
        at = sheet.find(FILE)
        flat[at] = sheet.encoded([at])[0]
    ids = _unique(sheet, flat)
    kinds = [_long(sheet, options, flat), _blocks(sheet, flat, ids)]
    if max(map(len, sharing_labels(flat)), default=0) > max(2, len(flat) // 2):
        kinds.reverse()
    for choice in chain(_lists(sheet, fields, ids), *kinds):
        new = {name: value for name, value in choice.items() if not getattr(options, name)}
        if new and not ("layout" in choice and options.named):
            yield new


def _header_is_a_row(sheet: Sheet, flat: dict[int, Column]) -> bool:
    named = [i for i in flat if sheet.header[i]]
    again = sum(sheet.header[i] in flat[i].values for i in named)
    return 2 * again >= len(named) > 0 and not any(map(sheet.role, named))


def _unique(sheet: Sheet, flat: dict[int, Column]) -> str:
    """Return the likeliest column with a value of its own in each row, or the row's number."""
    for i in dict.fromkeys([*named_like_ids(sheet), *[*flat][:2]]):
        if i in flat and key(sheet.header[i]) not in WEIGHTS:
            n_filled = np.count_nonzero(flat[i].codes >= 0)
            if 0.9 * len(flat[i].codes) < n_filled == len(flat[i].values):
                return sheet.title(i)
    return ROW


def _lists(sheet: Sheet, fields: dict[int, Field], ids: str) -> Iterator[Choice]:
    """Yield readings in which a row has a list of votes, and perhaps a parallel list of workers."""
    for joiner in (None, *_JOINERS):
        lists = {
            i: split_cells(field, joiner) if joiner else field
            for i, field in fields.items()
            if (_is_joined(field, joiner) if joiner else field.lists)
        }
        found = []
        for label, answers in lists.items():
            if not _could_be_labels(answers.leaves):
                continue
            choice: Choice = {"label": sheet.title(label)} | ({"split": joiner} if joiner else {})
            starts = answers.lists[-1]
            rows = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
            fit = agreement(rows, answers.leaves.codes) + (sheet.role(label) == "label")
            task = {"task": ids} if len(answers.lists) == 1 else {}
            for worker, names in lists.items():
                if worker != label and np.array_equal(names.lists[-1], starts):
                    distinct = n_distinct(rows, names.leaves.codes) > 0.95 * len(rows)
                    found += [(fit + 1, task | {"worker": sheet.title(worker)} | choice)] * distinct
            if n_distinct(rows, answers.leaves.codes) < len(rows):  # so they are not sets
                found.append((fit, task | {"worker": NOBODY} | choice))
        yield from (choice for _, choice in sorted(found, key=lambda pair: -pair[0])[:2])


def _is_joined(field: Field, joiner: str) -> bool:
    values = field.leaves.values
    if field.lists or values.inferred_type != "string":
        return False
    return bool(field.leaves.holds(values.str.contains(joiner, regex=False)).mean() > 0.5)


def _could_be_labels(column: Column) -> bool:
    n_filled = np.count_nonzero(column.codes >= 0)
    is_few = 1 < len(column.values) <= max(2, min(n_filled // 2, 1000))
    return is_few or bool(
        (parse_numbers(column.values[:200]) % 1 > 0).mean() > 0.5 if n_filled else 0
    )


def _long(sheet: Sheet, options: ReadOptions, flat: dict[int, Column]) -> Iterator[Choice]:
    """Yield the triples in which each worker votes once on a task, and a task's votes agree."""
    given = {
        role: [*map(sheet.find, getattr(options, role))]
        for role in ROLES
        if len(getattr(options, role)) == 1
        and getattr(options, role) != (NOBODY,)
        and "*" not in getattr(options, role)[0]
    }
    repeating = [i for i, own in flat.items() if 1 < len(own.values) < 0.8 * len(own.codes)]
    repeating.sort(key=lambda i: (sheet.role(i) in (None, "remark"), sheet.role(i) == "remark"))
    among = {role: given.get(role, repeating[:_MAX_COLUMNS]) for role in ROLES}
    codes = {i: column.codes[:_MAX_ROWS] for i, column in flat.items()}
    labels = [
        i
        for i in among["label"]
        if i in flat and _could_be_labels(flat[i]) and not is_derived(sheet.header[i])
    ]
    found = []
    for task, worker in permutations({*among["task"], *among["worker"]} & flat.keys(), 2):
        if task not in among["task"] or worker not in among["worker"]:
            continue
        rows = (codes[task] >= 0) & (codes[worker] >= 0)
        if n_distinct(codes[task][rows], codes[worker][rows]) < 0.9 * rows.sum():
            continue
        for label in (i for i in labels if i not in (task, worker)):
            if varies_within(codes[worker], codes[label]) and varies_within(
                codes[task], codes[label]
            ):
                triple = dict(zip(ROLES, (task, worker, label), strict=True))
                named = sum((sheet.role(i) or "").startswith(role) for role, i in triple.items())
                fit = agreement(codes[task], codes[label]) + named / 2
                fit += (len(flat[task].values) >= len(flat[worker].values)) / 4
                fit += (len(flat[label].values) <= len(flat[worker].values)) / 8
                found.append((-fit, task, worker, label))
    for _, *columns in sorted(found)[:3]:
        yield dict(zip(ROLES, map(sheet.title, columns), strict=True))
    if not found and not options.worker and not sheet.with_role("worker"):
        for task in sheet.with_role("task", "task?")[:1]:
            for label in sheet.with_role("label", "label?")[:2]:
                if task in flat and len(flat[task].values) < 0.8 * len(flat[task].codes):
                    yield {"task": sheet.title(task), "worker": NOBODY, "label": sheet.title(label)}


def _blocks(sheet: Sheet, flat: dict[int, Column], ids: str) -> Iterator[Choice]:
    """Yield readings of a block of columns that share their values."""
    rest = {
        i: column
        for i, column in flat.items()
        if sheet.title(i) not in (ids, FILE) and not is_derived(sheet.header[i])
    }
    weights = [i for i in rest if key(sheet.header[i]) in WEIGHTS]
    groups = [g for g in sharing_labels({i: rest[i] for i in rest if i not in weights}) if g[1:]]
    for group in groups[:3]:
        names = families.shortest(sheet, group)
        if weights:
            yield {"layout": "patterns"}
        if sheet.with_role("worker"):
            labels = (
                names
                if isinstance(names, str) and all(is_flags(flat[i]) for i in group)
                else [*map(sheet.title, group)]
            )
            if sheet.with_role("task", "task?"):
                yield {"label": labels}
                yield from ({"label": sheet.title(i)} for i in group[:2])
            else:
                yield {"layout": "raters", "task": names}
        elif families.are_items(sheet, group) or key(ids) in ("timestamp", "name", "email"):
            yield {"layout": "raters", "task": names}
        else:
            yield {"task": ids, "worker": names}
            if ids == ROW and len(group) > len(flat[group[0]].codes):
                yield {"layout": "raters", "task": names}
