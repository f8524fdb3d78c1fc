"""Arrange workers in a chain or a forest. `leaders[j]` is the worker whom j follows, or -1."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.matching import example, locate
from crowdfast._engine.statistics import Statistics
from crowdfast._kernels import _panel
from crowdfast._utils.arrays import Codes, Floats
from crowdfast._utils.errors import InputError


def chain(order: Codes, n_workers: int) -> Codes:
    """Have each worker in `order` follow the one before."""
    leaders = np.full(n_workers, -1, np.int32)
    leaders[order[1:]] = order[:-1]
    return leaders


def named(given: Any, workers: pd.Index) -> Codes:
    """Encode a list of workers in order, or {follower: leader}, where None is no leader."""
    if not isinstance(given, Mapping | pd.Series):
        return chain(_find(given, workers, once=True), len(workers))
    leads = pd.Series(dict(given), dtype=object).dropna()
    leaders = np.full(len(workers), -1, np.int32)
    leaders[_find(leads.index, workers, once=True)] = _find(leads, workers, once=False)
    if (worker := _panel.in_circle(leaders)) >= 0:
        raise InputError(f"leaders form a circle, through the worker {example(workers, worker)}")
    return leaders


def _find(names: Iterable[object], workers: pd.Index, *, once: bool) -> Codes:
    listed = pd.Index(list(names), tupleize_cols=False)
    if not all(map(pd.api.types.is_hashable, listed)):
        raise InputError("leaders must name single workers: each worker has at most one leader")
    found = locate(listed, workers)
    if (found < 0).any():
        raise InputError(
            f"leaders names the worker {example(listed, int(found.argmin()))}, who has no votes; "
            f"the workers have ids like {example(workers)}"
        )
    if once and (again := pd.Index(found).duplicated()).any():
        raise InputError(f"leaders lists the worker {example(listed[again])} twice")
    return found


def extended(leaders: Codes, found: Codes) -> Codes:
    """Add the edges of `found` whose follower is in none of `leaders`, so that no circle forms."""
    free = leaders < 0
    free[leaders[leaders >= 0]] = False
    return np.where(free, found, leaders)


def spammer_scores(statistics: Statistics) -> Floats:
    """Return Raykar and Yu's score of the answers given: 0 for a spammer, 1 if never wrong.

    Its square is the mean squared distance between two classes' rows of θ, halved. With two
    classes, the score is |α + β - 1|.
    """
    given = statistics.unheard()
    cells, counts = given.cells, given.counts + 1e-9  # a class that was never met tells nothing
    confusion = counts / cells.by_worker(counts)[cells.worker]
    spread = cells.by_worker(confusion.var(axis=1))
    scores = np.sqrt(spread * cells.n_classes / max(1, cells.n_classes - 1))
    return scores.round(6)  # so that rounding errors do not order workers who tie


def spanning(first: Codes, second: Codes, strength: Floats, scores: Floats) -> Codes:
    """Return the forest with the greatest total strength among pairs of workers.

    Votes say little about which of two workers copies. So a tree's root is its best worker, unless
    one is tied to three or more others, as a model is whose suggestions many people accept.
    """
    from scipy.sparse import coo_array, csgraph

    n = len(scores)
    # Single precision, so that rounding errors do not choose among exact duplicates.
    costs = coo_array((-strength.astype(np.float32), (first, second)), (n + 1, n + 1))
    ends = np.array(csgraph.minimum_spanning_tree(costs).nonzero())
    _, tree = csgraph.connected_components(coo_array((np.ones(ends.shape[1]), ends), costs.shape))
    degree = np.bincount(ends.ravel(), minlength=n)
    ranked = np.lexsort((-scores, -np.maximum(degree, 2)))
    roots = ranked[np.unique(tree[ranked], return_index=True)[1]]

    # One search from an extra node n, which leads all the roots, directs every tree.
    ends = np.hstack([ends, [np.full_like(roots, n), roots]]).astype(np.int32)
    graph = coo_array((np.ones(ends.shape[1]), ends), costs.shape)
    above = csgraph.breadth_first_order(graph, n, directed=False)[1][:n]
    return np.where(above == n, -1, above).astype(np.int32)
