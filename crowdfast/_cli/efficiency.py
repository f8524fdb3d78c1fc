"""`crowdfast efficiency`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from crowdfast._cli import supervisor_options as stated
from crowdfast._cli.output import Output, check_output, write
from crowdfast._utils.errors import InputError


def efficiency(
    delta: Annotated[
        str, typer.Option(metavar="NUMBERS", help="The Mahalanobis distance between the classes.")
    ],
    prevalence: Annotated[str, typer.Option(metavar="NUMBERS", help="Class 1's share.")] = "0.5",
    n_features: Annotated[str, typer.Option(metavar="NUMBERS", help="From 1 to inf.")] = "1",
    beta: stated.BetaOption = None,
    logistic_normal: stated.LogisticNormalOption = None,
    flip: Annotated[
        str | None, typer.Option(metavar="RATES", help="Hard labels, wrong at this rate.")
    ] = None,
    sensitivity: stated.Sensitivity = None,
    specificity: stated.Specificity = None,
    votes: Annotated[
        str | None, typer.Option(metavar="NUMBERS", help="Votes an item, at those two rates.")
    ] = None,
    leaders: stated.Leaders = None,
    copy_rates: stated.CopyRates = None,
    unsupervised: Annotated[bool, typer.Option("--unsupervised", help="No labels.")] = False,
    table: Annotated[bool, typer.Option("--table", help="A table, even of one row.")] = False,
    output: Output = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw beta labels, and efficiency by supervision index.")
    ] = None,
) -> None:
    """Print how many expert labels one noisy label is worth.

    Several supervisors, or lists such as --delta 2,3,4, give a table of every combination.
    """
    from crowdfast.efficiency import Flip, Unsupervised, relative_efficiency

    supervisors = stated.soft_supervisors(beta, logistic_normal)
    supervisors += map(Flip, stated.numbers("--flip", flip) if flip else ())
    supervisors += stated.panels(sensitivity, specificity, leaders, copy_rates, votes)
    supervisors += [Unsupervised()] * unsupervised
    if not supervisors:
        raise InputError(
            "name a supervisor: --beta, --logistic-normal, --flip, --sensitivity with "
            "--specificity, or --unsupervised"
        )
    grid = {
        "prevalence": stated.numbers("--prevalence", prevalence),
        "delta": stated.numbers("--delta", delta),
        "n_features": stated.numbers("--n-features", n_features),
    }
    if output:  # the check imports pandas, which one value does not need
        check_output(output, [])
    if plot:
        check_output(plot, [], table=False)
        _plot(plot, supervisors, *grid.values())
    if table or output or len(supervisors) > 1 or max(map(len, grid.values())) > 1:
        write(_table(supervisors, grid), output)
    else:
        print(f"{relative_efficiency(supervisors[0], *grid.values())[0]:.10g}")


def _table(supervisors: list[Any], grid: dict[str, list[float]]) -> Any:
    import pandas as pd

    from crowdfast.efficiency import asymptotic_error_rate, relative_efficiency

    cells = pd.MultiIndex.from_product(list(grid.values()), names=list(grid)).to_frame(index=False)
    columns = cells.to_numpy().T
    parts = [
        cells.assign(
            supervisor=str(supervisor),
            n_features=cells["n_features"].map("{:.15g}".format),
            efficiency=relative_efficiency(supervisor, *columns).round(10),
            asymptotic_error_rate=asymptotic_error_rate(supervisor, *columns),
            supervision_index=supervisor.index,
        )
        for supervisor in supervisors
    ]
    return pd.concat(parts).set_index("supervisor")


def _plot(
    path: Path, supervisors: list[Any], shares: list[float], deltas: list[float], p: list[float]
) -> None:
    from crowdfast.efficiency import Beta, plot_beta_distributions, plot_efficiency_by_index

    betas = [supervisor for supervisor in supervisors if isinstance(supervisor, Beta)]
    stated.save_plots(
        path,
        partial(plot_beta_distributions, betas) if betas else plot_beta_distributions,
        partial(plot_efficiency_by_index, shares[0], deltas, p[0]),
    )
