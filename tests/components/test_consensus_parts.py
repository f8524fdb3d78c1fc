"""The default model's compiled parts, against their definitions."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

import crowdfast as cf
from bench import numpy_consensus as oracle
from crowdfast._components.consensus.assignment import Assignment
from crowdfast._components.consensus.blend import Terms
from crowdfast._components.consensus.merging import Sources
from crowdfast._components.consensus.parameters import calibration
from crowdfast._components.consensus.pooling import Profiles
from crowdfast._components.sampling import thinned
from crowdfast._data.cells import Cells
from crowdfast._engine.backend import ThreadBackend
from crowdfast._engine.rows import Rows, compacted
from crowdfast._kernels import _dependence


def grouped(*shape, **options):
    votes = cf.Votes(cf.simulate(*shape, **options).votes)
    own = votes.store.in_memory()
    return votes, Rows.of(own), own.cells


def triples(rows, cells):
    task = np.arange(len(rows)).repeat(np.diff(rows.offsets))
    return task, cells.worker[rows.votes], cells.label[rows.votes]


@pytest.mark.parametrize("shape", [(1500, 12, 2, 3), (400, 30, 3, 5), (600, 10, 9, 4)])
def test_the_fit_matches_numpy(build, shape):
    votes, rows, cells = grouped(*shape)
    model = cf.Consensus(tol=1e-10).fit(votes)
    fits, blend = oracle.fit(*triples(rows, cells)), model.result_.parameters.blend
    expected = oracle.calibrated(*fits, np.diff(rows.offsets), blend)
    assert np.abs(model.probas_.to_numpy() - expected).mean() < 0.002


def test_profiles_match_numpy():
    counts = np.random.default_rng(0).gamma(2, 8, (6, 3, 3)) * (1 + 4 * np.eye(3))
    cells = Cells.every(6, 3)
    found = Profiles.estimate(cells, counts.reshape(-1, 3), np.full(6, -1, np.int32))
    profile = oracle.profiles(counts)
    assert found.strength == pytest.approx(oracle.strength(counts, profile))
    assert 9 < found.strength < 96
    assert found.pseudo_counts(cells) == pytest.approx(found.strength * profile.reshape(-1, 3))


def test_residual_products_match_their_definition():
    _, rows, cells = grouped(40, 6, 3, 4)
    rng = np.random.default_rng(0)
    posterior, expected = rng.dirichlet(np.ones(3), 40), rng.random((6, 3))
    weight, spread = rng.random((2, 6))
    task, worker, label = triples(rows, cells)
    residuals = weight[worker, None] * (np.eye(3)[label] - expected[worker])
    products, largest = np.zeros(40), 0
    for a, b in itertools.permutations(range(len(task)), 2):
        if task[a] == task[b]:
            products[task[a]] += posterior[task[a]] @ (residuals[a] * residuals[b])
            largest += np.prod((weight * spread)[worker[[a, b]]])
    tables = cells.worker, cells.label, posterior, expected, weight, spread
    wanted = products.sum(), products @ products, largest, 4 * largest
    assert _dependence.residual_products(rows, *tables) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("votes", "merged"),
    [
        ("0a 1a 2b 3b", "0a 3b"),  # the source's commonest label, in its leader's name
        ("1a 2b", "0b"),  # the worker with more say breaks a tie
        ("3a 3a 3b", "3a"),  # a worker's repeats
        ("3a 3b", "3a 3b"),
        ("", ""),
    ],
)
def test_a_source_has_one_vote(votes, merged):
    cells = Cells.every(4, 2)
    codes = np.array([2 * int(w) + "ab".index(label) for w, label in votes.split()], np.int32)
    sources = Sources.of(np.array([-1, 0, 1, -1], np.int32), np.array([1, 1, 1.01, 1]))
    merger = sources.merger(cells)
    kept = merger.rows(Rows(np.array([0, len(codes)]), codes, len(cells))).votes
    names = (f"{merger.cells.worker[c]}{'ab'[merger.cells.label[c]]}" for c in kept)
    assert " ".join(names) == merged


@pytest.mark.parametrize("n_classes", [2, 3, 9])
def test_queues_and_gold_terms_match_their_definitions(build, n_classes):
    votes, rows, cells = grouped(300, 7, n_classes, 3)
    found, rng = cf.Consensus().fit(votes).result_.parameters, np.random.default_rng(0)
    task, worker, label = triples(rows, cells)
    queues, (offsets, *relabel) = (
        rng.normal(size=(7, n_classes)),
        rng.normal(size=(n_classes + 1, n_classes)),
    )
    fits = replace(
        found.fits, assignment=Assignment(found.assignment.rules, np.empty((0, n_classes)), queues)
    )
    evidence = fits.evidence(cells)
    logs = (fits.annotators.log_prob(cells)[rows.votes] + queues[worker] / 3).reshape(300, 3, -1)
    expected = softmax(logs.sum(axis=1) + np.log(fits.prevalence), 1)
    assert evidence.posterior(rows, n_classes) == pytest.approx(expected)

    blend, terms = (
        replace(found.blend, overrule=1.0),
        Terms(np.array([0.3, -0.2]), offsets, np.array(relabel), rng.normal(size=7)),
    )
    plain = calibration(fits, cells, blend, None, found.unvoted)
    logits = np.log(plain.posterior(rows, evidence)) + plain.inputs(rows, evidence) @ terms.shifts
    logits += offsets + terms.relabel[label].reshape(300, 3, -1).mean(axis=1)
    np.add.at(logits, (task, label), terms.bonuses[worker] / np.sqrt(3))
    corrected = calibration(fits, cells, blend, terms, found.unvoted).posterior(rows, evidence)
    assert corrected == pytest.approx(softmax(logits, 1))


@pytest.mark.parametrize("n_workers", [5, 300])
def test_a_sample_is_fair_however_the_tasks_are_cut(n_workers):
    _, rows, cells = grouped(40_000, n_workers, 2, 5, prevalence=[0.8, 0.2])
    totals = []
    for parts in [rows], [rows[:9000], rows[9000:]]:
        blocks = ThreadBackend([compacted(part) for part in parts], len)
        sample = thinned(blocks, 0.1)
        weights = sample.weights.repeat(np.diff(sample.offsets))
        totals.append(np.bincount(cells.label[sample.votes], weights))
    assert totals[0] == pytest.approx(totals[1])
    assert totals[0] == pytest.approx(0.1 * np.bincount(cells.label[rows.votes]), rel=0.1)
