"""The interface of every aggregator."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from crowdfast._data.matching import unite
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import N_ITER, TOL, Stopping
from crowdfast._engine.em import Fit, align, train, vote_shares
from crowdfast._engine.posterior import TaskResults
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.crowd_model import CrowdModel
from crowdfast._estimators.intake import meet, open_batch, refuse_new_classes, task_results
from crowdfast._utils import threads
from crowdfast._utils.errors import warn
from crowdfast._utils.validation import check_flag, check_number
from crowdfast._votes import as_votes


@dataclass(eq=False)
class Aggregator(CrowdModel):
    """Turns votes into labels.

    `votes` is a pandas, Polars or Arrow table with the columns task, worker and label, a tasks ×
    workers matrix, a `Votes`, or a path. `true_labels` gives the known classes of some tasks.
    """

    #: At most this many threads; by default, the process's CPU allowance.
    n_threads: int | None = field(default=None, kw_only=True)

    @abstractmethod
    def _learn(self, batch: Batch, learned: Statistics, warm: Statistics | None) -> Fit:
        """Fit to a batch, adding to what was `learned` before. `warm` is a model to start from."""

    def _infer(self, batch: Batch, learned: Statistics) -> Any:
        """Return the posterior of a batch's tasks, learning nothing from them."""
        batch, learned = align(batch, learned)
        table = self._annotators(learned).predictive(learned.tally)
        return self._prevalence(learned).infer(batch, table, (learned.totals,))[0]

    def fit(self, votes: Any, true_labels: Any = None) -> Self:
        """Learn about the workers, and label the tasks."""
        return self._absorb(votes, true_labels, None)

    def partial_fit(self, votes: Any, true_labels: Any = None) -> Self:
        """Learn from a batch of new tasks too, keeping the workers' history.

        Workers and classes may be new. `labels_` and `probas_` then cover this batch.
        """
        return self._absorb(votes, true_labels, self._last and self._last.learned)

    def fit_predict(self, votes: Any, true_labels: Any = None) -> pd.Series:
        """Fit, and return `labels_`."""
        return self._absorb(votes, true_labels, None).labels_

    def fit_predict_proba(self, votes: Any, true_labels: Any = None) -> pd.DataFrame:
        """Fit, and return `probas_`."""
        return self._absorb(votes, true_labels, None).probas_

    def predict(self, votes: Any) -> pd.Series:
        """Label new tasks without changing the model. Unseen workers count as typical ones."""
        return self._predict(votes).labels

    def predict_proba(self, votes: Any) -> pd.DataFrame:
        """Return new tasks' class probabilities, as `predict` finds them."""
        return self._predict(votes).probas

    @property
    def labels_(self) -> pd.Series:
        """Each task's likeliest class; of several that tie, the first in sorted order."""
        return self._tasks.labels

    @property
    def probas_(self) -> pd.DataFrame:
        """Each task's class probabilities."""
        return self._tasks.probas

    def next_votes(
        self,
        budget: int = 100,
        *,
        target: float | None = None,
        workers: Any = None,
        per_worker: int | None = None,
    ) -> pd.DataFrame:
        """Return up to `budget` tasks that would gain most from one more vote, and whom to ask.

        The list ends where the expected accuracy reaches `target`, so it is empty once that is met.
        Only `workers` are suggested, by default all, each for at most `per_worker` tasks.
        """
        from crowdfast._diagnostics.next_votes import next_votes

        return next_votes(self, budget, target, workers, per_worker)

    def expected_accuracy(self) -> float:
        """Return the share of `labels_` that are expected to be right."""
        from crowdfast._diagnostics.outlook import chance_right

        return float(chance_right(self).mean())

    def accuracy_by_votes(self) -> pd.Series:
        """Return the accuracy to expect if every task had 1, 2, … 100 votes from such a crowd."""
        from crowdfast._diagnostics.outlook import accuracy_by_votes

        return self._once("accuracy_by_votes", lambda _: accuracy_by_votes(self)).copy()

    def votes_needed(self, target: float = 0.95) -> int | None:
        """Return the votes on every task that give the accuracy `target`, or None if 100 do not."""
        enough = self.accuracy_by_votes() >= check_number("target", target, 0, 1)
        return int(enough.argmax()) + 1 if enough.any() else None

    @property
    def _judge(self) -> Aggregator:
        return self

    def _warm(self, learned: Statistics) -> Statistics | None:
        """Return a model for `fit` to start from, on the workers and classes of `learned`."""
        return None

    def _absorb(self, source: Any, true_labels: Any, earlier: Statistics | None) -> Self:
        votes = as_votes(source, self.n_threads)
        learned, gold = meet(votes, earlier, true_labels)
        warm = None if earlier else self._warm(learned)
        with threads.limit(self.n_threads):
            batch = open_batch(votes, learned, gold)
            fit = self._learn(batch, self._prepare(batch, learned), warm)
        results = task_results(votes, learned.classes, gold, fit.posterior)
        self._keep(fit, results, self._record if learned.totals.any() else None)
        return self

    def _predict(self, source: Any) -> TaskResults:
        known = self._fit.learned
        votes = as_votes(source, self.n_threads)
        refuse_new_classes(votes, known)
        learned = known.widened(unite(known.workers, votes.workers), known.classes)
        with threads.limit(self.n_threads):
            posterior = self._infer(open_batch(votes, learned, None), learned)
        return task_results(votes, known.classes, None, posterior)


@dataclass(eq=False)
class IterativeAggregator(Aggregator):
    """An aggregator fitted by EM. A subclass supplies `_annotators`.

    Parameters
    ----------
    n_iter
        The most passes over the votes.
    tol
        Stop once three passes together raise the objective by at most this much a vote.
    accelerate
        Whether to extrapolate between EM steps.
    warm_start
        Whether `fit` starts from the last fit, if the votes still have all its workers and classes.
        This suits further votes on the same tasks.
    """

    n_iter: int = N_ITER
    tol: float = TOL
    accelerate: bool = field(default=True, kw_only=True)
    warm_start: bool = field(default=False, kw_only=True)

    def _warm(self, learned: Statistics) -> Statistics | None:
        last = self._last if check_flag("warm_start", self.warm_start) else None
        if last and last.learned.covered_by(learned):
            return last.learned.widened(learned.workers, learned.classes)
        return None

    def _stopping(self, batch: Batch, learned: Statistics) -> Stopping:
        stopping = Stopping(self.n_iter, self.tol, self.accelerate)
        if batch.checked or learned.totals.any():
            return stopping
        # Any skill would explain these votes equally well, and EM could only drift.
        warn("no two workers share a task, so skill cannot be measured: the labels are the votes")
        return Stopping(1, math.inf)

    def _learn(self, batch: Batch, learned: Statistics, warm: Statistics | None) -> Fit:
        classes, stopping = self._prevalence(learned), self._stopping(batch, learned)
        fit = train(batch, learned, self._annotators, classes, stopping, warm)
        if batch.checked or learned.totals.any():
            return fit
        # A rare label could pass for an error, on no evidence. The labels must be the votes.
        return fit._replace(posterior=vote_shares(batch, fit.learned))
