"""Choose the penalty by maximising the evidence (MacKay, 1992), with no held-out rows.

Let the standard weights have the prior variance C. Under Laplace's approximation the evidence is
highest where C = |w|² / γ. Here γ = Σ h / (h + 1 / C), over the eigenvalues h of the likelihood's
Hessian, counts the weights that the data determine. A few Lanczos steps from one random vector give
that sum for every C at once.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crowdfast._utils.arrays import Floats

_USUAL = 4.0  # the log-odds' variance where a search starts; it also counts as one weight's worth
_LANCZOS_STEPS, _LANCZOS_TOLERANCE = 40, 0.02
_SETTLED = 0.1  # a change in log C too small to matter
_BOLDEST = 4.0  # how many of MacKay's steps one secant step may stand for


@dataclass(frozen=True)
class Spectrum:
    """Stand-ins for a matrix's eigenvalues, and how many each stands for."""

    values: Floats
    counts: Floats

    @classmethod
    def of(cls, bend: Callable[[Floats], Floats], shape: tuple[int, ...], C: float) -> Spectrum:
        """Find as many as it takes to settle γ near C. `bend` multiplies by the matrix."""
        probe = np.random.default_rng(0).choice([-1.0, 1.0], shape)
        vector, previous, length, last = probe / np.sqrt(probe.size), 0 * probe, 0.0, np.inf
        matrix = np.zeros((_LANCZOS_STEPS + 1, _LANCZOS_STEPS + 1))
        for n in range(1, _LANCZOS_STEPS + 1):
            bent = bend(vector) - length * previous
            matrix[n - 1, n - 1] = along = np.vdot(bent, vector)
            bent -= along * vector
            matrix[n, n - 1] = length = float(np.linalg.norm(bent))
            values, vectors = np.linalg.eigh(matrix[:n, :n])
            found = cls(np.maximum(values, 0), probe.size * vectors[0] ** 2)
            determined = found.determined(C)
            if last - determined <= _LANCZOS_TOLERANCE * determined or length <= 1e-9 * values[-1]:
                break
            if not length:
                break
            vector, previous, last = bent / length, vector, determined
        return found

    def determined(self, C: float) -> float:
        """Return γ."""
        return float(self.counts @ (self.values / (self.values + 1 / C)))


class Search:
    """Solves C = |w|² / γ by the secant method, given a fit at each C that it proposes."""

    def __init__(self, n_features: int) -> None:
        self.C = self._usual = _USUAL / max(1, n_features)
        self.settled = False
        self._last: tuple[float, float] | None = None

    def observe(self, slopes: Floats, determined: float) -> None:
        """Propose the next C, given the standard weights and γ at this one."""
        at = np.log(self.C)
        step = gap = np.log((np.vdot(slopes, slopes) + self._usual) / (determined + 1)) - at
        if self._last:
            closing = (self._last[1] - gap) / (at - self._last[0])
            step = gap / np.clip(closing, 1 / _BOLDEST, 1)
        self.C, self._last = float(np.exp(at + step)), (at, gap)
        self.settled = bool(abs(step) < _SETTLED)
