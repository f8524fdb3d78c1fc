"""What a class model supplies, and the simplest one: each class has a prevalence."""

from typing import Any, Protocol

import numpy as np

from crowdfast._components.annotators import FLOOR
from crowdfast._engine import passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import State
from crowdfast._utils.arrays import Floats


class ClassModel(Protocol):
    """A model of P(class) for each task. It runs the passes, since they depend on its kind.

    The first array of its state is the number of tasks in each class.
    """

    #: Which arrays of the state must stay positive.
    positive: tuple[bool, ...]

    def start(self, batch: Batch, totals: Floats) -> State:
        """Return the first state, given the tasks in each class."""

    def step(self, batch: Batch, table: Floats, state: State) -> tuple[float, Floats, State]:
        """Return the log-likelihood plus this model's log prior, the counts, and the next state."""

    def infer(self, batch: Batch, table: Floats, state: State) -> tuple[Any, float]:
        """Return each task's posterior, and the log-likelihood."""


class Prevalence:
    """The same probabilities for every task."""

    positive: tuple[bool, ...] = (True,)

    def __init__(self, earlier: Floats, smoothed: bool) -> None:
        #: The tasks in each class in earlier batches.
        self._earlier = earlier
        self._imagined = 1.0 if smoothed else 0.0

    def probabilities(self, totals: Floats) -> Floats:
        smoothed = totals + self._imagined
        return np.maximum(smoothed / smoothed.sum(), FLOOR)

    def start(self, batch: Batch, totals: Floats) -> State:
        return (totals,)

    def step(self, batch: Batch, table: Floats, state: State) -> tuple[float, Floats, State]:
        log_prior, n_classes = np.log(self.probabilities(state[0])), table.shape[1]
        objective, counts, totals = batch.compact.sum(
            passes.count, passes.padded(table), passes.padded_prior(log_prior)
        )
        objective += float((self._earlier + self._imagined) @ log_prior)
        return objective, passes.unpadded(counts, n_classes), (totals[:n_classes] + self._earlier,)

    def infer(self, batch: Batch, table: Floats, state: State) -> tuple[Any, float]:
        prior = passes.padded_prior(np.log(self.probabilities(state[0])))
        return batch.tasks.fill(passes.infer, table.shape[1], passes.padded(table), prior)
