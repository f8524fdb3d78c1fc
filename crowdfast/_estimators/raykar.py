"""A classifier learned together with its annotators' quality (Raykar et al., 2010)."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdfast._components.confusions import Confusions
from crowdfast._components.linear_weights import LinearParameters
from crowdfast._components.logistic import Logistic
from crowdfast._components.scaling import Scaling
from crowdfast._data.domain import Domain
from crowdfast._data.features import Features
from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import N_ITER, TOL, Stopping
from crowdfast._engine.em import Fit, train
from crowdfast._engine.model import SMOOTHING, AnnotatorModel
from crowdfast._engine.observations import Observations
from crowdfast._engine.result import FitResult
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import Statistics
from crowdfast._engine.store import LocalVotes, VoteStore
from crowdfast._estimators.linear import LinearClassifier, whole_or_not
from crowdfast._estimators.saved.classifier_formats import LINEAR_FIT
from crowdfast._estimators.scoring import score
from crowdfast._estimators.targets import SoftLabels, Targets, read_targets
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError
from crowdfast._utils.threads import blas_on_one_thread
from crowdfast._utils.validation import check_number
from crowdfast._votes import is_partitioned

_ROUGHLY = Stopping(50, 3e-3, rough=True)
_DOUBT = 0.1  # the share of a lone annotator's labels that a fit starts by doubting


class RaykarClassifier(LinearClassifier):
    """Logistic regression on noisy votes, each worker with a confusion matrix.

    Parameters
    ----------
    C
        The inverse strength of the L2 penalty, as in scikit-learn's `LogisticRegression`.
    smoothing, n_iter, tol, accelerate, n_threads
        As in `DawidSkene`.
    classes, missing
        As in `Votes`.

    Attributes
    ----------
    posterior_
        Each training row's class probabilities, given both its features and its votes.
    """

    saved_as = LINEAR_FIT

    def __init__(
        self,
        C: float = 1.0,
        *,
        smoothing: float = SMOOTHING,
        n_iter: int = N_ITER,
        tol: float = TOL,
        accelerate: bool = True,
        classes: object = None,
        missing: object = None,
        n_threads: int | None = None,
    ) -> None:
        self.C, self.smoothing = C, smoothing
        self.n_iter, self.tol, self.accelerate = n_iter, tol, accelerate
        self.classes, self.missing, self.n_threads = classes, missing, n_threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @whole_or_not
    def fit(self, X: Any, y: Any, true_labels: Any = None, *, tasks: Any = None) -> Self:
        """Learn the classifier and the workers.

        `y` has a row for each row of `X`: votes with a column a worker and NaN for none, one
        column of labels, or soft labels. Long votes are joined to the rows by `tasks`, which is by
        default X's index or else 0, 1, 2 and so on. `true_labels` is by task too, or one a row.
        """
        seen: Observations | None = None
        with threads.limit(self.n_threads), blas_on_one_thread():
            if is_partitioned(X):
                seen = Observations.first(self._partitioned(X, y, tasks), true_labels)
            else:
                matrix = self._validated(X, reset=True)
                features = Features.of(matrix)
                targets = self._targets(X, y, true_labels, tasks)
                if isinstance(labels := targets.labels, SoftLabels):
                    fit = self._learn(*_soft_batch(matrix, labels, targets.gold))
                else:
                    store = LocalVotes(labels, features)
                    seen = Observations(store, labels.workers, targets.domain, targets.gold)
            if seen:
                fit = self._learn(seen.batch(), Statistics.empty(seen.workers, seen.domain))
        result = FitResult.of(type(self).__name__, self._settings(), fit, seen, featured=True)
        self.posterior_: Any = result.tasks.frame if is_partitioned(X) else fit.posterior.copy()
        return self._keep(result)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, tasks: Any = None) -> float:
        """Return the log-likelihood of held-out votes, for each vote. It needs no true labels.

        Soft labels give their mean log-probability, and a plain sequence of labels the accuracy.
        """
        log_proba = self.predict_log_proba(X)
        targets = self._targets(X, y, None, tasks)
        return self._diagnose(score, log_proba, targets, sample_weight)

    def _targets(self, X: Any, y: Any, true_labels: Any, tasks: Any) -> Targets:
        options = {"classes": self.classes, "missing": self.missing, "n_threads": self.n_threads}
        return read_targets(X, y, true_labels, tasks, **options)

    def _partitioned(self, X: Any, y: Any, tasks: Any) -> VoteStore:
        from crowdfast._engine.dask.partitioned_votes import PartitionedVotes
        from crowdfast._engine.dask.prediction import example_row

        if tasks is not None:
            raise InputError("on Dask, the tasks' ids are X's index, not tasks=")
        self._validated(example_row(X), reset=True)
        return PartitionedVotes.with_features(X, y, classes=self.classes, missing=self.missing)

    def _annotators(self, statistics: Statistics) -> AnnotatorModel[Any]:
        return Confusions(statistics, self.smoothing)

    def _learn(self, batch: Batch, statistics: Statistics) -> Fit:
        """Fit, and add the weights to the parameters."""
        C = check_number("C", self.C, 1e-100, np.inf)
        stopping = Stopping(self.n_iter, self.tol, self.accelerate)
        scaling, n_classes = Scaling.of(batch.tasks), len(statistics.classes)
        classes = Logistic(scaling, n_classes, C)
        warm = None if batch.checked else self._doubting(batch, statistics)
        if (step := classes.sample_step()) > 1:  # most of the way can be made on a few rows
            few = Logistic(scaling, n_classes, C * step)
            rough = train(batch.sample(step), statistics, self._annotators, few, _ROUGHLY, warm)
            classes.continue_from(few, rough.weights)
            warm = rough.statistics
        fit = train(batch, statistics, self._annotators, classes, stopping, warm)
        weights = classes.scaling.raw(fit.weights)
        own = self._weights(weights[:-1].T.copy(), weights[-1])
        return replace(fit, parameters=LinearParameters(**vars(fit.parameters), **own))

    def _doubting(self, batch: Batch, statistics: Statistics) -> Statistics:
        """Return workers who sometimes err. From vote shares, EM would find lone ones perfect."""
        counts, totals = batch.shares
        counts = (1 - _DOUBT) * counts + _DOUBT * np.outer(counts.sum(1), totals / totals.sum())
        statistics = statistics.on(batch.cells, np.empty(0, np.int32))
        return replace(
            statistics, by_cause=self._annotators(statistics).start(counts), totals=totals
        )


def _soft_batch(matrix: Any, targets: SoftLabels, true_labels: Any) -> tuple[Batch, Statistics]:
    """Return rows with no votes, whose features carry their soft labels."""
    if true_labels is not None:
        raise InputError("with soft labels, give a known class as a probability of 1, not as gold")
    soft, n_classes = targets.probabilities, len(targets.classes)
    statistics = Statistics.empty(pd.Index([], name="worker"), Domain(targets.classes))
    blocks = ThreadBackend.split(Rows.without_votes(Features.of(matrix, soft)), n_classes)
    return Batch(statistics.cells, blocks, len(soft), overlap=True, has_gold=False), statistics
