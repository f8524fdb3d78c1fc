"""Label rows with features block by block, so that it can be done wherever they are held."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

import numpy as np
from scipy import sparse

from crowdfast._components.consensus.parameters import ConsensusParameters
from crowdfast._components.linear_weights import LinearParameters, log_proba
from crowdfast._components.trust import learn_trust
from crowdfast._data.cells import Cells
from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.batch import Batch
from crowdfast._engine.model import Parameters
from crowdfast._engine.result import FitResult
from crowdfast._engine.rows import Rows
from crowdfast._estimators.labelling import consensus
from crowdfast._utils.arrays import Floats, Offsets

_SAMPLE = 50_000  # tasks that are gathered to learn the trust in a classifier


def taught(batch: Batch, teacher: Parameters) -> Batch:
    """Return the rows with the teacher's posterior as their soft labels."""
    blocks = batch.tasks.map(_with_soft_labels, teacher, batch.cells)
    return Batch(batch.cells, blocks, batch.n_votes, overlap=True, has_gold=batch.has_gold)


def relabel_on_cluster(result: FitResult) -> FitResult:
    """Return the labeller of a fit whose rows are so many that no fold need be held out."""
    seen = result.observations
    assert seen is not None
    found, batch = consensus(seen), seen.batch()
    blocks = batch.tasks.map(_with_predictions, result.parameters)
    step = 1 + seen.store.outline.n_tasks // _SAMPLE
    parts = blocks.sum(_sample, found.parameters, batch.cells, step)
    posterior, prior, n_votes = (np.concatenate(column) for column in zip(*parts, strict=True))
    alone = cast(ConsensusParameters, found.parameters)
    trust = learn_trust(posterior, prior, n_votes, None, alone.checks.independence)
    trusting = replace(alone, trust=trust)
    values = trusting.infer(
        Batch(batch.cells, blocks, batch.n_votes, batch.overlap, batch.has_gold)
    )
    return replace(found, parameters=trusting, posterior=seen.posterior(values, True))


def _infer(rows: Rows, model: Parameters, cells: Cells) -> Floats:
    block = ThreadBackend([replace(rows, weights=None, features=None)], len)
    return model.infer(Batch(cells, block, len(rows.votes), True, rows.gold is not None))


def _with_soft_labels(rows: Rows, teacher: Parameters, cells: Cells) -> Rows:
    return replace(rows, features=replace(rows.features, soft=_infer(rows, teacher, cells)))


def _with_predictions(rows: Rows, weights: LinearParameters) -> Rows:
    x = rows.features
    matrix = x.values
    if x.starts is not None:
        matrix = sparse.csr_array((x.values, x.columns, x.starts), (len(x), x.n_columns))
    scores = matrix @ weights.coef.T + weights.intercept
    return replace(rows, features=np.exp(log_proba(scores, len(weights.prevalence))))


def _sample(
    rows: Rows, model: Parameters, cells: Cells, step: int
) -> list[tuple[Floats, Floats, Offsets]]:
    some = rows.take(np.arange(0, len(rows), step, dtype=np.int32))
    return [(_infer(some, model, cells), rows.features[::step], np.diff(some.offsets))]
