"""How far apart two labels are, summed over pairs of votes without a table of every pair."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from crowdfast._data.cells import sum_by
from crowdfast._diagnostics.agreement.tallies import Tallies
from crowdfast._kernels import _tallies
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError

MAX_COMPARISONS = 20_000_000_000  # of two labels, or of 64 options of two sets

_TABLE_CELLS = 1 << 17  # distances held at once
_EXACT_RATIOS = 1024  # distinct numbers; with more, a grid is faster
_GRID = 1 << 15  # points over the numbers' logarithms; the relative error is near 1e-8


class Distance(Protocol):
    """A symmetric distance, which is 0 from a label to itself."""

    def within(self, tallies: Tallies) -> Floats:
        """Sum it over the ordered pairs of votes on a task of each row."""

    def to_all(self, totals: Floats) -> Floats:
        """Sum it from each label to all votes, for each column of `totals`, a row a label."""


class Nominal:
    """1 between any two labels that differ."""

    def within(self, tallies: Tallies) -> Floats:
        return tallies.differing

    def to_all(self, totals: Floats) -> Floats:
        return totals.sum(axis=0) - totals


@dataclass(frozen=True)
class Squared:
    """The squared difference of the labels' values, which must not be far from 0 for their spread.

    `values` may have a column for each column of totals.
    """

    values: Floats

    def within(self, tallies: Tallies) -> Floats:
        sums, squares = tallies.counts @ self.values, tallies.counts @ self.values**2
        halves = np.maximum(tallies.n_votes * squares.T - sums.T**2, 0)
        return (halves * (2 * (tallies.differing > 0))).T

    def to_all(self, totals: Floats) -> Floats:
        x = self.values.reshape(len(totals), -1)
        weighted = totals * x
        return x * (x * totals.sum(axis=0) - 2 * weighted.sum(axis=0)) + (weighted * x).sum(axis=0)


@dataclass(frozen=True)
class Pairwise:
    """One of the kernel's metrics, which has to be taken for each two labels."""

    metric: int
    values: Floats  #: Each label's number, or the size of its set.
    bits: NDArray[np.uint64]  #: A row for each label's set.

    @classmethod
    def of_numbers(cls, metric: int, values: Floats) -> Pairwise:
        return cls(metric, values, np.zeros((len(values), 1), np.uint64))

    @classmethod
    def of_sets(cls, metric: int, members: csr_array) -> Pairwise:
        """Compare sets, given as a matrix of sets × options."""
        n_sets, words = members.shape[0], members.shape[1] // 64 + 1
        _check_work(n_sets**2 * words, f"there are {n_sets:,} different sets")
        bits, (row, option) = np.zeros((n_sets, words), np.uint64), members.nonzero()
        np.bitwise_or.at(bits, (row, option // 64), np.uint64(1) << (option % 64).astype(np.uint64))
        return cls(metric, np.bincount(row, minlength=n_sets).astype(np.float64), bits)

    def within(self, tallies: Tallies) -> Floats:
        counts, sums = tallies.counts, np.empty(len(tallies))
        starts, labels = counts.indptr.astype(np.int64), counts.indices.astype(np.int32, copy=False)
        lengths = np.diff(starts)
        most = f"a task has {lengths.max(initial=0):,} different answers"
        _check_work(int(lengths @ lengths) * self.bits.shape[1], most)

        def add_up(at: slice) -> None:
            rows = starts[at.start : at.stop + 1]
            _tallies.within(
                self.metric, self.values, self.bits, rows, labels, counts.data, sums[at]
            )

        threads.over_groups(add_up, starts, 5)
        return sums

    def to_all(self, totals: Floats) -> Floats:
        n_labels, sums = len(totals), np.empty_like(totals)
        if self.metric == _tallies.RATIO and n_labels > _EXACT_RATIOS:
            return _ratios_on_a_grid(self.values, totals)
        step = max(_TABLE_CELLS // n_labels, 1)

        def add_up(first: int) -> None:
            table = np.empty((min(step, n_labels - first), n_labels))
            _tallies.between(self.metric, self.values, self.bits, first, table)
            sums[first : first + step] = table @ totals

        threads.map(add_up, range(0, n_labels, step), 2 * n_labels**2)
        return sums


def _ratios_on_a_grid(values: Floats, totals: Floats) -> Floats:
    """Sum ((x − y) / (x + y))², which is tanh²((log x − log y) / 2), as a convolution."""
    positive = values > 0
    logs, weights = np.log(values[positive]), totals[positive]
    step = np.ptp(logs) / (_GRID - 2) or 1.0
    share, point = np.modf((logs - logs.min()) / step)
    below, share = point.astype(np.int32), share[:, None]
    binned = sum_by(below, _GRID, weights * (1 - share)) + sum_by(below + 1, _GRID, weights * share)
    lags = np.fft.fftfreq(2 * _GRID, 1 / (2 * _GRID))
    spectrum = np.fft.rfft(np.tanh(lags * step / 2) ** 2)[:, None]
    on_grid = np.fft.irfft(np.fft.rfft(binned, 2 * _GRID, axis=0) * spectrum, axis=0)
    sums = np.empty_like(totals)
    sums[~positive] = weights.sum(axis=0)  # 0 is at a distance of 1 from any other number
    zeros = totals[~positive].sum(axis=0)
    sums[positive] = on_grid[below] * (1 - share) + on_grid[below + 1] * share + zeros
    return sums


def _check_work(n_comparisons: int, cause: str) -> None:
    if n_comparisons > MAX_COMPARISONS:
        raise InputError(
            f"{cause}, which are too many to compare two by two; measure a sample of the votes"
        )
