from typing import Any

from numpy.typing import NDArray

from crowdfast._utils.arrays import Codes, Floats

def outside(values: Floats, low: float, high: float, whole: bool) -> int: ...
def in_circle(leaders: Codes) -> int: ...
def fill_table(
    alpha: Floats, beta: Floats, leaders: Codes, rates: Floats | None, table: Floats
) -> None: ...
def add_up(
    votes: NDArray[Any], leaders: Codes, table: Floats, first: Floats, second: Floats
) -> bool: ...
def look_up(
    votes: NDArray[Any], leaders: Codes, table: Floats, out: Floats, start: int, stop: int
) -> bool: ...
