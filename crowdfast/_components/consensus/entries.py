"""The calibrator where classes are many: on each task's voted classes, and one remainder.

It is the blend of `blend.py`, for a task that has only as many plausible classes as the way in
which wrong votes coincide suggests. So the number of classes itself does not matter.

Its rows are *ballots*: a vote's cell is its source, and its value is its label.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from crowdfast._data.cells import sum_by
from crowdfast._engine.rows import Rows
from crowdfast._engine.sparse_rows import SparseRows
from crowdfast._kernels import _sparse
from crowdfast._utils.arrays import Codes, Floats, Offsets

MOST_PLAUSIBLE = 16  # classes: the blend was learned on sets with no more
_SPREADS = np.array([0.5, 0.5, 1.0])  # prior standard deviations of what gold changes
_NEWTON_STEPS = 20
_PIECE = 1 << 15  # votes calibrated at a time, so that the temporaries stay in the cache


class Entries(NamedTuple):
    """Row i has the entries starts[i] to starts[i + 1]: its voted classes."""

    starts: Offsets
    classes: Codes
    #: 3 × entries: the number of votes, and the sums of the two columns that were asked for.
    sums: Floats
    row: Codes

    @classmethod
    def of(cls, ballots: Rows, n_classes: int, by_worker: Floats) -> Entries:
        """Add up a row of two numbers for each worker, over each class's votes on each task."""
        n_votes = len(ballots.votes)
        starts, classes = np.empty(len(ballots) + 1, np.int64), np.empty(n_votes, np.int32)
        sums, row = np.empty((3, n_votes)), np.empty_like(classes)
        _sparse.add_up(ballots, n_classes, by_worker, starts, classes, sums, row)
        used = slice(starts[-1])
        return cls(starts, classes[used], sums[:, used], row[used])

    def by_row(self, values: Floats) -> Floats:
        return sum_by(self.row, len(self.starts) - 1, values)

    def softmax(self, voted: Floats, rest: Floats) -> tuple[Floats, Floats]:
        """Return the probabilities, given the entries' logits and each row's remainder's."""
        voted, rest = voted.copy(), rest.copy()
        _sparse.softmax(self.starts, voted, rest)
        return voted, rest


class Inputs(NamedTuple):
    """Logits, and for each the three numbers that gold's shifts multiply."""

    voted: Floats
    rest: Floats
    voted_terms: tuple[Floats, Floats]
    rest_terms: tuple[Floats, Floats, Floats]


@dataclass(frozen=True, eq=False)
class EntryBlend:
    """The numbers are those of `Blend`, with the floor and pseudo-votes of all classes together."""

    correlation: float
    doubt: float
    model_weight: float
    vote_weight: float
    sure_weight: float
    floor: float
    pseudo_votes: float
    #: The chance that two wrong votes on one task give the same label.
    coincidence: float
    #: By class: the log of how much commoner it is among tasks than among wrong votes.
    favour: Floats
    #: By class: how the remainder is shared.
    base: Floats
    #: What gold has added to the two weights and the remainder's logit, and its precision.
    shifts: Floats
    information: Floats

    def posterior(self, ballots: Rows, by_worker: Floats) -> SparseRows:
        """Return the probabilities, given each worker's log-odds of being right and weight."""
        step = max(1, _PIECE * len(ballots) // max(1, len(ballots.votes)))
        pieces = (ballots[at : at + step] for at in range(0, max(1, len(ballots)), step))
        return SparseRows.joined([self._posterior(piece, by_worker) for piece in pieces])

    def _posterior(self, rows: Rows, by_worker: Floats) -> SparseRows:
        entries = Entries.of(rows, len(self.base), by_worker)
        voted, rest = self._shifted(entries, self._inputs(entries), self.shifts)
        scales = rest / np.maximum(1 - entries.by_row(self.base[entries.classes]), 1e-9)
        if (full := np.diff(entries.starts) == len(self.base)).any():  # there is no remainder
            voted /= 1 - (rest * full)[entries.row]
            scales[full] = 0
        found = SparseRows(entries.starts, entries.classes, voted, scales, self.base)
        return found if rows.gold is None else found.with_gold(rows.gold)

    def updated(self, gold: Rows, by_worker: Floats) -> EntryBlend:
        """Learn the shifts from rows with gold, by Newton's method on a logistic regression."""
        assert gold.gold is not None
        entries = Entries.of(gold, len(self.base), by_worker)
        inputs, right = self._inputs(entries), entries.classes == gold.gold[entries.row]
        outcomes = np.append(right, entries.by_row(right * 1.0) == 0)
        voted = np.column_stack([*inputs.voted_terms, np.zeros(len(right))])
        design = np.vstack([voted, np.column_stack(inputs.rest_terms)])
        row = np.append(entries.row, np.arange(len(gold), dtype=np.int32))
        precision, shifts = np.diag(_SPREADS**-2) + self.information, self.shifts
        for _ in range(_NEWTON_STEPS):
            p = np.append(*self._shifted(entries, inputs, shifts))
            centred = design - sum_by(row, len(gold), p[:, None] * design)[row]
            curvature = (centred.T * p) @ centred
            slope = (outcomes - p) @ design - precision @ (shifts - self.shifts)
            step = np.linalg.solve(curvature + precision, slope)
            shifts = shifts + step / max(1, 2 * np.abs(step).max())  # a long step can overshoot
        return replace(self, shifts=shifts, information=self.information + curvature)

    def _inputs(self, entries: Entries) -> Inputs:
        counts, odds, weights = entries.sums
        n, row = np.maximum(entries.by_row(counts), 1), entries.row
        repeated = (counts - 1) * -np.log(self.coincidence)
        tempered = (odds + repeated) / (1 + (n - 1) * self.correlation)[row]
        plausible = min(MOST_PLAUSIBLE, 1 + 1 / self.coincidence)
        others = np.maximum(plausible - np.diff(entries.starts), (plausible - 2) / 4 + 0.01)
        unvoted = np.log(others / (plausible - 1))
        fitted, rest = entries.softmax(tempered + self.favour[entries.classes], unvoted)

        floor, pseudo_votes = self.floor / plausible, self.pseudo_votes / plausible
        voted = np.log(fitted + floor), np.log(weights + pseudo_votes)
        rests = np.log(rest / others + floor), np.full(len(n), np.log(pseudo_votes))
        trust = n / (n + self.doubt * (n - 1))
        a, b = self.model_weight * trust + self.sure_weight, self.vote_weight * trust
        return Inputs(
            a[row] * voted[0] + b[row] * voted[1],
            a * rests[0] + b * rests[1] + np.log(others),
            voted,
            (*rests, np.ones(len(n))),
        )

    @staticmethod
    def _shifted(entries: Entries, inputs: Inputs, shifts: Floats) -> tuple[Floats, Floats]:
        voted, rest = inputs.voted, inputs.rest
        if shifts.any():
            voted = voted + shifts[:2] @ np.array(inputs.voted_terms)
            rest = rest + shifts @ np.array(inputs.rest_terms)
        return entries.softmax(voted, rest)


def measure_coincidence(rows: Rows, n_classes: int) -> float:
    """Estimate how often two wrong votes coincide, from how seldom three votes all differ.

    At an accuracy a and a coincidence c, two votes agree with probability a² + (1 − a)² c, and
    three all differ with 3a (1 − a)² (1 − c) + (1 − a)³ (1 − c) (1 − 2c). With few tasks it is 0.
    """
    entries = Entries.of(rows, n_classes, np.zeros((rows.n_cells, 2)))
    counts, n = entries.sums[0], np.diff(rows.offsets).astype(np.float64)
    pairs = entries.by_row(counts * (counts - 1))
    triples = entries.by_row(counts * (counts - 1) * (counts - 2))
    weights = (n > 2) * (1.0 if rows.weights is None else rows.weights)
    if not weights.any():
        return 0.0
    n = np.maximum(n, 3)
    agree = np.average(pairs / (n * (n - 1)), weights=weights)
    apart = 1 - (3 * pairs * (n - 2) - 2 * triples) / (n * (n - 1) * (n - 2))
    differ = np.average(apart, weights=weights)
    differ += 2 * np.sqrt((differ + 1 / weights.sum()) / weights.sum())  # what luck could hide
    c = np.linspace(0, 1, 201)
    a = (c + np.sqrt(np.maximum((1 + c) * agree - c, 0))) / (1 + c)
    expected = (1 - a) ** 2 * (1 - c) * (3 * a + (1 - a) * np.maximum(1 - 2 * c, 0))
    return 0.0 if expected[0] <= differ else float(c[expected > differ].max())
