"""How much each score's variance grows because comparisons share a prompt or a judge.

An item may be good at one prompt, or suit one judge's taste, and then its comparisons there err
together. A two-way cluster sandwich (Cameron, Gelbach and Miller 2011) measures that for each item.
With few clusters that is noisy, so it is shrunk to Kish's 1 + rho (cluster size - 1), with one rho
for all items.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from crowdfast._components.ranking.estimate import Information
from crowdfast._data.columns import Column
from crowdfast._data.comparisons import Comparisons
from crowdfast._diagnostics.ranking.covariance import EXACT_ITEMS, Covariance
from crowdfast._kernels import _cluster_squares
from crowdfast._kernels.builds import best
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Floats

MOST_DEGREES = 1e6  # of freedom: Student's t is then normal
_POOLED_DEGREES = 30  # an item needs this many clusters for its own to count as much as the rest
_WALK_COST = 10  # nanoseconds a row
_SOME_SPREAD = 0.1  # an item with less of its information outside one cluster shows nothing


@dataclass(frozen=True)
class DesignEffects:
    """The factor on each score's variance, and the degrees of freedom behind it."""

    factor: Floats
    degrees: Floats


@dataclass(frozen=True)
class _Clusters:
    """One way to cluster the comparisons, as each item meets it."""

    #: The sum of the clusters' squared influence on the score, over the model's variance.
    squares: Floats
    #: The sum of their squared shares of the item's information: 1 over their effective number.
    overlap: Floats


def design_effects(
    comparisons: Comparisons, information: Information, covariance: Covariance, groups: Codes
) -> DesignEffects:
    """Estimate the effects. A prompt or judge that has nearly all of each item's rows is fixed."""
    curvature, base = information.curvature, np.full(len(groups), information.dispersion)
    columns = [c for c in (comparisons.prompt, comparisons.judge) if c and len(c.values) > 1]
    if not columns:
        return DesignEffects(base, np.full(len(groups), MOST_DEGREES))
    single, *kinds = _measure(columns, information, covariance, groups)
    shown = [information.taste_shown if c is comparisons.judge else 1 for c in columns]
    usable = [i for i in range(len(columns)) if np.mean(kinds[i].overlap) < 1 - _SOME_SPREAD]
    # Rows that share both a prompt and a judge count once, with the prompt.
    steps = list(zip([kinds[i] for i in usable], [single, kinds[-1]], strict=False))

    # The fit takes the total residual out of the clusters, as far as the data outweigh the prior.
    from_data = curvature.degrees / curvature.diagonal
    lost = from_data * (2 - from_data)
    squares = single.squares + sum(wide.squares - narrow.squares for wide, narrow in steps)
    overlap = single.overlap + sum(wide.overlap - narrow.overlap for wide, narrow in steps)
    total = squares / np.maximum(1 - lost * overlap, _SOME_SPREAD)

    factor, doubt = base.copy(), np.zeros(len(groups))
    for i, (wide, narrow) in zip(usable, steps, strict=True):
        company = np.maximum(wide.overlap - narrow.overlap, 0) / single.overlap
        own = wide.squares - narrow.squares + lost * total * (wide.overlap - narrow.overlap)
        own /= shown[i]
        degrees = np.where(overlap < 1 - _SOME_SPREAD, 1 / wide.overlap - 1, 0)
        rho = max((degrees * own).sum(), 0) / max((degrees * company).sum(), 1e-9)
        trust = degrees / (degrees + _POOLED_DEGREES)
        excess = from_data * (trust * own + (1 - trust) * rho * company)
        factor += excess
        pooled = max(degrees.sum() * (1 - 1 / len(groups)), 1)
        at_stake = np.maximum(excess, 0) + base * company / (1 + company)
        doubt += at_stake * np.maximum(excess, 0) / np.minimum(degrees + _POOLED_DEGREES, pooled)
    factor = np.maximum(factor, base)
    return DesignEffects(factor, np.clip(factor**2 / (doubt + 1e-12), 1, MOST_DEGREES))


def _measure(
    columns: list[Column], information: Information, covariance: Covariance, groups: Codes
) -> list[_Clusters]:
    """Cluster by row, by each column and, if there are two, by both."""
    curvature, n_items = information.curvature, len(groups)
    n_rows, degrees = len(curvature.left), curvature.degrees + 1e-12
    inverse = None
    if n_items <= EXACT_ITEMS:  # otherwise a cluster's influence is taken to stop at its own items
        inverse = covariance.factor @ covariance.factor.T * (groups[:, None] == groups)

    def sums() -> Floats:
        return np.zeros((n_items, 2 if inverse is None else n_items + 1))

    def summary(sums: Floats) -> _Clusters:
        squares = sums[:, 1] / degrees
        if inverse is not None:
            expected = inverse.diagonal() * degrees / curvature.diagonal
            squares = (inverse @ sums[:, 1:] * inverse).sum(1) / expected
        return _Clusters(squares, (sums[:, 0] + 1e-24) / degrees**2)

    def by_column(column: Column, other: Column) -> list[Floats]:
        """Return the sums by a column, and by the clusters that the other makes within it."""
        rows, starts = np.empty((n_rows, 5), np.int32), np.zeros(len(column.values) + 1, np.int64)
        kernel.deal(*edges, column.codes, other.codes, starts, rows)
        found = [sums() for _ in range(1 + (other is not column))]
        squares = kernel.ClusterSquares(n_items)
        squares.add(rows, starts, found[0])
        if other is not column:
            squares.add_within(rows, starts, len(other.values), found[1])
        return found

    def by_row() -> list[Floats]:
        kernel.square_rows(*edges, found := sums())
        return [found]

    kernel = best(_cluster_squares)
    edges = curvature.left, curvature.right, curvature.weights, information.residuals
    jobs = [partial(by_row), *(partial(by_column, column, columns[-1]) for column in columns)]
    found = threads.map(lambda job: job(), jobs, len(jobs) * n_rows * _WALK_COST)
    return [summary(sums) for sums in [*(part[0] for part in found), *found[1][1:]]]
