"""The interface of every aggregator."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import pandas as pd

from crowdfast._components.class_priors import Prevalence
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import N_ITER, TOL, Stopping
from crowdfast._engine.em import Fit, MakeAnnotators, train, vote_shares
from crowdfast._engine.fingerprints import fingerprint, refuse_absorbed
from crowdfast._engine.observations import Observations
from crowdfast._engine.posterior import Posterior
from crowdfast._engine.result import FitResult, Start
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.advice import LabelAdvice
from crowdfast._estimators.estimator import Configurable, Format
from crowdfast._estimators.saved.version_2 import TABLE_FIT
from crowdfast._utils import threads
from crowdfast._utils.errors import warn
from crowdfast._utils.validation import check_flag
from crowdfast._votes import as_votes


@dataclass(eq=False)
class Aggregator(LabelAdvice, Configurable, ABC):
    """Turns votes into labels. A subclass is a dataclass of settings, and supplies `_learn`."""

    saved_as: ClassVar[Format] = TABLE_FIT
    #: Fits the model that judges the votes, where this one's own posterior is no probability.
    _second_opinion: ClassVar[Any] = None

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
            hashes = fingerprint(votes.store)
            refuse_absorbed(hashes, last.fingerprints)
            gold = votes.gold_with(true_labels)
            seen = Observations.further(votes.store, gold, known.workers, known.domain)
            start = Start(known.widened(seen.workers, seen.domain), last)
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

    @classmethod
    def fit_observations(cls, seen: Observations, **settings: Any) -> FitResult:
        """Return the result of a new model with these settings, for checks that fit again."""
        return cls(**settings)._result_of(seen, Start(Statistics.empty(seen.workers, seen.domain)))

    def _fit(self, source: Any, true_labels: Any) -> Self:
        with threads.limit(self.n_threads):
            votes = as_votes(source)
            seen = Observations.first(votes.store, votes.gold_with(true_labels))
            start = Start(Statistics.empty(seen.workers, seen.domain), self._warm(seen))
            return self._keep(self._result_of(seen, start))

    def _warm(self, seen: Observations) -> FitResult | None:
        """Return a result for `fit` to start from."""
        return None

    def _result_of(self, seen: Observations, start: Start) -> FitResult:
        fit = self._learn(seen.batch(), start)
        name, judge = type(self).__name__, self._second_opinion
        return FitResult.of(name, self._settings(), fit, seen, second_opinion=judge)

    def _predict(self, votes: Any) -> Posterior:
        with threads.limit(self.n_threads):
            return self.result_.predict(as_votes(votes).store)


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
        return replace(fit, posterior=vote_shares(batch, totals / totals.sum()))
