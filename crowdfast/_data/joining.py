"""Make one encoded column of several: end to end, side by side as an id, or as sets."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdfast._data.columns import Column, encode
from crowdfast._data.numbering import number_integers
from crowdfast._utils.arrays import Codes, Flags, Offsets

_TEXT = pa.large_string()


def join_columns(columns: Sequence[Column]) -> Column:
    """Put columns end to end, with one code for each value that they share."""
    if len(columns) == 1:
        return columns[0]
    filled = [column.values for column in columns if len(column.values)] or [columns[0].values]
    if len({values.dtype for values in filled}) > 1:  # pandas would round integers beside floats
        filled = [values.astype(object) for values in filled]
    united = encode(filled[0].append(filled[1:]), columns[0].name)
    mappings = np.split(united.codes, np.cumsum([len(column.values) for column in columns[:-1]]))
    codes = [
        np.append(mapping, np.int32(-1))[column.codes]
        for column, mapping in zip(columns, mappings, strict=True)
    ]
    return Column(np.concatenate(codes), united.values, united.name)


def number_rows(codes: Sequence[Codes]) -> Codes:
    """Return a code for each row of some columns of codes, equal just where the rows are."""
    numbers = np.zeros(len(codes[0]), np.int32)
    for column in codes:
        numbers, _ = number_integers(numbers.astype(np.int64) << 32 | (column + 1))
    return numbers


def first_rows(codes: Codes, n_codes: int) -> Codes:
    """Return the first row with each code, or -1."""
    rows = np.full(n_codes + 1, -1, np.int32)
    rows[codes[::-1]] = np.arange(len(codes) - 1, -1, -1, dtype=np.int32)
    return rows[:-1]


def combine(parts: Sequence[Column]) -> Column:
    """Return the ids that one column makes, or the text of several joined by bars."""
    if len(parts) == 1:
        return parts[0]
    codes = number_rows([part.codes for part in parts])
    rows = np.sort(first_rows(codes, int(codes.max(initial=-1)) + 1))
    texts = []
    for part in parts:
        # Escaping keeps (a|b, c) apart from (a, b|c).
        own = pa.array(part.values.astype(str).append(pd.Index([""])), _TEXT)
        escaped = pc.replace_substring_regex(own, r"[|\\]", r"\\\0")
        texts.append(escaped.take(part.codes[rows] % len(own)))
    joined = pc.binary_join_element_wise(*texts, pa.scalar("|", _TEXT))
    ids = encode(pc.if_else(pc.equal(joined, "|" * (len(parts) - 1)), None, joined), parts[0].name)
    mapping = np.empty(len(rows), np.int32)
    mapping[codes[rows]] = ids.codes
    return Column(mapping[codes], ids.values, ids.name)


def as_sets(members: Column, starts: Offsets, given: Flags | None = None) -> Column:
    """Return a column of frozensets. Row i has members[starts[i]:starts[i + 1]], if it is given."""
    # The sum of a random number for each member tells equal lists, so that few sets are built.
    marks = np.random.default_rng(0).integers(2**63, size=len(members.values) + 1)
    marks[-1] = 0
    sums = np.append(0, np.cumsum(marks[members.codes]))
    codes, distinct = number_integers(np.diff(sums[starts]))
    rows = first_rows(codes, len(distinct))
    values, own = members.values.tolist(), members.codes.tolist()
    sets = np.empty(len(rows), object)
    sets[:] = [
        frozenset(values[code] for code in own[start:stop] if code >= 0)
        for start, stop in zip(starts[rows].tolist(), starts[rows + 1].tolist(), strict=True)
    ]
    index = pd.Index(sets, dtype=object)
    column = Column(codes, index, members.name).replace(index)
    return column if given is None else column.blank(~given).compact()


def holds_sets(column: Column) -> bool:
    """Return whether any value of a column is a set of options."""
    return column.values.dtype == object and frozenset in {*map(type, column.values)}
