"""What the results of fits to numbers and to sets have in common."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import pandas as pd

from crowdfast._engine.by_part import Parts
from crowdfast._engine.em import Convergence
from crowdfast._engine.fingerprints import fingerprint
from crowdfast._engine.store import VoteStore
from crowdfast._utils.arrays import Hashes
from crowdfast._utils.errors import InputError, NotFittedError

Model = TypeVar("Model")
Part = TypeVar("Part")


@dataclass(frozen=True, eq=False)
class AnswerResult(Generic[Model, Part]):
    """All that a fit found, where a task's answer is not one class."""

    name: str
    settings: Mapping[str, Any]
    workers: pd.Index
    #: All that prediction and further batches need.
    model: Model
    #: How many tasks all batches had.
    n_tasks: int
    convergence: Convergence
    #: What recognises the batches before the last.
    earlier: tuple[Hashes, ...] = ()
    #: The last batch, what was found of its tasks, and its gold. A loaded model has none.
    store: VoteStore | None = None
    parts: Parts[Part] | None = None
    gold: Any = None

    @property
    def tasks(self) -> Parts[Part]:
        """The last batch's results, which must be there."""
        if self.parts is None:
            raise NotFittedError("a loaded model holds no tasks; call predict or partial_fit")
        return self.parts

    @property
    def local(self) -> Part:
        """The last batch's results, which must be in this process's memory."""
        if (local := self.tasks.in_memory) is None:
            raise InputError("this needs the tasks in memory, but they are on a cluster")
        return local

    @cached_property
    def fingerprints(self) -> tuple[Hashes, ...]:
        """What recognises each batch so far."""
        return (*self.earlier, fingerprint(self.store)) if self.store else self.earlier
