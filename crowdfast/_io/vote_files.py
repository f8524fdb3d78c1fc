"""Read votes from one file or several."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdfast._data.columns import Column, encode
from crowdfast._data.grouping import Repeats
from crowdfast._data.numbering import recode
from crowdfast._data.vote_table import ROLES, VoteTable
from crowdfast._io.formats import open_sheet
from crowdfast._io.layouts import label_studio, long, mturk, toloka, wide
from crowdfast._io.names import Chosen, Names, listed
from crowdfast._io.sheet import NoRowsError, Sheet, check_size
from crowdfast._io.source import FilePaths, expand
from crowdfast._io.spellings import MAX_SPELLINGS, drop_missing, settle_gold, settle_labels
from crowdfast._io.text import TEXT, texts_of
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError, counted
from crowdfast._utils.validation import check_flag
from crowdfast._votes import Votes

_LAYOUTS = mturk, toloka, label_studio, wide


def read_votes(
    path: FilePaths,
    *,
    task: Names = None,
    worker: Names = None,
    label: str | None = None,
    ignore: Names = None,
    encoding: str | None = None,
    exact_labels: bool = False,
    classes: object = None,
    missing: object = None,
    repeats: Repeats = "merge",
    n_threads: int | None = None,
) -> Votes:
    """Read votes as a spreadsheet or a labelling platform saved them.

    Parameters
    ----------
    path
        A file, a folder, a pattern such as "*.csv", "-" for standard input, or a list of these.
    task, worker, label
        The columns, where the header leaves them in doubt. Several for `task` make one id
        together. Several for `worker` are a column a worker.
    ignore
        Columns to leave out.
    encoding
        The text's encoding, if it is not UTF-8.
    exact_labels
        Whether labels that differ only in case, spacing or Unicode form are different classes.
    classes, missing, repeats, n_threads
        As for `Votes`.
    """
    exact_labels = check_flag("exact_labels", exact_labels)
    chosen = Chosen.of(task=task, worker=worker, label=label, ignore=ignore)
    with threads.limit(n_threads):
        encoded = encode_file(
            path, chosen, encoding, exact_labels, classes=classes, missing=missing
        )
    return Votes(encoded, classes=classes, missing=missing, repeats=repeats, n_threads=n_threads)


def encode_file(
    path: FilePaths,
    chosen: Chosen = Chosen(),  # noqa: B008 (it is frozen)
    encoding: str | None = None,
    exact_labels: bool = False,
    *,
    classes: object = None,
    missing: object = None,
) -> VoteTable:
    """Encode the votes in some files, each in its own format and layout."""
    parts, empty, boolean = [], [], True
    for file in expand(path):
        sheet = open_sheet(file, chosen, encoding)
        layout = next((layout for layout in _LAYOUTS if layout.matches(sheet, chosen)), long)
        try:
            part = layout.read(sheet, chosen)
        except NoRowsError as error:  # Spark and Dask write a file even for an empty partition
            empty.append(error)
            continue
        drop_missing(part, classes, missing, exact_labels)
        _check_ids(part, sheet)
        part.notes = [f"{sheet.name}: {note}" for note in part.notes]
        boolean &= sheet.has_booleans and {*part.label.values[:3]} <= {"true", "false"}
        parts.append(part)

    if not parts:
        raise empty[0]
    parts[0].notes += map(str, empty[:5])
    unsure = classes is None and missing is None
    votes = parts[0] if len(parts) == 1 else _stack(parts, unsure)
    if boolean:  # the file had types, and they can be kept
        votes.label = votes.label.replace(pd.Index(votes.label.values == "true"))
    else:
        votes.label = settle_labels(votes.label, exact_labels, votes.notes)
    votes.loose_labels = not exact_labels
    if votes.gold is not None and len(votes.label.values) <= MAX_SPELLINGS:
        votes.gold = settle_gold(votes.gold, votes.label.values, missing)
        votes.notes.append(f"gold answers for {counted(votes.gold.index.nunique(), 'task')}")
    votes.notes += _lookalikes(votes.worker.values)
    return votes


def _check_ids(votes: VoteTable, sheet: Sheet) -> None:
    """Refuse a label that has no task or no worker."""
    for role, ids in (("task", votes.task), ("worker", votes.worker)):
        if ids.codes.min() < 0:
            rows = np.flatnonzero(ids.codes < 0)
            labelled = (votes.label.codes.reshape(len(votes.task.codes), -1)[rows] >= 0).any(axis=1)
            if labelled.any():
                place = votes.place(int(rows[labelled.argmax()]))
                raise InputError(f"{place}: there is a label but no {role} id")


def _stack(parts: Sequence[VoteTable], unsure: bool) -> VoteTable:
    """Put several files' votes end to end."""
    for part in parts:
        if part.wide and unsure and {"-1", "-1.0"} & {*part.label.values[:MAX_SPELLINGS]}:
            raise InputError(
                f"-1 in {part.label.name} could mean no vote, or be a class: "
                "pass missing=-1, or classes= with -1 among them"
            )
    parts = [_as_long(part) if part.wide else part for part in parts]
    starts = np.cumsum([0, *(len(part.task.codes) for part in parts)]).tolist()
    check_size("the files together", starts[-1], 3)

    def place(row: int) -> str:
        i = bisect_right(starts, row) - 1
        return parts[i].place(row - starts[i])

    task, worker, label = (_join([getattr(p, role) for p in parts]) for role in ROLES)
    gold = [part.gold for part in parts if part.gold is not None]
    notes = [note for part in parts for note in part.notes]
    if len(notes) > 40:
        notes[30:] = [f"and {len(notes) - 30:,} more notes on {len(parts):,} files"]
    return VoteTable(task, worker, label, False, place, notes, pd.concat(gold) if gold else None)


def _as_long(votes: VoteTable) -> VoteTable:
    matrix = votes.label.codes.reshape(len(votes.task.codes), -1)
    rows, columns = np.nonzero(matrix >= 0)
    codes = votes.task.codes[rows], votes.worker.codes[columns], matrix[rows, columns]
    task, worker, label = (
        Column(own, old.values, old.name)
        for own, old in zip(codes, (votes.task, votes.worker, votes.label), strict=True)
    )
    return VoteTable(task, worker, label, False, votes.place, votes.notes)


def _join(columns: Sequence[Column]) -> Column:
    values = pa.chunked_array([texts_of(column.values) for column in columns], TEXT)
    united = encode(values, columns[0].name + " and the other files")
    mappings = np.split(united.codes, np.cumsum([len(column.values) for column in columns[:-1]]))
    codes = [recode(c.codes, mapping) for c, mapping in zip(columns, mappings, strict=True)]
    return Column(np.concatenate(codes), united.values, united.name)


def _lookalikes(workers: pd.Index) -> list[str]:
    """Note the worker ids that differ only in case. Ids stay as written, but it may be a slip."""
    lower = pc.utf8_lower(texts_of(workers))
    if pc.count_distinct(lower).as_py() == len(workers):
        return []
    alike = workers[pd.Index(lower.to_pandas()).duplicated(keep=False)]
    return [
        f"worker ids that differ only in case stay apart: {listed(sorted(alike, key=str.lower), 4)}"
    ]
