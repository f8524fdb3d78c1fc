"""What estimators whose workers may follow one another share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._components.annotators import Annotators
from crowdfast._components.copying import as_given, copying_model, mean_rates, with_leaders
from crowdfast._components.leaders.forest import chain, extended, named, spammer_scores
from crowdfast._components.leaders.search import find_leaders
from crowdfast._data.cells import Cells
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.crowd_model import CrowdModel, by_cell
from crowdfast._utils.arrays import Floats
from crowdfast._utils.errors import InputError, warn

Leaders = str | Iterable[Any] | Mapping[Any, Any]


class Following(CrowdModel):
    """An estimator with the copying model. It fits by `_fit_followers`."""

    leaders: Leaders
    copy_rate: str
    smoothing: float
    n_threads: int | None

    def _annotators(self, learned: Statistics) -> Annotators:
        return copying_model(learned, self.smoothing, tied=self.copy_rate == "leader")

    def _fit_followers(
        self, batch: Batch, earlier: Statistics, fit: Callable[[Statistics], Fit]
    ) -> Fit:
        """Choose the leaders, and return `fit` under them. Earlier batches' leaders stay."""
        rule, tied = self._rule(), self.copy_rate == "leader"
        if earlier.totals.any() and rule != "learn":
            return fit(earlier)
        if rule == "given":
            leaders = named(self.leaders, earlier.workers)
            if not tied:
                return fit(with_leaders(earlier, leaders))

        plain = fit(earlier)
        if rule == "learn":
            leaders = extended(earlier.leaders, find_leaders(batch, plain.learned, self.n_threads))
        elif rule == "chain":
            order = np.argsort(-spammer_scores(plain.learned), kind="stable")
            leaders = chain(order.astype(np.int32), len(order))
        if np.array_equal(leaders, earlier.leaders):
            return plain

        result = fit(with_leaders(earlier, leaders))
        # Free rates include independence, as the rate 0. Tied rates do not.
        if tied and (lead := plain.log_likelihood - result.log_likelihood) > 0:
            warn(
                f"independent workers explain these votes better (by {lead:,.1f} in "
                'log-likelihood), so the labels may be poor; use copy_rate="learn"'
            )
        return result

    def _rule(self) -> str:
        """Check the settings, and return "learn", "chain" or "given"."""
        if not (isinstance(self.copy_rate, str) and self.copy_rate in ("learn", "leader")):
            raise InputError(f'copy_rate must be "learn" or "leader", not {self.copy_rate!r}')
        if isinstance(self.leaders, str) and self.leaders in ("learn", "chain"):
            return self.leaders
        if (
            isinstance(
                self.leaders, Mapping | list | tuple | range | np.ndarray | pd.Series | pd.Index
            )
            and getattr(self.leaders, "ndim", 1) == 1
        ):
            return "given"
        raise InputError(
            'leaders must be "learn", "chain", a list of workers in order, or {follower: leader}, '
            f"not {self.leaders!r}"
        )

    @property
    def leaders_(self) -> pd.Series:
        """Each follower's leader. Where it was learned, the two may well be the other way round."""
        return self.follower_table()["leader"]

    @property
    def copy_rates_(self) -> pd.Series:
        """How often each follower copies, on tasks that their leader answered."""
        return self.follower_table()["copy_rate"]

    def follower_table(self) -> pd.DataFrame:
        """Return each follower's leader, copy rate and shared tasks, and how often they agree.

        `direction` is "given", or "uncertain" where the model chose who leads: votes show that two
        workers are tied far better than they show who copies whom.
        """
        learned = self._fit.learned
        cells, votes = learned.cells, learned.counts.sum(axis=1)
        at = np.flatnonzero(learned.leaders >= 0)
        shared = cells.by_worker(votes * (cells.heard >= 0))[at].round()
        agreed = cells.by_worker(votes * (cells.heard == cells.label))[at].round()
        columns = {
            "leader": learned.workers[learned.leaders[at]],
            "copy_rate": mean_rates(learned, self._annotators(learned))[at],
            "n_shared": shared.astype(np.int64),
            "agreement": agreed / np.where(shared, shared, np.nan),
            "direction": "uncertain" if isinstance(self.leaders, str) else "given",
        }
        return pd.DataFrame(columns, learned.workers[at].rename("follower"))

    @property
    def alone_errors_(self) -> pd.DataFrame:
        """Like `errors_`, for the answers that each worker gives when not copying."""
        alone = super()._confusions
        return self._once("alone_errors", lambda learned: by_cell(learned, *alone(learned)))

    def _confusions(self, learned: Statistics) -> tuple[Cells, Floats]:
        cells, alone = super()._confusions(learned)
        follows = learned.leaders[cells.worker] >= 0
        return cells, np.where(follows[:, None], super()._confusions(as_given(learned))[1], alone)
