"""Check the settings that users give."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crowdfast._utils.errors import InputError


def check_number(name: str, value: object, low: float, high: float = 1e300) -> float:
    """Return a setting that must be a number from `low` to `high`."""
    if not (isinstance(value, Real) and low <= _as_float(value) <= high):
        span = f"from {low:g} " + (f"to {high:g}" if high < 1e300 else "up")
        raise InputError(f"{name} must be a number {span}, not {value!r}")
    return float(value)


def within(
    name: str, value: ArrayLike, low: float, high: float, whole: bool = False, wanted: str = ""
) -> Any:
    """Return a float, or a new array of floats, once all are known to lie from low to high.

    `wanted` words the range for the message, where the two ends would read badly.
    """
    if (
        isinstance(value, float | int)
        and low <= value <= min(high, 1e308)
        and not (whole and value % 1 > 0)
    ):
        return float(value)  # the common case, without NumPy's microseconds
    kind = "a whole number" if whole else "a number"
    wanted = f"{name} must be {kind} " + (wanted or f"from {low:.12g} to {high:.12g}")
    try:
        array = np.asarray(value)
        if array.dtype == object:  # as a frame of mixed types gives
            array = np.asarray(array.tolist())
        array = array.astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"{wanted}, not {value!r}") from None
    wrong = ~((array >= low) & (array <= high))
    if whole:
        wrong |= array != np.floor(array)
    if wrong.any():
        raise InputError(f"{wanted}, not {array[wrong][0]:.12g}")
    return array if array.ndim else float(array)


def check_count(name: str, value: object, low: int = 1) -> int:
    """Return a setting that must be a whole number from `low` up."""
    if not (isinstance(value, Integral) and int(value) >= low):
        raise InputError(f"{name} must be a whole number from {low} up, not {value!r}")
    return int(value)


def check_flag(name: str, value: object) -> bool:
    """Return a setting that must be true or false. The text "False" would count as true."""
    if not (isinstance(value, Integral | np.bool_) and value in (0, 1)):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """Refuse a setting that is not one of the `choices`."""
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be one of {choices}, not {value!r}")


def check_kind(name: str, value: object, kind: type) -> None:
    """Refuse an argument that is not of this kind."""
    if not isinstance(value, kind):
        raise InputError(f"{name} must be of the kind {kind.__name__}, not {type(value).__name__}")


def check_path(path: object) -> str:
    """Return a path as text. Python would take a number for a file descriptor, and close it."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected a path, not {type(path).__name__}")
    return os.fspath(path)


def seeded(seed: Any) -> np.random.Generator:
    """Return a generator for any seed that NumPy takes."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number from 0 up, not {seed!r}") from None


def as_list(values: Any) -> list[Any]:
    """Return an option that is one value or several as a list."""
    several = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    return [*values] if several and getattr(values, "shape", None) != () else [values]


def _as_float(value: Real) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.nan
