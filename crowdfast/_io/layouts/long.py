"""One vote a row, or an item of a list, in columns that are chosen or plainly named."""

from __future__ import annotations

from dataclasses import replace

from crowdfast._data.classes import refuse_minus_one
from crowdfast._data.options import FILE, NOBODY, POSITION, ROW, ReadOptions
from crowdfast._data.plain import levels_of
from crowdfast._data.vote_table import ROLES
from crowdfast._io.headings import Headings
from crowdfast._io.layouts import misreadings
from crowdfast._io.layouts.answer_columns import candidates, labels_and_worker, opened, unlike
from crowdfast._io.layouts.id_columns import named_like_ids, row_ids
from crowdfast._io.layouts.parts import (
    AS_GOLD,
    is_unique,
    varies_within,
)
from crowdfast._io.layouts.question_columns import (
    by_question,
    named_like_questions,
    question_column,
)
from crowdfast._io.layouts.roles import Plan, Questions, only, read_plan
from crowdfast._io.names import key
from crowdfast._io.sheet import Sheet, is_packed

_SECONDS = "seconds", "duration", "timespent", "timetaken", "leadtime", "worktimeinseconds"
_TIMES = "updatedat", "submittedat", "submittime", "createdat", "timestamp", "datetime", "time"


def read(sheet: Sheet, options: ReadOptions) -> Questions:
    labels, worker = labels_and_worker(sheet, options)
    used = [*labels, *([] if worker is None else [worker])]
    tasks = _tasks(sheet, options, used, worker)
    question = question_column(sheet, options, tasks, used)
    if len({*tasks, *used, question}) <= len(tasks) + len(used):
        raise sheet.error("the task, worker and label must be different columns")
    rest = [i for i in sheet.columns if i not in (*tasks, *used, question) and not sheet.depth(i)]
    keys = {key(sheet.header[i]): i for i in rest if i not in sheet.nested}
    base = Plan(
        "",
        tasks,
        worker,
        labels[0],
        question,
        seconds=only([keys[name] for name in _SECONDS if name in keys]),
        time=only([keys[name] for name in (*_TIMES, "date") if name in keys]),
        ragged=bool(options.worker[1:]),
        answered=True,
    )
    questions: Questions = {}
    for label in labels:
        plan = replace(base, name=sheet.title(label), label=label)
        table, spread = read_plan(sheet, plan, options)
        packed = [i for i, own in ((worker, table.worker), (label, table.label)) if is_packed(own)]
        if packed and options.kind != "nominal" and any(sheet.is_stored(i or 0) for i in packed):
            paths = {
                role: sheet.title(opened(sheet, i, role))
                for role, i in (("worker", worker), ("label", label))
                if i in packed and i is not None
            }
            return read(sheet, options if labels[1:] else options.updated(**paths))
        if sheet.typed and sheet.is_stored(label):
            table.order = levels_of(sheet.cells([label])[0])
        if options.worker == (POSITION,):  # such lists are a matrix's rows
            refuse_minus_one(replace(table, wide=True), options.classes, options.missing, text=True)
        misreadings.refuse_other_headers(table)
        misreadings.check(plan, table, spread, options, beside=labels)
        if worker is None and question is None and spread.level and not sheet.depth(tasks[0]):
            misreadings.check_rows(sheet, options, sheet.encoded(tasks[:1])[0], [*tasks, *labels])
        if question is None:
            questions[plan.name] = table
        else:
            asked = spread.column(question, sheet.fields([question], ragged=True)[0])
            questions |= by_question(table, asked, f"{plan.name}: " if labels[1:] else "")

    form = "a vote an item of a list" if spread.level else "one vote a row"
    who = "anonymous workers" if worker is None else f"workers in {sheet.show([worker])}"
    sheet.notes.insert(
        0, f"{form}, with tasks in {sheet.show(tasks)}, {who} and labels in {sheet.show(labels)}"
    )
    sheet.stated |= {
        "task": [*map(sheet.title, tasks)],
        "worker": NOBODY if worker is None else sheet.title(worker),
        "label": [*map(sheet.title, labels)],
        "question": [] if question is None else sheet.title(question),
    } | sheet.stated
    unused = [i for i in rest if i not in sheet.find_all(options.keep)]
    sheet.leave_out([i for i in unused if sheet.role(i) in ROLES])
    sheet.leave_out([i for i in unused if sheet.role(i) == "gold"], AS_GOLD)
    return questions


def find_columns(sheet: Headings, options: ReadOptions) -> list[int]:
    """Return the columns of the task, the worker and the label, by their names alone."""
    found = [
        sheet.pick(role, getattr(options, role), candidates(sheet, options, role)) for role in ROLES
    ]
    if len({*found}) < len(found):
        raise sheet.error("the task, worker and label must be different columns")
    return found


def _tasks(sheet: Sheet, options: ReadOptions, used: list[int], worker: int | None) -> list[int]:
    if options.task:
        return [*map(sheet.find, options.task)]
    if sheet.has("left", "right") and not sheet.with_role("task"):
        parts = [*sheet.with_role("task?")[:1], *sheet.exactly("left", "right")]
        raise sheet.doubt(
            "the rows look like comparisons, which rank takes; to find each pair's winner "
            "instead, list the pair's columns with task=",
            {"task": [*map(sheet.title, parts)]},
        )
    level = sheet.depth(used[-1])
    found = [i for i in candidates(sheet, options, "task") if i not in used]
    asked = [i for i in named_like_questions(sheet) if i in found]
    if len(found) == 2 and len(asked) == 1:
        found.remove(asked[0])
    elif found == asked != [] and not level:
        # Beside an id, a few questions that are put on every task are no tasks themselves.
        for i in [i for i in sheet.with_role("task?") if sheet.is_stored(i)][:1]:
            ids, questions = sheet.encoded([i, asked[0]])
            if len(questions.values) < len(ids.values) and varies_within(
                ids.codes, questions.codes
            ):
                found = [i]
    if level:  # the votes in one list are on one task, unless each names its own
        inner = [i for i in found if sheet.depth(i) == level and sheet.role(i) == "task"]
        outer = [i for i in found if sheet.depth(i) == level - 1]
        if not inner and level == 1:
            return row_ids(sheet, options, used) or [sheet.find(ROW)]
        found = inner or outer
    by_file = worker is not None and sheet.header[worker] == FILE
    if not found and not level:
        # Whatever else is named like an id must show that it is one, by having several votes.
        first = [i for i in sheet.columns[:1] if not sheet.header[i]]
        for vague in (named_like_ids(sheet, used), sheet.exactly("text", "content"), first):
            vague = [i for i in vague if sheet.is_stored(i) and i not in used]
            columns = zip(vague, sheet.encoded(vague, ragged=True), strict=True)
            found = found or [i for i, own in columns if by_file or not is_unique(own)]
    return [sheet.pick("task", (), unlike(sheet, found))]
