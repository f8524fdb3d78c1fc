"""The passes over ratings and sets, against NumPy."""

import numpy as np
import pytest

import crowdfast as cf
from bench import kind_crowds, numpy_kinds
from crowdfast._components.multilabel.option_odds import Calibration, candidates
from crowdfast._components.multilabel.tick_rates import Factors, tick_table
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _ratings, _ticks
from crowdfast._kernels.builds import best


@pytest.mark.parametrize("own_priors", [False, True])
@pytest.mark.parametrize(("wild", "sweeps", "tolerance"), [(0, 2, 1e-9), (50, 60, 0.05)])
def test_ratings_pass(build, own_priors, wild, sweeps, tolerance):
    rng = np.random.default_rng(0)
    lengths = np.append(rng.integers(4, 12, 600), 900)  # the last is longer than a chunk
    task = np.repeat(np.arange(len(lengths)), lengths)
    worker = rng.integers(9, size=len(task), dtype=np.int32)
    table = rng.uniform([0.8, -0.2, 0.8, -0.2, 1], [1.2, 0.2, 1.2, 0.2, 2], (9, 5))
    value = rng.uniform(-1, 1, len(lengths))[task] + rng.uniform(-1, 1, len(task))
    value[::37] += wild
    offsets, sums, out = np.append(0, lengths.cumsum()), np.zeros((9, 8)), np.empty((601, 2))
    bound = best(_ratings).run(offsets, worker, value, table, 15, 0.1, 2, own_priors, sums, out)

    prior = [np.bincount(task, table[worker, k]) / lengths for k in (3, 4)]
    model = table[:, 0], table[:, 1], 1 / table[:, 2], *(prior if own_priors else (0.1, 2)), 15
    score, spread, weight, expected = numpy_kinds.ratings_e_step(
        task, worker, value, *model, sweeps
    )
    np.testing.assert_allclose(out, np.column_stack([score, spread]), atol=tolerance)
    assert bound == pytest.approx(expected, rel=tolerance / 100)
    slope, z, v = table[worker, 0], score[task], spread[task]
    error = value - table[worker, 1] - slope * z
    terms = 1 / weight, 1, z, z * z, v, error, error * z - slope * v, error**2 + slope**2 * v
    expected = np.column_stack([np.bincount(worker, weight * term) for term in terms])
    np.testing.assert_allclose(sums, expected, atol=10 * tolerance)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(("n_tasks", "per_task"), [(400, 4), (3, 600)])
def test_ticks_pass(build, paired, n_tasks, per_task):
    frame = kind_crowds.tickers(n_tasks, 600, per_task, n_options=6).votes
    votes, rng = cf.Votes(frame).store.in_memory(), np.random.default_rng(0)
    n = len(votes.workers)
    shapes = (n, 2), (6, 2), (n, 6 * paired, 2), 6
    factors = Factors(np.array([0.1, 1.2]), *(rng.uniform(0.5, 1.5, shape) for shape in shapes))
    rates = factors.crowd * factors.worker[:, None] * factors.option
    rates = rates * factors.pair if paired else rates
    task, worker = frame["task"].to_numpy(), votes.workers.get_indexer(frame["worker"])
    ticked = np.array([votes.classes.isin(answer) for answer in frame["label"]])
    logits, posterior, gain = numpy_kinds.ticks_e_step(
        task, worker, ticked, rates, factors.prevalence
    )

    rows, table = Rows.of(votes), tick_table(factors, votes.cells)
    sums = [np.zeros(shape) for shape in (len(votes.cells), 6, (n, 8), (n, 2), (6, 2))]
    assert best(_ticks).count(rows, table, *sums) == pytest.approx(gain)
    hits, seen = np.zeros((n, 7)), np.zeros((n, 6))
    np.add.at(hits[:, :6], worker, ticked * posterior[task])
    np.add.at(seen, worker, posterior[task])
    by_factors = [seen @ factors.option, seen.T @ table.workers]
    expected = [hits[votes.cells.worker, votes.cells.label], posterior.sum(axis=0)]
    expected += [np.pad(seen, [(0, 0), (0, 2)]), 0, 0] if paired else [0, *by_factors]
    for found, wanted in zip(sums, expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-9)

    found = candidates(rows, votes.cells, factors, Calibration.without_gold(n, 6, temper=1.0))
    assert found.n_ticks.sum() == ticked.sum()
    np.testing.assert_allclose(found.logit * per_task**0.5, logits[found.task, found.option])
