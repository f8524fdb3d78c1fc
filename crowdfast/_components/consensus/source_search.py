"""Find workers who are one source: near-copies, samples of one model, and duplicated rules.

A group is accused if it disagrees within itself far less than a fit expects. But a source that
outvotes the rest is taken for the truth, and the fit then accuses the honest workers, who agree
against it. So the closest of the other groups are tried as sources too, and the stories compared.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crowdfast._components.consensus.clusters import Group, cluster, flags
from crowdfast._components.consensus.fitting import Fitting, count_votes
from crowdfast._components.consensus.merging import Sources
from crowdfast._components.leaders.pairs import LEAST_SHARED, PairCounter, Pairs
from crowdfast._components.leaders.search import FALSE_ALARMS
from crowdfast._components.sampling import repeats
from crowdfast._engine.rows import Rows
from crowdfast._utils.arrays import Flags, Floats

#: A group is a source if it disagrees less than this share of what a fit expects. A loose one must
#: also leave nothing to explain: good workers who agree against a poor majority look the same.
_LOOSE, _CLOSE = 0.75, 1 / 3
_CLEAN = 0.97  # workers who disagree this share of what is expected leave nothing to explain
_NEAR = 0.9  # and a pair that is clearly under this share does leave something
_FEW = 6  # workers; a larger group must be closer, since a crowd's best workers make one
_GROWTHS = 2  # times that a source which leaves something takes in its nearest neighbours
_CLEAR = 3.0, 0.05  # the odds over which the closer group is the source, and under which it is not


@dataclass(frozen=True, eq=False)
class Story:
    """A fit under the sources that were found."""

    fitting: Fitting
    #: Two groups of which either could be the source, and the share of tasks that hangs on that.
    rivals: tuple[tuple[int, ...], ...] = ()
    rivalry: float = 0.0


class Search:
    """One search, on some rows of workers' votes."""

    def __init__(
        self, first: Fitting, rows: Rows, refit: Callable[[Sources], Fitting], gold: Rows | None
    ) -> None:
        weights = first.crowd.weights
        self._first, self._raw, self._refit, self._gold = first, rows, refit, gold
        self._sources = replace(first.sources, say=1 + np.tanh(weights).round(6) / 100)
        self._rows = first.merger.rows(rows)
        self._cells, weights = first.cells, repeats(rows).repeat(np.diff(self._rows.offsets))
        workers = self._cells.worker.take(self._rows.votes)
        self._votes = np.bincount(workers, weights, self._cells.n_workers).astype(np.float64)

    @cached_property
    def _counter(self) -> PairCounter:
        return PairCounter(self._rows, self._cells)

    def run(self) -> Story:
        first = self._first
        if np.count_nonzero(self._votes >= 2 * LEAST_SHARED) < 2:
            return Story(first)
        pairs = self._pairs(first)
        if not len(pairs.shared):
            return Story(first)
        if len(twins := self._duplicated_rules(pairs)):
            first = self._first = self._merged(twins)
            self._sources = first.sources
        several = first.cells.by_worker((first.counts.sum(axis=1) > 1e-6) * 1.0) > 1
        people = self._people = several & (first.sources.leaders < 0)
        mean = pairs.differing.sum() / pairs.shared.sum()
        accused, others = self._candidates(pairs, people, mean)
        if accused:
            others = self._as_close(pairs, people, accused, mean)
        else:
            others = [group for group in others if not self._is_clean([group], pairs)]
        if others := [group for group in others if self._has_witnesses(group)]:
            rival, found, after = self._confirmed(others)
            if found:
                return self._chosen(rival, found, accused, after)
        return Story(self._confirmed(accused)[0] if accused else first)

    def _candidates(
        self, pairs: Pairs, among: Flags, rate: float, depth: int = 2
    ) -> tuple[list[Group], list[Group]]:
        """Return the groups that are closer than `rate` or than expected: accused, and not."""
        accused, others = [], []
        for group in cluster(pairs, np.maximum(pairs.expected, rate * pairs.shared), among):
            if group.falls_short(pairs, _LOOSE, self._votes):
                accused.append(group)
                continue
            others.append(group)
            if len(group) > 2 and depth > 1:  # good workers are close too, and may hide a source
                inside = flags(group.workers, len(among))
                more, closer = self._candidates(pairs, inside, group.rate, depth - 1)
                accused += more
                others += closer
        return accused, others

    def _as_close(
        self, pairs: Pairs, people: Flags, accused: list[Group], mean: float
    ) -> list[Group]:
        """Return the groups of other workers that agree about as closely as the main accused."""
        main = max(accused, key=lambda group: group.differing)
        inside = flags(main.workers, len(people))
        free = people & ~inside
        across = inside[pairs.first] & free[pairs.second] | inside[pairs.second] & free[pairs.first]
        rate = max(mean, float((pairs.differing @ across) / (pairs.shared @ across + 1)))
        groups = cluster(pairs, rate * pairs.shared, free)
        return [group for group in groups if group.rate < 1.5 * main.rate]

    def _chosen(
        self, rival: Fitting, found: list[Group], accused: list[Group], after: Pairs
    ) -> Story:
        """Choose between the `found` sources of a rival fit, and the accused that it clears."""
        taken = flags(np.concatenate([group.workers for group in found]), len(self._votes))
        accused = [group for group in accused if not taken[group.workers].any()]
        still = [group for group in accused if group.falls_short(after, _LOOSE, self._votes)]
        if not (cleared := [group for group in accused if group not in still]):
            return Story(self._confirmed(found + still)[0] if still else rival)
        one, other = max(found, key=len), max(cleared, key=len)
        # A source is likelier the closer its members are, and the truth the more witnesses it has.
        errors = other.least_error(after) / one.least_error(after)
        log_odds = math.log(errors * (len(other) / len(one)) ** 2)
        log_odds += self._gold_score(rival) - self._gold_score(self._first)
        if log_odds > math.log(_CLEAR[0]):
            return Story(self._merged(found + still) if still else rival)
        if log_odds < math.log(_CLEAR[1]):
            return Story(self._confirmed(accused)[0])
        same = np.einsum("ik,ik->i", self._posterior(rival), self._posterior(self._first))
        rivals = tuple(one.workers.tolist()), tuple(other.workers.tolist())
        differing = float(1 - np.average(same, weights=repeats(self._raw)))
        return Story(self._merged(still) if still else self._first, rivals, differing)

    def _confirmed(self, groups: list[Group]) -> tuple[Fitting, list[Group], Pairs]:
        """Fit with the groups as sources, and keep those that even then disagree too little."""
        pairs = self._pairs(fitting := self._merged(groups))
        grown = groups
        for _ in range(0 if self._is_clean(groups, pairs) else _GROWTHS):
            if not (grown := self._grown(grown, pairs)):
                break
            after = self._pairs(wider := self._merged(grown))
            if self._is_clean(grown, after):
                groups, fitting, pairs = grown, wider, after
                break
        few, many = (_LOOSE, 1 / 2) if self._is_clean(groups, pairs) else (_CLOSE, _CLOSE)
        kept = [
            group
            for group in groups
            if group.falls_short(pairs, few if len(group) <= _FEW else many, self._votes)
        ]
        if len(kept) < len(groups):
            fitting = self._merged(kept) if kept else self._first
        return fitting, kept, pairs

    def _grown(self, groups: list[Group], pairs: Pairs) -> list[Group]:
        """Join the groups with their nearest neighbours, as the ends of a chain of copies are."""
        members = np.concatenate([group.workers for group in groups])
        inside = flags(members, len(self._votes))
        rest = Group.of(np.flatnonzero(~inside), pairs)
        near = pairs.evidence(_NEAR * rest.rate * pairs.shared) > math.log(len(self._votes))
        near &= (inside[pairs.first] | inside[pairs.second]) & self._people[pairs.first]
        near &= self._people[pairs.second]
        workers = np.unique([*members, *pairs.first[near], *pairs.second[near]])
        if len(workers) > _FEW or len(workers) == len(groups[0]):
            return []
        return [group] if self._has_witnesses(group := Group.of(workers, pairs)) else []

    def _merged(self, groups: list[Group]) -> Fitting:
        merit = self._first.crowd.weights
        return self._refit(self._sources.joining([group.workers for group in groups], merit))

    def _posterior(self, fitting: Fitting) -> Floats:
        return fitting.posterior(fitting.merger.rows(self._raw))

    def _pairs(self, fitting: Fitting) -> Pairs:
        counts = count_votes(self._rows, posterior := self._posterior(fitting))
        return self._counter.count(posterior, counts)

    def _gold_score(self, fitting: Fitting) -> float:
        if (gold := self._gold) is None:
            return 0.0
        posterior = fitting.posterior(fitting.merger.rows(replace(gold, gold=None)))
        return float(np.log(posterior[np.arange(len(gold)), gold.gold] + 0.05).sum())

    def _is_clean(self, groups: list[Group], pairs: Pairs) -> bool:
        """Return whether the workers outside some groups disagree as much as is expected."""
        inside = flags(np.concatenate([group.workers for group in groups]), len(self._votes))
        others = Group.of(np.flatnonzero(~inside), pairs)
        expected = max(0, pairs.expected[others.pairs].sum())
        evidence = pairs.evidence(_NEAR * pairs.expected)
        if evidence[~(inside[pairs.first] & inside[pairs.second])].max(initial=0) > math.log(
            len(pairs.shared) / FALSE_ALARMS
        ):
            return False
        return bool(others.differing >= _CLEAN * expected - math.sqrt(expected))

    def _has_witnesses(self, group: Group) -> bool:
        """Return whether two outsiders often see what two members do. One alone could be wrong."""
        rows, lengths = self._rows, np.diff(self._rows.offsets)
        members = flags(group.workers, len(self._votes))[self._cells.worker].take(rows.votes)
        inside = np.bincount(np.arange(len(rows)).repeat(lengths), members, len(rows))
        together = repeats(rows) * (inside > 1)
        return bool(together @ (lengths - inside > 1) > together.sum() / 10)

    def _duplicated_rules(self, pairs: Pairs) -> list[Group]:
        """Return the pairs of rules that have one label, and fire together far more than apart."""
        labels = self._first.rules.labels
        either = self._votes[pairs.first] + self._votes[pairs.second] - pairs.shared
        twins = (labels[pairs.first] >= 0) & (labels[pairs.first] == labels[pairs.second])
        twins &= pairs.shared > _LOOSE * either
        ends = np.column_stack([pairs.first[twins], pairs.second[twins]])
        return [Group(each, np.empty(0, np.intp), 0, 0) for each in ends]
