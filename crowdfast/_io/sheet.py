"""A table from any source, whose columns are read and encoded on demand."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdfast._data.columns import MAX_ROWS, Column, encode
from crowdfast._data.options import FILE, ROW
from crowdfast._io import strays
from crowdfast._io.headings import Headings
from crowdfast._io.nesting import PACKED, Field, parse, unnest
from crowdfast._io.text import encode_text, from_cells
from crowdfast._utils import threads
from crowdfast._utils.errors import InputError, counted

MAX_COLUMNS = 200_000
MAX_CELLS = MAX_ROWS

#: Reads some columns. Its second argument is how many cells a row must have at least. A column is
#: an Arrow array, a list of Python's values, or from memory, a pandas Series.
Loader = Callable[[Sequence[int], int], list[Any]]


def check_size(name: str, n_rows: int, n_columns: int) -> None:
    """Refuse a table that is past the limits, before it is built."""
    if n_columns > MAX_COLUMNS or n_rows > MAX_ROWS or n_rows * max(1, n_columns - 2) > MAX_CELLS:
        raise InputError(
            f"{name} has {n_columns:,} columns and at least {counted(n_rows, 'row')}; the limits "
            f"are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} votes or empty cells"
        )


class NoRowsError(InputError):
    """A table has a header and nothing else."""


class Sheet(Headings):
    """A header and its columns. Layouts may add columns that they work out from others."""

    def __init__(
        self,
        name: str,
        header: Sequence[Any],
        load: Loader,
        place: Callable[[int], str],
        *,
        nested: Sequence[int] = (),
        separator: str | None = None,
        typed: bool = False,
    ) -> None:
        check_size(name, 0, len(header))
        super().__init__(name, header, place)
        self.load = load
        #: The separator, if this is delimited text.
        self.separator = separator
        #: Whether values keep their types, as they do in memory. Those of files are text.
        self.typed = typed
        #: The columns that hold lists or objects, and are not yet taken apart.
        self.nested = {*nested}
        #: What reading the format merged or dropped, each with its file's name.
        self.format_notes: Callable[[], list[str]] = list
        #: The files whose rows these are, and once any column is read, how many each has.
        self.files, self.sizes = [name], [0]
        #: Columns with one value for each file: its name, or what its folders say.
        self.by_file: dict[str, list[str | None]] = {}
        #: How many files are being read in all.
        self.n_files = 1
        #: Whether a column that was encoded had the type boolean.
        self.has_booleans = False
        self._held: dict[int, Field] = {}
        self._strays: set[int] = set()

    @classmethod
    def of(
        cls, name: str, columns: dict[str, Any], place: Callable[[int], str], **more: Any
    ) -> Self:
        """Wrap columns that have been read already."""
        cells = [*columns.values()]
        return cls(name, [*columns], lambda wanted, _: [cells[i] for i in wanted], place, **more)

    def fork(self) -> Self:
        """Return a sheet that can be changed while this one stays as it is."""
        fork = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, list | set | dict) and name != "sizes":
                setattr(fork, name, value.copy())
        return fork

    @property
    def n_rows(self) -> int:
        if not sum(self.sizes):
            self.cells([0], ragged=True)
        return sum(self.sizes)

    def find(self, name: str) -> int:
        """Return the one column of this name or path, or of the files' names or rows' numbers."""
        if not self.named(name):
            if name in (FILE, ROW) or name in self.by_file:
                if name not in self.header:
                    self.ignored.add(self.add(name, Field(self._outside_column(name))))
                return self.header.index(name)
            for i in self.columns:
                if name.lower().startswith(f"{self.header[i].lower()}."):
                    self.take_apart(i)
        return super().find(name)

    def add(self, name: str, field: Field, instead_of: Sequence[int] = ()) -> int:
        """Add a column, and return its place."""
        self.ignored.update(instead_of)
        self._held[len(self.header)] = field
        return self.append(name)

    def put(self, column: int, field: Field) -> None:
        """Give a column new contents."""
        self.nested.discard(column)
        self._held[column] = field

    def is_loaded(self, column: int) -> bool:
        """Return whether a column comes from the source, and was not worked out."""
        return column not in self._held

    def cells(self, columns: Sequence[int], *, ragged: bool = False) -> list[Any]:
        """Return stored columns as they are, the task's first. `ragged` rows may stop short."""
        distinct = list(dict.fromkeys(columns))
        arrays = self.load(distinct, 2 if ragged else max(columns) + 1)
        if not len(arrays[0]):
            raise NoRowsError(f"{self.name}: there are no rows under the header")
        if len(self.sizes) == 1:
            self.sizes[0] = len(arrays[0])
        if not self.typed:
            arrays = [
                from_cells(cells) if isinstance(cells, list) and i not in self.nested else cells
                for i, cells in zip(distinct, arrays, strict=True)
            ]
            if not self.nested & {*distinct}:
                arrays = self._without_strays(distinct, arrays)
        by_column = dict(zip(distinct, arrays, strict=True))
        return [by_column[i] for i in columns]

    def is_stored(self, column: int) -> bool:
        """Return whether `cells` gives a column as one plain value a row."""
        return column not in self._held and column not in self.nested

    def fields(self, columns: Sequence[int], *, ragged: bool = False) -> list[Field]:
        """Return columns at any depth of lists, with their leaves encoded."""
        for i in self.nested & {*columns}:
            self.take_apart(i)
        stored = [i for i in columns if i not in self._held]
        if objects := [i for i in stored if i in self.opened]:
            inside = [i for i in self.columns if self.parents.get(i) == objects[0]]
            raise self.error(
                f"{self.show(objects[:1])} holds objects; choose among {self.show(inside)}"
            )
        read = dict(zip(stored, self.cells(stored, ragged=ragged), strict=True)) if stored else {}

        def encoded(i: int) -> Field:
            if i in read:
                return Field(self.encode(read[i], i))
            field = self._held[i]
            return Field(self.encode(field.leaves, i), field.lists, field.given)

        return threads.map(encoded, columns, 3 * len(columns) * sum(self.sizes))

    def encoded(self, columns: Sequence[int], *, ragged: bool = False) -> list[Column]:
        """Return columns that have one value a row."""
        fields = self.fields(columns, ragged=ragged)
        if lists := [i for i, field in zip(columns, fields, strict=True) if field.lists]:
            raise self.error(f"the column {self.show(lists[:1])} holds lists, not single values")
        return [field.leaves for field in fields]

    def hold(self, columns: Sequence[int]) -> None:
        """Read and encode some columns in one pass, for a layout that will look at them often."""
        self._held.update(zip(columns, self.fields(columns, ragged=True), strict=True))

    def depth(self, column: int) -> int:
        """Return how many lists deep a column's values are known to lie."""
        return len(self._held[column].lists) if column in self._held else 0

    def encode(self, cells: Any, column: int | None) -> Column:
        """Encode what was read from one column, or from several."""
        name = self.name if column is None else f"the column {self.show([column])} of {self.name}"
        if isinstance(cells, Column):
            return Column(cells.codes.copy(), cells.values, name)
        if self.typed:
            return encode(
                pd.Series(cells, dtype=object) if isinstance(cells, list) else cells, name
            )
        array = from_cells(cells) if isinstance(cells, list) else cells
        if array.type == pa.bool_():
            self.has_booleans = True
        return encode_text(array, name, self.separator is not None)

    def take_apart(self, column: int) -> list[int]:
        """Replace a column of lists or objects, or of their text, by a column for each path."""
        name = self.header[column]
        if column in self.opened:
            return [i for i in self.columns if self.parents.get(i) == column]
        if column in self.nested:
            (cells,), outer = self.cells([column], ragged=True), Field(None)
            self.nested.remove(column)
        else:
            (outer,) = self.fields([column], ragged=True)
            if not is_packed(outer.leaves):
                return [column]
            parsed = [parse(text) for text in outer.leaves.values.tolist()] + [None]
            cells = [parsed[code] for code in outer.leaves.codes.tolist()]
        self._held.pop(column, None)
        found = []
        try:
            for path, inner in unnest(cells, name):
                field = Field(inner.leaves, outer.lists + inner.lists, outer.given + inner.given)
                if path == name:
                    self._held[column] = field
                    found.append(column)
                else:
                    found.append(self.add(path, field))
                    self.parents[found[-1]] = column
                check_size(self.name, len(cells), len(found))
        except RecursionError:
            raise self.error(f"the column {name!r} is nested too deeply") from None
        if column not in found:
            self.opened.add(column)
        return found

    def _outside_column(self, name: str) -> Column:
        if name == ROW:
            self.n_rows  # noqa: B018 (it fills in the sizes)
            numbers = np.concatenate([np.arange(size) for size in self.sizes])
            column = self.encode(numbers if self.typed else pa.chunked_array([numbers]), None)
        elif name not in self.by_file:
            raise self.error(f"{name!r} stands for a file's name, but this is no file")
        else:
            rows = np.arange(self.n_rows)
            column = self.encode(self.by_file[name], None)
            column = column.take(np.searchsorted(np.cumsum(self.sizes), rows, "right"))
        column.codes[[*self._strays]] = -1
        return column.compact()

    def _without_strays(
        self, columns: list[int], arrays: list[pa.ChunkedArray]
    ) -> list[pa.ChunkedArray]:
        """Empty the rows that are not data. They stay, so that the others keep their numbers."""
        repeated, reordered = strays.repeated_headers(self.header, columns, arrays)
        if reordered:
            cause = "the header comes again in another order; give the parts as separate files"
            raise self.error(cause, reordered[0])
        totals, rules = strays.at_the_ends(arrays, self.sizes) if arrays[1:] else ([], [])
        for what, rows in (("repeated header", repeated), ("row of totals", totals)):
            if new := {*rows} - self._strays:
                self.notes.append(f"{counted(len(new), what)} left out")
        self._strays.update(repeated, totals, rules)
        if not self._strays:
            return arrays
        stray = np.zeros(len(arrays[0]), bool)
        stray[[*self._strays]] = True
        return [pc.if_else(stray, None, array) for array in arrays]


def is_packed(column: Column) -> bool:
    """Return whether a column's values include the text of lists or objects."""
    if not any(
        isinstance(text, str) and text.startswith(("[", "{")) for text in column.first_values(50)
    ):
        return False
    if column.values.inferred_type != "string":
        return False
    packed = np.asarray(column.values.str.match(PACKED), bool)
    return bool(packed.any() and not isinstance(parse(column.values[int(packed.argmax())]), str))
