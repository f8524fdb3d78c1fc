"""The few lines that a fitted model prints."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from crowdfast._diagnostics.audits.gold_sample import random_gold
from crowdfast._diagnostics.default_model import (
    AT_CHANCE,
    UNCHECKED,
    at_chance,
    judges_itself,
    measurable,
    why_unknown,
)
from crowdfast._diagnostics.labels.accuracy import LEVEL, label_accuracy
from crowdfast._diagnostics.labels.class_rates import rates
from crowdfast._diagnostics.labels.evidence import Evidence, evidence
from crowdfast._diagnostics.revisited import Revisited
from crowdfast._diagnostics.standings import standings
from crowdfast._diagnostics.wording import distinct
from crowdfast._diagnostics.worker_table import is_anonymous
from crowdfast._engine.result import FitResult
from crowdfast._utils.errors import counted

UNSURE = 0.8  # the confidence below which a label is called unsure

_NAMED = 5  # classes or workers in a list
_MOST_RATES = 100  # classes, beyond which an audit's rates are not worked out for the summary


def summarise(result: FitResult) -> str:
    """Return what a model was fitted to, how good its labels and workers are, and whom it flags.

    It fits no other model, so says less of one that is not the default.
    """
    local = result.posterior and result.posterior.in_memory
    found = evidence(result) if local and judges_itself(result) else None
    if at_chance(result):
        lines = [AT_CHANCE, _sizes(result)]
        lines += [f"labels: {accuracy_in_words(found)}"] if found and len(found.sample) else []
    else:
        lines = [_sizes(result), _classes(result, found)]
        if local and not result.featured:
            lines += [_labels(found) if found else _own_labels(result)]
        if not (result.second_opinion or is_anonymous(result)):  # its votes made its majorities
            lines += _workers(result)
    return f"{result.name}: " + "\n  ".join([*lines, *_gold(result, found)])


def accuracy_in_words(found: Evidence) -> str:
    """Say how many labels are right, and whether that was measured."""
    estimate, low, high = label_accuracy(found, LEVEL)
    if n := len(found.sample):
        interval = f"{LEVEL:.0%} interval {low:.1%} to {high:.1%}"
        return f"{estimate:.1%} right ({interval}), measured on {counted(n, 'audited task')}"
    if np.isnan(estimate):
        return "accuracy unknown until some tasks are audited"
    return f"{estimate:.1%} expected to be right, but unaudited: it may be {low:.0%} to {high:.0%}"


def _sizes(result: FitResult) -> str:
    statistics, seen, earlier = result.statistics, result.observations, result.earlier.record
    n_tasks = earlier.totals.sum() if earlier else 0
    if seen and not isinstance(result, Revisited):
        n_tasks += seen.store.outline.n_tasks
    workers = counted(len(result.workers), "worker")
    sizes = [
        counted(round(statistics.by_cause.sum()), "vote"),
        counted(round(n_tasks), "task"),
        "anonymous workers" if is_anonymous(result) else workers,
        counted(len(result.classes), "class"),
    ]
    return ", ".join(sizes) + ("" if result.convergence.converged else "; not converged")


def _classes(result: FitResult, found: Evidence | None) -> str:
    shares = pd.Series(result.parameters.prevalence, result.classes)
    if found and len(shares) <= _MOST_RATES and len(found.sample):
        shares = rates(found, LEVEL, None)["rate"]
    top = shares.nlargest(_NAMED)
    named = [f"{name} ({share:.0%})" for name, share in zip(distinct(top.index), top, strict=True)]
    return f"classes: {_listed(named, len(shares))}"


def _labels(found: Evidence) -> str:
    line = f"labels: {accuracy_in_words(found)}"
    if why_unknown(found.result) or not found.open.any():
        return line
    n_unsure = np.count_nonzero(found.chance_right[found.open] < UNSURE)
    return f"{line}; {n_unsure:,} under {UNSURE:.0%} sure"


def _own_labels(result: FitResult) -> str:
    if result.second_opinion:
        return f"labels: {counted(int(result.local.table()['tie'].sum()), 'tie')}"
    return "labels: accuracy not estimated; label_accuracy() or the report does that"


def _workers(result: FitResult) -> Iterator[str]:
    standing = standings(result)
    if not measurable(result):
        yield UNCHECKED
        return
    if result.parameters.raters is not None:
        from crowdfast._diagnostics.rater_table import rater_lines  # SciPy is slow to import

        yield from rater_lines(result.parameters.raters, result.workers)
        return
    accuracy = np.average(standing.accuracy, weights=standing.n_votes)
    n_flagged = np.count_nonzero(standing.flags >= 0)
    yield f"workers: about {accuracy:.0%} of votes right; {n_flagged:,} flagged"
    for each in standing.concerns:
        names = _listed(distinct(each.workers[:_NAMED]), len(each.workers))
        yield f"{each}: {names} ({each.share:.0%} of the votes)"


def _gold(result: FitResult, found: Evidence | None) -> Iterator[str]:
    tasks = result.posterior and result.posterior.in_memory
    if not tasks or tasks.gold is None or result.featured:
        return
    sample = found.sample if found else random_gold(tasks.votes, tasks.gold, tasks.domain)
    if sample.objection:
        n = np.count_nonzero(tasks.gold[tasks.votes.votes_per_task > 0] >= 0) - len(sample)
        yield f"gold: {unfair_in_words(int(n), sample.objection)}"


def unfair_in_words(n: int, objection: str) -> str:
    """Say why some gold measures nothing."""
    return (
        f"not a fair sample, and so no measure of the other labels: {counted(n, 'answer')} for "
        f"tasks that {objection}"
    )


def _listed(first: list[str], total: int) -> str:
    rest = f" and {total - len(first):,} more" if total > len(first) else ""
    return ", ".join(first) + rest
