"""The saved form of a vote, with or without weights."""

from typing import Any

from crowdfast._components.weighted_votes import WeightedParameters, WorkerWeights
from crowdfast._engine.result import FitResult
from crowdfast._estimators.saved.fields import Array, Record, Sizes
from crowdfast._estimators.saved.version_2 import (
    BY_WORKER,
    NUMBER,
    SHARES_FIT,
    fit_of,
    parameters_of,
)

WEIGHTS = Record(WorkerWeights, values=Array("workers"), evidence=BY_WORKER, typical=NUMBER)
WEIGHTED_FIT = fit_of(parameters_of(WeightedParameters, weights=WEIGHTS))


class MajorityFit:
    """A majority vote has weights only if it was given skills."""

    def write(self, value: FitResult) -> Any:
        weighted = isinstance(value.parameters, WeightedParameters)
        return (WEIGHTED_FIT if weighted else SHARES_FIT).write(value)

    def read(self, stored: Any, sizes: Sizes) -> Any:
        return (WEIGHTED_FIT if "weights" in stored["parameters"] else SHARES_FIT).read(
            stored, sizes
        )
