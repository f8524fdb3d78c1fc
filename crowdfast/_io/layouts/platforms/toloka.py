"""Toloka's results: a row a vote, with a task's fields under INPUT: and answers under OUTPUT:."""

from __future__ import annotations

from crowdfast._data.options import ReadOptions
from crowdfast._io.layouts.platforms.exports import choose_answers, read_export, unwrap
from crowdfast._io.layouts.roles import Plan, Questions, Withdrawal, only, pick_worker
from crowdfast._io.names import unprefixed
from crowdfast._io.sheet import Sheet


def recognises(sheet: Sheet, options: ReadOptions) -> bool:
    return bool(sheet.starting("INPUT:") and sheet.starting("OUTPUT:"))


def read(sheet: Sheet, options: ReadOptions) -> Questions:
    tasks = [*map(sheet.find, options.task)] or sheet.starting("INPUT:")
    worker = pick_worker(sheet, options, sheet.named("ASSIGNMENT:worker_id"))
    status, verdict = sheet.exactly("ASSIGNMENT:status"), sheet.exactly("ACCEPT:verdict")
    outputs = sheet.starting("OUTPUT:")
    sheet.hold([*tasks, *outputs, *sheet.starting("GOLDEN:"), *status, *verdict])
    withdrawals = [
        *(Withdrawal(i, ("rejected",), "rejected answer") for i in status),
        *(Withdrawal(i, ("skipped", "expired", "active"), "unfinished answer") for i in status),
        # A minus typed here rejects the work when the file is uploaded.
        *(Withdrawal(i, ("-",), "answer marked for rejection") for i in verdict),
    ]
    time = only(sheet.exactly("ASSIGNMENT:submitted", "ASSIGNMENT:started"))
    plans = []
    for label in choose_answers(sheet, options, outputs):
        name = unprefixed(sheet.header[label])
        gold = only([unwrap(sheet, i) for i in sheet.exactly(f"GOLDEN:{name}")])
        plans.append(
            Plan(name, tasks, worker, label, gold=gold, time=time, withdrawals=withdrawals)
        )
    return read_export(sheet, options, "Toloka results", plans)
