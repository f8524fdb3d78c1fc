"""The aggregator of Karger, Oh and Shah.

Its messages run along the votes, but their sums at each task and worker obey a recurrence of their
own. Where they grow by λ a step, with A the votes as ±1 and d the number of votes of each,

    x = A y λ / (λ + d_task − 1)        λ y = Aᵀ x − (d_worker − 1) y

So the fit keeps one number a worker, and the labels are a vote with the weights y.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._components import rank_one
from crowdfast._components.weighted_votes import WorkerWeights, accuracies
from crowdfast._engine.batch import Batch
from crowdfast._engine.rows import Rows
from crowdfast._estimators.textbook import Textbook
from crowdfast._estimators.weighted import Weighing, WeightedVote
from crowdfast._kernels import _weighting
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_count

_TOLERANCE = 1e-9  # for weights of length 1


@dataclass(eq=False)
class KOS(WeightedVote):
    """Message passing between tasks and workers, for two classes.

    It suits workers who are assigned at random and have about as many votes each.

    Parameters
    ----------
    n_iter : int
        The most passes over the votes.
    random_state : optional
        Needless: the messages start equal, and end where a random start would.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Attributes
    ----------
    labels_, probas_
        Each task's label, and each class's share of its weight, in the last fit or prediction.
    skills_ : Series
        Each worker's share of votes for the labels.

    References
    ----------
    Karger, D. R., Oh, S. and Shah, D. (2014). Budget-optimal task allocation for reliable
    crowdsourcing systems. Operations Research 62, 1-24.

    Examples
    --------
    >>> import crowdfast as cf
    >>> cf.KOS().fit_predict([[1, 1, 0], [0, 0, 1], [1, 1, 0], [None, 0, 1]]).tolist()
    [1, 0, 1, 0]
    """

    n_iter: int = 100
    random_state: Any = 0

    def _skills(self) -> pd.Series:
        return Textbook._skills(self)

    def _find_weights(self, batch: Batch) -> Weighing:
        cells, n_iter = batch.cells, check_count("n_iter", self.n_iter, 0)
        if cells.n_classes > 2:
            raise InputError(f"KOS is for two classes, not {cells.n_classes:,}; try MMSR")
        n_votes, sign = accuracies(batch, np.ones(cells.n_workers)).evidence, 2.0 * cells.label - 1
        weights, growth, steps = n_votes / np.linalg.norm(n_votes), float(batch.n_votes), []
        for _ in range(n_iter):
            received = batch.compact.sum(_pass_messages, sign * weights[cells.worker], growth)
            sums = cells.by_worker(sign * received)
            growth = max(float(weights @ (sums - (n_votes - 1) * weights)), 1.0)
            following = sums / (growth + n_votes - 1)  # unlike the plain step, this cannot flip
            if not (length := np.linalg.norm(following)) > _TOLERANCE:  # the votes cancel
                return Weighing(WorkerWeights.measured(weights, 0 * n_votes))
            steps.append(np.abs(following / length - weights).max())
            weights = following / length
            if steps[-1] <= _TOLERANCE or rank_one.has_stalled(steps):
                break
        weights = np.where(np.abs(weights) > _TOLERANCE, weights, 0)
        converged = bool(steps and steps[-1] <= _TOLERANCE)
        return Weighing(WorkerWeights.measured(weights, n_votes), tuple(steps), converged)


def _pass_messages(rows: Rows, sent: Floats, growth: float) -> Floats:
    received = np.zeros(len(sent))
    _weighting.pass_messages(rows.offsets, rows.cells, rows.weights, sent, growth, received)
    return received
