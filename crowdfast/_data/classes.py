"""Decide which labels are classes, and refuse columns that cannot be labels."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from crowdfast._data.columns import Column, sort_order
from crowdfast._data.matching import as_index, example, locate
from crowdfast._data.numbering import recode
from crowdfast._data.vote_table import VoteTable
from crowdfast._utils.errors import InputError

MAX_CLASSES = 5_000


def as_classes(votes: VoteTable, classes: object, missing: object) -> Column:
    """Return the label column with the sorted classes as its values."""
    label, loosely = votes.label, votes.loose_labels
    if missing is not None:
        label = label.without(locate(label.values, as_index(missing), loosely=loosely) >= 0)
    if not len(label.values):
        if votes.partial:
            return label
        raise InputError(f"there are no votes: {label.name} has no labels")
    if classes is not None:
        return _among(label, as_index(classes), loosely)

    if votes.partial:
        _check_count(len(label.values), label.name)
    else:
        check_classes(label.values, lambda: int(np.count_nonzero(label.codes >= 0)), label.name)
    numeric = label.values.dtype.kind in "if"
    several_workers = votes.wide and len(votes.worker.codes) > 1
    if several_workers and missing is None and numeric and -1 in label.values:
        raise InputError(
            f"-1 in {label.name} could mean no vote, or be a class: "
            "pass missing=-1, or classes= with -1 among them"
        )
    return label.sorted()


def check_classes(classes: pd.Index, count_votes: Callable[[], int], where: str) -> None:
    """Refuse labels that are too many to be classes."""
    if len(classes) > 50 and len(classes) > 0.8 * count_votes():
        raise InputError(
            f"nearly every value in {where} is different ({len(classes):,} of them, such as "
            f"{example(classes)}), so it seems not to hold labels; if it does, pass classes="
        )
    _check_count(len(classes), where)


def _among(label: Column, classes: pd.Index, loosely: bool) -> Column:
    if not len(classes) or classes.hasnans:
        raise InputError("classes= must list the classes, with no NaN or None among them")
    _check_count(len(classes), "classes=")
    classes = classes[sort_order(classes)]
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
