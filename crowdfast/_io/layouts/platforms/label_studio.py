"""Label Studio's exports. Its CSV and JSON-MIN have a row an annotation; its JSON is made so."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from crowdfast._data.joining import combine
from crowdfast._data.options import FILE, ReadOptions
from crowdfast._io.layouts.parts import agreement, constant, in_step, n_distinct
from crowdfast._io.layouts.platforms import exports, label_studio_json
from crowdfast._io.layouts.roles import Plan, Questions, Withdrawal, only, pick_worker
from crowdfast._io.names import key, unprefixed, vocabulary
from crowdfast._io.nesting import Field
from crowdfast._io.sheet import Sheet

_OWN = vocabulary(
    "id annotator annotationid createdat updatedat leadtime agreement history reviews "
    "wascancelled wasrejected groundtruth state comments commentcount"
)
#: What Label Studio puts before the name of a file that is uploaded.
_UPLOADED = r"^(/data/)?upload/\d+/[0-9a-f]{8}-"
_AT_CHANCE = 0.1


def recognises(sheet: Sheet, options: ReadOptions) -> bool:
    is_flat = {"id", "annotator", "annotationid"} <= {*map(key, sheet.header)}
    is_flat &= bool(sheet.named("lead_time") or sheet.has("created_at", "updated_at"))
    return is_flat or label_studio_json.recognises(sheet)


def read(sheet: Sheet, options: ReadOptions) -> Questions:
    nested = label_studio_json.recognises(sheet)
    sheet = label_studio_json.flatten(sheet) if nested else sheet
    own_id, tasks = sheet.find("id"), [*map(sheet.find, options.task)]
    others = [i for i in sheet.columns if key(sheet.header[i]) not in _OWN and sheet.header[i]]
    exports.pack(sheet, sheet.columns)
    sheet.hold([own_id, *(i for i in sheet.columns if i != own_id)])

    task_key = _task_key(sheet, own_id, [] if nested else others)
    if nested:
        answers, fields = sheet.starting("result."), sheet.starting("data.")
        answers += sheet.starting("text.") if options.label else []
    else:
        answers, fields = exports.answers_and_fields(sheet, task_key, others)
        named = [i for i in fields if i not in tasks]
        answers = answers or exports.undisputed(sheet, options, task_key, named)
    labels = exports.choose_answers(sheet, options, answers)
    fields = [i for i in fields if i not in labels]
    tasks = tasks or _tasks(sheet, own_id, task_key, fields, labels[0])
    workers = [] if options.worker else [_workers(sheet, tasks)]
    worker = pick_worker(sheet, options, workers)
    withdrawals = [
        Withdrawal(i, ("true", "1"), f"{sheet.header[i][4:]} annotation")
        for i in sheet.exactly("was_cancelled", "was_rejected")
    ]
    plans = [
        Plan(
            unprefixed(sheet.header[label]) if nested else sheet.header[label],
            tasks,
            worker,
            label,
            is_gold=only(sheet.exactly("ground_truth")),
            seconds=only(sheet.exactly("lead_time")),
            time=only(sheet.exactly("updated_at", "created_at")),
            withdrawals=withdrawals,
        )
        for label in labels
    ]
    return exports.read_export(sheet, options, "Label Studio export", plans)


def _task_key(sheet: Sheet, own_id: int, columns: Sequence[int]) -> int:
    """Return a column with a value for each task of each file."""
    ids, who, *others = sheet.encoded([own_id, sheet.find("annotator"), *columns])
    parts = [*sheet.encoded([sheet.find(FILE)]), ids] if sheet.files[1:] else [ids]
    # In a flat export, a data field called id takes the place of the task's own.
    own = combine(parts).codes
    if n_distinct(own, who.codes) < 0.75 * len(own):
        for column in others:
            is_data = len(column.values) == n_distinct(own, column.codes) < 0.75 * len(own)
            if is_data and n_distinct(column.codes, who.codes) > 0.9 * len(own):
                parts.append(column)
                break
    if len(parts) == 1:
        return own_id
    sheet.ignored.add(at := sheet.add("task", Field(combine(parts))))
    return at


def _tasks(
    sheet: Sheet, own_id: int, task_key: int, fields: Sequence[int], label: int
) -> list[int]:
    """Return what names the tasks: their data if that does it better than their ids."""
    if sheet.files[1:]:
        for i in fields:
            _without_upload_marks(sheet, i, label)
    ids, keys, *data = sheet.encoded([own_id, task_key, *fields])
    if not data or in_step(ids, combine(data)) or task_key == own_id:
        naming = [i for i, column in zip(fields, data, strict=True) if in_step(ids, column)]
        return naming if len(naming) == 1 else [own_id]

    # Ids do not stand for the data, as between projects or servers, so only the data can match.
    (files,) = (
        sheet.encoded([sheet.find(FILE)]) if sheet.files[1:] else [constant("", len(ids.codes))]
    )
    sizes = {
        i: len(column.values)
        for i, column in zip(fields, data, strict=True)
        if (column.codes >= 0).all() and n_distinct(files.codes, column.codes) == len(keys.values)
    }
    if len({*sizes.values()}) > 1:
        raise sheet.doubt(
            "the files' ids do not stand for the same data, and their tasks match differently by "
            f"{sheet.show([*sizes])}; choose with task=",
            *({"task": sheet.title(i)} for i in sorted(sizes, key=sizes.__getitem__)),
        )
    # With no such field, the data may be the same for all tasks, or for a few.
    distinct = n_distinct(files.codes, combine(data).codes) > 0.9 * len(keys.values)
    return [*sizes][:1] or ([*fields] if distinct else [own_id, *fields])


def _without_upload_marks(sheet: Sheet, at: int, label: int) -> None:
    """Name uploads by their files, if different exports plainly have the same ones."""
    files, column, labels = sheet.encoded([sheet.find(FILE), at, label])
    if column.values.inferred_type != "string":
        return
    bare = column.copy().replace(column.values.str.replace(_UPLOADED, "", regex=True))
    unique = n_distinct(files.codes, bare.codes) == n_distinct(files.codes, column.codes)
    if unique and len(bare.values) < len(column.values):
        if len(labels.values) > 1 and agreement(bare.codes, labels.codes) < _AT_CHANCE:
            raise sheet.doubt(
                f"the files have uploads of the same names in {sheet.show([at])}, but their labels "
                "agree only by chance, so they may be different tasks; choose with task=",
                {"task": sheet.title(at)},
            )
        sheet.put(at, Field(bare))


def _workers(sheet: Sheet, tasks: Sequence[int]) -> int:
    """Return the workers' column. Whoever runs an install of their own is its annotator 1."""
    annotator = sheet.find("annotator")
    if not sheet.files[1:]:
        return annotator
    marks = sheet.exactly("annotation_id", "created_at")
    files, who, *parts = sheet.encoded([sheet.find(FILE), annotator, *tasks, *marks])
    if not who.values.str.fullmatch(r"\d+").all():
        return annotator
    rows = who.codes >= 0
    task, mark = (combine(own).codes[rows] for own in (parts[: len(tasks)], parts[len(tasks) :]))
    file, person = files.codes[rows], who.codes[rows]
    # Another export of the same project has the same annotations, and no new ones by one person.
    n_pairs = n_distinct(task, person)
    again = min(n_distinct(task, person, file), n_distinct(task, person, mark)) - n_pairs
    if 2 * again < n_pairs:
        return annotator
    if n_distinct(file, person) == n_distinct(file):
        return sheet.find(FILE)
    sheet.notes.append("the files number their annotators apart, so a worker is file|annotator")
    return sheet.add("file|annotator", Field(combine([files, who]).blank(np.asarray(~rows))))
