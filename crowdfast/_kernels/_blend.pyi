from typing import Any

from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Floats

def count(
    rows: Rows,
    evidence: Any,
    counts: Floats | None,
    totals: Floats | None,
    posterior: Floats | None,
) -> float: ...
def inputs(rows: Rows, evidence: Any, given: Any, fitted: Floats, voted: Floats) -> None: ...
def posterior(rows: Rows, evidence: Any, given: Any, out: Floats) -> None: ...
