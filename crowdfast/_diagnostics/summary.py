"""The few lines that a fitted model prints."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from crowdfast._diagnostics.outlook import UNCHECKED, chance_right, measurable
from crowdfast._diagnostics.standings import FLAGS, standings
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._estimators.crowd_model import CrowdModel
from crowdfast._utils.errors import counted

UNSURE = 0.8  # the confidence below which a label is called unsure

_NAMED = 5  # classes or workers in a list


def summarise(model: CrowdModel) -> str:
    """Return what a model was fitted to, how good its labels and workers are, and whom it flags."""
    findings = [*_labels(model), *_workers(model)] if measurable(model) else [UNCHECKED]
    return "\n  ".join([*_sizes(model), *findings])


def _sizes(model: CrowdModel) -> Iterator[str]:
    standing, priors = standings(model), model.priors_
    sizes = {
        "vote": round(standing.n_votes.sum()),
        "task": round(standing.record.totals.sum()),
        "worker": len(standing.n_votes),
        "class": len(priors),
    }
    listed = ", ".join(counted(n, noun) for noun, n in sizes.items())
    yield f"{type(model).__name__}: {listed}{'' if model.converged_ else '; not converged'}"
    shares = [f"{short(label)} ({share:.0%})" for label, share in priors.nlargest(_NAMED).items()]
    yield f"classes: {_listed(shares, len(priors))}"


def _labels(model: CrowdModel) -> Iterator[str]:
    if isinstance(model, Aggregator) and model._results and model._results.in_memory:
        right = chance_right(model)
        unsure = f"{np.count_nonzero(right < UNSURE):,} under {UNSURE:.0%} sure"
        yield f"labels: {right.mean():.1%} expected to be right; {unsure}"


def _workers(model: CrowdModel) -> Iterator[str]:
    standing = standings(model)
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
