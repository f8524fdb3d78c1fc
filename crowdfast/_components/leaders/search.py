"""Find who follows whom.

A follower who copies at the rate c disagrees with their leader 1 - c times as often as if they
were independent. That needs each task's class, and two things make a fit mislead about it.

- Copies of one worker outvote the rest. An independent fit then takes them to be always right, and
  blames the others for agreeing. So the search starts from the other end, with the forest of all
  who agree more than by chance, and drops the edges that the classes turn out to explain.
- Easy tasks make everyone agree, which looks like copying from the best worker. So the search fits
  a share of tasks on which nobody errs, and passes over rates too low to be told from that.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from crowdfast._components.class_priors import Prevalence
from crowdfast._components.copying import copying_model, mean_rates, with_leaders
from crowdfast._components.leaders.forest import spammer_scores, spanning
from crowdfast._components.leaders.pairs import PairCounter, Pairs, sample, shortfall
from crowdfast._data.cells import Cells
from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.batch import Batch
from crowdfast._engine.driver import Stopping
from crowdfast._engine.em import Fit, train
from crowdfast._engine.model import FLOOR, Expectation, PriorParameters
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import Statistics
from crowdfast._utils.arrays import Codes, Floats

LEAST_RATE = 0.25
MAX_STEPS = 4e8  # on Dask the client holds the sample, and this keeps it under 1 GB
FALSE_ALARMS = 0.05  # the chance of any false edge, however many pairs are tested
_PLAIN_RATE = 0.5  # a lower one can be an artefact of the fit, and is tried without
_ROUNDS = 5
_ROUGHLY = Stopping(n_iter=100_000, tol=1e-6)
_ONCE = Stopping(n_iter=1, tol=math.inf)


def find_leaders(
    batch: Batch,
    fitted: Statistics,
    least_rate: float = LEAST_RATE,
    max_steps: float = MAX_STEPS,
) -> Codes:
    """Return each worker's leader, or -1, given what a model has `fitted` to the batch.

    That model shows whether there is anything to search for. An edge needs
    evidence that the follower copies more often than `least_rate`. Past `max_steps` of work, as
    `sample` counts it, only some of the tasks are searched.
    """
    rows = sample(batch.compact, batch.cells.n_classes, max_steps)
    if not (batch.overlap and len(rows.cells)):
        return np.full(batch.cells.n_workers, -1, np.int32)
    return _Search(rows, batch.cells, fitted).run(least_rate)


class _Search:
    """The fits and pair counts of one search, on weighted rows in this process."""

    def __init__(self, rows: Rows, cells: Cells, fitted: Statistics) -> None:
        blocks = ThreadBackend.split(rows, cells.n_classes)
        n_votes = int(np.diff(rows.offsets) @ rows.weights)
        self._batch = Batch(cells, blocks, n_votes, overlap=True, has_gold=rows.gold is not None)
        self._batch.compact = blocks
        self._counter, self._fitted = PairCounter(rows, cells), fitted
        self._blank = Statistics.empty(fitted.workers, fitted.domain)
        self._nobody = self._blank.leaders

    def run(self, least_rate: float) -> Codes:
        if not self._counter.has_enough:
            return self._nobody
        fit = self._fit(self._nobody, warm=self._fitted)
        pairs = self._pairs(fit)
        if not _suspicious(pairs):
            return self._nobody
        leaders = _forest(pairs, pairs.by_chance, least_rate, fit)
        for _ in range(_ROUNDS):
            if leaders.max() < 0:
                break
            tried, fit = _edges(leaders), self._fit(leaders, SomeEasy)
            pairs = self._pairs(fit)
            leaders = _forest(pairs, pairs.expected, least_rate, fit)
            if _edges(leaders) == tried:
                break
        return leaders if leaders.max() < 0 else self._confirmed(leaders, _needed(pairs))

    def _pairs(self, fit: Fit) -> Pairs:
        cells, given = self._batch.cells, fit.statistics.unheard()
        counts = given.on(cells, cells.union(given.cells)[2]).counts  # a sample may lack cells
        return self._counter.count(fit.posterior, counts)

    def _confirmed(self, leaders: Codes, needed: float) -> Codes:
        """Keep the edges that the likelihood needs, since each was judged by a fit that had it."""
        fit = self._fit(leaders)
        for _ in range(min(_ROUNDS, len(_edges(leaders)) - 1)):
            rates, fewer = mean_rates(fit.statistics, fit.parameters.annotators), leaders.copy()
            if np.nanmin(rates) > _PLAIN_RATE:
                break
            fewer[np.nanargmin(rates)] = -1
            simpler = self._fit(fewer)
            if fit.convergence.log_likelihood - simpler.convergence.log_likelihood > -math.log(
                FALSE_ALARMS
            ):
                break
            leaders, fit = fewer, simpler
        gain = fit.convergence.log_likelihood - self._fit(self._nobody).convergence.log_likelihood
        return leaders if gain > needed * len(_edges(leaders)) else self._nobody

    def _fit(
        self, leaders: Codes, kind: type[Prevalence] = Prevalence, warm: Statistics | None = None
    ) -> Fit:
        earlier, classes = with_leaders(self._blank, leaders), kind(self._blank.totals, True)
        stopping = _ONCE if warm else _ROUGHLY
        return train(self._batch, earlier, copying_model, classes, stopping, warm)


class SomeEasy(Prevalence):
    """Each class twice: its ordinary tasks, then its easy ones, on which every vote is right."""

    def __init__(self, earlier: Floats, smoothed: bool) -> None:
        super().__init__(np.concatenate([earlier, 0 * earlier]), smoothed)

    def start(self, totals: Floats) -> PriorParameters:
        return PriorParameters(np.concatenate([0.8 * totals, 0.2 * totals]))

    def e_step(self, batch: Batch, table: Floats, parameters: PriorParameters) -> Expectation:
        found = super().e_step(batch, self._doubled(batch, table), parameters)
        return replace(found, counts=np.ascontiguousarray(found.counts[:, : table.shape[1]]))

    def infer(self, batch: Batch, table: Floats, parameters: PriorParameters) -> tuple[Any, float]:
        return super().infer(batch, self._doubled(batch, table), parameters)

    @staticmethod
    def _doubled(batch: Batch, table: Floats) -> Floats:
        right = batch.cells.label[:, None] == np.arange(table.shape[1])
        return np.hstack([table, np.where(right, 0, math.log(FLOOR))])


def _needed(pairs: Pairs) -> float:
    """Return the evidence that an edge needs, which grows with the pairs tested (Bonferroni)."""
    return math.log(len(pairs.shared) / FALSE_ALARMS)


def _forest(pairs: Pairs, expected: Floats, least_rate: float, fit: Fit) -> Codes:
    """Span the pairs who disagree clearly less than `expected`."""
    kept = pairs.evidence((1 - least_rate) * expected) > _needed(pairs)
    if not kept.any():
        return np.full(len(pairs.totals), -1, np.int32)
    strength = pairs.evidence(expected)[kept]
    return spanning(pairs.first[kept], pairs.second[kept], strength, spammer_scores(fit.statistics))


def _edges(leaders: Codes) -> set[frozenset[int]]:
    return {frozenset(edge) for edge in enumerate(leaders.tolist()) if edge[1] >= 0}


def _suspicious(pairs: Pairs) -> bool:
    """Return whether an independent fit leaves any sign of copying, which would repay a search."""
    if not pairs.by_chance.sum() > 0:
        return False
    needed = _needed(pairs)
    # One pair does over 5% better than expected. The fit hides much, so less evidence will do.
    if pairs.evidence(0.95 * pairs.expected).max() > needed - 2:
        return True
    # All pairs together do, by over 2%.
    pooled = [x.sum(keepdims=True) for x in (pairs.shared, pairs.differing, 0.98 * pairs.expected)]
    if shortfall(*pooled) > needed:
        return True
    # Two workers agree with each other more than their agreement with everyone would suggest.
    # Independent workers' κ (agreement beyond chance) is about the product of their skills.
    differing, shared = pairs.totals.T
    by_chance = shared * pairs.by_chance.sum() / pairs.shared.sum() + FLOOR
    skill = (1 - differing / by_chance) / math.sqrt(
        max(1 - differing.sum() / by_chance.sum(), FLOOR)
    )
    kappa = np.clip(skill[pairs.first] * skill[pairs.second], 0, 1)
    return bool(pairs.evidence((1 - LEAST_RATE) * (1 - kappa) * pairs.by_chance).max() > needed)
