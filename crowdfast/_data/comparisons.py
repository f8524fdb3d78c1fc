"""Pairwise comparisons as codes: the sibling of votes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdfast._data.columns import Column
from crowdfast._data.joining import join_columns
from crowdfast._data.numbering import recode
from crowdfast._kernels import _outcomes
from crowdfast._utils.arrays import Codes, Flags, Offsets

LEFT_WON, TIE, RIGHT_WON = 1, 0, -1


@dataclass(frozen=True)
class Comparisons:
    """Judgements of which of two items is better. `read_comparisons` makes them.

    Attributes
    ----------
    items : pandas.Index
        The items, sorted.
    left, right : numpy.ndarray
        Each comparison's two items, as positions in `items`.
    outcome : numpy.ndarray
        1 where the left item won, -1 where the right one did, and 0 for a tie.
    judge, prompt : object or None
        If known, each has `values`, and `codes` that give each comparison's position in them.
    notes : tuple of str
        What was left out or assumed in reading.

    Examples
    --------
    >>> import crowdfast as cf
    >>> cf.read_comparisons({"winner": ["a", "b"], "loser": ["b", "c"]})
    <Comparisons: 2 of 3 items>
    """

    items: pd.Index
    left: Codes
    right: Codes
    outcome: NDArray[np.int8]
    judge: Column | None = None
    prompt: Column | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.left)

    def __repr__(self) -> str:
        return f"<Comparisons: {len(self):,} of {len(self.items):,} items>"

    def take(self, rows: Flags) -> Comparisons:
        """Return the flagged rows, with only their items, judges and prompts."""
        left, right = (Column(side[rows], self.items).compact() for side in (self.left, self.right))
        judge, prompt = (c and c.take(rows).compact() for c in (self.judge, self.prompt))
        found = with_items(left, right, judge, prompt)
        return replace(found, outcome=self.outcome[rows], notes=self.notes)


def with_items(
    left: Column, right: Column, judge: Column | None, prompt: Column | None
) -> Comparisons:
    """Number both sides' items together, in place, and return the comparisons as ties."""
    ids = [
        Column(np.arange(len(c.values), dtype=np.int32), c.values, c.name) for c in (left, right)
    ]
    items = join_columns(ids).sorted()
    mappings = np.split(items.codes, [len(left.values)])
    codes = map(recode, (left.codes, right.codes), mappings)
    ties = np.zeros(len(left.codes), np.int8)
    return Comparisons(
        items.values, next(codes), next(codes), ties, judge and judge.sorted(), prompt
    )


def joined(parts: Sequence[Comparisons]) -> Comparisons:
    """Put comparisons end to end. All or none must have judges, and likewise prompts."""
    if len(parts) == 1:
        return parts[0]

    def join(columns: list[Column | None]) -> Column | None:
        return join_columns([*filter(None, columns)]) if any(columns) else None

    nothing = Column(np.empty(0, np.int32), pd.Index([]))
    found = with_items(
        join([Column(part.left, part.items) for part in parts]) or nothing,
        join([Column(part.right, part.items) for part in parts]) or nothing,
        join([part.judge for part in parts]),
        join([part.prompt for part in parts]),
    )
    outcome = np.concatenate([np.empty(0, np.int8), *(part.outcome for part in parts)])
    return replace(found, outcome=outcome, notes=tuple(n for part in parts for n in part.notes))


def count_outcomes(keys: Codes, n_keys: int, outcome: NDArray[np.int8]) -> Offsets:
    """Return, for each key, how many of its rows right won, were ties, and left won."""
    counts = np.zeros((n_keys, 3), np.int64)
    _outcomes.count_outcomes(keys, outcome, counts)
    return counts


def item_records(comparisons: Comparisons) -> Offsets:
    """Return each item's losses, ties and wins."""
    on_left, on_right = (
        count_outcomes(side, len(comparisons.items), comparisons.outcome)
        for side in (comparisons.left, comparisons.right)
    )
    return on_left + on_right[:, ::-1]
