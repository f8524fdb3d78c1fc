"""The counts that a fit starts from."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from crowdfast._components.class_priors import Prevalence
from crowdfast._components.consensus.parameters import Allowances, count, log_shares
from crowdfast._components.consensus.state import Tuned
from crowdfast._components.copying import copying_model
from crowdfast._engine import passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import Fit, train
from crowdfast._utils.arrays import Floats


def as_equals(batch: Batch, earlier: Tuned) -> Tuned:
    """Count a first batch as if all workers were alike. `earlier` is on the same cells."""

    def counted(counts: Floats, totals: Floats) -> Tuned:
        by_cause = Allowances(earlier).annotators.start(counts)
        return replace(earlier, by_cause=by_cause, totals=totals)

    counts, totals = batch.shares
    table, _ = passes.one_hot(batch.cells.label, len(totals))
    if earlier.leaders.max() >= 0:  # else copies would outvote the rest from the start
        model = Allowances(counted(counts, totals))
        counts, totals = model.shares(batch)
        table *= model.own_votes()[:, None]

    # Vote shares would fill a rare class with the common ones' stray votes, and EM would keep it
    # as a copy of those. The posterior at the crowd's mean accuracy does not.
    pooled = batch.cells.by_label(counts)
    right = np.trace(pooled)
    table *= math.log((right + 1) * max(1, len(totals) - 1) / (pooled.sum() - right + 1))
    _, counts, totals = count(batch, table, passes.padded_prior(log_shares(totals)))
    return replace(counted(counts, totals), pooled=pooled)


def as_known(batch: Batch, earlier: Tuned, warm: Tuned | None) -> Fit:
    """Make one plain step, from what earlier batches, `warm` or gold say of the workers."""
    classes = Prevalence(earlier.totals, smoothed=True)
    return train(batch, earlier, copying_model, classes, Stopping(1, math.inf), warm)
