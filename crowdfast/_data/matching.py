"""Find ids and labels from one source among those of another."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._data.columns import sort_order
from crowdfast._utils.arrays import Codes
from crowdfast._utils.errors import InputError
from crowdfast._utils.validation import as_list


def fold(label: object) -> str:
    """Return a label's text without differences of case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", _text(label)).casefold().split())


def whole_number(text: str, otherwise: Any = None) -> Any:
    """Return the integer that a text such as 1, 1.0 or 1.00E+00 stands for."""
    # Excel and numpy.savetxt give an exponent a sign and two digits. A code like 1e3 has not.
    if re.fullmatch(r"[+-]?[0-9](\.[0-9]{1,30})?[eE]\+0[0-9]", text):
        text = f"{Decimal(text):f}"
    match = re.fullmatch(r"([+-]?[0-9]{1,18})(\.0*)?", text)
    return int(match[1]) if match else otherwise


def truth(label: object) -> str:
    """Return a label's folded text, in which true is 1 and false is 0."""
    text = fold(label)
    return {"true": "1", "false": "0"}.get(text) or str(whole_number(text, text))


def locate(values: pd.Index, known: pd.Index, *, loosely: bool = False) -> Codes:
    """Return where each value is among the distinct `known` ones, or -1.

    A value that is not there as it is, is matched by its text, since files hold 7 as "7".
    `loosely` then ignores case, spacing, Unicode form and how a whole number is written too.
    """
    kinds = {values.inferred_type, known.inferred_type}
    if "boolean" in kinds:  # pandas keeps True apart from 1 unless both are Python objects
        places = {value: at for at, value in enumerate(known)}
        found = np.array([places.get(value, -1) for value in values], np.int32)
    else:
        found = known.get_indexer(values).astype(np.int32)

    def retry(key: Callable[[Any], str]) -> None:
        lost = np.flatnonzero(found < 0)
        if len(lost):
            places = {key(value): at for at, value in enumerate(known.tolist())}
            found[lost] = [places.get(key(value), -1) for value in values[lost].tolist()]

    if len(kinds) > 1 or not kinds <= {"integer", "string"}:
        retry(_text)
    if "boolean" in kinds:
        retry(truth)
    if loosely:
        retry(fold)
        retry(truth)
    return found


def unite(known: pd.Index, values: pd.Index, *, loosely: bool = False) -> pd.Index:
    """Return the sorted `known` values with those of the distinct `values` that match none."""
    new = values[locate(values, known, loosely=loosely) < 0]
    if not len(new):
        return known
    both = known.append(new) if known.dtype == new.dtype else as_index([*known, *new])
    return both[sort_order(both)]


def as_index(values: object) -> pd.Index:
    """Return an option that is one value or several as an index of distinct values."""
    return as_ids(as_list(values)).unique()


def as_ids(values: Any) -> pd.Index:
    """Return a sequence of ids or labels as an index."""
    try:
        ids = pd.Index(values, tupleize_cols=False)
        if ids.dtype == object:
            hash(tuple(ids))
    except (TypeError, ValueError, NotImplementedError, OverflowError):
        raise InputError(f"expected a list of single ids or labels, not {values!r:.80}") from None
    return ids


def example(values: pd.Index, at: int = 0) -> str:
    """Show one value in a message, so that its type can be seen."""
    return repr(values[at : at + 1].tolist()[0]) if len(values) else "nothing"


def _text(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
