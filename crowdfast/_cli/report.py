"""`crowdfast report`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from crowdfast._cli.fit_each import Earlier, Fitting, fit_each
from crowdfast._cli.models import DEFAULT, ModelName
from crowdfast._cli.output import check_output, is_pipe, say, to_pipe
from crowdfast._cli.reading import reads_votes


@reads_votes
def report(
    reading: Fitting,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The page to write; - is the pipe.",
            readable=False,
        ),
    ] = Path("report.html"),
    target: Annotated[
        float, typer.Option(min=0, max=1, metavar="SHARE", help="The accuracy to aim for.")
    ] = 0.95,
    title: Annotated[
        str | None, typer.Option(metavar="TEXT", help="By default, the first file's name.")
    ] = None,
    model: ModelName = DEFAULT,
    earlier: Earlier = None,
) -> None:
    """Write an HTML page on the labels' quality, and what to do about it."""
    from crowdfast._evaluation.html_report import write_report
    from crowdfast._evaluation.page_writer import check_packages

    check_packages()
    check_output(output, [*reading.inputs, earlier], table=False)
    models = fit_each(reading, model, earlier)
    title = title or f"Label quality: {Path(reading.files[0]).name}"
    write_to = partial(write_report, models.get("", models), target=target, title=title)
    if is_pipe(output):
        to_pipe(write_to)
    else:
        write_to(output)
        say(f"wrote {output}")
