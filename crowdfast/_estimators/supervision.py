"""Choose the model of a classifier's `y`, and match known classes to its rows."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from crowdfast._components.discriminant.reports import CrowdVotes, FlippedLabels, Reports
from crowdfast._components.discriminant.soft_labels import BetaLabels, LogisticNormalLabels
from crowdfast._data.domain import Domain
from crowdfast._data.grouped import GroupedVotes
from crowdfast._estimators.targets import SoftLabels, Targets, gold_by_row, read_targets
from crowdfast._utils.arrays import Codes, Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_choice

_SOFT = {"beta": BetaLabels, "logistic-normal": LogisticNormalLabels}
_KINDS = "auto", *_SOFT, "flip", "crowd"


def read_supervision(
    kind: str,
    X: Any,
    y: Any,
    true_labels: Any,
    tasks: Any,
    smoothing: float,
    options: dict[str, Any],
) -> tuple[Reports, Codes | None, Domain]:
    """Return the reports, each row's known class or -1, and the two classes."""
    check_choice("supervisor", kind, _KINDS)
    if true_labels is not None and not isinstance(y, Targets) and np.all(pd.isna(y)):
        kind, y = "flip", gold_by_row(true_labels, X, tasks)  # the known classes are all there is
    given = read_targets(X, y, true_labels, tasks, **options)
    targets, gold, domain = given.labels, given.gold, given.domain
    classes = domain.labels
    if kind in _SOFT and isinstance(targets, GroupedVotes) and not set(targets.classes) <= {0, 1}:
        raise InputError(f"soft labels run from 0 to 1, but y has {targets.classes[:12].tolist()}")
    if len(classes) > 2:
        raise InputError(
            f"Only binary classification is supported. StochasticLDA needs two classes, not the "
            f"{len(classes):,} of {classes[:12].tolist()}"
        )
    if len(targets.classes) < 2:
        raise InputError(f"y has only one class, {targets.classes.tolist()[0]!r}")

    reports = _reports(kind, targets, smoothing)
    if gold is None and reports.one_sided():
        raise InputError(
            "no label in y favours one of the classes; soft labels must lie on both sides of 0.5"
        )
    return reports, gold, domain


def _reports(kind: str, targets: GroupedVotes | SoftLabels, smoothing: float) -> Reports:
    if isinstance(targets, SoftLabels):
        z = np.ascontiguousarray(targets.probabilities[:, 1])
        unsure = ((z > 0) & (z < 1)).any()  # or else the columns are a one-hot code
        if unsure and kind == "auto":
            kind = "beta"
        if kind == "crowd" or (unsure and kind == "flip"):
            raise InputError(f'supervisor="{kind}" is for hard labels or votes, but y is soft')
    elif kind == "crowd" or (kind == "auto" and not _is_one_worker(targets)):
        return CrowdVotes(targets, smoothing)
    elif _is_one_worker(targets):
        z = _as_column(targets)
    else:
        raise InputError(f'supervisor="{kind}" is for one label a row; for votes, use "crowd"')
    return _SOFT[kind](z) if kind in _SOFT else FlippedLabels(z)


def _is_one_worker(votes: GroupedVotes) -> bool:
    return len(votes.workers) == 1 and votes.votes_per_task.max() == 1


def _as_column(votes: GroupedVotes) -> Floats:
    z = np.full(len(votes.tasks), np.nan)
    z[votes.votes_per_task > 0] = votes.cells.label[votes.codes]
    return z
