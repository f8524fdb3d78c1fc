"""The estimator, and what it tells users."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._components.annotators import SMOOTHING, Annotators
from crowdfast._components.consensus import rules, start
from crowdfast._components.consensus.fitting import Fitting
from crowdfast._components.consensus.parameters import Parameters
from crowdfast._components.copying import with_leaders
from crowdfast._components.leaders.forest import extended
from crowdfast._components.leaders.search import find_leaders
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit, align
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.aggregator import IterativeAggregator
from crowdfast._estimators.following import Following

# The search for copies samples tasks, to cost about as much as a plain fit. Copies that are
# too rare to show in the sample sway few tasks.
_SEARCH = 5  # steps for each vote
_LEAST_SEARCH, _MOST_SEARCH = 1e7, 1e8


@dataclass(eq=False)
class Consensus(Following, IterativeAggregator):
    """The recommended model: accurate on most crowds, with probabilities that can be believed.

    It learns from the votes how far to pool workers, who copies whom, how far errors on one task
    go together, and which workers are rules whose silence informs. Gold labels also calibrate it.

    It has nothing to tune. The parameters are those of `IterativeAggregator`, and they apply to
    each of the fit's several runs of EM. `n_iter_` and `loss_history_` describe the last run.
    """

    tol: float = 1e-6

    leaders = "learn"
    copy_rate = "learn"
    smoothing = SMOOTHING

    @property
    def correlation_(self) -> float:
        """How far two votes on one task err together, given its class: from 0 to 1."""
        return self._fit.learned.overall["correlation"]

    @property
    def pooling_(self) -> float:
        """How many imagined votes on each class pull a worker toward what is usual at its skill."""
        return self._fit.learned.overall["strength"]

    @property
    def rules_(self) -> pd.Index:
        """The workers whose silence counts as evidence."""
        learned = self._fit.learned
        return learned.workers[rules.of(learned)]

    def _annotators(self, learned: Statistics) -> Annotators:
        return Parameters(learned).annotators

    def _infer(self, batch: Batch, learned: Statistics) -> Any:
        batch, learned = align(batch, learned)
        return Parameters(learned).posterior(batch)

    def _learn(self, batch: Batch, learned: Statistics, warm: Statistics | None) -> Fit:
        stopping = self._stopping(batch, learned)
        fitting = Fitting(batch, learned, stopping, warm)
        if not (batch.checked or learned.totals.any()):
            # Pooling could outweigh a rare label, on no evidence. The labels must be the votes.
            plain = start.as_known(batch, learned, None)
            return fitting.finish()._replace(posterior=plain.posterior)
        steps = min(max(_LEAST_SEARCH, _SEARCH * batch.n_votes), _MOST_SEARCH)
        found = find_leaders(batch, fitting.model.learned, self.n_threads, max_steps=steps)
        leaders = extended(learned.leaders, found)
        if not np.array_equal(leaders, learned.leaders):
            fitting = Fitting(batch, with_leaders(learned, leaders), stopping, None)
        return fitting.finish()
