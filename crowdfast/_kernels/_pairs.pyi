from typing import Any, final

from crowdfast._utils.arrays import Codes, Floats, Offsets

@final
class Counter:
    def __init__(
        self,
        votes: Any,
        kinds: Any,
        cell_starts: Offsets,
        rows: Codes,
        posterior: Floats,
        confusion: Floats,
    ) -> None: ...
    def count(
        self, first: int, last: int, least: float, totals: Floats, pairs: Floats
    ) -> tuple[int, int]: ...
