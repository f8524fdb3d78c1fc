"""The curvature of a log posterior in the scores: a graph's Laplacian, plus a diagonal."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crowdfast._engine.backend import add
from crowdfast._kernels import _laplacian
from crowdfast._kernels.builds import best
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Floats

N_PROBES = 8  # the kernel's width
_NEGLIGIBLE = 1e-15  # a gain in log-likelihood that rounding swamps
_FLAT = 1e-12  # keeps an item whose comparisons are all foregone from dividing by 0


def sum_over_rows(
    kernel: Callable[[slice, Floats], float | None], n_rows: int, shape: tuple[int, int], cost: int
) -> tuple[float, Floats]:
    """Call kernel(rows, sums) with zeroed sums on each thread. Add up its results, and the sums."""

    def run(rows: slice) -> tuple[float, Floats]:
        sums = np.zeros(shape)
        return kernel(rows, sums) or 0.0, sums

    # Each thread's sums must stay small beside its rows.
    n_parts = min(threads.count(n_rows * cost), 1 + n_rows // max(1, shape[0]))
    return add(threads.map(run, threads.cut(n_rows, n_parts), n_rows * cost))


@dataclass(frozen=True)
class Curvature:
    """Row i pulls the scores of left[i] and right[i] together with the force weights[i]."""

    left: Codes
    right: Codes
    weights: Floats
    #: The sum of each item's weights.
    degrees: Floats
    #: The prior's curvature.
    ridge: Floats

    @property
    def diagonal(self) -> Floats:
        """The precision of each score, were the others known."""
        return self.degrees + self.ridge + _FLAT

    def times(self, x: Floats) -> Floats:
        """Multiply one column, or `N_PROBES` columns."""

        def kernel(at: slice, sums: Floats) -> None:
            best(_laplacian).multiply(self.left[at], self.right[at], self.weights[at], x, sums)

        _, product = sum_over_rows(kernel, len(self.left), x.shape, 1 + x.shape[1] // 4)
        return product + (self.ridge + _FLAT)[:, None] * x

    def noise(self, seed: int) -> Floats:
        """Draw `N_PROBES` columns whose covariance is this matrix."""

        def kernel(at: slice, sums: Floats) -> None:
            first = seed * len(self.left) + at.start
            best(_laplacian).add_noise(self.left[at], self.right[at], self.weights[at], first, sums)

        shape = len(self.ridge), N_PROBES
        own = np.random.default_rng(seed).standard_normal(shape) * np.sqrt(self.ridge)[:, None]
        return sum_over_rows(kernel, len(self.left), shape, 3)[1] + own

    def solve(self, gradient: Floats, tolerance: float) -> Floats:
        """Solve for a vector or `N_PROBES` columns, by conjugate gradients.

        It stops once the squared residual has shrunk by the factor `tolerance`.
        """
        residual = gradient.reshape(len(gradient), -1).copy()
        inverse = 1 / self.diagonal[:, None]
        solution, direction = np.zeros_like(residual), residual * inverse
        size = _dots(residual, direction)
        enough = tolerance * size + _NEGLIGIBLE
        for _ in range(2 * len(gradient)):  # twice what exact arithmetic needs
            if not (size > enough).any():
                break
            pull = self.times(direction)
            length = (size > enough) * size / np.maximum(_dots(direction, pull), 1e-300)
            solution += length * direction
            residual -= length * pull
            scaled = residual * inverse
            size, before = _dots(residual, scaled), size
            direction = scaled + size / np.maximum(before, 1e-300) * direction
        return solution.reshape(gradient.shape)


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->j", a, b)
