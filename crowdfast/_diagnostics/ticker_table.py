"""What a model of sets says of its workers."""

from __future__ import annotations

import numpy as np
import pandas as pd

from crowdfast._components.multilabel.task_options import MultiLabelResult, Ticker
from crowdfast._components.multilabel.tick_rates import ABSENT, FACTOR_TICKS, PRESENT
from crowdfast._components.ratings.raters import of_good_worker
from crowdfast._diagnostics.answer_flags import FLAGS, flagged_lines, flags_of, sizes_line
from crowdfast._diagnostics.audits.intervals import standard_errors, wilson
from crowdfast._diagnostics.wording import short
from crowdfast._engine.posterior import optional
from crowdfast._utils.errors import counted

_WORTH = 0.5  # of an option that is known to be present, for one that is only inferred
_NAMED = 5
UNSURE = 0.8


def ticker_table(ticker: Ticker, workers: pd.Index, level: float) -> pd.DataFrame:
    """Return the table that `MultiLabel.worker_table` describes."""
    factors, n_answers = ticker.rates.factors, ticker.n_answers
    shares = np.column_stack([np.ones(len(ticker.domain)), factors.prevalence])
    shares /= 1 + factors.prevalence[:, None]
    weights, rates = shares / shares.sum(axis=0), factors.crowd * factors.worker
    if factors.pair.shape[1]:
        ticked = -np.expm1(-rates[:, None] * factors.option * factors.pair)
        ticked = np.einsum("wks,ks->ws", ticked, weights)
    else:
        ticked = -np.expm1(-rates * (weights * factors.option).sum(axis=0))
    recall, false_alarms = ticked[:, PRESENT], ticked[:, ABSENT]
    n_present = _WORTH * n_answers * shares[:, PRESENT].sum()
    low, high = wilson(recall, n_present + FACTOR_TICKS, standard_errors(level))
    expected = ticked * shares.sum(axis=0)
    measures = {
        "recall": recall,
        "recall_low": low,
        "recall_high": high,
        "precision": expected[:, PRESENT] / expected.sum(axis=1),
        "false_alarm_rate": false_alarms,
    }
    skill, chance = recall - false_alarms, (recall + false_alarms) / 2
    error = np.sqrt((chance * (1 - chance) + 1 / (n_present + 1)) / (n_present + 1e-9))
    flags = flags_of(skill, error, of_good_worker(skill, n_answers))
    table = pd.DataFrame(measures, workers) * (1 if ticker.measured else np.nan)
    table.insert(0, "n_votes", n_answers.astype(np.int64))
    table.insert(1, "ticks_per_vote", ticker.n_ticks / np.maximum(n_answers, 1))
    return table.assign(flag=optional(FLAGS, np.where(ticker.measured, flags, -1)))


def summarise_sets(result: MultiLabelResult) -> str:
    """Return what a model was fitted to, its commonest options, and how its workers did."""
    ticker, odds = result.model, result.model.rates.factors.prevalence
    options = counted(len(odds), "option")
    common = pd.Series(odds / (1 + odds), ticker.domain.labels).nlargest(_NAMED)
    listed = ", ".join(f"{short(name)} ({share:.0%})" for name, share in common.items())
    rest = f" and {len(odds) - _NAMED:,} more" if len(odds) > _NAMED else ""
    lines = [sizes_line(result, round(ticker.n_answers.sum()), "answer", options)]
    lines.append(f"options: {listed}{rest}")
    if not ticker.measured:
        return "\n  ".join([*lines, "workers: no two share a task, so the labels are the votes"])
    if result.parts and (local := result.parts.in_memory):
        unsure = int(np.sum(local.least_sure()[0] < UNSURE))
        lines.append(f"labels: {counted(unsure, 'task')} with an option under {UNSURE:.0%} sure")
    if result.gold is not None and ticker.gold is None:
        lines.append("gold: unlike the other tasks, so not taken as a random sample")
    table = ticker_table(ticker, result.workers, 0.9)
    recall = np.average(table["recall"], weights=ticker.n_answers)
    right = np.average(table["precision"], weights=ticker.n_ticks + 1e-9)
    lines.append(
        f"workers: estimated to find {recall:.0%} of options, with {right:.0%} of ticks right; "
        f"{table['flag'].count():,} flagged"
    )
    return "\n  ".join([*lines, *flagged_lines(table)])
