from typing import final

from crowdfast._utils.arrays import Codes, Floats, Offsets

def square_rows(
    left: Codes, right: Codes, weights: Floats, residuals: Floats, sums: Floats
) -> None: ...
def deal(
    left: Codes,
    right: Codes,
    weights: Floats,
    residuals: Floats,
    key: Codes,
    other_key: Codes,
    starts: Offsets,
    rows: Codes,
) -> None: ...

@final
class ClusterSquares:
    def __init__(self, n_items: int) -> None: ...
    def add(self, rows: Codes, starts: Offsets, sums: Floats) -> None: ...
    def add_within(self, rows: Codes, starts: Offsets, n_other_keys: int, sums: Floats) -> None: ...
