from typing import final

from crowdfast._utils.arrays import Codes, Floats, Integers

def plain_pass(
    left: Codes,
    right: Codes,
    lead: Integers,
    counts: Codes | None,
    scores: Floats,
    sums: Floats,
    weights: Floats,
    residuals: Floats | None,
) -> float: ...

@final
class NoisyPass:
    def __init__(
        self,
        left: Codes,
        right: Codes,
        judge: Codes,
        outcome: Integers,
        items: Floats,
        judges: Floats,
    ) -> None: ...
    def for_items(self, sums: Floats, weights: Floats) -> float: ...
    def for_judges(self, sums: Floats) -> None: ...
    def for_intervals(self, sums: Floats, weights: Floats, residuals: Floats) -> None: ...
