"""How sure the labels are, if each worker errs evenly and independently at a known rate."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import entr

from crowdfast._data.by_id import numbers_by_id
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import example
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_choice, check_flag
from crowdfast._votes import as_votes
from crowdfast.metrics.agreeing import aggregated, fitted

_LOG_OF_0 = -1e6  # low enough that no number of real votes makes up for it


def consistency(
    answers: Any, workers_skills: Any = None, aggregator: Any = None, by_task: bool = False
) -> float | pd.Series:
    """Return the posterior probability of the aggregated labels, given the workers' skills.

    Classes are taken as equally common. Real errors are not independent, so this overstates
    accuracy: `label_accuracy` measures it.

    Parameters
    ----------
    answers : Votes, table, matrix or path
        Anything that `Votes` takes.
    workers_skills : Series or dict, optional
        Each worker's chance of being right. By default, the aggregator's `skills_`.
    aggregator : optional
        It is fitted to the answers. By default, `MajorityVote`.
    by_task : bool
        Whether to return each task's value in place of their mean.

    Returns
    -------
    float or Series
        A task on which workers of skill 1 disagree has 0.

    Examples
    --------
    >>> from crowdfast.metrics import consistency
    >>> round(consistency([["a", "a", "b"]], {0: 0.8, 1: 0.8, 2: 0.8}), 3)
    0.8
    """
    encoded = as_votes(answers)
    votes, model = encoded.store.in_memory(), fitted(aggregator, encoded)
    given = model.skills_ if workers_skills is None else workers_skills
    right, wrong = (
        np.log(chance, np.full(len(chance), _LOG_OF_0), where=chance > 0)
        for chance in _chances(votes, given)
    )
    voted = np.flatnonzero(votes.votes_per_task)
    unvoted, gains = _by_group(votes, "task", wrong, right)
    unvoted, gains = unvoted[voted], gains[voted]
    starts, n_labels = gains.indptr[:-1], np.diff(gains.indptr)
    n_unvoted = len(votes.classes) - n_labels
    top = np.maximum(np.maximum.reduceat(gains.data, starts), np.where(n_unvoted, 0, -np.inf))
    totals = np.add.reduceat(np.exp(gains.data - top.repeat(n_labels)), starts)
    totals += n_unvoted * np.exp(-np.maximum(top, 0))
    chosen = aggregated(encoded, model.labels_)[voted]
    values = np.exp(gains[np.arange(len(voted)), chosen] - top) / totals
    values[(unvoted + top < _LOG_OF_0 / 2) | (chosen < 0)] = 0
    by_task = check_flag("by_task", by_task)
    return pd.Series(values, votes.tasks[voted]) if by_task else float(values.mean())


def uncertainty(
    answers: Any,
    workers_skills: Any = None,
    aggregator: Any = None,
    compute_by: Literal["task", "worker"] = "task",
    aggregate: bool = True,
) -> float | pd.Series:
    """Return the entropy, in nats, of the labels that each task got or each worker gave.

    A vote counts its worker's skill for its own label, and spreads the rest over the others.

    Parameters
    ----------
    answers : Votes, table, matrix or path
        Anything that `Votes` takes.
    workers_skills : Series or dict, optional
        Each worker's chance of being right. By default the aggregator's `skills_`, or else 1.
    aggregator : optional
        Without `workers_skills`, it is fitted to the answers.
    compute_by : {"task", "worker"}
        Whose votes make one distribution.
    aggregate : bool
        Whether to return the mean in place of each one's value.

    Returns
    -------
    float or Series

    Examples
    --------
    >>> from crowdfast.metrics import uncertainty
    >>> uncertainty([["a", "b"], ["a", "a"]], aggregate=False).round(3).tolist()
    [0.693, 0.0]
    """
    check_choice("compute_by", compute_by, ("task", "worker"))
    encoded = as_votes(answers)
    votes = encoded.store.in_memory()
    if workers_skills is None and aggregator is not None:
        workers_skills = fitted(aggregator, encoded).skills_
    right, wrong = _chances(votes, workers_skills)
    unvoted, gains = _by_group(votes, compute_by, wrong, right)
    n_labels, n_classes = np.diff(gains.indptr), len(votes.classes)
    totals = np.maximum(n_classes * unvoted + gains.sum(axis=1), np.finfo(float).tiny)
    shares = (gains.data + unvoted.repeat(n_labels)) / totals.repeat(n_labels)
    gains.data = entr(np.clip(shares, 0, 1))
    values = gains.sum(axis=1) + (n_classes - n_labels) * entr(unvoted / totals)
    entropies = pd.Series(values, votes.tasks if compute_by == "task" else votes.workers)
    entropies = entropies[n_labels > 0]
    return float(entropies.mean()) if check_flag("aggregate", aggregate) else entropies


def _chances(votes: GroupedVotes, given: Any) -> tuple[Floats, Floats]:
    """Return each worker's chance of giving the right label, and of any one wrong label."""
    workers = votes.workers
    skills = (
        np.ones(len(workers)) if given is None else numbers_by_id("workers_skills", given, workers)
    )
    if not (valid := (skills >= 0) & (skills <= 1)).all():
        worker = example(workers, int(valid.argmin()))
        raise InputError(f"the worker {worker} needs a skill from 0 to 1 in workers_skills")
    return skills, (1 - skills) / max(len(votes.classes) - 1, 1)


def _by_group(
    votes: GroupedVotes, by: str, others: Floats, own: Floats
) -> tuple[Floats, csr_array]:
    """Sum, by task or worker, what each vote gives its `own` label and all `others`.

    Return the sums for a label without votes, and how much more each label with votes has.
    """
    cells, codes = votes.cells, votes.codes
    base, gain = others[cells.worker], (own - others)[cells.worker]
    if by == "worker":
        n_votes = np.bincount(codes, minlength=len(cells))
        base, gain, labels, starts = base * n_votes, gain * n_votes, cells.label, cells.starts
    else:
        base, gain, labels, starts = base[codes], gain[codes], cells.label[codes], votes.offsets
    shape = len(starts) - 1, cells.n_classes
    unvoted = csr_array((base, labels, starts), shape) @ np.ones(cells.n_classes)
    gains = csr_array((gain, labels, starts), shape, copy=True)
    gains.sum_duplicates()
    return unvoted, gains
