"""The `crowdfast` command: each module parses, calls and prints.

Nothing heavy is imported until a command runs, so that `--help` is quick.
"""

import sys
import warnings
from typing import Annotated

import typer

import crowdfast
from crowdfast._cli import process
from crowdfast._cli.aggregate import aggregate
from crowdfast._cli.agreement import agreement
from crowdfast._cli.audit import audit, review
from crowdfast._cli.efficiency import efficiency
from crowdfast._cli.inspect import inspect
from crowdfast._cli.next import next
from crowdfast._cli.output import printable
from crowdfast._cli.plan import plan
from crowdfast._cli.rank import rank
from crowdfast._cli.rates import rates
from crowdfast._cli.reading import as_options
from crowdfast._cli.report import report
from crowdfast._cli.workers import workers
from crowdfast._utils.errors import InputError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_ON_VOTES = aggregate, inspect, audit, review, rates, workers, next, report, agreement
for command in (*_ON_VOTES, rank, plan, efficiency):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"crowdfast {crowdfast.__version__}")
        raise typer.Exit


@app.callback()
def _crowdfast(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
    no_progress: Annotated[
        bool, typer.Option("--no-progress", help="Don't show how a long fit is getting on.")
    ] = False,
) -> None:
    """True labels with honest probabilities, from noisy votes."""
    crowdfast.set_config(progress=not no_progress)


def main() -> None:
    """Run a command, and report what went wrong without a traceback."""
    process.fill_closed_streams()
    warnings.formatwarning = lambda message, *_, **__: f"warning: {_worded(message)}\n"
    try:
        with process.unwinding_on_signals():
            try:
                app()
            finally:
                process.flush_output()
    except BrokenPipeError:
        sys.exit(1)
    except (InputError, OSError, MemoryError) as error:
        sys.exit(f"error: {_worded(error) or 'out of memory'}")


def _worded(message: object) -> str:
    return printable(as_options(str(message)))
