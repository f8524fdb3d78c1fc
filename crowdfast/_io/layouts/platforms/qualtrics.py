"""Qualtrics' export: a row a respondent, under rows of names, wordings and import ids."""

from __future__ import annotations

import re

import numpy as np

from crowdfast._data.options import ReadOptions
from crowdfast._io.layouts.roles import Plan, Questions, Withdrawal, only, pick_worker
from crowdfast._io.layouts.surveys import read_survey
from crowdfast._io.nesting import Field
from crowdfast._io.sheet import Sheet

_OWN = re.compile(
    r"(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration.*|Finished|Response(Id|Set)"
    r"|Recipient.*|External.*Reference|Location.*|DistributionChannel|UserLanguage|Q_.*|SC\d+",
    re.IGNORECASE,
)
# Text boxes, timers and the order of display go with a question, and are not its answer.
_BESIDE = re.compile(
    r"_(TEXT|DO(_.*)?|(FIRST|LAST).CLICK|PAGE.SUBMIT|CLICK.COUNT)\b", re.IGNORECASE
)
_TRIALS = "survey preview", "survey test", "spam", "1", "2", "8"  # as words, and as their codes


def recognises(sheet: Sheet, options: ReadOptions) -> bool:
    return sheet.has("ResponseId") and bool(sheet.exactly("StartDate", "RecordedDate", "Finished"))


def read(sheet: Sheet, options: ReadOptions) -> Questions:
    response = sheet.find("ResponseId")
    columns = [response, *(i for i in sheet.columns if i != response and not sheet.depth(i))]
    cells = dict(zip(columns, sheet.encoded(columns, ragged=True), strict=True))
    ids = cells[response]
    texts = ids.values.astype(str)
    import_ids = ids.holds(
        texts.str.startswith('{"ImportId"') | texts.str.startswith("{'ImportId'")
    )
    heading = import_ids | ids.holds(texts.str.fullmatch(r"(?i)Response ?ID"))

    def is_question(i: int) -> bool:
        codes = cells[i].codes[import_ids]
        if len(codes) and codes[0] >= 0:
            imported = str(cells[i].values[codes[0]])
            return "QID" in imported and not _BESIDE.search(imported)
        name = sheet.header[i]
        return bool(name) and not _OWN.fullmatch(name) and not _BESIDE.search(name)

    chosen = sheet.find_all(options.task or options.label)
    questions = chosen or [i for i in columns if is_question(i)]
    for i, column in cells.items():
        sheet.put(i, Field(column.blank(np.asarray(heading)).compact()))
    trials = [Withdrawal(i, _TRIALS, "preview or spam response") for i in sheet.exactly("Status")]
    plan = Plan(
        "label",
        (),
        pick_worker(sheet, options, [response]),
        0,
        seconds=only(sheet.exactly("Duration (in seconds)")),
        time=only(sheet.exactly("RecordedDate", "EndDate")),
        withdrawals=trials,
    )
    options = options.updated(task=options.task or options.label)
    return read_survey(sheet, options, plan, questions, "Qualtrics responses")
