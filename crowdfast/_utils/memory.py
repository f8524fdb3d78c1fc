"""Refuse work that cannot fit in memory, before it starts."""

import os
import resource
from contextlib import suppress
from pathlib import Path

from crowdfast._utils.errors import InputError

_SMALL = 2**27  # bytes that are not worth a look at the limits
_CONTAINER = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def check_memory(n_floats: float, what: str, remedy: str) -> None:
    """Raise unless this many more 8-byte numbers fit in the memory that the process is allowed."""
    needed = 8 * n_floats
    if needed > _SMALL and needed > (left := memory_left()):
        raise InputError(
            f"{what} needs about {needed / 1e9:,.1f} GB, but this process has {left / 1e9:,.1f} GB "
            f"left; {remedy}"
        )


def memory_left() -> int:
    """Return the bytes left under the machine's, the container's and the process's limits."""
    page, mapped, resident = os.sysconf("SC_PAGE_SIZE"), 0, 0
    with suppress(OSError):
        mapped, resident = map(int, Path("/proc/self/statm").read_text().split()[:2])
    left = [page * (os.sysconf("SC_PHYS_PAGES") - resident)]
    for path in _CONTAINER:
        with suppress(OSError, ValueError):  # it reads "max" if there is no limit
            left.append(int(Path(path).read_text()) - page * resident)
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        left.append(limit - page * mapped)
    return max(0, min(left))
