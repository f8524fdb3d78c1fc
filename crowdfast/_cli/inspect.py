"""`crowdfast inspect`."""

import shlex
from typing import BinaryIO

from crowdfast._cli.output import printable, to_pipe
from crowdfast._cli.reading import Reading, as_flags, as_options, reads_votes
from crowdfast._utils.errors import InputError

_SHOWN_VOTES, _SHOWN_COLUMNS, _CELL_WIDTH = 5, 40, 40


@reads_votes
def inspect(reading: Reading) -> None:
    """Show how a file would be read, and the command that says so."""
    from crowdfast._data.doubts import Doubt
    from crowdfast._data.options import ReadOptions
    from crowdfast._io.names import listed
    from crowdfast._io.vote_files import read_tables
    from crowdfast._utils import threads
    from crowdfast._votes import as_questions

    reading.limit_arrow()
    options, defaults = reading.options, Reading([]).options
    given = {name: value for name, value in options.items() if value != defaults[name]}
    gold = [word for path in reading.gold or () for word in ("--gold", path)]

    def command(more: dict[str, object]) -> str:
        start = shlex.join(["crowdfast", "aggregate", *reading.files, *gold])
        return f"  {start} {as_flags(given | more)}".rstrip()

    try:
        with threads.limit(reading.threads):
            found = read_tables(reading.files, ReadOptions.of(**options), as_questions)
    except Doubt as doubt:
        lines = [f"Columns: {listed(doubt.columns, _SHOWN_COLUMNS)}"]
        if doubt.choices:
            lines.append("\nLikeliest readings:")
        for choice, outcome in zip(doubt.choices, doubt.outcomes, strict=True):
            lines += [command(choice), f"      {outcome}"]
        _show(lines)
        raise InputError(doubt.cause) from None

    lines = [f"Columns: {listed(found.columns, _SHOWN_COLUMNS)}"]
    for name, votes in found.result.items():
        title = f"Question {name!r}" if len(found.result) > 1 else "Reading"
        classes = "" if votes.kind == "numeric" else f": {listed(votes.classes.tolist(), 12)}"
        lines += [f"\n{title}: {votes.sizes}{classes}"]
        lines += [f"  {as_options(note)}" for note in votes.notes]
        first = votes.to_frame().head(_SHOWN_VOTES)
        lines += ["", first.to_string(index=False, max_colwidth=_CELL_WIDTH)]
    stated = {name: value for name, value in found.stated.items() if value}
    _show([*lines, "\nThe command that states this reading:", command(stated)])


def _show(lines: list[str]) -> None:
    def write(stream: BinaryIO) -> None:
        stream.write(printable("\n".join(lines) + "\n").encode())

    to_pipe(write)
