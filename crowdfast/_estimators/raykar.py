"""A classifier learned together with its annotators' quality (Raykar et al., 2010)."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from crowdfast._components.copying import with_leaders
from crowdfast._components.linear_weights import LinearParameters
from crowdfast._components.regression.joint_fit import JointFit, Penalty, Regression
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import N_ITER, TOL, Stopping
from crowdfast._engine.model import SMOOTHING
from crowdfast._engine.observations import Observations
from crowdfast._engine.result import FitResult
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.block_labels import relabel_on_cluster
from crowdfast._estimators.classifier_result import ClassifierResult, Labeller
from crowdfast._estimators.labelling import rule_model
from crowdfast._estimators.linear import LinearClassifier
from crowdfast._estimators.saved.classifier_formats import LINEAR_FIT
from crowdfast._estimators.targets import sorted_domain
from crowdfast._estimators.training_rows import TrainingRows
from crowdfast._estimators.vote_classifier import whole_or_not
from crowdfast._utils import threads
from crowdfast._utils.arrays import Flags, Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.threads import blas_on_one_thread
from crowdfast._utils.validation import check_number
from crowdfast._votes import is_partitioned


class RaykarClassifier(LinearClassifier):
    """Logistic regression on noisy votes, each worker with a confusion matrix.

    The features help to judge the workers, and the workers' quality decides how far each vote
    counts. Labelling rules are recognised, and learned from through `Consensus`.

    Parameters
    ----------
    C : float or "auto"
        The inverse strength of the L2 penalty. A number is as in scikit-learn's
        `LogisticRegression`. "auto" penalises the standardised features, so that their units do
        not matter, with the strength that maximises the evidence.
    smoothing, n_iter, tol, accelerate, n_threads
        As in `DawidSkene`.
    classes, missing
        As in `Votes`.

    Attributes
    ----------
    classes_ : ndarray
        The classes, sorted.
    coef_, intercept_ : ndarray
        The weights on the features as they were given. With two classes there is one row.
    C_ : float
        The `C` that was used. If it was chosen, it is that of the standardised features.
    posterior_ : ndarray
        Each training row's class probabilities, given its features, votes and any gold. They are
        those of `Consensus` with out-of-fold predictions as its prior, worked out on first use.
    errors_, skills_, priors_, n_iter_, converged_, log_likelihood_
        As in `DawidSkene`.

    See Also
    --------
    CrowdClassifier : Any scikit-learn classifier, learned from votes.

    References
    ----------
    Raykar, Yu, Zhao, Valadez, Florin, Bogoni and Moy (2010). Learning from crowds. Journal of
    Machine Learning Research 11, 1297-1322.

    MacKay (1992). The evidence framework applied to classification networks. Neural Computation
    4(5), 720-736.

    Examples
    --------
    >>> import crowdfast as cf
    >>> crowd = cf.simulate(500, 6, 2, 3, n_features=4, seed=0)
    >>> model = cf.RaykarClassifier().fit(crowd.features, crowd.votes, tasks=range(500))
    >>> model.score(crowd.features, crowd.truth) > 0.8
    True
    >>> model.posterior_.shape
    (500, 2)
    """

    saved_as = LINEAR_FIT

    def __init__(
        self,
        C: float | str = "auto",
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
        X : array, frame or sparse matrix
            A row a task.
        y : table, matrix, sequence, path or Votes
            Long votes; votes with a row a task and a column a worker, NaN for none; one column of
            labels; or soft labels. Whatever has ids is joined to X by id.
        true_labels : Series, dict, table, path or sequence, optional
            Known classes by task, or one a row with NaN for unknown.
        tasks : sequence, optional
            The rows' ids, if they are not X's index.
        sample_weight : array, optional
            How many times each row counts, with its votes.

        Returns
        -------
        self
        """
        stopping = Stopping(self.n_iter, self.tol, self.accelerate)
        regression = Regression(self._penalty(), self._annotators(), stopping)
        with threads.limit(self.n_threads), blas_on_one_thread():
            if is_partitioned(X):
                seen, matrix = self._partitioned(X, y, true_labels, tasks, sample_weight), None
                rows = TrainingRows(seen, Statistics.empty(seen.workers, seen.domain), None, None)
            else:
                matrix = self._validated(X, reset=True)
                rows = TrainingRows.of(self._targets(X, y, true_labels, tasks), sample_weight)
            rows = replace(rows, teacher=rule_model(rows.seen) if rows.seen else None)
            learn = Regression.fit if rows.teacher else self._learn
            found = learn(regression, rows.batch(matrix), rows.statistics)
            result = self._result_of(found, rows, regression, matrix)
            if result.ruled and matrix is not None:
                # Rules say little of each row, so learn again from what the features added to them.
                rows = replace(rows, teacher=None, soft=result.local.values)
                found = regression.fit(rows.batch(matrix), rows.statistics)
                result = self._result_of(found, rows, regression, matrix)
        return self._keep(result)

    def _penalty(self) -> Penalty | None:
        if not isinstance(self.C, str):
            return Penalty(check_number("C", self.C, 1e-100, np.inf), standardised=False)
        if self.C != "auto":
            raise InputError(f'C must be a number above 0, or "auto", not {self.C!r}')
        return None

    def _partitioned(self, X: Any, y: Any, gold: Any, tasks: Any, weights: Any) -> Observations:
        from crowdfast._engine.dask.partitioned_votes import PartitionedVotes
        from crowdfast._engine.dask.prediction import example_row

        if tasks is not None:
            raise InputError("on Dask, the tasks' ids are X's index, not tasks=")
        if weights is not None:
            raise InputError("sample_weight needs X in memory")
        self._validated(example_row(X), reset=True)
        store = PartitionedVotes.with_features(X, y, classes=self.classes, missing=self.missing)
        outline = store.outline
        return Observations.further(store, gold, outline.workers, sorted_domain(outline.domain))

    def _learn(self, regression: Regression, batch: Batch, statistics: Statistics) -> JointFit:
        return regression.fit(batch, statistics)

    def _result_of(
        self, found: JointFit, rows: TrainingRows, regression: Regression, matrix: Any
    ) -> ClassifierResult:
        fit, chosen = found.fit, found.penalty.C if found.penalty.standardised else None
        weights = self._weights(fit.weights[:-1].T.copy(), fit.weights[-1])
        parameters = LinearParameters(**vars(fit.parameters), **weights, chosen=chosen)
        result = ClassifierResult.of_fit(
            type(self).__name__, self._settings(), replace(fit, parameters=parameters), rows.seen
        )
        if rows.seen is None:
            return replace(result, soft_posterior=fit.posterior)
        result = replace(result, ruled=found.scaling.soft)
        if matrix is not None:
            return self._with_labeller(result, matrix, partial(_refit, regression, found, rows))
        if self._keeps_own_model(result):
            return result
        return replace(result, labeller=Labeller(partial(relabel_on_cluster, result)))

    def _keep(self, result: FitResult) -> Self:
        assert isinstance(result.parameters, LinearParameters)
        self.C_ = float(result.parameters.chosen or result.settings["C"])
        return super()._keep(result)


def _refit(
    regression: Regression, whole: JointFit, rows: TrainingRows, matrix: Any, chosen: Flags
) -> Floats:
    nobody = with_leaders(rows.statistics, whole.fit.statistics.leaders)
    return regression.refit(whole, rows.batch(matrix, chosen), nobody)
