"""Which labels to buy, and how many."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crowdfast._components.supervisors.panel import Panel
from crowdfast._components.supervisors.sources import Perfect, Supervisor
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError, warn
from crowdfast._utils.validation import check_count, check_number
from crowdfast.efficiency.formulas import asymptotic_error_rate, bayes_error, relative_efficiency
from crowdfast.efficiency.plans import LEVEL, Plan, Setting
from crowdfast.efficiency.prices import Prices
from crowdfast.efficiency.real_crowds import vote_efficiency

if TYPE_CHECKING:
    from crowdfast.efficiency.pilot import Estimate

EXCESS_ERROR = 0.01
_ENDS = (1 - LEVEL) / 2, (1 + LEVEL) / 2
_FEW = 5  # items a feature, below which large-sample theory is a rough guide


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
    X, y, tasks : optional
        A pilot sample with soft labels or votes, as `StochasticLDA.fit` takes it.
    true_labels : optional
        Known classes in the pilot. A random sample of them measures the errors that the crowd
        shares. Without one, the plan allows for as many as real crowds tend to have.
    prevalence, delta, n_features : optional
        The items, where there is no pilot.
    soft, crowd : Supervisor and Panel, optional
        The sources of soft labels and of votes, unless the pilot measures them. A `Panel` of named
        workers is bought whole; an interchangeable one, at 1 to `max_votes` votes an item.
    expert_price, soft_price, vote_price : float, optional
        The price of one label. Each that is given makes an option.
    item_price : float
        What an item costs before it is labelled.
    max_votes : int
        The most votes an item to consider.
    target_error, excess_error : float, optional
        The error to reach, or how far above the least possible it may be; by default, 0.01 above.
    n_bootstrap, seed : int
        How many resamples of the pilot give the intervals (0 for none), and their random seed.

    Returns
    -------
    Plan
        What each option needs and costs, and the cheapest.

    References
    ----------
    Krishnan and Nandy (1990). Efficiency of discriminant analysis when initial samples are
    classified stochastically. Pattern Recognition 23(5), 529-537.

    Examples
    --------
    >>> from crowdfast.efficiency import Beta, plan, simulate_sample
    >>> X, z, _ = simulate_sample(Beta(1, 4), 0.5, 2, 10, 1000, seed=0)
    >>> found = plan(X, z, expert_price=1, soft_price=0.2, n_bootstrap=20)
    >>> found.best, found.bayes_error_low < found.bayes_error < found.bayes_error_high
    ('soft', True)
    """
    prices = Prices(expert_price, soft_price, vote_price, item_price, max_votes)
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
        setting, notes = _measured(pilot.estimate, pilot.n_features, soft, crowd), pilot.doubts()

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
    ends = [None, None]
    if pilot and n_bootstrap:
        resampled = [
            _measured(estimate, pilot.n_features, soft, crowd)
            for estimate in pilot.resample(n_bootstrap, rng)
        ]
        floors = [bayes_error(one.prevalence, one.delta) for one in resampled]
        ends = np.quantile(floors, _ENDS, method="inverted_cdf").tolist()
        draws = np.array([_assess(one, prices, target_error, excess)[1] for one in resampled])
        table = table.assign(**_intervals(*draws.transpose(1, 0, 2)))
    if table["items"][best] < _FEW * (setting.n_features + 2):
        notes.append("so few items are needed that the theory, which is for many, is a rough guide")
    for note in notes:
        warn(note)
    return Plan(table, best, target_error or floor + excess, floor, setting, notes, *ends)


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
    found: Estimate, n_features: int, soft: Supervisor | None, crowd: Panel | None
) -> Setting:
    """Put the pilot's supervisor in the place that no stated one has taken."""
    setting = Setting(found.prevalence, found.delta, n_features, soft, crowd)
    if not isinstance(found.supervisor, Panel):
        return replace(setting, soft=soft or found.supervisor)
    if crowd:
        return setting
    setting = replace(setting, shared_errors=found.shared_errors, normality=found.normality)
    return replace(setting, crowd=found.supervisor)


def _assess(
    setting: Setting, prices: Prices, target_error: float | None, excess: float
) -> tuple[list[str], Floats]:
    """Return the options' names, and rows of their prices, efficiencies and items needed."""
    population = setting.prevalence, setting.delta, setting.n_features
    options = prices.options(setting)
    price = np.array([option.price + prices.item for option in options.values()])
    efficiency = np.array([_efficiency(one.supervisor, setting) for one in options.values()])
    if target_error is not None:
        excess = target_error - bayes_error(setting.prevalence, setting.delta)
    # With fewer items than this no covariance can be estimated, however easy the problem.
    expert_items = max(
        asymptotic_error_rate(Perfect(), *population) / excess if excess > 0 else np.inf,
        setting.n_features + 2,
    )
    with np.errstate(divide="ignore"):
        return list(options), np.array([price, efficiency, np.ceil(expert_items / efficiency)])


def _efficiency(source: Supervisor, at: Setting) -> float:
    population = at.prevalence, at.delta, at.n_features
    if isinstance(source, Panel) and source is not at.soft:
        return vote_efficiency(source, population, at.shared_errors, at.normality)
    return float(relative_efficiency(source, *population))


def _intervals(price: Floats, efficiency: Floats, items: Floats) -> dict[str, Floats]:
    """Summarise resamples × options. A resample whose floor is above the target needs infinity."""
    columns: dict[str, Floats] = {}
    for name, draws in {"efficiency": efficiency, "items": items, "cost": price * items}.items():
        low, high = np.quantile(draws, _ENDS, axis=0, method="inverted_cdf")
        columns |= {f"{name}_low": low, f"{name}_high": high}
    wins = np.bincount((efficiency / price).argmax(axis=1), minlength=price.shape[1])
    return columns | {"chance_best": wins / len(price)}
