"""M-MSR (Ma and Olshevsky, 2020): workers' skills from how often each two agree.

Two workers who err evenly agree, beyond chance, by the product of their skills. So that matrix has
rank one. Each factor is fitted by a trimmed mean, which a minority of colluders cannot drag far.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from crowdfast._kernels import _weighting
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats

_SIGN_STEPS = 200  # at most, of the power method
_PATIENCE = 100  # steps
_NEGLIGIBLE = 1e-9


def magnitudes(
    products: csr_array, least: float, n_iter: int, tol: float
) -> tuple[Floats, list[float]]:
    """Return |s| such that s sᵀ is near a symmetric matrix's entries, and each step's size.

    A factor that would be 0 becomes `least`, so that the others can be divided by it.
    """
    starts, columns = products.indptr.astype(np.int64), products.indices.astype(np.int32)
    n_partners = np.diff(starts)
    n_trimmed, longest = max(n_partners.min() // 2 - 1, 0), n_partners.max() + 1

    def refit(old: Floats, others: Floats) -> Floats:
        means, factors = old.copy(), 1 / others

        def update(at: slice) -> None:
            rows = starts[at.start : at.stop + 1], columns, products.data
            _weighting.trimmed_means(*rows, factors, n_trimmed, np.empty((2, longest)), means[at])

        threads.over_groups(update, starts, 5)
        return np.where(means > _NEGLIGIBLE, means, least)

    left, right, steps = np.ones(len(n_partners)), np.ones(len(n_partners)), []
    for _ in range(n_iter):
        new_right = refit(right, left)
        new_left = refit(left, new_right)
        steps.append(_distance(left, right, new_left, new_right))
        balance = np.sqrt(np.linalg.norm(new_right) / np.linalg.norm(new_left))
        left, right = new_left * balance, new_right / balance
        if steps[-1] < tol or has_stalled(steps):
            break
    return left, steps


def has_stalled(steps: list[float]) -> bool:
    """Return whether the latest steps are no shorter than those before them, as in a cycle."""
    if len(steps) % _PATIENCE or len(steps) == _PATIENCE:
        return False
    return min(steps[-_PATIENCE:]) > 0.99 * min(steps[:-_PATIENCE])


def _distance(u: Floats, v: Floats, x: Floats, y: Floats) -> float:
    """Return the Frobenius norm of x yᵀ − u vᵀ, without forming it or losing digits."""
    along = (x @ u) / (u @ u)
    parallel, across = along * y - v, x - along * u
    return float(np.sqrt((u @ u) * (parallel @ parallel) + (across @ across) * (y @ y)))


def signs(ties: csr_array) -> Floats:
    """Return ±1 for each worker, such that signed `ties` mostly join like to like, and + prevails.

    They are the signs of the leading eigenvector. Workers who never met say nothing of each other.
    """
    degrees = np.maximum(abs(ties).sum(axis=1), _NEGLIGIBLE)
    sides = np.ones(len(degrees))
    for _ in range(_SIGN_STEPS):
        following = sides + ties @ sides / degrees
        following /= np.abs(following).max() or 1
        settled, sides = np.abs(following - sides).max() < _NEGLIGIBLE, following
        if settled:
            break
    return np.where(sides < -_NEGLIGIBLE, -1.0, 1.0)
