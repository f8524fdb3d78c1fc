from crowdfast._utils.arrays import Codes, Floats, Offsets

def runners_up(
    posterior: Floats,
    chosen: Codes,
    slack: float,
    confidence: Floats,
    second: Codes,
    second_confidence: Floats,
) -> None: ...
def gains(
    posterior: Floats,
    confusion: Floats,
    usual: Floats,
    edge: Floats,
    negligible: float,
    scratch: Floats,
    gain: Floats,
    corrected: Floats,
) -> None: ...
def assign(
    offsets: Offsets,
    cells: Codes,
    cell_rank: Codes,
    tasks: Offsets,
    allowed_starts: Offsets | None,
    allowed: Codes | None,
    room: Offsets,
    seen: Offsets,
    after: Codes,
    assigned: Codes,
) -> None: ...
def pluralities(
    offsets: Offsets,
    cells: Codes,
    cell_label: Codes,
    tasks: Offsets,
    tally: Offsets,
    label: Codes,
    share: Floats,
) -> None: ...
def support(
    offsets: Offsets, cells: Codes, cell_label: Codes, chosen: Codes, share: Floats
) -> None: ...
def add_shares(
    offsets: Offsets, cells: Codes, cell_label: Codes, rows: Codes, totals: Floats
) -> None: ...
