"""The estimator for numbers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from crowdfast._components.kept_gold import GoldSample, gold_tasks
from crowdfast._components.ratings.rater_fit import Numbers
from crowdfast._components.ratings.raters import rating_rows
from crowdfast._components.ratings.scorer import Scorer, fit_scorer
from crowdfast._components.ratings.task_scores import WORK, RatingsResult, TaskScores, scale_ends
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import example, locate
from crowdfast._data.other_answers import cell_numbers, check_scale, check_within
from crowdfast._engine.by_part import Parts, by_part
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import Convergence
from crowdfast._engine.store import VoteStore
from crowdfast._estimators.answer_gold import for_correcting, known_numbers
from crowdfast._estimators.answer_model import AnswerModel
from crowdfast._estimators.estimator import Format
from crowdfast._estimators.saved.answer_formats import RATINGS_FIT
from crowdfast._utils import threads
from crowdfast._utils.validation import check_number
from crowdfast._votes import Votes

if TYPE_CHECKING:
    from crowdfast._diagnostics.answer_means import MeanAuditor


@dataclass(eq=False)
class Ratings(AnswerModel[Scorer, TaskScores]):
    """Aggregate numbers, learning each worker's bias, scale and noise.

    A rating is the worker's bias, plus their scale times the task's score, plus noise with long
    tails, so that outliers count for little. Without gold, a score is the mean that many attentive
    workers like these would give. A random sample of gold moves scores onto the truth's scale.

    Parameters
    ----------
    scale : (low, high), optional
        The lowest and highest rating allowed. Any other is an error, and scores stay inside.
    n_iter : int
        The most passes that a stage of the fit may make.
    tol : float
        Stop at this gain for each vote, or sooner once the workers have settled.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Attributes
    ----------
    scores_ : Series
        Each task's score; NaN if it has neither votes nor gold.

    See Also
    --------
    Ordinal : For a few ordered levels, one of which is the truth.

    References
    ----------
    Raykar et al. (2010). Learning from crowds. JMLR 11, whose section on regression has a
    precision for each worker.

    Examples
    --------
    >>> import crowdfast as cf
    >>> marks = [[2.0, 3.1, None], [5.0, 5.9, 7.0], [None, 9.0, 10.1], [1.1, 2.0, 3.0]]
    >>> model = cf.Ratings(scale=(0, 12)).fit(marks)
    >>> model.scores_.round().tolist()
    [3.0, 6.0, 9.0, 2.0]
    >>> list(model.task_table())
    ['score', 'crowd_low', 'crowd_high', 'n_votes']
    """

    saved_as: ClassVar[Format] = RATINGS_FIT

    scale: tuple[float, float] | None = None

    @property
    def scores_(self) -> pd.Series:
        """Each task's score."""
        with threads.limit(self.n_threads):
            return self.result_.tasks.view(TaskScores.scores)

    def fit_predict(self, votes: Any, true_labels: Any = None) -> pd.Series:
        """Fit, and return `scores_`."""
        return self.fit(votes, true_labels).scores_

    def predict(self, votes: Any) -> pd.Series:
        """Score new tasks without changing the model. Unseen workers count as typical ones."""
        return self._predict(votes).view(TaskScores.scores)

    def intervals(self, level: float = 0.9) -> pd.DataFrame:
        """Return an interval for each score. The columns' names say what it covers.

        Parameters
        ----------
        level : float
            The share of intervals that should hold their target.

        Returns
        -------
        DataFrame
            With ten or more random gold tasks, `truth_low` and `truth_high`. Otherwise `crowd_low`
            and `crowd_high`, for the mean that many such workers would give. The truth often lies
            outside those, since votes cannot show an error that all workers share.
        """
        return self.result_.tasks.view(TaskScores.intervals, _level(level))

    def task_table(self, level: float = 0.9) -> pd.DataFrame:
        """Return each task's score, its interval at `level`, and its number of votes."""
        return self.result_.tasks.view(TaskScores.table, _level(level))

    def worker_table(self, level: float = 0.9) -> pd.DataFrame:
        """Return each worker's bias, scale and noise, with an interval at `level`, and any flag.

        docs/ratings.md describes the columns.
        """
        from crowdfast._diagnostics.rater_table import rater_table

        return rater_table(self.result_.model.raters, self.result_.workers, level)

    def means(self, level: float = 0.95, by: Any = None) -> pd.DataFrame:
        """Estimate the true mean rating, over all tasks or in each group.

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

    rates = means  # the name by which the other kinds of answer know it

    def _auditor(self) -> MeanAuditor:
        from crowdfast._diagnostics.answer_means import MeanAuditor

        return MeanAuditor.of_ratings(self.result_)

    def _summary(self) -> str:
        from crowdfast._diagnostics.rater_table import summarise_ratings

        return summarise_ratings(self.result_)

    def _read(self, votes: Any) -> Votes:
        check_scale(self.scale)
        if not isinstance(votes, Votes):
            return Votes(votes, kind="numeric", scale=self.scale)
        cell_numbers(votes.store.outline.domain, votes.store.outline.cells)
        if self.scale is not None:
            votes.store.sum(_check_scale, self.scale)
        return votes

    def _learn(
        self,
        store: VoteStore,
        workers: pd.Index,
        true_labels: Any,
        stopping: Stopping,
        last: RatingsResult | None,
    ) -> tuple[Scorer, Convergence, pd.Series | None]:
        own, gold = store.outline, known_numbers(true_labels, store, self.scale)
        terms = (
            locate(own.workers, workers)[own.cells.worker],
            cell_numbers(own.domain, own.cells),
            len(workers),
        )
        tasks = store.backend(None, WORK).map(rating_rows, *terms)
        numbers = Numbers(tasks, own.n_votes, own.n_tasks, len(workers), own.overlap)
        sample, (chosen, drawn) = None, for_correcting(gold, store)
        if chosen is not None:
            rows, found = gold_tasks(store, chosen.index)
            sample = GoldSample.of(rating_rows(rows, *terms), chosen.to_numpy()[found, None])
        earlier = last.model.widened(locate(workers, last.workers)) if last else None
        scorer, convergence = fit_scorer(numbers, sample, stopping, earlier, drawn)
        declared = self.scale is not None
        low, high = check_scale(self.scale) if declared else scale_ends(numbers, gold, earlier)
        return replace(scorer, low=low, high=high), convergence, gold

    def _known(self, store: VoteStore, true_labels: Any, model: Scorer) -> pd.Series | None:
        return known_numbers(true_labels, store, self.scale)

    def _infer(
        self, store: VoteStore, workers: pd.Index, model: Scorer, gold: pd.Series | None
    ) -> Parts[TaskScores]:
        return by_part(store, TaskScores.of, workers, model, gold)


def _level(level: float) -> float:
    return check_number("level", level, 0.01, 0.9999)


def _check_scale(votes: GroupedVotes, scale: Any) -> int:
    """Check votes that were encoded without the scale, and so have lost their rows."""
    by_cell = cell_numbers(votes.domain, votes.cells)
    values = votes.values if by_cell is None else by_cell[votes.codes]
    assert values is not None

    def place(vote: int) -> str:
        task = example(votes.tasks, int(np.searchsorted(votes.offsets, vote, "right")) - 1)
        worker = example(votes.workers, int(votes.cells.worker[votes.codes[vote]]))
        return f"the vote of the worker {worker} on the task {task}"

    check_within(values, scale, place)
    return 0
