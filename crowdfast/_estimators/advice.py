"""The methods by which estimators offer diagnostics. Each calls a function of the result.

Those are imported on first use, so that a fit does not wait for them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import pandas as pd

from crowdfast._estimators.crowd_model import CrowdModel
from crowdfast._utils import threads
from crowdfast._utils.validation import check_number

Value = TypeVar("Value")


class WorkerAdvice(CrowdModel):
    """What any model that was fitted to votes says of its tasks and workers."""

    def task_table(self) -> pd.DataFrame:
        """Return each task's label and runner-up, their probabilities, its votes, and any tie."""
        return self.result_.tasks.table()

    def worker_table(self, level: float = 0.9) -> pd.DataFrame:
        """Return each worker's accuracy with an interval at `level`, their habits, and any flag.

        docs/decisions.md describes the columns.
        """
        from crowdfast._diagnostics.worker_table import worker_table

        return self._diagnose(worker_table, level)

    def __str__(self) -> str:
        from crowdfast._diagnostics.summary import summarise

        return (
            self._diagnose(summarise) if self._result and len(self._result.workers) else repr(self)
        )

    def _diagnose(self, function: Callable[..., Value], *args: Any) -> Value:
        with threads.limit(self.n_threads):
            return function(self.result_, *args)


class LabelAdvice(WorkerAdvice):
    """What an aggregator says of its labels, and of further votes."""

    def next_votes(
        self,
        budget: int = 100,
        *,
        target: float | None = None,
        workers: Any = None,
        per_worker: int | None = None,
    ) -> pd.DataFrame:
        """Return up to `budget` tasks that would gain most from one more vote, and whom to ask.

        The list ends where the expected accuracy reaches `target`, so it is empty once that is met.
        Only `workers` are suggested, by default all, each for at most `per_worker` tasks.
        """
        from crowdfast._diagnostics.next_votes import next_votes

        return self._diagnose(next_votes, budget, target, workers, per_worker)

    def expected_accuracy(self) -> float:
        """Return the share of `labels_` that are expected to be right."""
        from crowdfast._diagnostics.outlook import expected_accuracy

        return self._diagnose(expected_accuracy)

    def accuracy_by_votes(self) -> pd.Series:
        """Return the accuracy to expect if every task had 1, 2, … 100 votes from such a crowd."""
        from crowdfast._diagnostics.outlook import accuracy_by_votes

        return self._diagnose(lambda result: result.once(accuracy_by_votes)).copy()

    def votes_needed(self, target: float = 0.95) -> int | None:
        """Return the votes on every task that give the accuracy `target`, or None if 100 do not."""
        enough = self.accuracy_by_votes() >= check_number("target", target, 0, 1)
        return int(enough.argmax()) + 1 if enough.any() else None

    def _repr_html_(self) -> str | None:
        from crowdfast._diagnostics.notebook import as_html

        return self._diagnose(as_html) if self._result else None
