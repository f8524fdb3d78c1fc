"""`crowdfast report`."""

from pathlib import Path
from typing import Annotated

import typer

from crowdfast._cli.models import DEFAULT, ModelName, find_aggregator
from crowdfast._cli.output import check_output, say
from crowdfast._cli.reading import Reading, reads_votes


@reads_votes
def report(
    reading: Reading,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The page to write.")
    ] = Path("report.html"),
    target: Annotated[
        float, typer.Option(min=0, max=1, metavar="SHARE", help="The accuracy to aim for.")
    ] = 0.95,
    title: Annotated[
        str | None, typer.Option(metavar="TEXT", help="By default, the first file's name.")
    ] = None,
    model: ModelName = DEFAULT,
) -> None:
    """Write an HTML page on the labels' quality, and what to do about it."""
    from crowdfast._evaluation.html_report import write_report
    from crowdfast._evaluation.page_writer import check_packages

    check_packages()
    check_output(output, reading.inputs, table=False)
    aggregator = find_aggregator(model)(n_threads=reading.threads)
    votes, gold = reading.read()
    say(str(aggregator.fit(votes, true_labels=gold)))
    title = title or f"Label quality: {Path(reading.files[0]).name}"
    write_report(aggregator, output, target=target, title=title)
    say(f"wrote {output}")
