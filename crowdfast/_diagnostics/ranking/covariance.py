"""Invert the curvature, in memory that is linear in the items."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from crowdfast._components.ranking.curvature import N_PROBES, Curvature
from crowdfast._components.ranking.linkage import centred
from crowdfast._kernels import _laplacian
from crowdfast._utils.arrays import Codes, Flags, Floats, Integers

EXACT_ITEMS = 500  # in a group; the covariance of more is estimated from random probes
_ENTRIES = 2**23  # of the factor, which is narrower if there are very many items
_LEAST_WIDTH = 32
_MOST_PROBES = 256
_PROBE_ERROR = 0.05  # relative, in a typical item's variance


@dataclass(frozen=True)
class Covariance:
    """Within a group, the scores' covariance is diag(own) + factor @ factor.T."""

    own: Floats
    factor: Floats

    @property
    def variances(self) -> Floats:
        """The variance of each score about its group's mean."""
        return self.own + np.einsum("ij,ij->i", self.factor, self.factor)

    def of_gaps(self, first: Integers, second: Integers) -> Floats:
        """Return the variances of the differences between pairs of scores."""
        gaps = self.factor[first] - self.factor[second]
        return self.own[first] + self.own[second] + np.einsum("ij,ij->i", gaps, gaps)

    def of_all_gaps(self, members: Integers) -> Floats:
        """Return the same for all the pairs in each row of `members`."""
        factor, variances = self.factor[members], self.variances[members]
        shared = factor @ np.swapaxes(factor, -1, -2)
        return np.maximum(variances[..., None] + variances[..., None, :] - 2 * shared, 0)


def exact_size(n_items: int) -> int:
    """Return the size of the largest group whose pairs are all worked out."""
    return int(np.clip(_ENTRIES // max(n_items, 1), _LEAST_WIDTH, EXACT_ITEMS))


def by_size(groups: Codes) -> Iterator[Integers]:
    """For each size of group, yield the items of those groups, with a row for each group."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    for size in np.unique(sizes):
        yield order[sizes == size].reshape(-1, size)


def invert(curvature: Curvature, groups: Codes) -> Covariance:
    """Return the covariance of the scores about their groups' means."""
    n_items, most = len(groups), exact_size(len(groups))
    large = np.bincount(groups)[groups] > most
    small = [members for members in by_size(groups) if members.shape[1] <= most]
    probed = _probe(curvature, groups, large, most) if large.any() else np.empty((n_items, 0))
    factor = np.zeros((n_items, max([probed.shape[1], *(members.shape[1] for members in small)])))
    factor[large, : probed.shape[1]] = probed[large]

    if small:
        place = np.full(n_items, -1, np.int32)
        for members in small:
            place[members] = np.arange(members.shape[1])
        weights = np.zeros_like(factor)
        _laplacian.tabulate(curvature.left, curvature.right, curvature.weights, place, weights)
        for members in small:
            at = members, slice(members.shape[1])
            factor[at] = _exact_factors(weights[at], curvature, members)
    return Covariance(np.where(large, 1 / curvature.diagonal, 0), factor)


def _exact_factors(weights: Floats, curvature: Curvature, members: Integers) -> Floats:
    size, diagonal = members.shape[1], curvature.diagonal[members]
    matrices = -weights - np.swapaxes(weights, 1, 2)
    matrices[:, range(size), range(size)] = diagonal * (1 + 1e-12)
    # Without a prior, a group's mean is free. Holding it changes nothing once it is subtracted.
    free = ~curvature.ridge[members].any(1)
    matrices += (free * diagonal.mean(1) / size)[:, None, None]
    factors = np.swapaxes(np.linalg.inv(np.linalg.cholesky(matrices)), 1, 2)
    return factors - factors.mean(1, keepdims=True)


def _probe(curvature: Curvature, groups: Codes, wanted: Flags, most: int) -> Floats:
    """Draw the part of each score's error that comes from the other scores' errors.

    The rest has the variance 1 / diagonal. In well-mixed comparisons that is nearly all, so a few
    draws suffice.
    """
    draws: list[Floats] = []
    own = 1 / curvature.diagonal
    for seed in range(min(most, _MOST_PROBES) // N_PROBES):
        noise = curvature.noise(seed)
        errors = curvature.solve(noise, tolerance=1e-5)
        draws += [
            centred(error, groups) - own * push
            for error, push in zip(errors.T, noise.T, strict=True)
        ]
        drawn = np.mean(np.square(draws), 0)
        share = (drawn / (drawn + own))[wanted].mean()
        if share * np.sqrt(2 / len(draws)) < _PROBE_ERROR:
            break
    return np.column_stack(draws) / np.sqrt(len(draws))
