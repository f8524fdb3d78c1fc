"""Majority vote."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
import pandas as pd

from crowdfast._components.shares import elect
from crowdfast._components.weighted_votes import WeightedParameters, WorkerWeights, elect_by_weight
from crowdfast._data.by_id import numbers_by_id
from crowdfast._data.matching import as_ids, example, locate
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit
from crowdfast._engine.result import Start
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import reindexed
from crowdfast._estimators.consensus import Consensus
from crowdfast._estimators.estimator import Format
from crowdfast._estimators.saved.weighted_format import MajorityFit
from crowdfast._estimators.textbook import Textbook, or_data
from crowdfast._utils.arrays import Flags
from crowdfast._utils.errors import InputError, counted
from crowdfast._utils.validation import check_choice, check_number

OnMissing = Literal["error", "ignore", "value"]


@dataclass(eq=False)
class MajorityVote(Textbook):
    """Each task's commonest label, or given the workers' skills, its heaviest.

    Parameters
    ----------
    default_skill : float, optional
        The weight of a worker whom `skills` lacks, with `on_missing_skill="value"`.
    on_missing_skill : {"error", "ignore", "value"}
        Whether such a worker is an error, has no say, or has `default_skill`.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Attributes
    ----------
    labels_, probas_
        Each task's label, and its vote shares, which are not probabilities.
    priors_, errors_, skills_, log_likelihood_
        What the votes show if those labels are true.

    See Also
    --------
    aggregate : The default model, which learns whom to believe.

    Examples
    --------
    >>> import crowdfast as cf
    >>> votes = [["a", "b", "b"], ["a", "a", "b"]]
    >>> cf.MajorityVote().fit_predict(votes).tolist()
    ['b', 'a']
    >>> cf.MajorityVote().fit_predict(votes, {0: 0.9, 1: 0.4, 2: 0.4}).tolist()
    ['a', 'a']
    """

    saved_as: ClassVar[Format] = MajorityFit()
    _collapses: ClassVar[bool] = True
    # Vote shares are no probabilities, and every vote helps to make its own majority.
    _second_opinion = Consensus.fit_observations

    default_skill: float | None = None
    on_missing_skill: OnMissing = "error"

    @or_data
    def fit(self, votes: Any, skills: Any = None, *, true_labels: Any = None) -> Self:
        """Label the tasks.

        Parameters
        ----------
        votes : table, matrix, path or Votes
            A table with the columns task, worker and label, a tasks × workers matrix, or a file.
        skills : Series or dict, optional
            Each worker's weight. `predict` and `partial_fit` go on using them.
        true_labels : Series, dict, table or path, optional
            The known classes of some tasks.

        Returns
        -------
        self
        """
        return self._fit_given(votes, true_labels, skills)

    @or_data
    def fit_predict(self, votes: Any, skills: Any = None, *, true_labels: Any = None) -> pd.Series:
        """Fit, and return `labels_`."""
        return self._fit_given(votes, true_labels, skills).labels_

    @or_data
    def fit_predict_proba(
        self, votes: Any, skills: Any = None, *, true_labels: Any = None
    ) -> pd.DataFrame:
        """Fit, and return `probas_`."""
        return self._fit_given(votes, true_labels, skills).probas_

    def _skills(self) -> pd.Series:
        skills, parameters = super()._skills(), self.result_.parameters
        if isinstance(parameters, WeightedParameters):
            return skills[parameters.weights.evidence > 0]
        return skills

    def _learn(self, batch: Batch, start: Start) -> Fit:
        check_choice("on_missing_skill", self.on_missing_skill, get_args(OnMissing))
        workers, last = start.earlier.workers, start.last
        if self._given is not None:
            if _is_gold(self._given, workers, start.earlier.classes):
                raise InputError(
                    "MajorityVote's second argument is the workers' skills, but this looks like "
                    "known answers; pass them as true_labels="
                )
            return elect_by_weight(batch, start, self._weights(batch, workers))
        if last is None or not isinstance(last.parameters, WeightedParameters):
            return elect(batch, start.earlier, last=last)
        old = last.parameters.weights
        values = reindexed(old.values, last.workers, workers, old.typical)
        evidence = reindexed(old.evidence, last.workers, workers, float(old.typical != 0))
        return elect_by_weight(batch, start, WorkerWeights(values, evidence, old.typical))

    def _weights(self, batch: Batch, workers: pd.Index) -> WorkerWeights:
        """Read `skills`. A worker who is ignored has no weight, and no evidence."""
        skills, rule = numbers_by_id("skills", self._given, workers), self.on_missing_skill
        known = ~np.isnan(skills)
        if (rule == "value") != (self.default_skill is not None):
            raise InputError('default_skill and on_missing_skill="value" go together')
        if rule == "value":
            default = check_number("default_skill", self.default_skill, -1e300)
            return WorkerWeights(np.where(known, skills, default), np.ones(len(skills)), default)
        if known.all():
            return WorkerWeights.measured(skills, np.ones(len(skills)))
        if rule == "error":
            raise InputError(
                f"skills lacks {counted(int((~known).sum()), 'worker')}, such as "
                f"{example(workers, int(known.argmin()))}; see on_missing_skill=, or if it holds "
                "known answers, pass it as true_labels="
            )
        if unheard := batch.tasks.sum(_count_unheard, known[batch.cells.worker]):
            raise InputError(f"no worker with a known skill voted on {counted(unheard, 'task')}")
        return WorkerWeights(np.where(known, skills, 0), known.astype(np.float64), 0.0)


def _is_gold(given: Any, workers: pd.Index, classes: pd.Index) -> bool:
    """Return whether `given` is by task, or gives classes to ids that are not all workers."""
    if isinstance(given, dict):
        given = pd.Series([*given.values()], as_ids([*given]))
    if not isinstance(given, pd.Series) or given.index.name == "worker" or given.empty:
        return False
    labels = given.dtype.kind != "f" and locate(as_ids(given), classes).min() >= 0
    return given.index.name == "task" or (labels and locate(given.index, workers).min() < 0)


def _count_unheard(rows: Rows, heard: Flags) -> int:
    """Count the tasks that have votes, but none in a cell that is heard."""
    so_far = np.append(0, heard[rows.votes].cumsum())[rows.offsets - rows.offsets[0]]
    return int(np.count_nonzero((np.diff(so_far) == 0) & (np.diff(rows.offsets) > 0)))
