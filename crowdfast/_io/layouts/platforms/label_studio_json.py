"""Label Studio's nested JSON: a record a task, or in cloud storage, a record an annotation."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from crowdfast._io.layouts.platforms.exports import objects
from crowdfast._io.nesting import parse
from crowdfast._io.sheet import Sheet, check_size
from crowdfast._io.text import from_cells

_COPIED = "was_cancelled", "ground_truth", "lead_time", "created_at", "updated_at"


def recognises(sheet: Sheet) -> bool:
    by_task = sheet.has("data") and sheet.exactly("annotations", "completions")
    if by_task and sheet.find("data") in sheet.nested:
        return True
    return sheet.has("task", "result", "completed_by")


def flatten(sheet: Sheet) -> Sheet:
    """Return a row an annotation, with the task's fields under data. and answers under result."""
    columns = {sheet.header[i]: objects(sheet, i) for i in sheet.columns if sheet.is_loaded(i)}
    rows: list[dict[str, Any]] = []
    records: list[int] = []
    for number, cells in enumerate(zip(*columns.values(), strict=True)):
        try:
            rows += _rows(dict(zip(columns, cells, strict=True)), number + 1)
        except (KeyError, TypeError, AttributeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise sheet.error(f"not as Label Studio writes it ({cause})", number) from None
        records += [number] * (len(rows) - len(records))
    fields = dict.fromkeys(chain(["id", "annotator", "annotation_id"], *rows))
    check_size(sheet.name, len(rows), len(fields))
    table = {field: from_cells([row.get(field) for row in rows]) for field in fields}
    flat = Sheet.of(sheet.name, table, lambda row: sheet.place(records[row]))
    flat.notes, flat.stated, flat.by_file = sheet.notes, sheet.stated, sheet.by_file
    flat.files = sheet.files
    ends = np.searchsorted(records, np.cumsum(sheet.sizes)) if sheet.files[1:] else [len(rows)]
    flat.sizes = np.diff(ends, prepend=0).tolist()
    if not flat.starting("result.") and not flat.starting("text."):
        raise sheet.error("no task has been annotated")
    return flat


def _rows(record: dict[str, Any], number: int) -> Iterator[dict[str, Any]]:
    if "completed_by" in record:
        task = record["task"] if isinstance(record["task"], dict) else {"id": record["task"]}
        annotations = [record]
    else:
        task, annotations = record, _listed(record.get("annotations", record.get("completions")))
    data = {f"data.{name}": value for name, value in (task.get("data") or {}).items()}
    shared = {"id": number if task.get("id") is None else task["id"]} | data
    if not annotations:
        yield shared
    for annotation in annotations:
        who, reviews = annotation.get("completed_by"), _listed(annotation.get("reviews"))
        row: dict[str, Any] = shared | {name: annotation.get(name) for name in _COPIED}
        row["annotator"] = who.get("email") or who.get("id") if isinstance(who, dict) else who
        row["annotation_id"] = annotation.get("id")
        row["was_rejected"] = bool(reviews) and reviews[-1].get("accepted") is False
        for result in _listed(annotation["result"]):
            if result.get("type") != "relation":
                # Free text is a label only on request.
                kind = "text" if result.get("type") == "textarea" else "result"
                value = {name: own for name, own in result["value"].items() if own is not None}
                row.setdefault(f"{kind}.{result['from_name']}", []).append(value)
        yield row


def _listed(items: Any) -> list[Any]:
    return [] if items is None else [*(parse(items) if isinstance(items, str) else items)]
