"""The one result of a fit."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Convergence, Fit
from crowdfast._engine.fingerprints import fingerprint
from crowdfast._engine.model import Parameters
from crowdfast._engine.observations import Observations
from crowdfast._engine.posterior import LocalPosterior, Posterior
from crowdfast._engine.record import WorkerRecord
from crowdfast._engine.statistics import Statistics
from crowdfast._engine.store import VoteStore
from crowdfast._utils.arrays import Hashes
from crowdfast._utils.errors import CrowdfastWarning, InputError, NotFittedError

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class History:
    """What is kept of batches once their tasks are gone."""

    record: WorkerRecord | None = None
    fingerprints: tuple[Hashes, ...] = ()


@dataclass(frozen=True, eq=False)
class FitResult:
    """All that a fit found. Predictions, tables, plots and saved files are functions of it."""

    #: The estimator's name, and its settings at the time of the fit.
    name: str
    settings: Mapping[str, Any]
    statistics: Statistics
    parameters: Parameters
    convergence: Convergence
    #: The batches before the last. A loaded model has only these.
    earlier: History = field(default_factory=History)
    #: The last batch, and its tasks' probabilities.
    observations: Observations | None = None
    posterior: Posterior | None = None
    #: Whether the posterior draws on features, so that even a task's only vote can be checked.
    featured: bool = False
    #: Fits another model to the observations, where this one's posterior is no probability.
    second_opinion: Callable[[Observations], FitResult] | None = None
    #: Fits the same settings to other observations, after the same earlier batches.
    refit: Callable[[Observations], FitResult] | None = None
    #: The last batch's fingerprint, if it has been worked out.
    hashes: Hashes | None = None
    _derived: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(
        cls,
        name: str,
        settings: Mapping[str, Any],
        fit: Fit,
        seen: Observations | None,
        **others: Any,
    ) -> FitResult:
        """Return the result of a fit to some observations, or to none if it had no votes."""
        posterior = seen.posterior(fit.posterior, fit.parameters.labels_unvoted) if seen else None
        found = fit.statistics, fit.parameters, fit.convergence
        return cls(name, settings, *found, observations=seen, posterior=posterior, **others)

    @property
    def workers(self) -> pd.Index:
        return self.statistics.workers

    @property
    def classes(self) -> pd.Index:
        return self.statistics.classes

    @property
    def tasks(self) -> Posterior:
        """The last batch's posterior, which must be there."""
        if not len(self.workers):
            raise NotFittedError("this model learned from soft labels, so has no votes")
        if self.posterior is None:
            raise NotFittedError("a loaded model holds no tasks; call predict or partial_fit")
        return self.posterior

    @property
    def local(self) -> LocalPosterior:
        """The last batch's posterior, which must be in this process's memory."""
        if (local := self.tasks.in_memory) is None:
            raise InputError("this needs the tasks in memory, but they are on a cluster")
        return local

    @property
    def judge(self) -> FitResult:
        """The result whose probabilities say which of the last batch's votes are right."""
        return self.once(_second_opinion) if self.second_opinion and self.observations else self

    @cached_property
    def record(self) -> WorkerRecord:
        """All votes so far, each counted against the posterior of its own batch."""
        if self.observations:
            seen, least = self.observations, 1 if self.featured else 2
            return WorkerRecord.of(seen, self.judge.tasks, least, self.earlier.record)
        if self.earlier.record is None:
            raise NotFittedError("this model learned from soft labels, so has no workers")
        return self.earlier.record

    @cached_property
    def fingerprints(self) -> tuple[Hashes, ...]:
        """What recognises each batch so far."""
        if self.observations is None:
            return self.earlier.fingerprints
        last = fingerprint(self.observations.store) if self.hashes is None else self.hashes
        return *self.earlier.fingerprints, last

    @property
    def history(self) -> History:
        """What is kept of all batches so far."""
        return History(self.record, self.fingerprints) if len(self.workers) else History()

    def without_tasks(self) -> FitResult:
        """Return what a further fit starts from."""
        return FitResult(
            self.name, self.settings, self.statistics, self.parameters, self.convergence
        )

    def predict(self, store: VoteStore) -> Posterior:
        """Return the posterior of new tasks, learning nothing from them."""
        seen = Observations.to_predict(store, self.workers, self.statistics.domain)
        batch = seen.batch(collapsed=self.statistics.cells.collapsed)
        return seen.posterior(self.parameters.infer(batch), self.parameters.labels_unvoted)

    def once(self, derive: Callable[[FitResult], Value]) -> Value:
        """Return derive(self), which is worked out only the first time."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        value: Value = self._derived[derive]
        return value


@dataclass(frozen=True, eq=False)
class Start:
    """What a fit starts from."""

    #: Earlier batches' counts, on this batch's workers and classes. They are empty in a first fit.
    earlier: Statistics
    #: The result that this fit adds to or, if `earlier` is empty, only starts from.
    last: FitResult | None = None

    @cached_property
    def warm(self) -> Statistics | None:
        """The counts of a warm start, on this batch's workers and classes."""
        if self.last is None or not self.earlier.is_empty:
            return None
        return self.last.statistics.widened(self.earlier.workers, self.earlier.domain)

    def can_check(self, batch: Batch) -> bool:
        """Return whether anything shows how good the workers are."""
        return batch.checked or not self.earlier.is_empty


def _second_opinion(result: FitResult) -> FitResult:
    assert result.second_opinion and result.observations
    with warnings.catch_warnings(action="ignore", category=CrowdfastWarning):  # not the user's fit
        return result.second_opinion(result.observations)
