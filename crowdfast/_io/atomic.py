"""Write a file whole or not at all, and one run at a time."""

import os
import re
import secrets
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from crowdfast._utils.validation import check_path

_DESCRIPTOR = re.compile(r"/(?:dev|proc/\d+(?:/task/\d+)?)/fd/(\d+)")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it has been written without an error.

    A device, a pipe or an open descriptor such as /dev/stdout is written to as it is.
    """
    path = check_path(path)
    try:
        mode = _mode(path)
        descriptor = None if mode is None else descriptor_of(path)
        if descriptor is not None or (mode is not None and not stat.S_ISREG(mode)):
            with open(path if descriptor is None else os.dup(descriptor), "wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".crowdfast-{secrets.token_hex(8)}.tmp")
        try:
            with open(draft, "xb") as file:
                if mode is not None:
                    draft.chmod(stat.S_IMODE(mode))
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from None


def descriptor_of(path: str) -> int | None:
    """Return the open descriptor that an existing path stands for, as /dev/stdout does for 1."""
    while True:
        folder, name = os.path.split(os.path.abspath(path))
        if found := _DESCRIPTOR.fullmatch(os.path.join(os.path.realpath(folder), name)):
            return int(found[1])
        if not os.path.islink(path):
            return None
        path = os.path.join(os.path.realpath(folder), os.readlink(path))


@contextmanager
def locked(path: str | os.PathLike[str], on_wait: Callable[[], None]) -> Iterator[None]:
    """Keep other runs from changing a file between this one's reading it and replacing it."""
    from filelock import FileLock, Timeout

    target = Path(os.path.realpath(path))
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _mode(path: str) -> int | None:
    try:
        return os.stat(path).st_mode
    except FileNotFoundError:
        return None
