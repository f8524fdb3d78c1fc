"""The full report of Appen, once Figure Eight and CrowdFlower: a row a judgment.

Its own columns start with an underscore. A question with test answers has a twin ending in _gold.
"""

from __future__ import annotations

from crowdfast._data.options import ReadOptions
from crowdfast._io.layouts.platforms import exports
from crowdfast._io.layouts.roles import Plan, Questions, Withdrawal, only, pick_worker
from crowdfast._io.sheet import Sheet


def recognises(sheet: Sheet, options: ReadOptions) -> bool:
    return sheet.has("_unit_id", "_worker_id")


def read(sheet: Sheet, options: ReadOptions) -> Questions:
    unit = sheet.find("_unit_id")
    tasks = [*map(sheet.find, options.task)] or [unit]
    worker = pick_worker(sheet, options, sheet.exactly("_worker_id"))
    others = [
        i
        for i in sheet.columns
        if i not in tasks
        and sheet.header[i][:1] not in "_"
        and not sheet.header[i].endswith(("_gold", "_gold_reason"))
    ]
    exports.pack(sheet, others)
    sheet.hold([unit, *others])
    twins = [i for i in others if sheet.has(f"{sheet.header[i]}_gold")]
    varying, fields = exports.answers_and_fields(sheet, unit, others)
    answers = sorted({*twins, *varying}) or exports.undisputed(sheet, options, unit, fields)
    # Judgments are tainted when their worker has failed the test questions.
    tainted = [Withdrawal(i, ("true",), "tainted judgment") for i in sheet.exactly("_tainted")]
    plans = []
    for label in exports.choose_answers(sheet, options, answers, "\n"):
        name = sheet.header[label]
        gold = only([exports.unwrap(sheet, i, "\n") for i in sheet.exactly(f"{name}_gold")])
        time = only(sheet.exactly("_created_at"))
        plans.append(Plan(name, tasks, worker, label, gold=gold, time=time, withdrawals=tainted))
    return exports.read_export(sheet, options, "Appen full report", plans)
