"""The Wawa aggregator."""

from dataclasses import dataclass

import numpy as np

from crowdfast._components.weighted_votes import accuracies
from crowdfast._engine.batch import Batch
from crowdfast._estimators.weighted import Weighing, WeightedVote


@dataclass(eq=False)
class Wawa(WeightedVote):
    """Worker agreement with aggregate: a vote weighted by agreement with the plain majority.

    Parameters
    ----------
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Attributes
    ----------
    labels_, probas_
        Each task's label, and each class's share of its weight, in the last fit or prediction.
    skills_ : Series
        The weights: each worker's share of votes for the majority's label, or for gold.

    Examples
    --------
    >>> import crowdfast as cf
    >>> model = cf.Wawa().fit([["a", "a", "b"], ["b", "b", "b"], [None, "b", "a"]])
    >>> model.skills_.round(2).tolist()
    [1.0, 0.67, 0.67]
    """

    def _find_weights(self, batch: Batch) -> Weighing:
        return Weighing(accuracies(batch, np.ones(batch.cells.n_workers)))
