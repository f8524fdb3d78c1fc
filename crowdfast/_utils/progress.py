"""Show that a long fit is getting somewhere."""

import sys
import time
from typing import Self

from crowdfast._utils.config import config

_QUIET_SECONDS = 3.0  # most fits end sooner, and print nothing


class Progress:
    """A line on standard error: rewritten often on a terminal, and added seldom to a log."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._due = self._start + _QUIET_SECONDS
        self._to_erase = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._to_erase:
            print(" " * self._to_erase, end="\r", file=sys.stderr, flush=True)

    def show(self, state: str) -> None:
        now = time.monotonic()
        if now < self._due or sys.stderr is None or not config.progress:
            return
        line = f"crowdfast: {state}, {now - self._start:.0f} s".ljust(self._to_erase)
        live = sys.stderr.isatty()
        print(line, end="\r" if live else "\n", file=sys.stderr, flush=True)
        self._due = now + (0.2 if live else 15)
        self._to_erase = len(line) if live else 0
