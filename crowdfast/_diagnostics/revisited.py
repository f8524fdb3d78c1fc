"""A model's view of tasks that it has learned from already."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

from crowdfast._engine.observations import Observations
from crowdfast._engine.record import WorkerRecord
from crowdfast._engine.result import FitResult
from crowdfast._utils.arrays import Hashes


@dataclass(frozen=True, eq=False)
class Revisited(FitResult):
    """A result whose last batch is among its `earlier` ones, and is not counted again."""

    @cached_property
    def record(self) -> WorkerRecord:
        assert self.earlier.record
        return self.earlier.record

    @cached_property
    def fingerprints(self) -> tuple[Hashes, ...]:
        return self.earlier.fingerprints


def revisit(result: FitResult, seen: Observations) -> Revisited:
    """Label some observations with a result's parameters, which learn nothing from their gold."""
    parameters = result.parameters
    values = parameters.infer(seen.batch(collapsed=result.statistics.cells.collapsed))
    fitted = result.name, result.settings, result.statistics, parameters, result.convergence
    bare = Revisited(*fitted, result.history)
    posterior = seen.posterior(values, parameters.labels_unvoted)
    return replace(bare, observations=seen, posterior=posterior, refit=partial(revisit, bare))
