"""What gold shows of a model: how it labels those tasks when it is not told their answers."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdfast._components.consensus.parameters import ConsensusParameters
from crowdfast._data.gold import match_gold
from crowdfast._diagnostics.audits.draws import Sample
from crowdfast._diagnostics.audits.gold_sample import random_gold
from crowdfast._diagnostics.default_model import calibrated, default_fit
from crowdfast._engine.result import FitResult
from crowdfast._kernels import _tasks
from crowdfast._utils import threads
from crowdfast._utils.arrays import Codes, Flags, Floats, Offsets
from crowdfast._utils.errors import CrowdfastWarning
from crowdfast._votes import load_gold

_FOLDS = 5
_UNMISSED = 0.01  # gold on a smaller share of the tasks hardly changes a fit, so two folds will do


class _HeldOut(NamedTuple):
    probabilities: Floats
    unsteadiness: float = 0.0


class Evidence:
    """A fit's tasks beside their gold, and any further `true_labels` that the fit never saw."""

    def __init__(self, result: FitResult, true_labels: Any = None) -> None:
        self.result, self.tasks = result, result.local
        votes, fitted = self.tasks.votes, self.tasks.gold
        true_labels = load_gold(true_labels, votes.tasks, self.tasks.domain)
        given, self.domain = match_gold(true_labels, votes.tasks, self.tasks.domain)
        #: Each of the model's classes in `domain`, which also has any that only gold names.
        self.among = self.domain.locate(self.tasks.classes)
        #: Each task's class in `domain`, or -1.
        self.gold: Codes = np.full(len(votes.tasks), -1, np.int32) if given is None else given
        self._told = np.empty(0, np.int64) if fitted is None else np.flatnonzero(fitted >= 0)
        if fitted is not None:
            self.gold[self._told] = self.among[fitted[self._told]]
        #: The tasks that are audited and counted: those with votes.
        self.voted: Flags = votes.votes_per_task > 0
        #: Those that have gold.
        self.places: Offsets = np.flatnonzero((self.gold >= 0) & self.voted)
        #: The tasks whose label rests on votes alone.
        self.open: Flags = self.voted if fitted is None else self.voted & (fitted < 0)

    @cached_property
    def sample(self) -> Sample:
        """The tasks whose gold measures the others."""
        votes = self.tasks.votes
        return random_gold(votes, self.gold, self.domain, lambda at: self.chance_right[at])

    @cached_property
    def sampled(self) -> Flags:
        flags = np.zeros(len(self.gold), bool)
        flags[self.sample.places] = True
        return flags

    @cached_property
    def label(self) -> Codes:
        """Each task's class as its votes give it, whether or not it has gold."""
        label = self.tasks.argmax.copy()
        label[self._told] = self._held_out.argmax(axis=1)
        return label

    @cached_property
    def confidence(self) -> Floats:
        """The model's probability of `label`."""
        confidence = self.tasks.chance(self.tasks.argmax)
        confidence[self._told] = self._held_out.max(axis=1)
        return confidence

    @cached_property
    def chance_right(self) -> Floats:
        """The default model's probability of `label`. Other models' own are often too high."""
        default = default_fit(self.result)
        return self.confidence if default is self.result else evidence(default).chance(self.label)

    @cached_property
    def support(self) -> Floats:
        """The share of each task's votes that give `label`."""
        votes, share = self.tasks.votes, np.empty(len(self.gold))
        labels, label = self.tasks.cell_labels, self.label

        def fill(at: slice) -> None:
            offsets = votes.offsets[at.start : at.stop + 1]
            _tasks.support(offsets, votes.codes, labels, label[at], share[at])

        threads.over(fill, len(share), 5)
        return share

    @cached_property
    def right(self) -> Floats:
        """Whether `label` matches gold, or NaN."""
        right, at = np.full(len(self.gold), np.nan), self.places
        right[at] = self.among[self.label[at]] == self.gold[at]
        return right

    def chance(self, chosen: Codes) -> Floats:
        """Return each task's probability of a chosen class, as its votes give it."""
        chance = self.tasks.chance(chosen)
        chance[self._told] = self._held_out[np.arange(len(self._told)), chosen[self._told]]
        return chance

    def rows(self, places: Offsets) -> Floats:
        """Return some tasks' probabilities, as their votes give them. `places` are in order."""
        rows = self.tasks.rows(places)
        rows[np.isin(places, self._told)] = self._held_out[np.isin(self._told, places)]
        return rows

    def table(self) -> pd.DataFrame:
        """Return each gold task's truth, label and confidence, and whether it is in the sample."""
        at = self.places
        columns = {
            "truth": self.domain.labels[self.gold[at]],
            "label": self.tasks.classes[self.label[at]],
            "confidence": self.chance_right[at],
            "right": self.right[at] == 1,
            "sampled": self.sampled[at],
            "place": at,
        }
        return pd.DataFrame(columns, self.tasks.votes.tasks[at])

    @cached_property
    def _held_out(self) -> Floats:
        return self.result.once(_held_out).probabilities

    @property
    def unsteadiness(self) -> float:
        """The share of other tasks whose label changes when some gold is hidden, if measured."""
        return self.result.once(_held_out).unsteadiness


def evidence(result: FitResult) -> Evidence:
    """Return the evidence of the gold that a model was fitted with."""
    return result.once(Evidence)


def _held_out(result: FitResult) -> _HeldOut:
    """Return the probabilities of the tasks with gold, each from a fit that lacked its gold."""
    tasks, seen = result.local, result.observations
    if tasks.gold is None or seen is None:
        return _HeldOut(np.empty((0, len(tasks.classes))))
    default = calibrated(result)
    # Gold is nearly all that a panel of rules learns from, so only a whole new fit forgets it.
    if (
        isinstance(default, ConsensusParameters)
        and default.held_out is not None
        and not default.panel
    ):
        return _HeldOut(default.held_out)
    assert result.refit
    told = np.flatnonzero(tasks.gold >= 0)
    n_folds = min(len(told), 2 if len(told) < _UNMISSED * len(tasks.gold) else _FOLDS)
    fold = np.random.default_rng(0).permutation(len(told)) % n_folds
    rows = np.empty((len(told), len(tasks.classes)))
    others, n_changed = tasks.gold < 0, 0
    for hidden in range(n_folds):
        gold, at = tasks.gold.copy(), told[fold == hidden]
        gold[at] = -1
        with warnings.catch_warnings(action="ignore", category=CrowdfastWarning):  # said already
            fitted = result.refit(replace(seen, gold=gold if n_folds > 1 else None))
        rows[fold == hidden] = fitted.local.rows(at)
        n_changed += int(np.count_nonzero((fitted.local.argmax != tasks.argmax) & others))
    return _HeldOut(rows, n_changed / n_folds / max(len(others) - len(told), 1))
