"""Rules: workers who only ever give one label, and so tell by firing or by staying silent.

A person's silence is not used. It mostly reflects who was given which batch, and a model that
counts it learns the batches in place of the classes.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from crowdfast._components.consensus.state import Tuned
from crowdfast._data.cells import Cells, sum_by
from crowdfast._engine.batch import Batch
from crowdfast._engine.model import FLOOR
from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Flags, Floats

_CHANCE = 0.01  # that any worker in a crowd of people is a suspect by luck
_ERRORS = 3.0  # standard errors by which a rule's tasks must favour a class
_INFORMED = 0.1  # and the least share of the way from the usual to certainty
_FEW = 10  # other workers, among whom a rule can mark a panel
_SPARSE = 3  # if tasks have fewer votes than this, which is too few to check them
_BUSY = 0.9  # the share of tasks past which a worker is not said to abstain
_IMAGINED = 10.0  # tasks of each class, on which a rule fired at its overall rate


def of(statistics: Tuned) -> Flags:
    """Return which workers are taken for rules."""
    return statistics.by_worker["rule"] == 1


def with_suspects(statistics: Tuned, batch: Batch) -> Tuned:
    """Take for rules the workers who have given one label more times running than luck explains."""
    cells, votes = _votes(statistics)
    usual = (cells.by_label(votes) + 1) / (votes.sum() + cells.n_classes)
    surprise = -cells.by_worker(votes * np.log(usual).take(cells.label))
    rules = (cells.by_worker(np.sign(votes)) == 1) & (surprise > np.log(cells.n_workers / _CHANCE))
    if rules.any() and len(set(batch.compact.sum(_lengths))) == 1:
        # Tasks with equal numbers of votes were handed out, so only earlier batches can show rules.
        rules &= statistics.by_worker.get("rule", 0) == 1
    return _marked(statistics, rules, panel=False)


def confirmed(statistics: Tuned) -> Tuned:
    """Keep the suspects that a fit has shown to be rules, and note whether they form a panel.

    A spammer gives one label too, but on tasks of every class alike. In a panel, which is rules
    with few or no people, every worker who abstains is a rule.
    """
    rules, n_tasks = of(statistics), statistics.totals.sum()
    if not rules.any():
        return statistics
    fired, usual = statistics.cells.by_worker(statistics.counts)[rules], statistics.totals / n_tasks
    n_fired = fired.sum(axis=1, keepdims=True)
    least = np.maximum(_ERRORS * np.sqrt(usual * (1 - usual) / n_fired), _INFORMED * (1 - usual))
    rules[rules] = (fired / n_fired - usual > least).any(axis=1)

    cells, votes = _votes(statistics)
    others, n_votes = np.sum(cells.by_worker(np.sign(votes)) > 1), cells.by_worker(votes)
    sparse = others <= _FEW and votes.sum() < _SPARSE * n_tasks
    if rules.any() and (sparse or others <= rules.sum()):
        return _marked(statistics, (n_votes > 0) & (n_votes < _BUSY * n_tasks), panel=True)
    return _marked(statistics, rules, panel=False)


def _marked(statistics: Tuned, rules: Flags, panel: bool) -> Tuned:
    overall = statistics.overall | {"panel": float(panel)}
    return replace(statistics, by_worker={"rule": rules.astype(np.float64)}, overall=overall)


def _lengths(rows: Rows) -> list[int]:
    return np.flatnonzero(np.bincount(np.diff(rows.offsets))).tolist()


def _votes(statistics: Tuned) -> tuple[Cells, Floats]:
    """Return the cells without what was heard, and the votes in each."""
    given = statistics.unheard() if statistics.leaders.max() >= 0 else statistics
    return given.cells, given.counts @ np.ones(len(given.classes))


class Silence:
    """P(fires | class) for each rule. A task starts as if all were silent; a vote corrects that."""

    def __init__(self, statistics: Tuned) -> None:
        rules, cells = of(statistics), statistics.cells
        self._n_rules = int(rules.sum())
        if not self._n_rules:
            return
        self._cells = np.flatnonzero(rules[cells.worker] & statistics.counts.any(axis=1))
        self._rule = (np.cumsum(rules, dtype=np.int32) - 1)[cells.worker[self._cells]]

        # The prior, as tasks of each class on which each rule fired, and on which it did not.
        totals, counts = statistics.totals, statistics.counts[self._cells]
        votes = counts.sum(axis=1, keepdims=True)
        rate = np.minimum(self._by_rule(votes) / totals.sum(), _BUSY) * np.ones(len(totals))
        self._fired, self._silent = _IMAGINED * rate, _IMAGINED * (1 - rate)
        if statistics.overall["panel"]:
            # Rules with like triggers confirm each other, so their own counts get half the say.
            # The other half takes each rule to be as precise as all are together.
            said, usual = np.eye(len(totals))[cells.label[self._cells]], totals / totals.sum()
            chance = np.vdot(votes, said @ usual)
            skill = max(0, np.vdot(counts, said) - chance) / (votes.sum() - chance + FLOOR)
            typical = self._by_rule(votes * (skill * said + (1 - skill) * usual))
            self._fired += typical
            self._silent += np.maximum(totals - typical, 0)

    def add_to(self, table: Floats, by_cause: Floats, totals: Floats) -> tuple[Floats, float]:
        """Add the log-odds of firing to `table`. Return log P(all silent), and the log prior."""
        if not self._n_rules:
            return np.zeros(len(totals)), 0.0
        fired = self._by_rule(by_cause[:, self._cells].sum(axis=0))
        silent = np.maximum(totals - fired, 0)  # a worker may vote twice on a task
        odds = (fired + self._fired) / (silent + self._silent)
        log_odds, log_silent = np.log(odds), -np.log1p(odds)
        table[self._cells] += log_odds[self._rule]
        log_prior = np.vdot(self._fired, log_odds + log_silent) + np.vdot(self._silent, log_silent)
        return log_silent.sum(axis=0), float(log_prior)

    def _by_rule(self, values: Floats) -> Floats:
        return sum_by(self._rule, self._n_rules, values)
