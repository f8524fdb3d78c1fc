from typing import Any

from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Codes, Floats, Offsets

def run(
    rows: Rows,
    cell_label: Codes,
    table: Floats,
    prior: Floats,
    shares: bool,
    counts: Floats | None,
    totals: Floats | None,
    out: Any,
    elected: Codes | None = None,
) -> float: ...
def add_up(
    ballots: Rows,
    n_classes: int,
    by_worker: Floats,
    starts: Offsets,
    classes: Codes,
    sums: Floats,
    row: Codes,
) -> None: ...
def softmax(starts: Offsets, values: Floats, rest: Floats) -> None: ...
def list_mistakes(
    rows: Rows, cell_label: Codes, elected: Codes, n_classes: int, keys: Offsets
) -> int: ...
def rank(
    starts: Offsets,
    classes: Codes,
    values: Floats,
    scales: Floats,
    base: Floats,
    order: Codes,
    slack: float,
    top: Codes,
    probabilities: Floats,
) -> None: ...
def look_up(
    starts: Offsets,
    classes: Codes,
    values: Floats,
    scales: Floats,
    base: Floats,
    offsets: Offsets,
    wanted: Codes,
    out: Floats,
) -> None: ...
