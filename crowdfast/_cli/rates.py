"""`crowdfast rates`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crowdfast
from crowdfast._cli.fit_each import Earlier, Fitting, fit_each, joined, say_accuracy, titled
from crowdfast._cli.models import DEFAULT, ModelName
from crowdfast._cli.output import Output, check_output, say, write
from crowdfast._cli.reading import reads_votes, split
from crowdfast._utils.errors import InputError, counted

if TYPE_CHECKING:
    import pandas as pd


@reads_votes
def rates(
    reading: Fitting,
    output: Output = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN,...", help="Give rates for each group, such as a system."),
    ] = None,
    compare: Annotated[
        bool, typer.Option("--compare", help="With --by: give the differences between groups.")
    ] = False,
    of: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Compare only this class's rates.")
    ] = None,
    paired_by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN,...", help="Compare groups on the prompts that they share."),
    ] = None,
    means: Annotated[
        bool, typer.Option("--means", help="For ordered levels: give their mean, not their rates.")
    ] = False,
    level: Annotated[
        float, typer.Option(min=0.01, max=0.9999, metavar="SHARE", help="The intervals' level.")
    ] = 0.95,
    width: Annotated[
        float, typer.Option(min=1e-6, metavar="W", help="Size an audit for intervals this wide.")
    ] = 0.1,
    model: ModelName = DEFAULT,
    earlier: Earlier = None,
) -> None:
    """Estimate each class's true rate, with intervals from an audit, overall or by group."""
    groups, prompts = split(by), split(paired_by)
    compare = compare or of is not None or prompts is not None
    if compare and not groups:
        raise InputError("--compare, --of and --paired-by need --by, with the groups' column")
    check_output(output, [*reading.inputs, earlier])
    wanted = dict.fromkeys([*(split(reading.keep) or ()), *(groups or ()), *(prompts or ())])
    quoted = ['"{}"'.format(name.replace('"', '""')) for name in wanted]
    models = fit_each(replace(reading, keep=quoted or None), model, earlier)

    def table_of(fitted: Any) -> "pd.DataFrame":
        if means and hasattr(fitted, "compare_means"):
            return (
                fitted.compare_means(groups, prompts, level)
                if compare
                else fitted.means(level, groups)
            )
        if means and not hasattr(fitted, "means"):
            raise InputError("--means needs numbers, or levels in order: see --kind and --classes")
        if compare:
            return fitted.compare(groups, of, prompts, level)
        return fitted.rates(level, groups)

    table = joined(models, table_of)
    for question, fitted in models.items():
        say_accuracy(question, fitted)
        if not (means and hasattr(fitted, "compare_means")):
            what = "means" if isinstance(fitted, crowdfast.Ratings) else "rates"
            goal = f"{100 * level:g}% intervals for the {what} that are at most {width:g} wide"
            say(titled(question, _size(fitted.audits_needed(width, groups, level), goal)))
    if n := int((table["basis"] == "unaudited").sum()):
        say(
            f"unaudited: {n:,} of {counted(len(table), 'row')}. Votes alone can be far off, so "
            "these have no interval; `crowdfast audit` draws the tasks to check"
        )
    write(table, output, reading.threads)


def _size(n: int | None, goal: str) -> str:
    if n is None:
        return f"there are too few tasks for {goal}"
    return (
        f"auditing about {counted(n, 'more task')} gives {goal}"
        if n
        else f"this audit gives {goal}"
    )
