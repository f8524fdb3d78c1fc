"""A plan, and the setting that it is for."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crowdfast._components.supervisors.panel import Panel
from crowdfast._components.supervisors.sources import Perfect, Supervisor
from crowdfast._utils.validation import within
from crowdfast.efficiency.formulas import asymptotic_error_rate

LEVEL = 0.9  # of the intervals


@dataclass(frozen=True)
class Setting:
    """The items, and the sources of noisy labels for them."""

    prevalence: float
    delta: float
    n_features: int
    soft: Supervisor | None = None
    crowd: Panel | None = None
    #: For a crowd that a pilot measured: the share of items that mislead all of it, and how far the
    #: features' shape corrects its labels as the theory has it.
    shared_errors: float = 0.0
    normality: float = 1.0


@dataclass(frozen=True, repr=False)
class Plan:
    """The options, what each needs to reach `target_error`, and the cheapest.

    Attributes
    ----------
    table : DataFrame
        A row an option: the `price` of an item with its labels, its `efficiency` in expert labels,
        and the `items` and `cost` that reach the target. With a pilot, the last three have 90%
        intervals (`_low` and `_high`), and `chance_best` is how often the option won in resamples.
    best : str
        The cheapest option.
    target_error : float
        The error to reach.
    bayes_error : float
        The error of the best possible classifier.
    bayes_error_low, bayes_error_high : float or None
        Its 90% interval, if there is a pilot.
    setting : Setting
        The items and the sources of labels, as stated or as estimated from the pilot.
    notes : list of str
        Reasons to doubt the plan, such as a pilot that is far from the model.

    Examples
    --------
    >>> from crowdfast.efficiency import Beta, plan
    >>> items = {"prevalence": 0.9, "delta": 2, "n_features": 1, "excess_error": 0.001}
    >>> found = plan(**items, soft=Beta(2, 4), soft_price=0.2, expert_price=1)
    >>> found.best, found.table["items"].to_dict()
    ('soft', {'expert': 256.0, 'soft': 519.0})
    """

    table: pd.DataFrame
    best: str
    target_error: float
    bayes_error: float
    setting: Setting
    notes: list[str] = field(default_factory=list)
    bayes_error_low: float | None = None
    bayes_error_high: float | None = None

    def error(self, budget: ArrayLike) -> pd.DataFrame:
        """Return the error that each option is expected to reach.

        Parameters
        ----------
        budget : float or array
            The money to spend.

        Returns
        -------
        DataFrame
            A row a budget, and a column an option.
        """
        money = np.ravel(within("budget", budget, 1e-300, np.inf, wanted="above 0"))
        at = self.setting
        perfect = asymptotic_error_rate(Perfect(), at.prevalence, at.delta, at.n_features)
        rates = (perfect * self.table["price"] / self.table["efficiency"]).to_numpy()
        # The theory is for large samples, and with few items would promise worse than a guess.
        errors = np.minimum(self.bayes_error + rates / money[:, None], 0.5)
        return pd.DataFrame(errors, pd.Index(money, name="budget"), self.table.index)

    def summary(self) -> str:
        """Say what was assumed, and what to buy.

        Returns
        -------
        str
        """
        at, best = self.setting, self.table.loc[self.best]
        sources = "".join(f", {source}" for source in (at.soft, at.crowd) if source)
        advice = f"{best['items']:,.0f} items for {best['cost']:,.6g}"
        if "chance_best" in best:
            advice += (
                f" ({LEVEL:.0%} interval {best['cost_low']:,.6g} to {best['cost_high']:,.6g}; "
                f"cheapest in {best['chance_best']:.0%} of resamples)"
            )
        least = f"{self.bayes_error:.4g}"
        if self.bayes_error_low is not None:
            least += (
                f" ({LEVEL:.0%} interval {self.bayes_error_low:.3g} to {self.bayes_error_high:.3g})"
            )
        if at.shared_errors:
            sources += f", misled on {at.shared_errors:.1%} of items"
        return (
            f"Prevalence {at.prevalence:.3g}, delta {at.delta:.3g}, {at.n_features:,} features"
            f"{sources}.\nThe least possible error is {least}, and the target "
            f"{self.target_error:.4g}.\nBest: {self.best}, {advice}."
        )

    def __repr__(self) -> str:
        table = self.table.to_string(float_format="{:,.5g}".format)
        return "\n".join([table, self.summary(), *(f"Note: {note}." for note in self.notes)])
