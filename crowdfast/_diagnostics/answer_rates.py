"""Audited rates of options, by group."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from crowdfast._components.multilabel.option_odds import TEMPER, Calibration
from crowdfast._components.multilabel.task_options import MultiLabelResult, TaskOptions
from crowdfast._data.matching import as_index
from crowdfast._diagnostics.answer_audits import Auditor
from crowdfast._diagnostics.audits.by_group import MOST_COMPARED, Groups, columns_of
from crowdfast._diagnostics.audits.intervals import Audited, Estimates
from crowdfast._utils.arrays import Floats, Offsets
from crowdfast._utils.errors import InputError


class RateAuditor(Auditor):
    """Audits each option as a question of its own, at a cost that follows its ticks."""

    def __init__(self, result: MultiLabelResult) -> None:
        self._local = local = result.local
        super().__init__(
            local.votes, local.known, result.gold is not None and not result.model.gold
        )
        # A predictor must not have seen its own task's gold.
        plain = Calibration.without_gold(len(result.workers), len(local.options))
        ticker = replace(local.ticker, calibration=plain)
        self._crowd = TaskOptions.of(local.votes, result.workers, ticker, None)

    @cached_property
    def confidence(self) -> Floats:
        return self._crowd.least_sure()[0]

    def traits(self, places: Offsets) -> dict[str, Floats]:
        found = self._crowd.found
        sizes = np.bincount(found.task, found.logit > 0, len(self.known)).astype(np.float64)
        return {"how many options they were given": sizes[places]}

    def found(self, places: Offsets) -> pd.DataFrame:
        return (
            self._local.table()
            .iloc[places]
            .drop(columns="n_votes")
            .rename(columns={"label": "crowd_label"})
        )

    def audited(self, label: Any) -> Audited:
        options = self._local.options
        if (option := self._local.ticker.domain.locate(as_index([label]))[0]) < 0:
            raise InputError(
                f"label must be one of the options {options[:12].tolist()}, not {label!r}"
            )
        return self._of_option(option, np.arange(len(self.known)))

    def compare(self, by: Any, label: Any, paired_by: Any, level: float) -> pd.DataFrame:
        if label is not None:
            return super().compare(by, label, paired_by, level)
        options = self._local.options
        if len(options) > MOST_COMPARED:
            raise InputError(f"there are {len(options):,} options, so choose one to compare")
        tables = [Auditor.compare(self, by, option, paired_by, level) for option in options]
        table = pd.concat(tables, keys=options, names=["label"])
        return table.reorder_levels(["first", "second", "label"])

    def estimates(self, groups: Groups) -> list[Estimates]:
        codes, found = groups.codes, []
        sizes, n = np.bincount(codes[codes >= 0]), len(groups.names)
        for option in range(len(self._local.options)):
            places = np.union1d(self._ticked(option)[0], self._local.known)
            own = self._of_option(option, places := places[codes[places] >= 0])
            # The tasks on which nobody ticked it are alike, so one row a group stands for them all.
            rest = sizes - np.bincount(codes[places], minlength=n)
            whole = Audited(
                np.append(own.outcome, np.full(n, np.nan)),
                np.append(own.sampled, np.zeros(n, np.bool_)),
                np.vstack([own.predictors, np.zeros((n, own.predictors.shape[1]))]),
                groups=np.append(codes[places], np.arange(n)),
                weights=np.append(np.ones(len(places)), rest),
            )
            found.append(whole.means())
        return found

    def rates(self, level: float, by: Any) -> pd.DataFrame:
        """Return the table that `MultiLabel.rates` describes."""
        groups, options = self.groups(by), self._local.options
        sizes = np.bincount(groups.codes[groups.codes >= 0])
        parts = [columns_of(each, level, "rate", sizes) for each in self.estimates(groups)]
        columns = {name: np.ravel([part[name] for part in parts], "F") for name in parts[0]}
        if by is None:
            return pd.DataFrame(columns, options)
        index = groups.names.repeat(len(options)).to_frame(index=False)
        index.insert(index.shape[1], "label", np.tile(options, len(sizes)), allow_duplicates=True)
        return pd.DataFrame(columns, pd.MultiIndex.from_frame(index))

    @cached_property
    def _by_option(self) -> list[Offsets]:
        option = self._crowd.found.option
        ends = np.bincount(option, minlength=len(self._local.options)).cumsum()
        return np.split(np.argsort(option, kind="stable"), ends[:-1])

    def _ticked(self, option: int) -> tuple[Offsets, Floats]:
        """Return the tasks on which an option was ticked, and three predictors of it there."""
        found, at = self._crowd.found, self._by_option[option]
        task, logit = found.task[at], found.logit[at]
        n = found.n_answers[task]
        sharp = expit(logit * np.sqrt(n) / TEMPER)  # the model's own, whose mean is its estimate
        return task, np.column_stack([sharp, expit(logit), found.n_ticks[at] / n])

    def _of_option(self, option: int, places: Offsets) -> Audited:
        """Return an option's rows for some tasks, which are in order."""
        (task, own), local = self._ticked(option), self._local
        predictors, outcome = np.zeros((len(places), 3)), np.full(len(places), np.nan)
        among = np.isin(task, places)
        predictors[np.searchsorted(places, task[among])] = own[among]
        judged = (local.truth[:, option] >= 0) & np.isin(local.known, places)
        outcome[np.searchsorted(places, local.known[judged])] = local.truth[judged, option]
        sampled = np.isin(places, self.sample.places) & ~np.isnan(outcome)
        return Audited(outcome, sampled, predictors)
