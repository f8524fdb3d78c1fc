"""A crowd as a supervisor: its votes on an item are the report."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crowdfast._components.copying import TiedCopyingParameters, mean_rates
from crowdfast._components.supervisors.panel_forest import Forest
from crowdfast._components.supervisors.ranges import Numbers, common_shape
from crowdfast._components.supervisors.sources import Supervisor, index_of_votes, snapped
from crowdfast._data.cells import Cells
from crowdfast._engine.result import FitResult
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Flags, Floats
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import within

MAX_WORKERS = 20
MAX_VOTES = 10_000
_DENSE = 0.9  # the share of all possible votes at which a crowd counts as a panel


class Panel(Supervisor):
    """Binary workers who all vote on every item, at rates that the learner has to estimate.

    Parameters
    ----------
    sensitivity, specificity : float or array
        The chance of a right vote in class 1, and in class 0: one for each of up to 20 named
        workers or, with `n_votes`, those of all.
    leaders : sequence of int, optional
        Each named worker's leader by position, or −1.
    copy_rates : sequence of float, optional
        How often each copies. Leaders without these mean the tied rate: a label is copied at the
        leader's accuracy on it.
    n_votes : int or array, optional
        The votes on an item, if the workers are interchangeable. All three numbers then broadcast.

    Examples
    --------
    >>> from crowdfast.efficiency import Panel, relative_efficiency
    >>> named = Panel([0.8, 0.7, 0.9], [0.75, 0.85, 0.6])
    >>> round(relative_efficiency(named, prevalence=0.7, delta=2), 3)
    0.391
    >>> Panel(0.8, 0.75, n_votes=3)
    Panel(sensitivity=0.8, specificity=0.75, n_votes=3)
    """

    def __init__(
        self,
        sensitivity: ArrayLike,
        specificity: ArrayLike,
        leaders: ArrayLike | None = None,
        copy_rates: ArrayLike | None = None,
        *,
        n_votes: ArrayLike | None = None,
    ) -> None:
        self.sensitivity: Numbers = within("sensitivity", sensitivity, 0, 1)
        self.specificity: Numbers = within("specificity", specificity, 0, 1)
        self.leaders: list[int] | None = None
        self.copy_rates: Floats | None = None
        self.n_votes: Numbers | None = None
        if n_votes is None:
            self._forest = self._name_workers(leaders, copy_rates)
        elif leaders is None and copy_rates is None:
            self.n_votes = votes = within("n_votes", n_votes, 1, MAX_VOTES, whole=True)
            common_shape(sensitivity=self.sensitivity, specificity=self.specificity, n_votes=votes)
        else:
            raise InputError("interchangeable workers (n_votes) have no leaders or copy rates")

    @classmethod
    def from_model(cls, model: Any, n_votes: ArrayLike | None = None) -> Panel:
        """Describe the crowd of a model fitted to two classes; class 1 is the one sorted last.

        Up to 20 workers who answer nearly every task are named, with any leaders and copy rates.
        Any other crowd becomes interchangeable votes at its vote-weighted mean rates: as many as a
        task had on average, or `n_votes`.

        Parameters
        ----------
        model : aggregator or classifier
            Fitted to votes.
        n_votes : int or array, optional
            The votes on an item. Giving it makes any crowd interchangeable.

        Returns
        -------
        Panel
        """
        # An estimator that is not fitted raises an InputError of its own.
        result = model.result_ if hasattr(type(model), "result_") else model
        if not isinstance(result, FitResult):
            raise InputError(
                f"a panel is made from a fitted aggregator, not {type(model).__name__}"
            )
        statistics = result.statistics
        if len(statistics.classes) != 2:
            raise InputError(
                f"efficiency is for two classes; this model has {len(statistics.classes)}"
            )
        workers = statistics.workers
        if not len(workers):
            raise InputError("this model was not fitted to a crowd's votes, so it has no workers")
        dense = statistics.counts.sum() >= _DENSE * len(workers) * statistics.totals.sum()
        if n_votes is not None or len(workers) > MAX_WORKERS or not dense:
            return at_mean_rates(statistics, n_votes)
        return _named(result)

    def _name_workers(self, leaders: ArrayLike | None, copy_rates: ArrayLike | None) -> Forest:
        sensitivity, specificity = np.atleast_1d(self.sensitivity, self.specificity)
        n = len(sensitivity)
        if not 1 <= n <= MAX_WORKERS:
            raise InputError(
                f"a panel has 1 to {MAX_WORKERS} named workers, not {n}; "
                "for a larger crowd give its mean rates and n_votes"
            )
        if copy_rates is not None and leaders is None:
            raise InputError("copy_rates need leaders")
        columns = {"sensitivity": sensitivity, "specificity": specificity}
        if leaders is not None:
            columns["leaders"] = within("leaders", leaders, -1, n - 1, whole=True)
        if copy_rates is not None:
            columns["copy_rates"] = self.copy_rates = within("copy_rates", copy_rates, 0, 1)
        for name, column in columns.items():
            if np.shape(column) != (n,):
                raise InputError(
                    f"{name} must have one value for each of {n} workers, "
                    f"not the shape {np.shape(column)}"
                )
        if leaders is not None:
            self.leaders = columns["leaders"].astype(int).tolist()
        return Forest(sensitivity, specificity, self.leaders or [-1] * n, self.copy_rates)

    def for_kernel(self) -> tuple[object, tuple[Numbers, ...]]:
        if self.n_votes is None:
            return self._forest, ()
        return "votes", (snapped(self.sensitivity), snapped(self.specificity), self.n_votes)

    @property
    def index(self) -> Numbers:
        if self.n_votes is None:
            return float(np.sqrt(self._forest.divergence()) / 2)
        return index_of_votes(self.sensitivity, self.specificity, self.n_votes)

    def draw(self, classes: Flags, rng: np.random.Generator) -> Floats:
        if self.n_votes is None:
            return self._forest.draw(classes.astype(np.intp), rng)
        chance = np.where(classes, self.sensitivity, 1 - self.specificity)
        return (rng.random((len(classes), int(self.n_votes))) < chance[:, None]).astype(np.float64)


def at_mean_rates(statistics: Statistics, n_votes: ArrayLike | None = None) -> Panel:
    """Return interchangeable votes at the rates of all of a crowd's votes together."""
    pooled = (
        statistics.cells.by_label(statistics.counts) + 1e-9
    )  # a class with no votes gets a coin
    specificity, sensitivity = pooled.diagonal() / pooled.sum(axis=0)
    if n_votes is None:
        n_votes = np.clip(round(pooled.sum() / statistics.totals.sum()), 1, MAX_VOTES)
    return Panel(sensitivity, specificity, n_votes=n_votes)


def _named(result: FitResult) -> Panel:
    annotators, leaders = result.parameters.annotators, result.parameters.leaders
    confusions = np.exp(annotators.log_prob(Cells.every(len(leaders), 2))).clip(0, 1)
    rates = confusions[1::2, 1], confusions[::2, 0]
    if leaders.max() < 0:
        return Panel(*rates)
    if isinstance(annotators, TiedCopyingParameters):
        return Panel(*rates, leaders)
    return Panel(*rates, leaders, np.nan_to_num(mean_rates(result.statistics, annotators)))
