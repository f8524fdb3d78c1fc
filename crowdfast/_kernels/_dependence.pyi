from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Codes, Floats, Offsets

def residual_products(
    rows: Rows,
    worker: Codes,
    label: Codes,
    posterior: Floats | None,
    expected: Floats,
    weight: Floats,
    spread: Floats,
) -> tuple[float, float, float, float]: ...
def has_repeats(rows: Rows, source: Codes, n_sources: int) -> bool: ...
def merge(
    rows: Rows,
    merged: Codes,
    say: Floats,
    source: Codes,
    n_sources: int,
    new_offsets: Offsets,
    new_cells: Codes,
) -> None: ...
