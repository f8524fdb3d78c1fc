"""Any scikit-learn classifier, learned from votes."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.utils import get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from crowdfast._components.confusions import Confusions
from crowdfast._components.trust import Trust, learn_trust
from crowdfast._engine.em import Convergence, Fit
from crowdfast._engine.model import SMOOTHING, Parameters
from crowdfast._estimators.classifier_result import ClassifierResult, Labeller
from crowdfast._estimators.folds import N_FOLDS, splits
from crowdfast._estimators.labelling import quiet_consensus, relabel
from crowdfast._estimators.soft_training import opinions, out_of_fold, teach
from crowdfast._estimators.training_rows import TrainingRows
from crowdfast._estimators.vote_classifier import VoteClassifier, whole_or_not
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError
from crowdfast._votes import is_partitioned


class CrowdClassifier(MetaEstimatorMixin, VoteClassifier):  # type: ignore[misc]
    """Any scikit-learn classifier, trained on the soft labels that the votes imply.

    `Consensus` labels the rows from their votes. Clones of the classifier learn from those labels,
    and predict the rows that they did not see. `Consensus` then takes the predictions as its prior,
    and a last clone learns from the result.

    Parameters
    ----------
    estimator : classifier
        A scikit-learn classifier or pipeline. If it takes `sample_weight`, it sees a row once for
        each class that the row may have, weighted by its probability; if not, only the likeliest.
    cv : int, splitter or list of splits
        The folds for the out-of-fold predictions. Each row must be tested once.
    classes, missing, n_threads
        As in `Votes`.

    Attributes
    ----------
    estimator_ : classifier
        The last clone. Its classes are places in `classes_`.
    classes_ : ndarray
        The classes, sorted.
    posterior_ : ndarray
        Each training row's class probabilities, given its features, votes and any gold.
    errors_, skills_, priors_
        As in `Consensus`, from the votes alone.

    See Also
    --------
    RaykarClassifier : A logistic regression learned together with its annotators.

    Notes
    -----
    It is saved as scikit-learn's models are, with `joblib.dump` or `pickle`.

    Examples
    --------
    >>> import crowdfast as cf
    >>> from sklearn.naive_bayes import GaussianNB
    >>> crowd = cf.simulate(500, 6, 2, 3, n_features=4, seed=0)
    >>> model = cf.CrowdClassifier(GaussianNB())
    >>> model = model.fit(crowd.features, crowd.votes, tasks=range(500))
    >>> model.score(crowd.features, crowd.truth) > 0.8
    True
    """

    #: For a classifier with no probabilities: what its scores are worth, and the classes' shares.
    _calibration: tuple[Trust, Floats] | None
    _witness: Any = None

    def __init__(
        self,
        estimator: Any,
        *,
        cv: Any = N_FOLDS,
        classes: object = None,
        missing: object = None,
        n_threads: int | None = None,
    ) -> None:
        self.estimator, self.cv = estimator, cv
        self.classes, self.missing, self.n_threads = classes, missing, n_threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = replace(get_tags(self.estimator).input_tags)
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
        """Learn the classifier and the workers.

        Parameters
        ----------
        X : array, frame, sparse matrix or list
            A row a task, in any form that `estimator` takes, such as texts for a pipeline.
        y, true_labels, tasks
            As for `RaykarClassifier.fit`.
        sample_weight : array, optional
            How many times each row counts for `estimator`, which must take weights.

        Returns
        -------
        self
        """
        if not (hasattr(self.estimator, "__sklearn_tags__") and is_classifier(self.estimator)):
            raise InputError(f"estimator must be a scikit-learn classifier, not {self.estimator!r}")
        if is_partitioned(X):
            raise InputError("CrowdClassifier needs X in memory; RaykarClassifier runs on Dask")
        targets = self._targets(X, y, true_labels, tasks)
        (X,), rows = indexable(X), TrainingRows.of(targets, sample_weight)
        with threads.limit(self.n_threads):
            result, labels = self._first_labels(rows)
        taught, self._calibration = ~np.isnan(labels[:, 0]), None
        folds = splits(self.cv, targets.tasks, np.where(taught, labels.argmax(axis=1), -1))
        if rows.seen or not self._is_probabilistic:
            prior, self._witness = out_of_fold(self.estimator, X, labels, rows.weights, folds)
        if not self._is_probabilistic:
            usual = labels[taught].mean(axis=0)
            self._calibration = learn_trust(labels, prior, taught, independence=1), usual
        if rows.seen:
            checked = result.ruled or rows.seen.store.outline.overlap
            workers = None if checked else partial(Confusions, smoothing=SMOOTHING)
            with threads.limit(self.n_threads):
                result = replace(result, labeller=Labeller(relabel(result, lambda: prior, workers)))
            if checked:
                labels = np.where(taught[:, None], result.local.values, np.nan)
        self.estimator_ = teach(self.estimator, X, labels, rows.weights)
        return self._keep(result)

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the log of each class's probability, from the features alone.

        If the classifier has no probabilities, its scores are calibrated on out-of-fold ones.

        Parameters
        ----------
        X : array, frame, sparse matrix or list
            A row a task.

        Returns
        -------
        ndarray
            Rows × `classes_`.
        """
        check_is_fitted(self, "estimator_")
        values = opinions(self.estimator_, X, len(self.classes_))
        if self._calibration:
            trust, usual = self._calibration
            values = trust.apply(np.tile(usual, (len(values), 1)), values, np.zeros(len(values)))
        with np.errstate(divide="ignore"):
            return np.log(values)

    def save(self, path: str | os.PathLike[str]) -> NoReturn:
        """Refuse: crowdfast's files hold no code, so they cannot hold another library's model.

        Parameters
        ----------
        path : str or path
            Nothing is written there.
        """
        raise InputError(
            "a CrowdClassifier holds a scikit-learn model, which crowdfast's files cannot; save it "
            "as scikit-learn's are, with joblib.dump(model, path)"
        )

    @property
    def n_features_in_(self) -> int:
        """The number of features that `estimator_` was fitted to."""
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """Their names, if X had any."""
        return self.estimator_.feature_names_in_

    @property
    def _is_probabilistic(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def _prior(self, X: Any) -> Floats:
        check_is_fitted(self, "estimator_")
        # The trust was learned on the folds' clones. The last one had surer labels, so is bolder.
        return opinions(
            self.estimator_ if self._witness is None else self._witness, X, len(self.classes_)
        )

    def _first_labels(self, rows: TrainingRows) -> tuple[ClassifierResult, Floats]:
        """Return the fit to the labels alone, and each row's probabilities, or NaN for none."""
        name, settings = type(self).__name__, self._settings()
        if (seen := rows.seen) is None:
            assert rows.soft is not None
            counted = replace(rows.statistics, totals=np.nansum(rows.soft, axis=0))
            nobody = Parameters.of(Confusions(counted, 1).m_step(counted.by_cause), counted)
            result = ClassifierResult(name, settings, counted, nobody, Convergence(0.0))
            return replace(result, soft_posterior=rows.soft), rows.soft
        first = quiet_consensus(seen)
        fit = Fit(first.statistics, first.parameters, first.local.values, first.convergence)
        ruled, labels = first.parameters.labels_unvoted, fit.posterior
        if not (ruled or seen.store.outline.overlap):  # nothing says how often these are wrong
            labels = seen.batch().infer_shares(first.parameters.prevalence)
        if (blank := first.local.blank) is not None:
            labels = np.where(blank[:, None], np.nan, labels)
        return replace(ClassifierResult.of_fit(name, settings, fit, seen), ruled=ruled), labels
