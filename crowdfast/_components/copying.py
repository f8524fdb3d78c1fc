"""Workers who, with probability c, copy their leader's vote, and otherwise answer alone.

    P(says l | heard m, class k) = c [l = m] + (1 - c) θ[k, l]

The tally has two parts: the votes given alone, and the votes copied.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from crowdfast._components.annotators import FLOOR, SMOOTHING, Annotators
from crowdfast._data.cells import Cells, sum_by
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.dawid_skene import Confusions
from crowdfast._kernels import _copying
from crowdfast._utils.arrays import Codes, Floats

_SETTLING = 10  # M-steps on the first counts
# Imagined votes that were not copies, for each of `smoothing`. More would count against an exact
# duplicate, and favour the fit in which it and its leader are both simply always right.
_NOT_COPIED = 0.0025


def own_cells(cells: Cells) -> tuple[Cells, Codes]:
    """Return the cells without what was heard, and which of those each cell is."""
    alone = np.full_like(cells.heard, -1)
    return Cells.distinct(cells.n_workers, cells.n_classes, cells.worker, alone, cells.label)


def as_given(learned: Statistics) -> Statistics:
    """Return the counts of the answers that workers gave, whether copied or not."""
    return _summed(learned, learned.counts, *own_cells(learned.cells))


def _summed(learned: Statistics, counts: Floats, cells: Cells, own: Codes) -> Statistics:
    tally = sum_by(own, len(cells), counts)[None]
    return replace(learned, cells=cells, tally=tally, leaders=np.full_like(learned.leaders, -1))


class Copying(Annotators):
    """A subclass says which cells share a copy rate, and makes the M-step."""

    #: Which rate each cell uses, or -1 if nothing was heard.
    _group: Codes
    _n_groups: int

    def __init__(self, learned: Statistics, smoothing: float) -> None:
        super().__init__(learned, smoothing)
        #: The cells without what was heard, and which of those each cell is.
        self.own_cells, self.own = own_cells(self.cells)
        self._agrees = (self.cells.heard == self.cells.label).view(np.uint8)
        # How the last tally that `table` saw would share each count between the two parts.
        self._causes = np.empty((2, len(self.cells), self.cells.n_classes))
        self._causes_of: Floats | None = None

    @abstractmethod
    def _maximise(self, alone: Floats, choices: Floats) -> tuple[Floats, Floats, float]:
        """Return log θ by own cell, each group's rate, and the log prior."""

    def _parameters(self, tally: Floats) -> tuple[Floats, Floats, float]:
        alone = np.empty((len(self.own_cells), self.cells.n_classes))
        choices = np.empty((self._n_groups, 2))
        _copying.pool(tally, self.own, self._group, alone, choices)
        return self._maximise(alone, choices)

    def table(self, tally: Floats) -> tuple[Floats, float]:
        log_alone, rates, log_prior = self._parameters(tally)
        table = np.empty(tally.shape[1:])
        _copying.mix(log_alone, rates, self.own, self._group, self._agrees, table, self._causes)
        self._causes_of = tally
        return table, log_prior

    def split(self, tally: Floats, counts: Floats) -> Floats:
        if tally is not self._causes_of:
            self.table(tally)
        shared = np.empty(tally.shape)
        _copying.split(np.ascontiguousarray(counts), self._agrees, self._causes, shared)
        return shared

    def start(self, counts: Floats) -> Floats:
        """Credit copying with all that it can explain, before it can sway the classes."""
        copied = 0.5 * self._agrees[:, None] * counts
        tally = np.stack([counts - copied, copied])
        for _ in range(_SETTLING):
            tally = self.split(tally, counts)
        return tally

    def rates(self, tally: Floats) -> Floats:
        """Return the probability of copying in each cell, before seeing the answer."""
        return np.append(self._parameters(tally)[1], 0.0)[self._group]


class FreeCopying(Copying):
    """Each follower has a rate of their own. `alone` makes the model of the other votes."""

    def __init__(
        self,
        learned: Statistics,
        smoothing: float,
        alone: Callable[[Statistics, float], Annotators] = Confusions,
    ) -> None:
        super().__init__(learned, smoothing)
        place = np.cumsum(learned.leaders >= 0, dtype=np.int32) - 1
        self._group = np.where(self.cells.heard < 0, -1, place[self.cells.worker])
        self._n_groups = int(place[-1]) + 1
        self.alone = alone(_summed(learned, learned.tally[0], self.own_cells, self.own), smoothing)

    def _maximise(self, alone: Floats, choices: Floats) -> tuple[Floats, Floats, float]:
        log_alone, log_prior = self.alone.table(alone[None])
        rates = np.empty(self._n_groups)
        log_prior += _copying.free_rates(choices, _NOT_COPIED * self.smoothing, FLOOR, rates)
        return log_alone, rates, log_prior


class TiedCopying(Copying):
    """The paper's rate: the leader's accuracy on the label that was heard, θ[m, m].

    Each worker's accuracies add up to at least 1 (α + β ≥ 1). Without that, a fit can explain
    disagreement by a leader who is nearly always wrong, and swap the classes.
    """

    def __init__(self, learned: Statistics, smoothing: float) -> None:
        super().__init__(learned, smoothing)
        cells, own = self.cells, self.own_cells
        heard = learned.leaders[cells.worker] * cells.n_classes + cells.heard
        place = np.searchsorted(own.worker * cells.n_classes + own.label, heard)
        self._group = np.where(cells.heard < 0, -1, place).astype(np.int32)
        self._n_groups = len(own)
        self._prior = smoothing * self.crowd, float(smoothing), FLOOR
        self._scratch = np.empty((3, cells.n_classes))

    def _maximise(self, alone: Floats, choices: Floats) -> tuple[Floats, Floats, float]:
        own, log_alone, rates = self.own_cells, np.empty(alone.shape), np.empty(len(alone))
        log_prior = _copying.tied_confusions(
            alone, choices, own.starts, own.label, *self._prior, self._scratch, log_alone, rates
        )
        return log_alone, rates, log_prior


def copying_model(
    learned: Statistics, smoothing: float = SMOOTHING, tied: bool = False
) -> Annotators:
    """Return the model for the leaders of `learned`. With none, that is Dawid and Skene's."""
    if learned.leaders.max(initial=-1) < 0:
        return Confusions(learned, smoothing)
    return (TiedCopying if tied else FreeCopying)(learned, smoothing)


def mean_rates(learned: Statistics, model: Annotators) -> Floats:
    """Return how often each worker copies on hearing their leader; NaN for one who has none."""
    cells = learned.cells
    heard = learned.counts.sum(axis=1) * (cells.heard >= 0)
    copied = heard * (model.rates(learned.tally) if isinstance(model, Copying) else 0)
    rates = cells.by_worker(copied) / np.maximum(cells.by_worker(heard), FLOOR)
    return np.where(learned.leaders < 0, np.nan, rates)


def with_leaders(learned: Statistics, leaders: Codes) -> Statistics:
    """Return the same knowledge under more leaders. Votes that it counted as alone stay so."""
    tally = learned.tally
    if len(tally) == 1 and leaders.max() >= 0:
        tally = np.concatenate([tally, np.zeros_like(tally)])
    return replace(learned, leaders=leaders, tally=tally)
