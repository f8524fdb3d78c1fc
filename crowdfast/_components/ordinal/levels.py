"""Two readings of a scale, and the blend of them that labels tasks.

One takes levels as marks on a continuum, and the truth as the level that the attentive crowd would
give on average. It is the safer. The other takes the truth to be a level that workers hit or miss,
which is far sharper where it holds. It is trusted only as far as it explains the votes better and
workers err alone, or as gold bears it out.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from crowdfast._components.ordinal.near_misses import NearMisses
from crowdfast._components.ratings.gold_curve import MEASURING_GOLD
from crowdfast._components.ratings.raters import rating_rows
from crowdfast._components.ratings.scorer import Scorer, score
from crowdfast._data.cells import Cells
from crowdfast._data.other_answers import label_numbers
from crowdfast._engine.batch import Batch
from crowdfast._engine.model import Parameters
from crowdfast._engine.posterior import VoteCounts, count_votes
from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Floats

_ROUNDING = 1 / 12  # the variance that rounding to a level adds
_SHARPEST = 0.25  # of an error measured on gold, the least that is not put down to rounding
_LEAST = 1e-4  # the chance of a slip to any level
_CONTINUUM_VOTES = 60  # what the continuum's shape is worth beside a task's own votes
_MARGIN = 0.03  # no tilt takes a mean nearer to an end, which would leave no doubt at all
_TILTS = 5  # Newton steps
_SLICE = 1 << 15  # tasks at a time


@dataclass(frozen=True, eq=False)
class Readings:
    """Both readings, and what the votes so far say of them."""

    #: Where each level lies on the continuum.
    positions: Floats
    scorer: Scorer
    #: The variance that shared errors add to a score's, where gold has not measured it.
    shared_error: float
    #: The chance that there are such errors, seen or not.
    together: float
    #: How far a task's own votes shape its probabilities: that chance, or none if gold says so.
    shaping: float
    near_misses: NearMisses | None
    #: The share of the blend that `near_misses` has.
    trust: float
    #: The chance that workers err together; and the log-likelihood by which near misses led, on
    #: this many votes.
    dependence: float
    lead: float
    n_compared: float

    def on_continuum(self, rows: Rows) -> Floats:
        """Return the first reading's probabilities for rows of numbers."""
        found = np.empty((len(rows), 2))
        score(rows, found, self.scorer)
        mean, variance = found.T
        if self.scorer.n_gold >= MEASURING_GOLD:
            variance = np.maximum(variance - _ROUNDING, _SHARPEST * variance)
        elif self.scorer.raters.measured:
            variance = variance + self.shared_error
        else:  # nothing is known, and the labels must be the votes
            variance = np.zeros_like(variance)
        # Mass past the ends is shared out, not heaped on them, so the likeliest is the nearest.
        at = self.positions
        cuts = np.concatenate([[at[0] - 0.5], (at[1:] + at[:-1]) / 2, [at[-1] + 0.5]])
        mean, steepness = np.clip(mean, at[0], at[-1]), np.pi / np.sqrt(3 * variance + 1e-12)
        masses = np.diff(expit((cuts[:, None] - mean) * steepness), axis=0)
        masses += _LEAST / (1 + (at[:, None] - mean) ** 2) ** 6  # something for a tilt to grow
        masses /= masses.sum(axis=0)
        # Where raters err together, the continuum says less. The task's own votes then shape its
        # probabilities, and the score sets only their mean.
        if self.shaping:
            lengths = np.diff(rows.offsets)
            assert rows.values is not None
            levels = np.searchsorted(at, rows.values[rows.offsets[0] : rows.offsets[-1]])
            keys = levels * len(rows) + np.repeat(np.arange(len(rows)), lengths)
            each = self.shaping / (lengths + _CONTINUUM_VOTES)
            masses *= 1 - each * lengths
            masses += np.bincount(keys, minlength=masses.size).reshape(masses.shape) * each
        if len(at) > 1:
            masses = _tilted(masses, at, mean, min(1.0, 3 * self.together))
        return np.asarray((1 - _LEAST) * masses.T + _LEAST / len(at))

    def blend(self, batch: Batch, counting: bool = False) -> tuple[Any, VoteCounts]:
        """Return the posterior of a batch's tasks and, if `counting`, the votes against it."""
        cells, n_known = batch.cells, len(self.scorer.raters.bias)
        places = np.arange(cells.n_workers, dtype=np.int32)
        own = replace(self, scorer=self.scorer.taken(np.where(places < n_known, places, -1)))
        misses = self.near_misses if self.trust else None
        tables = misses.tables(cells, self.positions) if misses else None
        return batch.tasks.fill(_blend, cells.n_classes, cells, own, tables, counting)


@dataclass(frozen=True, eq=False)
class OrdinalParameters(Parameters):
    """Its confusion matrices only describe the workers. The readings label the tasks."""

    readings: Readings

    @property
    def raters(self) -> Any:
        return self.readings.scorer.raters

    def infer(self, batch: Batch) -> Any:
        return self.readings.blend(batch)[0]


def level_values(levels: pd.Index) -> Floats:
    """Return what each level counts as in a mean: itself, or its place from 0."""
    numbers = label_numbers(levels)
    return numbers if np.isfinite(numbers).all() else np.arange(len(levels), dtype=np.float64)


def _tilted(masses: Floats, at: Floats, mean: Floats, share: float) -> Floats:
    """Tilt levels × tasks probabilities, so that their means go this share of the way to `mean`."""
    if share < 0.1:
        return masses
    now = at @ masses
    inner = np.minimum(now, at[0] + _MARGIN), np.maximum(now, at[-1] - _MARGIN)
    goal = now + share * (np.clip(mean, *inner) - now)
    for _ in range(_TILTS):
        now = at @ masses
        step = np.clip((goal - now) / (at**2 @ masses - now**2 + 1e-9), -1.5, 1.5)
        masses *= np.exp(np.outer(at - at[-1] / 2, step))
        masses /= masses.sum(axis=0)
    return masses


def _blend(
    rows: Rows,
    out: Floats,
    cells: Cells,
    readings: Readings,
    tables: tuple[Floats, Floats] | None,
    counting: bool,
) -> Any:
    values, trust = readings.positions[cells.label], readings.trust
    for start in range(0, len(rows), _SLICE):
        some, own = rows[start : start + _SLICE], out[start : start + _SLICE]
        own[:] = 0
        if trust < 1:
            numbers = rating_rows(some, cells.worker, values, cells.n_workers)
            own += (1 - trust) * readings.on_continuum(numbers)
        if tables and readings.near_misses:
            own += trust * readings.near_misses.infer(some, tables)[0]
    if rows.gold is not None:
        known = np.flatnonzero(rows.gold >= 0)
        out[known] = 0
        out[known, rows.gold[known]] = 1
    return count_votes(replace(rows, features=out), cells.label, 2) if counting else 0.0
