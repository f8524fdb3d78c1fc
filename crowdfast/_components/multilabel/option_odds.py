"""From the model's log odds to probabilities worth stating, with and without gold.

Workers share errors, so n answers are worth about √n independent ones, and log odds are divided by
that. It leaves every decision as it was. Gold then updates that rule by logistic regression.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from crowdfast._components.multilabel.tick_rates import PRESENT, Factors, tick_table
from crowdfast._data.cells import Cells
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _ticks
from crowdfast._kernels.builds import best
from crowdfast._utils.arrays import Codes, Floats, Offsets

#: The weight of log odds over √n. With one left out, public sets choose from 0.54 to 0.9.
TEMPER = 0.83
#: Prior deviations of what gold changes: that weight, the share's, the offset, and then the offset
#: of each option and the weight of each worker's ticks.
_DEVIATIONS, _OPTION_DEVIATION, _WORKER_DEVIATION = (0.5, 0.4, 0.7), 0.7, 0.7
_MISSES = 2.0  # pseudo-count of options that everybody missed
_MOST_UNTICKED = 0.49  # an option that nobody ticked is never a label


@dataclass(frozen=True)
class Calibration:
    """A tick's logit is (temper × log odds + weights) / √n + share × logit(share) + offset."""

    temper: float
    share: float
    #: By option, where somebody ticked it and where nobody did.
    offsets: Floats
    unticked_offsets: Floats
    #: By worker.
    weights: Floats

    @classmethod
    def without_gold(cls, n_workers: int, n_options: int, temper: float = TEMPER) -> Calibration:
        return cls(temper, 0.0, np.zeros(n_options), np.zeros(n_options), np.zeros(n_workers))


@dataclass(frozen=True)
class Candidates:
    """Task i's ticked options are option[offsets[i]:offsets[i + 1]], in no order."""

    offsets: Offsets
    option: Codes
    n_ticks: Codes
    logit: Floats
    #: By task: its answers, and the sums of its workers' factors.
    n_answers: Floats
    factors: Floats

    @classmethod
    def joined(cls, parts: Sequence[Candidates]) -> Candidates:
        """Put some tasks after others."""
        if len(parts) == 1:
            return parts[0]
        lengths = np.concatenate([np.diff(part.offsets) for part in parts])
        others = (np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)[1:])
        return cls(np.append(0, lengths.cumsum()), *others)

    @cached_property
    def task(self) -> Offsets:
        return np.repeat(np.arange(len(self.n_answers)), np.diff(self.offsets))

    def share_logits(self) -> Floats:
        return np.log((self.n_ticks + 0.25) / (self.n_answers[self.task] - self.n_ticks + 0.25))


def candidates(rows: Rows, cells: Cells, factors: Factors, rule: Calibration) -> Candidates:
    """Return the calibrated logit of each option that somebody ticked."""
    table = tick_table(factors, cells)
    table = replace(
        table,
        tick=rule.temper * table.tick + rule.weights[cells.worker],
        prior=rule.temper * table.prior,
        options=rule.temper * table.options,
        blank=None if table.blank is None else rule.temper * table.blank,
    )
    tasks, size = np.empty((len(rows), 4)), len(rows.votes)
    option, n_ticks, logit = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size)
    n = best(_ticks).infer(rows, table, tasks, option, n_ticks, logit)
    lengths = tasks[:, 0].astype(np.int64)
    logit = logit[:n] / np.sqrt(tasks[:, 1]).repeat(lengths)
    offsets, option, n_ticks = np.append(0, lengths.cumsum()), option[:n].copy(), n_ticks[:n].copy()
    found = Candidates(offsets, option, n_ticks, logit, tasks[:, 1], tasks[:, 2:])
    if rule.share or rule.offsets.any():
        logit += rule.share * found.share_logits() + rule.offsets[option]
    return found


def unticked_probas(
    n_answers: Floats,
    sums: Floats,
    factors: Factors,
    rule: Calibration,
    options: Any = slice(None),
) -> Floats:
    """Return tasks × some options' probabilities, as if nobody had ticked anything."""
    sums = sums * (TEMPER / np.sqrt(np.maximum(n_answers, 1)))[:, None]
    sums[:, PRESENT] *= -1
    logits = sums @ factors.option[options].T
    logits += (np.log(factors.prevalence) + rule.unticked_offsets)[options]
    return np.asarray(np.minimum(expit(logits, out=logits), _MOST_UNTICKED, out=logits))


def calibrate(rows: Rows, cells: Cells, truth: Floats, factors: Factors) -> Calibration:
    """Update the rule on gold tasks, whose truth is tasks × options, with NaN where not judged."""
    from scipy.optimize import minimize

    n_options = cells.n_classes - 1
    plain = Calibration.without_gold(cells.n_workers, n_options, temper=1.0)
    found = candidates(rows, cells, factors, plain)
    task, n = found.task, len(found.option)
    label, worker = cells.label[rows.votes], cells.worker[rows.votes]
    vote_task, ticks = np.repeat(np.arange(len(rows)), np.diff(rows.offsets)), label < n_options
    places = np.empty(truth.shape, np.int64)
    places[task, found.option] = np.arange(n)
    own = vote_task[ticks], label[ticks]
    design = sparse.hstack(
        [
            np.column_stack([found.logit, found.share_logits(), np.ones(n)]) * _DEVIATIONS,
            sparse.coo_array(
                (np.full(n, _OPTION_DEVIATION), (np.arange(n), found.option)), (n, n_options)
            ),
            sparse.coo_array(
                (
                    _WORKER_DEVIATION / np.sqrt(found.n_answers[own[0]]),
                    (places[own], worker[ticks]),
                ),
                (n, cells.n_workers),
            ),
        ],
        format="csr",
    )
    judged = ~np.isnan(truth[task, found.option])
    design, start = design[judged], TEMPER * found.logit[judged]
    present = truth[task, found.option][judged]

    def loss(terms: Floats) -> tuple[float, Floats]:
        logits = start + design @ terms
        value = np.logaddexp(0, logits).sum() - present @ logits + terms @ terms / 2
        return value, design.T @ (expit(logits) - present) + terms

    terms = minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B").x
    temper, share, offset = terms[:3] * _DEVIATIONS
    by_option, by_worker = np.split(terms[3:], [n_options])

    missed = truth.copy()
    missed[task, found.option] = np.nan
    expected = unticked_probas(found.n_answers, found.factors, factors, plain)
    expected, misses = expected.sum(axis=0, where=~np.isnan(missed)), np.nansum(missed, axis=0)
    overall = (misses.sum() + _MISSES) / (expected.sum() + _MISSES)
    return Calibration(
        TEMPER + temper,
        share,
        offset + _OPTION_DEVIATION * by_option,
        np.log(overall * (misses + _MISSES) / (overall * expected + _MISSES)),
        _WORKER_DEVIATION * by_worker,
    )
