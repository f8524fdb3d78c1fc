"""The kernels behind Consensus, against dense NumPy."""

import numpy as np
import pytest
from scipy.special import softmax

from crowdfast._components.consensus import dependence
from crowdfast._components.consensus.dependence import Evidence, Products
from crowdfast._components.consensus.pooling import Profiles
from crowdfast._data.cells import Cells
from crowdfast._engine import passes
from crowdfast._engine.rows import Rows
from crowdfast._kernels import _pooling
from crowdfast._kernels.builds import best

CLASSES = pytest.mark.parametrize("n_classes", [2, 3, 7, 19])


def problem(n_classes, n_rows=1500, n_cells=30):
    """Return random rows, their rows × cells counts, and unpadded and padded evidence."""
    rng = np.random.default_rng(n_classes)
    lengths = rng.integers(0, 7, n_rows)
    cells = rng.integers(n_cells, size=lengths.sum(), dtype=np.int32)
    gold = np.where(rng.random(n_rows) < 0.1, rng.integers(n_classes, size=n_rows), -1)
    weights = rng.integers(1, 4, n_rows).astype(float)
    rows = Rows(np.append(0, lengths.cumsum()), cells, n_cells, gold.astype(np.int32), weights)
    dense = np.zeros((n_rows, n_cells))
    np.add.at(dense, (np.repeat(np.arange(n_rows), lengths), cells), 1)
    table, says = rng.normal(size=(n_cells, n_classes)), rng.uniform(0.1, 1, n_cells)
    prior, fallback, unvoted = rng.normal(size=(3, n_classes))
    pad = passes.padded_prior
    padded = Evidence(passes.padded(table), pad(prior), says, pad(fallback), pad(unvoted))
    return rows, dense, Evidence(table, prior, says, fallback, unvoted), padded


def posterior(scores, gold):
    return np.where(gold[:, None] < 0, softmax(scores, axis=1), np.eye(scores.shape[1])[gold])


def effective_votes(dense, says):
    return (dense @ says) ** 2 / (dense @ says**2 + 1e-300)


@CLASSES
def test_temper(build, n_classes):
    rows, dense, plain, padded = problem(n_classes)
    heat = 1.2 + 0.3 * np.maximum(effective_votes(dense, plain.says) - 1, 0)
    scores = plain.fallback + (dense @ plain.table + plain.prior - plain.fallback) / heat[:, None]
    scores[~dense.any(axis=1)] = plain.unvoted
    out = np.empty(scores.shape)
    dependence.temper(rows, out, padded, 1.2, 0.3)
    np.testing.assert_allclose(out, posterior(scores, rows.gold), atol=1e-12)


@CLASSES
def test_survey(build, n_classes):
    rows, dense, plain, padded = problem(n_classes)
    residuals = np.random.default_rng(0).normal(size=plain.table.shape)
    q, n = (
        posterior(dense @ plain.table + plain.prior, rows.gold),
        effective_votes(dense, plain.says),
    )
    products = np.zeros(len(rows))
    for i in range(len(rows)):
        own = residuals[rows[i : i + 1].votes]
        products[i] = np.einsum("ak,bk,ab,k", own, own, 1 - np.eye(len(own)), q[i])
    others, squares = np.maximum(n - 1, 0), (q * (dense @ residuals**2)).sum(axis=1)
    expected = np.array([products, products**2, others * squares, others * n, others * n * n])

    sums, found = dependence.survey(rows, padded, dependence.paired(residuals))
    np.testing.assert_allclose(sums, expected @ rows.weights)
    np.testing.assert_allclose(found[:, :n_classes], dense.T @ (rows.weights[:, None] * q**2))


def test_tables_of_the_wrong_shape_are_refused():
    rows, _, plain, padded = problem(3)
    with pytest.raises(ValueError, match="padded"):
        dependence.temper(rows, np.empty((len(rows), 3)), plain, 1, 0)
    with pytest.raises(ValueError, match="shapes"):
        dependence.survey(rows, padded, padded.table)


@CLASSES
def test_attribute(build, n_classes):
    rng, cells, ones = np.random.default_rng(0), Cells.every(5, n_classes), np.ones(n_classes)
    counts = rng.random((5, n_classes, n_classes))  # worker, label, class
    crowd = np.ascontiguousarray(rng.dirichlet(ones, n_classes).T)
    mix, habit = rng.dirichlet([1, 1, 1], 5), rng.dirichlet(ones, 5)
    ways = np.stack(np.broadcast_arrays(np.eye(n_classes), crowd, habit[..., None]), axis=-1)
    ways = ways * mix[:, None, None]
    shared = counts[..., None] * ways / ways.sum(axis=-1, keepdims=True)

    usual_mix, flat = np.array([1.0, 2, 3]), counts.reshape(-1, n_classes)
    causes, pooled = np.empty((len(cells), 3)), np.zeros_like(crowd)
    best(_pooling).attribute(
        flat, cells.starts, cells.label, crowd, usual_mix, ones, mix, habit.ravel(), causes, pooled
    )
    np.testing.assert_allclose(causes, shared.sum(axis=2).reshape(-1, 3))
    np.testing.assert_allclose(pooled, shared[..., 1].sum(axis=0))
    by_cause, guesses = shared.sum(axis=(1, 2)) + usual_mix, shared[..., 2].sum(axis=2) + 1
    np.testing.assert_allclose(mix, by_cause / by_cause.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(habit, guesses / guesses.sum(axis=1, keepdims=True))


@CLASSES
def test_profiles_are_distributions_whichever_cells_are_stored(build, n_classes):
    rng, every = np.random.default_rng(0), Cells.every(6, n_classes)
    stored = rng.random(len(every)) < 0.6
    counts = rng.gamma(1, 5, (len(every), n_classes)) * stored[:, None]
    some = Cells(6, n_classes, every.worker[stored], every.heard[stored], every.label[stored])
    full, sparse = Profiles(every, counts), Profiles(some, counts[stored])
    np.testing.assert_allclose(every.by_worker(full.confusions), 1)
    np.testing.assert_allclose(sparse.confusions, full.confusions[stored])
    np.testing.assert_allclose(sparse.accuracies().ravel(), every.right(full.confusions))


def test_a_correlation_needs_evidence_and_more_than_two_votes():
    clear = Products(products=50, noise=25, most=1000, pairs=100, crowding=1000)
    assert 0.2 < clear.correlation(copied=0) < 0.4
    assert clear._replace(noise=900).correlation(copied=0) == 0
    assert clear._replace(crowding=200).correlation(copied=0) == 0
