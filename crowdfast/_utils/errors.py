"""What crowdfast raises, and warns of."""

import os
import sys
import warnings
from pathlib import Path

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


class InputError(ValueError):
    """The data or settings cannot be used. The message names the cause.

    Examples
    --------
    >>> import crowdfast as cf
    >>> try:
    ...     cf.DawidSkene(n_iter=-1).fit([[0, 0], [1, 1]])
    ... except cf.InputError as error:
    ...     print(error)
    n_iter must be a whole number from ... up, not -1
    """


class NotFittedError(InputError, AttributeError):
    """A result was asked of a model that does not have it yet."""


class CrowdfastWarning(UserWarning):
    """The result stands, but may not mean what it usually does.

    Examples
    --------
    >>> import warnings
    >>> import crowdfast as cf
    >>> with warnings.catch_warnings(action="error", category=cf.CrowdfastWarning):
    ...     model = cf.DawidSkene().fit(cf.simulate().votes)  # any doubt would now be an error
    """


class ConvergenceWarning(CrowdfastWarning):
    """A fit stopped at its iteration cap.

    Examples
    --------
    >>> import warnings
    >>> import crowdfast as cf
    >>> with warnings.catch_warnings(action="ignore", category=cf.ConvergenceWarning):
    ...     cf.DawidSkene(n_iter=2).fit(cf.simulate().votes).converged_
    False
    """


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
