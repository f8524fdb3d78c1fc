"""Label Studio's exports. Its CSV has a row an annotation, and its JSON is flattened to that."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdfast._data.columns import Column
from crowdfast._data.vote_table import VoteTable
from crowdfast._io.layouts.common import (
    among,
    answers_among,
    encode_votes,
    known_answers,
    task_key,
    trimmed,
    unwrap,
    withdraw,
)
from crowdfast._io.names import Chosen, key
from crowdfast._io.sheet import Sheet, check_size
from crowdfast._io.text import from_cells
from crowdfast._utils.errors import InputError

_OWN = "id", "annotator", "annotationid", "createdat", "updatedat", "leadtime", "agreement"
_FLAGS = "wascancelled", "wasrejected", "groundtruth"


def is_export(record: dict[str, Any]) -> bool:
    """Return whether a JSON object is one of Label Studio's tasks."""
    return isinstance(record.get("annotations"), list) and "data" in record


def flatten(tasks: list[dict[str, Any]], name: str) -> Sheet:
    """Return a row an annotation, with the task's fields under data. and answers under result."""
    rows: list[dict[str, Any]] = []
    numbers: list[int] = []
    for number, task in enumerate(tasks, 1):
        try:
            rows += _rows(task, number)
        except (KeyError, TypeError, AttributeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{name}, task {number}: not as Label Studio writes it ({cause})"
            ) from None
        numbers += [number] * (len(rows) - len(numbers))
    fields = dict.fromkeys(["id", "annotator", "annotation_id", "lead_time"])
    fields |= dict.fromkeys(field for row in rows for field in row)
    check_size(name, len(rows), len(fields))
    table = pa.table({field: from_cells([row.get(field) for row in rows]) for field in fields})
    sheet = Sheet.of(name, table, lambda row: f"{name}, task {numbers[row]}")
    if not sheet.starting("result."):
        raise sheet.error("no task has been annotated")
    return sheet


def _rows(task: dict[str, Any], number: int) -> Iterator[dict[str, Any]]:
    shared = {"id": task.get("id", number)} | {f"data.{k}": v for k, v in task["data"].items()}
    if not task["annotations"]:
        yield shared
    for annotation in task["annotations"]:
        who = annotation.get("completed_by")
        row: dict[str, Any] = shared | {
            "annotator": who.get("email") or who.get("id") if isinstance(who, dict) else who,
            "was_cancelled": annotation.get("was_cancelled"),
            "was_rejected": (annotation.get("reviews") or [{}])[-1].get("accepted") is False,
            "ground_truth": annotation.get("ground_truth"),
        }
        for result in annotation["result"]:
            if result.get("type") != "relation":
                # Free text is a label only on request.
                kind = "text" if result.get("type") == "textarea" else "result"
                row.setdefault(f"{kind}.{result['from_name']}", []).append(result["value"])
        yield row


def matches(sheet: Sheet, chosen: Chosen) -> bool:
    return {"id", "annotator", "annotationid", "leadtime"} <= {*map(key, sheet.header)}


def read(sheet: Sheet, chosen: Chosen) -> VoteTable:
    own_id, worker = sheet.find("id"), sheet.pick("worker", chosen.worker, sheet.named("annotator"))
    tasks = [*map(sheet.find, chosen.task)]
    flags = {key(sheet.header[i]): i for i in sheet.columns if key(sheet.header[i]) in _FLAGS}
    others = [i for i in sheet.columns if key(sheet.header[i]) not in (*_OWN, *_FLAGS)]
    columns = [own_id, worker, *tasks, *flags.values(), *others]
    cells = dict(zip(columns, map(trimmed, sheet.read(columns)), strict=True))

    fields, answers = sheet.starting("data."), sheet.starting("result.")
    if not answers:
        fields, answers = _tell_apart(cells, own_id, [i for i in others if i not in tasks])
    label = answers_among(sheet, chosen, answers)
    if not tasks:
        # A field that tells tasks apart, such as the image, names them better than a number does.
        keys = [i for i in fields if i != label and _in_step(cells[own_id], cells[i])]
        tasks = keys if len(keys) == 1 else [own_id]
    sheet.notes.insert(
        0,
        f"Label Studio export, with tasks in {sheet.show(tasks)} "
        f"and labels in {sheet.show([label])}",
    )

    flagged = {flag: among(cells[i], "true", "1") for flag, i in flags.items()}
    labels = cells[label]
    for flag in _FLAGS[:2]:
        if flag in flagged:
            labels = withdraw(sheet, labels, flagged[flag], f"{flag[3:]} annotation")
    arrays = [task_key([cells[i] for i in tasks]), cells[worker], labels]
    votes = encode_votes(sheet, arrays, label)
    votes.label = unwrap(votes.label, votes)
    if "groundtruth" in flagged:
        codes = np.where(flagged["groundtruth"], votes.label.codes, -1)
        votes.gold = known_answers(votes.task, Column(codes, votes.label.values, ""))
    return votes


def _tell_apart(
    cells: dict[int, pa.ChunkedArray], own_id: int, columns: list[int]
) -> tuple[list[int], list[int]]:
    """Return a CSV's task fields, and the columns that could be answers. Its header does not say.

    Only an answer can differ between one task's rows.
    """
    ids, columns = cells[own_id], [i for i in columns if pc.any(pc.not_equal(cells[i], "")).as_py()]
    answers = [i for i in columns if _count(ids, cells[i]) > _count(ids)]
    repeating = [i for i in columns if not _in_step(ids, cells[i])]
    # If all that varies is empty cells, as in a comment, the label may be one that all agreed on.
    disputed = [i for i in answers if _is_disputed(ids, cells[i])]
    undisputed = repeating or (columns if len(columns) > 1 else [])  # one alone is the task's
    return [i for i in columns if i not in answers], answers if disputed else undisputed


def _is_disputed(ids: pa.ChunkedArray, column: pa.ChunkedArray) -> bool:
    given = pc.not_equal(column, "")
    return _count(ids.filter(given), column.filter(given)) > _count(ids.filter(given))


def _in_step(ids: pa.ChunkedArray, column: pa.ChunkedArray) -> bool:
    """Return whether each task has a value of its own in a column."""
    given = pc.not_equal(ids, "")
    ids, column = ids.filter(given), column.filter(given)
    complete = pc.all(pc.not_equal(column, "")).as_py()
    return bool(complete) and _count(ids) == _count(column) == _count(ids, column)


def _count(*columns: pa.ChunkedArray) -> int:
    """Count the distinct rows."""
    names = [str(i) for i in range(len(columns))]
    return len(pa.table(list(columns), names).group_by(names, use_threads=False).aggregate([]))
