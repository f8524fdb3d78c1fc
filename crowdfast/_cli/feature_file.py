"""`crowdfast aggregate --features`."""

from typing import TYPE_CHECKING, Any

import crowdfast
from crowdfast._cli.models import DEFAULT, find_aggregator
from crowdfast._cli.output import say
from crowdfast._cli.reading import Reading, split
from crowdfast._utils.errors import InputError, counted

if TYPE_CHECKING:
    from crowdfast._votes import Votes


def fit_with_features(reading: Reading, path: str, name: str) -> "tuple[Any, Votes]":
    """Return a classifier fitted to the tasks with votes, and then the others; and the votes."""
    from crowdfast._estimators import with_features
    from crowdfast._io.names import listed

    model = "Consensus" if name == DEFAULT else find_aggregator(name).__name__
    if model not in with_features.CLASSIFIERS:
        raise InputError(f"--features goes with --model dawid-skene or cooperative, not {name}")
    X = crowdfast.read_features(
        path, task=split(reading.task), ignore=split(reading.ignore), encoding=reading.encoding
    )
    votes, gold = reading.read(more_tasks=X.index)
    fitted = with_features.fit_with_features(X, votes, gold, model, path, reading.threads)
    say(f"  {path}: {counted(X.shape[1], 'feature')} of {counted(len(X), 'task')}")
    if unvoted := fitted.result_.local.votes.tasks[votes.n_tasks :].tolist():
        examples = listed(unvoted, 3)
        say(f"  {path}: {counted(len(unvoted), 'task')} with no votes, labelled too: {examples}")
    return fitted, votes
