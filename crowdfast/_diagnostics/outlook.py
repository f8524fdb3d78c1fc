"""Forecast how accurate the labels would be with other numbers of votes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._diagnostics.default_model import calibrated, default_fit, why_unknown
from crowdfast._diagnostics.labels.accuracy import LEVEL, unaided_accuracy
from crowdfast._diagnostics.labels.evidence import Evidence, evidence
from crowdfast._diagnostics.shared_errors import independent_votes
from crowdfast._engine.model import SMOOTHING, crowd_confusion
from crowdfast._engine.result import FitResult
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Floats, Offsets
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_number

MOST_VOTES = 100
#: The correlation of errors among W workers is taken to be this over W, unless the votes show
#: that there is none. It is fitted to the public sets by `python -m bench.audits`.
SHARED = 12.5

_PANEL_SIZE = 10_000_000  # workers × classes²
_SCORES = 40_000  # simulated tasks × classes
_STAND_INS = 20  # classes that are simulated in place of very many
_UNNAMED = 50  # workers that anonymous votes are taken to come from
_MOST_ASSUMED = 0.8  # correlation, so that a second vote is always worth something
_NOISE = 0.1  # the standard error of an audit of 100, for each unit of standard deviation
_CORRELATIONS = np.linspace(0, 1, 201) ** 2


def forecast(result: FitResult) -> pd.Series:
    """Return `accuracy_by_votes`, given the gold that a model was fitted with."""
    return accuracy_by_votes(evidence(result))


def accuracy_by_votes(found: Evidence) -> pd.Series:
    """Return the forecast for 1 to MOST_VOTES votes on every task."""
    if reason := why_unknown(found.result):
        raise InputError(reason)
    n = np.arange(1, MOST_VOTES + 1)
    curve = Outlook.of(found).accuracy(n, unaided_accuracy(found, LEVEL).estimate)
    return pd.Series(curve, pd.Index(n, name="n_votes"), name="accuracy")


@dataclass(frozen=True, eq=False)
class Outlook:
    """Simulated independent votes, discounted since real workers err on the same tasks.

    At a correlation ρ, n votes are worth about n / (1 + (n − 1) ρ) independent ones.
    """

    #: The accuracy of 0 to MOST_VOTES independent votes.
    independent: Floats
    #: The tasks that now have 0, 1, 2 … votes.
    n_tasks: Offsets
    #: What SHARED multiplies.
    kinship: float
    audited: bool

    @classmethod
    def of(cls, found: Evidence) -> Outlook:
        n_votes = found.tasks.votes.votes_per_task[found.voted]
        default = default_fit(found.result)
        independent = _simulate(default.statistics.unheard(), max(1, round(n_votes.mean())))
        parameters, votes = calibrated(default), found.tasks.votes
        dependence = 1 - parameters.checks.independence if parameters else 1.0
        kinship = dependence / (_UNNAMED if votes.anonymous else len(votes.workers))
        return cls(independent, np.bincount(n_votes), kinship, len(found.sample) > 0)

    def accuracy(self, n: Offsets, now: float, shared: float = SHARED) -> Floats:
        """Return the accuracy with `n` votes a task, on a curve that passes through `now`."""
        sizes = np.flatnonzero(self.n_tasks)
        at_hand = self._discounted(sizes, _CORRELATIONS[:, None]) @ self.n_tasks[sizes]
        at_hand /= self.n_tasks.sum()
        at = int(np.searchsorted(_CORRELATIONS, min(shared * self.kinship, _MOST_ASSUMED)))
        if self.audited:  # it shows errors that the votes hid, as far as that is beyond its noise
            noise = _NOISE * np.sqrt(now * (1 - now))
            at = max(at, int(np.argmin(np.maximum(at_hand - now - noise, 0))))
        odds = _odds(self._discounted(n, _CORRELATIONS[at])) * _odds(now) / _odds(at_hand[at])
        return odds / (1 + odds)

    def _discounted(self, n: Offsets, correlation: Any) -> Floats:
        worth = independent_votes(n, correlation)
        return np.interp(worth, np.arange(MOST_VOTES + 1), self.independent)


def _odds(share: Any) -> Any:
    share = np.clip(share, 1e-6, 1 - 1e-6)
    return share / (1 - share)


def votes_needed(curve: pd.Series, target: float) -> int | None:
    """Return the fewest votes a task at which a forecast meets `target`, if any do."""
    enough = curve >= check_number("target", target, 0, 1)
    return int(enough.argmax()) + 1 if enough.any() else None


def _simulate(statistics: Statistics, at_once: int) -> Floats:
    """Return the accuracy of 0 to MOST_VOTES independent votes from workers like these.

    Each `at_once` votes are spread evenly over the crowd, as a fixed panel's would be.
    """
    rng = np.random.default_rng(0)
    panel = _draw_panel(statistics, rng)
    totals = np.ones(_STAND_INS) if statistics.cells.collapsed else statistics.totals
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


def _draw_panel(statistics: Statistics, rng: np.random.Generator) -> Floats:
    """Return workers × classes × labels of P(label | class), for a sample weighted by votes."""
    cells, counts = statistics.cells, statistics.counts
    n_classes = _STAND_INS if cells.collapsed else cells.n_classes
    size = int(np.clip(_PANEL_SIZE // n_classes**2, 1, 1024))
    order = rng.permutation(cells.n_workers)
    n_votes = cells.by_worker(counts.sum(axis=1))
    votes = n_votes[order].cumsum()
    chosen = order[np.searchsorted(votes, (np.arange(size) + 0.5) / size * votes[-1])]
    if cells.collapsed:
        right = (cells.by_worker(cells.right(counts))[chosen] + 0.5) / (n_votes[chosen] + 1)
        right = right[:, None, None]
        return np.where(np.eye(n_classes), right, (1 - right) / (n_classes - 1))
    panel = np.tile(SMOOTHING * crowd_confusion(cells.by_label(counts)).T, (size, 1, 1))
    for confusion, worker in zip(panel, chosen, strict=True):
        own = slice(cells.starts[worker], cells.starts[worker + 1])
        confusion[:, cells.label[own]] += counts[own].T
    return panel / panel.sum(axis=2, keepdims=True)
