"""The interface of every aggregator."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

import pandas as pd

from crowdfast._components.class_priors import Prevalence
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import N_ITER, TOL, Stopping
from crowdfast._engine.em import Fit, MakeAnnotators, train
from crowdfast._engine.fingerprints import refuse_absorbed
from crowdfast._engine.observations import Observations
from crowdfast._engine.posterior import Posterior
from crowdfast._engine.result import FitResult, Start
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.advice import LabelAdvice
from crowdfast._estimators.estimator import Configurable, Format
from crowdfast._estimators.saved.version_2 import TABLE_FIT
from crowdfast._utils import threads
from crowdfast._utils.errors import warn
from crowdfast._utils.validation import check_count, check_flag
from crowdfast._votes import as_votes


@dataclass(eq=False)
class Aggregator(LabelAdvice, Configurable, ABC):
    """Turns votes into labels. A subclass is a dataclass of settings, and supplies `_learn`."""

    saved_as: ClassVar[Format] = TABLE_FIT
    #: Fits the model that judges the votes, where this one's own posterior is no probability.
    _second_opinion: ClassVar[Any] = None
    #: Whether `_learn` can work on collapsed cells, as it is then asked to if classes are many.
    _collapses: ClassVar[bool] = False

    #: At most this many threads; by default, the process's CPU allowance.
    n_threads: int | None = field(default=None, kw_only=True)

    @abstractmethod
    def _learn(self, batch: Batch, start: Start) -> Fit:
        """Fit to a batch."""

    def fit(self, votes: Any, true_labels: Any = None) -> Self:
        """Learn about the workers, and label the tasks.

        Parameters
        ----------
        votes : table, matrix, path or Votes
            A pandas, Polars, Arrow or Dask table with the columns task, worker and label, a
            tasks × workers matrix, or a file.
        true_labels : Series, dict, table or path, optional
            The known classes of some tasks.

        Returns
        -------
        self
        """
        return self._fit(votes, true_labels)

    def partial_fit(self, votes: Any, true_labels: Any = None) -> Self:
        """Learn from a batch of new tasks too, keeping the workers' history.

        Workers and classes may be new. `labels_` and `probas_` then cover this batch. Votes that
        the model has absorbed already are refused.

        Parameters
        ----------
        votes, true_labels
            As for `fit`.

        Returns
        -------
        self
        """
        if (last := self._result) is None:
            return self._fit(votes, true_labels)
        with threads.limit(self.n_threads):
            votes, known = as_votes(votes), last.statistics
            hashes = refuse_absorbed(votes.store, last.fingerprints)
            gold = votes.gold_with(true_labels)
            seen = Observations.further(votes.store, gold, known.workers, known.domain)
            known = known.collapse() if self._is_sparse(seen) else known
            start = Start(known.widened(seen.workers, seen.domain), last.without_tasks())
            result = self._result_of(seen, start)
            return self._keep(replace(result, earlier=last.history, hashes=hashes))

    def fit_predict(self, votes: Any, true_labels: Any = None) -> pd.Series:
        """Fit, and return `labels_`."""
        return self._fit(votes, true_labels).labels_

    def fit_predict_proba(self, votes: Any, true_labels: Any = None) -> pd.DataFrame:
        """Fit, and return `probas_`."""
        return self._fit(votes, true_labels).probas_

    def predict(self, votes: Any) -> pd.Series:
        """Label new tasks without changing the model. Unseen workers count as typical ones."""
        return self._predict(votes).labels

    def predict_proba(self, votes: Any) -> pd.DataFrame:
        """Return new tasks' class probabilities, as `predict` finds them."""
        return self._predict(votes).frame

    @property
    def labels_(self) -> pd.Series:
        """Each task's likeliest class (the first, if several tie); empty if it has no votes."""
        return self.result_.tasks.labels

    @property
    def probas_(self) -> pd.DataFrame:
        """Each task's class probabilities."""
        return self.result_.tasks.frame

    def top_labels(self, n: int = 3) -> pd.DataFrame:
        """Return each task's likeliest classes, at a cost that does not grow with the classes.

        Parameters
        ----------
        n : int, default=3
            The most classes for each task. Those with no chance are left out.

        Returns
        -------
        DataFrame
            Indexed by task, with a row for each class: `rank` (from 1), `label` and `probability`.
        """
        with threads.limit(self.n_threads):
            return self.result_.tasks.top_table(check_count("n", n))

    def class_table(self) -> pd.DataFrame:
        """Return each class's probability and its number of votes, by task.

        Returns
        -------
        DataFrame
            The columns `probability_<class>` and `votes_<class>`.
        """
        return self.result_.tasks.class_table()

    @classmethod
    def fit_observations(cls, seen: Observations, **settings: Any) -> FitResult:
        """Return the result of a new model with these settings, for checks that fit again."""
        model = cls(**settings)
        return model._result_of(seen, model._afresh(seen))

    def _fit(self, source: Any, true_labels: Any) -> Self:
        with threads.limit(self.n_threads):
            votes = as_votes(source)
            seen = Observations.first(votes.store, votes.gold_with(true_labels))
            return self._keep(self._result_of(seen, self._afresh(seen)))

    def _is_sparse(self, seen: Observations) -> bool:
        return self._collapses and seen.many_classes

    def _afresh(self, seen: Observations) -> Start:
        """Return the start of a first fit."""
        empty, warm = (
            Statistics.empty(seen.workers, seen.domain, self._is_sparse(seen)),
            self._warm(seen),
        )
        suits = warm and warm.statistics.cells.collapsed == empty.cells.collapsed
        return Start(empty, warm.without_tasks() if warm and suits else None)

    def _warm(self, seen: Observations) -> FitResult | None:
        """Return a result for `fit` to start from."""
        return None

    def _learn_from(self, seen: Observations, start: Start) -> Fit:
        return self._learn(seen.batch(start.earlier.cells.collapsed), start)

    def _result_of(self, seen: Observations, start: Start) -> FitResult:
        fit = self._learn_from(seen, start)
        name, settings, judge = type(self).__name__, self._settings(), self._second_opinion
        refit = partial(_refit, type(self), settings, start)
        return FitResult.of(name, settings, fit, seen, second_opinion=judge, refit=refit)

    def _predict(self, votes: Any) -> Posterior:
        with threads.limit(self.n_threads):
            return self.result_.predict(as_votes(votes).store)


def _refit(
    kind: type[Aggregator], settings: dict[str, Any], start: Start, seen: Observations
) -> FitResult:
    model = kind(**settings)  # a warm start may have seen the gold that is now hidden
    return model._result_of(seen, Start(start.earlier) if start.earlier.is_empty else start)


@dataclass(eq=False)
class IterativeAggregator(Aggregator):
    """An aggregator fitted by EM."""

    n_iter: int = N_ITER
    tol: float = TOL
    accelerate: bool = field(default=True, kw_only=True)
    warm_start: bool = field(default=False, kw_only=True)

    def _warm(self, seen: Observations) -> FitResult | None:
        last = self._result if check_flag("warm_start", self.warm_start) else None
        return last if last and last.statistics.covered_by(seen.workers, seen.domain) else None

    def _stopping(self, batch: Batch, start: Start) -> Stopping:
        stopping = Stopping(self.n_iter, self.tol, self.accelerate)
        if start.can_check(batch):
            return stopping
        # Any skill would explain these votes equally well, and EM could only drift.
        warn("no two workers share a task, so skill cannot be measured: the labels are the votes")
        return Stopping(1, math.inf)

    def _train(self, batch: Batch, start: Start, annotators: MakeAnnotators) -> Fit:
        """Fit an annotator model under one prevalence for all tasks."""
        earlier = start.earlier
        prior = Prevalence(earlier.totals, smoothed=annotators(earlier).smoothing > 0)
        fit = train(batch, earlier, annotators, prior, self._stopping(batch, start), start.warm)
        if start.can_check(batch):
            return fit
        # A rare label could pass for an error, on no evidence. The labels must be the votes.
        totals = fit.statistics.totals
        return replace(fit, posterior=batch.infer_shares(totals / totals.sum()))
