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
