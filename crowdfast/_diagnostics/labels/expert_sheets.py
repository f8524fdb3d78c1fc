"""The sheets that an expert fills in: a random audit, and a review of the doubtful tasks."""

from __future__ import annotations

import numpy as np
import pandas as pd

from crowdfast._data.grouped import GroupedVotes
from crowdfast._diagnostics.audits.draws import draw, sheet, smallest
from crowdfast._diagnostics.labels.evidence import Evidence
from crowdfast._utils.arrays import Codes, Offsets
from crowdfast._utils.validation import check_count

_NAMED = 12  # voters who are listed for a label


def audit(votes: GroupedVotes, gold: Codes | None, n: int, seed: int) -> pd.DataFrame:
    """Return the sheet that `AuditAdvice.audit` describes. It needs no fit."""
    voted = votes.votes_per_task > 0
    places = draw(votes.tasks, voted if gold is None else voted & (gold < 0), n, seed)
    return sheet(votes.tasks, places, kept(votes, places))


def review(found: Evidence, n: int) -> pd.DataFrame:
    """Return the sheet that `AuditAdvice.review` describes."""
    at, tasks = doubtful(found, check_count("n", n)), found.tasks
    columns = {
        "label": tasks.classes[found.label[at]],
        "confidence": found.chance_right[at],
        "runner_up": tasks.table()["runner_up"].array[at],
        "votes": [_written(ballots(tasks.votes, each), tasks.votes.anonymous) for each in at],
    }
    return sheet(tasks.votes.tasks, at, kept(tasks.votes, at), pd.DataFrame(columns))


def doubtful(found: Evidence, n: int) -> Offsets:
    """Return the `n` tasks without gold whose labels are least likely to be right."""
    places = np.flatnonzero(found.open)
    return places[smallest(found.chance_right[places], n)]


def kept(votes: GroupedVotes, places: Offsets) -> pd.DataFrame | None:
    """Return some tasks' kept columns, if there are any."""
    return None if votes.kept is None else votes.kept.iloc[places]


def ballots(votes: GroupedVotes, place: int) -> list[tuple[object, pd.Index]]:
    """Return each label that a task was given, with who gave it, commonest first."""
    cells = votes.codes[votes.offsets[place] : votes.offsets[place + 1]]
    label, worker = votes.cells.label[cells], votes.cells.worker[cells]
    given, counts = np.unique(label, return_counts=True)
    given = given[np.argsort(-counts, kind="stable")]
    return [(votes.classes[each], votes.workers[np.sort(worker[label == each])]) for each in given]


def _written(given: list[tuple[object, pd.Index]], anonymous: bool) -> str:
    def voters(workers: pd.Index) -> str:
        more = ", …" if len(workers) > _NAMED else ""
        return "" if anonymous else f" ({', '.join(map(str, workers[:_NAMED]))}{more})"

    return "; ".join(f"{label} ×{len(workers)}{voters(workers)}" for label, workers in given)
