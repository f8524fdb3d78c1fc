"""Argilla's records. Each question has a list of responses, in one of three forms."""

from __future__ import annotations

from crowdfast._data.options import ReadOptions
from crowdfast._io.layouts.parts import flattened
from crowdfast._io.layouts.platforms.exports import is_free_text, read_export
from crowdfast._io.layouts.roles import Plan, Questions, Withdrawal, pick_worker
from crowdfast._io.names import listed, role_of
from crowdfast._io.sheet import Sheet

#: The endings of a question's values, users and statuses: flattened, and nested.
_FORMS = (".responses", ".responses.users", ".responses.status"), (".value", ".user_id", ".status")


def recognises(sheet: Sheet, options: ReadOptions) -> bool:
    flattened_ = any(name.endswith(_FORMS[0][1]) for name in sheet.header)
    first_version = sheet.has("external_id") and bool(sheet.matching("*-suggestion"))
    return flattened_ or first_version or sheet.has("id", "fields", "responses")


def read(sheet: Sheet, options: ReadOptions) -> Questions:
    for i in sheet.columns:
        name = sheet.header[i]
        if "responses" in name or sheet.has(f"{name}-suggestion"):
            sheet.take_apart(i)
    found: dict[str, list[int]] = {}
    for endings in _FORMS:
        for users in sheet.matching(f"*{endings[1]}"):
            stem = sheet.header[users].removesuffix(endings[1])
            if sheet.has(stem + endings[0]):  # rankings and spans have fields in place of a value
                columns = sheet.exactly(*(stem + ending for ending in endings))
                found[stem.removeprefix("responses.")] = columns
    if unknown := [name for name in options.label if name not in found]:
        raise sheet.error(f"there is no question {unknown[0]!r}; there are {listed([*found])}")

    def is_choice(name: str) -> bool:
        answers = flattened(sheet.fields(found[name][:1])[0], 1)
        return role_of(name) != "remark" and len(answers.values) > 0 and not is_free_text(answers)

    names = options.label or [*filter(is_choice, found)]
    if not names:
        raise sheet.error("no record has a response with a choice or a rating")
    ids = [i for i in sheet.exactly("id", "external_id") if sheet.encoded([i])[0].codes.min() >= 0]
    tasks = [*map(sheet.find, options.task)] or ids[:1] or [sheet.find(":row")]
    plans = []
    for name in names:
        label, users, *status = found[name]
        unsent = [Withdrawal(i, ("draft", "discarded"), "unsubmitted response") for i in status]
        worker = pick_worker(sheet, options, [users])
        plans.append(Plan(name, tasks, worker, label, withdrawals=unsent))
    return read_export(sheet, options, "Argilla records", plans)
