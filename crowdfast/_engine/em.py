"""EM for any pair of a class prior and an annotator model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import Run, Stopping, maximise
from crowdfast._engine.model import (
    AnnotatorModel,
    ClassPrior,
    Parameters,
    PriorParameters,
    crowd_table,
    with_strangers,
)
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Floats

S = TypeVar("S", bound=Statistics)
MakeAnnotators = Callable[[Statistics], AnnotatorModel[Any]]


@dataclass(frozen=True)
class Convergence:
    """How a fit went."""

    log_likelihood: float
    #: The objective for each vote, after each pass.
    history: tuple[float, ...] = ()
    converged: bool = True

    @classmethod
    def of(cls, run: Run[Any], log_likelihood: float) -> Convergence:
        return cls(float(log_likelihood), tuple(run.history), run.converged)


@dataclass(frozen=True, eq=False)
class Fit:
    """What a fit to one batch found."""

    statistics: Statistics
    parameters: Parameters
    #: Tasks × classes, as `Backend.fill` returns it.
    posterior: Any
    convergence: Convergence
    #: The class prior's own weights, if it has any.
    weights: Floats = field(default_factory=lambda: np.empty(0))


class Iterate(NamedTuple):
    """Where EM stands: the annotator model's counts, and the class prior's parameters."""

    by_cause: Floats
    totals: Floats
    weights: Floats

    @property
    def prior(self) -> PriorParameters:
        return PriorParameters(self.totals, self.weights)


def em_step(
    batch: Batch,
    annotators: AnnotatorModel[Any],
    prior: ClassPrior,
    fixed: Floats | None,
    at: Iterate,
) -> tuple[float, Iterate]:
    """Return the objective at an iterate, and the next one.

    `fixed` is cells × classes counts that the E-step leaves as they are: earlier batches' votes.
    """
    parameters, classes = annotators.m_step(at.by_cause), at.prior
    table = parameters.log_prob(annotators.cells)
    found = prior.e_step(batch, table, classes)
    objective, counts = found.log_likelihood + prior.log_prior(classes), found.counts
    if fixed is not None:
        objective += float((fixed * table).sum())
        counts += fixed
    following = Iterate(annotators.split(parameters, counts), *prior.m_step(batch, classes, found))
    return objective + annotators.log_prior(parameters), following


def run_em(
    batch: Batch,
    annotators: AnnotatorModel[Any],
    prior: ClassPrior,
    fixed: Floats | None,
    start: Iterate,
    stopping: Stopping,
) -> Run[Iterate]:
    """Repeat `em_step` from a start."""
    step, positive = partial(em_step, batch, annotators, prior, fixed), ("by_cause", "totals")
    return maximise(step, start, positive=positive, size=batch.n_votes, stopping=stopping)


def train(
    batch: Batch,
    earlier: Statistics,
    make_annotators: MakeAnnotators,
    prior: ClassPrior,
    stopping: Stopping,
    warm: Statistics | None = None,
) -> Fit:
    """Fit to a batch, adding to the counts of `earlier` ones. `warm` is a model to start from."""
    batch, earlier = align(batch, earlier)
    known, fixed = (warm, None) if earlier.is_empty else (earlier, earlier.counts)
    counts, classes = _first_counts(batch, earlier, known, make_annotators, prior)
    statistics = _pooling(earlier, counts)
    annotators = make_annotators(statistics)
    start = Iterate(annotators.start(counts if fixed is None else counts + fixed), *classes)

    run = run_em(batch, annotators, prior, fixed, start, stopping)
    last = run.best.state
    estimated = annotators.m_step(last.by_cause)
    posterior, log_likelihood = prior.infer(batch, estimated.log_prob(batch.cells), last.prior)
    # An iteration ends with its M-step. Once converged, keep the parameters of the posterior.
    if not run.converged:
        last = run.best.following
        estimated = annotators.m_step(last.by_cause)
    statistics = replace(statistics, by_cause=last.by_cause, totals=last.totals)
    parameters = Parameters.of(estimated, statistics)
    return Fit(statistics, parameters, posterior, Convergence.of(run, log_likelihood), last.weights)


def align(batch: Batch, statistics: S) -> tuple[Batch, S]:
    """Put votes and counts of the same workers on the same cells, with what followers heard."""
    batch = batch.following(statistics.leaders)
    if statistics.cells is batch.cells:
        return batch, statistics
    if not len(statistics.cells):
        return batch, statistics.on(batch.cells, np.empty(0, np.int32))
    cells, places, own_places = batch.cells.union(statistics.cells)
    return batch.recoded(cells, places), statistics.on(cells, own_places)


def _first_counts(
    batch: Batch,
    earlier: Statistics,
    known: Statistics | None,
    make_annotators: MakeAnnotators,
    prior: ClassPrior,
) -> tuple[Floats, PriorParameters]:
    """Return the counts that EM starts from, and the class prior's parameters."""
    if known:
        # Shares would let a few votes outweigh a worker whom many have shown to be right.
        cells, places, own_places = batch.cells.union(known.cells)
        known = known.on(cells, own_places)
        counts, totals = known.counts, known.totals
        strangers = (cells.by_worker(counts.sum(axis=1)) == 0)[cells.worker]
        table = make_annotators(known).log_prob(known.by_cause)
        table = with_strangers(table, cells, strangers, crowd_table(cells, counts))[places]
    else:
        counts, totals = batch.shares
        annotators = make_annotators(_pooling(earlier, counts))
        if not annotators.smoothing:
            return counts, prior.start(totals)
        # Shares blur the classes, and a prior taken from them would understate every worker.
        # And if most workers are wrong, EM would stay with the shares in spite of gold.
        counts = batch.count_shares(0.0)[0] if batch.has_gold else counts
        table = annotators.log_prob(annotators.start(counts))
    classes = prior.start(totals)
    found = prior.e_step(batch, table, classes)
    return found.counts, prior.m_step(batch, classes, found)


def _pooling(statistics: Statistics, counts: Floats) -> Statistics:
    return replace(statistics, pooled=statistics.pooled + statistics.cells.by_label(counts))
