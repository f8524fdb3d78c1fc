"""Zooniverse's classifications: a row a volunteer and subject, with the answers as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from crowdfast._data.columns import Column
from crowdfast._data.options import ReadOptions
from crowdfast._io.layouts.platforms import exports
from crowdfast._io.layouts.roles import Plan, Questions, only, pick_worker
from crowdfast._io.nesting import Field, parse
from crowdfast._io.sheet import Sheet
from crowdfast._io.text import cell_text


def recognises(sheet: Sheet, options: ReadOptions) -> bool:
    return sheet.has("classification_id", "user_name", "annotations", "subject_ids")


def read(sheet: Sheet, options: ReadOptions) -> Questions:
    tasks = [*map(sheet.find, options.task)] or sheet.exactly("subject_ids")
    worker = pick_worker(sheet, options, sheet.exactly("user_name"))
    at = sheet.find("annotations")
    exports.pack(sheet, [at])
    annotations, *workflow = sheet.encoded([at, *sheet.exactly("workflow_id")], ragged=True)
    texts: dict[str, list[str | None]] = {}
    for code, text in enumerate(annotations.values.tolist()):
        try:
            for name, value in _answers(parse(text)):
                texts.setdefault(name, [None] * len(annotations.values))[code] = cell_text(value)
        except (KeyError, TypeError, AttributeError, RecursionError):
            row = int(np.argmax(annotations.codes == code))
            raise sheet.error("the annotations are not as Zooniverse writes them", row) from None

    answers = []
    for name, cells in texts.items():
        own = sheet.encode(cells, None)
        column = Column(np.append(own.codes, np.int32(-1))[annotations.codes], own.values, name)
        # Every workflow numbers its questions from T0.
        if workflow and len(workflow[0].values) > 1:
            for code, number in enumerate(workflow[0].values.tolist()):
                part = column.blank(workflow[0].codes != code).compact()
                answers += [sheet.add(f"{number}/{name}", Field(part))] if len(part.values) else []
        else:
            answers.append(sheet.add(name, Field(column)))
    is_gold, time = only(sheet.exactly("gold_standard")), only(sheet.exactly("created_at"))
    plans = [
        Plan(sheet.header[label], tasks, worker, label, is_gold=is_gold, time=time, sparse=True)
        for label in exports.choose_answers(sheet, options, answers)
    ]
    return exports.read_export(sheet, options, "Zooniverse classifications", plans)


def _answers(annotations: Any) -> Iterator[tuple[str, Any]]:
    for annotation in annotations:
        value = annotation.get("value")
        parts: list[Any] = value if isinstance(value, list) and value else [None]
        if not isinstance(parts[0], dict):
            yield annotation["task"], value
        elif "task" in parts[0]:  # several questions on one page
            yield from _answers(value)
        elif "choice" in parts[0]:  # a survey, such as of the species in a picture
            yield annotation["task"], [part["choice"] for part in parts]
        elif "option" in parts[0]:  # drop-down menus
            yield annotation["task"], "/".join(str(p.get("label") or p["value"]) for p in parts)
        else:
            yield annotation["task"], value
