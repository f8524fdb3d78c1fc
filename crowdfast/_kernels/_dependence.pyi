from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Floats

def survey(
    rows: Rows,
    table: Floats,
    prior: Floats,
    says: Floats,
    residuals: Floats,
    squares: Floats,
) -> tuple[float, float, float, float, float]: ...
def temper(
    rows: Rows,
    table: Floats,
    prior: Floats,
    says: Floats,
    fallback: Floats,
    unvoted: Floats,
    least: float,
    correlation: float,
    posterior: Floats,
) -> None: ...
