"""Workers' answers counted against the majority, where classes are too many for a table."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crowdfast._components.confusions import log_confusions
from crowdfast._data.cells import Cells, sum_by
from crowdfast._data.numbering import number_integers
from crowdfast._engine.model import AnnotatorParameters
from crowdfast._utils.arrays import Codes, Floats, Offsets


@dataclass(frozen=True, eq=False)
class ElectedParameters(AnnotatorParameters):
    """Unsmoothed confusions, of which only those that occurred are held."""

    cells: Cells
    #: Each cell's votes that agreed with the majority.
    right: Floats
    #: The others: mistakes[i] votes have keys[i] as their cell × classes + the elected class.
    #: A key may come several times.
    keys: Offsets
    mistakes: Floats
    smoothing = 0.0

    def __post_init__(self) -> None:
        if self.keys.max(initial=0) >= len(self.cells) * self.cells.n_classes:
            raise ValueError("a mistake is in no cell")

    @classmethod
    def of(cls, cells: Cells, counts: Floats) -> ElectedParameters:
        """Take cells × classes counts."""
        keys = np.setdiff1d(np.flatnonzero(counts), cells.right_places, assume_unique=True)
        return cls(cells, cells.right(counts), keys, counts.take(keys))

    def moved(self, cells: Cells, workers: Codes, classes: Codes) -> ElectedParameters:
        """Return the same on more cells, with workers[j] for the worker j, and classes[k] for k."""
        own, places = self.cells.renamed(cells.n_workers, cells.n_classes, workers, classes)
        places = own.union(cells)[1][places]
        cell, elected = np.divmod(self.keys, self.cells.n_classes)
        keys = places[cell] * np.int64(cells.n_classes) + classes[elected]
        return ElectedParameters(cells, sum_by(places, len(cells), self.right), keys, self.mistakes)

    def __add__(self, other: ElectedParameters) -> ElectedParameters:
        keys, places = np.unique(np.append(self.keys, other.keys), return_inverse=True)
        mistakes = np.bincount(places, np.append(self.mistakes, other.mistakes)).astype(float)
        return ElectedParameters(self.cells, self.right + other.right, keys, mistakes)

    def log_prob(self, cells: Cells) -> Floats:
        own = self.cells.in_form(collapsed=False)
        counts = np.zeros((len(own), own.n_classes))
        np.add.at(counts.ravel(), *self._entries())
        both, counts, places = own.widen(cells, counts)
        none = np.zeros((1, cells.n_classes))
        return log_confusions(both, counts, np.zeros_like(both.label), none, 0.0).table[places]

    def log_likelihood(self, part: ElectedParameters) -> float:
        """Return the log-probability of some of these votes, given their elected classes."""
        (keys, each), (own_keys, own_counts) = self._entries(), part._entries()
        entry, distinct = number_integers(keys)
        counts = np.bincount(entry, each)
        cell, elected = np.divmod(distinct, self.cells.n_classes)
        met, _ = number_integers(self.cells.worker[cell] * np.int64(self.cells.n_classes) + elected)
        logs = np.log(counts / np.bincount(met, counts)[met])
        return float(own_counts @ logs[np.searchsorted(distinct, own_keys)])

    def _entries(self) -> tuple[Offsets, Floats]:
        """Return the keys and counts of right and wrong votes together."""
        some = np.flatnonzero(self.right)
        right_keys = self.cells.in_form(collapsed=False).right_places[some]
        return np.append(right_keys, self.keys), np.append(self.right[some], self.mistakes)
