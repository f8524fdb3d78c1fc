"""Which labels to buy, and how many."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crowdfast._components.supervisors.panel import MAX_VOTES, Panel
from crowdfast._components.supervisors.sources import Flip, Perfect, Supervisor
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError, warn
from crowdfast._utils.validation import check_count, check_number, within
from crowdfast.efficiency.formulas import asymptotic_error_rate, bayes_error, relative_efficiency

EXCESS_ERROR = 0.01
_LEVEL = 0.9  # of the intervals
_FEW = 5  # items a feature, below which large-sample theory is a rough guide


@dataclass(frozen=True)
class Setting:
    """The items, and the sources of noisy labels for them."""

    prevalence: float
    delta: float
    n_features: int
    soft: Supervisor | None = None
    crowd: Panel | None = None


class Option(NamedTuple):
    """A way to label an item, and the price of the labels."""

    supervisor: Supervisor
    price: float


@dataclass(frozen=True, repr=False)
class Plan:
    """The options, what each needs to reach `target_error`, and the cheapest.

    `table` has a row an option: the `price` of an item with its labels, its `efficiency` in expert
    labels, and the `items` and `cost` that reach the target. With a pilot, the last three have 90%
    intervals (`_low` and `_high`), and `chance_best` is how often the option won in the bootstrap.
    """

    table: pd.DataFrame
    best: str
    target_error: float
    #: The error of the best possible classifier.
    bayes_error: float
    #: As stated, or as estimated from the pilot.
    setting: Setting
    #: Reasons to doubt the plan, such as a pilot that is far from the model.
    notes: list[str] = field(default_factory=list)

    def error(self, budget: ArrayLike) -> pd.DataFrame:
        """Return the error that each option is expected to reach, with a row for each budget."""
        money = np.ravel(within("budget", budget, 1e-300, np.inf, wanted="above 0"))
        at = self.setting
        perfect = asymptotic_error_rate(Perfect(), at.prevalence, at.delta, at.n_features)
        rates = (perfect * self.table["price"] / self.table["efficiency"]).to_numpy()
        # The theory is for large samples, and with few items would promise worse than a guess.
        errors = np.minimum(self.bayes_error + rates / money[:, None], 0.5)
        return pd.DataFrame(errors, pd.Index(money, name="budget"), self.table.index)

    def summary(self) -> str:
        """Say what was assumed, and what to buy."""
        at, best = self.setting, self.table.loc[self.best]
        sources = "".join(f", {source}" for source in (at.soft, at.crowd) if source)
        advice = f"{best['items']:,.0f} items for {best['cost']:,.6g}"
        if "chance_best" in best:
            advice += (
                f" ({_LEVEL:.0%} interval {best['cost_low']:,.6g} to {best['cost_high']:,.6g}; "
                f"cheapest in {best['chance_best']:.0%} of resamples)"
            )
        return (
            f"Prevalence {at.prevalence:.3g}, delta {at.delta:.3g}, {at.n_features:,} features"
            f"{sources}.\nThe least possible error is {self.bayes_error:.4g}, and the target "
            f"{self.target_error:.4g}.\nBest: {self.best}, {advice}."
        )

    def __repr__(self) -> str:
        table = self.table.to_string(float_format="{:,.5g}".format)
        return "\n".join([table, self.summary(), *(f"Note: {note}." for note in self.notes)])


def plan(
    X: Any = None,
    y: Any = None,
    *,
    tasks: Any = None,
    true_labels: Any = None,
    prevalence: float | None = None,
    delta: float | None = None,
    n_features: int | None = None,
    soft: Supervisor | None = None,
    crowd: Panel | None = None,
    expert_price: float | None = None,
    soft_price: float | None = None,
    vote_price: float | None = None,
    item_price: float = 0.0,
    max_votes: int = 5,
    target_error: float | None = None,
    excess_error: float | None = None,
    n_bootstrap: int = 200,
    seed: int | None = 0,
) -> Plan:
    """Find the cheapest labels with which `StochasticLDA` reaches a target error.

    Parameters
    ----------
    X, y, tasks, true_labels
        A pilot sample with soft labels or votes, as `StochasticLDA.fit` takes it.
    prevalence, delta, n_features
        The items, where there is no pilot.
    soft, crowd
        The sources of soft labels and of votes, unless the pilot measures them. A `Panel` of named
        workers is bought whole; an interchangeable one, at 1 to `max_votes` votes an item.
    expert_price, soft_price, vote_price
        The price of one label. Each that is given makes an option.
    item_price
        What an item costs before it is labelled.
    target_error, excess_error
        The error to reach, or how far above the least possible it may be; by default, 0.01 above.
    n_bootstrap, seed
        How many resamples of the pilot give the intervals (0 for none), and their random seed.
    """
    prices = _Prices(expert_price, soft_price, vote_price, item_price, max_votes)
    if target_error is not None and excess_error is not None:
        raise InputError("give target_error or excess_error, not both")
    if target_error is not None:
        target_error = check_number("target_error", target_error, 0, 1)
    excess = EXCESS_ERROR if excess_error is None else excess_error
    excess = check_number("excess_error", excess, 1e-12, 1)
    check_count("n_bootstrap", n_bootstrap, 0)
    rng = np.random.default_rng(seed if seed is None else check_count("seed", seed, 0))
    _check_sources(soft, crowd)

    stated = prevalence, delta, n_features
    pilot, notes = None, []
    if X is None and y is None:
        setting = _stated(*stated, soft, crowd)
    elif any(value is not None for value in stated):
        raise InputError("a pilot measures prevalence, delta and n_features; don't state them too")
    else:
        from crowdfast.efficiency.pilot import Pilot

        pilot = Pilot(X, y, tasks, true_labels)
        setting, notes = _measured(*pilot.estimate, pilot.n_features, soft, crowd), pilot.doubts()

    floor = bayes_error(setting.prevalence, setting.delta)
    if target_error is not None and target_error <= floor:
        raise InputError(
            f"no number of labels reaches an error of {target_error:g}: with these features the "
            f"least possible is {floor:.4g}"
        )
    names, (price, efficiency, items) = _assess(setting, prices, target_error, excess)
    table = pd.DataFrame(
        {"price": price, "efficiency": efficiency, "items": items, "cost": price * items},
        pd.Index(names, name="option"),
    )
    best = str(table["cost"].idxmin())
    if pilot and n_bootstrap:
        resampled = (
            _measured(*estimate, pilot.n_features, soft, crowd)
            for estimate in pilot.resample(n_bootstrap, rng)
        )
        draws = np.array([_assess(one, prices, target_error, excess)[1] for one in resampled])
        table = table.assign(**_intervals(*draws.transpose(1, 0, 2)))
    if table["items"][best] < _FEW * (setting.n_features + 2):
        notes.append("so few items are needed that the theory, which is for many, is a rough guide")
    for note in notes:
        warn(note)
    return Plan(table, best, target_error or floor + excess, floor, setting, notes)


@dataclass(frozen=True)
class _Prices:
    expert: float | None
    soft: float | None
    vote: float | None
    item: float
    max_votes: int

    def __post_init__(self) -> None:
        check_number("item_price", self.item, 0)
        check_number("max_votes", check_count("max_votes", self.max_votes), 1, MAX_VOTES)
        labels = {"expert_price": self.expert, "soft_price": self.soft, "vote_price": self.vote}
        if all(price is None for price in labels.values()):
            raise InputError("give at least one of expert_price, soft_price and vote_price")
        for name, price in labels.items():
            if price is not None and check_number(name, price, 0) + self.item == 0:
                raise InputError(f"{name} and item_price are both 0, so there is nothing to save")

    def options(self, setting: Setting) -> dict[str, Option]:
        options, crowd = {}, setting.crowd
        if self.expert is not None:
            options["expert"] = Option(Perfect(), self.expert)
        if self.soft is not None:
            if setting.soft is None:
                raise InputError("soft_price needs a pilot with soft labels, or their distribution")
            options["soft"] = Option(setting.soft, self.soft)
        if self.vote is not None:
            if crowd is None:
                raise InputError("vote_price needs a pilot with votes, or the crowd's rates")
            if crowd.n_votes is None:
                options["panel"] = Option(crowd, np.size(crowd.sensitivity) * self.vote)
                return options
            for n in range(1, self.max_votes + 1):
                votes = Panel(crowd.sensitivity, crowd.specificity, n_votes=n)
                options[f"{n} votes" if n > 1 else "1 vote"] = Option(votes, n * self.vote)
        return options


def _check_sources(soft: object, crowd: object) -> None:
    for name, source, kind in ("soft", soft, Supervisor), ("crowd", crowd, Panel):
        if source is None:
            continue
        if not isinstance(source, Supervisor) or not isinstance(source, kind):
            raise InputError(f"{name} must be a {kind.__name__}, not {source!r}")
        if np.ndim(source.index):
            raise InputError(f"{name} must be one supervisor, not an array of them")


def _stated(
    prevalence: object, delta: object, n_features: Any, soft: Supervisor | None, crowd: Panel | None
) -> Setting:
    if prevalence is None or delta is None or n_features is None:
        raise InputError("give a pilot, or all of prevalence, delta and n_features")
    share, distance = check_number("prevalence", prevalence, 0, 1), check_number("delta", delta, 0)
    return Setting(share, distance, check_count("n_features", n_features), soft, crowd)


def _measured(
    prevalence: float,
    delta: float,
    found: Supervisor,
    n_features: int,
    soft: Supervisor | None,
    crowd: Panel | None,
) -> Setting:
    """Put the pilot's supervisor in the place that no stated one has taken."""
    setting = Setting(prevalence, delta, n_features, soft, crowd)
    if type(found) is Flip:  # one hard label an item is one vote
        found = Panel(1 - found.rate, 1 - found.rate, n_votes=1)
    if isinstance(found, Panel):
        return replace(setting, crowd=crowd or found)
    return setting if isinstance(found, Flip) else replace(setting, soft=soft or found)


def _assess(
    setting: Setting, prices: _Prices, target_error: float | None, excess: float
) -> tuple[list[str], Floats]:
    """Return the options' names, and rows of their prices, efficiencies and items needed."""
    population = setting.prevalence, setting.delta, setting.n_features
    options = prices.options(setting)
    price = np.array([option.price + prices.item for option in options.values()])
    efficiency = np.array(
        [relative_efficiency(one.supervisor, *population) for one in options.values()]
    )
    if target_error is not None:
        excess = target_error - bayes_error(setting.prevalence, setting.delta)
    # With fewer items than this no covariance can be estimated, however easy the problem.
    expert_items = max(
        asymptotic_error_rate(Perfect(), *population) / excess if excess > 0 else np.inf,
        setting.n_features + 2,
    )
    with np.errstate(divide="ignore"):
        return list(options), np.array([price, efficiency, np.ceil(expert_items / efficiency)])


def _intervals(price: Floats, efficiency: Floats, items: Floats) -> dict[str, Floats]:
    """Summarise resamples × options. A resample whose floor is above the target needs infinity."""
    columns: dict[str, Floats] = {}
    ends = [(1 - _LEVEL) / 2, (1 + _LEVEL) / 2]
    for name, draws in {"efficiency": efficiency, "items": items, "cost": price * items}.items():
        low, high = np.quantile(draws, ends, axis=0, method="inverted_cdf")
        columns |= {f"{name}_low": low, f"{name}_high": high}
    wins = np.bincount((efficiency / price).argmax(axis=1), minlength=price.shape[1])
    return columns | {"chance_best": wins / len(price)}
