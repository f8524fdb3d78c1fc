"""Forecast how accurate the labels would be with other numbers of votes."""

from __future__ import annotations

import numpy as np
import pandas as pd

from crowdfast._diagnostics.default_model import default_fit, why_unknown
from crowdfast._diagnostics.labels.accuracy import LEVEL, unaided_accuracy
from crowdfast._diagnostics.labels.evidence import Evidence, evidence
from crowdfast._diagnostics.shared_errors import independent_votes
from crowdfast._diagnostics.standings import Standings, standings
from crowdfast._engine.model import SMOOTHING, crowd_confusion
from crowdfast._engine.result import FitResult
from crowdfast._utils.arrays import Floats, Offsets
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_number

MOST_VOTES = 100

_PANEL_SIZE = 10_000_000  # workers × classes²
_SCORES = 40_000  # simulated tasks × classes
_STAND_INS = 20  # classes that are simulated in place of very many
_CORRELATIONS = np.linspace(0, 1, 201) ** 2


def forecast(result: FitResult) -> pd.Series:
    """Return `accuracy_by_votes`, given the gold that a model was fitted with."""
    return accuracy_by_votes(evidence(result))


def accuracy_by_votes(found: Evidence) -> pd.Series:
    """Simulate independent votes, then discount them until they match the votes at hand.

    Real workers tend to err on the same tasks. At a correlation ρ, n votes are worth about
    n / (1 + (n − 1) ρ) independent ones.
    """
    if reason := why_unknown(found.result):
        raise InputError(reason)
    n_votes, now = found.tasks.votes.votes_per_task[found.voted], unaided_accuracy(found, LEVEL)
    default = default_fit(found.result)
    independent = _simulate(standings(default), max(1, round(n_votes.mean())))

    def accuracy(n: Offsets, correlation: Floats) -> Floats:
        return np.interp(independent_votes(n, correlation), np.arange(MOST_VOTES + 1), independent)

    sizes = np.flatnonzero(n_tasks := np.bincount(n_votes))
    expected = accuracy(sizes, _CORRELATIONS[:, None]) @ n_tasks[sizes] / len(n_votes)
    correlation = _CORRELATIONS[np.argmin(np.maximum(expected - now.estimate, 0))]
    n = np.arange(1, MOST_VOTES + 1)
    return pd.Series(accuracy(n, correlation), pd.Index(n, name="n_votes"), name="accuracy")


def votes_needed(curve: pd.Series, target: float) -> int | None:
    """Return the fewest votes a task at which a forecast meets `target`, if any do."""
    enough = curve >= check_number("target", target, 0, 1)
    return int(enough.argmax()) + 1 if enough.any() else None


def _simulate(standing: Standings, at_once: int) -> Floats:
    """Return the accuracy of 0 to MOST_VOTES independent votes from workers like these.

    Each `at_once` votes are spread evenly over the crowd, as a fixed panel's would be.
    """
    rng = np.random.default_rng(0)
    panel = _draw_panel(standing, rng)
    totals = np.ones(_STAND_INS) if standing.record.cells.collapsed else standing.record.totals
    n_classes, prior = len(totals), (totals + 1) / (totals + 1).sum()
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
    n_classes = _STAND_INS if cells.collapsed else cells.n_classes
    size = int(np.clip(_PANEL_SIZE // n_classes**2, 1, 1024))
    order = rng.permutation(cells.n_workers)
    votes = standing.n_votes[order].cumsum()
    chosen = order[np.searchsorted(votes, (np.arange(size) + 0.5) / size * votes[-1])]
    if cells.collapsed:
        right = np.clip(standing.accuracy[chosen], 1e-3, 1 - 1e-3)[:, None, None]
        return np.where(np.eye(n_classes), right, (1 - right) / (n_classes - 1))
    panel = np.tile(SMOOTHING * crowd_confusion(cells.by_label(counts)).T, (size, 1, 1))
    for confusion, worker in zip(panel, chosen, strict=True):
        own = slice(cells.starts[worker], cells.starts[worker + 1])
        confusion[:, cells.label[own]] += counts[own].T
    return panel / panel.sum(axis=2, keepdims=True)
