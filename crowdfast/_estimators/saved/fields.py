"""The parts from which a format is declared.

A field writes a value as plain data, and checks it on reading, since kernels trust what they are
given. An array names its dimensions. The first field to use a name fixes that size for all that
is read after it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.cells import Cells

Sizes = dict[str, int]


class Field:
    """Any value that the archive can hold, as it is."""

    def write(self, value: Any) -> Any:
        return value

    def read(self, stored: Any, sizes: Sizes) -> Any:
        """Return the value, or raise a LookupError, TypeError or ValueError if it is damaged."""
        return stored


class Scalar(Field):
    """A number, a flag or a text."""

    def __init__(self, kind: type[float | int | bool | str]) -> None:
        self._kind = kind

    def read(self, stored: Any, sizes: Sizes) -> Any:
        return self._kind(stored)


class Array(Field):
    """Finite numbers from `low` up. Whole ones that are `below` a size are places in it.

    With `gaps`, some may be NaN.
    """

    def __init__(
        self,
        *shape: str | int,
        low: float = -math.inf,
        below: str | None = None,
        dtype: type = np.float64,
        gaps: bool = False,
    ) -> None:
        self._shape, self._low, self._below = shape, low, below
        self._gaps = gaps
        self._dtype = np.int32 if below else dtype

    def write(self, value: Any) -> Any:
        return np.asarray(value, self._dtype)

    def read(self, stored: Any, sizes: Sizes) -> Any:
        array: Any = np.ascontiguousarray(stored, self._dtype)
        dimensions = zip(self._shape, array.shape, strict=True)
        shape = tuple(sizes.setdefault(d, n) if isinstance(d, str) else d for d, n in dimensions)
        high = sizes[self._below] if self._below else math.inf
        within = np.isfinite(array) & (array >= self._low) & (array < high)
        within |= self._gaps & np.isnan(array)
        if array.shape != shape or not within.all():
            raise ValueError("an array has the wrong shape, or a value out of range")
        return array


class Ids(Field):
    """Distinct ids or labels of any type, whose number is the size `size`."""

    def __init__(self, name: str, size: str) -> None:
        self._name, self._size = name, size

    def read(self, stored: Any, sizes: Sizes) -> pd.Index:
        ids: pd.Index = stored.rename(self._name)
        if not ids.is_unique or sizes.setdefault(self._size, len(ids)) != len(ids):
            raise ValueError(f"its {self._size} are not distinct, or not the same throughout")
        return ids


class CellList(Field):
    """Cells on the sizes "workers" and "classes". They set the sizes "cells" and "width"."""

    def write(self, value: Cells) -> Any:
        return {name: getattr(value, name) for name in ("worker", "heard", "label", "collapsed")}

    def read(self, stored: Any, sizes: Sizes) -> Cells:
        sizes["cells"] = len(stored["worker"])
        cells, places = Cells.distinct(
            sizes["workers"],
            sizes["classes"],
            Array("cells", low=0, below="workers").read(stored["worker"], sizes),
            Array("cells", low=-1, below="classes").read(stored["heard"], sizes),
            Array("cells", low=0, below="classes").read(stored["label"], sizes),
        )
        if (places != np.arange(len(places))).any():
            raise ValueError("its cells are out of order")
        cells = cells.in_form(bool(stored["collapsed"]))
        sizes["width"] = cells.width
        return cells


class Optional(Field):
    """A field, or None."""

    def __init__(self, field: Field) -> None:
        self._field = field

    def write(self, value: Any) -> Any:
        return None if value is None else self._field.write(value)

    def read(self, stored: Any, sizes: Sizes) -> Any:
        return None if stored is None else self._field.read(stored, sizes)


class Several(Field):
    """A tuple of values of one field, each with sizes of its own."""

    def __init__(self, field: Field) -> None:
        self._field = field

    def write(self, value: Sequence[Any]) -> Any:
        return [self._field.write(item) for item in value]

    def read(self, stored: Any, sizes: Sizes) -> tuple[Any, ...]:
        return tuple(self._field.read(item, dict(sizes)) for item in stored)


class Record(Field):
    """Named attributes, which `make` takes as keywords. They are read in this order."""

    def __init__(self, make: Callable[..., Any], /, **fields: Field) -> None:
        self.make, self.fields = make, fields

    def write(self, value: Any) -> Any:
        return {name: field.write(getattr(value, name)) for name, field in self.fields.items()}

    def read(self, stored: Any, sizes: Sizes) -> Any:
        return self.make(**{name: f.read(stored[name], sizes) for name, f in self.fields.items()})


class OneOf(Field):
    """One of several records, stored under its name and chosen by the value's type."""

    def __init__(self, **records: Record) -> None:
        self._records = records

    def write(self, value: Any) -> Any:
        (name,) = (name for name, record in self._records.items() if record.make is type(value))
        return {name: self._records[name].write(value)}

    def read(self, stored: Any, sizes: Sizes) -> Any:
        ((name, inner),) = stored.items()
        return self._records[name].read(inner, sizes)
