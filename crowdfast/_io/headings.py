"""A table's header, and the choice of its columns by name."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from crowdfast._data.doubts import Doubt
from crowdfast._io.names import key, listed, role_of, unprefixed
from crowdfast._io.text import SPACES
from crowdfast._utils.errors import InputError

# What pandas, R and Arrow call a column that had no name.
_NO_NAME = re.compile(r"Unnamed: \d+|\.\.\.\d+|__index_level_\d+__")


class Headings:
    """The names of a table's columns. Columns go by position, since names repeat."""

    def __init__(self, name: str, header: Sequence[Any], place: Callable[[int], str]) -> None:
        self.name = name
        #: Says where a row is in the source.
        self.place = place
        #: The names as they were given: in memory, of any type.
        self.titles = [*header]
        names = (str(title).strip(SPACES) for title in header)
        self.header = ["" if _NO_NAME.fullmatch(name) else name for name in names]
        #: What the layout merged or dropped.
        self.notes: list[str] = []
        #: The options that state the reading that was taken.
        self.stated: dict[str, Any] = {}
        self.ignored: set[int] = set()
        #: The columns of objects whose fields have become columns, and the one that each is from.
        self.opened: set[int] = set()
        self.parents: dict[int, int] = {}

    def append(self, name: str) -> int:
        """Add a name, and return its place."""
        self.header.append(name)
        self.titles.append(name)
        return len(self.header) - 1

    @property
    def columns(self) -> list[int]:
        """The columns that are not ignored."""
        return [
            i for i in range(len(self.header)) if i not in self.ignored and i not in self.opened
        ]

    def role(self, column: int) -> str | None:
        """Return what a column's name, or the end of its path, suggests that it holds."""
        name = self.header[column]
        if column not in self.parents:
            return role_of(name)
        *outer, last = name.split(".")
        return role_of(outer[-1] + last if key(last) in ("id", "name") else "") or role_of(last)

    def with_role(self, *roles: str) -> list[int]:
        """Return the columns whose names suggest one of these roles."""
        return [i for i in self.columns if self.role(i) in roles]

    def starting(self, prefix: str) -> list[int]:
        """Return the columns whose names have this prefix, in any case."""
        return [i for i in self.columns if self.header[i].lower().startswith(prefix.lower())]

    def exactly(self, *names: str) -> list[int]:
        """Return the columns of those of these names that are there, in any case and spacing."""
        columns = self.columns[::-1]
        places = {key(self.header[i]): i for i in columns}
        places |= {self.header[i].lower(): i for i in columns}
        found = (places.get(name.lower(), places.get(key(name) or name)) for name in names)
        return [i for i in found if i is not None]

    def has(self, *names: str) -> bool:
        """Return whether there is a column for each of these names, in any case."""
        return {name.lower() for name in names} <= {self.header[i].lower() for i in self.columns}

    def named(self, name: str) -> list[int]:
        """Return the columns of this name: as it is, or else in any case and punctuation.

        Failing that, a prefix may be left off, as in animal for Answer.animal.
        """
        columns, word = self.columns, "" if name.startswith(":") else key(name)
        return (
            [i for i in columns if self.header[i] == name]
            or [i for i in columns if word and key(self.header[i]) == word]
            or [i for i in columns if word and key(unprefixed(self.header[i])) == word]
            or [i for i in columns if self.header[i].endswith(f".{name}")]
            or [i for i in columns if not self.header[i] and name == self.title(i)]
        )

    def matching(self, name: str) -> list[int]:
        """Return the columns that a name with * for any text stands for."""
        if "*" not in name or name in self.header:
            return []
        pattern = re.compile(re.escape(name).replace(r"\*", ".*"), re.IGNORECASE | re.DOTALL)
        return [i for i in self.columns if pattern.fullmatch(self.header[i])]

    def find_all(self, names: Sequence[str]) -> list[int]:
        """Return the columns of these names, in which * stands for any text."""
        found = [i for name in names for i in self.matching(name) or [self.find(name)]]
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
            raise self.doubt(
                f"several columns could be the {role}: {self.show(candidates)}; "
                f"choose one with {role}=",
                *({role: self.title(i)} for i in candidates),
            )
        if not candidates:
            raise self.doubt(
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

    def title(self, column: int) -> str:
        """Return a name by which an option can choose a column."""
        return self.header[column] or f"column {column + 1}"

    def show(self, columns: Sequence[int] | None = None) -> str:
        """List some columns, or all, in a message."""
        every = (i for i in range(len(self.header)) if i not in self.opened)
        return listed([*map(self.title, every if columns is None else columns)], 12)

    def error(self, cause: str, row: int | None = None) -> InputError:
        """Return an error that says where it is."""
        return InputError(f"{self.name if row is None else self.place(row)}: {cause}")

    def doubt(self, cause: str, *choices: dict[str, Any]) -> Doubt:
        """Return a refusal that options can settle, with the likeliest of them."""
        return Doubt(f"{self.name}: {cause}", choices)
