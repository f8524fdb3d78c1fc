"""A classifier learned from annotators who may follow one another."""

from functools import partial

from crowdfast._components.copying import copying_model
from crowdfast._components.following import Following, Leaders
from crowdfast._components.regression.joint_fit import JointFit, Regression
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import N_ITER, TOL
from crowdfast._engine.em import Fit, MakeAnnotators
from crowdfast._engine.model import SMOOTHING
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.classifier_result import ClassifierResult
from crowdfast._estimators.crowd_model import Followers
from crowdfast._estimators.raykar import RaykarClassifier
from crowdfast._utils.errors import InputError


class CooperativeClassifier(RaykarClassifier, Followers):
    """`RaykarClassifier` with the annotator model of `Cooperative`.

    Parameters
    ----------
    C : float or "auto"
        As in `RaykarClassifier`.
    leaders, copy_rate
        As in `Cooperative`. The workers of a matrix are its column numbers, and those of a frame
        its column names.
    smoothing, n_iter, tol, accelerate, classes, missing, n_threads
        As in `RaykarClassifier`.

    Attributes
    ----------
    classes_, coef_, intercept_, C_, posterior_
        As in `RaykarClassifier`. If `leaders` or `copy_rate` is stated, `posterior_` follows that
        model of the workers, and not `Consensus`.
    leaders_, copy_rates_, alone_errors_
        As in `Cooperative`.

    References
    ----------
    The paper on cooperative crowdsourcing that docs/cooperative.md cites and corrects, which
    extends Raykar et al. (2010), Learning from crowds, JMLR 11, 1297-1322.

    Examples
    --------
    >>> import crowdfast as cf
    >>> crowd = cf.simulate(1000, 5, 2, 5, n_features=3, seed=0)
    >>> Y = cf.Votes(crowd.votes).to_matrix()
    >>> Y[:, 4] = Y[:, 0]  # the last worker copies the first
    >>> model = cf.CooperativeClassifier(leaders={4: 0}).fit(crowd.features, Y)
    >>> bool(model.copy_rates_[4] > 0.95)
    True
    """

    def __init__(
        self,
        C: float | str = "auto",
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

    def _annotators(self) -> MakeAnnotators:
        tied = Following(self.leaders, self.copy_rate).tied
        return partial(copying_model, smoothing=self.smoothing, tied=tied)

    def _keeps_own_model(self, result: ClassifierResult) -> bool:
        stated = not (isinstance(self.leaders, str) and self.leaders == self.copy_rate == "learn")
        return (stated and not result.ruled) or super()._keeps_own_model(result)

    def _learn(self, regression: Regression, batch: Batch, statistics: Statistics) -> JointFit:
        following = Following(self.leaders, self.copy_rate)
        if not len(statistics.workers):
            if following.given:
                raise InputError("leaders names workers, but y holds soft labels, which have none")
            return regression.fit(batch, statistics)
        tried: list[JointFit] = []

        def fit(under: Statistics) -> Fit:
            tried.append(regression.fit(batch, under))
            return tried[-1].fit

        kept = following.fit(batch, statistics, fit)
        return next(found for found in tried if found.fit is kept)
