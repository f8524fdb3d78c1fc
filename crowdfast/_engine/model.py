"""The two halves of a model, a class prior and an annotator model, and their parameters."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from crowdfast._data.cells import Cells
from crowdfast._engine.batch import Batch
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Codes, Floats
from crowdfast._utils.validation import check_number

FLOOR = 1e-10  # the least count, so that nothing that occurred becomes impossible
SMOOTHING = 4.0  # pseudo-counts a worker, by default


class AnnotatorParameters(ABC):
    """How each worker answers. A subclass is a frozen dataclass, which needs nothing else."""

    #: How many pseudo-counts pulled each worker toward the crowd.
    smoothing: float

    @abstractmethod
    def log_prob(self, cells: Cells) -> Floats:
        """Return cells × classes of log P(vote | class), which the caller must not change.

        The cells need not be those of the fit, and may have further workers after its own.
        """

    def copy_rates(self, cells: Cells) -> Floats:
        """Return the probability of copying in each cell, before seeing the answer."""
        return np.zeros(len(cells))

    def as_given(self, statistics: Statistics) -> AnnotatorParameters:
        """Return a model of the answers that workers gave, whether they copied them or not."""
        return self


P = TypeVar("P", bound=AnnotatorParameters)


class AnnotatorModel(ABC, Generic[P]):
    """Estimates its parameters from counts by cause, on the cells of some statistics."""

    def __init__(self, statistics: Statistics, smoothing: float) -> None:
        self.cells = statistics.cells
        self.smoothing = check_number("smoothing", smoothing, 0, 1e15)

    @abstractmethod
    def m_step(self, by_cause: Floats) -> P:
        """Return the most probable parameters, given the counts."""

    @abstractmethod
    def log_prior(self, parameters: P) -> float:
        """Return the parameters' log prior density, less any constant."""

    def start(self, counts: Floats) -> Floats:
        """Return first counts by cause, given cells × classes counts."""
        return counts[None]

    def split(self, parameters: P, counts: Floats) -> Floats:
        """Finish the E-step: share counts among the causes of a vote."""
        return counts[None]

    def log_prob(self, by_cause: Floats) -> Floats:
        """Return the table that the M-step gives for these counts."""
        return self.m_step(by_cause).log_prob(self.cells)


class PriorParameters(NamedTuple):
    """A class prior's parameters."""

    #: The tasks in each class.
    totals: Floats
    #: What makes the prior differ by task, such as a regression's weights.
    weights: Floats = np.empty(0)


@dataclass(frozen=True)
class Expectation:
    """What an E-step found. A class prior may add what its own M-step needs."""

    log_likelihood: float
    #: The posterior's sums by cell and class, and by class.
    counts: Floats
    totals: Floats


class ClassPrior(Protocol):
    """A model of P(class), which may differ by task. It runs the passes, which depend on that."""

    def start(self, totals: Floats) -> PriorParameters:
        """Return the first parameters, given the tasks in each class."""

    def e_step(self, batch: Batch, table: Floats, parameters: PriorParameters) -> Expectation:
        """Make a pass, under a table of log P(vote | class)."""

    def m_step(self, batch: Batch, parameters: PriorParameters, found: Any) -> PriorParameters:
        """Return better parameters, given what `e_step` found at these."""

    def log_prior(self, parameters: PriorParameters) -> float:
        """Return the parameters' log prior density, less any constant."""

    def infer(self, batch: Batch, table: Floats, parameters: PriorParameters) -> tuple[Any, float]:
        """Return each task's posterior, as `Backend.fill` does, and the log-likelihood."""


@dataclass(frozen=True, eq=False)
class Parameters:
    """A fitted model: all that prediction needs. One with another E-step overrides `infer`."""

    annotators: AnnotatorParameters
    #: Each class's probability.
    prevalence: Floats
    #: The worker whom each worker follows, or -1.
    leaders: Codes
    #: Labels × classes: how the crowd as a whole answers, and so a worker who was never met.
    crowd: Floats

    @staticmethod
    def of(annotators: AnnotatorParameters, statistics: Statistics) -> Parameters:
        """Return the parameters of independent tasks, whose classes are as common as counted."""
        prevalence = class_shares(statistics.totals, annotators.smoothing > 0)
        crowd = crowd_table(statistics.cells, statistics.counts)
        return Parameters(annotators, prevalence, statistics.leaders, crowd)

    @property
    def raters(self) -> Any:
        """How each worker reads the scale, if the classes are ordered levels."""
        return None

    def heard(self, batch: Batch) -> Batch:
        """Return a batch with what each follower heard. Its new workers follow nobody."""
        strangers = np.full(batch.cells.n_workers - len(self.leaders), -1, np.int32)
        return batch.following(np.append(self.leaders, strangers))

    def log_prob(self, cells: Cells) -> Floats:
        """Return cells × classes of log P(vote | class), for known workers and new ones."""
        table = self.annotators.log_prob(cells)
        return with_strangers(table, cells, cells.worker >= len(self.leaders), self.crowd)

    def infer(self, batch: Batch) -> Any:
        """Return the posterior of a batch's tasks, as `Backend.fill` does."""
        batch = self.heard(batch)
        return batch.infer(self.log_prob(batch.cells), np.log(self.prevalence))[0]

    @property
    def labels_unvoted(self) -> bool:
        """Whether a task with no votes has evidence all the same: features, or silent rules."""
        return False


def with_strangers(table: Floats, cells: Cells, strangers: Any, crowd: Floats) -> Floats:
    """Return a table of log P(vote | class) in which the `strangers` cells answer as `crowd`."""
    if not strangers.any():
        return table
    table = table.copy()
    table[strangers] = np.log(crowd)[cells.label[strangers]]
    return table


def class_shares(totals: Floats, smoothed: bool = True) -> Floats:
    """Return each class's share of the tasks, if `smoothed` with a pseudo-count of one each."""
    totals = totals + smoothed
    return np.maximum(totals / totals.sum(), FLOOR)


def crowd_table(cells: Cells, counts: Floats) -> Floats:
    """Return P(label | class) for the crowd as a whole, collapsed if the cells are."""
    if not cells.collapsed:
        return crowd_confusion(cells.by_label(counts))
    right, wrong = np.einsum("ck->k", counts) + 1
    return np.tile([right, wrong / max(1, cells.n_classes - 1)], (cells.n_classes, 1)) / (
        right + wrong
    )


def crowd_confusion(pooled: Floats) -> Floats:
    """Turn labels × classes counts into probabilities, adding a right vote and a random one."""
    smoothed = pooled + np.eye(len(pooled)) + 1 / len(pooled)
    return smoothed / smoothed.sum(axis=0)
