"""What the platforms' presets share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from crowdfast._data.answers import parse_numbers, with_values
from crowdfast._data.columns import Column
from crowdfast._data.options import FILE, ReadOptions
from crowdfast._io.layouts import misreadings
from crowdfast._io.layouts.parts import in_step, varies_within
from crowdfast._io.layouts.roles import Plan, Questions, read_plan
from crowdfast._io.names import is_bookkeeping, listed, unprefixed
from crowdfast._io.nesting import Field, parse
from crowdfast._io.sheet import Sheet
from crowdfast._io.text import SPACES, cell_text
from crowdfast._utils.errors import InputError

#: Fewer answers than this do not show that a column is free text.
_FEW = 8


class NoChoiceError(InputError):
    """An answer is a region, a span or a form: neither a choice nor a number."""


def read_export(sheet: Sheet, options: ReadOptions, title: str, plans: Sequence[Plan]) -> Questions:
    """Read each question of an export, and say how."""
    first = plans[0]
    labels = listed([sheet.title(plan.label) for plan in plans], 12)
    by_file = first.worker is not None and sheet.header[first.worker] == FILE
    sheet.notes.insert(
        0,
        f"{title}, with tasks in {sheet.show(first.task)}{', a file a worker' * by_file} "
        f"and labels in {labels}",
    )
    questions: Questions = {}
    for plan in plans:
        table, spread = read_plan(sheet, plan, options)
        if not spread.level:
            misreadings.check_repeats(plan, table, spread, options, [p.label for p in plans])
        questions[plan.name] = table
    sheet.stated |= {"label": [*questions]}
    return questions


def answer_in(value: Any) -> Any:
    """Return the text, or the set of texts, inside what a platform puts around an answer."""
    if isinstance(value, dict):
        if "taxonomy" in value and len(value) == 1:
            return frozenset("/".join(map(str, path)) for path in value["taxonomy"])
        if len(value) > 1 and {*map(type, value.values())} == {bool}:  # buttons or boxes
            return frozenset(choice for choice, on in value.items() if on)
        if len(value) > 1:
            raise NoChoiceError
        return answer_in(next(iter(value.values()), None))
    if isinstance(value, list):
        if not any(isinstance(item, list | dict) for item in value):
            return frozenset(filter(None, map(answer_in, value)))
        if len(value) > 1:
            raise NoChoiceError
        return answer_in(value[0])
    return (cell_text(value) or "").strip(SPACES) or None


def unwrap(sheet: Sheet, column: int, separator: str | None = None) -> int:
    """Take a column's answers out of any JSON, and part those that a `separator` joins."""
    (field,) = sheet.fields([column], ragged=True)
    values = field.leaves.values.tolist()
    for at, text in enumerate(values):
        if not isinstance(text, str):
            continue
        if text[0] in "[{" and (parsed := parse(text)) is not text:
            try:
                values[at] = answer_in(parsed)
            except (NoChoiceError, TypeError, RecursionError):
                row = field.row_of(len(field.lists), int(np.argmax(field.leaves.codes == at)))
                raise NoChoiceError(
                    f"{sheet.place(row)}: the answer {listed([text])} is not a single class, a "
                    "set of choices or a number"
                ) from None
        elif separator and separator in text:
            values[at] = frozenset(part.strip() for part in text.split(separator)) - {""}
    sheet.put(column, Field(with_values(field.leaves, values), field.lists, field.given))
    return column


def choose_answers(
    sheet: Sheet, options: ReadOptions, answers: Sequence[int], separator: str | None = None
) -> list[int]:
    """Return the answers that the user chose, or else all that are not comments or drawings."""
    separator = separator if options.kind in ("auto", "multilabel") and not options.split else None
    if options.label:
        chosen = [i for name in options.label for i in among_answers(sheet, name, answers)]
        return [unwrap(sheet, i, separator) for i in chosen]
    questions = [i for i in answers if not is_bookkeeping(short_name(sheet, i))] or answers
    sheet.leave_out([i for i in answers if i not in questions])
    if len(questions) < 2:
        return [unwrap(sheet, sheet.pick("label", (), questions), separator)]
    usable, errors = [], []
    for i in questions:
        try:
            (field,) = sheet.fields([unwrap(sheet, i, separator)])
        except NoChoiceError as error:
            errors.append(error)
        else:
            usable += [i] * (len(field.leaves.values) > 0 and not is_free_text(field.leaves))
    if not usable:
        raise errors[0] if errors else sheet.doubt(f"{sheet.show(questions)} hold no choices")
    if skipped := [i for i in questions if i not in usable]:
        sheet.leave_out(skipped, ": no choices there")
    return usable


def among_answers(sheet: Sheet, name: str, answers: Sequence[int]) -> list[int]:
    """Find a name among the answers first, since an input or a gold column may have it too."""
    found = [i for i in sheet.matching(name) or sheet.named(name) if i in answers]
    return found or [i for i in answers if short_name(sheet, i) == name] or [sheet.find(name)]


def short_name(sheet: Sheet, column: int) -> str:
    """Return what a question is called, less the platform's prefix and suffix."""
    return unprefixed(sheet.header[column]).removesuffix(".label").removesuffix(".labels")


def is_free_text(column: Column) -> bool:
    """Return whether nearly every answer is a text of its own."""
    n_answers = np.count_nonzero(column.codes >= 0)
    if n_answers < _FEW or len(column.values) <= 0.8 * n_answers:
        return False
    return column.values.inferred_type == "string" and bool(
        np.isnan(parse_numbers(column.values)).any()
    )


def answers_and_fields(
    sheet: Sheet, task: int, columns: Sequence[int]
) -> tuple[list[int], list[int]]:
    """Part the columns of an export that copies a task's fields onto each of its answers.

    Only an answer can differ between a task's rows.
    """
    ids, *others = sheet.encoded([task, *columns], ragged=True)
    differs = {
        i: varies_within(ids.codes, own.codes) for i, own in zip(columns, others, strict=True)
    }
    answers = [
        i for i in columns if differs[i] and sheet.role(i) not in ("remark", "task", "task?")
    ]
    return answers, [
        i for i, own in zip(columns, others, strict=True) if not differs[i] and len(own.values)
    ]


def undisputed(sheet: Sheet, options: ReadOptions, task: int, fields: Sequence[int]) -> list[int]:
    """Return the answer where no task has two different ones, so that only its name can tell."""
    if options.label:
        return []
    ids, *columns = sheet.encoded([task, *fields], ragged=True)
    likely = [
        i
        for i, own in zip(fields, columns, strict=True)
        if len(own.values) < 0.9 * len(ids.values) / len(sheet.files) and sheet.role(i) != "remark"
    ]
    # The tasks may have come with labels of their own, so a name settles it only with no rival.
    if len(likely) == 1 and sheet.role(likely[0]) in ("label", "label?"):
        return likely
    names = [*map(sheet.title, sorted(likely, key=lambda i: sheet.role(i) is None))]
    raise sheet.doubt(
        f"no column of {sheet.show(fields)} differs within a task or alone is named like the "
        "label; choose one with label=",
        *({"label": name} for name in names),
    )


def readable(sheet: Sheet, key: int, candidates: Sequence[int]) -> int:
    """Return the first column that tells tasks apart just as a platform's own key does."""
    ids, *columns = sheet.encoded([key, *candidates], ragged=True)
    return next((i for i, own in zip(candidates, columns, strict=True) if in_step(ids, own)), key)


def objects(sheet: Sheet, column: int) -> list[Any]:
    """Return a stored column as Python's values."""
    (cells,) = sheet.load([column], 2)
    return cells.to_pylist() if isinstance(cells, pa.ChunkedArray) else [*cells]


def pack(sheet: Sheet, columns: Sequence[int]) -> None:
    """Turn any lists and objects in some columns into their text, as a CSV export has them."""
    for i in sheet.nested & {*columns}:
        sheet.put(i, Field([*map(cell_text, objects(sheet, i))]))
