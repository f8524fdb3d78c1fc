"""doccano's export: a file a worker, with a text and its labels in each row."""

from __future__ import annotations

from crowdfast._data.options import FILE, ReadOptions
from crowdfast._io.layouts.platforms.exports import choose_answers, pack, read_export
from crowdfast._io.layouts.roles import Plan, Questions, pick_worker
from crowdfast._io.nesting import Field
from crowdfast._io.sheet import Sheet

_TASKS, _LABELS = ("text", "data", "filename"), ("label", "cats")


def recognises(sheet: Sheet, options: ReadOptions) -> bool:
    if not (sheet.has("id") and sheet.exactly(*_TASKS) and sheet.exactly(*_LABELS)):
        return False
    # Exports have had Comments since version 1.8. Before, they had just these three columns.
    signed = "Comments" in sheet.header or sheet.header == ["id", "data", "label"]
    return options.layout is not None or (
        signed and not sheet.typed and not sheet.with_role("worker")
    )


def read(sheet: Sheet, options: ReadOptions) -> Questions:
    # Ids differ between the projects that workers are often given, and texts do not.
    tasks = [*map(sheet.find, options.task)] or sheet.exactly(*_TASKS)[:1]
    worker = pick_worker(sheet, options, [] if options.worker else [sheet.find(FILE)])
    answers = sheet.exactly(*_LABELS)[:1]
    pack(sheet, answers)
    plans = []
    for label in choose_answers(sheet, options, answers, "#" if sheet.separator else None):
        (column,) = sheet.encoded([label], ragged=True)
        unseen = [value == frozenset() for value in column.values.tolist()]
        sheet.put(label, Field(column.blank(column.holds(unseen)).compact()))
        plans.append(Plan(sheet.header[label], tasks, worker, label))
    return read_export(sheet, options, "doccano export", plans)
