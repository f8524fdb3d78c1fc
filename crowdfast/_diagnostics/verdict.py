"""Whether the labels meet a target, and what it would take. All advice on that comes from here."""

from __future__ import annotations

from enum import Enum, auto
from functools import cached_property

import numpy as np
import pandas as pd

from crowdfast._diagnostics.default_model import why_unknown
from crowdfast._diagnostics.labels.accuracy import (
    LEVEL,
    audits_for_accuracy,
    chances,
    label_accuracy,
)
from crowdfast._diagnostics.labels.evidence import Evidence
from crowdfast._diagnostics.outlook import accuracy_by_votes, votes_needed
from crowdfast._utils.validation import check_number


class State(Enum):
    #: Every task with votes has gold.
    SETTLED = auto()
    #: Nothing shows how many labels are right.
    UNKNOWN = auto()
    #: The interval's low end meets the target.
    MET = auto()
    #: The estimate does, but not the low end.
    UNCONFIRMED = auto()
    SHORT = auto()


class Verdict:
    """The accuracy of the labels without gold, beside a `target`."""

    def __init__(self, found: Evidence, target: float) -> None:
        self._found, self.target = found, check_number("target", target, 0, 1)
        self.accuracy, self.n_audited = label_accuracy(found, LEVEL), len(found.sample)
        if not found.open.any():
            self.state = State.SETTLED
        elif np.isnan(self.accuracy.estimate):
            self.state = State.UNKNOWN
        elif self.accuracy.low >= target:
            self.state = State.MET
        else:
            self.state = State.UNCONFIRMED if self.accuracy.estimate >= target else State.SHORT

    @cached_property
    def n_to_confirm(self) -> int | None:
        """The further audited tasks that would lift the low end to the target, if few enough."""
        estimate, low, high = self.accuracy
        if not self.n_audited or estimate <= self.target:
            return None
        width = (high - low) * (estimate - self.target) / (estimate - low)
        return audits_for_accuracy(self._found, max(width, 1e-9), LEVEL)

    @cached_property
    def n_to_review(self) -> int | None:
        """The least sure labels that must go for the rest to meet the target; None if most."""
        surest = np.sort(chances(self._found))[::-1]
        n_kept = np.count_nonzero(surest.cumsum() >= self.target * np.arange(1, len(surest) + 1))
        return len(surest) - int(n_kept) if 2 * n_kept >= len(surest) else None

    @cached_property
    def curve(self) -> pd.Series | None:
        """The forecast by votes a task, unless the votes give no ground for one."""
        return None if why_unknown(self._found.result) else accuracy_by_votes(self._found)

    @property
    def votes_needed(self) -> int | None:
        return None if self.curve is None else votes_needed(self.curve, self.target)
