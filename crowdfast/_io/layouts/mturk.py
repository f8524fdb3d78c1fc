"""Amazon Mechanical Turk's batch results: a row an assignment, which may cover several items.

The answer to the item in Input.image2 is in Answer.animal2. Answers are listed in alphabetical
order, with 10 before 2, so the numbers pair them and the positions never do.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdfast._data.vote_table import VoteTable
from crowdfast._io.layouts.common import (
    among,
    encode_votes,
    known_answers,
    task_key,
    trimmed,
    unwrap,
    withdraw,
)
from crowdfast._io.names import Chosen, key, listed, role_of
from crowdfast._io.sheet import Sheet, unprefixed
from crowdfast._io.text import TEXT, end_to_end

#: A field's column for each item's number. A field that is not numbered has the one key None.
Field = dict[int | None, int]


def matches(sheet: Sheet, chosen: Chosen) -> bool:
    return bool(sheet.starting("Answer.") and (sheet.named("WorkerId") or sheet.named("HITId")))


def read(sheet: Sheet, chosen: Chosen) -> VoteTable:
    answers = _answers(sheet, chosen)
    inputs, golden = _inputs(sheet, chosen, answers)
    items = _pair(sheet, answers, inputs, bool(chosen.label))
    worker = sheet.pick("worker", chosen.worker, sheet.named("WorkerId"))
    status, reject = sheet.named("AssignmentStatus")[:1], sheet.named("Reject")[:1]
    first_parts, first_answer = next(iter(items.values()))
    sheet.notes.insert(
        0,
        f"MTurk results, with tasks in {sheet.show(first_parts)} and labels in "
        f"{sheet.show([first_answer])}"
        + (f", and so on for {len(items)} items a HIT" if len(items) > 1 else ""),
    )

    columns = [i for parts, answer in items.values() for i in (*parts, answer)]
    columns += [worker, *status, *reject, *golden.values()]
    # MTurk's own rows stop before the columns Approve and Reject.
    cells = dict(zip(columns, sheet.read(columns, ragged=True), strict=True))
    rejected = np.zeros(len(cells[worker]), bool)
    for i in status:
        rejected |= among(cells[i], "rejected")
    for i in reject:  # a reason typed here rejects the work when the file is uploaded
        rejected |= ~among(cells[i], "", "na", "nan")
    withdraw(sheet, cells[worker], rejected, "rejected assignment")

    tasks, labels = [], []
    for number, (parts, answer) in items.items():
        ids = trimmed(task_key([cells[i] for i in parts]))
        own = [field[number] for field in inputs if number is not None and number in field]
        if own:  # the last HIT of a batch may have spare places
            ids = pc.if_else(pc.equal(trimmed(task_key([cells[i] for i in own])), ""), None, ids)
        elif len(items) > 1:
            suffix = pc.utf8_replace_slice(ids, 2**31 - 1, 2**31 - 1, f"|{number}")
            ids = pc.if_else(pc.equal(ids, ""), None, suffix)
        tasks.append(ids)
        labels.append(pc.if_else(rejected, pa.scalar(None, TEXT), trimmed(cells[answer])))

    # Tasks keep the order in which workers saw them.
    order = np.arange(len(items) * len(rejected)).reshape(len(items), -1).T.ravel()
    workers = [cells[worker]] * len(items)
    arrays = [end_to_end(parts).take(order) for parts in (tasks, workers, labels)]
    votes = encode_votes(sheet, arrays, first_answer)
    votes.place = lambda row: sheet.place(row // len(items))
    votes.label = unwrap(votes.label, votes)
    if golden:
        gold = end_to_end([cells[golden[number]] for number in items]).take(order)
        votes.gold = known_answers(votes.task, sheet.encode(gold, None))
    return votes


def _fields(sheet: Sheet, columns: Sequence[int]) -> dict[str, Field]:
    """Group the columns whose names differ only in one number, under the name without it."""
    alike = defaultdict(list)
    for i in columns:
        alike[re.sub(r"\d+", "#", sheet.header[i])].append(i)
    fields: dict[str, Field] = {}
    for group in alike.values():
        pieces = [re.split(r"(\d+)", sheet.header[i]) for i in group]
        varying = [at for at, same in enumerate(zip(*pieces, strict=True)) if len({*same}) > 1]
        if len(varying) == 1:
            at = varying[0]
            name = "".join(pieces[0][:at] + pieces[0][at + 1 :])
            fields[name + "#"] = dict(
                sorted((int(p[at]), i) for p, i in zip(pieces, group, strict=True))
            )
        else:
            fields.update({f"{sheet.header[i]}#{i}": {None: i} for i in group})
    return fields


def _title(name: str) -> str:
    return name.rpartition("#")[0]


def _role(name: str) -> str | None:
    return role_of(unprefixed(_title(name)))


def _choose(sheet: Sheet, name: str, fields: dict[str, Field]) -> Field:
    """Return the numbered field of this name, or else the column."""
    for title, field in fields.items():
        if key(name) in (key(_title(title)), key(unprefixed(_title(title)))):
            return field
    return {None: sheet.find(name)}


def _answers(sheet: Sheet, chosen: Chosen) -> Field:
    fields = _fields(sheet, sheet.starting("Answer."))
    if len(chosen.label) == 1:
        return _choose(sheet, chosen.label[0], fields)
    questions = [name for name in fields if _role(name) != "remark"]
    if len(questions or fields) > 1 or chosen.label:
        raise sheet.error(
            f"several answers could be the label: {listed([*map(_title, questions or fields)])}; "
            "choose one with label="
        )
    return fields[(questions or list(fields))[0]]


def _inputs(sheet: Sheet, chosen: Chosen, answers: Field) -> tuple[list[Field], Field]:
    """Return the fields that make a task's id, and any such as Input.gold that has its answer."""
    fields = _fields(sheet, sheet.starting("Input."))
    golden = [fields.pop(name) for name in list(fields) if _role(name) == "gold"]
    gold = golden[0] if len(golden) == 1 and answers.keys() <= golden[0].keys() else {}
    if chosen.task:
        return [_choose(sheet, name, fields) for name in chosen.task], gold
    return list(fields.values()) or [{None: sheet.pick("task", (), sheet.named("HITId"))}], gold


def _pair(
    sheet: Sheet, answers: Field, inputs: list[Field], insisted: bool
) -> dict[int | None, tuple[list[int], int]]:
    """Return each item's columns: those that make its id, and its answer's."""
    if None in answers:
        return {None: ([i for field in inputs for i in field.values()], answers[None])}
    numbered = [field for field in inputs if None not in field]
    if not numbered and not insisted:
        raise sheet.error(
            f"{sheet.show([*answers.values()])} could be different questions, or one question on "
            "several items; choose a column with label=, or give their name without the number"
        )
    for field in numbered:
        if not answers.keys() <= field.keys():
            raise sheet.error(
                f"the numbers of {sheet.show([*answers.values()])} do not match those of "
                f"{sheet.show([*field.values()])}; choose the items' field with task=, or one "
                "answer with label="
            )
    return {
        number: ([field[None if None in field else number] for field in inputs], answer)
        for number, answer in answers.items()
    }
