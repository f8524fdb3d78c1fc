"""How far workers agree. Tasks may have any number of votes; those with one say nothing here."""

from __future__ import annotations

import math
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import as_index, example, locate
from crowdfast._engine.backend import add
from crowdfast._kernels import _agreement
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_choice
from crowdfast._votes import as_votes

Level = Literal["nominal", "ordinal", "interval"]


def krippendorff_alpha(
    votes: Any, level: Level = "nominal", *, order: Any = None, n_threads: int | None = None
) -> float:
    """Return Krippendorff's alpha: 1 for full agreement, 0 for chance, NaN if undefined.

    At the ordinal and interval `level`, near misses count for more. Labels that are not numbers
    then need an `order`, lowest first, and are taken as evenly spaced.
    """
    check_choice("level", level, get_args(Level))
    votes = as_votes(votes, n_threads).store.in_memory()
    values = None if level == "nominal" else _values(votes.classes, order, level)
    table = _coincidences(votes, False, n_threads)
    totals = table.sum(axis=0)
    if values is None:
        distance = 1 - np.eye(len(totals))
    else:
        if level == "ordinal":  # a label's middle rank among all the votes
            rising = np.argsort(values)
            values[rising] = totals[rising].cumsum() - totals[rising] / 2
        distance = np.subtract.outer(values, values) ** 2
    by_chance = totals @ distance @ totals
    return (
        1 - float(np.vdot(table, distance) * (totals.sum() - 1) / by_chance)
        if by_chance
        else math.nan
    )


def fleiss_kappa(votes: Any, *, n_threads: int | None = None) -> float:
    """Return Fleiss' kappa, or NaN if undefined. Each task counts once, however many its votes."""
    table = _coincidences(as_votes(votes, n_threads).store.in_memory(), True, n_threads)
    totals = table.sum(axis=0)
    if np.count_nonzero(totals) < 2:
        return math.nan
    by_chance = totals @ totals / totals.sum()
    return float((table.trace() - by_chance) / (totals.sum() - by_chance))


def _values(classes: pd.Index, order: Any, level: Level) -> Floats:
    """Return each class's place on the scale."""
    if order is not None:
        places = locate(classes, as_index(order), loosely=True)
        if places.min() < 0:
            raise InputError(f"order= lacks the label {example(classes, int(places.argmin()))}")
        return places.astype(np.float64)
    values = pd.to_numeric(classes.to_series(), errors="coerce").to_numpy(
        np.float64, copy=True, na_value=np.nan
    )
    if not np.isfinite(values).all():
        raise InputError(
            f"the {level} level needs labels that are numbers, not "
            f"{example(classes, int(np.isfinite(values).argmin()))}; or list them in order="
        )
    return values / (np.abs(values).max() or 1)


def _coincidences(votes: GroupedVotes, by_task: bool, n_threads: int | None) -> Floats:
    """Return labels × labels: the weighted pairs of votes on one task."""
    n_classes, n_tasks = len(votes.classes), len(votes.tasks)

    def count(at: slice) -> Floats:
        table, scratch = np.zeros((n_classes, n_classes)), np.zeros((2, n_classes + 1), np.int64)
        offsets = votes.offsets[at.start : at.stop + 1]
        _agreement.coincidences(offsets, votes.codes, votes.cells.label, by_task, scratch, table)
        return table

    with threads.limit(n_threads):
        return add(threads.over(count, n_tasks, 10 + 3 * len(votes) // n_tasks))
