"""The M-MSR aggregator."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from crowdfast._components import rank_one
from crowdfast._components.weighted_votes import WorkerWeights
from crowdfast._data.cells import Cells
from crowdfast._diagnostics.agreement.cohen import shared_and_agreed
from crowdfast._engine.batch import Batch
from crowdfast._engine.result import FitResult
from crowdfast._engine.rows import Rows
from crowdfast._estimators.textbook import is_empty, or_data
from crowdfast._estimators.weighted import Weighing, WeightedVote, weights_of
from crowdfast._utils.arrays import Floats
from crowdfast._utils.validation import check_count, check_number


@dataclass(eq=False)
class MMSR(WeightedVote):
    """A vote weighted by skills that are read, robustly, from how often each two workers agree.

    Parameters
    ----------
    n_iter : int
        The most iterations.
    tol : float
        Stop once the matrix of the skills' products moves by less.
    random_state : optional
        Needless: the skills start equal.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Attributes
    ----------
    labels_, scores_
        Each task's label and each class's score, in the last fit or prediction.
    probas_ : DataFrame
        The shares of weight, where a vote whose weight is below 0 counts for all other classes.
    skills_ : Series
        The weights: log((K − 1) p / (1 − p)) for a worker who is right with the probability p.

    References
    ----------
    Ma, Q. and Olshevsky, A. (2020). Adversarial crowdsourcing through robust rank-one matrix
    completion. NeurIPS 33.

    Examples
    --------
    >>> import crowdfast as cf
    >>> crowd = cf.simulate(500, 4, 2, 4, accuracy=[0.9, 0.8, 0.8, 0.1])
    >>> (cf.MMSR().fit(crowd.votes).skills_ > 0).tolist()
    [True, True, True, False]
    """

    _collapses: ClassVar[bool] = False  # a weight below 0 speaks for every other class

    n_iter: int = 10_000
    tol: float = 1e-10
    random_state: Any = 0

    @property
    def scores_(self) -> pd.DataFrame:
        """Each class's summed weight, over the size of the task's total. Some may be below 0."""
        return pd.DataFrame() if self._empty else (self._predicted or self.result_).once(_scores)

    @or_data
    def predict_score(self, votes: Any) -> pd.DataFrame:
        """Label new tasks, and return `scores_`."""
        if is_empty(votes):
            return pd.DataFrame()
        self._predict(votes)
        return self.scores_

    @or_data
    def fit_predict_score(self, votes: Any, true_labels: Any = None) -> pd.DataFrame:
        """Fit, and return `scores_`."""
        return self._fit(votes, true_labels).scores_

    def _find_weights(self, batch: Batch) -> Weighing:
        n_iter, tol = check_count("n_iter", self.n_iter, 0), check_number("tol", self.tol, 0)
        n_classes, n_others = batch.cells.n_classes, max(batch.cells.n_classes - 1, 1)
        pairs, n_tasks = batch.tasks.sum(_count_pairs, batch.cells)
        pairs = (pairs + pairs.T).tocsr()
        shared, agreed, places = pairs.data.real, pairs.data.imag, (pairs.indices, pairs.indptr)
        beyond_chance = (n_classes * agreed - shared) / n_others
        least = n_tasks**-0.5  # skills are no surer than this
        products = csr_array((beyond_chance / shared, *places), pairs.shape)
        skill, steps = rank_one.magnitudes(products, least, n_iter, tol)
        skill *= rank_one.signs(csr_array((beyond_chance, *places), pairs.shape))
        skill = np.minimum(np.maximum(skill, least - 1 / n_others), 1 - least)
        log_odds = np.log((1 + n_others * skill) / (1 - skill))
        weights = WorkerWeights.measured(log_odds, pairs.real.sum(axis=1))
        return Weighing(weights, tuple(steps), bool(steps and steps[-1] < tol))


def _count_pairs(rows: Rows, cells: Cells) -> tuple[csr_array, int]:
    """Return workers × later workers of shared tasks + agreements × i, and the tasks with votes."""
    own = rows.with_votes(rows.votes, rows.n_cells)
    worker, other, shared, agreed = shared_and_agreed(own.offsets, own.cells, cells)
    n_tasks = int(np.count_nonzero(np.diff(own.offsets)))
    places, shape = (worker.astype(np.int32), other.astype(np.int32)), 2 * (cells.n_workers,)
    return csr_array((shared + 1j * agreed, places), shape), n_tasks


def _scores(result: FitResult) -> pd.DataFrame:
    assert result.observations
    batch = result.observations.batch()
    cells, weights = batch.cells, weights_of(result).on(batch.cells)
    table = csr_array(
        (weights, cells.label, np.arange(len(cells) + 1)), (len(cells), cells.n_classes)
    )
    return result.observations.posterior(batch.tasks.fill(_score, cells.n_classes, table)[0]).frame


def _score(rows: Rows, out: Floats, table: csr_array) -> float:
    own = rows.with_votes(rows.votes, rows.n_cells)
    votes = csr_array((np.ones(len(own.cells)), own.cells, own.offsets), (len(own), own.n_cells))
    sums = (votes @ table).toarray()
    totals = np.abs(sums.sum(axis=1, keepdims=True))
    out[:] = sums / np.where(totals > 0, totals, 1)
    return 0.0
