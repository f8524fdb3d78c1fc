"""The few shapes of task graph that a fit needs. A *part* is a lazy value, usually a partition."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any

import dask
import distributed
import numpy as np

from crowdfast._engine.backend import add, like
from crowdfast._utils.progress import Progress
from crowdfast._utils.threads import cut

_GROUP_BYTES = 400_000_000  # a task's inputs cannot be spilled, so must be a small part of memory
_FAN_IN = 16  # results added by one task, or by the client


def row_blocks(collection: Any) -> list[Any]:
    """Return the lazy partitions of a Dask array or frame, each with whole rows."""
    if getattr(collection, "chunks", None) and collection.ndim == 2:
        collection = collection.rechunk({1: -1})
    blocks = collection.to_delayed()
    return list(blocks.ravel() if isinstance(blocks, np.ndarray) else blocks)


def each(function: Callable[..., Any], parts: Sequence[Any], *args: Any) -> list[Any]:
    """Return the lazy function(part, *args) of each part. Dask does not look inside `args`."""
    if len(parts) <= _FAN_IN:
        task = dask.delayed(partial(_call, function, args=args), pure=False)
        return [task(part) for part in parts]
    # One copy passes through the scheduler, and workers fetch it from one another.
    shared = dask.delayed(partial(tuple, args), pure=False)()
    task = dask.delayed(partial(_call, function), pure=False)
    return [task(part, shared) for part in parts]


def paired(function: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
    """Return the lazy function of the first part of each column, of the second, and so on."""
    task = dask.delayed(partial(_apply, function), pure=False)
    return [task(*row) for row in zip(*columns, strict=True)]


def total(parts: Sequence[Any], held: list[Any] | None = None) -> Any:
    """Compute lazy sums, and add them up in order.

    A client pauses for 10 ms after each message, such as the one that releases these sums. So a
    loop passes the same list as `held`, which keeps them until its next graph has been sent.
    """
    while len(parts) > _FAN_IN:
        groups = (parts[at : at + _FAN_IN] for at in range(0, len(parts), _FAN_IN))
        parts = [dask.delayed(_add, pure=False)(*group) for group in groups]
    if held is None or not (client := current_client()):
        return _add(*dask.compute(*parts, optimize_graph=False))
    held[:] = client.compute(parts, optimize_graph=False)
    return _add(*client.gather(held))


def keep(parts: Sequence[Any]) -> list[Any]:
    """Start computing lazy parts, and keep the results where they are made."""
    return list(dask.persist(*parts))


def grouped(kept: Sequence[Any]) -> list[list[Any]]:
    """Put together the parts that one core can visit in one task, since a task costs some 3 ms."""
    client, futures = current_client(), distributed.futures_of(kept)
    if not futures:
        return [[part] for part in kept]
    wait(kept, "preparing")
    holders, n_threads = client.who_has(futures), client.nthreads()
    sizes = client.nbytes([part.key for part in kept], summary=False)
    groups = []
    for worker, own in shared_out(kept, holders, n_threads).items():
        n_groups = max(n_threads.get(worker, 1), 1 + sum(sizes[p.key] for p in own) // _GROUP_BYTES)
        groups += [own[at] for at in cut(len(own), min(len(own), n_groups))]
    return groups


def shared_out(
    kept: Sequence[Any], holders: dict[Any, Any], n_threads: dict[str, int]
) -> dict[str, list[Any]]:
    """Leave each part with a worker that holds it, unless that worker has more than its share.

    A pass waits for the busiest. Dask moves the few parts that change hands, when first needed.
    """
    n_threads = n_threads or {"": 1}  # every worker may be restarting
    own: dict[str, list[Any]] = {worker: [] for worker in n_threads}
    per_thread = len(kept) / sum(n_threads.values())
    spare: list[Any] = []
    for part in kept:
        holder = min(holders.get(part.key) or [""])
        has_room = holder in own and len(own[holder]) < per_thread * n_threads[holder]
        (own[holder] if has_room else spare).append(part)
    for part in spare:
        own[min(own, key=lambda worker: len(own[worker]) / n_threads[worker])].append(part)
    return {worker: parts for worker, parts in own.items() if parts}


def current_client() -> Any:
    """Return the client of the cluster in use, or None."""
    try:
        return distributed.default_client()
    except ValueError:  # Dask will use this machine's threads
        return None


def wait(parts: Sequence[Any], doing: str) -> None:
    """Show how many partitions are ready, until all are or one fails."""
    futures = distributed.futures_of(parts)
    with Progress() as progress:
        while (done := sum(future.done() for future in futures)) < len(futures):
            progress.show(f"{doing}, {done} of {len(futures)} partitions done")
            if any(future.status == "error" for future in futures):
                return
            with suppress(TimeoutError):
                distributed.wait(futures, timeout=0.5)


def _call(function: Callable[..., Any], part: Any, args: tuple[Any, ...]) -> Any:
    return _apply(function, part, *args)


def _apply(function: Callable[..., Any], *args: Any) -> Any:
    return function(*realigned(args))


def _add(first: Any, *others: Any) -> Any:
    return realigned(add([_copied(first), *others]))


def _copied(sums: Any) -> Any:
    """Return what `add` can change in place. A task may be run again, so must keep its input."""
    return like(sums, map(_copied, sums)) if isinstance(sums, tuple) else copy(sums)


def realigned(value: Any) -> Any:
    """Copy any arrays in `value` that lie at odd addresses, which the kernels must not read.

    Dask leaves an array wherever it lay in the message that brought it.
    """
    if isinstance(value, np.ndarray):
        return value if value.flags.aligned else value.copy("K")
    if isinstance(value, list | tuple):
        return like(value, map(realigned, value))
    if type(value).__module__.startswith("crowdfast.") and hasattr(value, "__dict__"):
        vars(value).update({name: realigned(item) for name, item in vars(value).copy().items()})
    return value
