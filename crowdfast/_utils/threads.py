"""Run GIL-free kernels side by side.

A public call opens `limit`, and the work inside it, on any thread, shares that one pool. Outside
any, work runs on the caller's thread. A global pool, like OpenMP's, would hang a forked child.
"""

import os
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from threading import Lock
from typing import Any, TypeVar

from crowdfast._utils.validation import check_count

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work is counted in steps of about a nanosecond. Handing some to a thread costs about 50 µs.
WORK_PER_THREAD = 200_000


def cpu_allowance() -> int:
    """Return how many threads this process may keep busy."""
    # Process pools set this in their workers. A list has a number for each level of nesting.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    mask = getattr(os, "sched_getaffinity", lambda _: ())(0)
    allowed = _cpu_count(len(mask), int(time.monotonic()))
    return min(allowed, int(asked)) if asked.isdecimal() and int(asked) else allowed


@lru_cache(1)
def _cpu_count(mask_size: int, second: int) -> int:
    """Reading a container's quota takes 0.1 ms, so the answer is kept while its arguments hold."""
    from joblib import cpu_count

    return int(cpu_count())


class _BlasLimit:
    """Holds BLAS to one thread while any pass runs, since its threads would compete with ours."""

    def __init__(self) -> None:
        self._lock, self._holders = Lock(), 0
        self._controller: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if self._controller is None:
                import scipy.linalg  # noqa: F401 (the controller knows only loaded libraries)
                from threadpoolctl import ThreadpoolController

                self._controller = ThreadpoolController().select(user_api="blas")
            if not self._holders:
                self._limit = self._controller.limit(limits=1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()


@cache
def blas_on_one_thread() -> _BlasLimit:
    """Return the process's one context in which BLAS does not start threads of its own."""
    return _BlasLimit()


def cut(n_items: int, n_parts: int) -> list[slice]:
    """Cut range(n_items) into runs of nearly equal length."""
    return [slice(*ends) for ends in pairwise(n_items * i // n_parts for i in range(n_parts + 1))]


class _Pool:
    """Threads that are started only if some work repays it."""

    def __init__(self, asked: int | None) -> None:
        self._asked = asked

    @cached_property
    def size(self) -> int:
        """How many threads may be busy, the caller's among them."""
        return self._asked or cpu_allowance()

    @cached_property
    def executor(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.size - 1, "crowdfast")

    def close(self) -> None:
        if "executor" in vars(self):
            self.executor.shutdown(cancel_futures=True)


_ALONE = _Pool(1)
_pool: ContextVar[_Pool] = ContextVar("pool", default=_ALONE)


@contextmanager
def limit(n_threads: int | None = None) -> Iterator[None]:
    """Let the work inside use this many threads: by default the caller's, or the CPU allowance."""
    if n_threads is None and _pool.get() is not _ALONE:
        yield
        return
    pool = _Pool(None if n_threads is None else check_count("n_threads", n_threads))
    token = _pool.set(pool)
    try:
        yield
    finally:
        _pool.reset(token)
        pool.close()


def count(work: int) -> int:
    """Return how many threads this much work can keep busy."""
    return 1 if work < 2 * WORK_PER_THREAD else int(min(_pool.get().size, work // WORK_PER_THREAD))


def map(function: Callable[[Item], Result], items: Sequence[Item], work: int) -> list[Result]:
    """Return [function(item) for item in items], in parallel if the total `work` repays it.

    The caller takes back whatever no thread has begun, so calls can nest.
    """
    if len(items) <= 1 or count(work) == 1:
        return [function(item) for item in items]
    submit = _pool.get().executor.submit
    futures = {i: submit(copy_context().run, function, items[i]) for i in range(1, len(items))}
    own = {0: function(items[0])}
    for i in reversed(futures):
        if futures[i].cancel():
            own[i] = function(items[i])
    return [own[i] if i in own else futures[i].result() for i in range(len(items))]


def over(function: Callable[[slice], Result], n_items: int, cost: int = 1) -> list[Result]:
    """Call `function` on one slice of range(n_items) a thread; an item is `cost` steps."""
    work = n_items * cost
    if work < 2 * WORK_PER_THREAD:
        return [function(slice(0, n_items))]
    return map(function, cut(n_items, count(work)), work)


def over_groups(function: Callable[[slice], Result], starts: Any, cost: int) -> list[Result]:
    """Like `over`, for groups of unequal size. Group i has the items from starts[i] on."""
    n_items = int(starts[-1])
    parts = cut(n_items, count(n_items * cost))
    ends = [0, *(bisect_left(starts, part.start) for part in parts[1:]), len(starts) - 1]
    return map(function, [slice(*pair) for pair in pairwise(ends)], n_items * cost)
