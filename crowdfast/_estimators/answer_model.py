"""The interface of estimators whose answer to a task is not one class."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from html import escape
from typing import TYPE_CHECKING, Any, Generic, Self

import pandas as pd

from crowdfast._data.matching import unite
from crowdfast._engine.answer_result import AnswerResult, Model, Part
from crowdfast._engine.by_part import Parts
from crowdfast._engine.driver import N_ITER, TOL, Stopping
from crowdfast._engine.em import Convergence
from crowdfast._engine.fingerprints import refuse_absorbed
from crowdfast._engine.store import VoteStore
from crowdfast._estimators.estimator import Configurable, Iterated
from crowdfast._utils import threads
from crowdfast._utils.errors import warn
from crowdfast._votes import Votes

if TYPE_CHECKING:
    from crowdfast._diagnostics.answer_audits import Auditor

_ROWS = 6  # tasks that a notebook shows


@dataclass(eq=False)
class AnswerModel(Iterated[AnswerResult[Model, Part]], Configurable, ABC, Generic[Model, Part]):
    """A subclass is a dataclass of settings, and says how to read, learn and infer."""

    n_iter: int = field(default=N_ITER, kw_only=True)
    tol: float = field(default=TOL, kw_only=True)
    n_threads: int | None = field(default=None, kw_only=True)

    @abstractmethod
    def _read(self, votes: Any) -> Votes:
        """Encode votes, or check that encoded ones are of this kind."""

    @abstractmethod
    def _learn(
        self,
        store: VoteStore,
        workers: pd.Index,
        true_labels: Any,
        stopping: Stopping,
        last: AnswerResult[Model, Part] | None,
    ) -> tuple[Model, Convergence, Any]:
        """Fit to a batch, on these workers. Return its gold too, as `_infer` takes it."""

    @abstractmethod
    def _known(self, store: VoteStore, true_labels: Any, model: Model) -> Any:
        """Return gold that a fitted model is not to learn from, as `_infer` takes it."""

    @abstractmethod
    def _infer(self, store: VoteStore, workers: pd.Index, model: Model, gold: Any) -> Parts[Part]:
        """Return what a model of these workers finds of some tasks."""

    @abstractmethod
    def _summary(self) -> str:
        """Return the few lines that a fitted model prints."""

    @abstractmethod
    def _auditor(self) -> Auditor:
        """Return what audits the last batch."""

    @abstractmethod
    def task_table(self) -> pd.DataFrame:
        """Return a row for each task."""

    def fit(self, votes: Any, true_labels: Any = None) -> Self:
        """Learn about the workers, and answer the tasks.

        Parameters
        ----------
        votes : table, matrix, path or Votes
            A pandas, Polars, Arrow or Dask table with the columns task, worker and label, a
            tasks × workers matrix, or a file.
        true_labels : Series, dict, table or path, optional
            The known answers to some tasks. A random sample corrects all the others.

        Returns
        -------
        self
        """
        return self._fit(votes, true_labels, None)

    def partial_fit(self, votes: Any, true_labels: Any = None) -> Self:
        """Learn from a batch of new tasks too, keeping the workers' history and the gold's lesson.

        The results by task then cover this batch. Votes that the model has absorbed are refused.

        Parameters
        ----------
        votes, true_labels
            As for `fit`.

        Returns
        -------
        self
        """
        return self._fit(votes, true_labels, self._result)

    def revisit(self, votes: Any, true_labels: Any = None) -> Self:
        """Hold tasks that the model has learned from already, without counting them again.

        A saved model holds no tasks. This gives it a batch back, for audits and the report. Gold
        fixes its own tasks and measures the others, but changes no parameter.
        """
        last = self.result_
        with threads.limit(self.n_threads):
            votes = self._read(votes)
            gold = self._known(votes.store, self._gold(votes, true_labels), last.model)
            parts = self._infer(votes.store, last.workers, last.model, gold)
        return self._keep(
            replace(last, earlier=last.fingerprints, store=None, parts=parts, gold=None)
        )

    def audit(self, n: int = 100, seed: int = 0) -> pd.DataFrame:
        """Draw `n` tasks at random, for an expert to answer in the empty column `gold`.

        The sheet has the kept columns, and not the crowd's answer. Give it back as `true_labels`.
        """
        with threads.limit(self.n_threads):
            return self._auditor().audit(n, seed)

    def review(self, n: int = 100) -> pd.DataFrame:
        """Return the `n` tasks most in doubt, with who said what, and an empty column `gold`."""
        with threads.limit(self.n_threads):
            return self._auditor().review(n)

    def compare(
        self, by: Any, label: Any = None, paired_by: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Return the differences between groups' means, or between their rates of one option.

        Parameters
        ----------
        by : str, Series, dict or function
            Each task's group: a kept column's name, or a value for each task id.
        label : optional
            For sets, the option; by default each in turn.
        paired_by : str, Series, dict or function, optional
            What tasks of different groups share, such as a prompt.
        level : float
            The intervals' confidence. They need a random audit among the gold.

        Returns
        -------
        DataFrame
            For each two groups: `difference`, `low`, `high`, `n_tasks`, `n_audited` and `basis`.
        """
        with threads.limit(self.n_threads):
            return self._auditor().compare(by, label, paired_by, level)

    def audits_needed(self, width: float, by: Any = None, level: float = 0.95) -> int | None:
        """Return how many more audited tasks make every interval this narrow; None if none do."""
        with threads.limit(self.n_threads):
            return self._auditor().audits_needed(width, by, level)

    def __str__(self) -> str:
        return self._summary() if self._result else repr(self)

    def _repr_html_(self) -> str | None:
        if self._result is None:
            return None
        page = f"<pre>{escape(self._summary())}</pre>"
        if self._result.parts and self._result.parts.in_memory:
            page += self.task_table().to_html(max_rows=_ROWS, float_format="{:.3f}".format)
        return page

    def _fit(self, source: Any, true_labels: Any, last: AnswerResult[Model, Part] | None) -> Self:
        with threads.limit(self.n_threads):
            stopping, votes = Stopping(self.n_iter, self.tol), self._read(source)
            store, given = votes.store, self._gold(votes, true_labels)
            workers, n_tasks = store.outline.workers, store.outline.n_tasks
            if last:
                refuse_absorbed(store, last.fingerprints)
                workers = unite(last.workers, workers).rename("worker")
                n_tasks += last.n_tasks
            elif not store.outline.overlap:
                warn("no two workers share a task, so their skill cannot be measured")
            model, convergence, gold = self._learn(store, workers, given, stopping, last)
            found = type(self).__name__, self._settings(), workers, model, n_tasks, convergence
            parts = self._infer(store, workers, model, gold)
            earlier = last.fingerprints if last else ()
            return self._keep(AnswerResult(*found, earlier, store, parts, gold))

    def _gold(self, votes: Votes, true_labels: Any) -> Any:
        return votes.gold_with(true_labels)

    def _predict(self, votes: Any) -> Parts[Part]:
        result = self.result_
        with threads.limit(self.n_threads):
            return self._infer(self._read(votes).store, result.workers, result.model, None)
