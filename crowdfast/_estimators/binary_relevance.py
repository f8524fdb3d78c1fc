"""Multi-label answers, one option at a time."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdfast._data.cells import Cells
from crowdfast._data.domain import Domain
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.numbering import number_integers
from crowdfast._data.other_answers import answers_of, option_lists
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._estimators.estimator import Configurable
from crowdfast._estimators.majority import MajorityVote
from crowdfast._estimators.textbook import is_empty, or_data
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_kind
from crowdfast._votes import as_votes

MAX_VOTES = 1_000_000_000  # answers × options, all of which the options' models keep

_TICKED = Domain(pd.Index([0, 1]))


@dataclass(eq=False)
class BinaryRelevance(Configurable):
    """Aggregates sets of options, by asking of each option whether it was ticked.

    Parameters
    ----------
    base_aggregator : aggregator
        Each option gets a new one with its settings. By default, `MajorityVote`.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Attributes
    ----------
    labels_ : Series
        Each task's list of options.
    aggregators_ : dict
        Each option's fitted aggregator, whose classes are 0 and 1.

    See Also
    --------
    MultiLabel : It learns about workers across options, gives probabilities, and can be saved.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdfast as cf
    >>> sets = [["house", "tree"], ["house"], ["house", "tree", "grass"]]
    >>> votes = pd.DataFrame({"task": "t1", "worker": ["a", "b", "c"], "label": sets})
    >>> cf.BinaryRelevance().fit_predict(votes).to_dict()
    {'t1': ['house', 'tree']}
    """

    base_aggregator: Aggregator = field(default_factory=MajorityVote)
    n_threads: int | None = field(default=None, kw_only=True)

    @or_data
    def fit(self, votes: Any) -> Self:
        """Fit an aggregator to each option.

        Parameters
        ----------
        votes : table, path or Votes
            A table in memory with the columns task, worker and label, whose labels are lists.

        Returns
        -------
        self
        """
        check_kind("base_aggregator", self.base_aggregator, Aggregator)
        if is_empty(votes):
            self.aggregators_: dict[Any, Aggregator] = {}
            self.labels_: pd.Series = pd.Series([], dtype=float, name="agg_label")
            return self
        with threads.limit(self.n_threads):
            sets = as_votes(votes, kind="multilabel").store.in_memory()
            models = self._fit_options(sets)
        options = sets.classes.to_numpy(object)
        task, option = np.nonzero(np.column_stack([m.result_.local.argmax for m in models]))
        ends = np.bincount(task, minlength=len(sets.tasks)).cumsum()
        lists = option_lists(sets.classes, option, ends)
        self.labels_ = pd.Series(lists, sets.tasks, name="agg_label")
        self.aggregators_ = dict(zip(options, models, strict=True))
        return self

    @or_data
    def fit_predict(self, votes: Any) -> pd.Series:
        """Fit, and return `labels_`."""
        return self.fit(votes).labels_

    def _fit_options(self, sets: GroupedVotes) -> list[Aggregator]:
        if sets.domain.kind != "multilabel":
            raise InputError("these votes were read as single answers; read them as multilabel")
        answers, n_options = answers_of(sets), len(sets.domain)
        if len(answers) * n_options > MAX_VOTES:
            raise InputError(
                f"{len(answers):,} answers × {n_options:,} options is past the limit of "
                f"{MAX_VOTES:,}; use MultiLabel"
            )
        labels, unticked = sets.cells.label[sets.codes], 2 * sets.cells.worker[answers.codes]
        sizes = np.diff(np.flatnonzero(labels == n_options), append=len(labels))
        answer = np.arange(len(answers), dtype=np.int32).repeat(sizes)
        by_option = answer[labels.astype(np.min_scalar_type(n_options)).argsort(kind="stable")]
        ticks = np.split(by_option, np.bincount(labels).cumsum()[:n_options])[:n_options]
        kind, settings = type(self.base_aggregator), self.base_aggregator.get_params(deep=False)

        def fit(ticked: Codes) -> Aggregator:
            keys = unticked.copy()
            keys[ticked] += 1
            codes, pairs = number_integers(keys)
            cells = Cells(len(sets.workers), 2, pairs >> 1, np.full_like(pairs, -1), pairs & 1)
            return kind(**settings).fit(replace(answers, domain=_TICKED, cells=cells, codes=codes))

        return threads.map(fit, ticks, 10 * len(answers) * n_options)
