"""All that a ranking's fit found, and what a user must be told of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from crowdfast._components.ranking.estimate import Estimate
from crowdfast._components.ranking.maximum_likelihood import plain_information
from crowdfast._data.comparisons import Comparisons
from crowdfast._diagnostics.ranking.uncertainty import Uncertainty, assess
from crowdfast._utils import threads

_MOSTLY = 0.5  # of a score's variance
_REAL_DOUBT = 0.025  # enough to leave every 95% interval open


@dataclass(frozen=True)
class RankingResult:
    """A fit, with the name and settings of the estimator that made it."""

    name: str
    settings: Mapping[str, Any]
    estimate: Estimate
    #: What was left out or assumed.
    notes: tuple[str, ...]
    #: The plain model keeps its comparisons, since many programs never ask for its intervals.
    evidence: Uncertainty | Comparisons

    @cached_property
    def uncertainty(self) -> Uncertainty:
        """The evidence behind the scores."""
        if isinstance(self.evidence, Uncertainty):
            return self.evidence
        with threads.limit(), threads.blas_on_one_thread():
            information = plain_information(self.evidence, self.estimate)
            return assess(self.evidence, self.estimate, information)

    @property
    def n_groups(self) -> int:
        """How many groups the items fall into, that no comparison links."""
        return int(self.estimate.groups.max(initial=-1)) + 1

    @property
    def cautions(self) -> list[str]:
        """The ways in which the scores may not mean what they seem to."""
        found = []
        if self.n_groups > 1:
            found.append(
                f"the items fall into {self.n_groups:,} groups that were never compared, the "
                f"largest of {np.count_nonzero(self.estimate.groups == 0):,}: scores and ranks "
                "hold only within a group"
            )
        if isinstance(self.evidence, Uncertainty) and self.evidence.side_share > _MOSTLY:
            found.append(
                "some items were nearly always on one side, so a preference for that side cannot "
                "be told from merit: compare them in both orders or, if the judges saw the sides "
                "shuffled, pass sides=False"
            )
        if isinstance(self.evidence, Uncertainty) and self.evidence.upside_down >= _REAL_DOUBT:
            found.append(
                "the judges fall into two camps with opposite orders: the scores follow the "
                "larger, and the intervals allow for either"
            )
        return found
