"""A classifier learned from annotators who may follow one another."""

from functools import partial

from crowdfast._components.annotators import SMOOTHING
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import N_ITER, TOL
from crowdfast._engine.em import Fit
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.following import Following, Leaders
from crowdfast._estimators.raykar import RaykarClassifier
from crowdfast._utils.errors import InputError


class CooperativeClassifier(Following, RaykarClassifier):
    """`RaykarClassifier` with the annotator model of `Cooperative`.

    `leaders` and `copy_rate` are as in `Cooperative`. The workers of a matrix are its column
    numbers, and those of a frame its column names.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        leaders: Leaders = "learn",
        copy_rate: str = "learn",
        smoothing: float = SMOOTHING,
        n_iter: int = N_ITER,
        tol: float = TOL,
        accelerate: bool = True,
        classes: object = None,
        missing: object = None,
        n_threads: int | None = None,
    ) -> None:
        super().__init__(
            C,
            smoothing=smoothing,
            n_iter=n_iter,
            tol=tol,
            accelerate=accelerate,
            classes=classes,
            missing=missing,
            n_threads=n_threads,
        )
        self.leaders, self.copy_rate = leaders, copy_rate

    def _learn(self, batch: Batch, learned: Statistics) -> Fit:
        if len(learned.workers):
            return self._fit_followers(batch, learned, partial(super()._learn, batch))
        if self._rule() == "given":
            raise InputError("leaders names workers, but y holds soft labels, which have none")
        return super()._learn(batch, learned)
