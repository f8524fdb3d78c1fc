import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import special

import crowdfast as cf
from bench.numpy_mace_glad import NumpyGLAD
from crowdfast._components.abilities import LEVELS, SPREAD, Abilities, LevelTable
from crowdfast._data.cells import Cells
from crowdfast._data.domain import Domain
from crowdfast._engine.rows import Rows
from crowdfast._engine.statistics import Statistics
from crowdfast._io.archive import read_archive, write_archive

ABILITY = np.array([-0.7, 0, 0.4, 0.6, 0.8, 1, 1.2, 1.5, 2, 2.5])


def simulate(n_tasks, n_classes, ability=ABILITY, spread=0.6):
    """Draw from GLAD's own model, with a continuous ease. Return votes, classes and log ease."""
    rng = np.random.default_rng(0)
    truth, log_ease = rng.integers(n_classes, size=n_tasks), rng.normal(0, spread, n_tasks)
    right = special.expit(np.outer(np.exp(log_ease), ability))
    slip = rng.integers(1, n_classes, right.shape) * (rng.random(right.shape) > right)
    return (truth[:, None] + slip) % n_classes, truth, log_ease


def long(matrix):
    task, worker = np.indices(matrix.shape).reshape(2, -1)
    return pd.DataFrame({"task": task, "worker": worker, "label": matrix.ravel()})


def by_definition(tasks, gold, ability, spread, n_classes):
    """Return tasks × classes × levels of log P(votes, class, ease), one vote at a time."""
    joint = np.full((len(tasks), n_classes, len(LEVELS)), -np.log(n_classes * len(LEVELS)))
    for scores, votes, known in zip(joint, tasks, gold, strict=True):
        for worker, label in votes:
            odds = ability[worker] * np.exp(spread * LEVELS)
            wrong = special.log_expit(-odds) - np.log(n_classes - 1)
            scores += np.where(
                np.arange(n_classes)[:, None] == label, special.log_expit(odds), wrong
            )
        if known >= 0:
            scores[np.arange(n_classes) != known] = -np.inf
    return joint


@st.composite
def problems(draw):
    n_classes = draw(st.sampled_from([2, 3, 11]))
    vote = st.tuples(st.integers(0, 2), st.integers(0, n_classes - 1))
    task = st.tuples(st.lists(vote, max_size=12), st.integers(-6, n_classes - 1), st.integers(1, 3))
    tasks, gold, weights = zip(*draw(st.lists(task, min_size=1, max_size=5)), strict=True)
    ability = draw(st.lists(st.floats(-4, 4) | st.floats(-300, 300), min_size=3, max_size=3))
    return tasks, np.int32(gold).clip(-1), np.float64(weights), np.array(ability), n_classes


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(problems())
def test_a_pass_is_the_definition_and_gives_its_gradient(build, problem):
    tasks, gold, weights, ability, n_classes = problem
    cells = Cells.every(3, n_classes)
    codes = np.int32([worker * n_classes + label for task in tasks for worker, label in task])
    rows = Rows(np.cumsum([0, *map(len, tasks)]), codes, len(cells), gold, weights)
    crowd, counts = (
        LevelTable(cells, ability, 0.6, np.full(cells.n_classes, 1 / cells.n_classes)),
        np.zeros((3, 2 * len(LEVELS))),
    )
    posterior, levels = np.empty((len(tasks), n_classes)), np.empty((len(tasks), len(LEVELS)))
    found = crowd.run(rows, counts, posterior, levels)

    def log_likelihood(at):
        joint = by_definition(tasks, gold, at[:3], at[3], n_classes)
        return weights @ special.logsumexp(joint, axis=(1, 2))

    here = np.append(ability, 0.6)
    joint = special.softmax(by_definition(tasks, gold, ability, 0.6, n_classes), axis=(1, 2))
    assert found == pytest.approx(log_likelihood(here), abs=1e-9)
    assert posterior == pytest.approx(joint.sum(axis=2), abs=1e-9)
    assert levels == pytest.approx(joint.sum(axis=1), abs=1e-9)

    votes, right = np.hsplit(counts, 2)
    surplus = (right - votes * special.expit(np.outer(ability, crowd.ease))) * crowd.ease
    gradient = [log_likelihood(here + h) - log_likelihood(here - h) for h in 1e-5 * np.eye(4)]
    assert [*surplus.sum(axis=1), ability @ surplus @ LEVELS] == pytest.approx(
        np.divide(gradient, 2e-5), rel=1e-5, abs=1e-4
    )


def test_near_its_optimum_the_m_step_is_newtons(build):
    learned = Statistics.empty(pd.RangeIndex(3), Domain(pd.RangeIndex(4)))
    best = np.array([-0.5, 0.8, 2, 0.4])
    votes = 1e9 * np.arange(1, 25).reshape(3, 8)  # so many that the prior is negligible
    right = votes * special.expit(np.outer(best[:3], np.exp(best[3] * LEVELS)))
    near = best + 1e-3 * np.array([1, -2, 1, 2])
    step = Abilities(learned).m_step(
        LevelTable(learned.cells, near[:3], near[3], np.ones(1)), np.c_[votes, right]
    )
    assert np.concatenate(step) == pytest.approx(best, abs=2e-5)


@pytest.mark.parametrize(("n_classes", "spread"), [(2, 0.5), (5, 0.5), (2, 2)])
def test_the_fit_is_numpys(n_classes, spread):
    votes = long(simulate(200, n_classes, spread=spread)[0])
    model = cf.GLAD(tol=1e-15).fit(votes)
    prior = Abilities(model.result_.statistics)
    oracle = NumpyGLAD(votes, prior.typical, prior.precision).fit(400)
    assert model.spread_ == pytest.approx(oracle.spread, abs=1e-5)
    assert (model.spread_ == SPREAD) == (spread == 2)
    assert model.alphas_.to_numpy() == pytest.approx(oracle.ability, abs=1e-5)
    assert model.betas_.to_numpy() == pytest.approx(
        oracle.spread * oracle.levels @ LEVELS, abs=1e-5
    )
    assert model.probas_.to_numpy() == pytest.approx(oracle.probas.to_numpy(), abs=1e-5)
    assert model.log_likelihood_ == pytest.approx(oracle.log_likelihood)


def test_equal_tasks_are_found_to_be_so():
    assert cf.GLAD().fit(simulate(20_000, 2, spread=0)[0]).spread_ < 0.15


@pytest.mark.parametrize("n_workers", [2, 3, 4, 7, 30])
def test_unanimous_workers_are_never_taken_for_liars(n_workers):
    for n_tasks in (1, 2, 3, 4, 6, 10, 100, 5000):
        labels = np.arange(n_tasks) % 2
        assert (cf.GLAD().fit_predict(np.tile(labels, (n_workers, 1)).T) == labels).all()


@pytest.mark.parametrize("n_classes", [2, 6])
def test_simulated_abilities_are_recovered_at_once_and_in_batches(n_classes):
    matrix, truth, _ = simulate(20_000, n_classes)
    whole, stepwise = cf.GLAD().fit(matrix), cf.GLAD()
    assert whole.alphas_.to_numpy() == pytest.approx(ABILITY, rel=0.08, abs=0.04)
    assert whole.probas_.max(axis=1).mean() == pytest.approx(
        (whole.labels_ == truth).mean(), abs=0.01
    )
    assert whole.spread_ == pytest.approx(0.6, abs=0.08)
    for batch in np.split(matrix, 5):
        stepwise.partial_fit(batch)
    assert stepwise.alphas_.to_numpy() == pytest.approx(whole.alphas_.to_numpy(), abs=0.1)


def test_many_votes_a_task_reveal_its_ease_and_do_not_underflow():
    matrix, truth, log_ease = simulate(100, 2, np.linspace(0.2, 1.5, 1500))
    model = cf.GLAD().fit(matrix)
    assert (model.labels_ == truth).all()
    assert np.corrcoef(model.betas_, log_ease)[0, 1] > 0.95
    assert (model.betas_.name, model.betas_.index.name) == ("beta", "task")
    assert (model.alphas_.name, model.alphas_.index.name) == ("alpha", "worker")


def test_gold_shows_that_most_workers_are_adversaries():
    matrix, truth, _ = simulate(1000, 2, np.array([-2, -2, -2, -2, 2]))
    model = cf.GLAD().fit(matrix, dict(enumerate(truth[:40])))
    assert (model.labels_ == truth).mean() > 0.9
    assert np.sign(model.alphas_).tolist() == [-1, -1, -1, -1, 1]


def test_a_guesser_is_found_among_near_perfect_workers():
    model = cf.GLAD().fit(simulate(100, 2, np.array([0] + [30] * 40))[0])
    assert abs(model.alphas_[0]) < 0.3


def test_a_warm_start_goes_on_from_the_last_fit():
    matrix = simulate(500, 3)[0]
    model = cf.GLAD(warm_start=True).fit(matrix)
    cold, alphas = model.n_iter_, model.alphas_
    assert model.fit(matrix).n_iter_ < cold
    assert model.alphas_.to_numpy() == pytest.approx(alphas.to_numpy(), abs=0.02)


def test_a_saved_model_keeps_its_workers_and_is_checked(tmp_path):
    model, path = cf.GLAD().fit(simulate(50, 3)[0]), tmp_path / "model"
    model.save(path)
    assert cf.load(path).alphas_.equals(model.alphas_)
    with pytest.raises(cf.InputError, match="holds no tasks"):
        _ = cf.load(path).betas_
    _, contents = read_archive(path)
    contents["parameters"]["annotators"]["level_counts"] = np.ones((10, 3))
    write_archive(path, contents)
    with pytest.raises(cf.InputError, match="damaged"):
        cf.load(path)


def test_betas_need_the_tasks_in_memory():
    dask, frames = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    with dask.config.set(scheduler="synchronous"):
        model = cf.GLAD().fit(frames.from_pandas(long(simulate(50, 2)[0]), npartitions=2))
    with pytest.raises(cf.InputError, match="on a cluster"):
        _ = model.betas_
