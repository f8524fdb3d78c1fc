"""From any source to a `VoteTable` for each question that it asks."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from crowdfast._data.answers import settle_kind, single_choices, with_values
from crowdfast._data.classes import refuse_minus_one
from crowdfast._data.domain import Domain, Kind
from crowdfast._data.doubts import Doubt, MissingColumnError
from crowdfast._data.joining import holds_sets
from crowdfast._data.options import ReadOptions
from crowdfast._data.vote_table import ROLES, VoteTable, stack
from crowdfast._io import suggestions
from crowdfast._io.layouts import registry
from crowdfast._io.layouts.platforms.exports import NoChoiceError, answer_in
from crowdfast._io.names import listed
from crowdfast._io.nesting import parse
from crowdfast._io.sheet import NoRowsError, Sheet, check_size, is_packed
from crowdfast._io.sheets import fetch, open_sheets
from crowdfast._io.spellings import MAX_SPELLINGS, drop_missing, settle_gold, settle_labels
from crowdfast._io.text import texts_of
from crowdfast._utils.errors import InputError, counted

Result = TypeVar("Result")
_MAX_NOTES = 30
#: How a spreadsheet saves a long id that it took for a number, having lost its last digits.
_ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+(1[1-9]|2\d)")


@dataclass(frozen=True)
class Reading(Generic[Result]):
    """What was read, and how."""

    result: Result
    #: The first sheet's columns, and the options that state its reading in full.
    columns: list[str]
    stated: dict[str, Any]


def read_tables(
    source: Any, options: ReadOptions, finish: Callable[[dict[str, VoteTable], ReadOptions], Result]
) -> Reading[Result]:
    """Read each question's votes, and `finish` them. A refusal to guess lists options that work."""
    source = fetch(source)

    def open_with(options: ReadOptions) -> list[Sheet]:
        return open_sheets(source, options, lambda sheet: registry.family(sheet, options))

    def read(sheets: Sequence[Sheet], options: ReadOptions) -> Result:
        try:
            return finish(_questions(sheets, options), options)
        except Doubt as doubt:  # one question in doubt need not hold up the others
            asked = sheets[0].stated.get("label", [])
            if not options.label and asked[1:]:
                doubt.choices += [{"label": name} for name in asked]
            raise

    columns, kind = [], Doubt
    try:
        sheets = open_with(options)
        columns = [*map(sheets[0].title, range(len(sheets[0].header)))]
        kind = MissingColumnError if sheets[0].typed and not sheets[0].has(*ROLES) else Doubt
        return Reading(read(sheets, options), columns, sheets[0].stated)
    except Doubt as doubt:
        refusal = suggestions.settled(doubt, options, open_with, read, kind)
    refusal.columns = columns
    raise refusal


def _questions(sheets: Sequence[Sheet], options: ReadOptions) -> dict[str, VoteTable]:
    parts: dict[str, list[VoteTable]] = defaultdict(list)
    empty, notes, names = [], [], []
    for sheet in sheets:
        try:
            questions = registry.read(sheet, options)
        except NoRowsError as error:  # Spark and Dask write a file even for an empty partition
            empty.append(error)
            continue
        names.append([*questions])
        for name, table in questions.items():
            _tidy(table, sheet, options, alone=len(sheets) == 1)
            parts[name].append(table)
        prefix = "" if sheet.typed else f"{sheet.name}: "
        notes += [*(prefix + note for note in dict.fromkeys(sheet.notes)), *sheet.format_notes()]
    if not parts:
        raise empty[0]
    if all(len(own) == 1 for own in names):  # one question, whatever each file calls it
        parts = _as_one(parts, names)
    notes += map(str, empty[:5])
    text = not sheets[0].typed
    booleans = text and all(sheet.has_booleans for sheet in sheets if sum(sheet.sizes))
    tables = {}
    for name, own in parts.items():
        check_size("the files together", sum(len(part.task.codes) for part in own), 3)
        table = stack(own)
        table.notes[:0] = notes
        if len(table.notes) > _MAX_NOTES + 10:
            table.notes[_MAX_NOTES:] = [f"and {len(table.notes) - _MAX_NOTES:,} more notes"]
        tables[name] = _settled(table, options, text, booleans)
    if sheets[0].stated.get("worker") == ":file" or len(sheets) > 1:
        _check_files_overlap(sheets, tables, options)
    return tables


def _as_one(
    parts: dict[str, list[VoteTable]], names: list[list[str]]
) -> dict[str, list[VoteTable]]:
    queues = {name: iter(own) for name, own in parts.items()}
    return {names[0][0]: [next(queues[own[0]]) for own in names]}


def _tidy(table: VoteTable, sheet: Sheet, options: ReadOptions, alone: bool) -> None:
    """Apply the rules that depend on a sheet's layout, or that name its rows."""
    if is_packed(table.label):
        table.label = with_values(
            table.label, (_unpacked(v, sheet, options) for v in table.label.values)
        )
    if holds_sets(table.label) and not table.wide:  # boxes in a spare place are all unticked
        unticked = table.label.holds([value == frozenset() for value in table.label.values])
        table.label = table.label.blank(unticked & (table.task.codes < 0)).compact()
    if alone and not options.split:
        table.label = single_choices(table.label, options.kind)
    if not sheet.typed:
        drop_missing(table, options.classes, options.missing, bool(options.exact_labels))
        table.notes = [f"{sheet.name}: {note}" for note in table.notes]
        if not alone:
            refuse_minus_one(table, options.classes, options.missing, text=True)
    for role, ids in (("task", table.task), ("worker", table.worker)):
        if len(ids.codes) and ids.codes.min() < 0:
            rows = np.flatnonzero(ids.codes < 0)
            labelled = table.answered.reshape(len(table.task.codes), -1)[rows].any(axis=1)
            if labelled.any():
                place = table.place(int(rows[labelled.argmax()]))
                raise InputError(f"{place}: there is a label but no {role} id")
        for text in filter(_ROUNDED_ID.fullmatch, map(str, ids.first_values(20))):
            if sheet.separator:
                raise InputError(
                    f"{sheet.name}: the {role} id {text} was rounded by a spreadsheet, so "
                    "different ids have become one; export the file again"
                )


def _unpacked(text: str, sheet: Sheet, options: ReadOptions) -> Any:
    """Return the choices in a cell such as ["a", "b"]. Other JSON is no label."""
    value = parse(text)
    try:
        return answer_in(value) if isinstance(value, list | dict) else text
    except (NoChoiceError, TypeError, RecursionError):
        if options.kind == "nominal":
            return text
        raise sheet.doubt(
            f"the label {listed([text])} is JSON, not a class; give the path to the answer in it "
            "with label="
        ) from None


def _settled(table: VoteTable, options: ReadOptions, text: bool, booleans: bool) -> VoteTable:
    """Apply the rules that hold for all of a question's votes together."""
    table = settle_kind(table, options, text=text)
    loose = not options.exact_labels if text else options.exact_labels is False
    values = table.label.values
    if booleans and 0 < len(values) < 3 and {*values} <= {"true", "false"}:
        table.label = table.label.replace(pd.Index(values == "true"))  # the file had types
    elif (text or loose) and values.inferred_type == "string" and table.order is None:
        table.label = settle_labels(table.label, not loose, table.notes)
    table.loose_labels = loose
    if table.gold is not None and len(table.label.values) <= MAX_SPELLINGS:
        kind: Kind = (
            "numeric" if table.values is not None else "multilabel" if table.ticks else "nominal"
        )
        if text or table.ticks:
            table.gold = settle_gold(table.gold, Domain(table.label.values, kind), options.missing)
        table.notes.append(f"gold answers for {counted(table.gold.index.nunique(), 'task')}")
    if text:
        table.notes += _lookalikes(table.worker.values)
    return table


def _check_files_overlap(
    sheets: Sequence[Sheet], tables: dict[str, VoteTable], options: ReadOptions
) -> None:
    """Refuse to take files for workers if they share no task, as parts of one table would not."""
    table = next(iter(tables.values()))
    guessed = not options.worker and all(sheet.stated.get("worker") == ":file" for sheet in sheets)
    if guessed and sheets[0].stated["layout"] == "long":
        rows = table.answered & (table.task.codes >= 0)
        pairs = np.unique(table.task.codes[rows].astype(np.int64) << 32 | table.worker.codes[rows])
        if len(pairs) < 1.05 * len(np.unique(pairs >> 32)):
            raise sheets[0].doubt(
                "no column is named like the worker, and the files hardly share a task, so they "
                "seem not to be a worker each; choose the workers with worker="
            )


def _lookalikes(workers: pd.Index) -> list[str]:
    """Note the worker ids that differ only in case. Ids stay as written, but it may be a slip."""
    lower = pc.utf8_lower(texts_of(workers))
    if pc.count_distinct(lower).as_py() == len(workers):
        return []
    alike = workers[pd.Index(lower.to_pandas()).duplicated(keep=False)]
    return [
        f"worker ids that differ only in case stay apart: {listed(sorted(alike, key=str.lower), 4)}"
    ]
