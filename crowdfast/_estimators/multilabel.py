"""The estimator for sets of options."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from crowdfast._components.multilabel.task_options import MultiLabelResult, TaskOptions, Ticker
from crowdfast._components.multilabel.tick_fit import fit_ticker, widened
from crowdfast._data.matching import example, locate
from crowdfast._engine.by_part import Parts, by_part
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import Convergence
from crowdfast._engine.store import VoteStore
from crowdfast._estimators.answer_gold import for_correcting, known_sets, split_like
from crowdfast._estimators.answer_model import AnswerModel
from crowdfast._estimators.estimator import Format
from crowdfast._estimators.saved.answer_formats import MULTILABEL_FIT
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError
from crowdfast._votes import Votes, as_votes

if TYPE_CHECKING:
    from crowdfast._diagnostics.answer_rates import RateAuditor


@dataclass(eq=False)
class MultiLabel(AnswerModel[Ticker, TaskOptions]):
    """Aggregate sets of options, learning how often each worker misses one or invents one.

    A label is a list or a set, in any order. An empty one is an answer, and None is no answer.
    Time and memory follow the ticks, not the options. Gold may be lists by task, or a table with
    a column an option that is empty where the option was not judged.

    Parameters
    ----------
    n_iter : int
        The most passes that the fit may make.
    tol : float
        Stop at this gain for each tick, or sooner once the workers have settled.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Attributes
    ----------
    labels_ : Series
        Each task's list of the options that are likelier present than not.
    probas_ : DataFrame
        Tasks × options: the probability that each is present. It is made on first use.
    priors_ : Series
        The share of tasks that have each option, by the votes alone.

    Examples
    --------
    >>> import crowdfast as cf
    >>> votes = {
    ...     "task": [1, 1, 1, 2, 2, 2, 3, 3, 3],
    ...     "worker": ["ann", "bo", "cy"] * 3,
    ...     "label": [["cat", "dog"], ["dog", "cat"], ["cat"], [], [], [], *[["dog"]] * 3],
    ... }
    >>> cf.MultiLabel().fit(votes).labels_.tolist()
    [['cat', 'dog'], [], ['dog']]
    """

    saved_as: ClassVar[Format] = MULTILABEL_FIT

    @property
    def labels_(self) -> pd.Series:
        """Each task's list of options; None if it has neither answers nor gold."""
        return self.result_.tasks.view(TaskOptions.labels)

    @property
    def probas_(self) -> pd.DataFrame:
        """The probability of each option on each task."""
        return self.result_.tasks.view(TaskOptions.frame)

    @property
    def priors_(self) -> pd.Series:
        """The share of tasks that have each option."""
        model = self.result_.model
        odds = model.rates.factors.prevalence
        return pd.Series(odds / (1 + odds), model.domain.labels)

    def fit_predict(self, votes: Any, true_labels: Any = None) -> pd.Series:
        """Fit, and return `labels_`."""
        return self.fit(votes, true_labels).labels_

    def fit_predict_proba(self, votes: Any, true_labels: Any = None) -> pd.DataFrame:
        """Fit, and return `probas_`."""
        return self.fit(votes, true_labels).probas_

    def predict(self, votes: Any) -> pd.Series:
        """Label new tasks without changing the model. Unseen workers count as typical ones."""
        return self._predict(votes).view(TaskOptions.labels)

    def predict_proba(self, votes: Any) -> pd.DataFrame:
        """Return the probability of each option on new tasks."""
        return self._predict(votes).view(TaskOptions.frame)

    def task_table(self) -> pd.DataFrame:
        """Return each task's options, its answers, and the option that is least sure.

        `confidence` is the probability that this option was rightly put in or left out.
        """
        return self.result_.tasks.view(TaskOptions.table)

    def option_table(self) -> pd.DataFrame:
        """Return a row for each option that was ticked on a task, with its probability and ticks.

        Unlike `probas_`, it stays small however many options there are.
        """
        return self.result_.tasks.view(TaskOptions.option_table)

    def worker_table(self, level: float = 0.9) -> pd.DataFrame:
        """Return each worker's recall with an interval at `level`, false alarms, and any flag.

        docs/multilabel.md describes the columns.
        """
        from crowdfast._diagnostics.ticker_table import ticker_table

        return ticker_table(self.result_.model, self.result_.workers, level)

    def rates(self, level: float = 0.95, by: Any = None) -> pd.DataFrame:
        """Estimate the share of tasks that truly have each option, overall or in each group.

        Parameters
        ----------
        level : float
            The intervals' confidence.
        by : str, Series, dict or function, optional
            Each task's group: a kept column's name, or a value for each task id.

        Returns
        -------
        DataFrame
            By group and option: `rate`, `low`, `high`, `n_tasks`, `n_audited` and `basis`. Without
            a random audit among the gold, `basis` is "unaudited" and there is no interval.
        """
        with threads.limit(self.n_threads):
            return self._auditor().rates(level, by)

    def _auditor(self) -> RateAuditor:
        from crowdfast._diagnostics.answer_rates import RateAuditor

        return RateAuditor(self.result_)

    def _summary(self) -> str:
        from crowdfast._diagnostics.ticker_table import summarise_sets

        return summarise_sets(self.result_)

    def _read(self, votes: Any) -> Votes:
        if (votes := as_votes(votes, kind="multilabel")).kind != "multilabel":
            raise InputError(
                'these votes were read as single answers; read them with kind="multilabel", or '
                "with split= for text such as 'a|b'"
            )
        return votes

    def _gold(self, votes: Votes, true_labels: Any) -> Any:
        return split_like(votes, votes.gold_with(true_labels))

    def _learn(
        self,
        store: VoteStore,
        workers: pd.Index,
        true_labels: Any,
        stopping: Stopping,
        last: MultiLabelResult | None,
    ) -> tuple[Ticker, Convergence, pd.DataFrame | None]:
        own = store.outline.domain
        domain = last.model.domain.including(own.labels) if last else own
        if not len(domain):
            raise InputError("no answer ticks any option; name the options with classes=")
        gold, domain = known_sets(true_labels, store, domain)
        earlier = widened(last.model, locate(workers, last.workers), domain) if last else None
        chosen, drawn = for_correcting(gold, store)
        return *fit_ticker(store, workers, domain, chosen, stopping, earlier, drawn), gold

    def _known(self, store: VoteStore, true_labels: Any, model: Ticker) -> pd.DataFrame | None:
        gold, domain = known_sets(true_labels, store, model.domain)
        if len(domain) > len(model.domain):
            raise InputError("the gold has an option that the model lacks; fit the model again")
        return gold

    def _infer(
        self, store: VoteStore, workers: pd.Index, model: Ticker, gold: pd.DataFrame | None
    ) -> Parts[TaskOptions]:
        own = store.outline
        ticked = own.domain.labels[np.unique(own.cells.label)[:-1]]
        if (found := model.domain.locate(ticked)).min(initial=0) < 0:
            raise InputError(
                f"the option {example(ticked, int(found.argmin()))} is not among the model's "
                f"{model.domain.labels[:12].tolist()}; partial_fit accepts new options"
            )
        return by_part(store, TaskOptions.of, workers, model, gold)
