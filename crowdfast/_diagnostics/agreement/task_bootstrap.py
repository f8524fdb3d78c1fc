"""Percentile intervals from resampled tasks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from crowdfast._diagnostics.agreement.measures import Measure
from crowdfast._diagnostics.agreement.tallies import Tallies
from crowdfast._kernels import _tallies
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError

MAX_RESULTS = 100_000_000  # resamples × figures

_CELLS = 1 << 16  # weights held at once by a thread, unless that is under `_FEWEST` resamples
_FEWEST = 8
_TASKS_PER_BINOMIAL = 50  # drawing this many tasks takes as long as one binomial count


def resampled(
    measures: Sequence[Measure], n_figures: int, n_resamples: int, rng: np.random.Generator
) -> Floats:
    """Return figures × resamples: the ratios of measures on the same distinct tallies."""
    if n_figures * n_resamples > MAX_RESULTS:
        raise InputError(
            f"{n_resamples:,} resamples of {n_figures:,} figures are past the limit of "
            f"{MAX_RESULTS:,} in all; without n_resamples= the intervals need none"
        )
    tallies = measures[0].tallies
    if not len(tallies):
        return np.full((n_figures, n_resamples), np.nan)
    draw = _Sampler(tallies)
    step = max(_CELLS // max(tallies.counts.shape), _FEWEST)
    firsts = range(0, n_resamples, step)
    generators = rng.spawn(len(firsts))

    def measure(i: int) -> Floats:
        weights = draw(min(step, n_resamples - firsts[i]), generators[i])
        return np.vstack([each.ratios(weights) for each in measures])

    work = n_resamples * len(measures) * tallies.counts.nnz
    return np.hstack(threads.map(measure, range(len(firsts)), work))


def percentiles(ratios: Floats, level: float) -> tuple[Floats, Floats]:
    """Return the ends of each row's central interval, among the values that are defined."""
    ratios = np.sort(ratios, axis=1)  # NaN goes last
    last = np.maximum(np.count_nonzero(ratios == ratios, axis=1) - 1, 0)
    rows, outside = np.arange(len(ratios)), (last * (1 - level) / 2).astype(np.intp)
    return ratios[rows, outside], ratios[rows, last - outside]


def deviations(ratios: Floats) -> Floats:
    """Return each row's standard deviation, among the values that are defined."""
    counts = np.count_nonzero(ratios == ratios, axis=1, keepdims=True)
    residuals = ratios - np.nansum(ratios, axis=1, keepdims=True) / counts
    return np.sqrt(np.nansum(residuals**2, axis=1) / counts[:, 0])


class _Sampler:
    """Draws how many tasks of each row are in a resample."""

    def __init__(self, tallies: Tallies) -> None:
        self._n_tasks = n_tasks = tallies.n_tasks.astype(np.int64)
        few = n_tasks.sum() < _TASKS_PER_BINOMIAL * len(n_tasks)
        self._task_row = np.arange(len(n_tasks), dtype=np.int32).repeat(n_tasks) if few else None

    def __call__(self, n_resamples: int, rng: np.random.Generator) -> Floats:
        if self._task_row is None:
            total = self._n_tasks.sum()
            return rng.multinomial(total, self._n_tasks / total, n_resamples).T.astype(float, "C")
        drawn = np.zeros((n_resamples, len(self._n_tasks)), np.int32)
        _tallies.resample(
            self._task_row, rng.integers(2**64, size=n_resamples, dtype=np.uint64), drawn
        )
        return drawn.T.astype(float, "C")
