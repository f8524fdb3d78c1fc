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
