"""Plots. Each draws on a Matplotlib `ax`, by default a new figure's, and returns it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from crowdfast._components.supervisors.sources import Beta
from crowdfast._evaluation.plots import axes_or_new
from crowdfast._utils.validation import as_list, check_kind, check_number
from crowdfast.efficiency.formulas import relative_efficiency
from crowdfast.efficiency.plans import Plan

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_beta_distributions(
    supervisors: Sequence[Beta] = (Beta(3, 3), Beta(2, 4), Beta(1, 5)), ax: Axes | None = None
) -> Axes:
    """Draw the distribution of a soft label in each class: Krishnan and Nandy's Figure 1.

    The further apart a supervisor's two curves lie, the more its labels say.

    Parameters
    ----------
    supervisors : sequence of Beta
        Each gets a pair of curves.
    ax : Axes, optional
        Where to draw; by default, on a new figure.

    Returns
    -------
    Axes
        Where it was drawn.

    References
    ----------
    Krishnan and Nandy (1990). Efficiency of discriminant analysis when initial samples are
    classified stochastically. Pattern Recognition 23(5), 529-537.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from crowdfast.efficiency import Beta, plot_beta_distributions
    >>> len(plot_beta_distributions([Beta(2, 4)], ax=Figure().subplots()).lines)
    2
    """
    ax, z = axes_or_new(ax), np.linspace(0, 1, 201)
    for one in as_list(supervisors):
        check_kind("each supervisor", one, Beta)
        check_number("each supervisor's index", one.index, 0)  # refuses an array of them
        (line,) = ax.plot(
            z, special.betainc(one.m, one.n, z), label=f"m = {one.m:g}, n = {one.n:g}"
        )
        ax.plot(z, special.betainc(one.n, one.m, z), "--", color=line.get_color())
    ax.set(xlabel="Soft label z", ylabel="Share of labels below z", xlim=(0, 1), ylim=(0, 1))
    ax.set_title("Class 0 solid, class 1 dashed")
    ax.legend(loc="lower right", fontsize="small")
    return ax


def plot_efficiency_by_index(
    prevalence: float = 0.5,
    deltas: Sequence[float] = (2, 3, 4),
    n_features: float = 1,
    ax: Axes | None = None,
) -> Axes:
    """Draw efficiency against the supervision index: Krishnan and Nandy's Figure 2.

    There is a point for each Beta(m, n) with m ≤ n from 1 to 5. They do not lie on one curve,
    since the index is only a guide.

    Parameters
    ----------
    prevalence, n_features
        As for `relative_efficiency`, but single numbers.
    deltas : sequence of float
        The distances between the classes. Each gets a line.
    ax : Axes, optional
        Where to draw; by default, on a new figure.

    Returns
    -------
    Axes
        Where it was drawn.

    References
    ----------
    Krishnan and Nandy (1990). Efficiency of discriminant analysis when initial samples are
    classified stochastically. Pattern Recognition 23(5), 529-537.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from crowdfast.efficiency import plot_efficiency_by_index
    >>> len(plot_efficiency_by_index(deltas=[2, 3], ax=Figure().subplots()).lines)
    2
    """
    ax, supervisors = axes_or_new(ax), Beta(*np.add(np.triu_indices(5), 1))
    order = np.argsort(supervisors.index, kind="stable")
    prevalence = check_number("prevalence", prevalence, 0, 1)
    n_features = check_number("n_features", n_features, 1, np.inf)
    for delta in as_list(deltas):
        delta = check_number("each delta", delta, 0)
        efficiency = relative_efficiency(supervisors, prevalence, delta, n_features)
        ax.plot(np.take(supervisors.index, order), efficiency[order], "o-", label=f"Δ = {delta:g}")
    ax.set(xlabel="Supervision index |m − n| / √(m + n)", ylabel="Relative efficiency", ylim=(0, 1))
    ax.legend(title=f"Prevalence {prevalence:g}, p = {n_features:g}")
    return ax


def plot_error_by_budget(plan: Plan, ax: Axes | None = None) -> Axes:
    """Draw the expected error of each of a plan's options, against the money spent.

    Parameters
    ----------
    plan : Plan
        What `plan` returned.
    ax : Axes, optional
        Where to draw; by default, on a new figure.

    Returns
    -------
    Axes
        Where it was drawn.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from crowdfast.efficiency import plan, plot_error_by_budget
    >>> found = plan(prevalence=0.5, delta=2, n_features=10, expert_price=1)
    >>> plot_error_by_budget(found, ax=Figure().subplots()).get_xlabel()
    'Budget'
    """
    check_kind("plan", plan, Plan)
    ax, least = axes_or_new(ax), plan.table["cost"].min()
    least = least if np.isfinite(least) else 1.0
    errors = plan.error(np.geomspace(least / 5, least * 50, 200))
    for option, error in errors.items():
        ax.plot(error.index, error, label=option, linewidth=3 if option == plan.best else 1.2)
    ax.axhline(plan.target_error, color="black", linestyle="--", linewidth=1, label="target")
    ax.axhline(plan.bayes_error, color="grey", linestyle=":", label="least possible")
    room = plan.target_error - plan.bayes_error
    ax.set(xlabel="Budget", ylabel="Expected error", xscale="log")
    ax.set_ylim(max(plan.bayes_error - room / 4, 0), plan.bayes_error + 5 * room)
    ax.legend()
    return ax
