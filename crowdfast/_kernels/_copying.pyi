import numpy as np
from numpy.typing import NDArray

from crowdfast._utils.arrays import Codes, Floats, Offsets

def pool(by_cause: Floats, own: Codes, group: Codes, alone: Floats, choices: Floats) -> None: ...
def free_rates(choices: Floats, pseudo: float, floor: float, rates: Floats) -> None: ...
def tied_confusions(
    alone: Floats,
    choices: Floats,
    starts: Offsets,
    labels: Codes,
    pseudo: Floats,
    strength: float,
    floor: float,
    scratch: Floats,
    table: Floats,
    rates: Floats,
) -> float: ...
def mix(
    log_alone: Floats,
    rates: Floats,
    own: Codes,
    group: Codes,
    agrees: NDArray[np.uint8],
    table: Floats,
    causes: Floats,
) -> None: ...
def split(counts: Floats, agrees: NDArray[np.uint8], causes: Floats, by_cause: Floats) -> None: ...
