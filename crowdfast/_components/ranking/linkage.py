"""Which items the comparisons link, and so can be put on one scale."""

import numpy as np

from crowdfast._data.comparisons import TIE, Comparisons
from crowdfast._kernels import _outcomes
from crowdfast._utils.arrays import Codes, Flags, Floats

_SWEEPS = 3  # enough for nearly any well-mixed data; the rest take a slower search
_FIRST_ROWS = 32  # for each item, in the first sweep


def find_groups(comparisons: Comparisons) -> Codes:
    """Number the groups that no chain of comparisons joins, from the largest, and return each's."""
    roots = np.arange(len(comparisons.items), dtype=np.int32)
    _outcomes.link(comparisons.left, comparisons.right, roots)
    by_size = np.argsort(-np.bincount(roots), kind="stable")
    return np.argsort(by_size).astype(np.int32)[roots]


def has_maximum(comparisons: Comparisons, groups: Codes) -> Flags:
    """Say for each item whether its group's likelihood has a maximum.

    It has if a chain of wins or ties leads from every item to every other (Ford 1957).
    """
    left, right, outcome = comparisons.left, comparisons.right, comparisons.outcome
    firsts = np.unique(groups, return_index=True)[1]
    marks = np.zeros(len(groups), np.uint8)
    marks[firsts] = 3  # reached from the group's first item, and reaches it
    for at in [slice(_FIRST_ROWS * len(groups)), *[slice(None)] * _SWEEPS]:
        _outcomes.spread(left[at], right[at], outcome[at], marks)
        if marks.min() == 3:
            return np.ones(len(groups), bool)

    from scipy.sparse import coo_array, csgraph

    # What the sweeps joined stands as one item, which leaves few rows to search.
    merged = np.where(marks == 3, firsts[groups], np.arange(len(groups))).astype(np.int32)
    left, right = merged[left], merged[right]
    apart = left != right
    left, right, outcome = left[apart], right[apart], outcome[apart]
    winners = np.concatenate([left[outcome >= TIE], right[outcome <= TIE]])
    losers = np.concatenate([right[outcome >= TIE], left[outcome <= TIE]])
    wins = coo_array((np.ones(len(winners), bool), (winners, losers)), (len(groups),) * 2)
    parts = csgraph.connected_components(wins, connection="strong")[1][merged]
    return np.bincount(groups, parts != parts[firsts][groups])[groups] == 0


def centred(values: Floats, groups: Codes) -> Floats:
    """Return the items' values less their group's mean."""
    return values - (np.bincount(groups, values) / np.bincount(groups))[groups]
