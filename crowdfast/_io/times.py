"""When votes were given, as platforms and people write it."""

from __future__ import annotations

import numpy as np
import pandas as pd

from crowdfast._data.answers import parse_numbers
from crowdfast._data.columns import Column
from crowdfast._data.matching import example
from crowdfast._io.sheet import Sheet
from crowdfast._utils.arrays import Floats

_ZONES = {" PST ": " -0800 ", " PDT ": " -0700 ", " UTC ": " +0000 ", " GMT ": " +0000 "}
_FORMATS = "ISO8601", "%a %b %d %H:%M:%S %z %Y"  # the second is MTurk's
#: Appen's own column has the month first. In any other, a day cannot be told from a month.
_MONTH_FIRST = {"_created_at": "%m/%d/%Y %H:%M:%S"}


def as_times(sheet: Sheet, at: int, column: Column) -> Floats:
    """Return a number for each row that grows with its time, or NaN where it has none."""
    values = column.values
    numbers = parse_numbers(values)
    if np.isnan(numbers).any():
        texts = values.astype(str).str.removesuffix(" UTC")
        for name, offset in _ZONES.items():
            texts = texts.str.replace(name, offset)
        for form in (*_FORMATS, _MONTH_FIRST.get(sheet.header[at], _FORMATS[0])):
            times = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
            if not times.hasnans:
                break
        else:
            raise sheet.doubt(
                f"repeats= goes by the times in {sheet.show([at])}, but {example(values)} is not "
                "plain; write them as 2026-03-01 10:00, or go by the order of rows with ignore=",
                {"ignore": sheet.title(at)},
            )
        numbers = np.asarray((times - pd.Timestamp(0, tz="UTC")).total_seconds())
    return np.append(numbers, np.nan)[column.codes]
