"""A table from a file of any format, and the choice of its columns."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdfast._data.columns import MAX_ROWS, Column
from crowdfast._io import strays
from crowdfast._io.names import key, listed, role_of
from crowdfast._io.text import SPACES, encode_text
from crowdfast._utils.errors import InputError, counted

MAX_COLUMNS = 200_000
MAX_CELLS = MAX_ROWS
# What pandas, R and Arrow call a column that had no name.
_NO_NAME = re.compile(r"Unnamed: \d+|\.\.\.\d+|__index_level_\d+__")


def check_size(name: str, n_rows: int, n_columns: int) -> None:
    """Refuse a table that is past the limits, before it is built."""
    if n_columns > MAX_COLUMNS or n_rows > MAX_ROWS or n_rows * max(1, n_columns - 2) > MAX_CELLS:
        raise InputError(
            f"{name} has {n_columns:,} columns and at least {counted(n_rows, 'row')}; the limits "
            f"are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} votes or empty cells"
        )


class NoRowsError(InputError):
    """A table has a header and nothing else."""


@dataclass
class Sheet:
    """A header, and columns that are read on demand. Columns go by position, since names repeat."""

    name: str
    header: list[str]
    #: Reads some columns. Its second argument is how many cells a row must have at least.
    load: Callable[[Sequence[int], int], list[pa.ChunkedArray]]
    #: Says where a row is in the file.
    place: Callable[[int], str]
    notes: list[str] = field(default_factory=list)
    #: The separator, if this is delimited text.
    separator: str | None = None
    ignored: set[int] = field(default_factory=set)
    #: Whether a column that was encoded had the type boolean.
    has_booleans: bool = False

    def __post_init__(self) -> None:
        check_size(self.name, 0, len(self.header))
        names = (name.strip(SPACES) for name in self.header)
        self.header = ["" if _NO_NAME.fullmatch(name) else name for name in names]

    @classmethod
    def of(cls, name: str, table: pa.Table, place: Callable[[int], str]) -> Sheet:
        """Wrap a table that has been read already."""
        return cls(name, table.column_names, lambda wanted, _: [table[i] for i in wanted], place)

    @property
    def columns(self) -> list[int]:
        """The columns that are not ignored."""
        return [i for i in range(len(self.header)) if i not in self.ignored]

    @cached_property
    def roles(self) -> list[str | None]:
        """What each column's name suggests that it holds."""
        return [role_of(name) for name in self.header]

    def with_role(self, *roles: str) -> list[int]:
        """Return the columns whose names suggest one of these roles."""
        return [i for i in self.columns if self.roles[i] in roles]

    def starting(self, prefix: str) -> list[int]:
        """Return the columns whose names have this prefix, in any case."""
        return [i for i in self.columns if self.header[i].lower().startswith(prefix.lower())]

    def named(self, name: str) -> list[int]:
        """Return the columns of this name: as it is, or else in any case and punctuation.

        Failing that, a platform's prefix may be left off, as in animal for Answer.animal.
        """
        columns, word = self.columns, key(name)
        return (
            [i for i in columns if self.header[i] == name]
            or [i for i in columns if word and key(self.header[i]) == word]
            or [i for i in columns if word and key(unprefixed(self.header[i])) == word]
        )

    def find_all(self, names: Sequence[str]) -> list[int]:
        """Return the columns of these names, in which * stands for any text."""
        found = []
        for name in names:
            pattern = re.compile(re.escape(name).replace(r"\*", ".*"), re.IGNORECASE)
            matching = [
                i for i in self.columns if "*" in name and pattern.fullmatch(self.header[i])
            ]
            found += matching or [self.find(name)]
        return list(dict.fromkeys(found))

    def find(self, name: str) -> int:
        """Return the one column of this name."""
        found = self.named(name)
        if len(found) > 1:
            raise self.error(f"several columns are named {name!r}: {self.show(found)}; rename one")
        if not found:
            raise self.error(f"there is no column {name!r}; the columns are {self.show()}")
        return found[0]

    def pick(self, role: str, chosen: Sequence[str], candidates: Sequence[int]) -> int:
        """Return the column that the user chose for a role, or else the only candidate."""
        if len(chosen) > 1:
            raise InputError(f"{role}= takes one column here, not {listed(chosen)}")
        if chosen:
            return self.find(chosen[0])
        if len(candidates) > 1:
            raise self.error(
                f"several columns could be the {role}: {self.show(candidates)}; "
                f"choose one with {role}="
            )
        if not candidates:
            raise self.error(
                f"no column of the header ({self.show()}) is named like the {role}; "
                f"choose one with {role}="
            )
        return candidates[0]

    def leave_out(self, columns: Sequence[int], why: str = "") -> None:
        """Ignore some columns from now on, and say so."""
        self.ignored.update(columns)
        if columns:
            self.notes.append(
                f"left out the column{'s' * (len(columns) > 1)} {self.show(columns)}{why}"
            )

    def read(self, columns: Sequence[int], *, ragged: bool = False) -> list[pa.ChunkedArray]:
        """Read some columns, the task's first. With `ragged`, rows may stop short of them."""
        distinct = list(dict.fromkeys(columns))
        arrays = self.load(distinct, 2 if ragged else max(columns) + 1)
        if not len(arrays[0]):
            raise NoRowsError(f"{self.name}: there are no rows under the header")
        by_column = dict(zip(distinct, self._without_strays(distinct, arrays), strict=True))
        return [by_column[i] for i in columns]

    def encode(self, array: pa.ChunkedArray, column: int | None) -> Column:
        """Encode what was read from one column, or from several."""
        name = self.name if column is None else f"the column {self.show([column])} of {self.name}"
        if array.type == pa.bool_():
            self.has_booleans = True
        return encode_text(array, name, self.separator is not None)

    def show(self, columns: Sequence[int] | None = None) -> str:
        """List some columns, or all, in a message."""
        shown = range(len(self.header)) if columns is None else columns
        return listed([self.header[i] or f"column {i + 1}" for i in shown], 12)

    def error(self, cause: str, row: int | None = None) -> InputError:
        """Return an error that says where it is."""
        return InputError(f"{self.name if row is None else self.place(row)}: {cause}")

    def _without_strays(
        self, columns: list[int], arrays: list[pa.ChunkedArray]
    ) -> list[pa.ChunkedArray]:
        """Empty the rows that are not data. They stay, so that the others keep their numbers."""
        repeated, reordered = strays.repeated_headers(self.header, columns, arrays)
        if reordered:
            cause = "the header comes again in another order; give the parts as separate files"
            raise self.error(cause, reordered[0])
        found = {"repeated header": repeated, "row of totals": strays.totals(arrays)}
        self.notes += [f"{counted(len(at), what)} left out" for what, at in found.items() if at]
        rows = [*chain(*found.values(), strays.rule(arrays))]
        if not rows:
            return arrays
        stray = np.zeros(len(arrays[0]), bool)
        stray[rows] = True
        return [pc.if_else(stray, None, array) for array in arrays]


def unprefixed(name: str) -> str:
    """Return a name such as Answer.animal or OUTPUT:animal without its platform's prefix."""
    return re.sub(r"^\w+[.:]", "", name)
