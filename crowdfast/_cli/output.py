"""Where every command's results and messages go."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crowdfast._utils.errors import InputError, counted

if TYPE_CHECKING:
    import pandas as pd

Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Where to write: .csv, .tsv, .parquet, .jsonl or .json. By default, CSV to the pipe.",
        readable=False,
    ),
]


def say(text: str) -> None:
    """Print a line of the summary, apart from the results."""
    print(text, file=sys.stderr)


def check_output(
    output: Path | None, inputs: Iterable[str | os.PathLike[str] | None], *, table: bool = True
) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    from crowdfast._io.source import STDIN, expand, split_sheet
    from crowdfast._io.writing import format_of

    if output is None or str(output) == STDIN:
        return
    if output.is_dir():
        raise InputError(f"cannot write {output}: it is a folder")
    if not output.parent.is_dir():
        raise InputError(f"cannot write {output}: there is no folder {output.parent}")
    given = [path for path in inputs if path is not None]
    for path in expand(given) if given and output.is_file() else []:
        with suppress(OSError):  # the reader will say what is wrong with an input
            source = os.stat(sys.stdin.fileno() if path == STDIN else split_sheet(path)[0])
            if os.path.samestat(source, output.stat()):
                raise InputError(f"{output} is an input; write the results to another file")
    if table:
        format_of(output)


def write(frame: "pd.DataFrame", output: Path | None, n_threads: int | None = None) -> None:
    """Write a table to a file or the pipe, and say what was done to it."""
    from crowdfast._io.writing import write_table

    if output is None or str(output) == "-":
        n_escaped = write_table(frame, sys.stdout.buffer, n_threads)
        sys.stdout.buffer.flush()
    else:
        n_escaped = write_table(frame, output, n_threads)
        say(f"wrote {counted(len(frame), 'row')} to {output}")
    if n_escaped:
        say(f"escaped {counted(n_escaped, 'value')} with ', so that spreadsheets see no formula")
