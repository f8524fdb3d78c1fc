from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Bytes, Codes, Floats

def run(
    rows: Rows,
    table: Floats,
    prior: Floats,
    counts: Floats | None,
    totals: Floats | None,
    posterior: Floats | None,
    shares: bool,
    elect: bool = False,
) -> float: ...
def choose(posterior: Floats, slack: float, best: Codes, tied: Bytes) -> None: ...
