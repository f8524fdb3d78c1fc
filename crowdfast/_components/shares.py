"""Majority vote: each task's vote shares take the place of a posterior."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from crowdfast._components.confusions import Confusions
from crowdfast._components.elected import ElectedParameters
from crowdfast._data.cells import Cells
from crowdfast._data.matching import locate
from crowdfast._engine import passes, sparse_passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Convergence, Fit
from crowdfast._engine.model import Parameters
from crowdfast._engine.result import FitResult
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Floats


@dataclass(frozen=True, eq=False)
class ShareParameters(Parameters):
    """Its workers are counted as if each task's commonest label were true, and have no say."""

    @classmethod
    def counted(cls, statistics: Statistics) -> ShareParameters:
        annotators = Confusions(statistics, 0).m_step(statistics.by_cause)
        return cls(**vars(Parameters.of(annotators, statistics)))

    def infer(self, batch: Batch) -> Any:
        return batch.infer_shares(self.prevalence)


def elect(
    batch: Batch, earlier: Statistics, weights: Floats | float = 1.0, last: FitResult | None = None
) -> Fit:
    """Give each task its commonest label, and add the votes to the earlier batches' counts.

    `weights` has a weight from 1 up for each of the batch's cells. `last` is the fit that counted
    the `earlier` batches, if there were any.
    """
    if batch.cells.collapsed:
        return _elect_sparsely(batch, earlier, weights, last)
    n_classes, cells = batch.cells.n_classes, batch.cells
    tables = passes.one_hot(cells.label, n_classes, weights)
    shares, (counts, totals, n_blank) = batch.tasks.fill(passes.elect, n_classes, *tables)
    counts, totals = passes.unpadded(counts, n_classes), totals[:n_classes]
    statistics = _added(earlier, cells, counts, totals)
    parameters = ShareParameters.counted(statistics)
    table = parameters.annotators.log_prob(cells)
    log_likelihood = np.einsum("ck,ck->", counts, table) + totals @ np.log(parameters.prevalence)
    if n_blank:  # they get the prevalence, which was not known until now
        shares = batch.infer_shares(parameters.prevalence, weights)
    return Fit(statistics, parameters, shares, Convergence(float(log_likelihood)))


def _added(earlier: Statistics, cells: Cells, counts: Floats, totals: Floats) -> Statistics:
    if len(earlier.cells):
        cells, counts, places = cells.widen(earlier.cells, counts)
        counts[places] += earlier.counts
    return replace(earlier, cells=cells, by_cause=counts[None], totals=earlier.totals + totals)


def _elect_sparsely(
    batch: Batch, earlier: Statistics, weights: Floats | float, last: FitResult | None
) -> Fit:
    cells, n_classes = batch.cells, batch.cells.n_classes
    table = sparse_passes.weights_table(len(cells), weights)
    shares, found = batch.tasks.collect(sparse_passes.elect, cells.label, table, n_classes)
    mistakes = np.concatenate(found.mistakes, dtype=np.float64)
    own = annotators = ElectedParameters(
        cells, found.counts[:, 0], np.concatenate(found.keys), mistakes
    )
    statistics = _added(earlier, cells, found.counts, found.totals)
    if last:
        own = _among(statistics, own, statistics)
        before, old = last.statistics, last.parameters.annotators
        if not isinstance(old, ElectedParameters):  # its classes were few
            old = ElectedParameters.of(before.cells, before.counts)
        annotators = own + _among(statistics, old, before)
    parameters = ShareParameters(**vars(Parameters.of(annotators, statistics)))
    if found.n_blank:
        shares = batch.infer_shares(parameters.prevalence, weights)
    of_classes = float(found.totals @ np.log(parameters.prevalence))
    return Fit(statistics, parameters, shares, _OnDemand(annotators, own, of_classes))


def _among(now: Statistics, counted: ElectedParameters, then: Statistics) -> ElectedParameters:
    workers, classes = locate(then.workers, now.workers), now.domain.locate(then.classes)
    return counted.moved(now.cells, workers, classes)


class _OnDemand(Convergence):
    """Its log-likelihood costs more than the whole vote, and is seldom wanted."""

    def __init__(self, every: ElectedParameters, own: ElectedParameters, of_classes: float) -> None:
        self._every, self._own, self._of_classes = every, own, of_classes

    @cached_property
    def log_likelihood(self) -> float:
        return self._every.log_likelihood(self._own) + self._of_classes
