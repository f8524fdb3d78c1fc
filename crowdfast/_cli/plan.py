"""`crowdfast plan`."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import crowdfast
from crowdfast._cli import supervisor_options as stated
from crowdfast._cli.output import Output, check_output, say, write
from crowdfast._cli.reading import Encoding
from crowdfast._utils.errors import InputError

_KEYWORD = re.compile(r"\b(\w+_price|\w+_error|max_votes|n_features)\b")  # those that are options


def _number(help: str) -> Any:
    return typer.Option(help=help, show_default=False)


def plan(
    expert_price: Annotated[float | None, _number("The price of a true label.")] = None,
    soft_price: Annotated[float | None, _number("The price of a soft label.")] = None,
    vote_price: Annotated[float | None, _number("The price of one vote.")] = None,
    item_price: Annotated[float, typer.Option(help="What an item costs before labelling.")] = 0.0,
    max_votes: Annotated[int, typer.Option(help="The most votes an item to consider.")] = 5,
    target_error: Annotated[float | None, _number("The error to reach.")] = None,
    excess_error: Annotated[
        float | None, _number("Or how far above the least possible error; by default, 0.01.")
    ] = None,
    features: Annotated[Path | None, typer.Option(help="The pilot's features, by task.")] = None,
    soft: Annotated[Path | None, typer.Option(help="The pilot's soft labels, by task.")] = None,
    votes: Annotated[Path | None, typer.Option(help="Or the pilot's votes.")] = None,
    gold: Annotated[Path | None, typer.Option(help="Known answers in the pilot.")] = None,
    encoding: Encoding = None,
    bootstrap: Annotated[
        int, typer.Option(min=0, help="Resamples of the pilot, for intervals.")
    ] = 200,
    seed: Annotated[int, typer.Option(min=0, help="The bootstrap's random seed.")] = 0,
    prevalence: Annotated[float | None, _number("With no pilot: class 1's share.")] = None,
    delta: Annotated[float | None, _number("With no pilot: the classes' distance.")] = None,
    n_features: Annotated[int | None, _number("With no pilot: how many features.")] = None,
    beta: stated.BetaOption = None,
    logistic_normal: stated.LogisticNormalOption = None,
    sensitivity: stated.Sensitivity = None,
    specificity: stated.Specificity = None,
    leaders: stated.Leaders = None,
    copy_rates: stated.CopyRates = None,
    output: Output = None,
    plot: Annotated[Path | None, typer.Option(help="Draw error against budget.")] = None,
) -> None:
    """Find which labels to buy, and how many, from a pilot sample or stated parameters."""
    from crowdfast.efficiency import planning

    inputs = [path for path in (features, soft, votes, gold) if path]
    check_output(output, inputs)
    check_output(plot, inputs, table=False)
    sources = stated.soft_supervisors(beta, logistic_normal)
    if len(sources) > 1:
        raise InputError("give one source of soft labels: --beta or --logistic-normal, once")
    pilot = _read_pilot(features, soft, votes, gold, encoding) if inputs else {}
    try:
        result = planning.plan(
            **pilot,
            prevalence=prevalence,
            delta=delta,
            n_features=n_features,
            soft=next(iter(sources), None),
            crowd=next(iter(stated.panels(sensitivity, specificity, leaders, copy_rates)), None),
            expert_price=expert_price,
            soft_price=soft_price,
            vote_price=vote_price,
            item_price=item_price,
            max_votes=max_votes,
            target_error=target_error,
            excess_error=excess_error,
            n_bootstrap=bootstrap,
            seed=seed,
        )
    except InputError as error:
        raise InputError(
            _KEYWORD.sub(lambda name: f"--{name[0].replace('_', '-')}", str(error))
        ) from None
    if plot:
        from crowdfast.efficiency import plot_error_by_budget

        stated.save_plots(plot, partial(plot_error_by_budget, result))
    write(result.table.map(lambda value: float(f"{value:.6g}")), output)
    say(result.summary())


def _read_pilot(
    features: Path | None,
    soft: Path | None,
    votes: Path | None,
    gold: Path | None,
    encoding: str | None,
) -> dict[str, Any]:
    """Return the arguments of `plan` for the tasks that have both features and labels."""
    from crowdfast import _io as files

    if not features or bool(soft) == bool(votes):
        raise InputError("a pilot is --features with either --soft or --votes")
    x = files.read_features(features, encoding=encoding)
    y: Any
    if soft:
        y = files.read_soft_labels(soft, encoding=encoding)
        tasks = files.shared_tasks({str(features): x.index, str(soft): y.index})
        y = y.loc[tasks]
    elif votes:
        y = crowdfast.read_votes(votes, encoding=encoding)
        say(str(y))
        tasks = files.shared_tasks({str(features): x.index, str(votes): y.tasks})
    known = gold and files.read_gold(gold, tasks, encoding=encoding)
    return {"X": x.loc[tasks], "y": y, "tasks": tasks, "true_labels": known}
