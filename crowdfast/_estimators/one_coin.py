"""The one-coin aggregator."""

from dataclasses import dataclass, field
from functools import partial

from crowdfast._components.coins import Coins
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit
from crowdfast._engine.model import SMOOTHING
from crowdfast._engine.result import Start
from crowdfast._estimators.aggregator import IterativeAggregator


@dataclass(eq=False)
class OneCoinDawidSkene(IterativeAggregator):
    """Independent workers, each with one skill. It suits many classes, or few votes a worker.

    `smoothing` is how many pseudo-counts each worker has, right as often as the whole crowd's.
    `IterativeAggregator` has the other parameters.
    """

    smoothing: float = field(default=SMOOTHING, kw_only=True)

    def _learn(self, batch: Batch, start: Start) -> Fit:
        return self._train(batch, start, partial(Coins, smoothing=self.smoothing))
