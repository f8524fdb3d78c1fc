"""The estimator for ordered levels."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from crowdfast._components.ordinal.level_fit import fit_levels
from crowdfast._components.ordinal.levels import OrdinalParameters, level_values
from crowdfast._data.matching import example
from crowdfast._data.other_answers import label_numbers
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import N_ITER, TOL, Stopping
from crowdfast._engine.em import Fit
from crowdfast._engine.observations import Observations
from crowdfast._engine.result import FitResult, Start
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._estimators.estimator import Format
from crowdfast._estimators.saved.answer_formats import ORDINAL_FIT
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError, warn
from crowdfast._votes import as_votes

if TYPE_CHECKING:
    from crowdfast._diagnostics.answer_means import MeanAuditor

MAX_LEVELS = 256


@dataclass(eq=False)
class Ordinal(Aggregator):
    """Aggregate ordered levels, from raters who may be harsh, lenient or fond of the middle.

    The order is that of an ordered Categorical, of `classes=` where the votes are read, or of
    numbers. A random sample of gold corrects what all raters get wrong together.

    Parameters
    ----------
    n_iter : int
        The most passes that a stage of the fit may make.
    tol : float
        Stop at this gain for each vote, or sooner once the raters have settled.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Attributes
    ----------
    labels_ : Series
        Each task's likeliest level.
    probas_ : DataFrame
        Tasks × levels.
    scores_ : Series
        Each task's expected level. Levels that are not numbers count from 0.

    See Also
    --------
    Ratings : For numbers whose truth can lie between the levels.

    References
    ----------
    Zhou, Liu, Platt and Meek (2014). Aggregating ordinal labels from crowds by minimax
    conditional entropy. ICML. The problem, and the `web` benchmark; the model here differs.

    Examples
    --------
    >>> import crowdfast as cf
    >>> stars = [[1, 2, 3], [2, 3, 4], [3, 4, 5], [2, 3, 4], [1, 2, 3], [3, 4, 5]]
    >>> model = cf.Ordinal().fit(stars)
    >>> model.labels_.tolist()
    [2, 3, 4, 3, 2, 4]
    >>> model.worker_table()["bias"].round().astype(int).tolist()
    [-1, 0, 1]
    """

    saved_as: ClassVar[Format] = ORDINAL_FIT

    n_iter: int = field(default=N_ITER, kw_only=True)
    tol: float = field(default=TOL, kw_only=True)

    @property
    def scores_(self) -> pd.Series:
        """Each task's expected level; NaN if it has no votes."""
        tasks = self.result_.tasks
        return _expected(tasks.frame, tasks.labels)

    def predict_scores(self, votes: Any) -> pd.Series:
        """Return new tasks' expected levels, without changing the model."""
        tasks = self._predict(votes)
        return _expected(tasks.frame, tasks.labels)

    def task_table(self) -> pd.DataFrame:
        """Return each task's label, expected level and runner-up, its votes, and any tie."""
        table = super().task_table()
        columns = [*table.columns]
        return table.assign(score=self.scores_)[[*columns[:2], "score", *columns[2:]]]

    def worker_table(self, level: float = 0.9) -> pd.DataFrame:
        """Return each worker's bias, scale and noise, in levels, their habit, and any flag.

        docs/ratings.md describes the columns. `accuracy` is the share of votes on the very level.
        """
        from crowdfast._diagnostics.rater_table import rater_table

        result, exact = self.result_, super().worker_table(level)
        assert isinstance(result.parameters, OrdinalParameters)
        table = rater_table(result.parameters.readings.scorer.raters, result.workers, level)
        return table.join(exact[["accuracy", "accuracy_low", "accuracy_high"]])

    def means(self, level: float = 0.95, by: Any = None) -> pd.DataFrame:
        """Estimate the true mean level, over all tasks or in each group.

        Parameters
        ----------
        level : float
            The intervals' confidence.
        by : str, Series, dict or function, optional
            Each task's group: a kept column's name, or a value for each task id.

        Returns
        -------
        DataFrame
            By group: `mean`, `low`, `high`, `n_tasks`, `n_audited` and `basis`. Without a random
            audit among the gold, `basis` is "unaudited" and there is no interval.
        """
        with threads.limit(self.n_threads):
            return self._auditor().means(level, by)

    def compare_means(self, by: Any, paired_by: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Return the differences between groups' mean levels. `compare` has those of each level."""
        with threads.limit(self.n_threads):
            return self._auditor().compare(by, None, paired_by, level)

    def _auditor(self) -> MeanAuditor:
        from crowdfast._diagnostics.answer_means import MeanAuditor

        return self.result_.once(MeanAuditor.of_levels)

    def _fit(self, source: Any, true_labels: Any) -> Self:
        return super()._fit(as_votes(source, self.n_threads, "ordinal"), true_labels)

    def _result_of(self, seen: Observations, start: Start) -> FitResult:
        _check_levels(seen, start)
        return super()._result_of(seen, start)

    def _learn(self, batch: Batch, start: Start) -> Fit:
        if not start.can_check(batch):
            warn("no two workers share a task, so skill is unknown: the labels are the votes")
        return fit_levels(batch, start, Stopping(self.n_iter, self.tol))


def _check_levels(seen: Observations, start: Start) -> None:
    """Refuse levels whose place on the scale is not known."""
    domain, voted = seen.domain, seen.store.outline.domain
    known = start.last.statistics.domain if start.last else voted
    new, numbers = domain.labels[known.locate(domain.labels) < 0], label_numbers(domain.labels)
    if domain.kind in ("numeric", "multilabel") or len(domain) > MAX_LEVELS:
        raise InputError(
            f"Ordinal takes up to {MAX_LEVELS} levels; for numbers use Ratings, and for sets "
            "MultiLabel"
        )
    if not (np.diff(numbers) > 0).all():
        if not domain.ordered:
            domain.declared_as("ordinal")
        if len(new):
            raise InputError(
                f"the level {example(new)} has no place among {known.labels[:12].tolist()}; "
                "list every level, from lowest to highest, in classes="
            )
    elif len(between := new[(label_numbers(new) % 1 > 0) & (voted.locate(new) < 0)]):
        raise InputError(
            f"the gold label {example(between)} lies between the levels; for such gold use "
            "Ratings, or kind='numeric'"
        )


def _expected(probas: Any, labels: Any) -> pd.Series:
    if not isinstance(probas, pd.DataFrame):
        return probas.map_partitions(
            _expected, labels, align_dataframes=False, meta=("score", "f8")
        )
    scores = np.where(labels.isna(), np.nan, probas.to_numpy() @ level_values(probas.columns))
    return pd.Series(scores, probas.index, name="score")
