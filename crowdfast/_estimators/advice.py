"""The methods by which estimators offer diagnostics. Each calls a function of the result.

Those are imported on first use, so that a fit does not wait for them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self, TypeVar

import pandas as pd

from crowdfast._engine.observations import Observations
from crowdfast._estimators.audit_advice import AuditAdvice
from crowdfast._estimators.crowd_model import CrowdModel
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError
from crowdfast._votes import as_votes

Value = TypeVar("Value")


class WorkerAdvice(CrowdModel):
    """What any model that was fitted to votes says of its tasks and workers."""

    def task_table(self) -> pd.DataFrame:
        """Describe each task.

        Returns
        -------
        DataFrame
            By task: `label`, `confidence`, `n_votes`, `tie`, `runner_up` and
            `runner_up_confidence`. A task with no votes has no label.

        Examples
        --------
        >>> import crowdfast as cf
        >>> cf.MajorityVote().fit([["a", "a", "b"]]).task_table()["runner_up"].tolist()
        ['b']
        """
        return self.result_.tasks.table()

    def worker_table(self, level: float = 0.9) -> pd.DataFrame:
        """Describe each worker.

        Parameters
        ----------
        level : float, default=0.9
            The level of the interval for each worker's accuracy.

        Returns
        -------
        DataFrame
            By worker: the estimated accuracy with its interval, the accuracy measured on gold, any
            flag, the harm done, and habits. docs/decisions.md describes the columns.

        Examples
        --------
        >>> import crowdfast as cf
        >>> crowd = cf.simulate(1000, 5, 3, 5, accuracy=[0.33, 0.8, 0.8, 0.8, 0.8])
        >>> cf.aggregate(crowd.votes).worker_table()["flag"].dropna().to_dict()
        {0: 'spammer'}
        """
        from crowdfast._diagnostics.worker_table import worker_table

        return self._diagnose(worker_table, level)

    def __str__(self) -> str:
        from crowdfast._diagnostics.summary import summarise

        return (
            self._diagnose(summarise) if self._result and len(self._result.workers) else repr(self)
        )

    def _diagnose(self, function: Callable[..., Value], *args: Any) -> Value:
        with threads.limit(self.n_threads):
            return function(self.result_, *args)


class LabelAdvice(WorkerAdvice, AuditAdvice):
    """What an aggregator says of its labels, and of further votes."""

    def next_votes(
        self,
        budget: int = 100,
        *,
        target: float | None = None,
        workers: Any = None,
        per_worker: int | None = None,
    ) -> pd.DataFrame:
        """List the tasks that would gain most from one more vote, and whom to ask.

        Parameters
        ----------
        budget : int, default=100
            The most tasks to list.
        target : float, optional
            End the list where the low end of `label_accuracy` should reach this, so that it is
            empty once that is met. Without an audit, that end is far below the estimate.
        workers : list or DataFrame, optional
            Who can be asked, or the allowed pairs of `task` and `worker`. By default, all.
        per_worker : int, optional
            The most tasks for one worker.

        Returns
        -------
        DataFrame
            By task, the neediest first: `worker`, `gain`, `label`, `confidence`, `n_votes` and
            `expected_accuracy`.

        Examples
        --------
        >>> import crowdfast as cf
        >>> model = cf.aggregate([["a", "a", None], ["b", "b", "b"], ["a", "b", None]])
        >>> model.next_votes(1)["worker"].to_dict()
        {2: 2}
        """
        from crowdfast._diagnostics.next_votes import next_votes

        return self._diagnose(next_votes, budget, target, workers, per_worker)

    def expected_accuracy(self) -> float:
        """Return the estimate of `label_accuracy`, without its interval.

        Returns
        -------
        float

        Examples
        --------
        >>> import crowdfast as cf
        >>> model = cf.aggregate(cf.simulate(200, 20).votes)
        >>> model.expected_accuracy() == model.label_accuracy().estimate
        True
        """
        return self.label_accuracy().estimate

    def accuracy_by_votes(self) -> pd.Series:
        """Forecast the accuracy if every task had 1, 2, … 100 votes from such a crowd.

        Returns
        -------
        Series
            By number of votes. It is no surer than `label_accuracy`, on which it rests.

        Examples
        --------
        >>> import crowdfast as cf
        >>> cf.aggregate(cf.simulate(500, 20).votes).accuracy_by_votes().is_monotonic_increasing
        True
        """
        from crowdfast._diagnostics.outlook import forecast

        return self._diagnose(lambda result: result.once(forecast)).copy()

    def votes_needed(self, target: float = 0.95) -> int | None:
        """Return the votes on every task at which `accuracy_by_votes` reaches `target`.

        Parameters
        ----------
        target : float, default=0.95
            The accuracy that is wanted.

        Returns
        -------
        int or None
            None if 100 votes are not enough.

        Examples
        --------
        >>> import crowdfast as cf
        >>> cf.aggregate(cf.simulate(500, 20, accuracy=0.9).votes).votes_needed(0.8)
        1
        """
        from crowdfast._diagnostics.outlook import votes_needed

        return votes_needed(self.accuracy_by_votes(), target)

    def revisit(self, votes: Any, true_labels: Any = None) -> Self:
        """Hold tasks that the model has learned from already, without counting them again.

        A saved model holds no tasks. This gives it a batch back, for audits, advice and the report.

        Parameters
        ----------
        votes
            As for `fit`.
        true_labels : optional
            Gold that the model has not learned from. It fixes its tasks' labels and measures the
            others, but changes no parameter.

        Returns
        -------
        self

        Examples
        --------
        >>> import crowdfast as cf
        >>> votes = cf.simulate(200, 10).votes
        >>> model = cf.aggregate(votes).revisit(votes[votes["task"] < 100])
        >>> len(model.labels_), int(model.worker_table()["n_votes"].sum())
        (100, 1000)
        """
        from crowdfast._diagnostics.revisited import revisit

        with threads.limit(self.n_threads):
            votes, known = as_votes(votes), self.result_.statistics
            seen = Observations.to_predict(votes.store, known.workers, known.domain)
            gold, domain = votes.store.match_gold(votes.gold_with(true_labels), known.domain)
            if len(domain) > len(known.domain):
                raise InputError("the gold has a class that the model lacks; fit the model again")
            if gold is not None and self.result_.record.n_gold.any():
                raise InputError(
                    "this model has learned from gold, and the same answers would flatter it; "
                    "fit these votes and their gold again, from the model as it was before them"
                )
            return self._keep(revisit(self.result_, replace(seen, gold=gold)))

    def _repr_html_(self) -> str | None:
        from crowdfast._diagnostics.notebook import as_html

        return self._diagnose(as_html) if self._result else None
