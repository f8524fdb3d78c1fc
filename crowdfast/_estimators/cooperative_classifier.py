"""A classifier learned from annotators who may follow one another."""

from functools import partial
from typing import Any

from crowdfast._components.copying import copying_model
from crowdfast._components.following import Following, Leaders
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import N_ITER, TOL
from crowdfast._engine.em import Fit
from crowdfast._engine.model import SMOOTHING, AnnotatorModel
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.crowd_model import Followers
from crowdfast._estimators.raykar import RaykarClassifier
from crowdfast._utils.errors import InputError


class CooperativeClassifier(RaykarClassifier, Followers):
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

    def _annotators(self, statistics: Statistics) -> AnnotatorModel[Any]:
        return copying_model(statistics, self.smoothing, tied=self.copy_rate == "leader")

    def _learn(self, batch: Batch, statistics: Statistics) -> Fit:
        following = Following(self.leaders, self.copy_rate)
        if len(statistics.workers):
            return following.fit(batch, statistics, partial(super()._learn, batch))
        if following.given:
            raise InputError("leaders names workers, but y holds soft labels, which have none")
        return super()._learn(batch, statistics)
