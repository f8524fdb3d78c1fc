"""Choose among a kernel's builds for different instruction sets."""

import os
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TypeVar, cast

from crowdfast._kernels import _cpu

Kernel = TypeVar("Kernel", bound=ModuleType)

AVAILABLE = _cpu.builds()
chosen = os.environ.get("CROWDFAST_BUILD") or AVAILABLE[-1]


def best(kernel: Kernel) -> Kernel:
    """Return a kernel's fastest build for this processor, or the one CROWDFAST_BUILD names."""
    return cast(Kernel, _load(kernel, chosen))


@cache
def _load(baseline: ModuleType, build: str) -> ModuleType:
    if build not in AVAILABLE:
        raise ValueError(f"CROWDFAST_BUILD is {build!r}, but this processor runs only {AVAILABLE}")
    return baseline if build == "baseline" else import_module(f"{baseline.__name__}_{build}")
