"""Majority vote."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdfast._components.annotators import Annotators
from crowdfast._engine import passes
from crowdfast._engine.batch import Batch
from crowdfast._engine.em import Fit, align, vote_shares
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._estimators.dawid_skene import Confusions


@dataclass(eq=False)
class MajorityVote(Aggregator):
    """Each task's commonest label. `probas_` holds the vote shares.

    `skills_`, `errors_` and `log_likelihood_` take those labels as the truth. `true_labels` is
    keyword-only, since crowd-kit's second argument here means something else.
    """

    def fit(self, votes: Any, *, true_labels: Any = None) -> Self:  # type: ignore[override]
        return super().fit(votes, true_labels)

    def fit_predict(self, votes: Any, *, true_labels: Any = None) -> pd.Series:  # type: ignore[override]
        return super().fit_predict(votes, true_labels)

    def fit_predict_proba(self, votes: Any, *, true_labels: Any = None) -> pd.DataFrame:  # type: ignore[override]
        return super().fit_predict_proba(votes, true_labels)

    @property
    def _judge(self) -> Aggregator:
        """Vote shares are no probabilities, and every vote helps to make its own majority."""
        from crowdfast._evaluation.refits import second_opinion

        return self._once("judge", lambda learned: second_opinion(self, learned))

    def _annotators(self, learned: Statistics) -> Annotators:
        return Confusions(learned, 0)

    def _learn(self, batch: Batch, learned: Statistics, warm: Statistics | None) -> Fit:
        batch, learned = align(batch, learned)
        n_classes = batch.cells.n_classes
        tallying = passes.one_hot(batch.cells.label, n_classes)
        shares, (counts, totals, n_blank) = batch.tasks.fill(passes.elect, n_classes, *tallying)
        counts, totals = passes.unpadded(counts, n_classes), totals[:n_classes]
        learned = replace(
            learned,
            tally=learned.tally + counts,
            totals=learned.totals + totals,
        )
        table, _ = self._annotators(learned).table(learned.tally)
        log_prior = np.log(self._prevalence(learned).probabilities(learned.totals))
        log_likelihood = np.einsum("ck,ck->", counts, table) + totals @ log_prior
        if n_blank:  # they get the prevalence, which was not known until now
            shares = vote_shares(batch, learned)
        return Fit(learned, shares, float(log_likelihood), [], True)

    def _infer(self, batch: Batch, learned: Statistics) -> Any:
        return vote_shares(batch, learned)
