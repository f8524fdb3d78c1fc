"""The zero-based skill aggregator."""

from dataclasses import dataclass

import numpy as np

from crowdfast._components.weighted_votes import WorkerWeights, accuracies
from crowdfast._engine.batch import Batch
from crowdfast._estimators.weighted import Weighing, WeightedVote
from crowdfast._utils.validation import check_count, check_number

_NEGLIGIBLE = 1e-9  # a step


@dataclass(eq=False)
class ZeroBasedSkill(WeightedVote):
    """A weighted vote, whose weights step toward each worker's agreement with that vote.

    Parameters
    ----------
    n_iter : int
        The most steps.
    lr_init : float
        The share of the way that the first steps go, up to 1.
    lr_steps_to_reduce : int
        The steps after which that share is reduced, each time.
    lr_reduce_factor : float
        What it is then multiplied by.
    eps : float
        Stop once every weight is this near the worker's agreement.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Attributes
    ----------
    labels_, probas_
        Each task's label, and each class's share of its weight, in the last fit or prediction.
    skills_ : Series
        The weights.

    Examples
    --------
    >>> import crowdfast as cf
    >>> votes = [["a", "a", "b"], ["b", "b", "a"], [None, "b", "a"]]
    >>> cf.ZeroBasedSkill().fit_predict(votes).tolist()
    ['a', 'b', 'b']
    """

    n_iter: int = 100
    lr_init: float = 1.0
    lr_steps_to_reduce: int = 20
    lr_reduce_factor: float = 0.5
    eps: float = 1e-5

    def _find_weights(self, batch: Batch) -> Weighing:
        rate, eps = check_number("lr_init", self.lr_init, 0, 1), check_number("eps", self.eps, 0, 1)
        period = check_count("lr_steps_to_reduce", self.lr_steps_to_reduce)
        factor = check_number("lr_reduce_factor", self.lr_reduce_factor, 0, 1)
        skills, steps = np.full(batch.cells.n_workers, 1 / batch.cells.n_classes + eps), []
        evidence = np.ones(len(skills))
        for step in range(1, check_count("n_iter", self.n_iter, 0) + 1):
            rate *= 1 if step % period else factor
            found = accuracies(batch, skills)
            gaps, evidence = (found.values - skills) * (found.evidence > 0), found.evidence
            skills += rate * gaps
            steps.append(np.abs(gaps).max())
            if steps[-1] <= eps or rate * steps[-1] < _NEGLIGIBLE:
                break
        converged = bool(steps and steps[-1] <= eps)
        return Weighing(WorkerWeights.measured(skills, evidence), tuple(steps), converged)
