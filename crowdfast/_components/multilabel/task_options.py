"""A fitted model of sets, and the options that it finds for some tasks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from crowdfast._components.kept_gold import GoldSample
from crowdfast._components.multilabel.option_odds import (
    Calibration,
    Candidates,
    candidates,
    unticked_probas,
)
from crowdfast._components.multilabel.tick_rates import TickRates
from crowdfast._data.domain import Domain
from crowdfast._data.grouped import GroupedVotes
from crowdfast._data.matching import locate
from crowdfast._data.other_answers import option_lists
from crowdfast._engine.answer_result import AnswerResult
from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Codes, Flags, Floats, Integers, Offsets
from crowdfast._utils.errors import InputError

#: A pass over ticks costs about as much as one over votes on this many classes.
WORK = 16
_COMMON = 16  # the options that everybody is likeliest to have missed
MAX_ENTRIES = 2**29  # tasks × options in a dense table: 4 GiB


@dataclass(frozen=True, eq=False)
class Ticker:
    """A fitted model of multi-label answers."""

    domain: Domain
    rates: TickRates
    calibration: Calibration
    #: By worker.
    n_answers: Floats
    n_ticks: Floats
    #: Whether workers ever shared a task. If not, the labels are the votes.
    measured: bool
    #: The gold that looked like a fair sample, kept for later batches to add to.
    gold: GoldSample | None = None


@dataclass(frozen=True, eq=False)
class TaskOptions:
    """The options of some tasks. Only those that somebody ticked are held."""

    votes: GroupedVotes
    ticker: Ticker
    found: Candidates
    #: The tasks with gold, and for each option 1, 0, or -1 where it was not judged.
    known: Offsets
    truth: Integers

    @classmethod
    def of(
        cls, votes: GroupedVotes, workers: pd.Index, ticker: Ticker, gold: pd.DataFrame | None
    ) -> TaskOptions:
        """Label the votes under a model of these workers, which knows every option ticked."""
        places, options = locate(votes.workers, workers), np.arange(len(ticker.domain))
        factors = ticker.rates.taken(places, options.astype(np.int32)).factors
        rule = replace(ticker.calibration, weights=np.append(ticker.calibration.weights, 0)[places])
        label = option_codes(votes.domain, ticker.domain)[votes.cells.label]
        cells = replace(votes.cells, n_classes=len(options) + 1, label=label)
        blocks = ThreadBackend.split(Rows.of(votes), WORK)
        found = Candidates.joined(blocks.sum(lambda rows: [candidates(rows, cells, factors, rule)]))
        if gold is None:
            return cls(
                votes, ticker, found, np.empty(0, np.int64), np.empty((0, len(options)), np.int8)
            )
        places = locate(gold.index, votes.tasks)
        return cls(
            votes, ticker, found, places[places >= 0].astype(np.int64), gold.to_numpy()[places >= 0]
        )

    @property
    def options(self) -> pd.Index:
        return self.ticker.domain.labels

    def _unticked(self, options: Offsets) -> Floats:
        found, model = self.found, (self.ticker.rates.factors, self.ticker.calibration)
        return unticked_probas(found.n_answers, found.factors, *model, options)

    @cached_property
    def _frame(self) -> pd.DataFrame:
        found, n_tasks, n_options = self.found, len(self.votes.tasks), len(self.options)
        if n_tasks * n_options > MAX_ENTRIES:
            raise InputError(
                f"{n_tasks:,} tasks × {n_options:,} options is past the limit of {MAX_ENTRIES:,} "
                "for a full table; option_table() lists those that were ticked"
            )
        probas = self._unticked(np.arange(n_options))
        probas[found.task, found.option] = expit(found.logit)
        probas[self.known] = np.where(self.truth < 0, probas[self.known], self.truth)
        return pd.DataFrame(probas, self.votes.tasks, self.options, copy=False)

    def frame(self) -> pd.DataFrame:
        return self._frame

    @cached_property
    def _listed(self) -> tuple[Offsets, Codes, Floats, Codes]:
        """The task, option, probability and ticks of all that is ticked or true."""
        found = self.found
        task, option, probas, n_ticks = found.task, found.option, expit(found.logit), found.n_ticks
        if len(self.known):
            row = np.full(len(found.n_answers), -1)
            row[self.known] = np.arange(len(self.known))
            own, missed = np.flatnonzero(row[task] >= 0), self.truth > 0
            truth = self.truth[row[task[own]], option[own]]
            probas[own] = np.where(truth < 0, probas[own], truth)
            missed[row[task[own]], option[own]] = False
            rows, options = np.nonzero(missed)
            task, option = np.append(task, self.known[rows]), np.append(option, options)
            probas, n_ticks = np.append(probas, np.ones(len(rows))), np.append(n_ticks, 0 * rows)
        return task, option, probas, n_ticks

    def _in_order(self, least: float) -> tuple[Any, ...]:
        """Return the columns of `_listed` where the probability is over `least`, sorted."""
        task, option, probas, _ = self._listed
        at = np.flatnonzero(probas > least)
        at = at[np.argsort(task[at] * len(self.options) + option[at], kind="stable")]
        return tuple(column[at] for column in self._listed)

    @property
    def _blank(self) -> Flags:
        blank: Flags = self.found.n_answers == 0
        blank[self.known] = False
        return blank

    @cached_property
    def _labels(self) -> pd.Series:
        task, option, _, _ = self._in_order(0.5)
        ends = np.bincount(task, minlength=len(self.votes.tasks)).cumsum()
        labels = option_lists(self.options, option, ends)
        labels[self._blank] = None
        return pd.Series(labels, self.votes.tasks, object, "agg_label", copy=False)

    def labels(self) -> pd.Series:
        """Return each task's list of options, or None if it has neither answers nor gold."""
        return self._labels

    def option_table(self) -> pd.DataFrame:
        task, option, probas, n_ticks = self._in_order(-1)
        columns = {
            "label": self.options[option],
            "probability": probas,
            "n_ticks": n_ticks.astype(np.int64),
            "n_votes": self.found.n_answers[task].astype(np.int64),
        }
        return pd.DataFrame(columns, self.votes.tasks[task])

    def least_sure(self) -> tuple[Floats, Offsets]:
        """Return how sure each task's least sure option is, and which it is, or -1."""
        task, option, probas, _ = self._listed
        sure, n_tasks = np.maximum(probas, 1 - probas), len(self.votes.tasks)
        confidence = np.where(self._blank, np.nan, 1.0)
        np.minimum.at(confidence, task, sure)
        least, doubtful = (sure == confidence[task]) & (sure < 1), np.full(n_tasks, -1)
        np.maximum.at(doubtful, task[least], option[least].astype(np.int64))

        common = np.argsort(-self.ticker.rates.factors.prevalence, kind="stable")[:_COMMON]
        missed, column = self._unticked(common), np.full(len(self.options), -1)
        column[common] = np.arange(len(common))
        own = column[option] >= 0
        missed[task[own], column[option[own]]] = 0
        missed[self.known] *= self.truth[:, common] < 0
        worst = missed.argmax(axis=1)
        sure = 1 - missed[np.arange(n_tasks), worst]
        return np.minimum(confidence, sure), np.where(sure < confidence, common[worst], doubtful)

    def table(self) -> pd.DataFrame:
        confidence, doubtful = self.least_sure()
        columns = {
            "label": self._labels.to_numpy(),
            "confidence": confidence,
            "n_votes": self.found.n_answers.astype(np.int64),
            "least_sure": pd.Categorical.from_codes(doubtful, self.options.rename(None)),
        }
        return pd.DataFrame(columns, self.votes.tasks)


MultiLabelResult = AnswerResult[Ticker, TaskOptions]


def option_codes(own: Domain, model: Domain) -> Codes:
    """Return the model's code for each of some votes' options, and last for their marker."""
    return np.append(model.locate(own.labels), np.int32(len(model)))
