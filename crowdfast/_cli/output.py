"""Where every command's results and messages go."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, TypeVar

import typer

from crowdfast._cli.process import flush_output
from crowdfast._utils.errors import InputError, counted

if TYPE_CHECKING:
    import pandas as pd

Value = TypeVar("Value")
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


# Controls that a terminal acts on, or that reorder what it shows. Tabs and line feeds are harmless.
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Return text with its control characters spelled out, so that a terminal only shows them."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(text: str) -> None:
    """Print a line of the summary, apart from the results. Losing it is no reason to fail."""
    with suppress(OSError):
        print(printable(text), file=sys.stderr)


def is_pipe(output: Path | None) -> bool:
    """Return whether results go to standard output."""
    from crowdfast._io.atomic import descriptor_of

    if output is None or str(output) == "-":
        return True
    return not output.suffix and output.exists() and descriptor_of(str(output)) == 1


def to_pipe(write_to: Callable[[BinaryIO], Value]) -> Value:
    """Have a function write UTF-8 text to standard output, with no escape codes for a terminal."""
    try:
        if sys.stdout.isatty():
            result = write_to(held := io.BytesIO())
            sys.stdout.buffer.write(printable(held.getvalue().decode()).encode())
        else:
            result = write_to(sys.stdout.buffer)
        flush_output()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OSError(f"cannot write to standard output: {error.strerror or error}") from None
    return result


def check_output(
    output: Path | None, inputs: Iterable[str | os.PathLike[str] | None], *, table: bool = True
) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    from crowdfast._io.source import STDIN, expand, split_sheet
    from crowdfast._io.writing import format_of

    if output is None or str(output) == STDIN:
        return
    try:
        output.stat()
    except FileNotFoundError:
        pass
    except OSError as error:  # such as a loop of links
        raise InputError(f"cannot write {output}: {error.strerror}") from None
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

    if output is None or is_pipe(output):
        n_escaped = to_pipe(lambda stream: write_table(frame, stream, n_threads))
    else:
        n_escaped = write_table(frame, output, n_threads)
        say(f"wrote {counted(len(frame), 'row')} to {output}")
    if n_escaped:
        say(f"escaped {counted(n_escaped, 'value')} with ', so that spreadsheets see no formula")
