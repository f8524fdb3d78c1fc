"""peerannot's answers.json: an object of tasks, each an object of labels by worker."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from crowdfast._io.sheet import Sheet
from crowdfast._io.text import from_cells


def flatten(answers: dict[str, dict[str, Any]], name: str) -> Sheet:
    """Return one vote a row. A task with no votes gets an empty row, so that it stays."""
    votes = [labels or {"": None} for labels in answers.values()]
    tasks = [task for task, labels in zip(answers, votes, strict=True) for _ in labels]
    columns = {
        "task": tasks,
        "worker": [worker for labels in votes for worker in labels],
        "label": [label for labels in votes for label in labels.values()],
    }
    table = pa.table({role: from_cells(cells) for role, cells in columns.items()})
    return Sheet.of(name, table, lambda row: f"{name}, task {tasks[row]!r}")
