"""One vote a row."""

from __future__ import annotations

import numpy as np

from crowdfast._data.classes import MAX_CLASSES
from crowdfast._data.vote_table import ROLES, VoteTable
from crowdfast._io.layouts.common import AS_GOLD, encode_votes, task_key
from crowdfast._io.names import Chosen, key, role_of
from crowdfast._io.sheet import Sheet


def read(sheet: Sheet, chosen: Chosen) -> VoteTable:
    tasks, worker, label = find_columns(sheet, chosen)
    used = [*tasks, worker, label]
    if len({*used}) < len(used):
        raise sheet.error("the task, worker and label must be different columns")
    sheet.notes.insert(
        0,
        f"one vote a row, with tasks in {sheet.show(tasks)}, workers in {sheet.show([worker])} "
        f"and labels in {sheet.show([label])}",
    )
    sheet.leave_out([i for i in sheet.with_role(*ROLES) if i not in used])
    sheet.leave_out([i for i in sheet.with_role("gold") if i not in used], AS_GOLD)
    *parts, workers, labels = sheet.read(used)
    votes = encode_votes(sheet, [task_key(parts), workers, labels], label)
    _refuse_other_headers(sheet, votes)
    return votes


def _refuse_other_headers(sheet: Sheet, votes: VoteTable) -> None:
    """Refuse a row of other names for the three columns, as a second file would bring."""
    columns = votes.task, votes.worker, votes.label
    for code, text in enumerate(votes.label.values[:MAX_CLASSES].tolist()):
        if role_of(text) in ROLES:
            row = int(np.argmax(votes.label.codes == code))
            if {role_of(c.values[c.codes[row]]) for c in columns if c.codes[row] >= 0} == {*ROLES}:
                raise sheet.error(
                    "another header starts here; give the parts as separate files", row
                )


def find_columns(sheet: Sheet, chosen: Chosen) -> tuple[list[int], int, int]:
    """Return the columns of the task, the worker and the label."""
    taken = {sheet.find(name) for name in (*chosen.task, *chosen.worker, *chosen.label)}
    keys = [key(sheet.header[i]) for i in sheet.columns]
    standard = all(keys.count(role) == 1 for role in ROLES)

    def candidates(role: str) -> list[int]:
        usual = sheet.named(role) if standard else sheet.with_role(role)
        free = [i for i in usual if i not in taken]
        return free or [i for i in sheet.with_role(f"{role}?") if i not in taken]

    tasks = [*map(sheet.find, chosen.task)] or [sheet.pick("task", (), candidates("task"))]
    for role, other in (("worker", "label"), ("label", "worker")):
        if not getattr(chosen, role) and not candidates(role) and len(sheet.columns) > 3:
            raise sheet.error(
                f"the header ({sheet.show()}) names the {other} but not the {role}; choose it with "
                f"{role}=, or for a column a worker, list them with worker="
            )
    worker = sheet.pick("worker", chosen.worker, candidates("worker"))
    return tasks, worker, sheet.pick("label", chosen.label, candidates("label"))
