"""Amazon Mechanical Turk's batch results: a row an assignment, which may cover several items.

The answer to the item in Input.image2 is in Answer.animal2. Answers are listed in alphabetical
order, with 10 before 2, so the numbers pair them and the positions never do.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np

from crowdfast._data.options import ReadOptions
from crowdfast._io.layouts import families, parts
from crowdfast._io.layouts.platforms import exports
from crowdfast._io.layouts.roles import Plan, Questions, Withdrawal, only, pick_worker
from crowdfast._io.names import key, role_of, unprefixed, vocabulary
from crowdfast._io.nesting import Field
from crowdfast._io.sheet import Sheet
from crowdfast._utils.arrays import Flags

_OWN = "WorkerId", "HITId", "AssignmentStatus", "Reject", "WorkTimeInSeconds", "SubmitTime"
_FORMS_OWN = vocabulary("submit assignmentid hitid useragent browser timer timespent consent")
_LONE_BUTTON = re.compile(r"Answer\.(.+)\.(on|\1)")


@dataclass(frozen=True)
class _Series:
    """A field's column for each item's number. One that is not numbered has the one key None."""

    title: str
    columns: dict[int | None, int]

    @property
    def stem(self) -> str:
        return key(unprefixed(self.title))


def recognises(sheet: Sheet, options: ReadOptions) -> bool:
    return bool(sheet.starting("Answer.") and (sheet.named("WorkerId") or sheet.named("HITId")))


def read(sheet: Sheet, options: ReadOptions) -> Questions:
    worker = pick_worker(sheet, options, sheet.named("WorkerId"))
    sheet.hold([*sheet.exactly(*_OWN), *sheet.starting("Input."), *sheet.starting("Answer.")])
    base = Plan(
        "",
        (),
        worker,
        0,
        seconds=only(sheet.exactly("WorkTimeInSeconds")),
        time=only(sheet.exactly("SubmitTime")),
        withdrawals=[Withdrawal(_rejections(sheet), ("true",), "rejected assignment")],
        ragged=True,  # MTurk's own rows stop before the columns Approve and Reject
        answered=True,
    )
    every = _series(sheet, _answer_columns(sheet))
    inputs = _series(sheet, sheet.starting("Input."))
    golden = [own for own in inputs if role_of(unprefixed(own.title)) == "gold"]
    inputs = [own for own in inputs if own not in golden]
    if options.task:
        inputs = [_choose(sheet, name, inputs) for name in options.task]
    inputs = inputs or [_choose(sheet, "HITId", [])]

    answers = [_choose(sheet, name, every) for name in options.label]
    answers = answers or _questions(sheet, _about_tasks(sheet, every, worker), inputs)
    columns = {_joined(sheet, own): own for own in answers}
    stated = options.updated(label=[sheet.header[i] for i in columns] if options.label else None)
    plans = []
    for label in exports.choose_answers(sheet, stated, [*columns], "|"):
        own = columns[label]
        gold = golden[0] if len(golden) == len(columns) == 1 else None
        plans.append(
            replace(
                base,
                name=unprefixed(own.title).removesuffix(".label").removesuffix(".labels"),
                task=_tasks(sheet, own, inputs, every),
                label=label,
                gold=_joined(sheet, gold)
                if gold and gold.columns.keys() == own.columns.keys()
                else None,
            )
        )
    return exports.read_export(sheet, options, "MTurk results", plans)


def _rejections(sheet: Sheet) -> int:
    rejected = np.zeros(sheet.n_rows, bool)
    for status in sheet.encoded(sheet.exactly("AssignmentStatus")):
        rejected |= parts.among(status, "rejected")
    for reason in sheet.encoded(sheet.exactly("Reject")):  # one typed here counts on uploading
        rejected |= (reason.codes >= 0) & ~parts.among(reason, "na", "nan")
    at = sheet.add("rejected", Field(parts.constant("true", len(rejected)).blank(~rejected)))
    sheet.ignored.add(at)
    return at


def _answer_columns(sheet: Sheet) -> list[int]:
    """Return a column an answer, whether a form was sent as JSON or as a column a button."""
    for packed in sheet.exactly("Answer.taskAnswers"):
        paths = sheet.take_apart(packed)
        for i, field in zip(paths, sheet.fields(paths), strict=True):
            if i != packed:
                name = sheet.header[i].replace(f"{sheet.header[packed]}.", "Answer.")
                sheet.add(name, parts.unwrapped(field) if field.lists else field, [i])
    answers = parts.gather_flags(sheet, sheet.starting("Answer."), strict=True)
    lone = {i: match[1] for i in answers if (match := _LONE_BUTTON.fullmatch(sheet.header[i]))}
    flags = [*map(parts.flattened, sheet.fields([*lone]))]
    if len(lone) > 1 and all(parts.is_flags(own, strict=True) for own in flags):
        choice = parts.as_one_answer(flags, [*lone.values()])
        if max(map(len, choice.values), default=0) == 1:  # radio buttons with a name each
            sheet.add("Answer.choice", Field(choice), [*lone])
    return sheet.starting("Answer.")


def _series(sheet: Sheet, columns: list[int]) -> list[_Series]:
    numbered = families.by_number(sheet, columns)
    taken = {i for own in numbered.values() for i in own.values()}
    found = [
        _Series(re.sub(r"[_.-]?\*", "", name), dict(own.items())) for name, own in numbered.items()
    ]
    found += [_Series(sheet.header[i], {None: i}) for i in columns if i not in taken]
    return sorted(found, key=lambda own: min(own.columns.values()))


def _choose(sheet: Sheet, name: str, among: list[_Series]) -> _Series:
    """Return the numbered field of this name, or else the column."""
    for own in among:
        if key(name) in (key(own.title), own.stem, own.stem.removesuffix("label")):
            return own
    members = [i for own in among for i in own.columns.values()]
    column = exports.among_answers(sheet, name, members)[0]
    return _Series(sheet.header[column], {None: column})


def _partners(answer: _Series, inputs: list[_Series]) -> list[_Series]:
    """Return the inputs that are numbered just as an answer is."""
    return [own for own in inputs if own.columns.keys() == answer.columns.keys()]


def _about_tasks(sheet: Sheet, every: list[_Series], worker: int | None) -> list[_Series]:
    """Leave out what a form sends besides its answers, and what it asks about the worker."""

    def is_aside(own: _Series) -> bool:
        if role_of(unprefixed(own.title)) in ("remark", "worker") or own.stem in _FORMS_OWN:
            return True
        if worker is None or None not in own.columns:
            return False
        who, said = map(parts.flattened, sheet.fields([worker, own.columns[None]]))
        often = int(np.count_nonzero(said.codes >= 0)) > 3 * len(who.values)
        return often and len(said.values) > 1 and not parts.varies_within(who.codes, said.codes)

    asked = [own for own in every if not is_aside(own)] or every
    sheet.leave_out([i for own in every if own not in asked for i in own.columns.values()])
    return asked


def _questions(sheet: Sheet, asked: list[_Series], inputs: list[_Series]) -> list[_Series]:
    """Return the answers. Numbered ones with no inputs to match could be different questions."""
    found = []
    for own in asked:
        # Two sentences and two questions about both are as usual as two items.
        vague = len(own.columns) <= 3 and own.stem in ("q", "question", "qanswer")
        if None in own.columns or (_partners(own, inputs) and not vague):
            found.append(own)
        elif len(asked) > 1:
            found += [_Series(sheet.header[i], {None: i}) for i in own.columns.values()]
        else:
            raise sheet.doubt(
                f"{sheet.show([*own.columns.values()])} could be different questions, or one "
                "question on several items; choose with label=",
                {"label": own.title},
                {"label": [sheet.header[i] for i in own.columns.values()]},
                {"label": sheet.header[min(own.columns.values())]},
            )
    return found


def _joined(sheet: Sheet, series: _Series, spare: Flags | None = None) -> int:
    """Return a column with a list of the items' values in each row, if the series is numbered."""
    if None in series.columns:
        return series.columns[None]
    field = parts.side_by_side([*map(parts.flattened, sheet.fields([*series.columns.values()]))])
    if spare is not None:
        field = replace(field, leaves=field.leaves.blank(spare).compact())
    return sheet.add(series.title, field)


def _tasks(sheet: Sheet, answer: _Series, inputs: list[_Series], every: list[_Series]) -> list[int]:
    """Return the columns that make the id of each item that an answer is for."""
    if None in answer.columns:
        return [i for own in inputs for i in own.columns.values()]
    others = {own.stem for own in every} - {answer.stem}
    partners = _partners(answer, inputs)
    partners = [own for own in partners if own.stem not in others] or partners
    if not partners:
        numbers = [parts.constant(str(number), sheet.n_rows) for number in answer.columns]
        whole = [i for own in inputs for i in own.columns.values()]
        return [*whole, sheet.add("item", parts.side_by_side(numbers))]
    # The last HIT of a batch may have spare places.
    items = (parts.side_by_side(sheet.encoded([*own.columns.values()])) for own in partners)
    spare = np.all([field.leaves.codes < 0 for field in items], axis=0)
    columns = []
    for own in inputs:
        if None in own.columns:
            own = _Series(own.title, dict.fromkeys(answer.columns, own.columns[None]))
        elif own not in partners:
            continue
        columns.append(_joined(sheet, own, spare))
    return columns
