"""Choose who follows whom, as an estimator's settings ask, and fit under that."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._components.copying import with_leaders
from crowdfast._components.leaders.forest import chain, extended, named, spammer_scores
from crowdfast._components.leaders.search import find_leaders
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.errors import InputError, warn

Leaders = str | Iterable[Any] | Mapping[Any, Any]
_COLLECTIONS = Mapping, list, tuple, range, np.ndarray, pd.Series, pd.Index


@dataclass(frozen=True)
class Following:
    """The settings `leaders` and `copy_rate`, checked."""

    leaders: Leaders
    copy_rate: str

    def __post_init__(self) -> None:
        if not (isinstance(self.copy_rate, str) and self.copy_rate in ("learn", "leader")):
            raise InputError(f'copy_rate must be "learn" or "leader", not {self.copy_rate!r}')
        listed = isinstance(self.leaders, _COLLECTIONS) and getattr(self.leaders, "ndim", 1) == 1
        if not (listed if self.given else self.leaders in ("learn", "chain")):
            raise InputError(
                'leaders must be "learn", "chain", a list of workers in order, or '
                f"{{follower: leader}}, not {self.leaders!r}"
            )

    @property
    def given(self) -> bool:
        """Whether the user named the leaders."""
        return not isinstance(self.leaders, str)

    @property
    def tied(self) -> bool:
        return self.copy_rate == "leader"

    def fit(self, batch: Batch, earlier: Statistics, fit: Callable[[Statistics], Fit]) -> Fit:
        """Choose the leaders, and return `fit` under them. Earlier batches' leaders stay."""
        learning = not self.given and self.leaders == "learn"
        if not (earlier.is_empty or learning):
            return fit(earlier)
        if self.given:
            leaders = named(self.leaders, earlier.workers)
            if not self.tied:
                return fit(with_leaders(earlier, leaders))

        plain = fit(earlier)
        if learning:
            leaders = extended(earlier.leaders, find_leaders(batch, plain.statistics))
        elif not self.given:
            order = np.argsort(-spammer_scores(plain.statistics), kind="stable")
            leaders = chain(order.astype(np.int32), len(order))
        if np.array_equal(leaders, earlier.leaders):
            return plain

        result = fit(with_leaders(earlier, leaders))
        # Free rates include independence, as the rate 0. Tied rates do not.
        lead = plain.convergence.log_likelihood - result.convergence.log_likelihood
        if self.tied and lead > 0:
            warn(
                f"independent workers explain these votes better (by {lead:,.1f} in "
                'log-likelihood), so the labels may be poor; use copy_rate="learn"'
            )
        return result
