"""How many independent votes a task's votes are worth."""

from typing import Any

import numpy as np

from crowdfast._data.gold import match_gold
from crowdfast._diagnostics.audits.gold_sample import random_gold
from crowdfast._diagnostics.default_model import default_fit
from crowdfast._diagnostics.labels.evidence import Evidence
from crowdfast._diagnostics.shared_errors import (
    error_correlation,
    gold_correlation,
    independent_votes,
)
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._estimators.consensus import Consensus
from crowdfast._utils import threads
from crowdfast._votes import as_votes


def effective_judges(votes: Any, true_labels: Any = None, *, n_threads: int | None = None) -> float:
    """Return how many independent votes a task's votes are worth: n / (1 + (n − 1) ρ).

    n is the mean number of votes a task, and ρ the correlation between two workers' errors on one
    task, taken as 0 if below. Errors are measured on the gold that is a random sample. Without
    such gold, the default model estimates them.

    Parameters
    ----------
    votes : table, matrix, path, Votes or fitted aggregator
        An aggregator stands for its votes and its gold.
    true_labels : Series, dict, table or path, optional
        The known classes of some tasks.
    n_threads : int, optional
        At most this many threads.

    Returns
    -------
    float
        From 1 to n, or NaN if no worker both errs and is right.

    References
    ----------
    Kish (1965), Survey Sampling: the design effect of a cluster.

    Examples
    --------
    >>> import crowdfast as cf
    >>> twins = [["a", "a"], ["a", "a"], ["b", "b"], ["b", "b"]]
    >>> cf.effective_judges(twins, ["a", "a", "a", "b"])
    1.0
    """
    with threads.limit(n_threads):
        if isinstance(votes, Aggregator):
            found, result = Evidence(votes.result_, true_labels), votes.result_
            grouped, domain = found.tasks.votes, found.domain
            gold = found.gold if len(found.places) else None
        else:
            result, votes = None, as_votes(votes)
            grouped = votes.store.in_memory()
            gold, domain = match_gold(votes.gold_with(true_labels), grouped.tasks, grouped.domain)
        if gold is not None and len(at := random_gold(grouped, gold, domain).places):
            chosen = grouped.take(at.astype(np.int32), grouped.tasks[at])
            labels = domain.locate(grouped.classes)[grouped.cells.label]
            shared = gold_correlation(chosen, labels, gold[at])
        else:
            result = result or Consensus().fit(votes, true_labels).result_
            shared = error_correlation(default_fit(result))
    n = len(grouped) / np.count_nonzero(grouped.votes_per_task)
    return float(independent_votes(n, shared)) if n > 1 else 1.0
