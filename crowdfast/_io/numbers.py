"""Columns of numbers, with decimal points or decimal commas."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdfast._data.answers import NO_VALUE
from crowdfast._io.names import listed
from crowdfast._io.sheet import Sheet
from crowdfast._io.text import NUMBER, SPACES, TEXT, as_text
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError

_BLANK = pa.array(["", *NO_VALUE], TEXT)
_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"


def as_numbers(sheet: Sheet, columns: Sequence[int], arrays: Sequence[pa.ChunkedArray]) -> Floats:
    """Return rows × columns numbers, with NaN where a cell is empty."""
    numbers = np.empty((len(arrays), len(arrays[0])))
    untidy = {}
    for at, array in enumerate(arrays):
        try:
            numbers[at] = array.cast(pa.float64(), safe=False).to_numpy()
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            untidy[at] = _tidy(array)

    commas = {at: t for at, t in untidy.items() if pc.any(pc.match_substring(t, ",")).as_py()}
    for at, texts in untidy.items():
        pointed = pc.replace_substring(texts, ",", ".") if at in commas else texts
        try:
            numbers[at] = pointed.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            row = pc.index(pc.match_substring_regex(pointed, NUMBER), False).as_py()
            cause = "is not a number; correct it, or leave the column out with ignore="
            raise _error(sheet, columns[at], arrays[at], row, cause) from None
    if commas:
        _check_commas(sheet, columns, arrays, commas)
    return numbers.T


def has_number(array: pa.ChunkedArray) -> bool:
    """Return whether any cell is a number."""
    return bool(
        pc.any(
            pc.match_substring_regex(pc.replace_substring(_tidy(array), ",", "."), NUMBER)
        ).as_py()
    )


def _tidy(array: pa.ChunkedArray) -> pa.ChunkedArray:
    texts = pc.replace_substring(pc.utf8_trim(as_text(array), SPACES), "−", "-")
    texts = pc.replace_substring_regex(texts, r"(?i)^true$", "1")
    texts = pc.replace_substring_regex(texts, r"(?i)^false$", "0")
    return pc.if_else(pc.is_in(texts, _BLANK), None, texts)


def _check_commas(
    sheet: Sheet,
    columns: Sequence[int],
    arrays: Sequence[pa.ChunkedArray],
    commas: dict[int, pa.ChunkedArray],
) -> None:
    """Refuse commas that might separate thousands, and points that might."""
    first, texts = next(iter(commas.items()))
    row = pc.index(pc.match_substring(texts, ","), True).as_py()
    example = listed([texts[row].as_py()])
    for column, array in zip(columns, arrays, strict=True):
        if (
            array.type == TEXT
            and (at := pc.index(pc.match_substring(array, "."), True).as_py()) >= 0
        ):
            cause = f"has a point, but {example} has a comma; use one mark, and none for thousands"
            raise _error(sheet, column, array, at, cause)

    def is_decimal(texts: pa.ChunkedArray) -> bool:
        sure = pc.and_not(
            pc.match_substring(texts, ","), pc.match_substring_regex(texts, _THOUSANDS)
        )
        return bool(pc.any(sure).as_py())

    # Spreadsheets turn to semicolons where the comma is the decimal mark.
    if sheet.separator != ";" and not any(map(is_decimal, commas.values())):
        cause = "could have a decimal comma or a comma for thousands; write it with a point or none"
        raise _error(sheet, columns[first], texts, row, cause)


def _error(sheet: Sheet, column: int, array: pa.ChunkedArray, row: int, cause: str) -> InputError:
    value = listed([array[row].as_py()])
    return sheet.error(f"{value} in the column {sheet.show([column])} {cause}", row)
