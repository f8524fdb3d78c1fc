"""What aggregators and crowd classifiers share: a fit, and what it says about workers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from crowdfast._components.annotators import Annotators
from crowdfast._components.class_priors import Prevalence
from crowdfast._data.cells import Cells
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit
from crowdfast._engine.posterior import TaskResults
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.saving import Saveable
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import NotFittedError

Value = TypeVar("Value")

_ALL_LABELS_UP_TO = 20_000_000  # workers × classes²


class CrowdModel(Saveable, ABC):
    """An estimator with an annotator model. A subclass supplies `_annotators`."""

    _last: Fit | None = None
    _built: dict[str, Any]
    #: The last batch's tasks, and the record of the votes before it. A loaded model has no tasks.
    _results: TaskResults | None = None
    _earlier: Statistics | None = None
    n_threads: int | None

    @abstractmethod
    def _annotators(self, learned: Statistics) -> Annotators:
        """Return the annotator model for the cells of `learned`."""

    def _prepare(self, batch: Batch, learned: Statistics) -> Statistics:
        """Set, before EM, whatever EM holds fixed: `leaders`, `by_worker` and `overall`."""
        return learned

    def _keep(
        self, fit: Fit, results: TaskResults | None, earlier: Statistics | None = None
    ) -> None:
        """Replace all results by a fit's. `earlier` is the record of the batches before it."""
        self._last, self._built = fit._replace(posterior=None), {}
        self._results, self._earlier = results, earlier

    def _contents(self) -> dict[str, Any]:
        fit = self._fit
        return super()._contents() | {
            "learned": fit.learned.contents(),
            "record": self._record.contents() if len(fit.learned.workers) else None,
            "log_likelihood": fit.log_likelihood,
            "history": fit.history,
            "converged": fit.converged,
        }

    def _restore(self, contents: dict[str, Any]) -> None:
        super()._restore(contents)
        learned = Statistics.from_contents(contents["learned"])
        if len(self._annotators(learned).start(learned.counts)) != len(learned.tally):
            raise ValueError("its counts are not those of its model")
        outcome = contents["log_likelihood"], contents["history"], contents["converged"]
        record = contents["record"] and Statistics.from_contents(contents["record"])
        self._keep(Fit(learned, None, *outcome), None, record)

    @property
    def _fit(self) -> Fit:
        if self._last is None:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._last

    def _once(self, name: str, build: Callable[[Statistics], Value]) -> Value:
        """Build a result on its first use after each fit."""
        learned = self._fit.learned
        if name not in self._built:
            self._built[name] = build(learned)
        built: Value = self._built[name]
        return built

    @property
    def _judge(self) -> CrowdModel:
        """The model whose probabilities say which of the last batch's votes are right."""
        return self

    @property
    def _record(self) -> Statistics:
        """All votes so far, counted as `TaskResults.record` does."""

        def build(learned: Statistics) -> Statistics:
            if self._results is None:
                if self._earlier is None:
                    raise NotFittedError("this model learned from soft labels, so has no workers")
                return self._earlier
            assert self._judge._results
            return self._judge._results.record(learned, self._earlier, self.n_threads)

        return self._once("record", build)

    @property
    def _tasks(self) -> TaskResults:
        if not len(self._fit.learned.workers):
            raise NotFittedError("this model learned from soft labels, so has no votes")
        if self._results is None:
            raise NotFittedError("a loaded model holds no tasks; call predict or partial_fit")
        return self._results

    def task_table(self) -> pd.DataFrame:
        """Return each task's label and runner-up, their probabilities, its votes, and any tie."""
        return self._tasks.table()

    def worker_table(self, level: float = 0.9) -> pd.DataFrame:
        """Return each worker's accuracy with an interval at `level`, their habits, and any flag.

        docs/decisions.md describes the columns.
        """
        from crowdfast._diagnostics.worker_table import worker_table

        return worker_table(self, level)

    def __str__(self) -> str:
        from crowdfast._diagnostics.summary import summarise

        return summarise(self) if self._results or self._earlier else repr(self)

    def _prevalence(self, learned: Statistics) -> Prevalence:
        return Prevalence(learned.totals, self._annotators(learned).smoothing > 0)

    @property
    def n_iter_(self) -> int:
        """The passes that the last fit made."""
        return len(self._fit.history)

    @property
    def converged_(self) -> bool:
        """Whether the last fit met its tolerance."""
        return self._fit.converged

    @property
    def loss_history_(self) -> list[float]:
        """The objective for each vote, priors included, after each pass. It never falls."""
        return list(self._fit.history)

    @property
    def log_likelihood_(self) -> float:
        """The log-likelihood of the last fit's tasks, without priors."""
        return self._fit.log_likelihood

    @property
    def priors_(self) -> pd.Series:
        """Each class's prevalence."""
        learned = self._fit.learned
        return pd.Series(self._prevalence(learned).probabilities(learned.totals), learned.classes)

    @property
    def errors_(self) -> pd.DataFrame:
        """P(label given | true class), indexed by worker and label, with a column a class.

        Labels that a worker never gave are left out if the model is not smoothed, or if listing
        them would take more than 20 million entries.
        """
        return self._once("errors", lambda learned: by_cell(learned, *self._confusions(learned)))

    @property
    def skills_(self) -> pd.Series:
        """The expected share of each worker's votes that are right, smoothed like the model."""
        return self._once("skills", self._skills)

    def _confusions(self, learned: Statistics) -> tuple[Cells, Floats]:
        """Return cells of workers answering alone, and P(label | class) for each."""
        cells = learned.cells
        if self._annotators(learned).smoothing and (
            cells.n_workers * cells.n_classes**2 <= _ALL_LABELS_UP_TO
        ):
            listed = Cells.every(cells.n_workers, cells.n_classes)
        else:
            alone = np.full_like(cells.heard, -1)
            listed, _ = Cells.distinct(
                cells.n_workers, cells.n_classes, cells.worker, alone, cells.label
            )
        both, places, own_places = listed.union(cells)
        learned = learned.on(both, own_places)
        return listed, np.exp(self._annotators(learned).table(learned.tally)[0][places])

    def _skills(self, learned: Statistics) -> pd.Series:
        cells, counts, imagined = learned.cells, learned.counts, self._annotators(learned).smoothing
        right, votes = cells.by_worker(cells.right(counts)), cells.by_worker(counts.sum(axis=1))
        skills = (right + imagined * right.sum() / votes.sum()) / (votes + imagined)
        return pd.Series(skills, learned.workers, name="skill")


def by_cell(learned: Statistics, cells: Cells, values: Floats) -> pd.DataFrame:
    """Label a cells × classes table with its workers, labels and classes."""
    levels: Any = [learned.workers, learned.classes]
    codes: Any = [cells.worker, cells.label]
    index = pd.MultiIndex(levels, codes, names=["worker", "label"])
    return pd.DataFrame(values, index, learned.classes)
