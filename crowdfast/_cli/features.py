"""`crowdfast aggregate --features`."""

from typing import TYPE_CHECKING, Any

import crowdfast
from crowdfast._cli.models import DEFAULT, find_aggregator
from crowdfast._cli.output import say
from crowdfast._cli.reading import Reading, split
from crowdfast._utils.errors import InputError, counted

if TYPE_CHECKING:
    from crowdfast._votes import Votes

#: The classifier that adds features to each model of the workers.
_CLASSIFIERS = {"DawidSkene": "RaykarClassifier", "Cooperative": "CooperativeClassifier"}


def fit_with_features(reading: Reading, path: str, name: str) -> "tuple[Any, Votes]":
    """Return a classifier fitted to the tasks with votes, and then the others; and the votes."""
    from crowdfast._io.names import listed

    workers = "DawidSkene" if name in (DEFAULT, "consensus") else find_aggregator(name).__name__
    if workers not in _CLASSIFIERS:
        raise InputError(f"--features goes with --model dawid-skene or cooperative, not {name}")
    X = crowdfast.read_features(
        path, task=split(reading.task), ignore=split(reading.ignore), encoding=reading.encoding
    )
    votes, gold = reading.read(more_tasks=X.index)
    rows = X.index.get_indexer(votes.tasks)
    if len(lost := votes.tasks[rows < 0].tolist()):
        raise InputError(
            f"{path} has no features for {counted(len(lost), 'task')} of the votes: "
            f"{listed(lost, 3)}; its own ids are like {X.index[0]!r}"
        )
    unvoted = X.index.delete(rows)
    say(f"  {path}: {counted(X.shape[1], 'feature')} of {counted(len(X), 'task')}")
    if len(unvoted):
        examples = listed(unvoted.tolist(), 3)
        say(f"  {path}: {counted(len(unvoted), 'task')} with no votes, labelled too: {examples}")

    classifier = getattr(crowdfast, _CLASSIFIERS[workers])(n_threads=reading.threads)
    return classifier.fit(X.loc[votes.tasks.append(unvoted)], votes, true_labels=gold), votes
