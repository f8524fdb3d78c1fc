"""The counts that carry from one batch to the next, which are by worker and not by source."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from crowdfast._components.consensus.assignment import Evidence
from crowdfast._components.consensus.fitting import Fitting, count_votes
from crowdfast._components.consensus.merging import Merger
from crowdfast._components.copying import FreeCopying, with_leaders
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import align
from crowdfast._engine.model import AnnotatorParameters, class_shares
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Floats


def by_worker(
    batch: Batch, earlier: Statistics, fitting: Fitting
) -> tuple[Statistics, AnnotatorParameters]:
    """Return each worker's own counts so far, and how they answer and copy."""
    leaders, counts = fitting.sources.leaders, fitting.counts
    follow = leaders.max() >= 0
    merged = follow or counts.sum() < batch.n_votes - 0.5
    if merged:
        batch, earlier = align(batch, with_leaders(earlier, leaders))
        merger = fitting.sources.merger(batch.cells)
        counts = batch.compact.sum(_count, merger, fitting.crowd.evidence(merger.cells))
    if not follow:
        earlier = fitting.earlier
    statistics = replace(
        earlier,
        by_cause=(counts + earlier.counts)[None],
        totals=earlier.totals + fitting.totals,
        pooled=earlier.pooled + earlier.cells.by_label(counts),
    )
    if not follow:
        return statistics, fitting.crowd.annotators
    model = FreeCopying(statistics)
    by_cause = model.start(statistics.counts)
    return replace(statistics, by_cause=by_cause), model.m_step(by_cause)


def with_new_labels(earlier: Statistics, batch: Batch) -> Statistics:
    """Give labels that are new in a batch their share of each worker's earlier errors.

    Nobody could give such a label before, which is no sign that they never confuse it.
    """
    cells, counts = earlier.cells, earlier.counts
    shares = class_shares(cells.by_label(batch.shares[0].sum(axis=1)))
    shares *= cells.by_label(counts.sum(axis=1)) == 0
    if not shares.any():
        return earlier
    errors = counts.copy()
    errors.put(cells.right_places, 0)
    taken = shares.take(cells.label)[:, None] / (1 - class_shares(batch.shares[1]))
    kept = 1 / np.maximum(1, cells.by_worker(taken)).take(cells.worker, 0)
    taken *= kept
    moved = taken * cells.by_worker(errors).take(cells.worker, 0)
    moved -= errors * cells.by_worker(taken).take(cells.worker, 0)
    return replace(earlier, by_cause=np.maximum(counts + moved, 0)[None])


def _count(rows: Rows, merger: Merger, evidence: Evidence) -> Floats:
    return count_votes(rows, evidence.posterior(merger.rows(rows), merger.cells.n_classes))
