from crowdfast._utils.arrays import Codes, Floats, Offsets

def count(
    offsets: Offsets,
    cells: Codes,
    cell_label: Codes,
    posterior: Floats,
    gold: Codes | None,
    least: int,
    counts: Floats,
    checks: Floats,
) -> None: ...
def describe(
    counts: Floats,
    cell_label: Codes,
    starts: Offsets,
    per_task: Floats,
    score: Floats,
    worst: Offsets,
) -> None: ...
