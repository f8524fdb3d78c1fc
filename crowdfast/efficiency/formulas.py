"""What a supervisor's labels are worth to linear discriminant analysis.

The two classes are normal with one covariance, `delta` (Δ) apart in Mahalanobis distance. Class 1
has the share `prevalence` (π1). Every argument broadcasts, the supervisor's parameters too.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crowdfast._components.supervisors.ranges import Numbers, common_shape
from crowdfast._components.supervisors.sources import Supervisor, Unsupervised
from crowdfast._kernels import _efficiency
from crowdfast._kernels.builds import best
from crowdfast._utils import threads
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError, warn
from crowdfast._utils.validation import check_flag, check_number, within

RAREST = 1e-12  # rounding error grows as 1/√prevalence
CELL_COST = 500  # nanoseconds


def relative_efficiency(
    supervisor: Supervisor | None,
    prevalence: ArrayLike,
    delta: ArrayLike,
    n_features: ArrayLike = 1,
    *,
    tol: float = 1e-10,
    return_error: bool = False,
    n_threads: int | None = None,
) -> Any:
    """Return how many perfectly labelled items one of this supervisor's is worth: Eff_p.

    At 0.78, 100 items with these labels train as good a classifier as 78 with true ones. Every
    argument broadcasts, the supervisor's parameters too.

    Parameters
    ----------
    supervisor : Supervisor or None
        The source of labels. None means no labels.
    prevalence : float or array
        The share of class 1.
    delta : float or array
        The Mahalanobis distance between the classes.
    n_features : int or array
        The number of features, which may be infinite.
    tol : float
        The quadrature is refined until its estimate of the absolute error is under this, or
        rounding stops it.
    return_error : bool
        Whether to return that estimate too.
    n_threads : int, optional
        At most this many threads; by default, the process's CPU allowance.

    Returns
    -------
    float or ndarray
        The efficiency, from 0 to 1; with `return_error`, a pair of it and its error.

    References
    ----------
    Krishnan and Nandy (1990). Efficiency of discriminant analysis when initial samples are
    classified stochastically. Pattern Recognition 23(5), 529-537.

    Examples
    --------
    >>> from crowdfast.efficiency import Beta, relative_efficiency
    >>> round(relative_efficiency(Beta(2, 4), prevalence=0.9, delta=2), 4)
    0.4929
    """
    family, parameters = _resolve(supervisor).for_kernel()
    tol = check_number("tol", tol, 1e-16, 0.1)
    cells, axes = _cells(*population(prevalence, delta, n_features), parameters)
    out = np.empty((*cells.shape[:-1], 2))
    rows, results = cells.reshape(-1, 6), out.reshape(-1, 2)
    kernel = best(_efficiency).efficiency
    with threads.limit(n_threads):
        threads.over(lambda run: kernel(family, rows[run], tol, results[run]), len(rows), CELL_COST)

    if axes:
        value, error = out[..., 0].transpose(axes).copy(), out[..., 1].transpose(axes)
        worst = error.max(initial=0)
    else:
        value, error = out.tolist()
        worst = error
    if check_flag("return_error", return_error):
        return value, error
    if worst > max(tol, 1e-6):
        warn(f"these parameters are so extreme that rounding may have cost {worst:.1g}")
    return value


def asymptotic_error_rate(
    supervisor: Supervisor | None,
    prevalence: ArrayLike,
    delta: ArrayLike,
    n_features: ArrayLike = 1,
    *,
    tol: float = 1e-10,
    n_threads: int | None = None,
) -> Any:
    """Return AER: trained on N items, the classifier errs about AER / N more than the best one.

    Parameters
    ----------
    supervisor, prevalence, delta, n_features, tol, n_threads
        As for `relative_efficiency`.

    Returns
    -------
    float or ndarray
        The asymptotic error rate.

    References
    ----------
    Krishnan and Nandy (1990). Efficiency of discriminant analysis when initial samples are
    classified stochastically. Pattern Recognition 23(5), 529-537.

    Examples
    --------
    >>> from crowdfast.efficiency import Beta, asymptotic_error_rate
    >>> round(asymptotic_error_rate(Beta(2, 4), prevalence=0.9, delta=2), 4)
    0.5187
    """
    share, delta, p = population(prevalence, delta, n_features)
    efficiency = relative_efficiency(supervisor, share, delta, p, tol=tol, n_threads=n_threads)
    delta = np.clip(delta, 1e-50, 1e50)  # keeps the powers below finite
    spread = share * (1 - share)
    boundary = np.log(share / (1 - share)) / delta
    kappa = 1 + spread * delta**2
    offset = 1 + delta**2 / 4 + (1 - 2 * share) * delta * boundary + (2 * kappa - 1) * boundary**2
    # In logs, since the density at the boundary can underflow where the variance is huge.
    log_variance = np.log(offset / kappa + (p - 1)) + np.log(kappa / (2 * delta * (1 - share)))
    log_density = -((delta / 2 + boundary) ** 2 + np.log(2 * np.pi)) / 2
    with np.errstate(divide="ignore", over="ignore"):
        return _plain(np.exp(log_variance + log_density - np.log(efficiency)))


def bayes_error(prevalence: ArrayLike, delta: ArrayLike) -> Any:
    """Return the error rate of the best classifier, which no number of labels can beat.

    Parameters
    ----------
    prevalence : float or array
        The share of class 1.
    delta : float or array
        The Mahalanobis distance between the classes.

    Returns
    -------
    float or ndarray
        The share of items that it gets wrong.

    Examples
    --------
    >>> from crowdfast.efficiency import bayes_error
    >>> round(bayes_error(prevalence=0.5, delta=2), 4)
    0.1587
    """
    from scipy.special import ndtr

    share, delta, _ = population(prevalence, delta, 1)
    common_shape(prevalence=share, delta=delta)
    boundary = np.log(share / (1 - share)) / np.maximum(delta, 1e-50)
    return _plain(share * ndtr(-delta / 2 - boundary) + (1 - share) * ndtr(boundary - delta / 2))


def supervision_index(supervisor: Supervisor | None) -> Any:
    """Return a rough one-number guide to a supervisor's worth: see `Supervisor.index`.

    Parameters
    ----------
    supervisor : Supervisor or None
        The source of labels. None means no labels.

    Returns
    -------
    float or ndarray
        From 0, for labels that say nothing, to infinity for perfect ones.

    References
    ----------
    Krishnan and Nandy (1990). Efficiency of discriminant analysis when initial samples are
    classified stochastically. Pattern Recognition 23(5), 529-537.

    Examples
    --------
    >>> from crowdfast.efficiency import Beta, supervision_index
    >>> supervision_index(Beta(1, 3))
    1.0
    """
    return _plain(_resolve(supervisor).index)


def population(
    prevalence: ArrayLike, delta: ArrayLike, n_features: ArrayLike
) -> tuple[Numbers, Numbers, Numbers]:
    """Check the three numbers that describe the items."""
    return (
        within("prevalence", prevalence, RAREST, 1 - RAREST),
        within("delta", delta, sys.float_info.min, sys.float_info.max, wanted="above 0 and finite"),
        within("n_features", n_features, 1, np.inf, whole=True),
    )


def _resolve(supervisor: Supervisor | None) -> Supervisor:
    if supervisor is None:
        return Unsupervised()
    if not isinstance(supervisor, Supervisor):
        raise InputError(
            "the supervisor must be a Beta, LogisticNormal, Flip, Panel, Perfect, Unsupervised "
            f"or None, not {supervisor!r}"
        )
    return supervisor


def _cells(
    prevalence: Numbers, delta: Numbers, n_features: Numbers, parameters: tuple[Numbers, ...]
) -> tuple[Floats, list[int]]:
    """Lay out the kernel's cells, and return the order of axes that restores the caller's.

    The supervisor's axes go first, so that the cells which share its transforms are neighbours.
    """
    columns = prevalence, delta, n_features, *parameters
    if all(isinstance(column, float) for column in columns):
        return np.array(columns + (0.0,) * (6 - len(columns))), []
    named = np.broadcast_to(0.0, np.broadcast(0, *parameters).shape)
    shape = common_shape(
        supervisor=named, prevalence=prevalence, delta=delta, n_features=n_features
    )
    own = (1,) * (len(shape) - named.ndim) + named.shape
    order = sorted(range(len(shape)), key=lambda axis: own[axis] == 1)
    axes = [order.index(axis) for axis in range(len(shape))]
    cells = np.zeros([shape[axis] for axis in order] + [6])
    for at, column in enumerate(columns):
        cells[..., at].transpose(axes)[...] = column
    return cells, axes


def _plain(values: Numbers) -> Numbers:
    return values if np.ndim(values) else float(values)
