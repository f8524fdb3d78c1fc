from typing import Any

from numpy.typing import NDArray

from crowdfast._utils.arrays import Bytes, Codes, Offsets

def flatten(
    cells: list[Any], kinds: tuple[type, ...], starts: Offsets, listed: Bytes
) -> tuple[Codes, list[Any]]: ...
def spell_out(
    rows: Codes,
    worker: Codes,
    starts: Offsets,
    options: Codes,
    latest: Codes,
    answers: Offsets,
    keys: Codes,
) -> None: ...
def as_lists(options: list[Any], codes: Codes, ends: Offsets, out: NDArray[Any]) -> None: ...
