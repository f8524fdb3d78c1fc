"""Majority vote."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import pandas as pd

from crowdfast._components.shares import elect
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit
from crowdfast._engine.result import Start
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._estimators.consensus import Consensus
from crowdfast._estimators.estimator import Format
from crowdfast._estimators.saved.version_2 import SHARES_FIT


@dataclass(eq=False)
class MajorityVote(Aggregator):
    """Each task's commonest label. `probas_` holds the vote shares.

    `skills_`, `errors_` and `log_likelihood_` take those labels as the truth. `true_labels` is
    keyword-only, since crowd-kit's second argument here means something else.
    """

    saved_as: ClassVar[Format] = SHARES_FIT
    # Vote shares are no probabilities, and every vote helps to make its own majority.
    _second_opinion = Consensus.fit_observations

    def fit(self, votes: Any, *, true_labels: Any = None) -> Self:  # type: ignore[override]
        return super().fit(votes, true_labels)

    def fit_predict(self, votes: Any, *, true_labels: Any = None) -> pd.Series:  # type: ignore[override]
        return super().fit_predict(votes, true_labels)

    def fit_predict_proba(self, votes: Any, *, true_labels: Any = None) -> pd.DataFrame:  # type: ignore[override]
        return super().fit_predict_proba(votes, true_labels)

    def _learn(self, batch: Batch, start: Start) -> Fit:
        return elect(batch, start.earlier)
