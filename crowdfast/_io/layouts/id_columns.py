"""The ids in a table that has a row a task."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from crowdfast._data.options import ReadOptions
from crowdfast._io.headings import Headings
from crowdfast._io.layouts.question_columns import named_like_questions
from crowdfast._io.names import words
from crowdfast._io.sheet import Sheet


def named_like_ids(sheet: Headings, beside: Sequence[int] = ()) -> list[int]:
    """Return the columns that are named like the task, the likeliest first."""
    tiers = (
        sheet.named("task"),
        sheet.with_role("task"),
        sheet.named("id"),
        sheet.with_role("task?"),
        [i for i in sheet.columns if not sheet.role(i) and words(sheet.header[i])[-1:] == ["id"]],
    )
    taken = {*beside}
    return [*dict.fromkeys(i for tier in tiers for i in tier if i not in taken)]


def row_ids(sheet: Sheet, options: ReadOptions, beside: Sequence[int]) -> list[int]:
    """Return the tasks' columns, or none if no column is named like them.

    Where each row has a value of its own, any such column gives the same votes.
    """
    if options.task:
        return [*map(sheet.find, options.task)]
    beside = [*beside, *map(sheet.find, options.question)]
    named = [i for i in named_like_ids(sheet, beside) if not sheet.depth(i)]
    if len(named) < 2 or sheet.header[named[0]].lower() == "task":
        return named[:1]
    for i, column in zip(named, sheet.encoded(named, ragged=True), strict=True):
        if 0 < len(column.values) == np.count_nonzero(column.codes >= 0):
            return [i]
    named = [i for i in named if i not in named_like_questions(sheet)] or named
    usual = [i for i in named if sheet.role(i) == "task"]
    return [sheet.pick("task", (), usual or named)]
