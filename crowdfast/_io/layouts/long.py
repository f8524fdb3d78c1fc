"""One vote a row, or an item of a list, in columns that are chosen or plainly named."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from crowdfast._data.joining import combine
from crowdfast._data.options import FILE, NOBODY, ROW, ReadOptions
from crowdfast._data.plain import levels_of
from crowdfast._data.vote_table import ROLES
from crowdfast._io.headings import Headings
from crowdfast._io.layouts import families, misreadings
from crowdfast._io.layouts.parts import (
    AS_GOLD,
    as_one_answer,
    choice_names,
    gather_flags,
    in_step,
    is_flags,
    is_unique,
    side_by_side,
    varies_within,
)
from crowdfast._io.layouts.roles import Plan, Questions, by_question, only, pick_worker, read_plan
from crowdfast._io.layouts.row_ids import named_like_ids, row_ids
from crowdfast._io.names import is_derived, key, role_of, words
from crowdfast._io.nesting import Field
from crowdfast._io.sheet import Sheet, is_packed

_QUESTION = "question", "questionid", "questionname"
_SECONDS = "seconds", "duration", "timespent", "timetaken", "leadtime", "worktimeinseconds"
_TIMES = "updatedat", "submittedat", "submittime", "createdat", "timestamp", "datetime", "time"
#: What lists are called that hold several people's answers, and not one person's choices.
_VOTES = {"votes", "annotations", "ratings", "judgments", "judgements", "responses", "answers"}


def read(sheet: Sheet, options: ReadOptions) -> Questions:
    # `label=` may name questions, where a column says which each vote is for.
    asks = options.question or any(map(sheet.named, _QUESTION))
    wanted = [name for name in options.label if asks and not _is_column(sheet, name)]
    questions = _read(
        sheet, options.updated(label=[n for n in options.label if n not in wanted]), wanted
    )
    if unknown := [name for name in wanted if name not in questions]:
        raise sheet.error(
            f"there is no column or question {unknown[0]!r}; the columns are {sheet.show()}"
        )
    return {name: questions[name] for name in wanted} or questions


def _read(sheet: Sheet, options: ReadOptions, wanted: list[str]) -> Questions:
    labels, worker = _labels_and_worker(sheet, options)
    used = [*labels, *([] if worker is None else [worker])]
    tasks = _tasks(sheet, options, used, worker)
    question = _question(sheet, options, tasks, used, bool(wanted))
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
    )
    questions: Questions = {}
    for label in labels:
        name = sheet.title(label)
        if question is not None:
            name = f"{name}: " if labels[1:] else ""
        plan = replace(base, name=name, label=label)
        table, spread = read_plan(sheet, plan, options)
        packed = [i for i, own in ((worker, table.worker), (label, table.label)) if is_packed(own)]
        if packed and options.kind != "nominal" and any(sheet.is_stored(i or 0) for i in packed):
            paths = {
                role: sheet.title(_opened(sheet, i, role))
                for role, i in (("worker", worker), ("label", label))
                if i in packed and i is not None
            }
            return _read(sheet, options.updated(**paths) if not labels[1:] else options, wanted)
        if sheet.typed and sheet.is_stored(label):
            table.order = levels_of(sheet.cells([label])[0])
        misreadings.refuse_other_headers(table)
        misreadings.check(plan, table, spread, options, beside=labels)
        questions |= by_question(sheet, plan, table, spread)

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


def asks_questions(name: str) -> bool:
    """Return whether a column is named as one of questions is."""
    return key(name) in _QUESTION


def candidates(sheet: Headings, options: ReadOptions, role: str) -> list[int]:
    """Return the columns that are named like a role, and were not chosen for another."""
    taken = {i for name in options.named for i in sheet.matching(name) or sheet.named(name)}
    free = [i for i in sheet.columns if i not in taken]
    keys = [key(sheet.header[i]) for i in sheet.columns]
    if all(keys.count(name) == 1 for name in ROLES):
        usual = [i for i in free if key(sheet.header[i]) == role]
    else:
        usual = [i for i in free if sheet.role(i) == role]
    return usual or [i for i in free if sheet.role(i) == f"{role}?"]


def _labels_and_worker(sheet: Sheet, options: ReadOptions) -> tuple[list[int], int | None]:
    if not options.label and not options.worker and (pair := families.paired(sheet)):
        options = options.updated(worker=pair[0], label=pair[1])
    if len(options.worker) > 1 or any(map(sheet.matching, options.worker)):
        return _in_pairs(sheet, options)
    labels = [i for name in options.label for i in _chosen_labels(sheet, options, name)]
    if options.kind == "multilabel" and labels[1:] and not any(map(sheet.depth, labels)):
        flags = sheet.encoded(labels, ragged=True)
        if all(map(is_flags, flags)):
            sheet.stated["label"] = [*options.label]
            ticked = as_one_answer(flags, [*map(sheet.title, labels)])
            labels = [sheet.add("options", Field(ticked), labels)]
    workers = candidates(sheet, options, "worker")
    if not (options.worker or options.label) and (lists := _parallel_lists(sheet)):
        return lists[1:], lists[0]
    if not labels:
        labels, workers = _unchosen_label(sheet, options, workers)
    # Text that spells lists is found once it is read, so that a plain table is read just once.
    named = bool(options.worker or workers) and options.worker != (NOBODY,)
    labels = [i if named and sheet.is_stored(i) else _opened(sheet, i) for i in labels]
    if options.worker or workers:
        return labels, pick_worker(
            sheet, options, [] if options.worker else _unlike(sheet, workers)
        )
    if sheet.depth(labels[0]) == 1 and _is_list_of_votes(sheet, labels[0]):
        return labels, None
    if sheet.n_files > 1:
        return labels, sheet.find(FILE)
    if len(sheet.columns) > 3:
        raise sheet.doubt(
            f"the header ({sheet.show()}) names the label but not the worker; choose it with "
            "worker=, or for a column a worker, list them with worker="
        )
    return labels, sheet.pick("worker", (), ())


def _is_column(sheet: Sheet, name: str) -> bool:
    stem = name.partition(".")[0]
    return bool(
        sheet.named(stem) or sheet.named(name) or sheet.matching(name) or sheet.starting(f"{stem}.")
    )


def _chosen_labels(sheet: Sheet, options: ReadOptions, name: str) -> list[int]:
    """Return the columns that `label=` names. True-or-false columns under one pattern are one."""
    group = sheet.matching(name) or ([] if sheet.named(name) else sheet.starting(f"{name}."))
    if len(group) < 2:
        return group or [sheet.find(name)]
    sheet.stated["label"] = [*options.label]
    fields = sheet.fields(group, ragged=True)
    stem, choices = choice_names([sheet.header[i] for i in group])
    if options.worker == (NOBODY,) and not any(field.lists for field in fields):
        return [sheet.add(name, side_by_side([field.leaves for field in fields]), group)]
    if all(is_flags(field.leaves) for field in fields):
        answer = as_one_answer([field.leaves for field in fields], choices)
        return [sheet.add(stem or name, Field(answer, fields[0].lists, fields[0].given), group)]
    return group


def _unchosen_label(
    sheet: Sheet, options: ReadOptions, workers: list[int]
) -> tuple[list[int], list[int]]:
    """Return the one column that is named like the label, and the workers' that go with it."""
    found = candidates(sheet, options, "label")
    # In nested records, a worker and the worker's answer lie in the same list.
    if inner := [i for i in workers if sheet.depth(i)]:
        workers = inner
        lists = [i for i in sheet.columns if sheet.depth(i) >= sheet.depth(inner[0])]
        found = [i for i in lists if sheet.role(i) == "label"] or [
            i for i in lists if sheet.role(i) == "label?"
        ]
    if not found:
        columns = sheet.columns
        found = [i for i in gather_flags(sheet, columns) if i not in columns]
        sheet.stated |= {"label": [f"{sheet.header[i]}.*" for i in found]} if found else {}
    if not found and not workers and not options.worker:
        found = [i for i in sheet.columns if sheet.depth(i) == 1 and _is_list_of_votes(sheet, i)]
    if not found and len(sheet.columns) > 3 and (workers or options.worker):
        raise sheet.doubt(
            f"the header ({sheet.show()}) names the worker but not the label; choose it with "
            "label=, or for a column a worker, list them with worker="
        )
    return [sheet.pick("label", (), found)], workers


def _opened(sheet: Sheet, column: int, role: str = "label") -> int:
    """Take apart a column of lists, or of their text. One of objects needs a path."""
    paths = sheet.take_apart(column)
    if column in paths:
        return column
    answers = gather_flags(sheet, paths, strict=True)
    if len(answers) > 1:
        fields = dict(zip(answers, sheet.fields(answers), strict=True))
        answers = [i for i in answers if len(fields[i].leaves.values) > 1] or answers
        raise sheet.doubt(
            f"{sheet.show([column])} holds objects, not a {role}; choose a path in it, such as "
            f"{sheet.show(answers)}, with {role}=",
            *({role: sheet.title(i)} for i in answers),
        )
    return answers[0]


def _parallel_lists(sheet: Sheet) -> list[int]:
    """Return the lists named like workers and like labels, if there is just one of each."""
    plural = {i: words(sheet.header[i]) for i in sheet.columns if i not in sheet.parents}
    found: dict[str | None, list[int]] = {"worker": [], "label": []}
    for i, own in plural.items():
        if own and own[-1].endswith("s") and len(own) <= 2 and not is_derived(sheet.header[i]):
            found.get(role_of("".join(own)[:-1]) or role_of(own[-1][:-1]), []).append(i)
    if [*map(len, found.values())] != [1, 1]:
        return []
    columns = [*found["worker"], *found["label"]]
    return columns if all(sheet.take_apart(i) == [i] and sheet.depth(i) for i in columns) else []


def _is_list_of_votes(sheet: Sheet, column: int) -> bool:
    """Return whether a column's lists hold several people's answers, and nothing says whose."""
    own = words(sheet.header[column])
    by_workers = own[-1:] == ["labels"] and any(role_of(word) == "worker" for word in own)
    if not (by_workers or (own[-1:] and own[-1] in _VOTES)):
        return False
    lists = [i for i in sheet.columns if sheet.depth(i)]
    starts = [field.lists[0] for field in sheet.fields(lists)]
    return sum(np.array_equal(other, starts[lists.index(column)]) for other in starts) == 1


def _in_pairs(sheet: Sheet, options: ReadOptions) -> tuple[list[int], int]:
    """Read columns such as rater1, label1, rater2 and label2 as parallel lists."""
    workers, labels = sheet.find_all(options.worker), sheet.find_all(options.label)
    if len(workers) != len(labels) or {*workers} & {*labels}:
        raise sheet.error(
            f"the workers in {sheet.show(workers)} do not pair with the labels in "
            f"{sheet.show(labels)}; for a column a worker, leave label= out"
        )
    if not options.label[1:] and not options.worker[1:]:  # patterns pair by their numbers
        workers, labels = (families.in_order(sheet, group) for group in (workers, labels))
    sheet.stated |= {"worker": [*options.worker], "label": [*options.label]}
    label, worker = (
        sheet.add(", ".join(names), side_by_side(sheet.encoded(group, ragged=True)), group)
        for names, group in ((options.label, labels), (options.worker, workers))
    )
    return [label], worker


def _tasks(sheet: Sheet, options: ReadOptions, used: list[int], worker: int | None) -> list[int]:
    if options.task:
        return [*map(sheet.find, options.task)]
    level = sheet.depth(used[-1])
    found = [i for i in candidates(sheet, options, "task") if i not in used]
    asked = [i for i in found if key(sheet.header[i]) in _QUESTION]
    if len(found) == 2 and len(asked) == 1:
        found.remove(asked[0])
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
    return [sheet.pick("task", (), _unlike(sheet, found))]


def _unlike(sheet: Sheet, columns: list[int]) -> list[int]:
    """Return just the first of some columns if all part the rows alike, as an id and a name do."""
    if len(columns) < 2 or not all(map(sheet.is_stored, columns)):
        return columns
    first, *others = sheet.encoded(columns, ragged=True)
    repeats = 1 < len(first.values) < np.count_nonzero(first.codes >= 0)
    return columns[:1] if repeats and all(in_step(first, own) for own in others) else columns


def _question(
    sheet: Sheet, options: ReadOptions, tasks: list[int], used: list[int], wanted: bool
) -> int | None:
    """Return the column of questions. One that only words each task is none."""
    if options.question:
        return sheet.pick("question", options.question, ())
    for i in sheet.columns:
        if key(sheet.header[i]) in _QUESTION and i not in (*tasks, *used) and sheet.is_stored(i):
            if wanted or any(map(sheet.depth, tasks)):
                return i if wanted else None
            *parts, asked = sheet.encoded([*tasks, i])
            if varies_within(combine(parts).codes, asked.codes):
                return i
    return None
