"""The two-class E-step and M-step terms for each sample, to embed in other EM loops."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crowdfast._kernels import _panel
from crowdfast._kernels.builds import best
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_flag

_READ_AS_THEY_ARE = frozenset(map(np.dtype, (np.float64, np.float32, np.int64, np.int8)))


def log_ab(
    Y: ArrayLike,
    alpha: ArrayLike,
    beta: ArrayLike,
    leaders: ArrayLike | None = None,
    copy_rates: ArrayLike | None = None,
) -> tuple[Floats, Floats]:
    """Return log a and log b: each task's log P(votes | class 1) and log P(votes | class 0).

    Parameters
    ----------
    Y : array
        Tasks × workers, with 0, 1, and NaN for no vote.
    alpha, beta : float or array
        Each worker's sensitivity and specificity when answering alone.
    leaders : array of int, optional
        The column that each worker follows, or -1. By default, all are independent.
    copy_rates : float or array, optional
        How often each copies. By default it is the leader's accuracy on the label that they gave.

    Returns
    -------
    log_a, log_b : ndarray
        A number for each task.

    References
    ----------
    Raykar, Yu, Zhao, Valadez, Florin, Bogoni and Moy (2010). Learning from crowds. Journal of
    Machine Learning Research 11, 1297-1322.

    Examples
    --------
    >>> import numpy as np
    >>> from crowdfast.kernels import log_ab
    >>> log_a, log_b = log_ab([[1, 1], [1, 0]], [0.9, 0.7], [0.8, 0.6], leaders=[-1, 0])
    >>> np.exp([log_a, log_b]).round(3).tolist()
    [[0.873, 0.027], [0.188, 0.012]]
    """
    votes, alpha, beta, leaders, rates = _checked(Y, alpha, beta, leaders, copy_rates)
    table = np.empty((len(alpha), 3, 3, 2))
    _panel.fill_table(alpha, beta, leaders, rates, table)
    rows = table.reshape(-1, 2)
    log_a, log_b = np.empty(len(votes)), np.empty(len(votes))
    with threads.limit():
        valid = threads.over(
            lambda at: best(_panel).add_up(votes[at], leaders, rows, log_a[at], log_b[at]),
            *votes.shape,
        )
    if not all(valid):
        raise _bad_vote(votes)
    return log_a, log_b


def psi_phi(
    Y: ArrayLike,
    alpha: ArrayLike,
    beta: ArrayLike,
    leaders: ArrayLike | None,
    copy_rates: ArrayLike | None = None,
    printed: bool = False,
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return Ψ, Φ, r_1 and r_0 for each vote, where r_k is P(copied | votes, class k).

    The M-step is α = Σ μ Ψ / Σ μ and β = Σ (1 - μ) Φ / Σ (1 - μ).

    Parameters
    ----------
    Y, alpha, beta, leaders, copy_rates
        As for `log_ab`.
    printed : bool
        Whether to give followers the paper's Ψ and Φ, which do not make an EM step.

    Returns
    -------
    psi, phi, r_1, r_0 : ndarray
        Tasks × workers. Where there is no vote, Ψ and Φ are NaN and r is 0.

    References
    ----------
    The paper on cooperative crowdsourcing that docs/cooperative.md cites and corrects.

    Examples
    --------
    >>> from crowdfast.kernels import psi_phi
    >>> psi, phi, r_1, r_0 = psi_phi([[1, 1]], [0.9, 0.7], [0.8, 0.6], [-1, 0], copy_rates=0.5)
    >>> r_1.round(3).tolist()  # 0.5 / (0.5 + 0.5 × 0.7)
    [[0.0, 0.588]]
    """
    votes, alpha, beta, leaders, rates = _checked(Y, alpha, beta, leaders, copy_rates)
    table = np.empty((len(alpha), 3, 3, 4))  # by worker, vote heard and vote given; 2 is none
    _panel.fill_table(alpha, beta, leaders, rates, table)
    if check_flag("printed", printed):
        u, y = np.indices((2, 2), np.float64)
        a, b = alpha[leaders, None, None], beta[leaders, None, None]
        table[:, :2, :2, 0] = _printed_psi(u, y, a, b)
        table[:, :2, :2, 1] = _printed_psi(1 - u, 1 - y, b, a)

    rows, out = table.reshape(-1, 4), np.empty((4, *votes.shape))
    with threads.limit():
        valid = threads.over(
            lambda at: best(_panel).look_up(votes, leaders, rows, out, at.start, at.stop),
            len(votes),
            4 * len(alpha),
        )
    if not all(valid):
        raise _bad_vote(votes)
    return out[0], out[1], out[2], out[3]


def _printed_psi(u: Floats, y: Floats, a: Floats, b: Floats) -> Floats:
    C, T, D = 2 * y - 1, (y - 1) * (1 - b - (a - b) * u), (1 - b) * (1 - u)
    with np.errstate(divide="ignore", invalid="ignore"):
        return (C * T - a * D) / ((1 - a) * (1 - b))


def _checked(
    Y: ArrayLike, alpha: Any, beta: Any, leaders: Any, copy_rates: Any
) -> tuple[NDArray[Any], Floats, Floats, Codes, Floats | None]:
    """Return the arguments as the kernels take them."""
    votes = real_numbers("Y", Y)
    if votes.ndim != 2 or not votes.shape[1]:
        raise InputError(f"Y must be tasks × workers, but has the shape {votes.shape}")
    if not (votes.dtype in _READ_AS_THEY_ARE and votes.flags.aligned):
        votes = votes.astype(np.float64, "C")
    votes, n_workers = np.ascontiguousarray(votes), votes.shape[1]
    alpha = _probabilities("alpha", _by_worker("alpha", alpha, n_workers))
    beta = _probabilities("beta", _by_worker("beta", beta, n_workers))

    leaders = _by_worker("leaders", -1 if leaders is None else leaders, n_workers)
    if (at := _panel.outside(leaders, -1, n_workers - 1, True)) >= 0:
        raise InputError(
            f"leaders[{at}] is {leaders[at]:g}, not -1 or a column from 0 to {n_workers - 1}"
        )
    leaders = leaders.astype(np.int32)
    if (at := _panel.in_circle(leaders)) >= 0:
        raise InputError(f"leaders form a circle, through the column {at}")
    if copy_rates is not None:
        copy_rates = _by_worker("copy_rates", copy_rates, n_workers)
        copy_rates[leaders < 0] = 0
        _probabilities("copy_rates", copy_rates)
    return votes, alpha, beta, leaders, copy_rates


def real_numbers(name: str, values: Any) -> NDArray[Any]:
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers ({error})") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    if isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.nan, array)
    return array.view(np.int8) if array.dtype == bool else array


def _by_worker(name: str, values: Any, n_workers: int) -> Floats:
    array = real_numbers(name, values)
    if array.shape not in ((), (n_workers,)):
        raise InputError(
            f"{name} needs a value for each of Y's {n_workers} columns, "
            f"but has the shape {array.shape}"
        )
    return array.astype(np.float64) if array.ndim else np.full(n_workers, float(array))


def _probabilities(name: str, values: Floats) -> Floats:
    if (at := _panel.outside(values, 0, 1, False)) >= 0:
        raise InputError(f"{name} must be from 0 to 1, not {values[at]}")
    return values


def _bad_vote(votes: NDArray[Any]) -> InputError:
    task, worker = divmod(int(np.isin(np.nan_to_num(votes), (0, 1)).argmin()), votes.shape[1])
    return InputError(f"Y[{task}, {worker}] is {votes[task, worker]}, but a vote is 0, 1 or NaN")
