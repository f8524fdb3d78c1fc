"""A column that says which question each row is on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crowdfast._data.columns import Column
from crowdfast._data.joining import combine
from crowdfast._data.options import ReadOptions
from crowdfast._data.vote_table import VoteTable
from crowdfast._io.headings import Headings
from crowdfast._io.layouts.parts import varies_within
from crowdfast._io.names import key
from crowdfast._io.sheet import Sheet
from crowdfast._utils.errors import InputError

_NAMES = "question", "questionid", "questionname"


def named_like_questions(sheet: Headings) -> list[int]:
    """Return the columns that could say which question a row is on."""
    return [i for i in sheet.columns if key(sheet.header[i]) in _NAMES]


def question_column(
    sheet: Sheet, options: ReadOptions, tasks: Sequence[int], used: Sequence[int] = ()
) -> int | None:
    """Return the column of questions. One that only words each task is none."""
    if options.question:
        return sheet.pick("question", options.question, ())
    for i in named_like_questions(sheet):
        if i not in (*tasks, *used) and sheet.is_stored(i) and not any(map(sheet.depth, tasks)):
            *parts, asked = sheet.encoded([*tasks, i], ragged=True)
            if varies_within(combine(parts).codes, asked.codes):
                return i
    return None


def without_wanted(sheet: Headings, options: ReadOptions) -> tuple[ReadOptions, list[str]]:
    """Take the names of questions out of `label=`, which otherwise names columns."""
    column = options.question or [*map(sheet.title, named_like_questions(sheet))][:1]

    def is_column(name: str) -> bool:
        stem = name.partition(".")[0]
        found = sheet.named(name) or sheet.named(stem) or sheet.starting(f"{stem}.")
        return bool(found or sheet.matching(name))

    wanted = [name for name in options.label if column and not is_column(name)]
    if not wanted:
        return options, []
    labels = [name for name in options.label if name not in wanted]
    return options.updated(label=labels, question=column), wanted


def by_question(table: VoteTable, asked: Column, prefix: str = "") -> dict[str, VoteTable]:
    """Part a long table by the question that each row is on."""
    if (lost := table.answered & (asked.codes < 0)).any():
        raise InputError(f"{table.place(int(lost.argmax()))}: there is a label but no question")
    order = np.argsort(asked.codes, kind="stable")
    starts = np.searchsorted(asked.codes[order], np.arange(len(asked.values) + 1))
    questions = {}
    for code, name in enumerate(asked.values.tolist()):
        own = table.take(order[starts[code] : starts[code + 1]])
        own.task, own.worker = own.task.compact(), own.worker.compact()
        questions[f"{prefix}{name}"] = replace(own, notes=[])
    return questions
