from typing import Any

from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Codes, Floats

def count(
    rows: Rows,
    table: Any,
    hits: Floats,
    totals: Floats,
    seen: Floats,
    by_worker: Floats,
    by_option: Floats,
) -> float: ...
def infer(
    rows: Rows, table: Any, tasks: Floats, option: Codes, n_ticks: Codes, odds: Floats
) -> int: ...
def weigh_ticks(
    worker: Codes,
    option: Codes,
    workers: Floats,
    options: Floats,
    pairs: Floats,
    tick: Floats,
    if_absent: Floats,
    events: Floats,
) -> None: ...
def add_events(
    worker: Codes,
    option: Codes,
    n_ticks: Floats,
    hits: Floats,
    events: Floats,
    by_worker: Floats,
    by_option: Floats,
    by_pair: Floats,
) -> None: ...
