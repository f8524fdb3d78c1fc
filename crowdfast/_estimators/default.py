"""The one call that most users need."""

from typing import Any

import crowdfast
from crowdfast._estimators.consensus import Consensus
from crowdfast._votes import Votes, are_paths


def aggregate(votes: Any, true_labels: Any = None, **options: Any) -> Consensus:
    """Fit the recommended model to `votes`, and return it.

    The options are those of `Votes`, such as `classes`, `missing` and `repeats`, or for files
    those of `read_votes`.
    """
    n_threads = options.pop("n_threads", None)
    if options:
        read = crowdfast.read_votes if are_paths(votes) else Votes
        votes = read(votes, n_threads=n_threads, **options)
    return Consensus(n_threads=n_threads).fit(votes, true_labels)
