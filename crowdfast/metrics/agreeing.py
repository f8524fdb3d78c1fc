"""How far votes agree with the aggregated labels, and with one another."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from crowdfast._diagnostics.agreement.coefficients import krippendorff_alpha
from crowdfast._diagnostics.agreement.measures import Pooled
from crowdfast._diagnostics.agreement.responses import Responses, read
from crowdfast._diagnostics.agreement.tallies import Tallies
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._estimators.majority import MajorityVote
from crowdfast._utils.arrays import Codes, Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_choice, check_kind
from crowdfast._votes import Votes, as_votes

MAX_LABELS = 5_000  # for a distance that is called on each two


def accuracy_on_aggregates(
    answers: Any,
    aggregator: Any = None,
    aggregates: Any = None,
    by: Literal["worker", "task", "label"] | None = None,
) -> float | pd.Series:
    """Return the share of votes that are for their task's aggregated label.

    Parameters
    ----------
    answers : Votes, table, matrix or path
        Anything that `Votes` takes. In a pandas frame, a column `weight` weighs the votes.
    aggregator : optional
        Without `aggregates`, it is fitted to the answers. By default, `MajorityVote`.
    aggregates : Series or dict, optional
        The labels by task, which may be gold. Other tasks are left out.
    by : {"worker", "task", "label"}, optional
        Return a share for each of these.

    Returns
    -------
    float or Series

    Examples
    --------
    >>> from crowdfast.metrics import accuracy_on_aggregates
    >>> accuracy_on_aggregates([["a", "a", "b"], ["b", "b", "b"]], by="worker").tolist()
    [1.0, 1.0, 0.5]
    """
    encoded = as_votes(answers)
    votes, cells = encoded.store.in_memory(), encoded.store.outline.cells
    if aggregates is None:
        aggregates = fitted(aggregator, encoded).labels_
    chosen = aggregated(encoded, aggregates).repeat(votes.votes_per_task)
    labels, weights = cells.label[votes.codes], (chosen != -1).astype(np.float64)
    if isinstance(answers, pd.DataFrame) and {"worker", "weight"} <= {*answers.columns}:
        keys = ["task", "worker", "label"]
        given = answers[[*keys, "weight"]].sort_values("weight").drop_duplicates(keys, keep="last")
        weights *= votes.to_frame().merge(given, "left", keys)["weight"].to_numpy(np.float64)
    right = weights * (labels == chosen)
    if by is None:
        return float(right.sum() / weights.sum())
    check_choice("by", by, ("worker", "task", "label"))
    group: Any
    if by == "task":
        ids, group = votes.tasks, np.arange(len(votes.tasks)).repeat(votes.votes_per_task)
    else:
        ids, group = (
            (votes.classes, labels) if by == "label" else (votes.workers, cells.worker[votes.codes])
        )
    right, totals = (np.bincount(group, values, len(ids)) for values in (right, weights))
    return pd.Series(right[totals > 0] / totals[totals > 0], ids[totals > 0])


def alpha_krippendorff(answers: Any, distance: Callable[[Any, Any], float] | None = None) -> float:
    """Return Krippendorff's alpha under any distance.

    Parameters
    ----------
    answers : Votes, table, matrix or path
        Anything that `Votes` takes. In a pandas frame, a label may be any hashable value.
    distance : callable, optional
        It takes two labels. By default it is 1 between any two that differ.

    Returns
    -------
    float
        NaN where no task has two votes, or all those votes are the same.

    See Also
    --------
    crowdfast.agreement : The usual distances, compiled, and with intervals.

    Examples
    --------
    >>> from crowdfast.metrics import alpha_krippendorff
    >>> round(alpha_krippendorff([[1, 1], [2, 3], [4, 4]], lambda a, b: abs(a - b)), 3)
    0.8
    """
    labels = None
    if isinstance(answers, pd.DataFrame) and answers.dtypes.get("label") == np.dtype(object):
        codes, labels = pd.factorize(answers["label"].to_numpy())  # sets and tuples stay whole
        answers = Votes(answers.assign(label=codes), classes=range(len(labels)), missing=-1)
    if distance is None:
        return krippendorff_alpha(answers)
    if not callable(distance):
        raise InputError(f"distance must be a function of two labels, not {distance!r:.60}")
    responses = Responses.of(read(answers))
    values = responses.names.tolist() if labels is None else labels
    if len(values) > MAX_LABELS:
        raise InputError(f"distance= takes at most {MAX_LABELS:,} labels, not {len(values):,}")
    table = np.array([np.fromiter((distance(a, b) for b in values), float) for a in values])
    return Pooled(responses.tallies(), _Tabulated(table)).value()


def fitted(aggregator: Any, votes: Votes) -> Aggregator:
    """Fit an aggregator, by default majority vote."""
    aggregator = MajorityVote() if aggregator is None else aggregator
    check_kind("aggregator", aggregator, Aggregator)
    return aggregator.fit(votes)


def aggregated(votes: Votes, labels: Any) -> Codes:
    """Return each task's label as a place in the classes: −1 if none, and −2 if it is no class."""
    own = votes.store.outline.domain
    codes, domain = votes.store.match_gold(labels, own)
    if codes is None:
        raise InputError("no task with votes has an aggregated label")
    places = own.locate(domain.labels)
    return np.append(np.where(places < 0, -2, places), -1).astype(np.int32)[codes]


@dataclass(frozen=True)
class _Tabulated:
    """A distance between each two labels."""

    table: Floats

    def within(self, tallies: Tallies) -> Floats:
        counts, step = tallies.counts, 1 + (1 << 20) // len(self.table)
        parts = (counts[first : first + step] for first in range(0, len(tallies), step))
        return np.concatenate([[], *(part.multiply(part @ self.table).sum(1) for part in parts)])

    def to_all(self, totals: Floats) -> Floats:
        return self.table @ totals
