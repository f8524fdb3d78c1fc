"""Measure time and memory."""

import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace


def best_time(call: Callable[[], object], budget: float = 1.0) -> float:
    """Return a call's least time, repeating it until `budget` seconds have been spent.

    A call of under a second is made at least three times, since fresh memory can slow the first.
    """
    times: list[float] = []
    while not times or sum(times) < budget or (len(times) < 3 and min(times) < 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_bytes(call: Callable[[], object]) -> int:
    """Return the most memory that Python, NumPy and the kernels held at once during a call."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def seconds(value: float) -> str:
    """Show a time to three figures."""
    value = float(f"{value:.3g}")
    scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{value * scale:.3g} {unit}"


def forget(model) -> None:
    """Drop what a fitted model has worked out since its fit, so that it can be timed again."""
    result = model.result_
    vars(result.posterior).pop("frame", None)
    model._result = replace(result)
