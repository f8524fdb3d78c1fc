"""Answers that are no single class: numbers, and sets of options."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdfast._data.columns import Column, encode
from crowdfast._data.doubts import Doubt
from crowdfast._data.joining import holds_sets
from crowdfast._data.list_texts import listed_sets
from crowdfast._data.matching import as_index, example
from crowdfast._data.options import Kind, ReadOptions
from crowdfast._data.other_answers import flatten_lists
from crowdfast._data.vote_table import Ticks, VoteTable, gather
from crowdfast._utils.arrays import Floats

#: How programs write a value that is not there. R's NA could be a class too.
NO_VALUE = ("NA", "NaN", "nan", "NAN", "<NA>")
NO_LABELS = Column(np.empty(0, np.int32), pd.Index([]), "the answers")
#: Numbers with fractions are classes up to this many distinct ones, as half stars are.
MAX_FRACTIONAL_CLASSES = 100
#: Up to this share of empty answers are taken for slips.
_MANY_EMPTY = 0.1
_SAMPLE = 4096
_SEPARATORS = "|", ";", ",", "\n", "#", "] ["
_BRACKETED = re.compile(r"(\[[^][]+\][\s,;|]*)+")


def as_ratings(cells: Any, kind: Kind) -> Floats | None:
    """Return a column of NumPy, pandas or Arrow as floats, if it is plain that they are numbers."""
    if kind not in ("auto", "numeric"):
        return None
    if isinstance(cells, pa.ChunkedArray):
        letter = "f" if pa.types.is_floating(cells.type) else "O"
    else:
        letter = cells.dtype.kind if isinstance(cells.dtype, np.dtype) else "O"
    if letter not in ("f" if kind == "auto" else "fiu"):
        return None
    numbers = np.asarray(cells)
    if kind == "auto" and not _are_measures(numbers[:: max(1, len(numbers) // _SAMPLE)]):
        return None
    return np.ascontiguousarray(numbers, np.float64)


def as_lists(cells: Any, kind: Kind, name: str) -> tuple[Column, Ticks] | None:
    """Return the options in a column of lists end to end, and which rows have which."""
    if kind not in ("auto", "multilabel"):
        return None
    if isinstance(getattr(cells, "dtype", None), pd.ArrowDtype):
        cells = cells.array.__arrow_array__()
    if isinstance(cells, pa.ChunkedArray):
        if "list" not in str(cells.type).partition("<")[0]:
            return None
        sizes = pc.list_value_length(cells).fill_null(0).to_numpy()
        answered, options = np.asarray(cells.is_valid()), pc.list_flatten(cells)
    else:
        if cells.dtype != object:
            return None
        kinds = (list, set, np.ndarray) + (tuple,) * (kind == "multilabel")
        first = next((c for c in cells if isinstance(c, kinds) or pd.isna(c) is not True), None)
        if not isinstance(first, kinds):
            return None
        return flatten_lists(cells, (*kinds, frozenset), name)
    return encode(options, name), Ticks(np.append(0, np.cumsum(sizes, dtype=np.int64)), answered)


def split_text(text: str, separator: str) -> list[str]:
    """Return the values in a text. Those written as [a] [b] lose their brackets."""
    if _BRACKETED.fullmatch(text):
        return [part.strip() for part in re.findall(r"\[([^][]+)\]", text)]
    return [part.strip() for part in text.split(separator if separator.strip(" ") else None)]


def split_answers(label: Column, separator: str) -> Column:
    """Make each text, alone or in a set, the set of the values in it."""

    def split(value: Any) -> Any:
        if isinstance(value, frozenset):
            parts = (split(member) if isinstance(member, str) else {member} for member in value)
            return frozenset().union(*parts)
        return frozenset(split_text(value, separator)) - {""} if isinstance(value, str) else value

    return with_values(label, map(split, label.values.tolist()))


def with_values(column: Column, values: Iterable[Any]) -> Column:
    """Give each value of a column a new one of any type, sets included."""
    return column.replace(pd.Index([*values], tupleize_cols=False))


def singled(label: Column) -> Column:
    """Take each option out of its set, if no set has several."""
    if not holds_sets(label):
        return label
    values = label.values.tolist()
    if any(isinstance(value, frozenset) and len(value) > 1 for value in values):
        return label
    return with_values(
        label, (min(v, default=None) if isinstance(v, frozenset) else v for v in values)
    )


def single_choices(label: Column, kind: Kind) -> Column:
    """Make classes of sets that never have two options. An empty one is then no vote."""
    if kind == "multilabel" or not holds_sets(label):
        return label
    sizes = np.array([len(v) if isinstance(v, frozenset) else 1 for v in label.values.tolist()])
    counts = label.counts()
    if (
        kind == "auto"
        and sizes.max() == 1
        and counts[sizes == 0].sum() > _MANY_EMPTY * counts.sum()
    ):
        raise Doubt(
            f"in {label.name}, many answers choose nothing, which could be no vote or mean none "
            "of these; pass kind='nominal' or kind='multilabel'",
            [{"kind": "multilabel"}, {"kind": "nominal"}],
        )
    return singled(label)


def settle_kind(table: VoteTable, options: ReadOptions, *, text: bool) -> VoteTable:
    """Make a table's answers numbers or ticks, if they are. `text` labels came from a file."""
    if table.is_settled:
        return table
    kind = options.kind
    if table.values is not None and kind == "auto" and options.classes is not None:
        table.label, table.values = encode(table.values, "the labels"), None
    if table.values is None and table.ticks is None:
        if options.split and table.order is None:
            table.label = split_answers(table.label, options.split)
        if text or options.split:
            table.label = single_choices(table.label, kind)
        elif kind == "multilabel" or (kind == "auto" and options.classes is None):
            sets = listed_sets(table.label.values)
            if sets and (kind == "multilabel" or max(map(len, sets)) > 1):
                table.label = with_values(table.label, sets)
        label = table.label
        if kind == "multilabel" and options.classes is None and not holds_sets(label):
            _refuse_joined(label)
        if kind == "multilabel" or (kind == "auto" and holds_sets(label)):
            table = _as_ticks(table.as_long())
        elif kind == "numeric" or (kind == "auto" and _reads_as_measures(label, options, text)):
            table = _as_numbers(table.as_long(), options)
        elif holds_sets(label) and (text or options.split):
            table.label = with_values(label, map(as_one_class, label.values.tolist()))
        elif kind == "auto" and options.classes is None and table.order is None:
            _refuse_joined(label)
    if table.values is not None:
        table = table.as_long()
        assert table.values is not None
        if options.missing is not None:
            gone = parse_numbers(as_index(options.missing))
            table.values = np.where(np.isin(table.values, gone), np.nan, table.values)
    table.is_settled = True
    return table


def _are_measures(numbers: Floats) -> bool:
    fractions = numbers[numbers != np.floor(numbers)]
    fractions = fractions[~np.isnan(fractions)]
    return len(fractions) > 0 and len(np.unique(numbers)) > MAX_FRACTIONAL_CLASSES


def _reads_as_measures(label: Column, options: ReadOptions, text: bool) -> bool:
    values = label.values
    if len(values) <= MAX_FRACTIONAL_CLASSES or options.classes is not None:
        return False
    if not text and values.dtype.kind != "f":
        return False
    numbers = parse_numbers(values[:_SAMPLE])
    return np.isnan(numbers).mean() < 0.1 and _are_measures(numbers)


def parse_numbers(values: pd.Index) -> Floats:
    """Return the number that each value is or spells, or NaN. A comma may be the decimal mark."""
    if values.inferred_type == "string":
        commas = values.str.contains(",", regex=False)
        # 1,250 could have a comma for thousands, so some other number must settle it.
        sure = commas & ~values.str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}")
        if sure.any() and not values.str.contains(".", regex=False).any():
            values = values.str.replace(",", ".")
        values = values.str.replace("−", "-")
        try:
            return np.asarray(pa.array(values).cast(pa.float64()))
        except pa.ArrowInvalid:
            pass
    elif values.dtype.kind not in "biuf":
        values = pd.Index([v if isinstance(v, int | float | str) else str(v) for v in values])
    return np.asarray(pd.to_numeric(np.asarray(values, object), errors="coerce"), np.float64)


def _as_numbers(table: VoteTable, options: ReadOptions) -> VoteTable:
    label = table.label.without(table.label.values.isin(NO_VALUE))
    if options.missing is not None:
        label = label.without(label.values.isin(as_index(options.missing)))
    numbers = parse_numbers(label.values)
    if (bad := np.isnan(numbers)).any():
        raise Doubt(
            f"{table.place(int(label.holds(bad).argmax()))}: the answer "
            f"{example(label.values[bad])} is not a number; if it means no vote, pass missing=",
            [{"missing": label.values[bad].tolist()}] if bad.sum() < 5 else [],
        )
    table.values, table.label = np.append(numbers, np.nan)[label.codes], NO_LABELS
    return table


def _as_ticks(table: VoteTable) -> VoteTable:
    label = table.label
    sets = [v if isinstance(v, frozenset) else (v,) for v in label.values.tolist()]
    members = pd.Series([*chain.from_iterable(sorted(s, key=str) for s in sets)], dtype=object)
    starts, items = gather(np.cumsum([0, *map(len, sets)]), label.codes)
    table.ticks = Ticks(starts, label.codes >= 0)
    table.label = encode(members, label.name).take(items).compact()
    return table


def as_one_class(value: Any) -> Any:
    """Return a set of options as the name of one class, whatever their order."""
    if not isinstance(value, frozenset):
        return value
    return (
        json.dumps(sorted(value), ensure_ascii=False)
        if len(value) > 1
        else min(value, default=None)
    )


def _refuse_joined(label: Column) -> None:
    """Refuse labels that are other labels joined together, as checkboxes give."""
    if label.values.dtype.kind != "O":
        return
    texts = {value for value in label.first_values(_SAMPLE) if isinstance(value, str)}
    everything = "\0".join(texts)
    for separator in (s for s in _SEPARATORS if s in everything):
        alone = {split_text(text, separator)[0] for text in texts if separator not in text}
        joined = {text: split_text(text, separator) for text in sorted(texts) if separator in text}
        sets = [frozenset(parts) for parts in joined.values()]
        suspects = [
            text
            for text, options in zip(joined, sets, strict=True)
            if len(options) > 1 and (options & alone if separator in "|\n" else options <= alone)
        ]
        if suspects or len({*sets}) < len({*map(tuple, joined.values())}):
            raise Doubt(
                f"in {label.name}, {[*suspects, *joined][0]!r} could be several choices, or one "
                "class; pass split= with what separates them, or kind='nominal'",
                [{"split": separator.strip("[]")}, {"kind": "nominal"}],
            )
