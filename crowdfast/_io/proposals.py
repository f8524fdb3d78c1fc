"""The likeliest readings of a table whose names do not settle it. None is ever taken unasked."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from crowdfast._data.columns import Column
from crowdfast._data.options import FILE, NOBODY, POSITION, ROW, ReadOptions
from crowdfast._io.layouts import families
from crowdfast._io.layouts.counted import WEIGHTS, likely_classes
from crowdfast._io.layouts.id_columns import named_like_ids
from crowdfast._io.layouts.parts import agreement, is_unique, n_distinct, split_cells
from crowdfast._io.layouts.surveys import sharing_labels
from crowdfast._io.long_proposals import could_be_labels, propose_long
from crowdfast._io.names import is_derived, key, vocabulary, words
from crowdfast._io.nesting import Field
from crowdfast._io.sheet import Sheet, is_packed

Choice = dict[str, Any]
_JOINERS = ",", "|", ";", " "
#: Lists by these names have a number for each class or token, and not a vote for each worker.
_NOT_VOTES = vocabulary("count counts dist distribution probs probabilities tokens tags ids")


def propose(sheet: Sheet, options: ReadOptions) -> Iterator[list[Choice]]:
    """Yield options to add to those given, for each kind of reading from the likeliest down."""
    for i in sorted(sheet.nested):
        sheet.take_apart(i)
    sheet.hold(sheet.columns)
    for i in sheet.columns:
        if is_packed(sheet.fields([i])[0].leaves):
            sheet.take_apart(i)
    fields = dict(zip(sheet.columns, sheet.fields(sheet.columns), strict=True))
    flat = {i: field.leaves for i, field in fields.items() if not field.lists}
    if options.header and not sheet.typed and _header_is_a_row(sheet, flat):
        yield [{"header": False}]
        return
    if sheet.files[1:]:
        at = sheet.find(FILE)
        flat[at] = sheet.encoded([at])[0]
    ids = _unique(sheet, flat)
    kinds = [propose_long(sheet, options, flat), _blocks(sheet, flat, ids)]
    named = [i for i in named_like_ids(sheet) if i in flat]
    largest = max(map(len, sharing_labels(flat)), default=0)
    a_row_a_task = any(is_unique(flat[i]) for i in named)
    if largest > 1 if a_row_a_task else not named and largest > max(2, 0.7 * len(flat)):
        kinds.reverse()
    for choices in (_lists(sheet, fields, ids), *kinds):
        yield [new for choice in choices if (new := _beyond(choice, options))]


def _beyond(choice: Choice, options: ReadOptions) -> Choice:
    """Return what a choice adds to the options."""
    if "layout" in choice and options.named:
        return {}
    unsaid = ReadOptions()
    return {k: value for k, value in choice.items() if getattr(options, k) == getattr(unsaid, k)}


def _header_is_a_row(sheet: Sheet, flat: dict[int, Column]) -> bool:
    named = [i for i in flat if sheet.header[i]]
    again = sum(sheet.header[i] in flat[i].values for i in named)
    return 2 * again >= len(named) > 0 and sum(sheet.role(i) is not None for i in named) < 2


def _unique(sheet: Sheet, flat: dict[int, Column]) -> str:
    """Return the likeliest column with a value of its own in each row, or the row's number."""
    for i in dict.fromkeys([*named_like_ids(sheet), *[*flat][:2]]):
        if i in flat and key(sheet.header[i]) not in WEIGHTS and is_unique(flat[i]):
            return sheet.title(i)
    return ROW


def _lists(sheet: Sheet, fields: dict[int, Field], ids: str) -> Iterator[Choice]:
    """Yield readings in which a row has a list of votes, and perhaps a parallel list of ids."""
    for joiner in (None, *_JOINERS):
        lists = {
            i: split_cells(field, joiner) if joiner else field
            for i, field in fields.items()
            if (_is_joined(field, joiner) if joiner else field.lists)
        }
        found = [
            (fit, choice | ({"split": joiner} if joiner else {}))
            for label in lists
            if could_be_labels(lists[label].leaves)
            and _NOT_VOTES.isdisjoint(words(sheet.header[label])[-1:])
            for fit, choice in _list_readings(sheet, lists, label, ids)
        ]
        yield from (choice for _, choice in sorted(found, key=lambda pair: -pair[0])[:2])


def _list_readings(
    sheet: Sheet, lists: dict[int, Field], label: int, ids: str
) -> Iterator[tuple[float, Choice]]:
    starts, labels = lists[label].lists[-1], lists[label].leaves.codes
    rows = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
    fit = agreement(rows, labels) + (sheet.role(label) == "label") / 2
    choice = {"task": ids} if len(lists[label].lists) == 1 else {}
    parallel = [i for i in lists if i != label and np.array_equal(lists[i].lists[-1], starts)]
    if any("tokens" in words(sheet.header[i]) for i in parallel):
        return
    for i in parallel:
        others = lists[i].leaves.codes
        if n_distinct(rows, others) > 0.95 * len(rows) and not is_unique(lists[i].leaves):
            yield fit + 1, choice | {"worker": sheet.title(i), "label": sheet.title(label)}
            if choice and (swapped := agreement(others, labels)) > agreement(rows, labels):
                turned = {"task": sheet.title(i), "worker": ids, "label": sheet.title(label)}
                yield swapped + 2, turned
    # A list keeps a place for no vote only if its places are the workers.
    has_gaps = labels.min(initial=0) < 0 or "-1" in map(str, lists[label].leaves.values[:50])
    if has_gaps and np.ptp(np.diff(starts)) == 0:
        yield fit + 0.5, choice | {"worker": POSITION, "label": sheet.title(label)}
    if n_distinct(rows, labels) < len(rows) and fit > 0:  # so they are not sets, or a text's words
        yield fit, choice | {"worker": NOBODY, "label": sheet.title(label)}


def _is_joined(field: Field, joiner: str) -> bool:
    values = field.leaves.values
    if field.lists or values.inferred_type != "string":
        return False
    if joiner == " " and np.mean([*map(len, " ".join(values[:50]).split())]) > 2:  # prose
        return False
    return bool(field.leaves.holds(values.str.contains(joiner, regex=False)).mean() > 0.5)


def _blocks(sheet: Sheet, flat: dict[int, Column], ids: str) -> Iterator[Choice]:
    """Yield readings of a block of columns that share their values."""
    asides = {*sheet.with_role("worker", "label", "task"), *named_like_ids(sheet)}
    rest = {
        i: column
        for i, column in flat.items()
        if sheet.header[i] not in (ids, FILE, "") and i not in asides
        if not is_derived(sheet.header[i])
    }
    weights = [i for i in rest if key(sheet.header[i]) in WEIGHTS]
    rest = {i: column for i, column in rest.items() if i not in weights}
    workers = [i for i in sheet.with_role("worker") if i in flat]
    if workers and not is_unique(flat[workers[0]]):
        return
    groups = [group for group in sharing_labels(rest) if group[1:]][:3]
    if not workers and (classes := likely_classes(sheet, rest)):
        yield {"layout": "counts", "task": ids, "label": families.shortest(sheet, classes)}
    elif weights and groups and ids == ROW:
        yield {"layout": "patterns"}
    for group in (part for own in groups for part in families.grid(sheet, own) or [own]):
        names = families.shortest(sheet, group)
        by_row: Choice = {"layout": "raters", "task": names}
        if workers or families.are_items(sheet, group) or key(ids) in ("timestamp", "email"):
            yield by_row
        else:
            yield {"task": ids, "worker": names}
            yield from [by_row] * (len(group) > len(flat[group[0]].codes))
