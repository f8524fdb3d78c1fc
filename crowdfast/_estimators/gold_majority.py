"""The gold majority vote aggregator."""

from dataclasses import dataclass, replace
from typing import Self

from crowdfast._components.weighted_votes import accuracies
from crowdfast._engine.batch import Batch
from crowdfast._engine.result import FitResult
from crowdfast._engine.rows import Rows
from crowdfast._estimators.weighted import Weighing, WeightedVote, weights_of
from crowdfast._utils.errors import InputError, counted, warn


@dataclass(eq=False)
class GoldMajorityVote(WeightedVote):
    """A vote weighted by each worker's accuracy on `true_labels`, which `fit` needs.

    Gold only sets the weights: its own tasks are labelled by the vote, like the rest. A worker who
    answered no gold task has the crowd's accuracy.

    Parameters
    ----------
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
    >>> votes = [["a", "b", "b"], ["b", "a", "a"]]
    >>> cf.GoldMajorityVote().fit_predict(votes, {0: "a"}).tolist()
    ['a', 'b']
    """

    def _keep(self, result: FitResult) -> Self:
        evidence = weights_of(result).evidence
        if not evidence.any():
            raise InputError("GoldMajorityVote needs true_labels for some tasks that have votes")
        if result.observations and (untested := int((evidence == 0).sum())):
            warn(
                f"{counted(untested, 'worker')} answered no gold task, and got the crowd's accuracy"
            )
        return super()._keep(result)

    def _find_weights(self, batch: Batch) -> Weighing:
        return Weighing(accuracies(batch, None))

    def _to_label(self, batch: Batch) -> Batch:
        tasks = batch.tasks.map(_without_gold)
        return Batch(batch.cells, tasks, batch.n_votes, batch.overlap, has_gold=False)


def _without_gold(rows: Rows) -> Rows:
    return replace(rows, gold=None)
