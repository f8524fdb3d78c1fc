"""Decide which labels are classes, and refuse columns that cannot be labels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdfast._data.columns import Column, sort_order
from crowdfast._data.doubts import Doubt
from crowdfast._data.matching import as_index, example, locate, whole_number
from crowdfast._data.numbering import recode
from crowdfast._data.vote_table import VoteTable
from crowdfast._utils.errors import InputError

MAX_CLASSES = 100_000
#: Up to the first number, any labels pass for classes. Past the second, votes must agree.
_FEW_CLASSES, _MANY_CLASSES = 50, 5_000
#: Free text and measurements agree less often than this, and true classes more.
_LEAST_AGREEMENT = 0.2
_SAMPLE_VOTES = 50_000
#: What NumPy makes of a gap in an array of text.
_NAN = "nan"


def as_classes(votes: VoteTable, classes: object, missing: object) -> Column:
    """Return the label column with the classes as its values: in their given order, or sorted."""
    label, loosely = votes.label, votes.loose_labels
    if missing is not None:
        label = label.without(locate(label.values, as_index(missing), loosely=loosely) >= 0)
    listed = None if classes is None else as_index(classes)
    if _may_hold_nan(label) and (listed is None or _NAN not in listed):
        label = label.without(np.asarray(label.values == _NAN))
    if not len(label.values):
        if votes.ticks is not None and listed is not None:
            return Column(label.codes, listed, label.name)
        if votes.partial or votes.ticks is not None:
            return label
        raise InputError(f"there are no votes: {label.name} has no labels")
    if listed is not None:
        return _among(label, listed if has_order(classes) else listed[sort_order(listed)], loosely)
    if votes.order is not None:
        levels = votes.order
        gone = (
            np.zeros(len(levels), bool)
            if missing is None
            else locate(levels, as_index(missing)) >= 0
        )
        return _among(label, levels[~gone], loosely)

    if votes.partial:
        _check_count(len(label.values), label.name)
    else:
        check_classes(label.values, label.name, lambda: _evidence(votes, label))
    refuse_minus_one(votes, classes, missing)
    return label.sorted()


def _may_hold_nan(label: Column) -> bool:
    is_text = label.values.dtype.kind in "OT"
    return is_text and (len(label.values) > _FEW_CLASSES or _NAN in label.values.tolist())


def has_order(classes: object) -> bool:
    """Return whether `classes=` gives the classes in an order, which a set does not."""
    return classes is not None and not isinstance(classes, set | frozenset)


def refuse_minus_one(
    votes: VoteTable, classes: object, missing: object, text: bool = False
) -> None:
    """Refuse -1 in a table with a column a worker, where Snorkel writes it for no vote."""
    values = votes.label.values
    if classes is not None or missing is not None or not votes.wide or len(votes.worker.codes) < 2:
        return
    numbers = values.tolist() if values.dtype.kind in "if" else []
    if text and values.inferred_type == "string":
        numbers = [whole_number(value, value) for value in values[:_MANY_CLASSES].tolist()]
    if -1 in numbers:
        raise Doubt(
            f"-1 in {votes.label.name} could mean no vote, or be a class: "
            "pass missing=-1, or classes= with -1 among them",
            [
                {"missing": -1},
                {"classes": sorted({*numbers}, key=lambda n: (isinstance(n, str), n))},
            ],
        )


def check_classes(
    classes: pd.Index, where: str, evidence: Callable[[], tuple[int, float | None]]
) -> None:
    """Refuse labels that are too many to be classes.

    `evidence` gives the number of votes and, if it is known, how often two on one task agree.
    """
    if len(classes) <= _FEW_CLASSES:
        return
    n_votes, agreement = evidence()
    if agreement is None or agreement < _LEAST_AGREEMENT:
        if len(classes) > 0.8 * n_votes:
            sign = f"nearly every value in {where} is different"
        elif len(classes) > _MANY_CLASSES and agreement is not None:
            sign = f"a task's values in {where} are seldom the same"
        else:
            return _check_count(len(classes), where)
        raise Doubt(
            f"{sign} ({len(classes):,} of them, such as {example(classes)}), so it seems not to "
            "hold labels; if it does, pass classes=",
            [{"kind": "numeric"}] * (classes.dtype.kind in "if"),
        )
    return _check_count(len(classes), where)


def _evidence(votes: VoteTable, label: Column) -> tuple[int, float | None]:
    n_votes, task = int(np.count_nonzero(label.codes >= 0)), votes.task.codes
    if votes.ticks is not None:
        return n_votes, None
    if votes.wide:
        codes = label.codes[: max(_SAMPLE_VOTES, len(votes.worker.codes))]
        task = np.arange(len(codes), dtype=np.int32) // len(votes.worker.codes)
    else:
        rows = task <= len(votes.task.values) * _SAMPLE_VOTES // len(task)
        codes, task = label.codes[rows], task[rows]

    def n_pairs(keys: NDArray[Any]) -> int:
        sizes = np.unique(keys[codes >= 0], return_counts=True)[1]
        return int(sizes @ (sizes - 1))

    within = n_pairs(task)
    return n_votes, n_pairs(task.astype(np.int64) << 32 | codes) / within if within else None


def _among(label: Column, classes: pd.Index, loosely: bool) -> Column:
    if not len(classes) or classes.hasnans:
        raise InputError("classes= must list the classes, with no NaN or None among them")
    _check_count(len(classes), "classes=")
    mapping = locate(label.values, classes, loosely=loosely)
    if mapping.min() < 0:
        raise InputError(
            f"the label {example(label.values, int(mapping.argmin()))} is not among the classes "
            f"{classes[:12].tolist()}; add it, or pass it as missing= if it means no vote"
        )
    return Column(recode(label.codes, mapping), classes, label.name)


def _check_count(n_classes: int, where: str) -> None:
    if n_classes > MAX_CLASSES:
        raise InputError(f"{where} has {n_classes:,} classes; the limit is {MAX_CLASSES:,}")
