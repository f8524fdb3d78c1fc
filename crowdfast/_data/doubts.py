"""A refusal to guess, with the options that would settle it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from crowdfast._utils.errors import InputError


class Doubt(InputError):
    """The input could be read in several ways. Each of `choices` is options that state one."""

    def __init__(self, message: str, choices: Iterable[Mapping[str, Any]] = ()) -> None:
        super().__init__(message)
        self.choices = [dict(choice) for choice in choices]
        #: The columns of the table in doubt.
        self.columns: list[str] = []
        #: The message without its choices, and once they have been tried, what each gives.
        self.cause = message
        self.outcomes: list[str] = []


class MissingColumnError(Doubt, KeyError):
    """A table in memory lacks a column. Programs written for crowd-kit expect a KeyError."""

    __str__ = Exception.__str__


def spelled(options: Mapping[str, Any]) -> str:
    """Write options as a call takes them."""
    return ", ".join(f"{name}={value!r}" for name, value in options.items())
