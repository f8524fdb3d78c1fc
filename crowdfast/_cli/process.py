"""The command as a process: its standard streams and its signals."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def fill_closed_streams() -> None:
    """Stand in for closed streams, or the next file to be opened would take their place.

    Input is then empty and messages are dropped, but writing results is an error.
    """
    for name, access, mode in (
        ("stdin", os.O_RDONLY, "r"),
        ("stdout", os.O_RDONLY, "w"),
        ("stderr", os.O_WRONLY, "w"),
    ):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))


def flush_output() -> None:
    """Send what is left of the results. What cannot be sent is dropped, and an OSError raised."""
    try:
        sys.stdout.flush()
    except OSError:  # Python would try again as it exits, and print a traceback
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """End on SIGTERM or SIGHUP as on Ctrl-C, so that drafts are removed and locks released."""
    may_handle = threading.current_thread() is threading.main_thread()
    handled = [s for s in _ENDING if may_handle and signal.getsignal(s) == signal.SIG_DFL]
    for number in handled:
        signal.signal(number, _exit)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def _exit(number: int, _: object) -> NoReturn:
    sys.exit(128 + number)
