"""CSV, TSV and the like. Arrow parses them, unless their rows differ in length."""

from __future__ import annotations

import importlib.util
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from crowdfast._data.options import ReadOptions
from crowdfast._io.formats.header import SAMPLE_ROWS, find_header
from crowdfast._io.names import listed, numbered, role_of
from crowdfast._io.sheet import Sheet, check_size
from crowdfast._io.source import head, line_of
from crowdfast._io.text import SPACES, TEXT
from crowdfast._kernels import _quotes
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError, counted

_SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS = 1 << 17
_BATCH_CELLS = 1 << 18
# Spaces, Markdown's code fence, or the mark that ends a DOS file.
_NO_DATA = re.compile(r"\s*(```\w*|\x1a)?\s*")


def _own_parser() -> Any:
    """Load Python's CSV parser afresh, since all its users share one limit on a cell's length."""
    spec: Any = importlib.util.find_spec("_csv")
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(2**31 - 1)
    return parser


_CSV = _own_parser()


class _Guess(NamedTuple):
    """How the first lines read with one separator. The greatest guess is the best."""

    known_names: int
    even_rows: int
    width: int
    #: How many cells most rows have.
    usual: int
    separator: str
    header: list[str]
    titles: int
    #: The lines before the first row of data.
    n_lines: int


#: How the files that start with each header were read.
Dialects = dict[bytes, _Guess]


def open_delimited(data: pa.Buffer, name: str, options: ReadOptions, known: Dialects) -> Sheet:
    """Open UTF-8 text. One that starts like a file in `known` is read as that was."""
    first = b"".join(head(data).splitlines(keepends=True)[:1])
    best, start = (known[first], len(first)) if first in known else _sniff(data, name, options)
    if start == len(first) and best.usual == best.width and best.header[0]:
        known[first] = best
    body = _Body(data[start:], name, best)
    if best.titles:
        body.notes[f"{counted(best.titles, 'row')} above the header left out"] = None
    sheet = Sheet(name, best.header, body.load, body.place, separator=best.separator)
    sheet.format_notes = lambda: [f"{name}: {note}" for note in body.notes]
    return sheet


def _sniff(data: pa.Buffer, name: str, options: ReadOptions) -> tuple[_Guess, int]:
    """Find the separator and the header, and the byte at which the rows start."""
    lines, size = [], 0
    for line in islice(_lines(data), SAMPLE_ROWS):
        lines.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(lines) > 20:
            break
    guesses = [guess for s in options.sep or _SEPARATORS if (guess := _guess(lines, s, options))]
    best = max(guesses, key=lambda guess: guess[:3], default=None)
    best = best or (None if options.sep else _guess(lines, " ", options))
    if best is None:
        raise InputError(
            f"{name} has only one column, starting {listed([line.strip() for line in lines[:2]])}; "
            "columns are separated by commas, semicolons, tabs, bars or spaces, or by sep="
        )
    return best, len("".join(lines[: best.n_lines]).encode())


def _lines(data: pa.Buffer) -> Iterator[str]:
    return io.TextIOWrapper(pa.BufferReader(data), "utf-8", newline="")


def _guess(lines: list[str], separator: str, options: ReadOptions) -> _Guess | None:
    if not any(separator in line for line in lines):
        return None
    reader = _CSV.reader(lines, delimiter=separator, skipinitialspace=True)
    ends = [(row, reader.line_num) for row in reader]
    rows = [row for row, _ in ends]
    if not options.header:
        widths = Counter(len(row) for row in rows if row)
        (usual, n_rows), width = widths.most_common(1)[0], max(widths)
        return _Guess(usual > 1, n_rows, width, usual, separator, numbered(width), 0, 0)
    found = find_header(rows, options)
    if found is None:
        return None
    at, known_names = found
    header, n_lines = ends[at]
    below = [row for row in rows[at + 1 :] if row]
    if _lacks_row_names(header, below):
        header = ["", *header]
    lengths = Counter(map(len, below))
    usual = max(lengths, key=lambda n: (lengths[n], n == len(header)), default=len(header))
    titles = sum(any(row) for row in rows[:at])
    return _Guess(
        known_names, lengths[len(header)], len(header), usual, separator, header, titles, n_lines
    )


def _lacks_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """Return whether R wrote this: each row starts with its name, which has no column."""
    if len(rows) < 2 or not all(len(row) == len(header) + 1 and row[-1] for row in rows):
        return False
    counting = all(row[0] == str(n) for n, row in enumerate(rows, 1))
    return (counting and len(rows) > 2 and role_of(header[-1]) is not None) or not any(
        role_of(name) for name in header
    )


@dataclass
class _Body:
    """The text under the header."""

    data: pa.Buffer
    name: str
    guess: _Guess
    notes: dict[str, None] = field(default_factory=dict)
    #: Whether a quote is just a character, as it is in much text that is separated by tabs.
    literal: bool = False

    def load(self, columns: Sequence[int], least: int) -> list[pa.ChunkedArray]:
        separator = self.guess.separator
        text = np.frombuffer(self.data, np.uint8)
        left_open, multiline, spaced = _quotes.survey(text, ord(separator))
        if separator == "\t" and (left_open >= 0 or multiline) and self._has_even_lines():
            self.notes["quotes read as text, since every line is a whole row"] = None
            self.literal = True
            return self._load_even(columns, False)
        if left_open >= 0:
            raise InputError(f"{self._line(line_of(self.data, left_open))}: a quote is not closed")
        least = self.guess.width if separator == " " else least  # spaces show no empty cell
        # Arrow takes a quote after a space for text, and would fill in any number of cells.
        if not spaced and self.guess.usual >= max(least, self.guess.width - 2):
            with suppress(pa.ArrowInvalid):
                return self._load_even(columns, multiline)
        return self._load_uneven(columns, least)

    def place(self, row: int) -> str:
        """Count up to a row again. Only an error pays for knowing its line."""
        return self._line(next(islice(self._rows(), row, None))[0])

    def _has_even_lines(self) -> bool:
        separators = {line.count("\t") for line in _lines(self.data) if line.strip("\r\n")}
        return separators == {self.guess.width - 1} and self.guess.usual == self.guess.width

    def _line(self, number: int) -> str:
        return f"{self.name}, line {self.guess.n_lines + number}"

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that Arrow would, and each uneven one, with the line where it starts."""
        separator, usual = self.guess.separator, self.guess.usual
        quoting = _CSV.QUOTE_NONE if self.literal else _CSV.QUOTE_MINIMAL
        reader = _CSV.reader(
            _lines(self.data), delimiter=separator, skipinitialspace=True, quoting=quoting
        )
        line = 1
        for row in reader:
            if len(row) == usual or not _NO_DATA.fullmatch("".join(row)):
                yield line, row
            line = reader.line_num + 1

    def _load_even(self, columns: Sequence[int], multiline: bool) -> list[pa.ChunkedArray]:
        """Read rows of one length. The header may be longer, or shorter if the rest is empty."""
        width, usual = self.guess.width, self.guess.usual
        names = [str(i) for i in (*columns, *range(width, usual))]
        table = arrow_csv.read_csv(
            pa.BufferReader(self.data),
            arrow_csv.ReadOptions(
                column_names=[str(i) for i in range(usual)],
                use_threads=threads.count(self.data.size) > 1,
                block_size=int(np.clip(width << 14, 1 << 22, 1 << 26)),
            ),
            arrow_csv.ParseOptions(
                delimiter=self.guess.separator,
                quote_char=False if self.literal else '"',
                newlines_in_values=multiline,
            ),
            arrow_csv.ConvertOptions(
                include_columns=names,
                include_missing_columns=True,
                column_types=dict.fromkeys(names, TEXT),
                check_utf8=False,
            ),
        )
        if any(pc.any(pc.not_equal(spare, "")).as_py() for spare in table.columns[len(columns) :]):
            raise pa.ArrowInvalid("a cell has no column")
        return list(table.columns[: len(columns)])

    def _load_uneven(self, columns: Sequence[int], least: int) -> list[pa.ChunkedArray]:
        """Read rows that may stop short, or end in spare separators."""
        width, rows = self.guess.width, self._rows()
        chunks: list[list[pa.Array]] = [[] for _ in columns]
        n_rows, short = 0, []
        while batch := list(islice(rows, max(64, _BATCH_CELLS // width))):
            n_rows += len(batch)
            check_size(self.name, n_rows, len(columns))
            for line, row in batch:
                if len(row) == width:
                    continue
                if (len(row) < least and any(row)) or "".join(row[width:]).strip(SPACES):
                    raise InputError(
                        f"{self._line(line)}: the row has {counted(len(row), 'cell')} "
                        f"({listed(row, 6)}), but the header has {width:,}"
                    )
                if len(row) < min(width, self.guess.usual):
                    short.append(line)
                row.extend([""] * (width - len(row)))
            for chunk, i in zip(chunks, columns, strict=True):
                chunk.append(pa.array([row[i] for _, row in batch], TEXT))
        if short:
            count, line = counted(len(short), "row"), self.guess.n_lines + short[0]
            self.notes[f"{count} shorter than the header, the first on line {line}"] = None
        return [pa.chunked_array(chunk, TEXT) for chunk in chunks]
