"""What the report says, apart from how it looks."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from crowdfast._diagnostics import summary
from crowdfast._diagnostics.agreement.coefficients import krippendorff_alpha
from crowdfast._diagnostics.audits.intervals import wilson
from crowdfast._diagnostics.outlook import MOST_VOTES, chance_right, measurable, without_gold
from crowdfast._diagnostics.standings import standings
from crowdfast._diagnostics.summary import UNSURE
from crowdfast._estimators.aggregator import Aggregator
from crowdfast._evaluation.judges import effective_judges
from crowdfast._evaluation.page_writer import Section
from crowdfast._evaluation.refits import held_out
from crowdfast._utils.arrays import Offsets

_TASKS_LISTED = 100
_WORKERS_LISTED = 150  # at each end of the ranking
_WORKERS_DRAWN = 5
_MISCALIBRATED = 0.02  # the least gap between confidence and accuracy that is worth a warning


def labels_section(model: Aggregator, true_labels: Any, target: float) -> Section:
    """Return the report's section on an aggregator."""
    found, name = Findings(model, true_labels, target), type(model).__name__
    context = {"model": model, "model_name": name, "found": found, "summary": summary}
    return Section("labels.html", context | {"most_votes": MOST_VOTES})


class Findings:
    """The figures and short tables that describe a fitted model, given a `target` accuracy."""

    def __init__(self, model: Aggregator, true_labels: Any, target: float) -> None:
        self.model, self.target, self.votes = model, target, model.result_.local.votes
        self.workers, self.checked = model.worker_table(), held_out(model, true_labels)
        self.measurable = measurable(model.result_)
        self.votes_needed = model.votes_needed(target) if self.measurable else None
        self.alpha = krippendorff_alpha(self.votes, n_threads=model.n_threads)
        self.judges = effective_judges(model, true_labels, n_threads=model.n_threads)
        self.votes_per_task = len(self.votes) / np.count_nonzero(self.votes.votes_per_task)
        self.vote_accuracy = np.average(self.workers["accuracy"], weights=self.workers["n_votes"])
        self.takes_shared_errors_for_skill = (
            self.judges < 0.8 * self.votes_per_task and model.result_.judge.name != "Consensus"
        )

        self._right, self._open = chance_right(model.result_), without_gold(model.result_)
        self.accuracy, self.n_open = self._right.mean(), len(self._open)
        self.n_unsure = np.count_nonzero(self._right < UNSURE)
        self.expected_errors = float(np.sum(1 - self._right))

    @cached_property
    def n_to_review(self) -> int:
        """How many of the least sure labels must be put right to reach the target."""
        lacking = (self.target - self.accuracy) * len(self._right)
        repaired = np.cumsum(np.append(0, 1 - np.sort(self._right)))
        return min(int(np.searchsorted(repaired, lacking)), self.n_open)

    @cached_property
    def gold(self) -> dict[str, Any] | None:
        """The accuracy on gold with its interval, the mean confidence, and how the two differ."""
        if self.checked.empty:
            return None
        accuracy, confidence = self.checked[["right", "confidence"]].mean()
        low, high = wilson(accuracy, len(self.checked), 1.645)
        return {
            "n": len(self.checked),
            "accuracy": accuracy,
            "low": low,
            "high": high,
            "confidence": confidence,
            "too_sure": confidence > high + _MISCALIBRATED,
            "too_modest": confidence < low - _MISCALIBRATED,
        }

    @cached_property
    def flagged(self) -> dict[Any, pd.DataFrame]:
        """The workers with each flag, busiest first."""
        busiest = self.workers.dropna(subset="flag").sort_values("n_votes", ascending=False)
        return dict(iter(busiest.groupby("flag", observed=True)))

    @cached_property
    def lagging(self) -> pd.DataFrame:
        """The workers without a flag who surely err half as often again as the crowd."""
        usual = 1 - self.vote_accuracy
        table, limit = self.workers.iloc[self._weakest], max(1.5 * usual, usual + 0.05)
        return table[table["flag"].isna() & (1 - table["accuracy_high"] > limit)]

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The workers who are most surely weak, in that order, then the most surely good."""
        rank = self.workers["accuracy"].rank(ascending=False, method="min")
        weak, rest = np.split(self._weakest, [min(_WORKERS_LISTED, len(rank) // 2)])
        good = rest[np.argsort(self.workers["accuracy_low"].to_numpy()[rest], kind="stable")]
        listed = np.append(weak, good[-_WORKERS_LISTED:])
        return self.workers.assign(rank=rank).iloc[listed].reset_index()

    @cached_property
    def to_draw(self) -> pd.DataFrame:
        """The surely best worker, and the weakest."""
        best = np.argmax(self.workers["accuracy_low"].to_numpy())
        shown = pd.unique(np.append(best, self._weakest[: _WORKERS_DRAWN - 1]))
        return self.workers.iloc[shown].reset_index()

    @cached_property
    def _weakest(self) -> Offsets:
        harmless = ~self.workers["flag"].isin(["adversary", "spammer"])
        return np.lexsort((self.workers["accuracy_high"], harmless))

    @cached_property
    def commonest_mistake(self) -> dict[str, Any] | None:
        """The true class and the answer that make up most of the crowd's wrong votes."""
        record = standings(self.model.result_).record
        wrong = record.cells.by_label(record.counts)
        met = wrong.sum(axis=0)
        np.fill_diagonal(wrong, 0)
        if wrong.max() < 10:
            return None
        answer, truth = divmod(int(wrong.argmax()), len(wrong))
        return {
            "truth": record.classes[truth],
            "answer": record.classes[answer],
            "rate": wrong.max() / met[truth],
            "share": wrong.max() / wrong.sum(),
        }

    @cached_property
    def to_review(self) -> pd.DataFrame:
        """The least sure tasks that have no gold."""
        at = self._open[np.argsort(self._right[self._open], kind="stable")[:_TASKS_LISTED]]
        at = at[self._right[at] < 0.99]
        table = self.model.task_table().iloc[at]
        return table.assign(confidence=self._right[at], votes=self._tallies(at)).reset_index()

    @cached_property
    def disputed(self) -> pd.DataFrame:
        """The gold answers that the crowd contradicts most surely."""
        table = self.checked[~self.checked["right"] & (self.checked["confidence"] >= UNSURE)]
        table = table.nlargest(_TASKS_LISTED // 4, "confidence")
        return table.assign(votes=self._tallies(table["place"].to_numpy())).reset_index()

    def _tallies(self, places: Offsets) -> Any:
        """Return each task's labels with their numbers of votes, commonest first."""
        votes = self.votes
        spans = (votes.codes[votes.offsets[at] : votes.offsets[at + 1]] for at in places)
        return [Counter(votes.classes[votes.cells.label[span]]).most_common() for span in spans]
