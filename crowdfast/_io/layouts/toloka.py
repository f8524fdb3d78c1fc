"""Toloka's results: a row a vote, with a task's fields under INPUT: and answers under OUTPUT:."""

from __future__ import annotations

from crowdfast._data.vote_table import VoteTable
from crowdfast._io.layouts.common import (
    among,
    answers_among,
    encode_votes,
    known_answers,
    task_key,
    unwrap,
    withdraw,
)
from crowdfast._io.names import Chosen
from crowdfast._io.sheet import Sheet, unprefixed


def matches(sheet: Sheet, chosen: Chosen) -> bool:
    return bool(sheet.starting("INPUT:") and sheet.starting("OUTPUT:"))


def read(sheet: Sheet, chosen: Chosen) -> VoteTable:
    tasks = [*map(sheet.find, chosen.task)] or sheet.starting("INPUT:")
    worker = sheet.pick("worker", chosen.worker, sheet.named("ASSIGNMENT:worker_id"))
    label = answers_among(sheet, chosen, sheet.starting("OUTPUT:"))
    status = sheet.named("ASSIGNMENT:status")[:1]
    golden = sheet.named(f"GOLDEN:{unprefixed(sheet.header[label])}")[:1]
    sheet.notes.insert(
        0, f"Toloka results, with tasks in {sheet.show(tasks)} and labels in {sheet.show([label])}"
    )

    columns = [*tasks, worker, label, *status, *golden]
    cells = dict(zip(columns, sheet.read(columns), strict=True))
    labels = cells[label]
    for i in status:
        labels = withdraw(sheet, labels, among(cells[i], "rejected"), "rejected answer")
        unfinished = among(cells[i], "skipped", "expired", "active")
        labels = withdraw(sheet, labels, unfinished, "unfinished answer")
    arrays = [task_key([cells[i] for i in tasks]), cells[worker], labels]
    votes = encode_votes(sheet, arrays, label)
    votes.label = unwrap(votes.label, votes)
    for i in golden:
        gold = unwrap(sheet.encode(cells[i], i), votes)
        votes.gold = known_answers(votes.task, gold)
    return votes
