from crowdfast._data.cells import Cells
from crowdfast._utils.arrays import Floats

def expect(cells: Cells, crowd: Floats, odds: Floats, scale: float, out: Floats) -> None: ...
def overdispersion(
    cells: Cells, counts: Floats, crowd: Floats, odds: Floats, damping: float
) -> tuple[float, float]: ...
