"""Dawid and Skene's aggregator."""

from dataclasses import dataclass, field
from functools import partial

from crowdfast._components.confusions import Confusions
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit
from crowdfast._engine.model import SMOOTHING
from crowdfast._engine.result import Start
from crowdfast._estimators.aggregator import IterativeAggregator


@dataclass(eq=False)
class DawidSkene(IterativeAggregator):
    """Independent workers, each with a confusion matrix.

    `smoothing` is how many pseudo-counts each worker has on each class, spread over the labels
    as the whole crowd's are. With 0, the fit is by maximum likelihood.

    Parameters
    ----------
    n_iter
        The most passes over the votes.
    tol
        Stop once three passes together raise the objective by at most this much a vote.
    accelerate
        Whether to extrapolate between EM steps.
    warm_start
        Whether `fit` starts from the last fit, if the votes still have all its workers and classes.
        This suits further votes on the same tasks.
    """

    smoothing: float = field(default=SMOOTHING, kw_only=True)

    def _learn(self, batch: Batch, start: Start) -> Fit:
        return self._train(batch, start, partial(Confusions, smoothing=self.smoothing))
