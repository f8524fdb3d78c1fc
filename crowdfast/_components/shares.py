"""Majority vote: each task's vote shares take the place of a posterior."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crowdfast._components.confusions import Confusions
from crowdfast._engine import passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Convergence, Fit, align, vote_shares
from crowdfast._engine.model import Parameters
from crowdfast._engine.statistics import Statistics


@dataclass(frozen=True, eq=False)
class ShareParameters(Parameters):
    """Its workers are counted as if each task's commonest label were true, and have no say."""

    @classmethod
    def counted(cls, statistics: Statistics) -> ShareParameters:
        annotators = Confusions(statistics, 0).m_step(statistics.by_cause)
        return cls(**vars(Parameters.of(annotators, statistics)))

    def infer(self, batch: Batch) -> Any:
        return vote_shares(batch, self.prevalence)


def elect(batch: Batch, earlier: Statistics) -> Fit:
    """Give each task its commonest label, and add the votes to the `earlier` counts."""
    batch, earlier = align(batch, earlier)
    n_classes = batch.cells.n_classes
    ones = passes.one_hot(batch.cells.label, n_classes)
    shares, (counts, totals, n_blank) = batch.tasks.fill(passes.elect, n_classes, *ones)
    counts, totals = passes.unpadded(counts, n_classes), totals[:n_classes]
    statistics = replace(
        earlier, by_cause=earlier.by_cause + counts, totals=earlier.totals + totals
    )
    parameters = ShareParameters.counted(statistics)
    log_likelihood = np.einsum("ck,ck->", counts, parameters.annotators.log_prob(batch.cells))
    log_likelihood += totals @ np.log(parameters.prevalence)
    if n_blank:  # they get the prevalence, which was not known until now
        shares = parameters.infer(batch)
    return Fit(statistics, parameters, shares, Convergence(float(log_likelihood)))
