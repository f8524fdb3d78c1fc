"""An object of objects: by task and then worker, as peerannot writes it, or the reverse."""

from __future__ import annotations

import os

from crowdfast._data.options import ReadOptions
from crowdfast._io.formats.documents import KEYED
from crowdfast._io.layouts import long
from crowdfast._io.layouts.parts import agreement, flattened
from crowdfast._io.layouts.roles import Questions
from crowdfast._io.sheet import Sheet

_OUTER, _INNER, _VALUE = KEYED


def recognises(sheet: Sheet, options: ReadOptions) -> bool:
    return sheet.header[: len(KEYED)] == [*KEYED]


def read(sheet: Sheet, options: ReadOptions) -> Questions:
    if options.task or options.worker:
        inner = _INNER in options.task or _OUTER in options.worker
    else:
        inner = not options.layout and _tasks_are_inner(sheet)
    task, worker = (_INNER, _OUTER) if inner else (_OUTER, _INNER)
    stated = {"task": options.task or task, "worker": options.worker or worker, "label": _VALUE}
    return long.read(sheet, options.updated(**stated))


def _tasks_are_inner(sheet: Sheet) -> bool:
    """Return whether the inner keys are the tasks: they are more, and their votes agree."""
    if os.path.basename(sheet.files[0]) == "answers.json":
        return False
    outer, inner, label = map(flattened, sheet.fields(range(len(KEYED))))
    lead = agreement(inner.codes, label.codes) - agreement(outer.codes, label.codes)
    more = len(inner.values) - len(outer.values)
    if lead * more < 0 or lead == more == 0:
        raise sheet.doubt(
            "the outer keys could be the tasks or the workers; say which with task=",
            {"task": _OUTER},
            {"task": _INNER},
        )
    return lead > 0 or more > 0
