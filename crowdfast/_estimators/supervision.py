"""Choose the model of a classifier's `y`, and match known classes to its rows."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from crowdfast._components.discriminant.reports import CrowdVotes, FlippedLabels, Reports
from crowdfast._components.discriminant.soft_labels import BetaLabels, LogisticNormalLabels
from crowdfast._data.domain import Domain
from crowdfast._data.gold import match_gold
from crowdfast._estimators.targets import SoftLabels, by_task, read_targets, row_ids
from crowdfast._utils.arrays import Codes, Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_choice
from crowdfast._votes import Votes

_SOFT = {"beta": BetaLabels, "logistic-normal": LogisticNormalLabels}
_KINDS = "auto", *_SOFT, "flip", "crowd"


def read_supervision(
    kind: str,
    X: Any,
    y: Any,
    n_rows: int,
    true_labels: Any,
    tasks: Any,
    smoothing: float,
    options: dict[str, Any],
) -> tuple[Reports, Codes | None, Domain]:
    """Return the reports, each row's known class or -1, and the two classes."""
    check_choice("supervisor", kind, _KINDS)
    ids = row_ids(X, n_rows, tasks)
    true_labels = by_task(true_labels, ids)
    if isinstance(true_labels, pd.Series | dict) and np.all(pd.isna(y)):
        kind, y = "flip", pd.Series(true_labels).reindex(ids)  # the known classes are all there is
    targets = read_targets(X, y, n_rows, tasks, **options)

    if isinstance(targets, Votes):
        domain, true_labels = targets.store.outline.domain, targets.gold_with(true_labels)
    else:
        domain = Domain(targets.classes)
    gold, domain = match_gold(true_labels, ids, domain)
    classes = domain.labels
    if kind in _SOFT and isinstance(targets, Votes) and not set(targets.classes) <= {0, 1}:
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


def _reports(kind: str, targets: Votes | SoftLabels, smoothing: float) -> Reports:
    if isinstance(targets, SoftLabels):
        z = np.ascontiguousarray(targets.probabilities[:, 1])
        unsure = ((z > 0) & (z < 1)).any()  # or else the columns are a one-hot code
        if unsure and kind == "auto":
            kind = "beta"
        if kind == "crowd" or (unsure and kind == "flip"):
            raise InputError(f'supervisor="{kind}" is for hard labels or votes, but y is soft')
    elif kind == "crowd" or (kind == "auto" and not _is_one_worker(targets)):
        return CrowdVotes(targets.store.in_memory(), smoothing)
    elif _is_one_worker(targets):
        z = _as_column(targets)
    else:
        raise InputError(f'supervisor="{kind}" is for one label a row; for votes, use "crowd"')
    return _SOFT[kind](z) if kind in _SOFT else FlippedLabels(z)


def _is_one_worker(votes: Votes) -> bool:
    return len(votes.workers) == 1 and votes.votes_per_task.max() == 1


def _as_column(votes: Votes) -> Floats:
    z = np.full(len(votes.tasks), np.nan)
    grouped = votes.store.in_memory()
    z[votes.votes_per_task > 0] = grouped.cells.label[grouped.codes]
    return z
