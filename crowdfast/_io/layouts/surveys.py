"""A row a worker, and a column a task, as surveys give."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crowdfast._data.answers import NO_VALUE
from crowdfast._data.columns import Column
from crowdfast._data.matching import fold
from crowdfast._data.options import NOBODY, ROW, ReadOptions
from crowdfast._io.layouts import families
from crowdfast._io.layouts.parts import flattened, is_unique, side_by_side
from crowdfast._io.layouts.roles import Plan, Questions, pick_worker, read_one
from crowdfast._io.layouts.wide import column_ids
from crowdfast._io.names import is_derived
from crowdfast._io.nesting import Field
from crowdfast._io.sheet import Sheet


def recognises(sheet: Sheet, options: ReadOptions) -> bool:
    if options.label or options.worker[1:]:
        return False
    if any(map(sheet.matching, options.task)):
        return True
    rest = [i for i in sheet.columns if sheet.role(i) not in ("worker", "remark")]
    plain = not options.task and not sheet.with_role("task", "task?", "label")
    if not (
        plain and len(rest) > 1 and sheet.with_role("worker") and families.are_items(sheet, rest)
    ):
        return False
    return is_unique(flattened(sheet.fields(sheet.with_role("worker")[:1], ragged=True)[0]))


def read(sheet: Sheet, options: ReadOptions) -> Questions:
    chosen = sheet.find_all(options.task)
    named = sheet.with_role("worker") or sheet.with_role("worker?") or sheet.exactly("name", "id")
    if not options.worker and not named:
        first = sheet.columns[0]
        own = is_unique(*sheet.encoded([first], ragged=True)) and not families.are_items(
            sheet, [first]
        )
        named = [first if own and first not in chosen else sheet.find(ROW)]
    worker = pick_worker(sheet, options, named)
    columns = [
        i
        for i in sheet.columns
        if sheet.header[i] and sheet.role(i) != "remark" and not is_derived(sheet.header[i])
    ]
    columns = [i for i in chosen or columns if i != worker]
    return read_survey(sheet, options, Plan("label", (), worker, 0), columns, "a row a worker")


def read_survey(
    sheet: Sheet, options: ReadOptions, plan: Plan, columns: Sequence[int], form: str
) -> Questions:
    """Complete a plan with these columns as its tasks, and read it."""
    if not columns:
        raise sheet.doubt(f"the columns {sheet.show()} hold no votes")
    answers = dict(zip(columns, map(flattened, sheet.fields(columns, ragged=True)), strict=True))
    if not options.task:
        columns = _one_question(sheet, answers)
    who = NOBODY if plan.worker is None else sheet.title(plan.worker)
    sheet.notes.insert(0, f"{form}, with workers in {who!r} and the tasks {sheet.show(columns)}")
    sheet.stated |= {"task": families.shortest(sheet, columns), "worker": who}
    labels = side_by_side([answers[i] for i in columns])
    codes = np.tile(np.arange(len(columns), dtype=np.int32), len(labels.given[0]))
    tasks = Field(Column(codes, column_ids(sheet, columns), ""), labels.lists, labels.given)
    plan = replace(plan, task=[sheet.add("tasks", tasks)], label=sheet.add("answers", labels))
    return read_one(sheet, plan, options)


def sharing_labels(columns: dict[int, Column]) -> list[list[int]]:
    """Group the columns that mostly hold the same values, the largest group first."""
    groups: list[tuple[set[str], list[int]]] = []
    for i, column in sorted(columns.items(), key=lambda pair: -len(pair[1].values)):
        counts: Counter[str] = Counter()
        for value, count in zip(column.first_values(1000), column.counts().tolist(), strict=False):
            counts[fold(value)] += count * (value not in NO_VALUE)
        labels = {*+counts}
        for known, members in groups if labels else ():
            # An id or an age may well take in all the values of a scale, and many more.
            n_shared = sum(counts[label] for label in labels & known)
            if 2 * n_shared > counts.total() and len(known) <= 4 * len(labels) + 4:
                known |= labels
                members.append(i)
                break
        else:
            groups += [(labels, [i])] if labels else []
    return sorted((sorted(members) for _, members in groups), key=lambda own: (-len(own), own))


def _one_question(sheet: Sheet, answers: dict[int, Column]) -> list[int]:
    """Return the columns that share their labels. A survey also asks for consent, age and such."""
    groups = sharing_labels(answers)
    several = [group for group in groups if len(group) > 1]
    if (len(several) != 1 and len(answers) > 1) or not groups:
        raise sheet.doubt(
            f"the columns {sheet.show([*answers])} do not all have the same kind of answer; "
            "list one question's with task=",
            *({"task": families.shortest(sheet, group)} for group in several or [[*answers]]),
        )
    sheet.leave_out([i for i in answers if i not in groups[0]], ": other answers")
    return groups[0]
