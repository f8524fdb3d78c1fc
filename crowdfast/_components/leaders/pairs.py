"""How often each pair of workers disagrees, and how often independent workers would."""

from dataclasses import dataclass

import numpy as np

from crowdfast._components.sampling import repeats, thinned
from crowdfast._data.cells import Cells
from crowdfast._engine.backend import Backend
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _agreement, _pairs
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Floats
from crowdfast._utils.threads import cut

LEAST_SHARED = 10  # tasks; agreement on fewer can prove nothing
_MAX_PAIRS = 2e6


@dataclass(frozen=True)
class Pairs:
    """The pairs who share enough tasks to be tested."""

    first: Codes
    second: Codes
    shared: Floats
    #: The shared tasks on which they disagree.
    differing: Floats
    #: How many those would be if they answered independently, given each task's class.
    expected: Floats
    #: How many if their answers had nothing to do with the task.
    by_chance: Floats
    #: Workers × 2: disagreements and shared tasks with all others, in pairs of any size.
    totals: Floats

    def evidence(self, expected: Floats) -> Floats:
        """Return how far each pair's disagreements fall short of `expected`, as by `shortfall`."""
        return shortfall(self.shared, self.differing, expected)


def shortfall(trials: Floats, seen: Floats, expected: Floats) -> Floats:
    """Return Chernoff's bound on -log P(at most `seen` successes in trials with this mean)."""
    expected = np.minimum(expected, trials * (1 - 1e-9))
    evidence, short = np.zeros(len(trials)), np.flatnonzero(seen < expected)
    n, seen, expected = trials[short], seen[short], expected[short]
    evidence[short] = seen * np.log(np.maximum(seen, 1e-300) / expected)
    evidence[short] += (n - seen) * np.log((n - seen) / (n - expected))
    return evidence


class PairCounter:
    """Weighted rows, indexed by the cells on them."""

    def __init__(self, rows: Rows, cells: Cells) -> None:
        self._rows, self._cells = rows, cells
        sizes = np.zeros(len(cells), np.int64)
        np.add.at(sizes, rows.cells, 1)  # bincount would first copy the cells to 64 bits
        self._starts = np.append(0, sizes.cumsum())
        self._index = np.empty(len(rows.cells), np.int32)
        _agreement.list_tasks(rows.offsets, rows.cells, self._starts.copy(), self._index)
        lengths = np.diff(rows.offsets)
        self._work = int(lengths @ lengths) * cells.n_classes
        # The tasks that a pair must share. Where that could list too many, it takes more.
        self._least_shared: float = LEAST_SHARED
        if cells.n_workers**2 / 2 > _MAX_PAIRS:
            pairs_of_votes = repeats(rows) @ (lengths * (lengths - 1) / 2)
            self._least_shared = max(LEAST_SHARED, pairs_of_votes / _MAX_PAIRS)
        #: Whether any pair could share that many.
        self.has_enough = repeats(rows).sum() >= self._least_shared

    def count(self, posterior: Floats, counts: Floats) -> Pairs:
        """Count under a fit's posterior for these rows, and its counts on these cells.

        Any extra classes that the posterior has are never disputed.
        """
        cells = self._cells
        counts = np.column_stack([counts.sum(axis=1), counts]) + 1e-9
        confusion = counts / cells.by_worker(counts)[cells.worker]
        totals = np.empty((cells.n_workers, 2))

        def count_some(workers: slice) -> list[Floats]:
            counter = _pairs.Counter(
                self._rows, cells, self._starts, self._index, posterior, confusion
            )
            at, found, space = workers.start, [], np.empty((2 * cells.n_workers + 4096, 6))
            while at < workers.stop:
                at, n_pairs = counter.count(at, workers.stop, self._least_shared, totals, space)
                found.append(space[:n_pairs].copy())
            return found

        shares = cut(cells.n_workers, threads.count(self._work))
        found = threads.map(count_some, shares, self._work)
        listed = np.concatenate([part for parts in found for part in parts])
        first, second, shared, differing, expected, by_chance = listed.T
        workers = first.astype(np.int32), second.astype(np.int32)
        return Pairs(*workers, shared, differing, expected, by_chance, totals)


def sample(tasks: Backend[Rows], n_classes: int, max_steps: float, draw: int = 0) -> Rows:
    """Gather rows in one block: all of them, or as many as `max_steps` allows.

    A task with n votes costs n (n + 20) steps for every two classes.
    """
    steps = tasks.sum(_steps) * max(1, n_classes / 2)
    return thinned(tasks, max_steps / max(steps, max_steps), draw)


def _steps(rows: Rows) -> float:
    lengths = np.diff(rows.offsets)
    return float(repeats(rows) @ (lengths * (lengths + 20.0)))
