"""How accurate the labels are expected to be, now and with other numbers of votes."""

from __future__ import annotations

import numpy as np
import pandas as pd

from crowdfast._diagnostics.shared_errors import independent_votes
from crowdfast._diagnostics.standings import Standings, standings
from crowdfast._engine.model import SMOOTHING, crowd_confusion
from crowdfast._engine.posterior import DensePosterior
from crowdfast._engine.result import FitResult
from crowdfast._engine.store import LocalVotes
from crowdfast._utils.arrays import Floats, Offsets
from crowdfast._utils.errors import InputError

MOST_VOTES = 100
UNCHECKED = "no vote can be checked against another, so accuracy is unknown"

_PANEL_SIZE = 10_000_000  # workers × classes²
_SCORES = 40_000  # simulated tasks × classes
_CORRELATIONS = np.linspace(0, 1, 201) ** 2


def measurable(result: FitResult) -> bool:
    """Return whether any vote could be checked, against another or against gold."""
    return bool(standings(result).worth.any())


def chance_right(result: FitResult) -> Floats:
    """Return the probability that each of a model's labels is right, or NaN if unknowable."""
    chosen = result.local.argmax
    if not measurable(result):
        return np.full(len(chosen), np.nan)
    return result.judge.local.values[np.arange(len(chosen)), chosen]


def expected_accuracy(result: FitResult) -> float:
    """Return the share of the labels that are expected to be right."""
    right, blank = chance_right(result), result.local.blank
    return float(right.mean() if blank is None else right[~blank].mean())


def without_gold(result: FitResult) -> Offsets:
    """Return the places of the tasks whose class the model was not told."""
    tasks = result.local
    return np.arange(len(tasks.values)) if tasks.gold is None else np.flatnonzero(tasks.gold < 0)


def accuracy_by_votes(result: FitResult) -> pd.Series:
    """Simulate independent votes, then discount them until they match the votes at hand.

    Real workers tend to err on the same tasks. At a correlation ρ, n votes are worth about
    n / (1 + (n − 1) ρ) independent ones.
    """
    n_votes, right = _unaided(result.judge)
    if not measurable(result):
        raise InputError(UNCHECKED)
    independent = _simulate(standings(result), max(1, round(n_votes.mean())))

    def accuracy(n: Offsets, correlation: Floats) -> Floats:
        return np.interp(independent_votes(n, correlation), np.arange(MOST_VOTES + 1), independent)

    sizes, n_tasks = np.unique(n_votes, return_counts=True)
    expected = accuracy(sizes, _CORRELATIONS[:, None]) @ n_tasks / len(right)
    noise = 2 * right.std() * np.sqrt(1 / len(right) + 2 / _SCORES)
    correlation = _CORRELATIONS[np.argmin(np.maximum(expected - right.mean() - noise, 0))]
    n = np.arange(1, MOST_VOTES + 1)
    return pd.Series(accuracy(n, correlation), pd.Index(n, name="n_votes"), name="accuracy")


def _unaided(result: FitResult) -> tuple[Offsets, Floats]:
    """Return the voted tasks' votes, and the chance that those alone give the right label."""
    tasks = result.local
    chosen = (tasks if tasks.gold is None else _without_gold(result)).argmax
    voted = np.flatnonzero(tasks.votes.votes_per_task)
    return tasks.votes.votes_per_task[voted], tasks.values[voted, chosen[voted]]


def _without_gold(result: FitResult) -> DensePosterior:
    local = result.predict(LocalVotes(result.local.votes)).in_memory
    assert local
    return local


def _simulate(standing: Standings, at_once: int) -> Floats:
    """Return the accuracy of 0 to MOST_VOTES independent votes from workers like these.

    Each `at_once` votes are spread evenly over the crowd, as a fixed panel's would be.
    """
    rng, totals = np.random.default_rng(0), standing.record.totals
    n_classes, prior = len(totals), (totals + 1) / (totals + 1).sum()
    panel = _draw_panel(standing, rng)
    cumulative, log_panel = panel.cumsum(), np.log(panel).transpose(0, 2, 1).copy()
    n_tasks = max(_SCORES // n_classes, min(2000, _PANEL_SIZE // n_classes))
    truth = np.searchsorted(prior.cumsum(), (np.arange(n_tasks) + 0.5) / n_tasks)
    scores, accuracy = np.tile(np.log(prior), (n_tasks, 1)), np.full(MOST_VOTES + 1, prior.max())
    for n in range(MOST_VOTES):
        if n % at_once == 0:
            start = rng.random(n_tasks)
        worker = ((start + n / at_once) % 1 * len(panel)).astype(np.int64)
        drawn = worker * n_classes + truth + rng.random(n_tasks)  # each row of `panel` adds 1
        scores += log_panel[worker, np.searchsorted(cumulative, drawn) % n_classes]
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        accuracy[n + 1 :] = max(accuracy[n], np.mean(1 / odds.sum(axis=1)))
        if accuracy[n + 1] > 0.99995:
            break
    return accuracy


def _draw_panel(standing: Standings, rng: np.random.Generator) -> Floats:
    """Return workers × classes × labels of P(label | class), for a sample weighted by votes."""
    cells, counts = standing.record.cells, standing.record.counts
    size = int(np.clip(_PANEL_SIZE // cells.n_classes**2, 1, 1024))
    order = rng.permutation(cells.n_workers)
    votes = standing.n_votes[order].cumsum()
    chosen = order[np.searchsorted(votes, (np.arange(size) + 0.5) / size * votes[-1])]
    panel = np.tile(SMOOTHING * crowd_confusion(cells.by_label(counts)).T, (size, 1, 1))
    for confusion, worker in zip(panel, chosen, strict=True):
        own = slice(cells.starts[worker], cells.starts[worker + 1])
        confusion[:, cells.label[own]] += counts[own].T
    return panel / panel.sum(axis=2, keepdims=True)
