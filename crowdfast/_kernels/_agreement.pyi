import numpy as np
from numpy.typing import NDArray

from crowdfast._utils.arrays import Codes, Floats, Offsets

def spread(
    offsets: Offsets, cells: Codes, cell_column: Codes, matrix: NDArray[np.float32]
) -> None: ...
def list_tasks(offsets: Offsets, cells: Codes, cursors: Offsets, tasks: Codes) -> None: ...
def pairs(
    offsets: Offsets,
    cells: Codes,
    cell_worker: Codes,
    cell_label: Codes,
    starts: Offsets,
    task_starts: Offsets,
    tasks: Codes,
    distances: Floats,
    worker: int,
    last: int,
    least: int,
    slots: Codes,
    seen: Codes,
    times: Codes,
    found: Floats,
) -> tuple[int, int]: ...
def shared_errors(
    offsets: Offsets,
    cells: Codes,
    cell_label: Codes,
    cell_moments: Floats,
    posterior: Floats,
    times: Offsets,
) -> tuple[float, float]: ...
