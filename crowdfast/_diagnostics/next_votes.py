"""Choose the tasks that most need another vote, and whom to ask."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.cells import sum_by
from crowdfast._diagnostics.default_model import default_fit
from crowdfast._diagnostics.labels.accuracy import LEVEL, label_accuracy
from crowdfast._diagnostics.labels.evidence import evidence
from crowdfast._diagnostics.roster import Roster
from crowdfast._diagnostics.shared_errors import error_correlation, independent_votes
from crowdfast._diagnostics.standings import standings
from crowdfast._engine.model import crowd_confusion
from crowdfast._engine.posterior import DensePosterior, nullable, optional
from crowdfast._engine.result import FitResult
from crowdfast._kernels import _tasks
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Floats, Offsets
from crowdfast._utils.validation import check_count, check_number

_EXACT_UP_TO = 16  # classes; with more, a task's unlikely ones are taken together
_LIKELIEST = 4  # classes of a task that are told apart, where they are very many
_NEGLIGIBLE = 0.01  # beside the likeliest class
_MOST_CORRELATION = 0.9  # so that some task is always worth a vote


def next_votes(
    result: FitResult, budget: int, target: float | None, workers: Any, per_worker: int | None
) -> pd.DataFrame:
    """Return the table that `LabelAdvice.next_votes` describes."""
    budget, tasks = check_count("budget", budget, 0), result.local
    roster, n_votes = Roster(result, workers), tasks.votes.votes_per_task
    nobody, novelty = len(roster.names), _novelty(result)
    found = evidence(result)
    # An audit speaks for the other tasks only while it gets further votes as they do.
    audited = found.sample.places if found.sample.drawn else np.empty(0, np.int64)
    posterior, pooled = _posterior_and_counts(default_fit(result), audited)

    def plan(among: slice | Offsets, room: int) -> tuple[Offsets, Codes, Floats, Floats]:
        places = np.arange(len(n_votes))[among]
        ranks = roster.assign(places, room)
        edges = roster.edges[ranks]
        # Whatever a worker knows beyond the crowd shares none of its errors.
        weight = 1 - (1 - novelty[n_votes[among]]) * (1 - np.maximum(edges, 0))
        if workers is not None:
            weight[ranks == nobody] = 0
        gain, corrected = _gains(pooled, posterior[among], edges)
        best = _largest(gain * weight, budget)
        return places[best], ranks[best], gain[best] * weight[best], corrected[best] * weight[best]

    chosen, ranks, gain, corrected = plan(slice(None), len(n_votes))
    if per_worker is not None:  # the neediest tasks have first choice
        chosen, ranks, gain, corrected = plan(chosen, check_count("per_worker", per_worker))

    now = label_accuracy(found, LEVEL)
    # A task's first vote makes a label, and leaves the others' accuracy as it is.
    raised = np.append(0, corrected * found.open[chosen]).cumsum() / max(found.open.sum(), 1)
    labelled = np.ones(len(chosen), bool) if tasks.blank is None else ~tasks.blank[chosen]
    label = np.where(labelled, found.label[chosen], -1)
    names = tasks.classes.array if labelled.all() else nullable(tasks.classes)
    columns = {
        "worker": optional(roster.names, np.where(ranks == nobody, -1, ranks)),
        "gain": gain,
        "label": names.take(label, allow_fill=not labelled.all()),
        "confidence": np.where(labelled, found.confidence[chosen], np.nan),
        "n_votes": n_votes[chosen],
        "expected_accuracy": np.minimum(now.estimate + raised[1:], 1),
    }
    table = pd.DataFrame(columns, tasks.votes.tasks[chosen])
    if target is None:
        return table
    return table[~labelled | (now.low + raised[:-1] < check_number("target", target, 0, 1))]


def _novelty(result: FitResult) -> Floats:
    """Return how much of an independent vote one more adds, after 0, 1, 2 … votes on a task.

    Where workers err together, this keeps a task that divides everyone from taking every vote.
    """
    correlation = min(np.nan_to_num(error_correlation(default_fit(result))), _MOST_CORRELATION)
    n_votes = np.arange(result.local.votes.votes_per_task.max() + 2)
    return np.diff(independent_votes(n_votes, correlation))


def _posterior_and_counts(result: FitResult, unseen: Offsets) -> tuple[Floats, Floats]:
    """Return tasks × classes, and labels × classes of the votes by workers without a flag.

    The gold of the `unseen` tasks is left out. Of many classes,
    each task's likeliest few stand for themselves and for all the others.
    """
    standing, tasks = standings(result), result.local
    cells, counts = standing.record.cells, standing.record.counts
    trusted = np.where(standing.flags[cells.worker] < 0, cells.label, np.int32(-1))
    pooled = sum_by(trusted, cells.n_classes, counts)
    held_out = evidence(result).rows(unseen)
    if not cells.collapsed and isinstance(tasks, DensePosterior):
        values = tasks.values.copy() if len(unseen) else tasks.values
        if len(unseen):
            values[unseen] = held_out
        return values, pooled
    right = cells.right(counts)[trusted >= 0].sum()
    wrong, top = pooled.sum() - right, tasks.top(_LIKELIEST)[1]
    top[unseen] = -np.sort(-held_out)[:, : top.shape[1]]
    n_others = _EXACT_UP_TO - top.shape[1]
    others = np.maximum(1 - top.sum(axis=1, keepdims=True), 0) / n_others
    pooled = np.where(np.eye(_EXACT_UP_TO), right, wrong / (_EXACT_UP_TO - 1)) / _EXACT_UP_TO
    return np.hstack([top, others.repeat(n_others, axis=1)]), pooled


def _gains(pooled: Floats, posterior: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """Return what `_tasks.gains` finds, where a typical worker answers as `pooled` counts."""
    n_classes = len(pooled)
    confusion = np.ascontiguousarray(crowd_confusion(pooled).T)
    usual = np.average(confusion, 0, pooled.sum(axis=0) + 1)
    negligible = _NEGLIGIBLE if n_classes > _EXACT_UP_TO else 0.0
    gain, corrected = np.empty((2, len(posterior)))

    def fill(at: slice) -> None:
        scratch, out = np.empty((4, n_classes)), (gain[at], corrected[at])
        _tasks.gains(posterior[at], confusion, usual, edges[at], negligible, scratch, *out)

    threads.over(fill, len(posterior), 10 * n_classes)
    return gain, corrected


def _largest(gain: Floats, most: int) -> Offsets:
    """Return the places of at most `most` positive gains, largest first, and ties in order."""
    least = np.partition(gain, -most)[-most] if 0 < most < len(gain) else 0
    places = np.flatnonzero((gain >= least) & (gain > 0))
    return places[np.argsort(-gain[places], kind="stable")[:most]]
