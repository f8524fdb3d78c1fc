"""SageMaker Ground Truth's answers by worker.

Under worker-response there is a folder a task, named by its line in the manifest. Under
consolidation-request, each task lists its workers, with their answers as JSON in text.
"""

from __future__ import annotations

import os

from crowdfast._data.options import ReadOptions
from crowdfast._io.layouts.parts import gather_flags
from crowdfast._io.layouts.platforms.exports import choose_answers, read_export, short_name
from crowdfast._io.layouts.roles import Plan, Questions, only, pick_worker
from crowdfast._io.sheet import Sheet


def recognises(sheet: Sheet, options: ReadOptions) -> bool:
    return sheet.has("workerId", "answerContent") or sheet.has("datasetObjectId", "annotations")


def read(sheet: Sheet, options: ReadOptions) -> Questions:
    if sheet.has("answerContent"):
        prefix, own = "answerContent.", ":folder"
        paths = sheet.take_apart(sheet.find("answerContent"))
        sheet.by_file[own] = [
            os.path.basename(os.path.dirname(os.path.abspath(f))) for f in sheet.files
        ]
        if len({*sheet.by_file[own]}) < len(sheet.files):  # the files were moved into one folder
            own = ":file"
    else:
        prefix, own = "annotations.annotationData.content.", "datasetObjectId"
        paths = sheet.take_apart(sheet.find(prefix.removesuffix(".")))
    tasks = [*map(sheet.find, options.task or [own])]
    worker = pick_worker(sheet, options, sheet.exactly("workerId", "annotations.workerId"))
    for i in paths:
        sheet.header[i] = "answer." + sheet.header[i].removeprefix(prefix)
    answers = gather_flags(sheet, paths, strict=True)
    # Boxes and spans are lists of objects, which have a field for each of their corners or ends.
    drawn = {sheet.header[i].split(".")[1] for i in answers if sheet.header[i].endswith(_DRAWN)}
    answers = [i for i in answers if sheet.header[i].split(".")[1] not in drawn]
    if not answers:
        raise sheet.error("the answers are regions or spans, and not choices")
    seconds, time = (only(sheet.exactly(name)) for name in ("timeSpentInSeconds", "submissionTime"))
    plans = [
        Plan(short_name(sheet, label), tasks, worker, label, seconds=seconds, time=time)
        for label in choose_answers(sheet, options, answers)
    ]
    return read_export(sheet, options, "SageMaker Ground Truth answers", plans)


_DRAWN = ".height", ".x", ".startOffset", ".pngImageData"
