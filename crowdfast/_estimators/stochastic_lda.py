"""Linear discriminant analysis from an unsure supervisor (Krishnan and Nandy, 1987 and 1990)."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdfast._components.confusions import Confusions
from crowdfast._components.discriminant.analysis import Analysis, Training, analyse
from crowdfast._components.discriminant.reports import CrowdVotes
from crowdfast._components.discriminant.soft_labels import mean_log_likelihood
from crowdfast._components.linear_weights import DiscriminantParameters
from crowdfast._components.supervisors.panel import Panel
from crowdfast._components.supervisors.sources import Beta, LogisticNormal, Supervisor
from crowdfast._data.domain import Domain
from crowdfast._engine.driver import N_ITER, TOL, Stopping
from crowdfast._engine.em import Convergence, Fit
from crowdfast._engine.model import SMOOTHING, Parameters
from crowdfast._engine.observations import Observations
from crowdfast._engine.result import FitResult
from crowdfast._engine.statistics import Statistics
from crowdfast._engine.store import LocalVotes
from crowdfast._estimators.linear import LinearClassifier, whole_or_not
from crowdfast._estimators.saved.classifier_formats import DISCRIMINANT_FIT
from crowdfast._estimators.scoring import score
from crowdfast._estimators.supervision import read_supervision
from crowdfast._estimators.targets import SoftLabels, read_targets
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError, warn
from crowdfast._utils.threads import blas_on_one_thread
from crowdfast._utils.validation import check_flag, check_number


class StochasticLDA(LinearClassifier):
    """Two normal classes with one covariance, learned together with their supervisor's habits.

    Parameters
    ----------
    supervisor
        "beta" or "logistic-normal" for soft labels, "flip" for hard labels that are wrong at an
        unknown rate, or "crowd" for votes. "auto" takes beta, flip or crowd by the form of `y`.
    shrinkage
        The share of each feature's variance that is added to the covariance.
    anchor
        Whether to refit along the labels' own direction if EM finds clusters that they contradict.
    smoothing, n_iter, tol, accelerate, n_threads
        As in `DawidSkene`. Only a crowd is smoothed.
    classes, missing
        As in `Votes`.

    Attributes
    ----------
    prevalence_, delta_
        The second class's share, and the Mahalanobis distance between the classes.
    supervisor_
        The fitted `Beta`, `LogisticNormal`, `Flip` or `Panel`, for `relative_efficiency`.
    posterior_
        Each training row's class probabilities, given both its features and its label.
    anchored_
        Whether the fit had to be anchored.
    """

    saved_as = DISCRIMINANT_FIT

    def __init__(
        self,
        supervisor: str = "auto",
        *,
        shrinkage: float = 0.0,
        anchor: bool = True,
        smoothing: float = SMOOTHING,
        n_iter: int = N_ITER,
        tol: float = TOL,
        accelerate: bool = True,
        classes: object = None,
        missing: object = None,
        n_threads: int | None = None,
    ) -> None:
        self.supervisor, self.shrinkage, self.anchor = supervisor, shrinkage, anchor
        self.smoothing, self.n_iter, self.tol, self.accelerate = smoothing, n_iter, tol, accelerate
        self.classes, self.missing, self.n_threads = classes, missing, n_threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    @whole_or_not
    def fit(self, X: Any, y: Any, true_labels: Any = None, *, tasks: Any = None) -> Self:
        """Learn the classes and the supervisor.

        `y` has a row for each row of `X`: the second class's probability (or a column a class), a
        label, or votes with a column a worker. NaN is none. Long votes are joined to the rows by
        `tasks`, by default X's index or else 0, 1, 2 and so on. `true_labels` has known classes by
        task, or one a row.
        """
        training, domain = self.read_sample(X, y, true_labels, tasks)
        found = self.analyse_sample(training)
        if found.anchored:
            warn(
                "the features have clusters that are not the classes, so they are far from normal; "
                "the fit was held to the direction that the labels give"
            )
        reports, seen, supervisor = training.reports, None, None
        if isinstance(reports, CrowdVotes):
            counted = reports.statistics(found.reporting)
            seen = Observations(LocalVotes(reports.votes), counted.workers, domain, training.gold)
        else:
            counted = Statistics.empty(pd.Index([], name="worker"), domain)
            supervisor = reports.supervisor(found.reporting)
        # Rows with no label are left out, so that the votes for each task can be counted.
        counted = replace(counted, totals=found.classes.shares * reports.labelled.sum())
        workers = Confusions(counted, self.smoothing).m_step(counted.by_cause)
        parameters = DiscriminantParameters(
            **vars(Parameters.of(workers, counted)),
            **self._weights(found.classes.coef[None], np.array([found.classes.intercept])),
            share=found.classes.prevalence,
            delta=found.classes.delta,
            anchored=found.anchored,
            supervisor=supervisor,
        )
        convergence = Convergence.of(found.run, found.log_likelihood)
        fit = Fit(counted, parameters, found.posterior, convergence)
        self.posterior_: Floats = found.posterior.copy()
        name = type(self).__name__
        return self._keep(FitResult.of(name, self._settings(), fit, seen, featured=True))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, tasks: Any = None) -> float:
        """Return the accuracy on plain labels, or the mean log-likelihood of soft ones or votes."""
        log_proba, supervisor = self.predict_log_proba(X), self.supervisor_
        targets = read_targets(X, y, None, tasks, **self._options)
        soft = targets.labels
        if not (isinstance(soft, SoftLabels) and isinstance(supervisor, Beta | LogisticNormal)):
            return self._diagnose(score, log_proba, targets, sample_weight)
        if sample_weight is not None or len(soft.classes) != 2:
            raise InputError("soft labels are scored for two classes, and without sample_weight")
        # A soft label is evidence of the class, not its probability, so cross-entropy misleads.
        return mean_log_likelihood(supervisor, soft.probabilities[:, 1], log_proba)

    @property
    def _options(self) -> dict[str, Any]:
        return {"classes": self.classes, "missing": self.missing, "n_threads": self.n_threads}

    def read_sample(self, X: Any, y: Any, true_labels: Any, tasks: Any) -> tuple[Training, Domain]:
        """Return the rows as a fit takes them, and the two classes."""
        x = self._validated(X, reset=True)
        reports, gold, classes = read_supervision(
            self.supervisor, X, y, true_labels, tasks, self.smoothing, self._options
        )
        return Training(x, reports, gold), classes

    def analyse_sample(self, training: Training) -> Analysis:
        """Fit to rows from `read_sample`, or a resample of them. The model stays as it is."""
        shrinkage = check_number("shrinkage", self.shrinkage, 0, 1e15)
        anchor = check_flag("anchor", self.anchor)
        stopping = Stopping(self.n_iter, self.tol, self.accelerate)
        with threads.limit(self.n_threads), blas_on_one_thread():
            return analyse(training, shrinkage, anchor, stopping)

    def _keep(self, result: FitResult) -> Self:
        found = result.parameters
        assert isinstance(found, DiscriminantParameters)
        self.prevalence_, self.delta_, self.anchored_ = found.share, found.delta, found.anchored
        self.supervisor_: Supervisor = found.supervisor or Panel.from_model(result)
        return super()._keep(result)
