"""Prodigy's db-out: a line an annotation.

With options to choose from, the choice is in `accept`, and `answer` says whether the line counts.
Without, a proposed label is accepted or rejected, and that is the vote.
"""

from __future__ import annotations

from crowdfast._data.options import FILE, ReadOptions
from crowdfast._io.layouts.platforms.exports import pack, read_export, readable, unwrap
from crowdfast._io.layouts.roles import Plan, Questions, Withdrawal, only, pick_worker
from crowdfast._io.sheet import Sheet


def recognises(sheet: Sheet, options: ReadOptions) -> bool:
    return sheet.has("_input_hash", "_task_hash", "answer")


def read(sheet: Sheet, options: ReadOptions) -> Questions:
    answer, choices = sheet.find("answer"), sheet.exactly("accept")
    if not options.label and not choices and sheet.exactly("spans", "relations", "audio_spans"):
        raise sheet.doubt(
            "the annotations are spans, which are not choices; to aggregate whether each was "
            "accepted, pass label='answer'",
            {"label": "answer"},
        )
    labels = [*map(sheet.find, options.label)] or choices or [answer]
    pack(sheet, labels)
    # A task's hash covers its options too, which may be shuffled for each worker.
    own = sheet.find("_input_hash" if choices else "_task_hash")
    names = [i for i in sheet.exactly("id", "text", "image", "audio") if i not in sheet.nested]
    tasks = [*map(sheet.find, options.task)] or [readable(sheet, own, names)]
    sessions = [
        i
        for i in sheet.exactly("_annotator_id", "_session_id")
        if sheet.encoded([i])[0].codes.min() >= 0
    ]
    worker = pick_worker(
        sheet, options, sessions[:1] or ([] if sheet.typed else [sheet.find(FILE)])
    )
    time = only(sheet.exactly("_timestamp"))
    ignored = Withdrawal(answer, ("ignore",), "ignored annotation")
    rejected = Withdrawal(answer, ("reject",), "rejected annotation")
    plans = [
        Plan(
            sheet.header[label],
            tasks,
            worker,
            unwrap(sheet, label),
            time=time,
            withdrawals=[ignored] if label == answer else [ignored, rejected],
        )
        for label in labels
    ]
    return read_export(sheet, options, "Prodigy annotations", plans)
