"""The simplest class prior: each class has a prevalence."""

from typing import Any

import numpy as np

from crowdfast._engine.batch import Batch
from crowdfast._engine.model import Expectation, PriorParameters, class_shares
from crowdfast._utils.arrays import Floats


class Prevalence:
    """The same probabilities for every task. If `smoothed`, each class has one pseudo-count."""

    def __init__(self, earlier: Floats, smoothed: bool) -> None:
        #: The tasks in each class in earlier batches.
        self._earlier, self._smoothed = earlier, smoothed

    def log_prob(self, parameters: PriorParameters) -> Floats:
        """Return log P(class)."""
        return np.log(class_shares(parameters.totals, self._smoothed))

    def start(self, totals: Floats) -> PriorParameters:
        return PriorParameters(totals)

    def e_step(self, batch: Batch, table: Floats, parameters: PriorParameters) -> Expectation:
        return Expectation(*batch.count(table, self.log_prob(parameters)))

    def m_step(
        self, batch: Batch, parameters: PriorParameters, found: Expectation
    ) -> PriorParameters:
        return PriorParameters(found.totals + self._earlier)

    def log_prior(self, parameters: PriorParameters) -> float:
        return float((self._earlier + self._smoothed) @ self.log_prob(parameters))

    def infer(self, batch: Batch, table: Floats, parameters: PriorParameters) -> tuple[Any, float]:
        return batch.infer(table, self.log_prob(parameters))
