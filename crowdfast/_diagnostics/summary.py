"""The few lines that a fitted model prints."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from crowdfast._diagnostics.outlook import UNCHECKED, chance_right, measurable
from crowdfast._diagnostics.standings import FLAGS, standings
from crowdfast._engine.result import FitResult
from crowdfast._utils.errors import counted

UNSURE = 0.8  # the confidence below which a label is called unsure

_NAMED = 5  # classes or workers in a list


def summarise(result: FitResult) -> str:
    """Return what a model was fitted to, how good its labels and workers are, and whom it flags."""
    if result.second_opinion:  # judging its labels and workers would take a fit
        return "\n  ".join([*_sizes(result), *_ties(result)])
    findings = [*_labels(result), *_workers(result)] if measurable(result) else [UNCHECKED]
    return "\n  ".join([*_sizes(result), *findings])


def _sizes(result: FitResult) -> Iterator[str]:
    statistics, seen, earlier = result.statistics, result.observations, result.earlier.record
    priors = pd.Series(result.parameters.prevalence, result.classes)
    n_tasks = (seen.store.outline.n_tasks if seen else 0) + (earlier.totals.sum() if earlier else 0)
    sizes = {
        "vote": round(statistics.by_cause.sum()),
        "task": round(n_tasks),
        "worker": len(result.workers),
        "class": len(priors),
    }
    listed = ", ".join(counted(n, noun) for noun, n in sizes.items())
    yield f"{result.name}: {listed}{'' if result.convergence.converged else '; not converged'}"
    shares = [f"{short(label)} ({share:.0%})" for label, share in priors.nlargest(_NAMED).items()]
    yield f"classes: {_listed(shares, len(priors))}"


def _ties(result: FitResult) -> Iterator[str]:
    if result.posterior and result.posterior.in_memory:
        yield f"labels: {counted(int(result.local.table()['tie'].sum()), 'tie')}"


def _labels(result: FitResult) -> Iterator[str]:
    if result.posterior and result.posterior.in_memory and not result.featured:
        right, blank = chance_right(result), result.local.blank
        right = right if blank is None else right[~blank]
        unsure = f"{np.count_nonzero(right < UNSURE):,} under {UNSURE:.0%} sure"
        yield f"labels: {right.mean():.1%} expected to be right; {unsure}"


def _workers(result: FitResult) -> Iterator[str]:
    standing = standings(result)
    accuracy = np.average(standing.accuracy, weights=standing.n_votes)
    n_flagged = np.count_nonzero(standing.flags >= 0)
    yield f"workers: {accuracy:.1%} of votes right; {n_flagged:,} flagged"
    for at, flag in enumerate(FLAGS):
        if len(flagged := np.flatnonzero(standing.flags == at)):
            busiest = flagged[np.argsort(-standing.n_votes[flagged].round(), kind="stable")]
            names = [short(name) for name in standing.record.workers[busiest[:_NAMED]]]
            yield f"{count_flagged(len(flagged), flag)}: {_listed(names, len(flagged))}"


def count_flagged(n: int, flag: str) -> str:
    """Return "1 spammer" or "2 adversaries"."""
    return counted(n, flag).replace("ys", "ies")


def _listed(first: list[str], total: int) -> str:
    rest = f" and {total - len(first):,} more" if total > len(first) else ""
    return ", ".join(first) + rest


def short(value: object, most: int = 40) -> str:
    """Return a user's value as one printable line. Long ones keep both ends."""
    text = str(value)
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[most // 2 + 1 - most :]}"
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text)
