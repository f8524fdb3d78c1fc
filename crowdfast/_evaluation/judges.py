"""How many independent votes a task's votes are worth."""

from typing import Any

import numpy as np

from crowdfast._data.gold import match_gold
from crowdfast._diagnostics.shared_errors import correlation, error_correlation, independent_votes
from crowdfast._engine.posterior import DensePosterior
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._estimators.default import aggregate
from crowdfast._utils import threads
from crowdfast._votes import as_votes


def effective_judges(votes: Any, true_labels: Any = None, *, n_threads: int | None = None) -> float:
    """Return how many independent votes a task's votes are worth: n / (1 + (n − 1) ρ).

    n is the mean number of votes a task, and ρ the correlation between two workers' errors on one
    task, taken as 0 if below. Errors are measured on the tasks in `true_labels`. Without those they
    are estimated by the default model, or by `votes` if that is a fitted aggregator.
    """
    with threads.limit(n_threads):
        if isinstance(votes, Aggregator):
            model, grouped = votes, votes.result_.local.votes
        else:
            model, votes = None, as_votes(votes)
            grouped, true_labels = votes.store.in_memory(), votes.gold_with(true_labels)
        gold, domain = match_gold(true_labels, grouped.tasks, grouped.domain)
        if gold is None:
            shared = error_correlation((model or aggregate(votes)).result_)
        else:
            known = np.flatnonzero(gold >= 0).astype(np.int32)
            chosen, truth = (
                grouped.take(known, grouped.tasks[known]),
                np.eye(len(domain))[gold[known]],
            )
            shared = correlation(DensePosterior(chosen, domain, None, truth))
    n = len(grouped) / np.count_nonzero(grouped.votes_per_task)
    return float(independent_votes(n, shared)) if n > 1 else 1.0
