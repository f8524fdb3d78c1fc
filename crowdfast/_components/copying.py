"""Workers who, with probability c, copy their leader's vote, and otherwise answer alone.

    P(says l | heard m, class k) = c [l = m] + (1 - c) θ[k, l]

A vote has two causes: it was given alone, or it was copied.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from crowdfast._components.confusions import ConfusionParameters, Confusions
from crowdfast._data.cells import Cells
from crowdfast._engine.model import FLOOR, SMOOTHING, AnnotatorModel, AnnotatorParameters
from crowdfast._engine.statistics import Statistics
from crowdfast._kernels import _copying
from crowdfast._utils.arrays import Codes, Floats

_SETTLING = 10  # M-steps on the first counts
# Pseudo-counts of votes that were not copies, for each of `smoothing`. More would count against an
# exact duplicate, and favour the fit in which it and its leader are both simply always right.
_NOT_COPIED = 0.0025


class Terms(NamedTuple):
    """The two terms of the model, for some cells."""

    #: log θ, on those cells without what was heard.
    log_alone: Floats
    #: The cell c has the copy rate rates[group[c]], or heard nothing if its group is -1.
    rates: Floats
    group: Codes
    #: The log prior of both, where it comes with them.
    log_prior: float = 0.0


class Mixture(NamedTuple):
    """Cells × classes of log P(vote | class), and each cause's share of that."""

    table: Floats
    causes: Floats


@dataclass(frozen=True, eq=False)
class CopyingParameters(AnnotatorParameters):
    """A subclass says which cells share a copy rate."""

    cells: Cells
    #: The model of the votes that are given alone.
    alone: Any

    @property
    def smoothing(self) -> float:  # type: ignore[override]
        return float(self.alone.smoothing)

    @abstractmethod
    def terms(self, cells: Cells) -> Terms: ...

    @cached_property
    def mixture(self) -> Mixture:
        """The model on the fit's own cells."""
        return self._mixed(self.cells)

    def log_prob(self, cells: Cells) -> Floats:
        return (self.mixture if cells is self.cells else self._mixed(cells)).table

    def copy_rates(self, cells: Cells) -> Floats:
        terms = self.terms(cells)
        return np.append(terms.rates, 0.0)[terms.group]

    def as_given(self, statistics: Statistics) -> AnnotatorParameters:
        return replace(self.alone, counts=statistics.unheard().counts)

    def _mixed(self, cells: Cells) -> Mixture:
        terms, shape = self.terms(cells), (len(cells), cells.n_classes)
        out = Mixture(np.empty(shape), np.empty((2, *shape)))
        own = cells.unheard[1]
        _copying.mix(terms.log_alone, terms.rates, own, terms.group, cells.agrees, *out)
        return out


@dataclass(frozen=True, eq=False)
class FreeCopyingParameters(CopyingParameters):
    """Each worker has a rate of their own, which is 0 without a leader."""

    rates: Floats

    def terms(self, cells: Cells) -> Terms:
        return Terms(self.alone.log_prob(cells.unheard[0]), self.rates, cells.hearer)


@dataclass(frozen=True, eq=False)
class TiedCopyingParameters(CopyingParameters):
    """The paper's rate: the leader's accuracy on the label that was heard, θ[m, m].

    Each worker's accuracies add up to at least 1 (α + β ≥ 1). Without that, a fit can explain
    disagreement by a leader who is nearly always wrong, and swap the classes.
    """

    alone: ConfusionParameters
    leaders: Codes
    #: For each cell of `alone`: how often followers who heard it declined to copy, and copied.
    choices: Floats
    #: `_heard_cells` for `cells`, if it is known already.
    group: Codes | None = None

    @cached_property
    def own_terms(self) -> Terms:
        """The terms on the fit's own cells."""
        alone = self.alone
        group = _heard_cells(self.cells, self.leaders) if self.group is None else self.group
        return self._solved(alone.cells, alone.counts, self.choices, group)

    def terms(self, cells: Cells) -> Terms:
        if cells is self.cells:
            return self.own_terms
        own, alone = cells.unheard[0], self.alone
        both, counts, places = alone.cells.widen(own, alone.counts)
        choices = alone.cells.widen(own, self.choices)[1]
        terms = self._solved(both, counts, choices, _heard_cells(cells, self.leaders))
        return terms._replace(log_alone=terms.log_alone[places], rates=terms.rates[places])

    def _solved(self, own: Cells, counts: Floats, choices: Floats, group: Codes) -> Terms:
        prior = self.alone.pseudo_counts, self.alone.smoothing, FLOOR, np.empty((3, own.n_classes))
        out = np.empty(counts.shape), np.empty(len(counts))
        log_prior = _copying.tied_confusions(counts, choices, own.starts, own.label, *prior, *out)
        return Terms(*out, group, log_prior)


def _heard_cells(cells: Cells, leaders: Codes) -> Codes:
    """Return the leader's cell, among `cells.unheard`, that each cell heard, or -1."""
    own, n_classes = cells.unheard[0], np.int64(cells.n_classes)
    heard = leaders.take(cells.worker, mode="clip") * n_classes + cells.heard
    place = np.searchsorted(own.worker * n_classes + own.label, heard).clip(max=len(own) - 1)
    return np.where(cells.heard < 0, -1, place).astype(np.int32)


C = TypeVar("C", bound=CopyingParameters)


class Copying(AnnotatorModel[C]):
    """What the two kinds of copy rate share. `alone` makes the model of the other votes."""

    def __init__(
        self,
        statistics: Statistics,
        smoothing: float = SMOOTHING,
        alone: Callable[[Statistics, float], AnnotatorModel[Any]] = Confusions,
    ) -> None:
        super().__init__(statistics, smoothing)
        self.leaders = statistics.leaders
        self.alone = alone(statistics.unheard(statistics.by_cause[0]), smoothing)

    def split(self, parameters: C, counts: Floats) -> Floats:
        by_cause, causes = np.empty((2, *counts.shape)), parameters.mixture.causes
        _copying.split(np.ascontiguousarray(counts), self.cells.agrees, causes, by_cause)
        return by_cause

    def start(self, counts: Floats) -> Floats:
        """Credit copying with all that it can explain, before it can sway the classes."""
        copied = 0.5 * self.cells.agrees[:, None] * counts
        by_cause = np.stack([counts - copied, copied])
        for _ in range(_SETTLING):
            by_cause = self.split(self.m_step(by_cause), counts)
        return by_cause

    def _pooled(self, by_cause: Floats, group: Codes, n_groups: int) -> tuple[Any, Floats]:
        """Return the parameters of the votes given alone, and each group's choices to copy."""
        own, places = self.cells.unheard
        alone, choices = np.empty((1, len(own), own.n_classes)), np.empty((n_groups, 2))
        _copying.pool(by_cause, places, group, alone[0], choices)
        return self.alone.m_step(alone), choices


class FreeCopying(Copying[FreeCopyingParameters]):
    """Estimates a rate for each follower."""

    def m_step(self, by_cause: Floats) -> FreeCopyingParameters:
        alone, choices = self._pooled(by_cause, self.cells.hearer, self.cells.n_workers)
        rates = np.empty(len(choices))
        _copying.free_rates(choices, _NOT_COPIED * self.smoothing, FLOOR, rates)
        return FreeCopyingParameters(self.cells, alone, rates)

    def log_prior(self, parameters: FreeCopyingParameters) -> float:
        declining = _NOT_COPIED * self.smoothing * np.log1p(-parameters.rates).sum()
        return self.alone.log_prior(parameters.alone) + float(declining)


class TiedCopying(Copying[TiedCopyingParameters]):
    """Counts followers' choices on hearing m as the leader's right and wrong votes on class m."""

    @cached_property
    def _group(self) -> Codes:
        return _heard_cells(self.cells, self.leaders)

    def m_step(self, by_cause: Floats) -> TiedCopyingParameters:
        alone, choices = self._pooled(by_cause, self._group, len(self.alone.cells))
        return TiedCopyingParameters(self.cells, alone, self.leaders, choices, self._group)

    def log_prior(self, parameters: TiedCopyingParameters) -> float:
        return parameters.own_terms.log_prior


def copying_model(
    statistics: Statistics, smoothing: float = SMOOTHING, tied: bool = False
) -> AnnotatorModel[Any]:
    """Return the model for the leaders in `statistics`. With none, that is Dawid and Skene's."""
    if statistics.leaders.max(initial=-1) < 0:
        return Confusions(statistics, smoothing)
    return (TiedCopying if tied else FreeCopying)(statistics, smoothing)


def mean_rates(statistics: Statistics, annotators: AnnotatorParameters) -> Floats:
    """Return how often each worker copies on hearing their leader; NaN for one who has none."""
    cells = statistics.cells
    heard = statistics.counts.sum(axis=1) * (cells.heard >= 0)
    copied = heard * annotators.copy_rates(cells)
    rates = cells.by_worker(copied) / np.maximum(cells.by_worker(heard), FLOOR)
    return np.where(statistics.leaders < 0, np.nan, rates)


S = TypeVar("S", bound=Statistics)


def with_leaders(statistics: S, leaders: Codes) -> S:
    """Return the same counts under more leaders. Votes that were counted as alone stay so."""
    by_cause = statistics.by_cause
    if len(by_cause) == 1 and leaders.max() >= 0:
        by_cause = np.concatenate([by_cause, np.zeros_like(by_cause)])
    return replace(statistics, leaders=leaders, by_cause=by_cause)
