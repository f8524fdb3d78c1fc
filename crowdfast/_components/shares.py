"""Majority vote: each task's vote shares take the place of a posterior."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crowdfast._components.confusions import Confusions, log_confusions
from crowdfast._data.cells import Cells, sum_by
from crowdfast._data.matching import locate
from crowdfast._data.numbering import number_integers
from crowdfast._engine import passes, sparse_passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Convergence, Fit
from crowdfast._engine.model import AnnotatorParameters, Parameters
from crowdfast._engine.result import FitResult
from crowdfast._engine.rows import Rows
from crowdfast._engine.sparse_rows import SparseRows
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Codes, Floats, Integers, Offsets


@dataclass(frozen=True, eq=False)
class ElectedParameters(AnnotatorParameters):
    """Unsmoothed confusions among many classes, of which only those that occurred are held."""

    #: In place of what was heard, each has the label that the majority gave.
    cells: Cells
    counts: Floats
    smoothing = 0.0

    def log_prob(self, cells: Cells) -> Floats:
        own, places = self.cells.unheard
        counts = np.zeros((len(own), own.n_classes))
        counts[places, self.cells.heard] = self.counts
        both, counts, places = own.widen(cells, counts)
        none = np.zeros((1, own.n_classes))
        return log_confusions(both, counts, np.zeros_like(both.label), none, 0.0).table[places]

    def log_likelihood(self, part: ElectedParameters) -> float:
        """Return the log-probability of a part of these votes, given their classes."""
        met, _ = number_integers(
            self.cells.worker * np.int64(self.cells.n_classes) + self.cells.heard
        )
        logs = np.log(self.counts / np.bincount(met, self.counts)[met])
        return float(
            part.counts @ (logs if part is self else logs[part.cells.union(self.cells)[1]])
        )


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
    shares, (found, totals, n_blank) = batch.tasks.collect(_elect, cells.label, table, n_classes)
    keys, counts = (
        _merged(*map(np.concatenate, zip(*found, strict=True))) if found[1:] else found[0]
    )
    cell, elected = (part.astype(np.int32) for part in np.divmod(keys, n_classes))
    own = _elected(cells, cells.worker[cell], elected, cells.label[cell], counts)

    right_or_wrong = np.bincount(2 * cell + (elected != cells.label[cell]), counts, 2 * len(cells))
    statistics = _added(earlier, cells, right_or_wrong.reshape(-1, 2).astype(float), totals)
    annotators = _with_earlier(own, earlier, last) if last else own
    parameters = ShareParameters(**vars(Parameters.of(annotators, statistics)))
    log_likelihood = annotators.log_likelihood(own) + totals @ np.log(parameters.prevalence)
    if n_blank:
        shares = batch.infer_shares(parameters.prevalence, weights)
    return Fit(statistics, parameters, shares, Convergence(float(log_likelihood)))


def _elect(rows: Rows, labels: Codes, table: Floats, n_classes: int) -> tuple[SparseRows, Any]:
    """Return the shares. The sums count the votes by cell × classes + the elected class."""
    shares, _ = sparse_passes.infer(rows, labels, table, np.full(n_classes, 1 / n_classes), True)
    elected, blank = shares.top(1, passes.TIE)[0][:, 0], shares.scales > 0
    keys = rows.votes * np.int64(n_classes) + np.repeat(elected, np.diff(rows.offsets))
    totals = np.bincount(elected[~blank], minlength=n_classes).astype(np.float64)
    return shares, ([_merged(keys, None)], totals, int(blank.sum()))


def _merged(keys: Offsets, counts: Floats | None) -> tuple[Integers, Floats]:
    places, distinct = number_integers(keys)
    return distinct, np.bincount(places, counts).astype(np.float64)


def _elected(
    on: Cells, worker: Codes, elected: Codes, label: Codes, counts: Floats
) -> ElectedParameters:
    cells, places = Cells.distinct(on.n_workers, on.n_classes, worker, elected, label)
    return ElectedParameters(cells, sum_by(places, len(cells), counts))


def _with_earlier(own: ElectedParameters, earlier: Statistics, fit: FitResult) -> ElectedParameters:
    last, old = fit.statistics, fit.parameters.annotators
    if not isinstance(old, ElectedParameters):  # its classes were few
        cell, elected = np.nonzero(last.counts)
        triples = last.cells.worker[cell], elected.astype(np.int32), last.cells.label[cell]
        old = _elected(last.cells, *triples, last.counts[cell, elected])
    names = locate(last.workers, earlier.workers), earlier.domain.locate(last.classes)
    cells, places = old.cells.renamed(own.cells.n_workers, own.cells.n_classes, *names)
    both, counts, among = own.cells.widen(cells, own.counts)
    counts[among[places]] += old.counts
    return ElectedParameters(both, counts)
