"""The methods by which estimators are audited. Each calls a function of the result.

Those are imported on first use, so that a fit does not wait for them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import pandas as pd

from crowdfast._utils.validation import check_choice, check_number

if TYPE_CHECKING:
    from crowdfast._diagnostics.audits.intervals import Interval

Value = TypeVar("Value")


class AuditAdvice(ABC):
    """How an aggregator's labels are audited, and what an audit measures."""

    def audit(self, n: int = 100, seed: int = 0) -> pd.DataFrame:
        """Draw tasks at random for an expert to label.

        Parameters
        ----------
        n : int, default=100
            The most tasks to draw, among those with votes and no gold.
        seed : int, default=0
            With the same seed, the same ids give the same draw in any row order.

        Returns
        -------
        DataFrame
            By task: any kept columns, and an empty column `gold`. It does not show the crowd's
            answer. Fill it in from the top, wholly or in part, and fit with it as `true_labels`.

        Examples
        --------
        >>> import crowdfast as cf
        >>> crowd = cf.simulate(1000, 20)
        >>> sheet = cf.aggregate(crowd.votes).audit(100)
        >>> sheet["gold"] = crowd.truth
        >>> cf.aggregate(crowd.votes, sheet).rates()["n_audited"].tolist()
        [100, 100]
        """
        from crowdfast._diagnostics.labels.expert_sheets import audit

        return self._diagnose(lambda result: audit(result.local.votes, result.local.gold, n, seed))

    def review(self, n: int = 100) -> pd.DataFrame:
        """List the doubtful tasks for an expert to settle.

        The answers fix those tasks' labels. They are not taken for a random sample.

        Parameters
        ----------
        n : int, default=100
            The most tasks to list, among those with votes and no gold.

        Returns
        -------
        DataFrame
            By task, the least sure first: any kept columns, `label`, `confidence`, `runner_up`,
            `votes` (who gave which label) and an empty column `gold`.

        Examples
        --------
        >>> import crowdfast as cf
        >>> model = cf.aggregate([["a", "a", "a"], ["b", "b", "b"], ["a", "b", "a"]])
        >>> model.review(1)["votes"].to_dict()
        {2: 'a ×2 (0, 2); b ×1 (1)'}
        """
        from crowdfast._diagnostics.labels.expert_sheets import review

        return self._of_evidence(review, n)

    def label_accuracy(self, level: float = 0.95) -> Interval:
        """Estimate the share of right labels among the tasks without gold.

        Gold that is a random sample measures it. Otherwise the range is the one that held the
        truth on `level` of the public sets, which is wide.

        Parameters
        ----------
        level : float, default=0.95
            The level of the interval.

        Returns
        -------
        estimate, low, high : float
            A named tuple. It is (NaN, 0, 1) if there is no audit, and the votes agree only by
            chance or cannot be checked. If every task has gold, it is the accuracy that the votes
            alone would give.

        Examples
        --------
        >>> import crowdfast as cf
        >>> crowd = cf.simulate(2000, 20)
        >>> model = cf.aggregate(crowd.votes, crowd.truth.sample(100, random_state=0))
        >>> estimate, low, high = model.label_accuracy()
        >>> bool(low < (model.labels_ == crowd.truth).mean() < high)
        True
        """
        from crowdfast._diagnostics.labels.accuracy import label_accuracy

        return self._of_evidence(label_accuracy, level)

    def rates(self, level: float = 0.95, by: Any = None) -> pd.DataFrame:
        """Estimate the share of tasks that are truly of each class.

        Parameters
        ----------
        level : float, default=0.95
            The level of the intervals.
        by : str, list of str, Series, DataFrame, dict or callable, optional
            Each task's group: the names of kept columns, values by task id, or a function of the
            id. Tasks without a group are left out.

        Returns
        -------
        DataFrame
            By class, or by group and class: `rate`, `low`, `high`, `n_tasks`, `n_audited` and
            `basis`. Where no random gold measures a rate, its `basis` is "unaudited", and it has no
            interval.

        References
        ----------
        Cochran (1977), Sampling Techniques, chapter 7. Angelopoulos, Duchi and Zrnic (2023),
        PPI++: Efficient prediction-powered inference.

        Examples
        --------
        >>> import crowdfast as cf
        >>> crowd = cf.simulate(2000, 20)
        >>> cf.aggregate(crowd.votes).rates()["basis"].tolist()
        ['unaudited', 'unaudited']
        >>> model = cf.aggregate(crowd.votes, crowd.truth.sample(100, random_state=0))
        >>> bool(model.rates().loc[1, "low"] < crowd.truth.mean() < model.rates().loc[1, "high"])
        True
        """
        from crowdfast._diagnostics.labels.class_rates import rates

        return self._of_evidence(rates, level, by)

    def compare(
        self, by: Any, label: Any = None, paired_by: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Estimate the differences between groups in a class's rate.

        Parameters
        ----------
        by : str, list of str, Series, DataFrame, dict or callable
            Each task's group, as for `rates`.
        label : object, optional
            The class whose rates are compared. By default each is, under a third level `label`.
        paired_by : optional
            Each task's prompt, in any form that `by` takes. Two groups are then compared on the
            prompts that both have, allowing for answers to one prompt being alike.
        level : float, default=0.95
            The level of each interval, taken alone.

        Returns
        -------
        DataFrame
            By the groups `first` and `second`: `difference` (the first's rate less the second's),
            and the other columns of `rates`.

        Examples
        --------
        >>> import crowdfast as cf
        >>> crowd = cf.simulate(2000, 20)
        >>> model = cf.aggregate(crowd.votes, crowd.truth.sample(100, random_state=0))
        >>> gap = model.compare(lambda task: "AB"[task % 2], 1).loc["A", "B"]
        >>> bool(gap["low"] < 0 < gap["high"])
        True
        """
        from crowdfast._diagnostics.labels.class_rates import compare

        return self._of_evidence(compare, by, label, paired_by, level)

    def audits_needed(
        self,
        width: float,
        by: Any = None,
        level: float = 0.95,
        *,
        of: Literal["rates", "accuracy"] = "rates",
    ) -> int | None:
        """Estimate how many more tasks to audit, so that no interval is wider than `width`.

        Parameters
        ----------
        width : float
            The distance from an interval's low end to its high end.
        by, level
            As for `rates`.
        of : {"rates", "accuracy"}, default="rates"
            Whether the intervals are those of `rates` or of `label_accuracy`.

        Returns
        -------
        int or None
            None if there are too few tasks for that width.

        Examples
        --------
        >>> import crowdfast as cf
        >>> model = cf.aggregate(cf.simulate(2000, 20).votes)
        >>> model.audits_needed(0.2), model.audits_needed(0.01)
        (106, None)
        """
        from crowdfast._diagnostics.labels.accuracy import audits_for_accuracy
        from crowdfast._diagnostics.labels.class_rates import audits_for_rates

        check_choice("of", of, ["rates"] if by is not None else ["rates", "accuracy"])
        width = check_number("width", width, 1e-6, 1)
        if of == "accuracy":
            return self._of_evidence(audits_for_accuracy, width, level)
        return self._of_evidence(audits_for_rates, width, level, by)

    @abstractmethod
    def _diagnose(self, function: Callable[..., Value], *args: Any) -> Value:
        """Call a function of the result."""

    def _of_evidence(self, function: Callable[..., Value], *args: Any) -> Value:
        """Call a function of the result's `Evidence`."""
        from crowdfast._diagnostics.labels.evidence import evidence

        return self._diagnose(lambda result: function(evidence(result), *args))
