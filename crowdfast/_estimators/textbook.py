"""What the aggregators that crowd-kit has too share: its calling conventions, and a check."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Concatenate, ParamSpec, Self, TypeVar

import pandas as pd

from crowdfast._data.vote_table import ROLES
from crowdfast._diagnostics.collapse import warn_of_collapse
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import Convergence, Fit, MakeAnnotators, align
from crowdfast._engine.model import Parameters
from crowdfast._engine.observations import Observations
from crowdfast._engine.result import FitResult, Start
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.aggregator import Aggregator, IterativeAggregator
from crowdfast._utils.validation import check_count

Arguments = ParamSpec("Arguments")
Owner = TypeVar("Owner")
Value = TypeVar("Value")


def or_data(
    method: Callable[Concatenate[Owner, Arguments], Value],
) -> Callable[Concatenate[Owner, ...], Value]:
    """Let a method's first argument, `votes`, be given as `data` too."""

    @functools.wraps(method)
    def call(self: Owner, /, *args: Any, **keywords: Any) -> Value:
        if "data" in keywords:
            args = keywords.pop("data"), *args
        return method(self, *args, **keywords)

    return call


def is_empty(source: Any) -> bool:
    """Return whether `source` is a frame with the columns of votes, and no rows."""
    return isinstance(source, pd.DataFrame) and not len(source) and {*ROLES} <= {*source.columns}


@dataclass(eq=False)
class Textbook(Aggregator):
    """Takes `data=` for `votes=`, and gives empty results for an empty frame."""

    #: The type of `labels_` where there are none.
    _no_labels: ClassVar[type] = object
    #: Whether the last fit was to an empty frame.
    _empty = False
    #: What `_learn` was given besides votes and gold. Only the copy in `_fit_given` has any.
    _given = None

    fit = or_data(Aggregator.fit)
    fit_predict = or_data(Aggregator.fit_predict)
    fit_predict_proba = or_data(Aggregator.fit_predict_proba)

    @or_data
    def predict(self, votes: Any) -> pd.Series:
        """Label new tasks. Unseen workers count as typical ones."""
        return (
            self._nothing("agg_label", self._no_labels)
            if is_empty(votes)
            else super().predict(votes)
        )

    @or_data
    def predict_proba(self, votes: Any) -> pd.DataFrame:
        """Return new tasks' class probabilities, as `predict` finds them."""
        return pd.DataFrame() if is_empty(votes) else super().predict_proba(votes)

    @property
    def labels_(self) -> pd.Series:
        """Each task's likeliest class (the first, if several tie); empty if it has no votes."""
        return self._nothing("agg_label", self._no_labels) if self._empty else super().labels_

    @property
    def probas_(self) -> pd.DataFrame:
        """Each task's class probabilities."""
        return pd.DataFrame() if self._empty else super().probas_

    @property
    def priors_(self) -> pd.Series:
        """Each class's prevalence."""
        return self._nothing("prior") if self._empty else super().priors_

    @property
    def errors_(self) -> pd.DataFrame:
        """P(label given | true class), indexed by worker and label, with a column a class.

        Labels that a worker never gave are left out if the model is not smoothed, or if listing
        them would take more than 20 million entries.
        """
        return pd.DataFrame() if self._empty else super().errors_.rename_axis(columns=None)

    @property
    def skills_(self) -> pd.Series:
        """Each worker's skill: unless the class says otherwise, their share of right votes."""
        return self._nothing("skill") if self._empty else self._skills()

    def _skills(self) -> pd.Series:
        return super().skills_

    @staticmethod
    def _nothing(name: str, kind: type = float) -> pd.Series:
        return pd.Series([], dtype=kind, name=name)

    def _fit(self, source: Any, true_labels: Any) -> Self:
        if not is_empty(source):
            return super()._fit(source, true_labels)
        self._result, self._empty = None, True
        return self

    def _fit_given(self, source: Any, true_labels: Any, given: Any) -> Self:
        """Fit with a further argument, which `_learn` finds in `_given`."""
        if given is None or is_empty(source):
            return self._fit(source, true_labels)
        learner = copy.copy(self)
        learner._given = given
        result = learner._fit(source, true_labels).result_
        self._result, self._empty = replace(result, refit=learner._refit), False
        learner._result = None
        return self

    def _refit(self, seen: Observations) -> FitResult:
        return self._result_of(seen, self._afresh(seen))

    def _keep(self, result: FitResult) -> Self:
        self._empty = False
        return super()._keep(result)


@dataclass(eq=False)
class TextbookEM(Textbook, IterativeAggregator):
    """One that is fitted by EM. It takes `n_iter=0`, and says so if the fit collapses."""

    _no_labels: ClassVar[type] = float

    def _keep(self, result: FitResult) -> Self:
        warn_of_collapse(result)
        return super()._keep(result)

    @property
    def _only_starts(self) -> bool:
        return not check_count("n_iter", self.n_iter, 0)

    def _stopping(self, batch: Batch, start: Start) -> Stopping:
        return Stopping(1, math.inf) if self._only_starts else super()._stopping(batch, start)

    def _train(self, batch: Batch, start: Start, annotators: MakeAnnotators) -> Fit:
        if not self._only_starts:
            return super()._train(batch, start, annotators)
        counted = start.warm or with_shares(batch, start.earlier)
        model = annotators(counted)
        counted = replace(counted, by_cause=model.start(counted.counts))
        parameters = Parameters.of(model.m_step(counted.by_cause), counted)
        shares = batch.infer_shares(parameters.prevalence)
        return Fit(counted, parameters, shares, Convergence(math.nan, converged=False))


def with_shares(batch: Batch, earlier: Statistics) -> Statistics:
    """Add a batch's votes to some counts, with each task's vote shares as its probabilities."""
    batch, earlier = align(batch, earlier)
    counts, totals = batch.shares
    pooled = earlier.pooled + batch.cells.by_label(counts)
    by_cause = (earlier.counts + counts)[None]
    return replace(earlier, by_cause=by_cause, totals=earlier.totals + totals, pooled=pooled)
