"""The counts of a fit, with the values that its rounds hold fixed."""

from __future__ import annotations

from dataclasses import dataclass, field, fields

import numpy as np
import pandas as pd

from crowdfast._data.domain import Domain
from crowdfast._engine.statistics import Statistics, reindexed
from crowdfast._utils.arrays import Floats


@dataclass(frozen=True, eq=False)
class Tuned(Statistics):
    """Statistics, with values for each worker (NaN for one not met) and for the whole crowd."""

    by_worker: dict[str, Floats] = field(default_factory=dict)
    overall: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(
        cls, counts: Statistics, by_worker: dict[str, Floats], overall: dict[str, float]
    ) -> Tuned:
        own = {each.name: getattr(counts, each.name) for each in fields(Statistics)}
        return cls(**own, by_worker=by_worker, overall=overall)

    def widened(self, workers: pd.Index, domain: Domain) -> Tuned:
        wide = {n: reindexed(v, self.workers, workers, np.nan) for n, v in self.by_worker.items()}
        return Tuned.of(super().widened(workers, domain), wide, self.overall)
