"""What the report says of an aggregator's labels, apart from how it looks."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._diagnostics import summary
from crowdfast._diagnostics.agreement.coefficients import krippendorff_alpha
from crowdfast._diagnostics.default_model import AT_CHANCE, rivals, why_unknown
from crowdfast._diagnostics.labels import expert_sheets
from crowdfast._diagnostics.labels.accuracy import LEVEL
from crowdfast._diagnostics.labels.class_rates import audits_for_rates, rates
from crowdfast._diagnostics.labels.evidence import Evidence, evidence
from crowdfast._diagnostics.outlook import MOST_VOTES
from crowdfast._diagnostics.verdict import Verdict
from crowdfast._diagnostics.wording import distinct
from crowdfast._diagnostics.worker_table import is_anonymous
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._evaluation.crowd_findings import CrowdFindings
from crowdfast._evaluation.judges import effective_judges
from crowdfast._evaluation.page_writer import Section
from crowdfast._utils import threads
from crowdfast._utils.arrays import Offsets

WIDTH = 0.1  # of the rates' intervals, for which the report sizes an audit

_TASKS_LISTED = 100
_RATES_LISTED = 30
_MOST_GROUPS = 12  # values of a kept column whose rates are shown, and classes too
_COLUMNS_SHOWN = 3  # of those that were kept
_SURE = 0.99  # a label that needs no review
_MISCALIBRATED = 0.02  # the least gap between confidence and accuracy that is worth a warning


def labels_section(model: Aggregator, true_labels: Any, target: float) -> Section:
    """Return the report's section on an aggregator."""
    with threads.limit(model.n_threads):
        found = Findings(model, true_labels, target)
    context = {"model": model, "found": found, "verdict": found.verdict, "summary": summary}
    return Section("labels.html", context | {"most_votes": MOST_VOTES, "width": WIDTH})


class Findings:
    """The figures and short tables that describe a fitted model, given a `target` accuracy."""

    def __init__(self, model: Aggregator, true_labels: Any, target: float) -> None:
        result = model.result_
        self._evidence = evidence(result) if true_labels is None else Evidence(result, true_labels)
        found, self.votes = self._evidence, result.local.votes
        self.verdict, self.checked = Verdict(found, target), found.table()
        self.audit, self.objection = self.checked[self.checked["sampled"]], found.sample.objection
        #: Why the votes say nothing, if they don't.
        self.unknown, self.rivals = why_unknown(result), rivals(result)
        self.at_chance, self.anonymous = self.unknown == AT_CHANCE, is_anonymous(result)
        self.crowd = None if self.unknown or self.anonymous else CrowdFindings(result)
        #: Each class's name, short but distinct.
        self.names = dict(zip(found.domain.labels, distinct(found.domain.labels, 50), strict=True))

        #: How the votes were read, without the folders of a page's author.
        self.notes = [re.sub(r"^[^:]*/(?=[^:/]*: )", "", note) for note in self.votes.notes[:8]]

        self.alpha = krippendorff_alpha(self.votes)
        self.judges = effective_judges(model, true_labels) if self.crowd else np.nan
        self.votes_per_task = len(self.votes) / np.count_nonzero(found.voted)
        self.n_unvoted = len(found.voted) - np.count_nonzero(found.voted)
        self.chances = found.chance_right[found.open]
        self.n_unsure = np.count_nonzero(self.chances < summary.UNSURE)

    @cached_property
    def confidence(self) -> float:
        """The mean confidence of the labels whose accuracy is reported."""
        return float(np.mean(self.chances if len(self.chances) else self.checked["confidence"]))

    @property
    def too_sure(self) -> bool:
        return bool(
            len(self.audit) and self.confidence > self.verdict.accuracy.high + _MISCALIBRATED
        )

    @property
    def too_modest(self) -> bool:
        return bool(
            len(self.audit) and self.confidence < self.verdict.accuracy.low - _MISCALIBRATED
        )

    @cached_property
    def rates(self) -> pd.DataFrame:
        """The commonest classes' rates."""
        return rates(self._evidence, LEVEL, None).nlargest(_RATES_LISTED, "rate").reset_index()

    @cached_property
    def rates_by_group(self) -> dict[Any, pd.DataFrame]:
        """The rates by each kept column that has a few values."""
        kept, found = self.votes.kept, {}
        if kept is None or len(self.names) > _MOST_GROUPS:
            return {}
        for column in kept:
            if 2 <= kept[column][self._evidence.voted].nunique() <= _MOST_GROUPS:
                table = rates(self._evidence, LEVEL, kept[column])
                found[column] = table.rename_axis(["group", "label"]).reset_index()
        return dict([*found.items()][:_COLUMNS_SHOWN])

    @cached_property
    def audits_needed(self) -> int | None:
        """The further audited tasks that would make every rate's interval WIDTH wide."""
        few = len(self.names) <= _RATES_LISTED
        return audits_for_rates(self._evidence, WIDTH, LEVEL, None) if few else 0

    @cached_property
    def columns(self) -> list[Any]:
        """The kept columns that are shown beside a task: those with the most to read."""
        if (kept := self.votes.kept) is None:
            return []
        lengths = {name: kept[name][:200].map(str).str.len().mean() for name in kept}
        return sorted(lengths, key=lambda name: -lengths[name])[:_COLUMNS_SHOWN]

    @cached_property
    def to_review(self) -> pd.DataFrame:
        """The least sure tasks that have no gold."""
        found = self._evidence
        at = expert_sheets.doubtful(found, _TASKS_LISTED)
        at = at[found.chance_right[at] < _SURE]
        table = found.tasks.table().iloc[at].assign(confidence=found.chance_right[at])
        return self._described(table, at)

    @cached_property
    def disputed(self) -> pd.DataFrame:
        """The gold answers that the votes contradict, the most firmly first."""
        table = self.checked[~self.checked["right"]].nlargest(_TASKS_LISTED // 2, "confidence")
        return self._described(table, table["place"].to_numpy())

    def _described(self, table: pd.DataFrame, places: Offsets) -> pd.DataFrame:
        """Add each task's id, kept columns and votes."""
        kept = expert_sheets.kept(self.votes, places)
        texts = (
            [()] * len(places) if kept is None else [*kept[self.columns].itertuples(False, None)]
        )
        added = {
            "task": [*self.votes.tasks[places]],
            "texts": texts,
            "votes": [expert_sheets.ballots(self.votes, at) for at in places],
        }
        rows = pd.RangeIndex(len(places))
        return table.set_axis(rows).assign(
            **{name: pd.Series(values, rows, object) for name, values in added.items()}
        )
