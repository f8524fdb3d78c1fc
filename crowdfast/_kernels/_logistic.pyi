from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Floats

def infer(rows: Rows, table: Floats, weights: Floats, out: Floats) -> float: ...
def count(
    rows: Rows,
    n_classes: int,
    table: Floats,
    weights: Floats,
    counts: Floats,
    standardising: Floats | None,
) -> tuple[float, float, Floats, Floats, Floats, Floats]: ...
def bend(rows: Rows, n_classes: int, weights: Floats, direction: Floats) -> Floats: ...
