"""Linear discriminant analysis from an unsure supervisor (Krishnan and Nandy, 1987 and 1990)."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdfast._components.confusions import Confusions
from crowdfast._components.discriminant.analysis import Analysis, Training, analyse
from crowdfast._components.discriminant.reports import CrowdVotes, FlippedLabels, Reports
from crowdfast._components.discriminant.shrinkage import Shrinkage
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
from crowdfast._estimators.classifier_result import ClassifierResult
from crowdfast._estimators.labelling import rule_model
from crowdfast._estimators.linear import LinearClassifier
from crowdfast._estimators.saved.classifier_formats import DISCRIMINANT_FIT
from crowdfast._estimators.scoring import score
from crowdfast._estimators.supervision import read_supervision
from crowdfast._estimators.targets import SoftLabels
from crowdfast._estimators.training_rows import read_weights
from crowdfast._estimators.vote_classifier import whole_or_not
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Flags, Floats
from crowdfast._utils.errors import InputError, warn
from crowdfast._utils.threads import blas_on_one_thread
from crowdfast._utils.validation import check_flag, check_number

_NEARLY = Stopping(100, 1e-4, rough=True)  # enough for out-of-fold predictions


class StochasticLDA(LinearClassifier):
    """Two normal classes with one covariance, learned together with their supervisor's habits.

    Parameters
    ----------
    supervisor : str
        "beta" or "logistic-normal" for soft labels, "flip" for hard labels that are wrong at an
        unknown rate, or "crowd" for votes. "auto" takes beta, flip or crowd by the form of `y`.
    shrinkage : float or "auto"
        The share of each feature's variance that is added to the covariance. "auto" shrinks the
        correlations within classes as Ledoit and Wolf do, and discounts the noise in the class
        means. From 50 rows a feature it is 0.
    anchor : bool
        Whether to refit along the labels' own direction if EM finds clusters that they contradict.
    smoothing, n_iter, tol, accelerate, n_threads
        As in `DawidSkene`. Only a crowd is smoothed.
    classes, missing
        As in `Votes`.

    Attributes
    ----------
    classes_, coef_, intercept_ : ndarray
        The two classes, and the weights that give the second's log-odds.
    prevalence_, delta_ : float
        The second class's share, and the Mahalanobis distance between the classes.
    shrinkage_ : float
        The shrinkage that was used.
    supervisor_ : Supervisor
        The fitted `Beta`, `LogisticNormal`, `Flip` or `Panel`, for `relative_efficiency`.
    posterior_ : ndarray
        Each training row's class probabilities, given both its features and its label. For votes
        they are found as in `RaykarClassifier`.
    anchored_ : bool
        Whether the fit had to be anchored.

    References
    ----------
    Krishnan and Nandy (1990). Efficiency of discriminant analysis when initial samples are
    classified stochastically. Pattern Recognition 23(5), 529-537.

    Examples
    --------
    >>> from crowdfast import StochasticLDA
    >>> from crowdfast.efficiency import Beta, simulate_sample
    >>> X, z, truth = simulate_sample(Beta(1, 3), 0.5, 2, 4, 2000, seed=0)
    >>> model = StochasticLDA().fit(X, z)
    >>> round(model.delta_)
    2
    """

    saved_as = DISCRIMINANT_FIT

    def __init__(
        self,
        supervisor: str = "auto",
        *,
        shrinkage: float | str = "auto",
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
    def fit(
        self,
        X: Any,
        y: Any,
        true_labels: Any = None,
        *,
        tasks: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Learn the classes and the supervisor.

        Parameters
        ----------
        X : array or frame
            A row a task.
        y : table, matrix, sequence, path or Votes
            The second class's probability (or a column a class), a label, or votes as for
            `RaykarClassifier.fit`. NaN is none.
        true_labels, tasks, sample_weight
            As for `RaykarClassifier.fit`.

        Returns
        -------
        self
        """
        training, domain = self.read_sample(X, y, true_labels, tasks)
        weights = read_weights(sample_weight, len(training.x))
        given, seen, implied = training.reports.weighted(weights), None, None
        if not training.n_labelled:
            raise InputError("no row has both a label and a sample_weight above zero")
        if isinstance(given, CrowdVotes):
            seen = Observations(LocalVotes(given.votes), given.votes.workers, domain, training.gold)
            with threads.limit(self.n_threads):
                if rules := rule_model(seen):  # their verdict stands in for their votes
                    implied = rules.infer(seen.batch())
                    labels = FlippedLabels(np.where(given.labelled, implied.argmax(axis=1), np.nan))
                    training = training._replace(reports=labels.weighted(weights))
        found = self.analyse_sample(training)
        if found.anchored:
            warn(
                "the features have clusters that are not the classes, so they are far from normal; "
                "the fit was held to the direction that the labels give"
            )
        reports, supervisor = training.reports, None
        if isinstance(given, CrowdVotes):
            counted = given.statistics(
                found.reporting if implied is None else given.counted(implied)
            )
        else:
            counted = Statistics.empty(pd.Index([], name="worker"), domain)
            supervisor = reports.supervisor(found.reporting)
        # Rows with no label are left out, so that the votes for each task can be counted.
        counted = replace(counted, totals=found.classes.shares * reports.total(reports.labelled))
        workers = Confusions(counted, self.smoothing).m_step(counted.by_cause)
        parameters = DiscriminantParameters(
            **vars(Parameters.of(workers, counted)),
            **self._weights(found.classes.coef[None], np.array([found.classes.intercept])),
            chosen=found.shrinkage.amount if isinstance(self.shrinkage, str) else None,
            share=found.classes.prevalence,
            delta=found.classes.delta,
            anchored=found.anchored,
            supervisor=supervisor,
        )
        convergence = Convergence.of(found.run, found.log_likelihood)
        fit = Fit(counted, parameters, found.posterior, convergence)
        result = ClassifierResult.of_fit(type(self).__name__, self._settings(), fit, seen)
        if seen is None:
            return self._keep(replace(result, soft_posterior=found.posterior))
        refit = partial(_refit, reports, training.gold, found.shrinkage, self.anchor)
        return self._keep(
            self._with_labeller(replace(result, ruled=implied is not None), training.x, refit)
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, tasks: Any = None) -> float:
        """Score the classifier on held-out labels, however noisy. It needs no true ones.

        Parameters
        ----------
        X, y, tasks
            As for `fit`.
        sample_weight : array, optional
            How many times each row counts. Soft labels take none.

        Returns
        -------
        float
            The accuracy on plain labels, or the mean log-likelihood of soft ones or votes.
        """
        log_proba, supervisor = self.predict_log_proba(X), self.supervisor_
        targets = self._targets(X, y, None, tasks)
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
        auto = isinstance(self.shrinkage, str) and self.shrinkage == "auto"
        shrinkage = None if auto else Shrinkage(check_number("shrinkage", self.shrinkage, 0, 1e15))
        anchor = check_flag("anchor", self.anchor)
        stopping = Stopping(self.n_iter, self.tol, self.accelerate)
        with threads.limit(self.n_threads), blas_on_one_thread():
            return analyse(training, shrinkage, anchor, stopping)

    def _keep(self, result: FitResult) -> Self:
        found = result.parameters
        assert isinstance(found, DiscriminantParameters)
        self.prevalence_, self.delta_, self.anchored_ = found.share, found.delta, found.anchored
        self.shrinkage_ = float(
            result.settings["shrinkage"] if found.chosen is None else found.chosen
        )
        self.supervisor_: Supervisor = found.supervisor or Panel.from_model(result)
        return super()._keep(result)


def _refit(
    reports: Reports, gold: Codes | None, shrinkage: Shrinkage, anchor: bool, x: Any, chosen: Flags
) -> Floats:
    part = Training(x, reports, gold).take(np.flatnonzero(chosen).astype(np.int32))
    classes = analyse(part, shrinkage, anchor, _NEARLY).classes
    return np.append(classes.coef, classes.intercept)[:, None]
