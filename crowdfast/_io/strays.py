"""Rows under a header that are not data."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdfast._io.text import NUMBER, SPACES, TEXT, cell_text

_TOTAL = re.compile(r"((grand )?totals?|sum|average|mean|count):?", re.IGNORECASE)
_RULE = re.compile(r"[-–—:\s]*")
_TAIL = 64  # the last rows may be empty


def repeated_headers(
    header: Sequence[str], columns: Sequence[int], arrays: Sequence[pa.ChunkedArray]
) -> tuple[list[int], list[int]]:
    """Find the headers that joining files end to end leaves: the same ones, and reordered ones."""
    if len(arrays) < 2 or any(array.type != TEXT for array in arrays):
        return [], []
    if all(re.match(NUMBER, header[i]) for i in columns):  # any row of numbers might equal it
        return [], []
    # A name could be a value too, so this only finds the rows that are worth a look.
    cases = {case for name in header if name for case in (name, name.lower(), name.title())}
    forms = ("{}", " {}", "{} ", "\ufeff{}", '\ufeff"{}"')
    suspect = pc.is_in(arrays[1], pa.array([f.format(n) for n in cases for f in forms], TEXT))
    if not pc.any(suspect).as_py():
        return [], []
    rows = pc.indices_nonzero(suspect)
    cells = [pc.utf8_lower(pc.utf8_trim(a.take(rows), SPACES + '"')).fill_null("") for a in arrays]

    own, names = [header[i].lower() for i in columns], {name.lower() for name in header}
    has_first = np.any([pc.equal(c, own[0]) for c in (cells if own[0] else cells[:1])], axis=0)
    same, reordered = [], []
    for at in np.flatnonzero(has_first):
        row = [column[at].as_py() for column in cells]
        if row == own:
            same.append(rows[at].as_py())
        elif len({*row}) == len(row) and {*row} <= names - {""}:
            reordered.append(rows[at].as_py())
    return same, reordered


def at_the_ends(
    arrays: Sequence[pa.ChunkedArray], sizes: Sequence[int]
) -> tuple[list[int], list[int]]:
    """Find the row of totals and the row of dashes in each file, given how many rows each has."""
    totals: list[int] = []
    rules: list[int] = []
    for start, size in zip(accumulate(sizes, initial=0), sizes, strict=False):
        if size > 1 and arrays[0].type == TEXT:
            ids = arrays[0].slice(start, size)
            if _RULE.fullmatch(_cell(ids, 0)) or _TOTAL.fullmatch(_cell(ids, size - 1) or "sum"):
                own = [array.slice(start, size) for array in arrays]
                totals += [start + row for row in _totals(own)]
                rules += [start + row for row in _rule(own)]
    return totals, rules


def _rule(arrays: Sequence[pa.ChunkedArray]) -> list[int]:
    """Find a first row of dashes, as Markdown and rows of units have."""
    dashes = all(_RULE.fullmatch(_cell(array, 0)) for array in arrays)
    return [0] if dashes and _cell(arrays[0], 0) and len(arrays[0]) > 1 else []


def _totals(arrays: Sequence[pa.ChunkedArray]) -> list[int]:
    """Find a last row with an id such as Total, and nothing in it that could be an answer."""
    ids, *others = arrays
    tail = range(len(ids) - 1, max(0, len(ids) - _TAIL), -1)
    row = next((row for row in tail if _cell(ids, row)), None)
    if row is None or not _TOTAL.fullmatch(_cell(ids, row)):
        return []
    filled = [array for array in others if _cell(array, row)]
    if not all(re.match(NUMBER, _cell(array, row).replace(",", ".")) for array in filled):
        return []
    # A task may be called "mean", but its labels would be found above it too.
    n_new = sum(pc.index(array, array[row]).as_py() == row for array in filled)
    is_total = not filled or 2 * n_new > len(filled)
    return [row] if is_total and pc.index(ids, ids[row]).as_py() == row else []


def _cell(array: pa.ChunkedArray, row: int) -> str:
    return (cell_text(array[row].as_py()) or "").strip(SPACES)
