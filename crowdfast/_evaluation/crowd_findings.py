"""What the report says of the workers, apart from how it looks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._diagnostics.confusion_tables import confusion_table
from crowdfast._diagnostics.standings import LEVEL, Concern, standings
from crowdfast._diagnostics.wording import distinct, width
from crowdfast._diagnostics.worker_table import worker_table
from crowdfast._engine.result import FitResult

_WORKERS_LISTED = 150  # at each end of the ranking
_WORKERS_DRAWN = 4
_FOLLOWERS_LISTED = 40
_HEADINGS = 36  # letters of class names that fit over a table's columns
# A mistake is worth advice from this many votes, this rate, and this multiple of an even share.
_LEAST_MISTAKES, _LEAST_RATE, _UNEVEN = 10, 0.1, 1.3


@dataclass(frozen=True)
class Mistake:
    """The true class and the answer that the crowd confuses most, beyond an even share."""

    truth: Any
    answer: Any
    #: Its share of the votes on that class, and of all wrong votes.
    rate: float
    share: float
    #: The votes beyond that even share.
    harm: float
    kind: str = "mistake"


@dataclass(frozen=True, eq=False)
class Confusion:
    """How the crowd or one worker answers each class."""

    title: str
    #: The worker's row of the table, or None for the crowd.
    worker: Any
    table: pd.DataFrame


class CrowdFindings:
    """The figures and short tables that describe a fitted model's workers."""

    def __init__(self, result: FitResult) -> None:
        self._standing, self.workers = standings(result), worker_table(result, LEVEL)
        self.accuracy = np.average(self.workers["accuracy"], weights=self._standing.n_votes)
        self.usual, self.n_flagged = self._standing.usual, self.workers["flag"].count()
        self.by_class = not self._standing.record.cells.collapsed

    @cached_property
    def advice(self) -> list[Concern | Mistake]:
        """What is wrong with the workers or their instructions, the most harmful first."""
        found: list[Concern | Mistake] = [
            *self._standing.concerns,
            *filter(None, [self._mistake()]),
        ]
        return sorted(found, key=lambda each: -each.harm)

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The workers of concern by their harm, then the rest, the most surely good last."""
        order = self._worst_first
        if len(order) > 2 * _WORKERS_LISTED:
            order = np.delete(order, slice(_WORKERS_LISTED, -_WORKERS_LISTED))
        table = self.workers.iloc[order]
        return table.assign(name=distinct(table.index, 48))

    @cached_property
    def confusions(self) -> list[Confusion]:
        """Those of the crowd, its surely best worker, and the most harmful of concern."""
        record, order = self._standing.record, self._worst_first
        shown = {int(np.argmax(self.workers["accuracy_low"].to_numpy())): "Best"}
        for at in order[self._of_concern[order]][:_WORKERS_DRAWN]:
            shown[at] = "Weak" if self._standing.weak[at] else "Flagged"
        return [Confusion("All workers", None, confusion_table(record, None))] + [
            Confusion(title, self.workers.iloc[at], confusion_table(record, at))
            for at, title in shown.items()
        ]

    @cached_property
    def numbered(self) -> bool:
        """Whether classes' names are too long to head a table's columns."""
        return sum(width(str(label)) + 1 for label in self.confusions[0].table) > _HEADINGS

    @cached_property
    def followers(self) -> pd.DataFrame:
        table = self.workers.dropna(subset="leader")
        return table.sort_values("copy_rate", ascending=False, kind="stable").head(
            _FOLLOWERS_LISTED
        )

    @cached_property
    def _of_concern(self) -> Any:
        return (self._standing.flags >= 0) | self._standing.weak

    @cached_property
    def _worst_first(self) -> Any:
        table, concern = self.workers, self._of_concern
        low, high = table["accuracy_low"].to_numpy(), table["accuracy_high"].to_numpy()
        # An accuracy counts as usual, as far as its interval allows.
        surely = np.clip(self.usual, low, high) + table["accuracy"].to_numpy() / 1000
        return np.lexsort((surely, -self._standing.harm * concern, ~concern))

    def _mistake(self) -> Mistake | None:
        """Find it among workers without a flag, since instructions will not help the others."""
        record, n_classes = self._standing.record, len(self._standing.record.classes)
        if not self.by_class or n_classes < 2:
            return None
        trusted = (self._standing.flags < 0)[record.cells.worker]
        wrong = record.cells.by_label(record.counts * trusted[:, None])
        met = wrong.sum(axis=0)
        np.fill_diagonal(wrong, 0)
        # What each mistake would come to, if all classes were alike and errors fell evenly.
        evenly = wrong.sum() * met / max(met.sum(), 1) / (n_classes - 1)
        answer, truth = divmod(int((wrong - evenly).argmax()), n_classes)
        most, even = wrong[answer, truth], evenly[truth]
        if most < max(_LEAST_MISTAKES, _LEAST_RATE * met[truth], _UNEVEN * even + 2 * even**0.5):
            return None
        classes = record.classes[truth], record.classes[answer]
        return Mistake(*classes, most / met[truth], most / wrong.sum(), most - even)
