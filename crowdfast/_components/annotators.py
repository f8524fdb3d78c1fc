"""What an annotator model supplies: log P(vote | class) for each cell, from counts."""

from abc import ABC, abstractmethod

import numpy as np

from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Floats
from crowdfast._utils.validation import check_number

FLOOR = 1e-10  # the least count, so that nothing that occurred becomes impossible
SMOOTHING = 4.0  # imagined votes, by default


class Annotators(ABC):
    """A model of how workers answer. Its state is a tally, as `Statistics` describes."""

    def __init__(self, learned: Statistics, smoothing: float) -> None:
        self.cells = learned.cells
        #: How many imagined votes pull a worker toward the crowd.
        self.smoothing = check_number("smoothing", smoothing, 0, 1e15)
        #: Labels × classes: how the crowd as a whole answers.
        self.crowd = crowd_confusion(learned.pooled)

    @abstractmethod
    def table(self, tally: Floats) -> tuple[Floats, float]:
        """Make the M-step. Return cells × classes of log P(vote | class), and the log prior."""

    def start(self, counts: Floats) -> Floats:
        """Return a first tally, given cells × classes counts."""
        return counts[None]

    def split(self, tally: Floats, counts: Floats) -> Floats:
        """Share new counts among the hidden causes of a vote, by the parameters of `tally`."""
        return counts[None]

    def predictive(self, tally: Floats) -> Floats:
        """Return `table`, where workers who have no counts answer like the crowd as a whole."""
        table, _ = self.table(tally)
        counts = tally.sum(axis=0)
        strangers = (self.cells.by_worker(counts.sum(axis=1)) == 0)[self.cells.worker]
        if strangers.any():
            typical = crowd_confusion(self.cells.by_label(counts))
            table[strangers] = np.log(typical)[self.cells.label[strangers]]
        return table


def crowd_confusion(pooled: Floats) -> Floats:
    """Turn labels × classes counts into probabilities, adding a right vote and a random one."""
    smoothed = pooled + np.eye(len(pooled)) + 1 / len(pooled)
    return smoothed / smoothed.sum(axis=0)
