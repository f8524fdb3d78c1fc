from crowdfast._data.cells import Cells
from crowdfast._utils.arrays import Codes, Floats

def log_confusions(
    counts: Floats,
    cells: Cells,
    first: int,
    stop: int,
    labels: Codes,
    pseudo: Floats,
    strength: Floats,
    floor: float,
    table: Floats,
) -> float: ...
