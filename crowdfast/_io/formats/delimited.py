"""CSV, TSV and the like. Arrow parses them, unless their rows differ in length."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from crowdfast._io.formats.header import SAMPLE_ROWS, find_header
from crowdfast._io.names import Chosen, listed, role_of
from crowdfast._io.sheet import Sheet, check_size
from crowdfast._io.source import line_of
from crowdfast._io.text import SPACES, TEXT
from crowdfast._kernels import _quotes
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError, counted

_SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS = 1 << 17
_BATCH_CELLS = 1 << 18
# Spaces, Markdown's code fence, or the mark that ends a DOS file.
_NO_DATA = re.compile(r"\s*(```\w*|\x1a)?\s*")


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


def open_delimited(data: pa.Buffer, name: str, chosen: Chosen) -> Sheet:
    """Find the separator and the header in UTF-8 text."""
    csv.field_size_limit(2**31 - 1)
    lines, size = [], 0
    for line in islice(_lines(data), SAMPLE_ROWS):
        lines.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(lines) > 20:
            break
    guesses = [guess for s in _SEPARATORS if (guess := _guess(lines, s, chosen))]
    best = max(guesses, key=lambda guess: guess[:3], default=None) or _guess(lines, " ", chosen)
    if best is None:
        raise InputError(
            f"{name} has only one column, starting {listed([line.strip() for line in lines[:2]])}; "
            "columns are separated by commas, semicolons, tabs, bars or spaces"
        )

    start = len("".join(lines[: best.n_lines]).encode())
    body = _Body(data[start:], name, best)
    if best.titles:
        body.notes.append(f"{counted(best.titles, 'row')} above the header left out")
    return Sheet(name, best.header, body.load, body.place, body.notes, best.separator)


def _lines(data: pa.Buffer) -> Iterator[str]:
    return io.TextIOWrapper(pa.BufferReader(data), "utf-8", newline="")


def _guess(lines: list[str], separator: str, chosen: Chosen) -> _Guess | None:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    numbered = [(row, reader.line_num) for row in reader]
    rows = [row for row, _ in numbered]
    found = find_header(rows, chosen)
    if found is None:
        return None
    at, known_names = found
    header, n_lines = numbered[at]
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
    numbered = all(row[0] == str(n) for n, row in enumerate(rows, 1))
    return (numbered and len(rows) > 2 and role_of(header[-1]) is not None) or not any(
        role_of(name) for name in header
    )


@dataclass
class _Body:
    """The text under the header."""

    data: pa.Buffer
    name: str
    guess: _Guess
    notes: list[str] = field(default_factory=list)

    def load(self, columns: Sequence[int], least: int) -> list[pa.ChunkedArray]:
        separator = self.guess.separator
        text = np.frombuffer(self.data, np.uint8)
        left_open, multiline, spaced = _quotes.survey(text, ord(separator))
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

    def _line(self, number: int) -> str:
        return f"{self.name}, line {self.guess.n_lines + number}"

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that Arrow would, and each uneven one, with the line where it starts."""
        separator, usual = self.guess.separator, self.guess.usual
        reader = csv.reader(_lines(self.data), delimiter=separator, skipinitialspace=True)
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
            arrow_csv.ParseOptions(delimiter=self.guess.separator, newlines_in_values=multiline),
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
            self.notes.append(
                f"{counted(len(short), 'row')} shorter than the header, the first on line "
                f"{self.guess.n_lines + short[0]}"
            )
        return [pa.chunked_array(chunk, TEXT) for chunk in chunks]
