"""The terms of a logistic Newton step, to embed in other EM loops."""

import numpy as np
from numpy.typing import ArrayLike

from crowdfast._components.regression.logistic import count
from crowdfast._data.features import Features
from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.rows import Rows
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.threads import blas_on_one_thread
from crowdfast.kernels.vote_likelihoods import real_numbers


def gradient_hessian(X: ArrayLike, mu: ArrayLike, w: ArrayLike) -> tuple[Floats, Floats]:
    """Return g = Σ (μ - p) x and H = -Σ p (1 - p) x xᵀ, where p = σ(w·x).

    Newton's step is w - H⁻¹ g. There is no intercept: add a column of ones for one.

    Parameters
    ----------
    X : array
        Samples × features.
    mu : array
        Each sample's probability of class 1.
    w : array
        A weight for each feature.

    Returns
    -------
    g, H : ndarray
        The gradient and the Hessian of the expected log-likelihood.

    References
    ----------
    Raykar, Yu, Zhao, Valadez, Florin, Bogoni and Moy (2010). Learning from crowds. Journal of
    Machine Learning Research 11, 1297-1322.

    Examples
    --------
    >>> from crowdfast.kernels import gradient_hessian
    >>> g, H = gradient_hessian([[1.0], [2.0]], mu=[0, 1], w=[0])
    >>> g.tolist(), H.tolist()
    ([0.5], [[-1.25]])
    """
    matrix, mu, w = real_numbers("X", X), real_numbers("mu", mu), real_numbers("w", w)
    if (
        matrix.ndim != 2
        or not w.size
        or (mu.shape, w.shape) != (matrix.shape[:1], matrix.shape[1:])
    ):
        raise InputError(
            "X must be samples × features, with a mu a sample and a w a feature, "
            f"but their shapes are {matrix.shape}, {mu.shape} and {w.shape}"
        )
    if len(mu) and not (mu.min() >= 0 and mu.max() <= 1):
        raise InputError("mu must be from 0 to 1")
    if matrix.dtype != np.float32:
        matrix = matrix.astype(np.float64, copy=False)
    soft = np.empty((len(mu), 2))
    soft[:, 1] = mu
    soft[:, 0] = 1 - soft[:, 1]

    rows = Rows.without_votes(Features.of(matrix, soft))
    weights = np.append(w, 0).astype(np.float64)[:, None]
    unchanged = np.array([np.zeros(len(w)), np.ones(len(w))])
    with threads.limit(), blas_on_one_thread():
        blocks = ThreadBackend.split(rows, 2 + len(w) // 4)
        *_, gradient, _, hessians = blocks.sum(count, 2, np.empty((0, 2)), weights, unchanged)
    lower = hessians[0, :-1, :-1]
    if not (np.isfinite(gradient).all() and np.isfinite(lower).all() and np.isfinite(w).all()):
        raise InputError("X or w contains NaN, infinity, or a value too large to square")
    return gradient[:-1, 0], -(lower + np.tril(lower, -1).T)
