from crowdfast._utils.arrays import Codes, Floats, Offsets

def count_wins(
    offsets: Offsets,
    cells: Codes,
    gold: Codes | None,
    cell_label: Codes,
    cell_weight: Floats | None,
    tie: float,
    scores: Floats,
    counts: Offsets,
) -> None: ...
def count_overturned(
    offsets: Offsets,
    cells: Codes,
    gold: Codes | None,
    cell_label: Codes,
    chosen: Codes,
    step: int,
    nearly_all: float,
    counts: Offsets,
) -> None: ...
def pass_messages(
    offsets: Offsets,
    cells: Codes,
    row_weights: Floats | None,
    sent: Floats,
    growth: float,
    received: Floats,
) -> None: ...
def trimmed_means(
    starts: Offsets,
    columns: Codes,
    entries: Floats,
    factors: Floats,
    n_trimmed: int,
    scratch: Floats,
    means: Floats,
) -> None: ...
