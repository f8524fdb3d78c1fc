"""Samples from the model that the efficiencies assume."""

from typing import NamedTuple

import numpy as np

from crowdfast._components.supervisors.sources import Supervisor
from crowdfast._utils.arrays import Flags, Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import check_count, check_number, seeded


class Simulated(NamedTuple):
    """Features, the supervisor's reports, and whether each item is truly in class 1."""

    X: Floats
    y: Floats
    truth: Flags


def simulate_sample(
    supervisor: Supervisor,
    prevalence: float,
    delta: float,
    n_features: int,
    n_items: int,
    seed: int | np.random.Generator | None = None,
) -> Simulated:
    """Draw items from N(∓delta/2 along the first feature, I), and have a supervisor label them.

    Parameters
    ----------
    supervisor : Supervisor
        The source of labels.
    prevalence : float
        The share of class 1.
    delta : float
        The Mahalanobis distance between the classes.
    n_features, n_items : int
        The size of the sample.
    seed : int or Generator, optional
        The random seed.

    Returns
    -------
    X : ndarray
        Items × features.
    y : ndarray
        The supervisor's reports, as `StochasticLDA.fit` takes them.
    truth : ndarray
        Whether each item is in class 1.

    Examples
    --------
    >>> from crowdfast.efficiency import Panel, simulate_sample
    >>> X, votes, truth = simulate_sample(Panel(0.8, 0.7, n_votes=3), 0.5, 2, 4, 100, seed=0)
    >>> X.shape, votes.shape
    ((100, 4), (100, 3))
    """
    if not isinstance(supervisor, Supervisor) or np.ndim(supervisor.index):
        raise InputError(f"a sample needs one supervisor, such as Beta(2, 4), not {supervisor!r}")
    rng = seeded(seed)
    n_items, n_features = check_count("n_items", n_items), check_count("n_features", n_features)
    if n_items * n_features >= 2**31:
        raise InputError("n_items × n_features must be under 2³¹")
    truth = rng.random(n_items) < check_number("prevalence", prevalence, 0, 1)
    X = rng.standard_normal((n_items, n_features))
    X[:, 0] += (truth - 0.5) * check_number("delta", delta, 0)
    return Simulated(X, supervisor.draw(truth, rng), truth)
