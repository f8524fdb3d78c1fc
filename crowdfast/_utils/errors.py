"""What crowdfast raises, and warns of."""

import os
import sys
import warnings
from pathlib import Path

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


class InputError(ValueError):
    """The data or settings cannot be used. The message names the cause."""


class NotFittedError(InputError, AttributeError):
    """A result was asked of a model that does not have it yet."""


class CrowdfastWarning(UserWarning):
    """The result stands, but may not mean what it usually does."""


class ConvergenceWarning(CrowdfastWarning):
    """A fit stopped at its iteration cap."""


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "2 rows"."""
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def warn(message: str, category: type[Warning] = CrowdfastWarning) -> None:
    """Warn at the line of the caller's program that led here."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
