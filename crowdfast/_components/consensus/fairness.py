"""Tell from the votes whether gold tasks are a fair sample of all tasks."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from crowdfast._components.sampling import repeats
from crowdfast._data.cells import Cells
from crowdfast._engine import passes
from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Floats

_FALSE_ALARM = 0.002  # the chance that a random sample fails, for each kind of test
_SLIGHT = 0.2  # standard deviations by which even a large sample may differ
_MORE_VOTES = 1.5  # times as many, or as few, that do no harm
_CORRECTED = 0.1  # the most that the commonest label is right on, in a list of corrected errors
_DISPUTED = "their votes are more divided than the other tasks'"


@dataclass(frozen=True)
class GoldCheck:
    """What the gold was good for."""

    #: The tasks that calibrated the model, over all batches.
    n_fair: int = 0
    #: How the last batch's gold is unlike a random sample, if it is.
    problem: str = ""

    @property
    def is_safe(self) -> bool:
        """Whether that gold may calibrate the model, as it may if only votes decided on it."""
        return self.problem in ("", _DISPUTED)


def find_problem(gold: Rows, tasks: Rows, cells: Cells) -> str:
    """Return how `gold` is unlike a random sample of `tasks`, or nothing. All rows have votes."""
    assert gold.gold is not None and tasks.weights is not None
    own, n_gold = _described(gold, cells), len(gold)
    right = right_votes(gold, cells)
    if right <= _CORRECTED * n_gold and n_gold - 2 * right >= 2.2 * math.sqrt(n_gold):
        return "the commonest vote is wrong on nearly all of them, as on a list of corrections"

    weights = tasks.weights if tasks.gold is None else tasks.weights * (tasks.gold < 0)
    if (n_others := weights.sum()) < 1:
        return ""
    others = _described(tasks, cells)
    mean = weights @ others / n_others
    if gold.gold.min() == gold.gold.max() and mean[2 + gold.gold[0]] ** n_gold < _FALSE_ALARM:
        return "they are all of one class, and the other tasks' votes are not"
    # The floor keeps one task of a rare class from passing for a trend.
    spread = np.sqrt(weights @ np.square(others - mean) / n_others + own.var(axis=0) / 4 + 0.002)
    errors = -NormalDist().inv_cdf(_FALSE_ALARM / 2 / len(mean))
    allowed = spread * max(_SLIGHT, errors * math.sqrt(1 / n_gold + 1 / n_others))
    gaps = own.mean(axis=0) - mean
    allowed[0] = max(allowed[0], math.log(_MORE_VOTES))
    if (np.abs(gaps) <= allowed).all():
        return ""
    if gaps[1] < -allowed[1] and (np.abs(gaps[2:]) <= allowed[2:] - gaps[1]).all():
        # Doubtful tasks are wrong about as often as their votes suggest, and corrections oftener.
        if right / n_gold > own[:, 1].mean() - _SLIGHT:
            return _DISPUTED
        return "they are disputed, and wrong oftener than that explains, as corrections would be"
    differences = "in their number of votes", "in how far their votes agree", "in their classes"
    return f"they differ from the others {differences[min(2, np.abs(gaps / allowed).argmax())]}"


def right_votes(gold: Rows, cells: Cells) -> float:
    """Return on how many gold tasks the commonest label is right. Ties share the credit."""
    shares = _shares(gold, cells)
    top = shares >= shares.max(axis=1, keepdims=True) - passes.TIE
    return float(repeats(gold) @ (top[np.arange(len(gold)), gold.gold] / top.sum(axis=1)))


def _described(rows: Rows, cells: Cells) -> Floats:
    """Return for each row the log of its votes, its largest share, and each class's share."""
    shares = _shares(rows, cells)
    return np.column_stack([np.log(np.diff(rows.offsets)), shares.max(axis=1), shares])


def _shares(rows: Rows, cells: Cells) -> Floats:
    shares, blind = (
        np.empty((len(rows), cells.n_classes)),
        Rows(rows.offsets, rows.cells, len(cells)),
    )
    passes.infer(blind, shares, *passes.one_hot(cells.label, cells.n_classes), shares=True)
    return shares
