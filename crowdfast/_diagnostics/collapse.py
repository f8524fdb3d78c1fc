"""Notice a fit whose labels have parted from the votes.

EM can explain the votes with classes that mean something else: which rule fired, or which batch a
task came in. Nothing in its likelihood shows that, but the tasks that are uncontested do.
"""

from __future__ import annotations

import numpy as np

from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import example
from crowdfast._engine.posterior import LocalPosterior
from crowdfast._engine.result import FitResult
from crowdfast._engine.store import LocalVotes
from crowdfast._kernels import _weighting
from crowdfast._utils.arrays import Offsets
from crowdfast._utils.errors import warn

NEARLY_ALL = 0.75  # of a task's votes make it uncontested; a sound fit may overturn two in three
FEWEST = 10  # tasks of a class; fewer show nothing

_SAMPLE = 50_000  # tasks that are looked at


def warn_of_collapse(result: FitResult) -> None:
    """Warn if most of the uncontested tasks of any class got another label, or it got no task."""
    if result.observations is None:
        return
    if local := result.tasks.in_memory:
        counts = _count(local)
    else:
        model = FitResult("", {}, result.statistics, result.parameters, result.convergence)
        counts = result.observations.store.sum(_predict_and_count, model)
    voted, uncontested, overturned, labelled = counts
    emptied = (voted >= FEWEST) & (labelled == 0)
    lost = (uncontested >= FEWEST) & (2 * overturned > uncontested)
    if emptied.any():
        label = example(result.classes, int((voted * emptied).argmax()))
        what = f"labelled no task {label}, though that has most of the votes on some"
    elif lost.any():
        worst = int((overturned * lost).argmax())
        share, label = overturned[worst] / uncontested[worst], example(result.classes, worst)
        what = f"overturned {share:.0%} of the tasks whose votes were all, or nearly all, {label}"
    else:
        return
    warn(
        f"{result.name} {what}. Its assumptions may not suit these votes, as with labelling rules, "
        "judges who err alike, or batches sorted by class; compare it with crowdfast.aggregate"
    )


def _predict_and_count(votes: GroupedVotes, model: FitResult) -> Offsets:
    if not len(votes):
        return np.zeros((4, len(model.classes)), np.int64)
    local = model.predict(LocalVotes(votes)).in_memory
    assert local
    return _count(local)


def _count(posterior: LocalPosterior) -> Offsets:
    """Return the counts of `_weighting.count_overturned`."""
    votes, n_classes = posterior.votes, len(posterior.domain)
    tasks = votes.offsets, votes.codes, posterior.gold, posterior.cell_labels, posterior.argmax
    counts, step = np.zeros((4, n_classes), np.int64), 1 + len(votes.tasks) // _SAMPLE
    _weighting.count_overturned(*tasks, step, NEARLY_ALL, counts)
    if (counts[3] < (counts[0] >= FEWEST)).any():  # a sample cannot show that a class has no task
        counts[3] = np.bincount(posterior.argmax, minlength=n_classes)
    return counts
