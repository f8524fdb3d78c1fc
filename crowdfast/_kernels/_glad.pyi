from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Codes, Floats

def run(
    rows: Rows,
    worker: Codes,
    label: Codes,
    prior: Floats,
    log_class: Floats,
    ability: Floats,
    ease: Floats,
    log_wrong: Floats,
    counts: Floats | None,
    posterior: Floats | None,
    levels: Floats | None,
) -> float: ...
def tabulate(ability: Floats, ease: Floats, n_others: float, log_wrong: Floats) -> None: ...
def differentiate(
    counts: Floats, log_wrong: Floats, n_others: float, weights: Floats, out: Floats
) -> None: ...
