"""`crowdfast audit` and `crowdfast review`: the sheets that an expert fills in."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import crowdfast
from crowdfast._cli.fit_each import Earlier, Fitting, fit_each, joined
from crowdfast._cli.models import DEFAULT, ModelName
from crowdfast._cli.output import Output, check_output, is_pipe, say, write
from crowdfast._cli.reading import reads_votes, split
from crowdfast._utils.errors import InputError

Size = Annotated[int, typer.Option("-n", min=1, metavar="N", help="The most tasks to list.")]


@reads_votes
def audit(
    reading: Fitting,
    output: Output = None,
    n: Size = 100,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Which draw to make.")] = 0,
) -> None:
    """Draw tasks at random for an expert to label, so that accuracy and rates can be measured."""
    _check_sheet(output, reading, None)
    models = fit_each(reading, DEFAULT, None)
    write(joined(models, lambda model: model.audit(n, seed)), output, reading.threads)
    say(f"fill in the column 'gold' from the top, then give {_passed(output)} to any command")


@reads_votes
def review(
    reading: Fitting,
    output: Output = None,
    n: Size = 100,
    model: ModelName = DEFAULT,
    earlier: Earlier = None,
) -> None:
    """List the least sure tasks, with who voted what, for an expert to settle."""
    _check_sheet(output, reading, earlier)
    models = fit_each(reading, model, earlier)
    write(joined(models, lambda model: model.review(n)), output, reading.threads)
    say(
        f"fill in the column 'gold', then give {_passed(output)} to fix those labels; "
        "they are no random sample, so only `crowdfast audit` can measure the rest"
    )


def _passed(output: Path | None) -> str:
    return "the sheet as --gold" if is_pipe(output) else f"--gold {output}"


def _check_sheet(output: Path | None, reading: Fitting, earlier: Path | None) -> None:
    """Also refuse to replace a sheet that somebody has begun to fill in."""
    check_output(output, [*reading.inputs, earlier])
    if output is None or is_pipe(output) or not output.is_file():
        return
    begun = False
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        begun = len(crowdfast.read_gold(output, task=split(reading.task), label="gold")) > 0
    if begun:
        raise InputError(f"{output} holds answers, which would be lost; write to another file")
