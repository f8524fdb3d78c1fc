"""Sources of labels. Each reports z for an item, independently of its features given its class.

A parameter may be an array: it broadcasts against the other arguments of `relative_efficiency`.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crowdfast._components.supervisors.ranges import Numbers, common_shape
from crowdfast._utils.arrays import Flags, Floats
from crowdfast._utils.validation import within


class Supervisor(ABC):
    """How the labels of a training sample come about.

    It is the base of `Beta`, `LogisticNormal`, `Flip` and `Panel`. Each reports on an item
    independently of its features, given its class. A parameter may be an array, which broadcasts
    against the other arguments of `relative_efficiency`.

    Attributes
    ----------
    index : float or ndarray
        The supervision index.

    Examples
    --------
    >>> from crowdfast.efficiency import Flip, Supervisor
    >>> isinstance(Flip(0.1), Supervisor)
    True
    """

    def __repr__(self) -> str:
        shown = (
            f"{name}={_shown(value)}"
            for name, value in vars(self).items()
            if value is not None and not name.startswith("_")
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    @abstractmethod
    def for_kernel(self) -> tuple[object, tuple[Numbers, ...]]:
        """Return the family of transforms, and up to three parameters for it."""

    @property
    @abstractmethod
    def index(self) -> Numbers:
        """The supervision index: a rough guide to efficiency, from 0 (none) to infinity (perfect).

        For `Beta` it is |m − n| / √(m + n). For the others it is half the root of the Jeffreys
        divergence between the two classes' reports, which that approaches as m and n grow.
        """

    @abstractmethod
    def draw(self, classes: Flags, rng: np.random.Generator) -> Floats:
        """Simulate the reports on items of these true classes, as `StochasticLDA` takes them.

        Parameters
        ----------
        classes : ndarray of bool
            Whether each item is in class 1.
        rng : Generator
            The source of randomness.

        Returns
        -------
        ndarray
            A report, or a row of votes, for each item.
        """


class Beta(Supervisor):
    """Soft labels: z is Beta(m, n) in class 0 and Beta(n, m) in class 1.

    Parameters
    ----------
    m, n : float or array
        The shapes. With m below n, a high z favours class 1; with the two equal, z says nothing.

    References
    ----------
    Krishnan and Nandy (1990). Efficiency of discriminant analysis when initial samples are
    classified stochastically. Pattern Recognition 23(5), 529-537.

    Examples
    --------
    >>> from crowdfast.efficiency import Beta, relative_efficiency
    >>> round(relative_efficiency(Beta(2, 4), prevalence=0.5, delta=2), 3)
    0.475
    """

    def __init__(self, m: ArrayLike, n: ArrayLike) -> None:
        self.m: Numbers = within("m", m, 1e-12, 1e12)
        self.n: Numbers = within("n", n, 1e-12, 1e12)
        common_shape(m=self.m, n=self.n)

    def for_kernel(self) -> tuple[object, tuple[Numbers, ...]]:
        return "beta", (self.m, self.n)

    @property
    def index(self) -> Numbers:
        return np.abs(self.m - self.n) / np.sqrt(self.m + self.n)

    def draw(self, classes: Flags, rng: np.random.Generator) -> Floats:
        return rng.beta(np.where(classes, self.n, self.m), np.where(classes, self.m, self.n))


class LogisticNormal(Supervisor):
    """Soft labels: logit z is normal with deviation `sigma`, and mean ±shift/2 by class.

    Parameters
    ----------
    shift : float or array
        The gap between the classes' mean logits.
    sigma : float or array
        The standard deviation of the logit within a class.

    Examples
    --------
    >>> from crowdfast.efficiency import LogisticNormal, relative_efficiency
    >>> round(relative_efficiency(LogisticNormal(2), prevalence=0.5, delta=2), 3)
    0.538
    """

    def __init__(self, shift: ArrayLike, sigma: ArrayLike = 1.0) -> None:
        self.shift: Numbers = within("shift", shift, -1e12, 1e12)
        self.sigma: Numbers = within("sigma", sigma, 1e-12, 1e12)
        common_shape(shift=self.shift, sigma=self.sigma)

    def for_kernel(self) -> tuple[object, tuple[Numbers, ...]]:
        return "logistic-normal", (self.shift / self.sigma,)

    @property
    def index(self) -> Numbers:
        return np.abs(self.shift) / self.sigma / 2

    def draw(self, classes: Flags, rng: np.random.Generator) -> Floats:
        from scipy.special import expit

        return np.asarray(expit(rng.normal((classes - 0.5) * self.shift, self.sigma)))


class Flip(Supervisor):
    """Hard labels, each wrong with probability `rate`, which the learner has to estimate.

    Parameters
    ----------
    rate : float or array
        The chance that a label is wrong, in either class.

    Examples
    --------
    >>> from crowdfast.efficiency import Flip, relative_efficiency
    >>> round(relative_efficiency(Flip(0.1), prevalence=0.5, delta=2), 3)
    0.576
    """

    def __init__(self, rate: ArrayLike) -> None:
        self.rate: Numbers = within("rate", rate, 0, 1)

    def for_kernel(self) -> tuple[object, tuple[Numbers, ...]]:
        return "flip", (snapped(self.rate),)

    @property
    def index(self) -> Numbers:
        return index_of_votes(1 - self.rate, 1 - self.rate, 1.0)

    def draw(self, classes: Flags, rng: np.random.Generator) -> Floats:
        return (classes != (rng.random(len(classes)) < self.rate)).astype(np.float64)


class Perfect(Flip):
    """An expert's labels: always right.

    Examples
    --------
    >>> from crowdfast.efficiency import Perfect, relative_efficiency
    >>> round(relative_efficiency(Perfect(), prevalence=0.5, delta=2), 3)
    1.0
    """

    def __init__(self) -> None:
        super().__init__(0)

    def __repr__(self) -> str:
        return "Perfect()"


class Unsupervised(Flip):
    """No labels, which are worth as much as a coin's.

    Examples
    --------
    >>> from crowdfast.efficiency import Unsupervised, relative_efficiency
    >>> round(relative_efficiency(Unsupervised(), prevalence=0.5, delta=2), 3)
    0.101
    """

    def __init__(self) -> None:
        super().__init__(0.5)

    def __repr__(self) -> str:
        return "Unsupervised()"

    def draw(self, classes: Flags, rng: np.random.Generator) -> Floats:
        return np.full(len(classes), np.nan)


def _shown(value: ArrayLike) -> str:
    array = np.asarray(value, np.float64)
    return np.array2string(array, 10_000, separator=", ", formatter={"all": "{:.4g}".format})


def snapped(rate: Any) -> Any:
    """Round a rate within 1e-7 of 0 or 1 to it, where it counts as known.

    No sample could tell the two apart, and the cost of estimating such a rate is lost in rounding.
    """
    return rate * (rate >= 1e-7) + (1 - rate) * (1 - rate < 1e-7)


def divergence(given_0: ArrayLike, given_1: ArrayLike) -> Floats:
    """Return one report's term in the Jeffreys divergence, from its probability in each class."""
    gap = np.subtract(given_1, given_0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(gap == 0, 0.0, gap * (np.log(given_1) - np.log(given_0)))


def index_of_votes(sensitivity: Numbers, specificity: Numbers, n_votes: Numbers) -> Numbers:
    """Return the supervision index of independent votes at the same rates."""
    one = divergence(1 - specificity, sensitivity) + divergence(specificity, 1 - sensitivity)
    return np.sqrt(n_votes * one) / 2
