"""The estimator, and what it tells users."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, cast

import numpy as np
import pandas as pd

from crowdfast._components.consensus import rules
from crowdfast._components.consensus.fitting import Fitting
from crowdfast._components.consensus.parameters import ConsensusParameters
from crowdfast._components.consensus.start import as_known
from crowdfast._components.consensus.state import Tuned
from crowdfast._components.copying import with_leaders
from crowdfast._components.leaders.forest import extended
from crowdfast._components.leaders.search import find_leaders
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit
from crowdfast._engine.result import FitResult, Start
from crowdfast._estimators.aggregator import IterativeAggregator
from crowdfast._estimators.crowd_model import Followers
from crowdfast._estimators.estimator import Format
from crowdfast._estimators.saved.consensus_format import CONSENSUS_FIT

# The search for copies samples tasks, to cost about as much as a plain fit. Copies that are
# too rare to show in the sample sway few tasks.
_SEARCH = 5  # steps for each vote
_LEAST_SEARCH, _MOST_SEARCH = 1e7, 1e8


@dataclass(eq=False)
class Consensus(IterativeAggregator, Followers):
    """The recommended model: accurate on most crowds, with probabilities that can be believed.

    It learns from the votes how far to pool workers, who copies whom, how far errors on one task
    go together, and which workers are rules whose silence informs. Gold labels also calibrate it.

    It has nothing to tune. The parameters are those of `IterativeAggregator`, and they apply to
    each of the fit's several runs of EM. `n_iter_` and `loss_history_` describe the last run.
    """

    tol: float = 1e-6

    saved_as: ClassVar[Format] = CONSENSUS_FIT

    @property
    def correlation_(self) -> float:
        """How far two votes on one task err together, given its class: from 0 to 1."""
        return _tuned(self.result_).overall["correlation"]

    @property
    def pooling_(self) -> float:
        """How many imagined votes on each class pull a worker toward what is usual at its skill."""
        return _tuned(self.result_).overall["strength"]

    @property
    def rules_(self) -> pd.Index:
        """The workers whose silence counts as evidence."""
        statistics = _tuned(self.result_)
        return statistics.workers[rules.of(statistics)]

    def _learn(self, batch: Batch, start: Start) -> Fit:
        stopping, earlier = self._stopping(batch, start), start.earlier
        last = _tuned(start.last).widened(earlier.workers, earlier.domain) if start.last else None
        tuned, warm = (
            (last, None) if last and not earlier.is_empty else (Tuned.of(earlier, {}, {}), last)
        )
        fitting = Fitting(batch, tuned, stopping, warm)
        if not start.can_check(batch):
            # Pooling could outweigh a rare label, on no evidence. The labels must be the votes.
            return replace(fitting.finish(), posterior=as_known(batch, tuned, None).posterior)
        steps = min(max(_LEAST_SEARCH, _SEARCH * batch.n_votes), _MOST_SEARCH)
        found = find_leaders(batch, fitting.model.statistics, max_steps=steps)
        leaders = extended(tuned.leaders, found)
        if not np.array_equal(leaders, tuned.leaders):
            fitting = Fitting(batch, with_leaders(tuned, leaders), stopping, None)
        return fitting.finish()


def _tuned(result: FitResult) -> Tuned:
    return cast(ConsensusParameters, result.parameters).annotators.tuned
