import numpy as np
from numpy.typing import NDArray

from crowdfast._utils.arrays import Codes, Floats, Offsets

ABSOLUTE: int
RATIO: int
JACCARD: int
MASI: int

def tally(
    offsets: Offsets,
    cells: Codes,
    cell_label: Codes,
    times: Codes,
    recent: Codes,
    keys: NDArray[np.uint64],
    totals: Floats,
    lengths: Offsets,
    labels: Codes,
    counts: Floats,
) -> tuple[int, int]: ...
def within(
    metric: int,
    values: Floats,
    bits: NDArray[np.uint64],
    starts: Offsets,
    labels: Codes,
    counts: Floats,
    sums: Floats,
) -> None: ...
def between(
    metric: int, values: Floats, bits: NDArray[np.uint64], first: int, table: Floats
) -> None: ...
def resample(task_row: Codes, seeds: NDArray[np.uint64], drawn: Codes) -> None: ...
